import type * as pulumi from "@pulumi/pulumi";
import { QUEUE_LABEL, RESOURCES, SCHEDULER_NAME, withUnits } from "../provider/resources/queue/sdk";
import { FleetResource } from "./resource";
import { type QueueArgs, type QueueSpec, type QueueStatus, resourceClass } from "./types/queue";

export {
  fairShare,
  type FairShareArgs,
  type FairShareQueue,
  type FairShares,
  type ResourceAmounts,
} from "../provider/resources/queue/sdk";
export type { QueueArgs, QueueSpec, QueueSpecArgs, QueueStatus } from "./types/queue";

type Allowance<Amount> = { quota: Amount; limit: Amount; overQuotaWeight: number };

/** All nine values. A CPU or memory amount is text with its unit where an argument could not be the bare number. */
export interface QueueResources {
  gpu: Allowance<number>;
  cpu: Allowance<number | string>;
  memory: Allowance<number | string>;
}

/**
 * A queue of the KAI Scheduler: a team's guarantee, limit and part of what is spare. All of its spec updates in place.
 *
 * @example
 * const research = new fleet.Queue("research", {
 *   spec: { resources: { gpu: { quota: 8, limit: 16 }, cpu: { quota: "64 cores" }, memory: { quota: "512Gi" } } },
 * });
 */
export class Queue extends FleetResource<Omit<QueueSpec, "resources">, QueueStatus> {
  /** The spec as emitted. Pulumi keeps the name `resources` of an Output for itself, so use the output `resources`. */
  declare readonly spec: pulumi.OutputInstance<QueueSpec> & pulumi.Lifted<Omit<QueueSpec, "resources">>;
  /** The labels that put a pod, or the workload that owns it, in this queue. */
  readonly podLabels: pulumi.Output<Record<string, string>>;
  /** The `schedulerName` of the queue's pods. */
  readonly schedulerName: pulumi.Output<string>;

  constructor(name: string, args?: QueueArgs, options?: pulumi.CustomResourceOptions) {
    super(resourceClass, name, args, options, { className: "Queue", path: ["spec", "parentQueue"] });
    this.podLabels = this.metadata.apply((metadata): Record<string, string> => ({ [QUEUE_LABEL]: metadata.name }));
    this.schedulerName = this.metadata.apply(() => SCHEDULER_NAME);
    // JavaScript has no compiler to refuse `spec.resources.gpu`, and an input that is undefined would pass for absent.
    for (const resource of RESOURCES) {
      const { resources } = this.spec as unknown as { resources: object };
      Object.defineProperty(resources, resource, { get: () => this.resources[resource] });
    }
  }

  /** `spec.resources` as emitted, fit to be another queue's. */
  get resources(): pulumi.Output<QueueResources> {
    return this.spec.apply((spec) => withUnits({ spec }).spec?.resources);
  }
}
