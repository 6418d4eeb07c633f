import type * as pulumi from "@pulumi/pulumi";
import { QUEUE_LABEL, SCHEDULER_NAME } from "../provider/queue/hierarchy";
import { FleetResource } from "./resource";
import { type QueueArgs, type QueueSpec, type QueueStatus, resourceClass } from "./types/queue";

export { fairShare } from "../provider/queue/fair-share";
export type { FairShareArgs, FairShareQueue, FairShares, ResourceAmounts } from "../provider/queue/fair-share";
export type { QueueArgs, QueueSpec, QueueSpecArgs, QueueStatus } from "./types/queue";

/**
 * A queue of the KAI Scheduler: a team's guarantee, limit and part of what is spare. All of its spec updates in place.
 *
 * @example
 * const research = new fleet.Queue("research", {
 *   spec: { resources: { gpu: { quota: 8, limit: 16 }, cpu: { quota: "64 cores" }, memory: { quota: "512Gi" } } },
 * });
 */
export class Queue extends FleetResource<QueueSpec, QueueStatus> {
  /** The labels that put a pod, or the workload that owns it, in this queue. */
  readonly podLabels: pulumi.Output<Record<string, string>>;
  /** The `schedulerName` of the queue's pods. */
  readonly schedulerName: pulumi.Output<string>;

  constructor(name: string, args?: QueueArgs, options?: pulumi.CustomResourceOptions) {
    super(resourceClass, name, args, options, { className: "Queue", path: ["spec", "parentQueue"] });
    this.podLabels = this.metadata.apply((metadata): Record<string, string> => ({ [QUEUE_LABEL]: metadata.name }));
    this.schedulerName = this.metadata.apply(() => SCHEDULER_NAME);
  }
}
