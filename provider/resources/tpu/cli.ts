// All that `cli/` may use of this folder.
export { converters } from "./convert";
export { type ClusterTpus, judgeProject, TPU_KINDS, type TpuObject, type TpuRow } from "./inventory";
export { reviewers } from "./review";
export { readTpuRows } from "./status-rows";
