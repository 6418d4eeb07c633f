import { defineResource } from "../../../framework/definition";
import { liveRules } from "./live-rules";
import { planRules, replaceRules, rules } from "./rules";
import { crd, MACHINE, type MachineShape, schema, statusSchema } from "./schema";

export const definition = defineResource<MachineShape>({
  className: MACHINE.kind,
  kind: MACHINE,
  crd,
  schema,
  statusSchema,
  timeoutMs: 30 * 60_000,
  rules,
  planRules,
  liveRules,
  replaceRules,
  hooks: async () => (await import("./hooks")).hooks,
});
