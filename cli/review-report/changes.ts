// One line for each resource that changes.
import { describeEffects } from "../../provider/framework/effects";
import { describeChanges } from "../../provider/framework/field-changes";
import { directoryOf } from "../../provider/framework/resource";
import { isFleetUrn, type Preview } from "./preview";
import type { Change, Review } from "./report";
import { isRefused, keepsOldObject, type Row, subjectOf } from "./rows";

function describeOperation(row: Row): string {
  const { op, plan, prior, desired, deletesObject, isOnlyDropped } = row;
  if (isRefused(row)) return "Refused.";
  if (isOnlyDropped) return "Leaves the state, and nothing is done to it.";
  if (op === "create") return plan.adopts ? "Adopted." : "Created.";
  if (op === "replace" && keepsOldObject(row)) return "Released, and a new one is created.";
  if (op === "replace") return "Deleted, and then created again.";
  if (op === "update") return plan.changes.length > 0 ? "" : prior?.urn === desired?.urn ? "Updated." : "Renamed.";
  if (prior && directoryOf(prior) && prior.args.onDelete !== "release") return "Its file is deleted.";
  return deletesObject ? "Deleted." : "Leaves the stack, and its object is not deleted.";
}

/** `advice` is that to use an alias, unless another section gives it. */
export function describeRow(row: Row, advice: string | undefined): Change {
  const { urn, op, plan, warnings } = row;
  const effects = isRefused(row) ? [] : plan.effects;
  const sentences = [describeOperation(row), ...describeChanges(plan.changes), ...describeEffects(effects, urn)];
  return {
    ...subjectOf(row),
    op: op as Change["op"],
    summary: sentences.filter(Boolean).join(" "),
    effects,
    warnings: [...new Set([...warnings, ...(advice ? [advice] : [])])],
  };
}

/** Components, providers and the stack itself are nothing in the world, and are left out. */
export function countOtherChanges({ steps }: Preview): Review["otherChanges"] {
  const counts: Review["otherChanges"] = {};
  for (const { op, urn, oldState, newState = oldState } of steps) {
    const isInWorld = newState?.custom && !urn.includes("pulumi:providers:");
    if (op !== "same" && isInWorld && !isFleetUrn(urn)) counts[op] = (counts[op] ?? 0) + 1;
  }
  return counts;
}
