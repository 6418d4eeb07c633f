// The rules of allocation. Nothing here talks to a cluster.
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import { type Allocation, collect, isComplete, PARTS, sameValue, withDerived } from "../ids/allocation";
import { clashesOf, type Holder, holder } from "../ids/holder";
import { containsLabel, labelAt, labelCount, offsetOf, parseLabel } from "../ids/mcs";
import { disagreements, formatSettings, labelFor, type SettingNames, type Settings, SPEC_NAMES } from "../ids/settings";
import { blockAt, blockCount, formatBlock, indexesTouched, spanOf } from "../ids/uids";
import type { Census } from "./census";
import { type Claim, hasRoomForClaims, type Ledger } from "./format";

export interface Request {
  name: string;
  /** Values that it must get, which nobody else may hold. */
  pins: Partial<Allocation>;
  /** Values that are on it already. They stay, whoever else has them. */
  kept: Partial<Allocation>;
  /** The id of the stack that asks. */
  stack?: string;
  /** It may take up the claim that another stack has made for this name. */
  adopt?: boolean;
}

export interface Departure {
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
export const CLAIM_SECONDS = 600;
/** A replacement whose create fails may be taken up again days later, and still needs the block of its files. */
export const REPLACEMENT_CLAIM_SECONDS = 30 * 24 * 3600;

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

  /** Ends the claims that were fulfilled by a run that did not live to say so, and cancels those that have lapsed. */
  tidy(): this {
    for (const [name, { until, uidRange, mcs }] of this.ledger.claims) {
      const carried = this.census.get(name)?.values;
      if (carried?.uidRange === uidRange && carried.mcs === mcs) this.dropClaim(name);
      else if (until <= this.now) this.cancelClaim(name);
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
  needsProof({ pins, kept }: Request): boolean {
    return Object.keys({ ...pins, ...kept }).length > 0;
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
    if (earlier) checkClaimant(request, earlier);
    if (earlier && PARTS.every((part) => !given[part] || sameValue(part, given[part], earlier[part]))) {
      const { uidRange, supplementalGroups, mcs } = earlier;
      return { uidRange, supplementalGroups, mcs, ...request.kept };
    }

    const { settings } = this.ledger;
    const uidRange = given.uidRange ?? formatBlock(blockAt(settings.uids, this.freeIndex(!given.mcs)));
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
    const isRepeat = earlier !== undefined && PARTS.every((part) => sameValue(part, earlier[part], values[part]));
    const wasTaken = this.indexesOfIds(values).some((index) => this.ledger.taken.has(index));
    this.dropClaim(request.name);
    this.ledger.claims.set(request.name, {
      ...values,
      until: Math.max(this.now + CLAIM_SECONDS, isRepeat ? earlier.until : 0),
      by: isShared ? "" : run,
      stack: request.stack,
      reused: isRepeat ? earlier.reused : wasTaken || undefined,
    });
    this.take(request.name, values);
    return values;
  }

  /** Notes that a namespace carries these values, which ends its claim. */
  record(name: string, values: Allocation): Allocation {
    this.dropClaim(name);
    this.census.set(name, holder(name, values));
    this.take(name, values);
    return values;
  }

  /** Takes back a claim of this run that never reached its namespace. */
  withdraw(name: string, run: string): void {
    if (this.ledger.claims.get(name)?.by === run) this.cancelClaim(name);
  }

  /** Notes that a namespace is gone. Its block stays taken, since files anywhere may still belong to it. */
  retire({ name, values, stack, neverMade, successor }: Departure): void {
    const { claims, taken } = this.ledger;
    const claim = claims.get(name);
    const isOwnClaim = claim !== undefined && claim.stack === stack && claim.uidRange === values.uidRange;
    if (neverMade) {
      if (isOwnClaim && !successor) this.cancelClaim(name);
      return;
    }
    if (isOwnClaim) this.dropClaim(name);
    if (sameValue("uidRange", this.census.get(name)?.values.uidRange, values.uidRange)) this.census.delete(name);
    for (const index of this.indexesUnder(values)) taken.add(index);
    if (successor && !claims.has(name)) {
      claims.set(name, { ...values, until: this.now + REPLACEMENT_CLAIM_SECONDS, by: "", ...successor, reused: true });
    }
    this.inUse = undefined;
    this.ledger.epoch++;
  }

  /** Ends a claim that came to nothing, and frees the blocks that no namespace has ever had. */
  private cancelClaim(name: string): void {
    const claim = this.ledger.claims.get(name) as Claim;
    this.ledger.claims.delete(name);
    [this.inUse, this.lowest] = [undefined, 0];
    this.ledger.epoch++;
    if (claim.reused) return;
    for (const index of this.indexesOfIds(claim)) if (!this.used().blocks[index]) this.ledger.taken.delete(index);
  }

  private take(name: string, values: Allocation): void {
    for (const index of this.indexesOfIds(values)) this.ledger.taken.add(index);
    if (this.inUse) this.markUsed(holder(name, values));
  }

  private dropClaim(name: string): void {
    const claim = this.ledger.claims.get(name);
    if (!claim) return;
    this.ledger.claims.delete(name);
    const implied = withDerived({ uidRange: claim.uidRange }, this.ledger.settings);
    if (!PARTS.every((part) => sameValue(part, implied[part], claim[part]))) this.ledger.epoch++;
  }

  /** The lowest block that no namespace has had. */
  private freeIndex(withLabel: boolean): number {
    const { taken, settings } = this.ledger;
    const { blocks, labels } = this.used();
    const labelIsFree = (index: number): boolean =>
      !withLabel || !labels.has(labelFor(settings, blockAt(settings.uids, index)) ?? "");

    while (taken.has(this.lowest) || blocks[this.lowest]) this.lowest++;
    for (let index = this.lowest; index < blocks.length; index++) {
      if (!taken.has(index) && !blocks[index] && labelIsFree(index)) return index;
    }
    throw new FleetError(
      `All ${blocks.length} blocks of the UID range ${quote(formatSettings(settings).uidRange)} are taken. Widen it by raising its end, in spec.allocator.uidRange or with --uid-range, or, once the files of deleted namespaces are gone, free their blocks with "compute-fleet repair --apply --free-retired".`,
    );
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
  }

  /** The blocks of the range that share a user or group ID with these values. */
  private indexesOfIds(values: Partial<Allocation>): number[] {
    return holder("", values).blocks.flatMap((block) => indexesTouched(this.ledger.settings.uids, block));
  }

  /** The blocks of the range that share an ID or the label with these values. */
  private indexesUnder(values: Partial<Allocation>): number[] {
    const { uids, labels, step } = this.ledger.settings;
    const indexes = this.indexesOfIds(values);
    const label = parseLabel(values.mcs ?? "");
    const ofLabel = label && containsLabel(labels, label) ? offsetOf(label) / step : NaN;
    return Number.isInteger(ofLabel) && ofLabel < blockCount(uids) ? [...indexes, ofLabel] : indexes;
  }

  private holders(): Holder[] {
    const claimants = [...this.ledger.claims].map(([name, claim]) => holder(name, claim));
    return [...this.census.values(), ...claimants];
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

/** Two stacks with the same URNs ask for the same names, so only the stack's id tells whose claim it is. */
function checkClaimant({ name, stack, adopt }: Request, claim: Claim): void {
  if (adopt || !stack || !claim.stack || claim.stack === stack) return;
  throw new FleetError(
    `metadata.name is ${quote(name)}, but another stack is about to make that namespace, and has claimed the block ${claim.uidRange} for it until ${new Date(claim.until * 1000).toISOString()}. Choose another name, or set adopt: true to take the name and the block.`,
  );
}
