// A queue's place among the others, and what can be wrong with it.
import type { Path } from "../../common/json";
import { listOf, findNearest, quote } from "../../common/text";
import type { Metadata } from "../../clients/kubernetes/objects";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import {
  ABSENT_ALLOWANCE,
  type Allowance,
  exceeds,
  formatAmount,
  type ResourceName,
  sumAmounts,
  UNLIMITED,
} from "./amounts";
import type { StoredSpec } from "./schema";

/** What arguments, manifests and live objects have in common. */
export interface QueueLike {
  metadata: Metadata;
  spec?: StoredSpec;
}

/** A scheduler sees only the queues that carry its own value of this label. */
export const NODE_POOL_LABEL = "kai.scheduler/node-pool";

export const NAME_PATH: Path = ["metadata", "name"];
export const NODE_POOL_PATH: Path = ["metadata", "labels", NODE_POOL_LABEL];
export const PARENT_PATH: Path = ["spec", "parentQueue"];

export function allowancePath(resource: ResourceName, key: keyof Allowance): string[] {
  return ["spec", "resources", resource, key];
}

export function nameOf(queue: QueueLike): string {
  return queue.metadata.name;
}

export function parentOf(queue: QueueLike | undefined): string | undefined {
  return queue?.spec?.parentQueue || undefined;
}

export function nodePoolOf(queue: QueueLike): string | undefined {
  return queue.metadata.labels?.[NODE_POOL_LABEL] || undefined;
}

/** One value as the scheduler reads it, to which an absent one is 0. */
export function allowanceOf(queue: QueueLike, resource: ResourceName, key: keyof Allowance): number {
  return queue.spec?.resources?.[resource]?.[key] ?? ABSENT_ALLOWANCE[key];
}

export function checkSameNodePool(child: QueueLike, parent: QueueLike): Diagnostic[] {
  if (nodePoolOf(child) === nodePoolOf(parent)) return [];
  const message =
    `metadata.labels["${NODE_POOL_LABEL}"] is ${quote(nodePoolOf(child))}, but on its parent ` +
    `"${nameOf(parent)}" it is ${quote(nodePoolOf(parent))}. A scheduler sees the queues of one node pool ` +
    "only, and would drop this one as an orphan. Give both the same value.";
  return [error(NODE_POOL_PATH, message)];
}

export function refuseMissingParent(parent: string, existing: readonly string[]): Diagnostic {
  const likely = findNearest(parent, existing);
  return error(
    PARENT_PATH,
    `spec.parentQueue is "${parent}", but there is no such queue, so the scheduler would ignore this one. ` +
      (likely ? `Did you mean "${likely}"?` : "Create the parent first, or correct the name."),
  );
}

/** `names` go up from a queue, and the parent of the last is `repeated`, which is among them. */
export function refuseCycle(names: readonly string[], repeated: string): Diagnostic {
  const shown = names.length > 12 ? [...names.slice(0, 10), "…", ...names.slice(-1)] : names;
  return error(
    PARENT_PATH,
    `spec.parentQueue is "${names[1] ?? repeated}", which leads to a cycle: ${[...shown, repeated].join(" → ")}. ` +
      "Give one of them another parent, or none.",
  );
}

/** Whether the child has a quota, and the parent's is finite. */
export function drawsOnParent(child: QueueLike, parent: QueueLike, resource: ResourceName): boolean {
  return allowanceOf(child, resource, "quota") !== 0 && allowanceOf(parent, resource, "quota") !== UNLIMITED;
}

/** How many children a message names. */
export const NAMES_SHOWN = 6;

/** The quotas of one resource, over the queues that have one. */
export interface QuotaTotal {
  sum: number;
  count: number;
  /** At least the first `NAMES_SHOWN`. */
  names: string[];
}

export function totalQuota(queues: readonly QueueLike[], resource: ResourceName): QuotaTotal {
  const holders = queues.filter((queue) => allowanceOf(queue, resource, "quota") !== 0);
  const sum = sumAmounts(holders.map((queue) => allowanceOf(queue, resource, "quota")));
  return { sum, count: holders.length, names: holders.map(nameOf) };
}

/** Warns if the children are promised more than the parent is. */
export function checkChildQuotas(
  parent: QueueLike,
  { sum, count, names }: QuotaTotal,
  resource: ResourceName,
): Diagnostic[] {
  const quota = allowanceOf(parent, resource, "quota");
  if (!exceeds(sum, quota)) return [];
  const shown = count > NAMES_SHOWN ? [...names.slice(0, NAMES_SHOWN - 1), `${count - NAMES_SHOWN + 1} more`] : names;
  const message =
    `spec.resources.${resource}.quota adds up to ${formatAmount(resource, sum)} among the children of ` +
    `"${nameOf(parent)}" (${listOf(shown)}), which exceeds the parent's quota of ` +
    `${formatAmount(resource, quota)}, so that much is not guaranteed. Raise the parent's quota, or lower theirs.`;
  return [warning(allowancePath(resource, "quota"), message)];
}
