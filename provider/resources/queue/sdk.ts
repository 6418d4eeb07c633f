// All that `sdk/` may use of this folder. Every program loads it, so it must load neither zod nor a client.
export {
  fairShare,
  type FairShareArgs,
  type FairShareQueue,
  type FairShares,
  type ResourceAmounts,
} from "./fair-share";
/** @internal */
export { isAbsent, perResource, RESOURCES } from "./amounts";
/** @internal */
export { withUnits } from "./defaults";
/** @internal */
export { QUEUE_LABEL, SCHEDULER_NAME } from "../../clients/kubernetes/kai";
