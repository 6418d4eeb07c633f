// All that `sdk/` may use of this folder. Every program loads it, so it must load neither zod nor a client.
export { Repair, type RepairOptions } from "./commands/repair-loop";
export type { HeldBlock, RepairFinding, RepairReport } from "./commands/report";
export { defaultMcsAllocation } from "./ids/settings";
export {
  type ContainerSecurityContext,
  containerSecurityContext,
  type PodSecurityContext,
  podSecurityContext,
} from "./security-context";
/** @internal */
export { type Allocation, ALLOCATION_PARTS } from "./ids/allocation";
/** @internal */
export { pinnedValues } from "./manifest";
