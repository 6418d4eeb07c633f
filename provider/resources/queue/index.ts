import { type AnyDefinition, defineResource } from "../../framework/definition";
import { fillQuotas } from "./defaults";
import { liveRules } from "./live-rules";
import { rules } from "./rules";
import { crd, QUEUE, type QueueShape, schema, statusSchema } from "./schema";

export const queueDefinition: AnyDefinition = defineResource<QueueShape>({
  className: "Queue",
  kind: QUEUE,
  crd,
  schema,
  statusSchema,
  fillDefaults: fillQuotas,
  rules,
  liveRules,
  hooks: async () => (await import("./hooks")).hooks,
});

export const definitions: AnyDefinition[] = [queueDefinition];
