import { type AnyDefinition, defineResource } from "../../framework/definition";
import { bringsCluster } from "./hosts";
import { liveRules } from "./live-rules";
import { holdsControlPlane, pendingWork, planRules, replaceRules, reviseChanges } from "./plan-rules";
import { rules } from "./rules";
import { crd, MACHINE_POOL, type PoolShape, schema } from "./schema";
import { statusSchema } from "./spec";

export const definitions: AnyDefinition[] = [
  defineResource<PoolShape>({
    className: "MachinePool",
    kind: MACHINE_POOL,
    crd,
    schema,
    statusSchema,
    timeoutMs: 60 * 60_000,
    rules,
    planRules,
    liveRules,
    replaceRules,
    pendingWork,
    reviseChanges,
    bringsCluster,
    irreplaceable: (previous) =>
      holdsControlPlane(previous) ? "that would take down a control plane. Restore the value." : undefined,
    hooks: async () => (await import("./hooks")).hooks,
  }),
];
