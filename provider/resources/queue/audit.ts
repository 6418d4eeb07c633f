import { type Finding, refusal, warning } from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { RESOURCES } from "./amounts";
import { growForest } from "./forest";
import { cycleThrough, missingParent, nodePoolMismatch, oversubscription, parentOf, type QueueLike } from "./hierarchy";

export interface QueueFinding extends Finding {
  queue: string;
}

/** Looking for a misspelt name reads them all, which is too slow to do for thousands of orphans. */
const MAX_GUESSES = 20;

/**
 * What is wrong between queues that are all at hand, under distinct names. With `closed`, there are no others, so a
 * parent that is not among them is missing. A value that is not known yet skips what depends on it.
 */
export function auditHierarchy(queues: readonly QueueLike[], { closed }: { closed: boolean }): QueueFinding[] {
  const { all, orphans, cycles } = growForest(queues, (queue) => [queue.metadata.name, ifKnown(() => parentOf(queue))]);
  const findings: QueueFinding[] = [];
  const add = (queue: string, make: (message: string) => Finding, message: string | undefined): void => {
    if (message !== undefined) findings.push({ queue, ...make(message) });
  };

  for (const [index, { name, queue }] of (closed ? orphans : []).entries()) {
    const others = index < MAX_GUESSES ? all.map((other) => other.name).filter((other) => other !== name) : [];
    add(name, refusal, missingParent(parentOf(queue) ?? "", others));
  }
  for (const cycle of cycles) {
    const [first = "", ...rest] = cycle.map(({ name }) => name);
    // A queue that is its own parent is refused by a rule of its own.
    if (rest.length > 0) add(first, refusal, cycleThrough([first, ...rest], first));
  }
  for (const { name, queue, parent, children } of all) {
    if (parent)
      add(
        name,
        refusal,
        ifKnown(() => nodePoolMismatch(queue, parent.queue)),
      );
    if (children.length === 0) continue;
    const family = children.map((child) => child.queue);
    for (const resource of RESOURCES)
      add(
        name,
        warning,
        ifKnown(() => oversubscription(queue, family, resource)),
      );
  }
  return findings;
}
