import { listOf, nearest, quote } from "../../common/text";
import type { Metadata } from "../../clients/kubernetes/objects";
import {
  ABSENT_ALLOWANCE,
  type Allowance,
  exceeds,
  formatAmount,
  type Resource,
  sumAmounts,
  UNLIMITED,
} from "./amounts";
import type { StoredSpec } from "./schema";

/** What arguments, manifests and live objects have in common. */
export interface QueueLike {
  metadata: Metadata;
  spec?: StoredSpec;
}

export const SCHEDULER_NAME = "kai-scheduler";
/** By which a workload names its queue. */
export const QUEUE_LABEL = "kai.scheduler/queue";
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

/** Why a child is out of its parent's sight, if it is. */
export function nodePoolMismatch(child: QueueLike, parent: QueueLike): string | undefined {
  if (nodePoolOf(child) === nodePoolOf(parent)) return undefined;
  return (
    `metadata.labels["${NODE_POOL_LABEL}"] is ${quote(nodePoolOf(child))}, but on its parent ` +
    `"${parent.metadata.name}" it is ${quote(nodePoolOf(parent))}. A scheduler sees the queues of one node pool ` +
    "only, and would drop this one as an orphan. Give both the same value."
  );
}

export function missingParent(parent: string, existing: readonly string[]): string {
  const likely = nearest(parent, existing);
  return (
    `spec.parentQueue is "${parent}", but there is no such queue, so the scheduler would ignore this one. ` +
    (likely ? `Did you mean "${likely}"?` : "Create the parent first, or correct the name.")
  );
}

/** `path` goes up from a queue, and the parent of its last member is `repeated`, which it holds already. */
export function cycleThrough(path: readonly string[], repeated: string): string {
  const shown = path.length > 12 ? [...path.slice(0, 10), "…", ...path.slice(-1)] : path;
  return (
    `spec.parentQueue is "${path[1] ?? repeated}", which leads to a cycle: ${[...shown, repeated].join(" → ")}. ` +
    "Give one of them another parent, or none."
  );
}

/** Whether the child's quota takes up some of a quota that has an end. */
export function drawsOn(child: QueueLike, parent: QueueLike, resource: Resource): boolean {
  return allowed(child, resource, "quota") !== 0 && allowed(parent, resource, "quota") !== UNLIMITED;
}

export function totalQuota(queues: readonly QueueLike[], resource: Resource): number {
  return sumAmounts(queues.map((queue) => allowed(queue, resource, "quota")));
}

/** Says so if the children are promised more than the parent is. */
export function oversubscription(
  parent: QueueLike,
  children: readonly QueueLike[],
  resource: Resource,
): string | undefined {
  const quota = allowed(parent, resource, "quota");
  const sum = totalQuota(children, resource);
  if (!exceeds(sum, quota)) return undefined;
  const names = children.filter((child) => allowed(child, resource, "quota") !== 0).map((child) => child.metadata.name);
  return (
    `spec.resources.${resource}.quota adds up to ${formatAmount(resource, sum)} among the children of ` +
    `"${parent.metadata.name}" (${listOf(names, "and", 6)}), which exceeds the parent's quota of ` +
    `${formatAmount(resource, quota)}, so that much is not guaranteed. Raise the parent's quota, or lower theirs.`
  );
}
