import { QUEUE } from "../../clients/kubernetes/kai";
import { type AnyResourceType, defineResourceType } from "../../framework/resource-type";
import { checks } from "./checks";
import { fillQuotas } from "./defaults";
import { crd, type QueueTypes, schema, statusSchema } from "./schema";

export const queueType: AnyResourceType = defineResourceType<QueueTypes>({
  className: "Queue",
  kind: QUEUE,
  crd,
  schema,
  statusSchema,
  fillDefaults: fillQuotas,
  checks,
  hooks: async () => (await import("./hooks")).hooks,
});

export const types: AnyResourceType[] = [queueType];
