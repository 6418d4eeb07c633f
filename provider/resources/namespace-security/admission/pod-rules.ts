// What the policies do to a pod, for judging workloads in a preview, which may not try one.
import { QUEUE_LABEL, RESERVATION_APP, SCHEDULER_NAME } from "../../../clients/kubernetes/kai";
import { isSameValue } from "../ids/allocation";
import { type Block, containsId, parseBlock, parseBlocks } from "../ids/uids";
import {
  type Container,
  containersOf,
  contextsOf,
  effectiveContextsOf,
  findBaselineViolations,
  findLevelViolations,
  listViolated,
  type PodTemplate,
  type SecurityContext,
} from "./pod-security";
import { GPU_ANNOTATIONS, GPU_RESOURCES } from "./queue-policies";
import type { Restrictions, Rules } from "./restrictions";

/** A namespace's restrictions, in a cluster that has KAI or not. */
export type Admission = Restrictions & { hasKai?: boolean };

const isExempt = (pod: PodTemplate, { exempt }: Rules): boolean =>
  exempt.includes(pod.spec.serviceAccountName ?? "default");

function readBlocks({ values }: Rules): { users?: Block; groups?: Block[] } {
  const users = parseBlock(values.uidRange ?? "");
  return { users, groups: parseBlocks(values.supplementalGroups ?? "") ?? (users && [users]) };
}

/** A rule about a value that the namespace lacks holds for every pod. */
function findIdViolations(pod: PodTemplate, rules: Rules, level: string | undefined): string[] {
  const { values, exempt, revision, sharedGroups } = rules;
  const { users, groups } = readBlocks(rules);
  const isOwnGroup = (id: number): boolean =>
    !groups || sharedGroups.includes(id) || groups.some((block) => containsId(block, id));
  const isOwnLevel = (text = ""): boolean => !values.mcs || isSameValue("mcs", text, values.mcs);
  const { fsGroup = -1, supplementalGroups = [] } = pod.spec.securityContext ?? {};
  const [effective, contexts] = [effectiveContextsOf(pod), contextsOf(pod)];

  const ids = listViolated({
    runAsUser: users && effective.some(({ runAsUser = -1 }) => !containsId(users, runAsUser)),
    runAsGroup: effective.some(({ runAsGroup = 0 }) => runAsGroup !== 0 && !isOwnGroup(runAsGroup)),
    fsGroup: groups && fsGroup !== groups[0]?.start,
    supplementalGroups: !supplementalGroups.every(isOwnGroup),
    seLinuxOptions: effective.some((context) => !isOwnLevel(withoutRepeats(context.seLinuxOptions?.level))),
  });
  const baseline = exempt.length > 0 ? findBaselineViolations(pod) : [];
  if (revision < 2)
    return [...ids, ...baseline.filter((name) => /^(host(Path|Network|PID|IPC)|privileged)$/.test(name))];

  const later = listViolated({
    seLinuxOptions: contexts.some(
      ({ seLinuxOptions: own = {} }) => own.user || own.role || own.type || (own.level && !isOwnLevel(own.level)),
    ),
    seccompProfile: level === "restricted" && contexts.some((context) => context.seccompProfile?.type === "Localhost"),
  });
  return [...ids, ...baseline, ...later];
}

function withoutRepeats(level: string = ""): string {
  const prefix = level.slice(0, level.lastIndexOf(":") + 1);
  return prefix + [...new Set(level.slice(prefix.length).split(","))].join(",");
}

function asksForGpu(pod: PodTemplate): boolean {
  const limits = containersOf(pod).flatMap(({ resources }) => Object.entries(resources?.limits ?? {}));
  return (
    limits.some(([name, amount]) => new RegExp(GPU_RESOURCES).test(name) && amount !== "0") ||
    GPU_ANNOTATIONS.some((key) => pod.metadata?.annotations?.[key] !== undefined) ||
    Boolean(pod.spec.resourceClaims?.length)
  );
}

function findQueueViolations(pod: PodTemplate, queues: string[], hasKai: boolean): string[] {
  const { [QUEUE_LABEL]: queue, app } = pod.metadata?.labels ?? {};
  const namesKai = pod.spec.schedulerName === SCHEDULER_NAME;
  const needsKai = hasKai && asksForGpu(pod);
  return listViolated({
    "its queue": queue === undefined ? namesKai : !queues.includes(queue),
    "its app label": app === RESERVATION_APP,
    schedulerName: needsKai && !namesKai,
    nodeName: needsKai && pod.spec.nodeName,
  });
}

/** The fields of a pod's security contexts and volumes that break the rules, before anything is filled in. */
export function findContextViolations(pod: PodTemplate, { policy, level }: Restrictions): string[] {
  const ids = policy && !isExempt(pod, policy) ? findIdViolations(pod, policy, level) : [];
  return [...new Set([...ids, ...findLevelViolations(pod, level)])];
}

function fillInContexts(pod: PodTemplate, rules: Rules, isRestricted: boolean): PodTemplate["spec"] {
  const { users, groups } = readBlocks(rules);
  const withLevel = (context: SecurityContext): SecurityContext =>
    context.seLinuxOptions
      ? { ...context, seLinuxOptions: { level: rules.values.mcs, ...context.seLinuxOptions } }
      : context;
  const fillIn = (container: Container): Container => {
    const own = withLevel(container.securityContext ?? {});
    const capabilities = { ...own.capabilities, drop: [...(own.capabilities?.drop ?? []), "ALL"] };
    return {
      ...container,
      securityContext: isRestricted ? { allowPrivilegeEscalation: false, ...own, capabilities } : own,
    };
  };
  const { spec } = pod;
  const securityContext = withLevel({
    runAsUser: users?.start,
    fsGroup: groups?.[0]?.start,
    seLinuxOptions: {},
    ...(isRestricted && { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } }),
    ...spec.securityContext,
  });
  const [containers, initContainers] = [spec.containers.map(fillIn), spec.initContainers?.map(fillIn)];
  return { ...spec, securityContext, containers, initContainers };
}

export function fillInDefaults(pod: PodTemplate, { injected, hasKai }: Admission): PodTemplate {
  if (!injected) return pod;
  const { policy, level } = injected;
  const keepsContext = isExempt(pod, policy) || pod.spec.os?.name === "windows";
  const spec = keepsContext ? pod.spec : fillInContexts(pod, policy, level === "restricted");
  const [queue] = policy.queues ?? [];
  if (queue === undefined) return { ...pod, spec };
  const { schedulerName = "default-scheduler" } = spec;
  return {
    metadata: { ...pod.metadata, labels: { [QUEUE_LABEL]: queue, ...pod.metadata?.labels } },
    spec: hasKai && schedulerName === "default-scheduler" ? { ...spec, schedulerName: SCHEDULER_NAME } : spec,
  };
}

/** The fields for which a pod would be denied, once it is filled in. */
export function findViolations(submitted: PodTemplate, admission: Admission): string[] {
  const pod = fillInDefaults(submitted, admission);
  const queues = admission.policy?.queues;
  return [
    ...findContextViolations(pod, admission),
    ...(queues ? findQueueViolations(pod, queues, admission.hasKai ?? false) : []),
  ];
}
