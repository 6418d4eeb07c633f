// The three values that a namespace carries.
import type { Metadata } from "../../../clients/kubernetes/objects";
import { ALL_CATEGORIES, canonicalLabel, parseLabel } from "./mcs";
import { BLOCK_FORMAT, labelFor, type AllocatorSettings } from "./settings";
import { formatBlock, parseBlock, parseBlocks } from "./uids";

export interface Allocation {
  uidRange: string;
  supplementalGroups: string;
  mcs: string;
}

export type AllocationPart = keyof Allocation;

export const ALLOCATION_ANNOTATIONS: Allocation = {
  uidRange: "openshift.io/sa.scc.uid-range",
  supplementalGroups: "openshift.io/sa.scc.supplemental-groups",
  mcs: "openshift.io/sa.scc.mcs",
};

export const ALLOCATION_PARTS = Object.keys(ALLOCATION_ANNOTATIONS) as AllocationPart[];

/** What is said of a value that is not `isWellFormed`. */
export const FORMAT_HINTS: Allocation = {
  uidRange: BLOCK_FORMAT,
  supplementalGroups: `which is not a list of ID blocks. Write "start/size" or "start-end", joined by commas without spaces.`,
  mcs: `which is not an MCS label. Write a level and different categories from c0 to c1023, as in "s0:c26,c15".`,
};

export function isWellFormed(part: AllocationPart, text: string): boolean {
  if (part === "uidRange") return parseBlock(text) !== undefined;
  if (part === "supplementalGroups") return parseBlocks(text) !== undefined;
  const exists = parseLabel(text)?.categories.every((category) => category < ALL_CATEGORIES) ?? false;
  return exists && !/\s/.test(text);
}

/** A value as OpenShift would write it. */
function canonicalValue(part: AllocationPart, text: string): string {
  return part === "mcs" ? canonicalLabel(text) : (parseBlocks(text)?.map(formatBlock).join(",") ?? text);
}

export function isSameValue(part: AllocationPart, a: string | undefined, b: string | undefined): boolean {
  return a === undefined || b === undefined ? a === b : canonicalValue(part, a) === canonicalValue(part, b);
}

/** The parts for which `valueOf` has a value. */
export function buildAllocation(valueOf: (part: AllocationPart) => string | undefined): Partial<Allocation> {
  return Object.fromEntries(
    ALLOCATION_PARTS.map((part) => [part, valueOf(part)]).filter(([, value]) => value !== undefined),
  ) as Partial<Allocation>;
}

export function pinsOf(spec: Partial<Allocation>): Partial<Allocation> {
  return buildAllocation((part) => spec[part] && canonicalValue(part, spec[part]));
}

export function readAllocation(namespace: { metadata: Metadata } | undefined): Partial<Allocation> {
  return buildAllocation((part) => namespace?.metadata.annotations?.[ALLOCATION_ANNOTATIONS[part]]);
}

export function annotationsFor(values: Partial<Allocation>): Record<string, string> {
  const present = ALLOCATION_PARTS.filter((part) => values[part] !== undefined);
  return Object.fromEntries(present.map((part) => [ALLOCATION_ANNOTATIONS[part], values[part] as string]));
}

export function isCompleteAllocation(values: Partial<Allocation>): values is Allocation {
  return ALLOCATION_PARTS.every((part) => values[part] !== undefined);
}

/** Adds what follows from the UID block: the groups, and the label if the block is one of the range's own. */
export function withDerivedValues(values: Partial<Allocation>, settings: AllocatorSettings): Partial<Allocation> {
  const block = parseBlock(values.uidRange ?? "");
  const derived: Partial<Allocation> = block
    ? { supplementalGroups: formatBlock(block), mcs: labelFor(settings, block) }
    : {};
  return buildAllocation((part) => values[part] ?? derived[part]);
}
