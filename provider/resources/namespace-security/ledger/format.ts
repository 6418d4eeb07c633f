// The `scc-uid` RangeAllocation. What it stores is in users' clusters for good: docs/uid-blocks.md has the format.
import { FleetError } from "../../../common/errors";
import { isPlainObject, parseObject } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { LiveObject, Manifest } from "../../../clients/kubernetes/objects";
import { type Allocation, ALLOCATION_PARTS } from "../ids/allocation";
import { asIssued, parseMcsRange } from "../ids/mcs";
import { formatSettings, type AllocatorSettings } from "../ids/settings";
import { parseUidRange } from "../ids/uids";

export interface RangeAllocation extends LiveObject {
  range?: string;
  data?: string | null;
}

/** Values that are set aside for a namespace until it carries them. */
export interface UidReservation extends Allocation {
  /** When the reservation lapses, in seconds since 1970. */
  until: number;
  /** The one run that may withdraw it. Empty once several have relied on it. */
  by: string;
  /** The id of the stack that it is for. Absent when any stack may take it up. */
  stack?: string;
  /** A namespace has had these IDs before, so they stay taken if the reservation comes to nothing. */
  reused?: true;
}

export interface UidLedger {
  settings: AllocatorSettings;
  /** The index of each block that is reserved, or that a namespace has or has had. */
  taken: Set<number>;
  reservations: Map<string, UidReservation>;
  /** Grows with every change that the bitmap alone does not tell, so that other writers list the namespaces again. */
  epoch: number;
  /** How many of the cluster's restores it has retired blocks for. */
  restores?: number;
}

export const LEDGER = { name: "scc-uid" };

const FORMAT = 1;
const HEADER_ANNOTATION = `${KEY_PREFIX}allocator`;
const RESERVATIONS_ANNOTATION = `${KEY_PREFIX}claims`;
/** Kubernetes allows 262,144 bytes of annotations, and a stack on release 0.1 may fill 210,000 with one of its own. */
const MAX_RESERVATION_BYTES = 40_000;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

export function wasWrittenByUs(object: RangeAllocation): boolean {
  return object.metadata.annotations?.[HEADER_ANNOTATION] !== undefined;
}

export function hasRoomForReservations({ reservations }: UidLedger): boolean {
  return JSON.stringify([...reservations]).length < MAX_RESERVATION_BYTES;
}

/** `assumed` stands in for the settings that are not stored. OpenShift's own object has none for labels. */
export function decodeLedger(object: RangeAllocation | undefined, assumed: AllocatorSettings): UidLedger {
  const { ledger, damage } = salvageLedger(object, assumed);
  if (damage.length === 0) return ledger;
  throw new FleetError(
    `The RangeAllocation "scc-uid" is damaged: ${listOf(damage)}. Run "compute-fleet repair --apply" to rebuild it.`,
  );
}

/** Reads all that can be read, and says what cannot. */
export function salvageLedger(
  object: RangeAllocation | undefined,
  assumed: AllocatorSettings,
): { ledger: UidLedger; damage: string[] } {
  const ledger: UidLedger = { settings: assumed, taken: new Set(), reservations: new Map(), epoch: 0 };
  const damage: string[] = [];
  if (!object) return { ledger, damage };
  const read = <T>(key: string, parse: (text: string) => T | undefined): T | undefined => {
    const text = object.metadata.annotations?.[key];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) damage.push(`its annotation ${key} cannot be read`);
    return value;
  };

  const { epoch = 0, restores, ...labelSettings } = read(HEADER_ANNOTATION, parseHeader) ?? {};
  const uids = parseUidRange(object.range ?? "");
  if (!uids) damage.push(`its range is ${quote(object.range)}`);
  ledger.settings = { ...assumed, ...labelSettings, uids: uids ?? assumed.uids };
  ledger.epoch = epoch;
  if (restores) ledger.restores = restores;
  ledger.reservations = read(RESERVATIONS_ANNOTATION, parseReservations) ?? ledger.reservations;

  if (BASE64.test(object.data ?? "")) ledger.taken = new Set(decodeBitmap(object.data ?? ""));
  else damage.push("its data is not base64");
  return { ledger, damage };
}

/** The object to write in place of `current`, whose other annotations and version it keeps. */
export function encodeLedger(ledger: UidLedger, current?: RangeAllocation): Manifest {
  const { settings, taken, reservations, epoch, restores } = ledger;
  const { uidRange, ...labelSettings } = formatSettings(settings);
  const header = { format: FORMAT, ...labelSettings, epoch, restores };
  const annotations = {
    ...current?.metadata.annotations,
    [HEADER_ANNOTATION]: JSON.stringify(header),
    [RESERVATIONS_ANNOTATION]: JSON.stringify(Object.fromEntries(reservations)),
  };
  const { managedFields, ...metadata } = current?.metadata ?? { ...LEDGER, managedFields: undefined };
  return { metadata: { ...metadata, annotations }, range: uidRange, data: encodeBitmap([...taken]) };
}

/** The big-endian bytes of the number in which bit i stands for block i, without leading zeros. */
function encodeBitmap(indexes: readonly number[]): string {
  const highest = indexes.reduce((a, b) => Math.max(a, b), -1);
  const bytes = Buffer.alloc(Math.ceil((highest + 1) / 8));
  for (const index of indexes) bytes[index >> 3] = (bytes[index >> 3] ?? 0) | (1 << (index & 7));
  return bytes.reverse().toString("base64");
}

function decodeBitmap(data: string): number[] {
  const indexes: number[] = [];
  for (const [position, byte] of Buffer.from(data, "base64").reverse().entries()) {
    for (let bit = 0; byte >> bit; bit++) if ((byte >> bit) & 1) indexes.push(position * 8 + bit);
  }
  return indexes;
}

function parseHeader(
  text: string,
): (Omit<AllocatorSettings, "uids"> & Pick<UidLedger, "epoch" | "restores">) | undefined {
  const { format, mcsRange, mcsLabelsPerProject, epoch, restores } = parseObject(text) ?? {};
  if (Number(format) > FORMAT) {
    throw new FleetError(
      `The RangeAllocation "scc-uid" has format ${quote(format)}, and this version reads format ${FORMAT}. Upgrade pulumi-compute-fleet.`,
    );
  }
  const labels = parseMcsRange(String(mcsRange));
  const step = Number(mcsLabelsPerProject);
  return labels && Number.isInteger(step) && step > 0
    ? { labels: asIssued(labels), step, epoch: Number(epoch) || 0, restores: Number(restores) || 0 }
    : undefined;
}

function parseReservations(text: string): Map<string, UidReservation> | undefined {
  const reservations = parseObject(text);
  const isReservation = (value: unknown): boolean =>
    isPlainObject(value) &&
    typeof value.until === "number" &&
    ALLOCATION_PARTS.every((part) => typeof value[part] === "string");
  return reservations && Object.values(reservations).every(isReservation)
    ? new Map(Object.entries(reservations as Record<string, UidReservation>))
    : undefined;
}
