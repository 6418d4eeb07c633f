import { checkDirectModeHasCluster, defineResourceType } from "../../../framework/resource-type";
import { checks } from "./checks";
import { crd, MACHINE, type MachineTypes, schema, statusSchema } from "./schema";

export const machineType = defineResourceType<MachineTypes>({
  className: MACHINE.kind,
  kind: MACHINE,
  crd,
  schema,
  statusSchema,
  timeoutMs: 30 * 60_000,
  checks: [checkDirectModeHasCluster, ...checks],
  hooks: async () => (await import("./hooks")).hooks,
});
