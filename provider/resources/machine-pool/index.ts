import { type AnyResourceType, defineResourceType } from "../../framework/resource-type";
import { checks } from "./checks";
import { diff } from "./diff";
import { isSelfHosted, restoresCluster } from "./hosts";
import { checkLimits } from "./limits";
import { crd, MACHINE_POOL, type PoolTypes, schema } from "./schema";
import { statusSchema } from "./spec";

export const types: AnyResourceType[] = [
  defineResourceType<PoolTypes>({
    className: "MachinePool",
    kind: MACHINE_POOL,
    crd,
    schema,
    statusSchema,
    timeoutMs: 60 * 60_000,
    checkLimits,
    checks,
    diff,
    isSelfHosted,
    restoresOwnCluster: restoresCluster,
    hooks: async () => (await import("./hooks")).hooks,
  }),
];
