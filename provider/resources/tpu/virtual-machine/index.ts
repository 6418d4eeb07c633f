import { withSharedParts } from "../definition";
import { flavor } from "./flavor";
import { planRules, rules } from "./rules";
import { crd, schema, statusSchema, type TpuVirtualMachineShape } from "./schema";

export const tpuVirtualMachine = withSharedParts<TpuVirtualMachineShape>(flavor, {
  className: "TPUVirtualMachine",
  crd,
  schema,
  statusSchema,
  rules,
  planRules,
  defaultMode: "direct",
});
