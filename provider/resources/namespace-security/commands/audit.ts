// Compares the ledger with the namespaces, and works out the ledger that would be right. Nothing here talks to a cluster.
import { groupBy } from "../../../common/group";
import { listOf, quote } from "../../../common/text";
import { ALLOCATION_ANNOTATIONS, FORMAT_HINTS, ALLOCATION_PARTS, isWellFormed } from "../ids/allocation";
import { type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { containsLabel, formatMcsRange, parseLabel } from "../ids/mcs";
import type { AllocatorSettings } from "../ids/settings";
import { blockAt, formatBlock, formatUidRange, indexesTouched, indexOf, leadingBlock, overlap } from "../ids/uids";
import { AllocationTable } from "../ledger/allocation-table";
import type { NamespaceSnapshot } from "../ledger/snapshot";
import type { UidLedger } from "../ledger/format";
import type { HeldBlock, RepairFinding } from "./report";

export interface Audit {
  rebuilt: UidLedger;
  findings: RepairFinding[];
  held: HeldBlock[];
  free: number;
}

export function makeFinding(
  kind: RepairFinding["kind"],
  value: string,
  namespaces: string[],
  message: string,
): RepairFinding {
  return { kind, value, namespaces, message, fixed: false };
}

const nameNamespaces = (names: readonly string[]): string =>
  `namespace${names.length > 1 ? "s" : ""} ${listOf(names.map(quote))}`;

export interface AuditOptions {
  /** Frees the blocks of namespaces that are gone. */
  freeRetired?: boolean;
  /** In seconds since 1970. */
  now?: number;
}

/** `stored` must have been read before the snapshot was taken. */
export function auditLedger(
  stored: UidLedger,
  snapshot: NamespaceSnapshot,
  settings: AllocatorSettings,
  options: AuditOptions = {},
): Audit {
  const { freeRetired, now } = options;
  const copy = { ...stored, taken: new Set(stored.taken), reservations: new Map(stored.reservations) };
  const {
    reservations,
    epoch,
    taken: stillTaken,
  } = new AllocationTable(copy, snapshot, now).pruneReservations().ledger;
  const rebuilt: UidLedger = { settings, taken: new Set(), reservations, epoch, restores: stored.restores };
  const namespaceIds = [...snapshot.values()];
  const findings: RepairFinding[] = [];
  const held: HeldBlock[] = [];

  for (const { name, values } of namespaceIds) {
    const block = leadingBlock(values.uidRange);
    const index = block && indexOf(settings.uids, block);
    if (!block || index === undefined) continue;
    if (!stored.taken.has(indexOf(stored.settings.uids, block) ?? -1)) {
      const message = `${nameNamespaces([name])} has the block ${formatBlock(block)}, which the ledger shows as free.`;
      findings.push(makeFinding("unrecorded", formatBlock(block), [name], message));
    }
    rebuilt.taken.add(index);
  }

  const users = namesByIndex(namespaceIds, stored.settings);
  const reservedFor = namesByIndex(
    [...reservations].map(([name, reservation]) => parseNamespaceIds(name, reservation)),
    stored.settings,
  );
  for (const index of stored.taken) {
    const block = blockAt(stored.settings.uids, index);
    const value = formatBlock(block);
    if (!users.has(index)) {
      const reservedName = reservedFor.get(index);
      if (reservedName) {
        const message = `${value} has just been claimed for ${nameNamespaces([reservedName])}.`;
        held.push({ reason: "claim", value, namespaces: [reservedName], message });
      } else if (stillTaken.has(index) && !freeRetired) {
        held.push({ reason: "retired", value, namespaces: [], message: `${value} may still own files.` });
      } else {
        const message = `the ledger shows the block ${value} as taken, but no namespace has it.`;
        findings.push(makeFinding("leak", value, [], message));
        continue;
      }
    }
    for (const touched of indexesTouched(settings.uids, block)) rebuilt.taken.add(touched);
  }

  findings.push(
    ...findSharedIds(namespaceIds),
    ...findUndeclaredHolders(namespaceIds),
    ...findSharedLabels(namespaceIds),
    ...namespaceIds.flatMap((one) => findBadValues(one, settings)),
  );
  return { rebuilt, findings, held, free: new AllocationTable(rebuilt, snapshot, now).countFree() };
}

/** For each block of the range, a namespace that has one of its IDs. */
function namesByIndex(namespaceIds: NamespaceIds[], { uids }: AllocatorSettings): Map<number, string> {
  return new Map(
    namespaceIds.flatMap(({ name, blocks }) =>
      blocks.flatMap((block) => indexesTouched(uids, block).map((index) => [index, name] as const)),
    ),
  );
}

/** The namespaces that have each value. Values are the same if `format` spells them alike. */
function listHolders<T>(
  namespaceIds: NamespaceIds[],
  valuesOf: (ids: NamespaceIds) => readonly T[],
  format: (value: T) => string = String,
): { key: T; names: string[] }[] {
  const held = namespaceIds.flatMap((ids) => valuesOf(ids).map((key) => ({ key, name: ids.name })));
  return [...groupBy(held, ({ key }) => format(key)).values()].map((group) => ({
    key: group[0].key,
    names: [...new Set(group.map(({ name }) => name))],
  }));
}

/** One sweep in order of the first ID, in which each block is compared with the one that reaches furthest so far. */
function* findSharedIds(namespaceIds: NamespaceIds[]): Iterable<RepairFinding> {
  const groups = listHolders(namespaceIds, ({ unshared }) => unshared, formatBlock);
  let furthest: (typeof groups)[number] | undefined;
  for (const group of groups.sort((a, b) => a.key.start - b.key.start)) {
    const value = formatBlock(group.key);
    if (group.names.length > 1) {
      yield makeFinding(
        "duplicate",
        value,
        group.names,
        `${nameNamespaces(group.names)} have the same block, ${value}.`,
      );
    }
    if (furthest && group.key.start <= furthest.key.end) {
      const names = [...new Set([...furthest.names, ...group.names])];
      const message = `the block ${value} of ${nameNamespaces(group.names)} overlaps ${formatBlock(furthest.key)} of ${nameNamespaces(furthest.names)}.`;
      if (names.length > 1) yield makeFinding("overlap", value, names, message);
    }
    if (!furthest || group.key.end > furthest.key.end) furthest = group;
  }
}

/** A group is shared on purpose only if every namespace that holds it says so. */
function* findUndeclaredHolders(namespaceIds: NamespaceIds[]): Iterable<RepairFinding> {
  const shared = listHolders(namespaceIds, ({ sharedGroups }) => sharedGroups);
  for (const { key: id, names } of shared) {
    const group = { start: id, end: id };
    const holders = namespaceIds
      .filter(
        ({ unshared, sharedGroups }) => unshared.some((block) => overlap(block, group)) && !sharedGroups.includes(id),
      )
      .map(({ name }) => name);
    if (holders.length === 0) continue;
    const message = `the shared group ${id} of ${nameNamespaces(names)} is also an ID of ${nameNamespaces(holders)}, whose spec.sharedGroups lacks it.`;
    yield makeFinding("overlap", formatBlock(group), [...names, ...holders], message);
  }
}

function findSharedLabels(namespaceIds: NamespaceIds[]): RepairFinding[] {
  return listHolders(namespaceIds, ({ label }) => (label && parseLabel(label) ? [label] : []))
    .filter(({ names }) => names.length > 1)
    .map(({ key, names }) =>
      makeFinding("label-collision", key, names, `${nameNamespaces(names)} have the same label, ${key}.`),
    );
}

function findBadValues({ name, values, blocks }: NamespaceIds, { uids, labels }: AllocatorSettings): RepairFinding[] {
  return ALLOCATION_PARTS.flatMap((part) => {
    const value = values[part];
    if (value === undefined) return [];
    const subject = `${ALLOCATION_ANNOTATIONS[part]} of ${nameNamespaces([name])} is ${quote(value)}`;
    if (!isWellFormed(part, value)) return makeFinding("malformed", value, [name], `${subject}, ${FORMAT_HINTS[part]}`);

    const label = parseLabel(value);
    if (part === "mcs" && label && !containsLabel(labels, label)) {
      return makeFinding("out-of-range", value, [name], `${subject}, which is no label of ${formatMcsRange(labels)}.`);
    }
    if (part !== "uidRange" || !blocks[0] || indexOf(uids, blocks[0]) !== undefined) return [];
    const place = overlap(uids, blocks[0]) ? "does not line up with the blocks of" : "lies outside";
    return makeFinding("out-of-range", value, [name], `${subject}, which ${place} ${formatUidRange(uids)}.`);
  });
}
