import type { SettingsText } from "../ids/settings";

/** Something that is wrong. */
export interface RepairFinding {
  /** `ledger`, `leak` and `unrecorded` are faults of the ledger, which a repair puts right. The rest take a person. */
  kind: "ledger" | "leak" | "unrecorded" | "duplicate" | "overlap" | "label-collision" | "malformed" | "out-of-range";
  /** The block, label or annotation value concerned. */
  value: string;
  namespaces: string[];
  message: string;
  /** This run has put it right. */
  fixed: boolean;
}

/** A block that no namespace carries, and that is rightly kept all the same. */
export interface HeldBlock {
  /** `claim`: a deployment is about to use it. `retired`: its namespace is gone, and its files may not be. */
  reason: "claim" | "retired";
  value: string;
  namespaces: string[];
  message: string;
}

/** What one pass of a repair found. `compute-fleet repair --json` prints it. */
export interface RepairReport {
  /** Nothing is wrong, or no longer. */
  ok: boolean;
  /** This pass wrote the ledger. */
  written: boolean;
  /** The settings that the namespaces were judged by. */
  allocator: SettingsText;
  /** How many namespaces have a UID block. */
  namespaces: number;
  /** In blocks, once the ledger is right. */
  capacity: { total: number; used: number; free: number };
  findings: RepairFinding[];
  held: HeldBlock[];
}

export function isLedgerFault({ kind }: RepairFinding): boolean {
  return kind === "ledger" || kind === "leak" || kind === "unrecorded";
}
