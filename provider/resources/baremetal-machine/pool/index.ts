import { defineResource } from "../../../framework/definition";
import { liveRules } from "./live-rules";
import { manifest } from "./manifest";
import { planRules, rules } from "./rules";
import { crd, POOL, type PoolShape, schema, statusSchema } from "./schema";

export const definition = defineResource<PoolShape>({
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
