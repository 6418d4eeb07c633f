import type { Diagnostic } from "../../framework/diagnostics";
import { ifKnown } from "../../framework/unknown";
import { RESOURCES } from "./amounts";
import { buildForest } from "./forest";
import {
  checkChildQuotas,
  checkSameNodePool,
  nameOf,
  parentOf,
  type QueueLike,
  refuseCycle,
  refuseMissingParent,
  totalQuota,
} from "./hierarchy";

export interface QueueDiagnostic extends Diagnostic {
  queue: string;
}

/** Looking for a misspelt name reads them all, which is too slow to do for thousands of orphans. */
const MAX_GUESSES = 20;

/**
 * Checks a whole set of queues against each other, as a tree or a folder of manifests is. Their names are distinct.
 * With `closed` there are no others, so a parent that is not among them is missing. An unknown value skips what needs it.
 */
export function auditHierarchy(queues: readonly QueueLike[], { closed }: { closed: boolean }): QueueDiagnostic[] {
  const { all, orphans, cycles } = buildForest(queues, (queue) => [nameOf(queue), ifKnown(() => parentOf(queue))]);
  const diagnostics: QueueDiagnostic[] = [];
  const check = (queue: string, find: () => Diagnostic[]): void => {
    for (const diagnostic of ifKnown(find) ?? []) diagnostics.push({ queue, ...diagnostic });
  };

  for (const [index, { name, queue }] of (closed ? orphans : []).entries()) {
    const others = index < MAX_GUESSES ? all.map((other) => other.name).filter((other) => other !== name) : [];
    check(name, () => [refuseMissingParent(parentOf(queue) ?? "", others)]);
  }
  for (const cycle of cycles) {
    const [first = "", ...rest] = cycle.map(({ name }) => name);
    // A queue that is its own parent is refused by its own check.
    if (rest.length > 0) check(first, () => [refuseCycle([first, ...rest], first)]);
  }
  for (const { name, queue, parent, children } of all) {
    if (parent) check(name, () => checkSameNodePool(queue, parent.queue));
    if (children.length === 0) continue;
    const below = children.map((child) => child.queue);
    for (const resource of RESOURCES) check(name, () => checkChildQuotas(queue, totalQuota(below, resource), resource));
  }
  return diagnostics;
}
