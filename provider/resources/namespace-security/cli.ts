// All that `cli/` may use of this folder. Every command loads it for its flags, so what needs zod is loaded on use.
import type { allocate } from "./commands/allocate";

export type { Outcome } from "./commands/allocate";
export { Repair } from "./commands/repair-loop";
export { isLedgerFault, type RepairReport } from "./commands/report";
export { converters } from "./convert";
export { parseMcsRange } from "./ids/mcs";
export { FLAG_NAMES, IS_NO_MCS_RANGE, OPENSHIFT_DEFAULTS, type SettingsText, IS_NO_UID_RANGE } from "./ids/settings";
export { parseUidRange } from "./ids/uids";
export { reviewers } from "./review";
export { readTenantStatus } from "./status-rows";

export const allocateBlocks: typeof allocate = async (...args) =>
  (await import("./commands/allocate")).allocate(...args);
