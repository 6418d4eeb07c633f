import { checkDirectModeHasCluster, defineResourceType } from "../../../framework/resource-type";
import { checkDistinctMembers } from "./checks";
import { manifest } from "./manifest";
import { crd, type InventoryPoolTypes, POOL, schema, statusSchema } from "./schema";

export const inventoryPoolType = defineResourceType<InventoryPoolTypes>({
  className: POOL.kind,
  kind: POOL,
  crd,
  schema,
  statusSchema,
  checks: [checkDirectModeHasCluster, checkDistinctMembers],
  manifest,
  hooks: async () => (await import("./hooks")).hooks,
});
