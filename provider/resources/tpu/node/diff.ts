import { formatPath } from "../../../common/json";
import type { Change } from "../../../framework/schema/changes";
import type { OnChange } from "../../../framework/schema/fields";
import { ifKnown } from "../../../framework/unknown";
import type { Args } from "./schema";

const IN_V2: Record<string, OnChange> = { "spec.tensorflowVersion": "replace", "spec.description": "update" };

/** The schema says what a change does in API v1. This corrects that for v2, where the new value is unknown too. */
export function adjustChangesForApi(changes: Change[], args: Args): Change[] {
  if (ifKnown(() => args.api) !== "v2") return changes;
  return changes.map((change) => ({ ...change, onChange: IN_V2[formatPath(change.path)] ?? change.onChange }));
}
