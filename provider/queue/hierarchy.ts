import type { Metadata } from "../kubernetes/objects";
import {
  ABSENT_ALLOWANCE,
  type Allowance,
  exceeds,
  formatAmount,
  type Resource,
  RESOURCES,
  sumAmounts,
} from "./amounts";
import type { StoredSpec } from "./schema";

/** What arguments, manifests and live objects have in common. */
export interface QueueLike {
  metadata: Metadata;
  spec?: StoredSpec;
}

/** A scheduler sees only the queues that carry its own value of this label. */
export const NODE_POOL_LABEL = "kai.scheduler/node-pool";

export function parentOf(queue: QueueLike | undefined): string | undefined {
  return queue?.spec?.parentQueue || undefined;
}

export function nodePoolOf(queue: QueueLike): string | undefined {
  return queue.metadata.labels?.[NODE_POOL_LABEL] || undefined;
}

/** One value as the scheduler reads it, to which an absent one is 0. */
export function allowed(queue: QueueLike, resource: Resource, key: keyof Allowance): number {
  return queue.spec?.resources?.[resource]?.[key] ?? ABSENT_ALLOWANCE[key];
}

/** A sentence for each resource of which the children are promised more than the parent is. */
export function* oversubscriptions(parent: QueueLike, children: readonly QueueLike[]): Iterable<string> {
  for (const resource of RESOURCES) {
    const quota = allowed(parent, resource, "quota");
    const sum = sumAmounts(children.map((child) => allowed(child, resource, "quota")));
    if (!exceeds(sum, quota)) continue;
    yield (
      `spec.resources.${resource}.quota adds up to ${formatAmount(resource, sum)} over the children of ` +
      `"${parent.metadata.name}", which exceeds its own quota of ${formatAmount(resource, quota)}, so they cannot ` +
      "all have their guarantee at once. Raise the parent's quota, or lower theirs."
    );
  }
}
