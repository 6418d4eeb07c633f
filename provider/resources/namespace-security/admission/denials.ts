// Which workloads a change of enforcement would deny. Nothing here talks to a cluster.
import { listOf } from "../../../common/text";
import type { Condition } from "../../../clients/kubernetes/conditions";
import { type LiveObject, type Metadata, POD } from "../../../clients/kubernetes/objects";
import type { Target } from "../../../framework/effects";
import { findOwningWorkload } from "../contents";
import { type Allocation, readAllocation, isSameValue } from "../ids/allocation";
import { type Block, parseBlocks } from "../ids/uids";
import { ENFORCE_LABEL, EXEMPT_ANNOTATION, POD_SECURITY, REVISION_ANNOTATION } from "../manifest";
import {
  contextsOf,
  effectiveContextsOf,
  findBaselineViolations,
  findLevelViolations,
  listViolated,
  type PodTemplate,
} from "./pod-security";
import { CONFINED_TYPES } from "./policies";

/** What a namespace's labels and annotations deny. */
export interface Restrictions {
  /** The enforced Pod Security level. */
  level?: string;
  /** Set while the pod policy denies. */
  policy?: { values: Partial<Allocation>; exempt: string[]; revision: number };
}

export type Workload = LiveObject<
  Partial<PodTemplate["spec"]> & { template?: PodTemplate; jobTemplate?: { spec: { template: PodTemplate } } },
  { phase?: string; conditions?: Condition[] }
>;

export function restrictionsOf({ metadata }: { metadata: Metadata }): Restrictions {
  const { labels = {}, annotations = {} } = metadata;
  const policy = {
    values: readAllocation({ metadata }),
    exempt: annotations[EXEMPT_ANNOTATION]?.split(",").filter(Boolean) ?? [],
    revision: Number(annotations[REVISION_ANNOTATION] ?? 1),
  };
  return { level: labels[`${POD_SECURITY}enforce`], policy: labels[ENFORCE_LABEL] === "deny" ? policy : undefined };
}

/** The rules of the pod policy. A namespace that has no values yet admits no pod that exists today. */
function findPolicyViolations(pod: PodTemplate, { policy }: Restrictions): string[] {
  if (!policy || policy.exempt.includes(pod.spec.serviceAccountName ?? "default")) return [];
  const { values, exempt, revision } = policy;
  const [users, groups] = [values.uidRange, values.supplementalGroups ?? values.uidRange].map(
    (text) => parseBlocks(text ?? "") ?? [],
  );
  const isIn = (id: number, blocks: Block[] = []): boolean => blocks.some(({ start, end }) => id >= start && id <= end);
  const isOwnLevel = (level = ""): boolean => isSameValue("mcs", level, values.mcs);
  const { fsGroup = -1, supplementalGroups = [], seLinuxOptions } = pod.spec.securityContext ?? {};
  const effective = effectiveContextsOf(pod);

  const ids = listViolated({
    runAsUser: effective.some(({ runAsUser = -1 }) => !isIn(runAsUser, users)),
    runAsGroup: effective.some(({ runAsGroup = 0 }) => runAsGroup !== 0 && !isIn(runAsGroup, groups)),
    fsGroup: fsGroup !== groups?.[0]?.start,
    supplementalGroups: supplementalGroups.some((id) => !isIn(id, groups)),
    seLinuxOptions: effective.some((context) => !isOwnLevel(context.seLinuxOptions?.level)),
  });
  const baseline = exempt.length > 0 ? findBaselineViolations(pod) : [];
  if (revision < 2)
    return [...ids, ...baseline.filter((name) => /^(host(Path|Network|PID|IPC)|privileged)$/.test(name))];

  const escapesLevel =
    (seLinuxOptions?.level && !isOwnLevel(seLinuxOptions.level)) ||
    contextsOf(pod).some(
      ({ seLinuxOptions: { user, role, type = "" } = {} }) => user || role || !CONFINED_TYPES.includes(type),
    );
  return [...ids, ...baseline, ...(escapesLevel ? ["seLinuxOptions"] : [])];
}

/** The fields for which a pod would be denied. */
export function findViolations(pod: PodTemplate, restrictions: Restrictions): string[] {
  return [...new Set([...findPolicyViolations(pod, restrictions), ...findLevelViolations(pod, restrictions.level)])];
}

function hasEnded({ metadata, status }: Workload): boolean {
  const isFinal = ({ type, status }: Condition): boolean => ["Complete", "Failed"].includes(type) && status === "True";
  return Boolean(
    metadata.deletionTimestamp ??
    (["Succeeded", "Failed"].includes(status?.phase ?? "") || status?.conditions?.some(isFinal)),
  );
}

function templateOf(workload: Workload): PodTemplate | undefined {
  if (workload.kind === POD.kind) return workload as PodTemplate;
  return workload.spec?.jobTemplate?.spec.template ?? workload.spec?.template;
}

/** The workloads that `before` admits and `after` denies, each with the fields that it is denied for. */
export function findNewlyDenied(workloads: Workload[], before: Restrictions, after: Restrictions): Target[] {
  const live = workloads.filter((workload) => !hasEnded(workload));
  const owned = new Map<string | undefined, Workload[]>();
  for (const workload of live) {
    const owner = findOwningWorkload(workload)?.uid;
    owned.set(owner, [...(owned.get(owner) ?? []), workload]);
  }
  const podsOf = (workload: Workload): PodTemplate[] =>
    workload.kind === POD.kind ? [workload as PodTemplate] : (owned.get(workload.metadata.uid) ?? []).flatMap(podsOf);

  return (owned.get(undefined) ?? []).flatMap((workload) => {
    // Pods show what mutating admission makes of a template, so the template counts only where there are none.
    const pods = podsOf(workload);
    const judged = pods.length > 0 ? pods : [templateOf(workload) ?? []].flat();
    const admitted = judged.filter((pod) => findViolations(pod, before).length === 0);
    const fields = [...new Set(admitted.flatMap((pod) => findViolations(pod, after)))];
    return fields.length > 0
      ? { kind: workload.kind, name: workload.metadata.name, detail: `for ${listOf(fields, "and", 5)}` }
      : [];
  });
}
