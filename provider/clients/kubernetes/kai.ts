// The names by which the KAI Scheduler ties workloads to queues.
import type { Kind } from "./objects";

export const KAI_GROUP = "scheduling.run.ai";

export const QUEUE: Kind = { apiVersion: `${KAI_GROUP}/v2`, kind: "Queue", plural: "queues", namespaced: false };

export const POD_GROUP: Kind = {
  apiVersion: `${KAI_GROUP}/v2alpha2`,
  kind: "PodGroup",
  plural: "podgroups",
  namespaced: true,
};

export const SCHEDULER_NAME = "kai-scheduler";
/** The label by which a workload names its queue. */
export const QUEUE_LABEL = "kai.scheduler/queue";
/** The annotation that puts a pod in a PodGroup. KAI's pod grouper sets it. */
export const POD_GROUP_ANNOTATION = "pod-group-name";
/** KAI takes a pod with this `app` label for one of its own, and does not count its GPUs. */
export const RESERVATION_APP = "kai-resource-reservation";
