// The rules of allocation. Nothing here talks to a cluster.
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { type Allocation, collect, isComplete, PARTS, sameValue, withDerived } from "../ids/allocation";
import { clashesOf, type Holder, holder } from "../ids/holder";
import { containsLabel, labelAt, labelCount, offsetOf, parseLabel } from "../ids/mcs";
import { disagreements, formatSettings, labelFor, type SettingNames, type Settings, SPEC_NAMES } from "../ids/settings";
import { blockAt, blockCount, formatBlock, indexesTouched, indexOf, leadingBlock, spanOf } from "../ids/uids";
import { type Census, describeVolumes, leftovers, type Volume } from "./census";
import { fingerprint, hasRoomForClaims, type Ledger, UNKNOWN_OWNER } from "./format";

export interface Request {
  name: string;
  /** Values that it must get, which nobody else may hold. */
  pins: Partial<Allocation>;
  /** Values that are on it already. They stay, whoever else has them. */
  kept: Partial<Allocation>;
}

export interface Departure {
  name: string;
  values: Allocation;
  /** Its create failed, so a claim in its name is its own and not a successor's. */
  neverMade: boolean;
}

/** Far longer than any write to the API server is retried, with room for clocks that disagree. */
export const CLAIM_SECONDS = 600;

/** One reading of the ledger beside the namespaces. Its methods change the ledger in memory, or throw and change nothing. */
export class Books {
  private inUse?: { blocks: Uint8Array; labels: Set<string> };
  /** No block below this one is free. */
  private lowest = 0;

  constructor(
    readonly ledger: Ledger,
    private readonly census: Census,
    private readonly now: number = Math.floor(Date.now() / 1000),
  ) {}

  /** Drops the claims that have lapsed, and those that were fulfilled by a run that did not live to say so. */
  tidy(): this {
    for (const [name, { until, uidRange, mcs }] of this.ledger.claims) {
      const carried = this.census.namespaces.get(name)?.values;
      if (until <= this.now || (carried?.uidRange === uidRange && carried.mcs === mcs)) this.dropClaim(name);
    }
    return this;
  }

  /** Checks that `wanted` is what the cluster allocates by, and follows a raised end of the range. */
  agreeOn(wanted: Settings, names: SettingNames = SPEC_NAMES): void {
    const problems = disagreements(wanted, this.ledger.settings, "the cluster", names);
    if (problems.length > 0) throw new FleetError(problems.join(" "));
    if (wanted.uids.end === this.ledger.settings.uids.end) return;
    this.ledger.settings = wanted;
    this.inUse = undefined;
  }

  /** Whether answering a request takes an exact census. The others can trust the bitmap for all that is recent. */
  needsProof({ name, pins, kept }: Request): boolean {
    return Object.keys({ ...pins, ...kept }).length > 0 || this.formerBlocks(name).length > 0;
  }

  /** How many more namespaces can get a block. */
  countFree(): number {
    const { blocks, labels } = this.used();
    const shadowed = new Set([...labels].flatMap((mcs) => this.indexesUnder({ mcs })));
    return blocks.filter((isUsed, index) => !isUsed && !this.ledger.taken.has(index) && !shadowed.has(index)).length;
  }

  /** What a namespace would get. */
  choose(request: Request): Allocation {
    const given = { ...request.pins, ...request.kept };
    const earlier = this.ledger.claims.get(request.name);
    if (earlier && PARTS.every((part) => !given[part] || sameValue(part, given[part], earlier[part]))) {
      const { uidRange, supplementalGroups, mcs } = earlier;
      return { uidRange, supplementalGroups, mcs, ...request.kept };
    }

    const { settings } = this.ledger;
    const uidRange = given.uidRange ?? formatBlock(blockAt(settings.uids, this.freeIndex(request.name, !given.mcs)));
    const values = withDerived({ ...given, uidRange }, settings);
    const labelIsOpen = request.kept.uidRange !== undefined && given.mcs === undefined;
    if (values.mcs === undefined || (labelIsOpen && this.used().labels.has(values.mcs))) values.mcs = this.spareLabel();
    if (Object.keys(request.pins).length > 0) this.checkPins(request, values);
    return values as Allocation;
  }

  /** Sets values aside for a namespace that does not carry them yet, or gives `undefined` while too many others wait. */
  claim(request: Request, run: string): Allocation | undefined {
    if (isComplete(request.kept)) return this.record(request.name, request.kept);
    const earlier = this.ledger.claims.get(request.name);
    if (!earlier && !hasRoomForClaims(this.ledger)) return undefined;
    const values = this.choose(request);
    const isShared = earlier !== undefined && earlier.by !== run;
    this.dropClaim(request.name);
    this.ledger.claims.set(request.name, { ...values, until: this.now + CLAIM_SECONDS, by: isShared ? "" : run });
    this.take(request.name, values);
    return values;
  }

  /** Notes that a namespace carries these values, which ends its claim. */
  record(name: string, values: Allocation): Allocation {
    this.dropClaim(name);
    this.census.namespaces.set(name, holder(name, values, this.census.namespaces.get(name)?.createdAt));
    this.take(name, values);
    return values;
  }

  /** Takes back a claim of this run that never reached its namespace. */
  withdraw(name: string, run: string): void {
    const claim = this.ledger.claims.get(name);
    if (claim?.by !== run) return;
    this.dropClaim(name);
    this.free(name, claim, this.volumesOf(name).length > 0 && !this.census.namespaces.has(name));
  }

  /** Frees the block of a namespace that is gone, unless it has left volumes, which are returned. */
  release({ name, values, neverMade }: Departure): Volume[] {
    const volumes = this.volumesOf(name);
    const { namespaces } = this.census;
    if (sameValue("uidRange", namespaces.get(name)?.values.uidRange, values.uidRange)) namespaces.delete(name);
    if (neverMade) this.dropClaim(name);
    this.free(name, values, volumes.length > 0);
    return volumes;
  }

  private free(name: string, values: Partial<Allocation>, keepForVolumes: boolean): void {
    const { taken, settings } = this.ledger;
    const owner = fingerprint(name);
    [this.inUse, this.lowest] = [undefined, 0];
    this.ledger.epoch++;
    if (keepForVolumes) {
      for (const index of this.indexesUnder(values)) {
        if ((taken.get(index) ?? UNKNOWN_OWNER) === UNKNOWN_OWNER) taken.set(index, owner);
      }
      return;
    }
    const index = this.indexOf(values);
    if (index === undefined || ![owner, UNKNOWN_OWNER].includes(taken.get(index) ?? "")) return;
    const { start } = blockAt(settings.uids, index);
    const twin = this.holders().find(
      (other) => other.blocks[0]?.start === start && this.indexOf(other.values) === index,
    );
    if (twin) taken.set(index, fingerprint(twin.name));
    else taken.delete(index);
  }

  private take(name: string, values: Allocation): void {
    const index = this.indexOf(values);
    if (index !== undefined) this.ledger.taken.set(index, fingerprint(name));
    if (this.inUse) this.markUsed(holder(name, values));
  }

  private dropClaim(name: string): void {
    const claim = this.ledger.claims.get(name);
    if (!claim) return;
    this.ledger.claims.delete(name);
    const implied = withDerived({ uidRange: claim.uidRange }, this.ledger.settings);
    if (!PARTS.every((part) => sameValue(part, implied[part], claim[part]))) this.ledger.epoch++;
  }

  /** The block that this name had before, if that is still set aside for it, and otherwise the lowest free one. */
  private freeIndex(name: string, withLabel: boolean): number {
    const { taken, settings } = this.ledger;
    const { blocks, labels } = this.used();
    const labelIsFree = (index: number): boolean =>
      !withLabel || !labels.has(labelFor(settings, blockAt(settings.uids, index)) ?? "");

    const former = this.formerBlocks(name).find(labelIsFree);
    if (former !== undefined && this.strangersVolumes(fingerprint(name), name).length === 0) return former;

    while (taken.has(this.lowest) || blocks[this.lowest]) this.lowest++;
    for (let index = this.lowest; index < blocks.length; index++) {
      if (!taken.has(index) && !blocks[index] && labelIsFree(index)) return index;
    }
    throw new FleetError(
      `All ${blocks.length} blocks of the UID range ${quote(formatSettings(settings).uidRange)} are taken. Widen it by raising its end, in spec.allocator.uidRange or with --uid-range, or free leaked blocks with "compute-fleet repair --apply".`,
    );
  }

  private formerBlocks(name: string): number[] {
    const owner = fingerprint(name);
    const indexes: number[] = [];
    for (const [index, last] of this.ledger.taken)
      if (last === owner && this.used().blocks[index] === 0) indexes.push(index);
    return indexes;
  }

  /** For a block that comes with no label. Counting down from the end keeps it out of the way of those that do. */
  private spareLabel(): string {
    const { labels: range } = this.ledger.settings;
    for (let offset = labelCount(range) - 1; offset >= 0; offset--) {
      const mcs = labelAt(range, offset) as string;
      const isTaken =
        this.used().labels.has(mcs) || this.indexesUnder({ mcs }).some((index) => this.ledger.taken.has(index));
      if (!isTaken) return mcs;
    }
    throw new FleetError("Every label of spec.allocator.mcsRange is taken. Pin one from outside it in spec.mcs.");
  }

  private checkPins(request: Request, values: Partial<Allocation>): void {
    const { name, pins, kept } = request;
    const asked = pins.uidRange && !kept.uidRange ? values : pins;
    const demanded = collect((part) => (kept[part] === undefined ? asked[part] : undefined));

    const clashWith = clashesOf(pins, demanded);
    for (const other of this.holders()) {
      const clash = other.name !== name && clashWith(other);
      if (clash) throw new FleetError(clash);
    }
    for (const part of PARTS) {
      const unheld = this.indexesUnder({ [part]: demanded[part] }).filter((index) => !this.used().blocks[index]);
      const owners = new Set(unheld.map((index) => this.ledger.taken.get(index) ?? UNKNOWN_OWNER));
      const volumes = [...owners].flatMap((owner) => this.strangersVolumes(owner, name));
      if (volumes.length === 0) continue;
      throw new FleetError(
        `spec.${part} is ${quote(demanded[part])}, which is kept for the files in ${describeVolumes(volumes)}. Delete what is left, or hand it to this namespace by changing its spec.claimRef.`,
      );
    }
  }

  private strangersVolumes(owner: string, name: string): Volume[] {
    return (leftovers(this.census).get(owner) ?? []).filter((volume) => volume.namespace !== name);
  }

  private volumesOf(name: string): Volume[] {
    return this.census.volumes.filter((volume) => volume.namespace === name);
  }

  private indexOf(values: Partial<Allocation>): number | undefined {
    const block = leadingBlock(values.uidRange);
    return block && indexOf(this.ledger.settings.uids, block);
  }

  /** The blocks of the range that share an ID or the label with these values. */
  private indexesUnder(values: Partial<Allocation>): number[] {
    const { uids, labels, step } = this.ledger.settings;
    const indexes = holder("", values).blocks.flatMap((block) => indexesTouched(uids, block));
    const label = parseLabel(values.mcs ?? "");
    const ofLabel = label && containsLabel(labels, label) ? offsetOf(label) / step : NaN;
    return Number.isInteger(ofLabel) && ofLabel < blockCount(uids) ? [...indexes, ofLabel] : indexes;
  }

  private holders(): Holder[] {
    const claimants = [...this.ledger.claims].map(([name, claim]) => holder(name, claim));
    return [...this.census.namespaces.values(), ...claimants];
  }

  private used(): NonNullable<Books["inUse"]> {
    if (this.inUse) return this.inUse;
    const inUse = { blocks: new Uint8Array(blockCount(this.ledger.settings.uids)), labels: new Set<string>() };
    this.inUse = inUse;
    for (const other of this.holders()) this.markUsed(other);
    return inUse;
  }

  private markUsed({ blocks, label }: Holder): void {
    if (label) this.inUse?.labels.add(label);
    for (const block of blocks) {
      const { from, to } = spanOf(this.ledger.settings.uids, block);
      this.inUse?.blocks.fill(1, from, to);
    }
  }
}
