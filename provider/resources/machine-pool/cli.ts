// All that `cli/` may use of this folder.
export { converters } from "./convert";
export { reviewers } from "./review";
export { readMachinePoolStatus } from "./status-rows";
