import { defineResource } from "../../../framework/definition";
import { liveRules } from "./live-checks";
import { planRules, replaceRules, rules } from "./checks";
import { crd, MACHINE, type MachineTypes, schema, statusSchema } from "./schema";

export const definition = defineResource<MachineTypes>({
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
