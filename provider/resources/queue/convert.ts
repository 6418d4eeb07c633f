// Completes the arguments that `compute-fleet convert` copies from a Queue.
import { isPlainObject, valueAt, withValueAt } from "../../common/json";
import { listOf } from "../../common/text";
import { addReference, type ConversionContext, type Converter, type Draft } from "../../framework/commands/convert";
import { ABSENT_ALLOWANCE, ALLOWANCE_KEYS, DEFAULT_ALLOWANCE, RESOURCES } from "./amounts";
import { auditHierarchy } from "./audit";
import { findUnitMistakes, withUnits } from "./defaults";
import { allowancePath, type QueueLike } from "./hierarchy";

/** Writes out each absent value as the 0 that the scheduler reads, since a `Queue` has other defaults. */
function completeQueue(draft: Draft, { report }: ConversionContext): void {
  addReference(draft, "Queue", ["spec", "parentQueue"]);
  const written: string[] = [];
  for (const resource of RESOURCES) {
    for (const key of ALLOWANCE_KEYS) {
      const path = allowancePath(resource, key);
      const isSettable = path.every((_, depth) => isPlainObject(valueAt(draft.args, path.slice(0, depth)) ?? {}));
      if (!isSettable || valueAt(draft.args, path) !== undefined) continue;
      draft.args = withValueAt(draft.args, path, ABSENT_ALLOWANCE[key]);
      if (key !== "quota") written.push(`${resource}.${key}`);
    }
  }
  for (const { path, reading } of findUnitMistakes(draft.args)) report("warning", path, reading);
  draft.args = withUnits(draft.args);
  if (written.length === 0) return;
  report(
    "warning",
    ["spec", "resources"],
    `spec.resources lacks ${listOf(written)}. The scheduler reads each as 0, so the program says 0. A limit of 0 blocks ` +
      `every pod that asks for the resource. Remove them to get no limit and a weight of ${DEFAULT_ALLOWANCE.overQuotaWeight}.`,
  );
}

export const converters: Converter[] = [
  {
    className: "Queue",
    complete: completeQueue,
    checkTogether: (queues) =>
      auditHierarchy(queues as QueueLike[], { closed: false }).map(({ queue, ...rest }) => ({ ...rest, name: queue })),
  },
];
