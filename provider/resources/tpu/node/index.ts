import { withSharedParts } from "../definition";
import { flavor } from "./flavor";
import { inTermsOfApi, planRules, reimageByController, rules, v2NeedsDirect } from "./rules";
import { crd, schema, statusSchema, type TpuNodeShape } from "./schema";

export const tpuNode = withSharedParts<TpuNodeShape>(flavor, {
  className: "TPUNode",
  crd,
  schema,
  statusSchema,
  rules,
  planRules,
  liveRules: [v2NeedsDirect, reimageByController],
  reviseChanges: inTermsOfApi,
  toleratesOperator: true,
});
