import {
  allowanceOf,
  type Amounts,
  amountsOf,
  type Args,
  fairShare,
  type FairShares,
  type OwnUsage,
  parentOf,
  perResource,
  type QueueLike,
  RESOURCES,
} from "../../provider/resources/queue/cli";
import type { ManifestEntry } from "../manifests";

/** A queue of a file or a cluster, with every quota, limit and weight as the scheduler reads them. */
export interface ScenarioQueue extends QueueLike {
  spec: Args["spec"];
  /** In milliseconds since 1970, or 0 if that is not known. */
  created: number;
  /** What it and its descendants hold. */
  allocated: Amounts;
  /** What its own work asks for. `Infinity` is all that it can get. */
  demand: Amounts;
  /** What `demand` was worked out from. */
  own?: OwnUsage;
  /** Absent for a queue of a cluster. */
  entry?: ManifestEntry;
}

/** The queues of one scheduler, and what it has to divide, if that is known. */
export interface Scenario {
  queues: ScenarioQueue[];
  capacity: Partial<Amounts>;
}

export function toScenarioQueue(queue: QueueLike & { metadata: { creationTimestamp?: string } }): ScenarioQueue {
  const { name, labels, creationTimestamp = "" } = queue.metadata;
  const resources = perResource((resource) => ({
    ...queue.spec?.resources?.[resource],
    quota: allowanceOf(queue, resource, "quota"),
    limit: allowanceOf(queue, resource, "limit"),
    overQuotaWeight: allowanceOf(queue, resource, "overQuotaWeight"),
  }));
  return {
    metadata: { name, labels },
    spec: { ...queue.spec, resources: { ...queue.spec?.resources, ...resources } },
    created: Date.parse(creationTimestamp) || 0,
    allocated: amountsOf(),
    demand: amountsOf(),
  };
}

/** Adds to its demand what its pods ask for as GPU memory, in GPUs of that size. */
export function withGpuMemoryDemand(queue: ScenarioQueue, gpuMemoryMiB: number | undefined): ScenarioQueue {
  const { own, demand } = queue;
  if (!own || !gpuMemoryMiB) return queue;
  const gpu = Math.max(demand.gpu, own.requested.gpu + own.gpuMemoryMiB / gpuMemoryMiB);
  return { ...queue, demand: { ...demand, gpu } };
}

export function hasWork({ queues }: Scenario): boolean {
  return queues.some(({ demand }) => RESOURCES.some((resource) => demand[resource] > 0));
}

/** Every leaf queue, which alone can run work, asks for all that it can get. */
export function withAllBusy(scenario: Scenario): Scenario {
  const parents = new Set(scenario.queues.map(parentOf));
  const queues = scenario.queues.map((queue) => ({
    ...queue,
    demand: perResource(() => (parents.has(queue.metadata.name) ? 0 : Infinity)),
  }));
  return { ...scenario, queues };
}

export function sharesOf({ queues, capacity }: Scenario): FairShares {
  return fairShare({ capacity, queues: queues.map((queue) => ({ ...queue, name: queue.metadata.name })) });
}
