// Guarantees that add up to more than there is.
import { listOf, quote } from "../../common/text";
import { type Amounts, exceeds, formatAmount, type ResourceName, RESOURCES, UNLIMITED } from "./amounts";
import { buildForest, type ForestNode } from "./forest";
import { allowanceOf, nameOf, parentOf, type QueueLike } from "./hierarchy";

export interface Overcommit {
  resource: ResourceName;
  guaranteed: number;
  capacity: number;
  /** Names the amounts, the queues at the top that hold them, and the way out. */
  message: string;
}

/** What each queue at the top is promised: its quota, or its children's if that is more. An unlimited one names no amount. */
function sumGuarantees(parentsFirst: readonly ForestNode<QueueLike>[], resource: ResourceName): [string, number][] {
  const amounts = new Map<ForestNode<QueueLike>, number>();
  for (const node of parentsFirst.toReversed()) {
    const quota = allowanceOf(node.queue, resource, "quota");
    const below = node.children.reduce((sum, child) => sum + (amounts.get(child) ?? 0), 0);
    amounts.set(node, Math.max(quota === UNLIMITED ? 0 : quota, below));
  }
  return parentsFirst.flatMap((node) => {
    const amount = amounts.get(node) ?? 0;
    return node.parent || amount === 0 ? [] : [[node.name, amount]];
  });
}

/** For the queues of one scheduler. One whose parent is not among them is left out, as the scheduler leaves it out. */
export function findOvercommits(queues: readonly QueueLike[], available: Partial<Amounts>): Overcommit[] {
  const { rooted } = buildForest(queues, (queue) => [nameOf(queue), parentOf(queue)]);
  return RESOURCES.flatMap((resource) => {
    const capacity = available[resource];
    if (capacity === undefined) return [];
    const holders = sumGuarantees(rooted, resource).sort(([, a], [, b]) => b - a);
    const guaranteed = holders.reduce((sum, [, amount]) => sum + amount, 0);
    if (!exceeds(guaranteed, capacity)) return [];
    const parts = holders.map(([name, amount]) => `${quote(name)} ${formatAmount(resource, amount)}`);
    const message =
      `The ${resource} quotas add up to ${formatAmount(resource, guaranteed)} (${listOf(parts, "and", 6)}), which ` +
      `exceeds the capacity of ${formatAmount(resource, capacity)}, so not every queue can have its guarantee at ` +
      "once. Lower the quotas, or add capacity.";
    return [{ resource, guaranteed, capacity, message }];
  });
}
