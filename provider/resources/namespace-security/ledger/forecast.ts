// A dry run of the allocations of one program, for the preview. Nothing here talks to a cluster.
import type { Restore } from "../../../clients/kubernetes/restore";
import { type Diagnostic, DiagnosticsError } from "../../../framework/diagnostics";
import { isCompleteAllocation } from "../ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { checkSettingsAgree, type AllocatorSettings } from "../ids/settings";
import { AllocationTable } from "./allocation-table";
import { decodeLedger, type RangeAllocation } from "./format";
import type { AllocationRequest } from "./request";
import type { NamespaceSnapshot } from "./snapshot";

export interface ForecastResult {
  /** What the allocation would fail with. */
  errors: Diagnostic[];
  /** Two namespaces of the program that want the same block: one by its pin, and one as the lowest that is free. */
  race?: { pinned: string; unpinned: string };
}

export class AllocationForecast {
  private readonly tables = new Map<string, AllocationTable>();
  /** What the namespaces that were added so far would get. */
  private readonly expected = { pinned: new Map<string, NamespaceIds>(), unpinned: new Map<string, NamespaceIds>() };

  constructor(
    private readonly stored: RangeAllocation | undefined,
    private readonly namespaces: NamespaceSnapshot,
    private readonly restore?: Restore,
  ) {}

  /** Forecasts one namespace after those added before it. Adding it again uses up no second block. */
  add(request: AllocationRequest, settings: AllocatorSettings): ForecastResult {
    const { name, pins, kept, keepsSettings } = request;
    const group = Object.keys(pins).length > 0 ? "pinned" : "unpinned";
    // A pin is judged against the cluster alone, since the SDK lets pinned namespaces go first.
    const table = this.getTable(group === "pinned" ? "cluster" : "program", settings);
    const errors = keepsSettings ? [] : checkSettingsAgree(settings, table.ledger.settings, "the cluster");
    if (errors.length > 0 || isCompleteAllocation(kept)) return { errors };

    try {
      if (group === "pinned" || !this.expected.unpinned.has(name)) {
        table.acceptSettings(settings);
        const values = table.choose(request);
        // Each namespace uses up a block, so that a range with room for some of them but not for all is noticed.
        this.getTable("program", settings).record(name, values);
        this.expected[group].set(name, parseNamespaceIds(name, group === "pinned" ? pins : values));
      }
    } catch (error) {
      if (!(error instanceof DiagnosticsError)) throw error;
      return { errors: error.errors };
    }
    return { errors, race: this.findRace(name, group) };
  }

  private findRace(name: string, group: "pinned" | "unpinned"): ForecastResult["race"] {
    const { values } = this.expected[group].get(name) as NamespaceIds;
    const findOverlap = makeOverlapCheck(values, values);
    const others = this.expected[group === "pinned" ? "unpinned" : "pinned"];
    const rival = [...others.values()].find((other) => other.name !== name && findOverlap(other))?.name;
    if (rival === undefined) return undefined;
    return group === "pinned" ? { pinned: name, unpinned: rival } : { pinned: rival, unpinned: name };
  }

  /** The table of the cluster as it is, or of the cluster with the program's namespaces so far. */
  private getTable(scope: "cluster" | "program", settings: AllocatorSettings): AllocationTable {
    const key = JSON.stringify([scope, settings]);
    const table =
      this.tables.get(key) ??
      new AllocationTable(decodeLedger(this.stored, settings), new Map(this.namespaces))
        .after(this.restore)
        .pruneReservations();
    this.tables.set(key, table);
    return table;
  }
}
