// All that `cli/` may use of this folder.
export { converters } from "./convert";
export { readTpuRows } from "./status-rows";
