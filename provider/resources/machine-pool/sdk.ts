// All that `sdk/` may use of this folder. Every program loads it, so it must load neither zod nor a client.
export { addressOf, canonicalAddress } from "./addresses";
export type { DeclaredPool, Outline } from "./outline";
export { checkLimits } from "./limits";
export { nodeSelectorOf, tolerationsOf } from "./scheduling";
