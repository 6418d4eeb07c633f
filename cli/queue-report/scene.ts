import {
  allowanceOf,
  type Amounts,
  amountsOf,
  type Args,
  fairShare,
  type FairShares,
  parentOf,
  perResource,
  type QueueLike,
  RESOURCES,
} from "../../provider/resources/queue/cli";
import type { ManifestEntry } from "../manifests";

/** A queue of a file or a cluster, with all nine values as the scheduler reads them. */
export interface SceneQueue extends QueueLike {
  spec: Args["spec"];
  created: number;
  /** By it and its descendants. */
  allocated: Amounts;
  /** Of its own work. `Infinity` is all that it can get. */
  demand: Amounts;
  entry?: ManifestEntry;
}

/** The queues of one scheduler, and what it has to divide, if that is known. */
export interface Scene {
  queues: SceneQueue[];
  capacity: Partial<Amounts>;
}

export function sceneQueue(queue: QueueLike & { metadata: { creationTimestamp?: string } }): SceneQueue {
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

export function hasWork({ queues }: Scene): boolean {
  return queues.some(({ demand }) => RESOURCES.some((resource) => demand[resource] > 0));
}

/** Every queue that can run work asks for all that it can get. */
export function allBusy(scene: Scene): Scene {
  const parents = new Set(scene.queues.map(parentOf));
  const queues = scene.queues.map((queue) => ({
    ...queue,
    demand: perResource(() => (parents.has(queue.metadata.name) ? 0 : Infinity)),
  }));
  return { ...scene, queues };
}

export function sharesOf({ queues, capacity }: Scene): FairShares {
  return fairShare({ capacity, queues: queues.map((queue) => ({ ...queue, name: queue.metadata.name })) });
}
