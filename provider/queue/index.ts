import { type AnyDefinition, defineResource } from "../lifecycle/definition";
import { rules } from "./rules";
import { crd, QUEUE, type QueueShape, schema, statusSchema } from "./schema";

export const definitions: AnyDefinition[] = [
  defineResource<QueueShape>({
    className: "Queue",
    kind: QUEUE,
    crd,
    schema,
    statusSchema,
    rules,
    hooks: async () => (await import("./hooks")).hooks,
  }),
];
