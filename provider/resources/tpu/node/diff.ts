import { formatPath } from "../../../common/json";
import type { Change } from "../../../framework/schema/changes";
import type { OnChange } from "../../../framework/schema/fields";
import { ifKnown } from "../../../framework/unknown";
import type { Prior } from "../../../framework/types";
import { withDefaultApi } from "../default-api";
import type { TpuKind } from "../types";
import { tpuNodeKind } from "./kind";
import type { Args, TpuNodeTypes } from "./schema";

const IN_V2: Record<string, OnChange> = { "spec.tensorflowVersion": "replace", "spec.description": "update" };

/** The schema says what a change does in API v1. This corrects that for v2, where the new value is unknown too. */
export function adjustChangesForApi(changes: Change[], args: Args, prior: Prior<TpuNodeTypes>): Change[] {
  const { defaultApi } = withDefaultApi(tpuNodeKind as unknown as TpuKind, prior);
  const before = prior.args.api ?? defaultApi;
  const after = ifKnown(() => args.api ?? before);
  return changes.flatMap((change): Change[] => {
    const field = formatPath(change.path);
    if (field !== "api" || after !== before)
      return [{ ...change, onChange: (after === "v2" && IN_V2[field]) || change.onChange }];
    // An API that the arguments alone have held has to be recorded before it leaves them.
    return before === defaultApi ? [] : [{ ...change, onChange: "update" }];
  });
}
