// The rules of allocation. Nothing here talks to a cluster.
import type { Restore } from "../../../clients/kubernetes/restore";
import { quote } from "../../../common/text";
import { DiagnosticsError, error, throwErrors } from "../../../framework/diagnostics";
import {
  type Allocation,
  buildAllocation,
  isCompleteAllocation,
  ALLOCATION_PARTS,
  isSameValue,
  withDerivedValues,
} from "../ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { containsLabel, labelAt, labelCount, offsetOf, parseLabel } from "../ids/mcs";
import {
  checkSettingsAgree,
  formatSettings,
  labelFor,
  type SettingNames,
  type AllocatorSettings,
  SPEC_NAMES,
} from "../ids/settings";
import { blockAt, blockCount, formatBlock, indexesTouched, spanOf } from "../ids/uids";
import { type UidReservation, hasRoomForReservations, type UidLedger } from "./format";
import type { AllocationRequest } from "./request";
import type { NamespaceSnapshot } from "./snapshot";

/** A namespace that is gone, or was never made. */
export interface Retirement {
  name: string;
  values: Allocation;
  /** The id of the stack that held the values. */
  stack?: string;
  /** Its create failed before there was a namespace. */
  neverMade: boolean;
  /** Set when a replacement is about to make a namespace of the same name. */
  successor?: { stack?: string };
}

/** Far longer than any write to the API server is retried, with room for clocks that disagree. */
export const RESERVATION_SECONDS = 600;
/** A replacement whose create fails may be taken up again days later, and still needs the block of its files. */
const REPLACEMENT_RESERVATION_SECONDS = 30 * 24 * 3600;
/** More namespaces than a cluster is likely to get between a backup and its restore. */
const RETIRED_PER_RESTORE = 1000;

/** The ledger together with a snapshot of the namespaces. Its methods change the ledger in memory, or throw and change nothing. */
export class AllocationTable {
  private inUse?: { blocks: Uint8Array; labels: Set<string> };
  /** No block below this one is free. */
  private lowest = 0;
  private restores = 0;

  constructor(
    readonly ledger: UidLedger,
    private readonly snapshot: NamespaceSnapshot,
    private readonly now: number = Math.floor(Date.now() / 1000),
  ) {}

  /** Notes the cluster's last restore, which has taken the ledger back to a backup. */
  after(restore: Restore | undefined): this {
    this.restores = restore?.count ?? 0;
    return this;
  }

  /** Drops the reservations whose namespace has its values, as after a kill, and cancels those that have lapsed. */
  pruneReservations(): this {
    for (const [name, { until, uidRange, mcs }] of this.ledger.reservations) {
      const annotated = this.snapshot.get(name)?.values;
      if (annotated?.uidRange === uidRange && annotated.mcs === mcs) this.dropReservation(name);
      else if (until <= this.now) this.cancelReservation(name);
    }
    return this;
  }

  /** Checks that `wanted` is what the cluster allocates by, and follows a raised end of the range. */
  acceptSettings(wanted: AllocatorSettings, names: SettingNames = SPEC_NAMES): void {
    throwErrors(checkSettingsAgree(wanted, this.ledger.settings, "the cluster", names));
    if (wanted.uids.end === this.ledger.settings.uids.end) return;
    this.ledger.settings = wanted;
    this.inUse = undefined;
  }

  /** Whether answering a request takes an exact snapshot. The others can trust the bitmap for all that is recent. */
  needsExactSnapshot({ pins, kept }: AllocationRequest): boolean {
    return Object.keys({ ...pins, ...kept }).length > 0;
  }

  /** How many more namespaces can get a block. */
  countFree(): number {
    const { blocks, labels } = this.findInUse();
    const ofUsedLabels = new Set([...labels].flatMap((mcs) => this.indexesOfIdsAndLabel({ mcs })));
    return blocks.filter((isUsed, index) => !isUsed && !this.ledger.taken.has(index) && !ofUsedLabels.has(index))
      .length;
  }

  /** What a namespace would get. */
  choose(request: AllocationRequest): Allocation {
    const given = { ...request.pins, ...request.kept };
    const earlier = this.ledger.reservations.get(request.name);
    if (earlier) assertSameStack(request, earlier);
    if (earlier && ALLOCATION_PARTS.every((part) => !given[part] || isSameValue(part, given[part], earlier[part]))) {
      const { uidRange, supplementalGroups, mcs } = earlier;
      return { uidRange, supplementalGroups, mcs, ...request.kept };
    }

    const { settings } = this.ledger;
    const uidRange = given.uidRange ?? formatBlock(blockAt(settings.uids, this.findFreeIndex(!given.mcs)));
    const values = withDerivedValues({ ...given, uidRange }, settings);
    const labelIsOpen = request.kept.uidRange !== undefined && given.mcs === undefined;
    if (values.mcs === undefined || (labelIsOpen && this.findInUse().labels.has(values.mcs)))
      values.mcs = this.findSpareLabel();
    if (Object.keys(request.pins).length > 0) this.assertPinsAreFree(request, values);
    return values as Allocation;
  }

  /** Sets values aside for a namespace that does not carry them yet, or gives `undefined` while too many others wait. */
  reserve(request: AllocationRequest, run: string): Allocation | undefined {
    if (isCompleteAllocation(request.kept)) return this.record(request.name, request.kept);
    const earlier = this.ledger.reservations.get(request.name);
    if (!earlier && !hasRoomForReservations(this.ledger)) return undefined;
    const values = this.choose(request);
    const isShared = earlier !== undefined && earlier.by !== run;
    const isRepeat =
      earlier !== undefined && ALLOCATION_PARTS.every((part) => isSameValue(part, earlier[part], values[part]));
    const wasTaken = this.indexesOfIds(values).some((index) => this.ledger.taken.has(index));
    this.dropReservation(request.name);
    this.ledger.reservations.set(request.name, {
      ...values,
      until: Math.max(this.now + RESERVATION_SECONDS, isRepeat ? earlier.until : 0),
      by: isShared ? "" : run,
      stack: request.stack,
      reused: isRepeat ? earlier.reused : wasTaken || undefined,
    });
    this.take(request.name, values);
    return values;
  }

  /** Notes that a namespace carries these values, which ends its reservation. */
  record(name: string, values: Allocation): Allocation {
    this.dropReservation(name);
    this.snapshot.set(name, parseNamespaceIds(name, values, this.snapshot.get(name)?.sharedGroups));
    this.take(name, values);
    return values;
  }

  /** Takes back a reservation of this run that never reached its namespace. */
  withdraw(name: string, run: string): void {
    if (this.ledger.reservations.get(name)?.by === run) this.cancelReservation(name);
  }

  /** Notes that a namespace is gone. Its block stays taken, since files anywhere may still belong to it. */
  retire({ name, values, stack, neverMade, successor }: Retirement): void {
    const { reservations, taken } = this.ledger;
    const reservation = reservations.get(name);
    const isOwnReservation =
      reservation !== undefined && reservation.stack === stack && reservation.uidRange === values.uidRange;
    if (neverMade) {
      if (isOwnReservation && !successor) this.cancelReservation(name);
      return;
    }
    if (isOwnReservation) this.dropReservation(name);
    if (isSameValue("uidRange", this.snapshot.get(name)?.values.uidRange, values.uidRange)) this.snapshot.delete(name);
    for (const index of this.indexesOfIdsAndLabel(values)) taken.add(index);
    if (successor && !reservations.has(name)) {
      reservations.set(name, {
        ...values,
        until: this.now + REPLACEMENT_RESERVATION_SECONDS,
        by: "",
        ...successor,
        reused: true,
      });
    }
    this.inUse = undefined;
    this.ledger.epoch++;
  }

  /** Ends a reservation that came to nothing, and frees the blocks that no namespace has ever had. */
  private cancelReservation(name: string): void {
    const reservation = this.ledger.reservations.get(name) as UidReservation;
    this.ledger.reservations.delete(name);
    [this.inUse, this.lowest] = [undefined, 0];
    this.ledger.epoch++;
    if (reservation.reused) return;
    for (const index of this.indexesOfIds(reservation))
      if (!this.findInUse().blocks[index]) this.ledger.taken.delete(index);
  }

  private take(name: string, values: Allocation): void {
    for (const index of this.indexesOfIds(values)) this.ledger.taken.add(index);
    if (this.inUse) this.markUsed(parseNamespaceIds(name, values));
  }

  /** Its blocks stay taken. If the bitmap alone does not imply its values, other writers have to list the namespaces. */
  private dropReservation(name: string): void {
    const reservation = this.ledger.reservations.get(name);
    if (!reservation) return;
    this.ledger.reservations.delete(name);
    const implied = withDerivedValues({ uidRange: reservation.uidRange }, this.ledger.settings);
    if (!ALLOCATION_PARTS.every((part) => isSameValue(part, implied[part], reservation[part]))) this.ledger.epoch++;
  }

  /**
   * The blocks that were given out after a backup were the lowest that it shows as free. Their namespaces may be in any
   * stack, or deleted, so nobody can list them. Those that come back name their blocks, and get them although retired.
   */
  private retireBlocksLostInRestores(): void {
    const { ledger } = this;
    const { blocks } = this.findInUse();
    while ((ledger.restores ?? 0) < this.restores) {
      const free = [...blocks.keys()].filter((index) => !blocks[index] && !ledger.taken.has(index));
      const count = Math.min(RETIRED_PER_RESTORE, Math.ceil(free.length / 2));
      for (const index of free.slice(0, count)) ledger.taken.add(index);
      ledger.restores = count === 0 ? this.restores : (ledger.restores ?? 0) + 1;
    }
  }

  /** The lowest block that no namespace has had. */
  private findFreeIndex(withLabel: boolean): number {
    this.retireBlocksLostInRestores();
    const { taken, settings } = this.ledger;
    const { blocks, labels } = this.findInUse();
    const labelIsFree = (index: number): boolean =>
      !withLabel || !labels.has(labelFor(settings, blockAt(settings.uids, index)) ?? "");

    while (taken.has(this.lowest) || blocks[this.lowest]) this.lowest++;
    for (let index = this.lowest; index < blocks.length; index++) {
      if (!taken.has(index) && !blocks[index] && labelIsFree(index)) return index;
    }
    throw new DiagnosticsError([
      error(
        ["spec", "allocator", "uidRange"],
        `${blocks.length === 1 ? "The one block" : `All ${blocks.length} blocks`} of the UID range ${quote(formatSettings(settings).uidRange)} ${blocks.length === 1 ? "is" : "are"} taken. Widen it by raising its end, in spec.allocator.uidRange or with --uid-range, or, once the files of deleted namespaces are gone, free their blocks with "compute-fleet repair --apply --free-retired".`,
      ),
    ]);
  }

  /** For a block that comes with no label. Counting down from the end keeps it out of the way of those that do. */
  private findSpareLabel(): string {
    const { labels: range } = this.ledger.settings;
    for (let offset = labelCount(range) - 1; offset >= 0; offset--) {
      const mcs = labelAt(range, offset) as string;
      const isTaken =
        this.findInUse().labels.has(mcs) ||
        this.indexesOfIdsAndLabel({ mcs }).some((index) => this.ledger.taken.has(index));
      if (!isTaken) return mcs;
    }
    throw new DiagnosticsError([
      error(
        ["spec", "allocator", "mcsRange"],
        "Every label of spec.allocator.mcsRange is taken. Pin one from outside it in spec.mcs.",
      ),
    ]);
  }

  private assertPinsAreFree(request: AllocationRequest, values: Partial<Allocation>): void {
    const { name, pins, kept } = request;
    const asked = pins.uidRange && !kept.uidRange ? values : pins;
    const demanded = buildAllocation((part) => (kept[part] === undefined ? asked[part] : undefined));

    const findOverlap = makeOverlapCheck(pins, demanded, request.sharedGroups);
    for (const other of this.listHolders()) {
      const overlap = other.name !== name && findOverlap(other);
      if (overlap) throw new DiagnosticsError([overlap]);
    }
  }

  /** The blocks of the range that share a user or group ID with these values. */
  private indexesOfIds(values: Partial<Allocation>): number[] {
    return parseNamespaceIds("", values).blocks.flatMap((block) => indexesTouched(this.ledger.settings.uids, block));
  }

  /** The blocks of the range that share an ID or the label with these values. */
  private indexesOfIdsAndLabel(values: Partial<Allocation>): number[] {
    const { uids, labels, step } = this.ledger.settings;
    const indexes = this.indexesOfIds(values);
    const label = parseLabel(values.mcs ?? "");
    const ofLabel = label && containsLabel(labels, label) ? offsetOf(label) / step : NaN;
    return Number.isInteger(ofLabel) && ofLabel < blockCount(uids) ? [...indexes, ofLabel] : indexes;
  }

  /** The namespaces that have values, and those that have a reservation. */
  private listHolders(): NamespaceIds[] {
    const reserved = [...this.ledger.reservations].map(([name, reservation]) => parseNamespaceIds(name, reservation));
    return [...this.snapshot.values(), ...reserved];
  }

  private findInUse(): NonNullable<AllocationTable["inUse"]> {
    if (this.inUse) return this.inUse;
    const inUse = { blocks: new Uint8Array(blockCount(this.ledger.settings.uids)), labels: new Set<string>() };
    this.inUse = inUse;
    for (const other of this.listHolders()) this.markUsed(other);
    return inUse;
  }

  private markUsed({ blocks, label }: NamespaceIds): void {
    if (label) this.inUse?.labels.add(label);
    for (const block of blocks) {
      const { from, to } = spanOf(this.ledger.settings.uids, block);
      this.inUse?.blocks.fill(1, from, to);
    }
  }
}

/** Two stacks with the same URNs ask for the same names, so only the stack's id tells whose reservation it is. */
function assertSameStack({ name, stack, adopt }: AllocationRequest, reservation: UidReservation): void {
  if (adopt || !stack || !reservation.stack || reservation.stack === stack) return;
  throw new DiagnosticsError([
    error(
      ["metadata", "name"],
      `metadata.name is ${quote(name)}, but another stack is about to make that namespace, and has claimed the block ${reservation.uidRange} for it until ${new Date(reservation.until * 1000).toISOString()}. Choose another name, or set adopt: true to take the name and the block.`,
    ),
  ]);
}
