import { defineTpuType } from "../resource-type";
import { nodeChecks } from "./checks";
import { adjustChangesForApi } from "./diff";
import { tpuNodeKind } from "./kind";
import { schema, statusSchema, type TpuNodeTypes } from "./schema";

export const tpuNode = defineTpuType<TpuNodeTypes>(tpuNodeKind, {
  className: "TPUNode",
  schema,
  statusSchema,
  checks: nodeChecks,
  diff: adjustChangesForApi,
});
