// All that `sdk/` may use of this folder. Every program loads it, so it must load neither zod nor a client.
export { sizeOf } from "./accelerators";
export { listSlices } from "./slices";
