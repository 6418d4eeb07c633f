// The allocator's settings: the ranges that a cluster's blocks and labels are cut from.
import { FleetError } from "../../../common/errors";
import { countOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { asIssued, formatMcsRange, labelAt, labelCount, type McsRange, parseMcsRange } from "./mcs";
import { type Block, blockCount, formatUidRange, indexOf, parseBlock, parseUidRange, type UidRange } from "./uids";

/** As users write them. */
export interface SettingsText {
  uidRange: string;
  mcsRange: string;
  mcsLabelsPerProject: number;
}

export interface AllocatorSettings {
  uids: UidRange;
  labels: McsRange;
  /** The distance between the labels of neighbouring blocks. */
  step: number;
}

/** What a message calls each setting. */
export type SettingNames = Record<keyof SettingsText, string>;

export const OPENSHIFT_DEFAULTS: SettingsText = {
  uidRange: "1000000000-1999999999/10000",
  mcsRange: "s0:/2",
  mcsLabelsPerProject: 5,
};

const SETTINGS_PATH = ["spec", "allocator"];

export const SPEC_NAMES: SettingNames = {
  uidRange: "spec.allocator.uidRange",
  mcsRange: "spec.allocator.mcsRange",
  mcsLabelsPerProject: "spec.allocator.mcsLabelsPerProject",
};

export const FLAG_NAMES: SettingNames = {
  uidRange: "--uid-range",
  mcsRange: "--mcs-range",
  mcsLabelsPerProject: "--mcs-labels-per-project",
};

export const IS_NO_UID_RANGE = `is not a UID range. Write "first-last/blockSize" with room for more than one block and IDs up to 4294967295, as in "${OPENSHIFT_DEFAULTS.uidRange}".`;
export const IS_NO_MCS_RANGE = `is not an MCS range. Write "prefix/k" or "prefix/k,n" for labels with k (1 to 5) of n (k to 1024) categories, as in "s0:/2".`;
export const BLOCK_FORMAT = `which is not a block of IDs. Write "start/size" or "start-end", as in "1000680000/10000".`;

/** The bitmap of this many blocks still fits in one Kubernetes object. */
const MAX_BLOCKS = 4_000_000;
/** OpenShift computes a label's rank in 32 bits. */
const RANK_LIMIT = 2 ** 32;

export function parseSettings(text: SettingsText, names: SettingNames = SPEC_NAMES): AllocatorSettings {
  const uids = parseUidRange(text.uidRange);
  if (!uids) throw new FleetError(`${names.uidRange} is ${quote(text.uidRange)}, which ${IS_NO_UID_RANGE}`);
  const labels = parseMcsRange(text.mcsRange);
  if (!labels) throw new FleetError(`${names.mcsRange} is ${quote(text.mcsRange)}, which ${IS_NO_MCS_RANGE}`);
  const step = text.mcsLabelsPerProject;
  if (!Number.isInteger(step) || step < 1) {
    throw new FleetError(`${names.mcsLabelsPerProject} is ${quote(step)}. Use a whole number, 1 or more.`);
  }
  return { uids, labels: asIssued(labels), step };
}

export function formatSettings({ uids, labels, step }: AllocatorSettings): SettingsText {
  return { uidRange: formatUidRange(uids), mcsRange: formatMcsRange(labels), mcsLabelsPerProject: step };
}

/** How many blocks can have a label of their own. */
function countLabelledBlocks({ labels, step }: AllocatorSettings): number {
  return Math.ceil(Math.min(labelCount(labels), RANK_LIMIT) / step);
}

/** The label that goes with a block, if the range could hand that block out. */
export function labelFor(settings: AllocatorSettings, block: Block): string | undefined {
  const index = indexOf(settings.uids, block);
  if (index === undefined || index >= countLabelledBlocks(settings)) return undefined;
  return labelAt(settings.labels, index * settings.step);
}

/** Refuses settings with more blocks than the ledger can hold, or than there are labels. */
export function checkSettingsUsable(settings: AllocatorSettings, names: SettingNames = SPEC_NAMES): Diagnostic[] {
  const { uidRange, mcsRange } = formatSettings(settings);
  const blocks = `${names.uidRange} is ${quote(uidRange)}, which has ${countOf(blockCount(settings.uids), "block")}`;
  if (blockCount(settings.uids) > MAX_BLOCKS) {
    return [
      error(
        [...SETTINGS_PATH, "uidRange"],
        `${blocks}, and the ledger holds at most ${MAX_BLOCKS}. Use larger blocks or a shorter range.`,
      ),
    ];
  }
  if (blockCount(settings.uids) <= countLabelledBlocks(settings)) return [];
  const labels = `${quote(mcsRange)} at ${countOf(settings.step, "label")} per project covers only ${countLabelledBlocks(settings)}`;
  return [
    error(
      [...SETTINGS_PATH, "uidRange"],
      `${blocks}, but ${labels}, so the labels would overflow. Shorten the range, lower ${names.mcsLabelsPerProject} or widen ${names.mcsRange}.`,
    ),
  ];
}

/** Refuses what differs from the settings that `user` has `inUse`. Only the end of the UID range may, by being higher. */
export function checkSettingsAgree(
  wanted: AllocatorSettings,
  inUse: AllocatorSettings,
  user: string,
  names = SPEC_NAMES,
): Diagnostic[] {
  const lowered = { ...wanted, uids: { ...wanted.uids, end: Math.min(wanted.uids.end, inUse.uids.end) } };
  const [mine, compared, theirs] = [formatSettings(wanted), formatSettings(lowered), formatSettings(inUse)];
  return (Object.keys(names) as (keyof SettingsText)[])
    .filter((key) => compared[key] !== theirs[key])
    .map((key) =>
      error(
        [...SETTINGS_PATH, key],
        `${names[key]} is ${quote(mine[key])}, but ${user} allocates by ${quote(theirs[key])}. Use that value: only the end of the UID range can change, and only upwards.`,
      ),
    );
}

/**
 * OpenShift's `DefaultMCSAllocation`: the SELinux label that goes with each block of a UID range.
 *
 * ```ts
 * const labelOf = defaultMcsAllocation("1000000000-1999999999/10000", "s0:/2", 5);
 * labelOf("1000680000/10000"); // "s0:c26,c15"
 * ```
 *
 * @param blockSize How many labels each block takes up, as in `mcsLabelsPerProject`.
 * @returns A function that gives `undefined` for a block that the range could not hand out. It throws for text that is
 * no block, and for a block whose label would overflow `mcsRange`.
 */
export function defaultMcsAllocation(
  uidRange: string,
  mcsRange: string,
  blockSize: number,
): (block: string) => string | undefined {
  const names = { uidRange: "uidRange", mcsRange: "mcsRange", mcsLabelsPerProject: "blockSize" };
  const settings = parseSettings({ uidRange, mcsRange, mcsLabelsPerProject: blockSize }, names);
  return (text) => {
    const block = parseBlock(text);
    if (!block) throw new FleetError(`The block is ${quote(text)}, ${BLOCK_FORMAT}`);
    const label = labelFor(settings, block);
    if (label !== undefined || indexOf(settings.uids, block) === undefined) return label;
    throw new FleetError(
      `The label of ${quote(text)} would overflow ${quote(mcsRange)}. Lower blockSize, or widen mcsRange.`,
    );
  };
}
