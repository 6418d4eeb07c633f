// The one way in which blocks are taken and retired: batched compare-and-swap on the ledger.
import { randomBytes } from "node:crypto";
import { type Deadline, type NotYet, notYet, waitFor } from "../../../common/wait";
import { retryOnConflict } from "../../../clients/kubernetes/conflicts";
import type { Kube } from "../../../clients/kubernetes/client";
import { hasStatus, Unreachable } from "../../../clients/kubernetes/errors";
import { type Allocation, isCompleteAllocation } from "../ids/allocation";
import type { SettingNames, AllocatorSettings } from "../ids/settings";
import { Batcher } from "./batch";
import { AllocationTable, type Retirement } from "./allocation-table";
import { type NamespaceSnapshot, snapshotNamespaces } from "./snapshot";
import { decodeLedger, type UidLedger, type RangeAllocation } from "./format";
import type { AllocationRequest } from "./request";
import { readLedger, writeLedger } from "./store";

/** Values that are set aside for a namespace. Exactly one of the two methods must be called. */
export interface ReservedBlock {
  allocation: Allocation;
  /** The namespace carries the values. */
  settle(): Promise<void>;
  /** Writing them failed. Withdraws the reservation, and returns true, if it is certain that they never arrive. */
  abandon(cause: unknown): Promise<boolean>;
}

interface LedgerOperation<T = unknown> {
  /** What a ledger that does not exist yet starts with. */
  settings: AllocatorSettings;
  /** The snapshot that it needs, where a recent one will not do: one that no other writer has overtaken, or a new one. */
  needs?(table: AllocationTable): "exact" | "new" | undefined;
  /** Any block will do, so it goes after those that want a certain one. */
  isUnpinned?: boolean;
  run(table: AllocationTable): T;
  outcome?: { value: T } | { error: unknown };
}

interface CachedSnapshot {
  snapshot: NamespaceSnapshot;
  /** When to list again, for the sake of annotations that were written by hand. */
  expires: number;
  /** The ledger as last seen. */
  seen: { uid?: string; version?: string; epoch: number };
  /** Nobody else has written the ledger since the snapshot. */
  exact: boolean;
}

/** A snapshot is used for this many times as long as it took, so that its share of the work stays the same at any size. */
const SNAPSHOT_LIFE = 20;
const LONGEST_SNAPSHOT_LIFE_MS = 60_000;

export class Allocator {
  /** Names this process in its reservations. */
  private readonly run = randomBytes(6).toString("base64url");
  private readonly batcher = new Batcher<LedgerOperation>((operations) =>
    retryOnConflict(() => this.commit(operations)),
  );
  private cached?: CachedSnapshot;

  constructor(
    private readonly kube: Kube,
    private readonly names?: SettingNames,
  ) {}

  async reserve(request: AllocationRequest, settings: AllocatorSettings, deadline: Deadline): Promise<ReservedBlock> {
    const operation = (): LedgerOperation<Allocation | undefined> => ({
      settings,
      isUnpinned: !request.pins.uidRange && !request.pins.mcs,
      needs: (table) => (table.needsExactSnapshot(request) ? "exact" : undefined),
      run: (table) => {
        if (!request.keepsSettings) table.acceptSettings(settings, this.names);
        return table.reserve(request, this.run);
      },
    });
    this.batcher.enter();
    try {
      const attempt = async (): Promise<Allocation | NotYet> =>
        (await this.submit(operation())) ?? notYet("too many other namespaces are being made");
      return this.asReservedBlock(request, settings, await waitFor("a UID block", attempt, { deadline }));
    } catch (error) {
      await this.batcher.leave().catch(() => undefined);
      throw error;
    }
  }

  /** Records that a namespace is gone, or was never made. */
  async retire(retirement: Retirement, settings: AllocatorSettings): Promise<void> {
    this.batcher.enter();
    try {
      await this.submit({ settings, needs: () => "exact", run: (table) => table.retire(retirement) });
    } finally {
      await this.batcher.leave();
    }
  }

  private asReservedBlock(
    { name, kept }: AllocationRequest,
    settings: AllocatorSettings,
    allocation: Allocation,
  ): ReservedBlock {
    const record: LedgerOperation = { settings, run: (table) => table.record(name, allocation) };
    const withdraw: LedgerOperation = { settings, needs: () => "new", run: (table) => table.withdraw(name, this.run) };
    return {
      allocation,
      settle: () => this.batcher.leave(isCompleteAllocation(kept) ? undefined : record),
      abandon: async (cause) => {
        // A write that timed out or got no answer may still arrive, so its reservation is left to lapse.
        const isCertain = !(cause instanceof Unreachable || hasStatus(cause, 502, 504));
        try {
          if (isCertain) await this.submit(withdraw);
        } finally {
          await this.batcher.leave();
        }
        return isCertain;
      },
    };
  }

  private async submit<T>(operation: LedgerOperation<T>): Promise<T> {
    await this.batcher.submit(operation);
    const outcome = operation.outcome as NonNullable<LedgerOperation<T>["outcome"]>;
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  }

  private async commit(operations: LedgerOperation[]): Promise<void> {
    // The ledger is read before the namespaces: a reservation leaves it only once its namespace can be listed.
    const current = await readLedger(this.kube);
    const { settings } = operations[0] as LedgerOperation;
    const ledger = decodeLedger(current, settings);
    const cached = await this.getSnapshot(operations, current, ledger);

    const table = new AllocationTable(ledger, cached.snapshot).after(await this.kube.lastRestore()).pruneReservations();
    for (const operation of operations.toSorted(
      (a, b) => Number(a.isUnpinned ?? false) - Number(b.isUnpinned ?? false),
    )) {
      try {
        operation.outcome = { value: operation.run(table) };
      } catch (error) {
        operation.outcome = { error };
      }
    }
    const isWorthKeeping = current !== undefined || ledger.taken.size + ledger.reservations.size > 0;
    if (!isWorthKeeping || operations.every(({ outcome }) => outcome && "error" in outcome)) return;
    const written = await writeLedger(this.kube, ledger, current);
    cached.seen = { uid: written.metadata.uid, version: written.metadata.resourceVersion, epoch: ledger.epoch };
  }

  private async getSnapshot(
    operations: LedgerOperation[],
    current: RangeAllocation | undefined,
    ledger: UidLedger,
  ): Promise<CachedSnapshot> {
    const seen = { uid: current?.metadata.uid, version: current?.metadata.resourceVersion, epoch: ledger.epoch };
    const { cached } = this;
    if (
      cached &&
      cached.expires > performance.now() &&
      cached.seen.uid === seen.uid &&
      cached.seen.epoch === seen.epoch
    ) {
      cached.exact &&= cached.seen.version === seen.version;
      cached.seen = seen;
      const table = new AllocationTable(ledger, cached.snapshot);
      const needs = new Set(operations.map((operation) => operation.needs?.(table)));
      if (!needs.has("new") && (cached.exact || !needs.has("exact"))) return cached;
    }
    const started = performance.now();
    const snapshot = await snapshotNamespaces(this.kube);
    const life = Math.min((performance.now() - started) * SNAPSHOT_LIFE, LONGEST_SNAPSHOT_LIFE_MS);
    return (this.cached = { snapshot, expires: performance.now() + life, seen, exact: true });
  }
}
