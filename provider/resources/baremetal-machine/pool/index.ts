import { defineResource } from "../../../framework/definition";
import { liveRules } from "./live-checks";
import { manifest } from "./manifest";
import { planRules, rules } from "./checks";
import { crd, POOL, type InventoryPoolTypes, schema, statusSchema } from "./schema";

export const definition = defineResource<InventoryPoolTypes>({
  className: POOL.kind,
  kind: POOL,
  crd,
  schema,
  statusSchema,
  rules,
  planRules,
  liveRules,
  manifest,
  hooks: async () => (await import("./hooks")).hooks,
});
