// Which workloads a change of enforcement would deny or alter. Nothing here talks to a cluster.
import type { Condition } from "../../../clients/kubernetes/conditions";
import { POD_GROUP_ANNOTATION, QUEUE_LABEL, SCHEDULER_NAME } from "../../../clients/kubernetes/kai";
import { type LiveObject, POD } from "../../../clients/kubernetes/objects";
import { groupBy } from "../../../common/group";
import { sameJson } from "../../../common/json";
import { findOwningWorkload } from "../contents";
import { type Admission, fillInDefaults, findContextViolations, findViolations } from "./pod-rules";
import { listViolated, type PodTemplate } from "./pod-security";

export type Workload = LiveObject<
  Partial<PodTemplate["spec"]> & { template?: PodTemplate; jobTemplate?: { spec: { template: PodTemplate } } },
  { phase?: string; conditions?: Condition[] }
>;

interface QueueChange {
  from?: string;
  to?: string;
}

/** What becomes of the next pods of a workload whose pods are admitted today. */
export interface Verdict {
  kind: string;
  name: string;
  /** The fields for which they are denied. */
  denied: string[];
  /** The fields of their security context that are filled in from now on. */
  filled: string[];
  /** The fields that were filled in until now, and that they will lack. */
  unfilled: string[];
  /** Set where they change queues. A member is absent for no queue. */
  queue?: QueueChange;
}

function hasEnded({ metadata, status }: Workload): boolean {
  const isFinal = ({ type, status }: Condition): boolean => ["Complete", "Failed"].includes(type) && status === "True";
  return Boolean(
    metadata.deletionTimestamp ??
    (["Succeeded", "Failed"].includes(status?.phase ?? "") || status?.conditions?.some(isFinal)),
  );
}

function templateOf({ spec }: Workload): PodTemplate | undefined {
  return spec?.jobTemplate?.spec.template ?? spec?.template;
}

/** A pod as it was probably submitted: with no Node but its template's, and without the queue that was filled in. */
function asSubmitted(pod: PodTemplate, template: PodTemplate | undefined, { injected }: Admission): PodTemplate {
  const { [QUEUE_LABEL]: queue, ...others } = pod.metadata?.labels ?? {};
  const labels = queue === injected?.policy.queues?.[0] ? others : pod.metadata?.labels;
  return { metadata: { ...pod.metadata, labels }, spec: { ...pod.spec, nodeName: template?.spec.nodeName } };
}

/** The ways in which an owner chooses a queue, whatever the labels of its pods say. */
function findOwnerViolations(workload: Workload, { policy }: Admission): string[] {
  if (!policy?.queues || workload.kind === POD.kind) return [];
  const { labels, namespace } = workload.metadata;
  const [queue, group] = [labels?.[QUEUE_LABEL], templateOf(workload)?.metadata?.annotations?.[POD_GROUP_ANNOTATION]];
  return listViolated({
    "its queue": queue !== undefined && !policy.queues.includes(queue),
    [POD_GROUP_ANNOTATION]: group !== undefined && !group.startsWith(`${namespace}.`),
  });
}

function findQueueChange(
  pod: PodTemplate,
  workload: Workload,
  before: Admission,
  after: Admission,
): QueueChange | undefined {
  const ownerQueue = workload.kind === POD.kind ? undefined : workload.metadata.labels?.[QUEUE_LABEL];
  const [old, next] = [before, after].map((admission) => {
    const { metadata, spec } = fillInDefaults(pod, admission);
    return { queue: ownerQueue ?? metadata?.labels?.[QUEUE_LABEL], scheduler: spec.schedulerName };
  });
  if (sameJson(old, next)) return undefined;
  const leavesKai = old?.scheduler === SCHEDULER_NAME && next?.scheduler !== SCHEDULER_NAME;
  return { from: old?.queue, to: leavesKai ? undefined : next?.queue };
}

/** The fields that `filling` completes in a pod, and `other` does not. */
function listFilledOnlyBy(pod: PodTemplate, filling: Admission, other: Admission): string[] {
  const rules = filling.injected ?? {};
  const left = findContextViolations(fillInDefaults(pod, filling), rules);
  return findContextViolations(fillInDefaults(pod, other), rules).filter((field) => !left.includes(field));
}

function judge(workload: Workload, pods: PodTemplate[], before: Admission, after: Admission): Verdict {
  const template = templateOf(workload);
  // Pods show what mutating admission makes of a template, which is no guide where our own part in that changes.
  const goesByTemplate = pods.length === 0 || (before.injected && !sameJson(before.injected, after.injected));
  const judged = template && goesByTemplate ? [template] : pods.map((pod) => asSubmitted(pod, template, before));
  const admitted = judged.filter((pod) => findViolations(pod, before).length === 0);
  const ownerViolations = findOwnerViolations(workload, before).length > 0 ? [] : findOwnerViolations(workload, after);

  return {
    kind: workload.kind,
    name: workload.metadata.name,
    denied: [...new Set([...admitted.flatMap((pod) => findViolations(pod, after)), ...ownerViolations])],
    filled: [...new Set(admitted.flatMap((pod) => listFilledOnlyBy(pod, after, before)))],
    unfilled: after.injected ? [] : [...new Set(admitted.flatMap((pod) => listFilledOnlyBy(pod, before, after)))],
    queue: admitted.map((pod) => findQueueChange(pod, workload, before, after)).find(Boolean),
  };
}

/** One verdict for each workload that is at work and that no other one owns. */
export function judgeWorkloads(workloads: Workload[], before: Admission, after: Admission): Verdict[] {
  const live = workloads.filter((workload) => !hasEnded(workload));
  const owned = groupBy(live, (workload) => findOwningWorkload(workload)?.uid);
  const podsOf = (workload: Workload): PodTemplate[] =>
    workload.kind === POD.kind ? [workload as PodTemplate] : (owned.get(workload.metadata.uid) ?? []).flatMap(podsOf);
  return (owned.get(undefined) ?? []).map((workload) => judge(workload, podsOf(workload), before, after));
}
