// All that `cli/` may use of this folder.
export { POD_GROUP, QUEUE, SCHEDULER_NAME } from "../../clients/kubernetes/kai";
export {
  type Amounts,
  amountsOf,
  formatAmount,
  perResource,
  readAmount,
  type ResourceName,
  RESOURCES,
  UNLIMITED,
} from "./amounts";
export { auditHierarchy, type QueueDiagnostic } from "./audit";
export { type Capacity, readCapacity, requestsOf } from "./capacity";
export { converters } from "./convert";
export { findUnitMistakes, withUnits } from "./defaults";
export { fairShare, type FairShares } from "./fair-share";
export { type ForestNode, listDepthFirst, buildForest } from "./forest";
export { allowanceOf, nodePoolOf, parentOf, type QueueLike } from "./hierarchy";
export { queueType } from "./index";
export { findOvercommits, type Overcommit } from "./overcommit";
export { reportsPods } from "./pods";
export { type Args, type LiveQueue } from "./schema";
export { QueueSnapshot } from "./snapshot";
export { type PodGroup, sumUsage } from "./status";
export { readQueueStatus } from "./status-rows";
export { type OwnUsage, UsageReader } from "./usage";
