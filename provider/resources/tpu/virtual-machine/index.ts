import { defineTpuType } from "../resource-type";
import { virtualMachineChecks } from "./checks";
import { tpuVirtualMachineKind } from "./kind";
import { schema, statusSchema, type TpuVirtualMachineTypes } from "./schema";

export const tpuVirtualMachine = defineTpuType<TpuVirtualMachineTypes>(tpuVirtualMachineKind, {
  className: "TPUVirtualMachine",
  schema,
  statusSchema,
  checks: virtualMachineChecks,
});
