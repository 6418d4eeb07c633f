// Compares the ledger with the namespaces, and works out the ledger that would be right. Nothing here talks to a cluster.
import { listOf, quote } from "../../common/text";
import { ANNOTATIONS, canonical, FORMATS, PARTS, wellFormed } from "../ids/allocation";
import type { Holder } from "../ids/holder";
import { containsLabel, formatMcsRange, parseLabel } from "../ids/mcs";
import type { Settings } from "../ids/settings";
import {
  type Block,
  blockAt,
  formatBlock,
  formatUidRange,
  indexesTouched,
  indexOf,
  leadingBlock,
  overlap,
} from "../ids/uids";
import { Books } from "../ledger/books";
import { type Census, describeVolumes, leftovers } from "../ledger/census";
import { fingerprint, type Ledger } from "../ledger/format";
import type { HeldBlock, RepairFinding } from "./report";

export interface Audit {
  rebuilt: Ledger;
  findings: RepairFinding[];
  held: HeldBlock[];
  free: number;
}

export function finding(
  kind: RepairFinding["kind"],
  value: string,
  namespaces: string[],
  message: string,
): RepairFinding {
  return { kind, value, namespaces, message, fixed: false };
}

const named = (names: readonly string[]): string =>
  `namespace${names.length > 1 ? "s" : ""} ${listOf(names.map(quote))}`;

/** `stored` must have been read before the census was taken. */
export function audit(stored: Ledger, census: Census, settings: Settings, now?: number): Audit {
  const { claims, epoch } = new Books({ ...stored, claims: new Map(stored.claims) }, census, now).tidy().ledger;
  const rebuilt: Ledger = { settings, taken: new Map(), claims, epoch };
  const holders = [...census.namespaces.values()];
  const findings: RepairFinding[] = [];
  const held: HeldBlock[] = [];
  const keep = (block: Block, owner: string): void => {
    for (const index of indexesTouched(settings.uids, block)) rebuilt.taken.set(index, owner);
  };

  for (const { name, values } of holders) {
    const block = leadingBlock(values.uidRange);
    const index = block && indexOf(settings.uids, block);
    if (!block || index === undefined) continue;
    const storedOwner = stored.taken.get(indexOf(stored.settings.uids, block) ?? -1);
    if (storedOwner === undefined) {
      const message = `${named([name])} has the block ${formatBlock(block)}, which the ledger shows as free.`;
      findings.push(finding("unrecorded", formatBlock(block), [name], message));
    }
    if (!rebuilt.taken.has(index) || storedOwner === fingerprint(name)) keep(block, fingerprint(name));
  }

  const claimants = new Map([...claims].map(([name, { uidRange }]) => [canonical("uidRange", uidRange), name]));
  const left = leftovers(census);
  for (const [index, owner] of stored.taken) {
    const block = blockAt(stored.settings.uids, index);
    const value = formatBlock(block);
    if (rebuilt.taken.has(indexOf(settings.uids, block) ?? -1)) continue;
    const [claimant, volumes] = [claimants.get(value), left.get(owner)];
    if (claimant) {
      held.push({
        reason: "claim",
        value,
        namespaces: [claimant],
        message: `${value} has just been claimed for ${named([claimant])}.`,
      });
    } else if (volumes) {
      const namespaces = [...new Set(volumes.map((volume) => volume.namespace))];
      held.push({
        reason: "volume",
        value,
        namespaces,
        message: `${value} owns the files in ${describeVolumes(volumes)}.`,
      });
    } else {
      findings.push(
        finding("leak", value, [], `the ledger shows the block ${value} as taken, but no namespace has it.`),
      );
      continue;
    }
    keep(block, owner);
  }

  findings.push(...sharedIds(holders), ...sharedLabels(holders), ...holders.flatMap((one) => badValues(one, settings)));
  return { rebuilt, findings, held, free: new Books(rebuilt, census, now).countFree() };
}

function groupBy<T>(holders: Holder[], keysOf: (holder: Holder) => [string, T][]): { key: T; names: string[] }[] {
  const groups = new Map<string, { key: T; names: string[] }>();
  for (const one of holders) {
    for (const [text, key] of new Map(keysOf(one))) {
      const group = groups.get(text) ?? { key, names: [] };
      groups.set(text, group);
      group.names.push(one.name);
    }
  }
  return [...groups.values()];
}

/** One sweep in order of the first ID, in which each block is compared with the one that reaches furthest so far. */
function* sharedIds(holders: Holder[]): Iterable<RepairFinding> {
  const groups = groupBy(holders, ({ blocks }) => blocks.map((block): [string, Block] => [formatBlock(block), block]));
  let furthest: (typeof groups)[number] | undefined;
  for (const group of groups.sort((a, b) => a.key.start - b.key.start)) {
    const value = formatBlock(group.key);
    if (group.names.length > 1) {
      yield finding("duplicate", value, group.names, `${named(group.names)} have the same block, ${value}.`);
    }
    if (furthest && group.key.start <= furthest.key.end) {
      const names = [...new Set([...furthest.names, ...group.names])];
      const message = `the block ${value} of ${named(group.names)} overlaps ${formatBlock(furthest.key)} of ${named(furthest.names)}.`;
      if (names.length > 1) yield finding("overlap", value, names, message);
    }
    if (!furthest || group.key.end > furthest.key.end) furthest = group;
  }
}

function sharedLabels(holders: Holder[]): RepairFinding[] {
  return groupBy(holders, ({ label }): [string, string][] => (label && parseLabel(label) ? [[label, label]] : []))
    .filter(({ names }) => names.length > 1)
    .map(({ key, names }) => finding("label-collision", key, names, `${named(names)} have the same label, ${key}.`));
}

function badValues({ name, values, blocks }: Holder, { uids, labels }: Settings): RepairFinding[] {
  return PARTS.flatMap((part) => {
    const value = values[part];
    if (value === undefined) return [];
    const subject = `${ANNOTATIONS[part]} of ${named([name])} is ${quote(value)}`;
    if (!wellFormed(part, value)) return finding("malformed", value, [name], `${subject}, ${FORMATS[part]}`);

    const label = parseLabel(value);
    if (part === "mcs" && label && !containsLabel(labels, label)) {
      return finding("out-of-range", value, [name], `${subject}, which is no label of ${formatMcsRange(labels)}.`);
    }
    if (part !== "uidRange" || !blocks[0] || indexOf(uids, blocks[0]) !== undefined) return [];
    const place = overlap(uids, blocks[0]) ? "does not line up with the blocks of" : "lies outside";
    return finding("out-of-range", value, [name], `${subject}, which ${place} ${formatUidRange(uids)}.`);
  });
}
