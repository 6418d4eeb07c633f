// All that `cli/` may use of this folder.
export { converters } from "./convert";
export { readMachinePoolStatus } from "./status-rows";
