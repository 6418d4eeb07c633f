// All that `cli/` may use of this folder.
export { converters } from "./convert";
export { reviewers } from "./review";
export type { PoolTypes } from "./schema";
export { readMachinePoolStatus } from "./status-rows";

/** Only this command needs SSH. */
export const loadBackup = (): Promise<typeof import("./backup/take")> => import("./backup/take");
