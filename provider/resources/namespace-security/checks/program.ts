// The checks of one namespace against the program's others in the same cluster.
import { quote } from "../../../common/text";
import type { Diagnostic } from "../../../framework/diagnostics";
import type { Summary } from "../../../framework/types";
import type { TenantRequest } from "../desired";
import { pinsOf } from "../ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { checkSettingsAgree, parseSettings, type AllocatorSettings } from "../ids/settings";
import { pinnedValues } from "../manifest";
import { type Args, CLASS_NAME } from "../schema";

const firstNamespace: Summary<Args, { first?: { name: string; settings: AllocatorSettings } }> = {
  create: () => ({}),
  add(summary, { metadata, spec }) {
    summary.first ??= { name: metadata.name, settings: parseSettings(spec.allocator) };
  },
};

const pinnedNamespaces: Summary<Args, Map<string, NamespaceIds>> = {
  create: () => new Map(),
  add(pinned, { metadata: { name }, spec }) {
    const values = pinnedValues(spec);
    if (Object.keys(values).length > 0) pinned.set(name, parseNamespaceIds(name, values));
  },
};

/** The first namespace decides for a cluster that has no ledger yet. */
function checkSameAllocator({ args, prior, program }: TenantRequest): Diagnostic[] {
  const { first } = program.summarize(CLASS_NAME, firstNamespace);
  if (prior || !first || first.name === args.metadata.name) return [];
  const user = `namespace ${quote(first.name)} of this program`;
  return checkSettingsAgree(parseSettings(args.spec.allocator), first.settings, user);
}

function checkPinsDiffer({ args: { metadata, spec }, program }: TenantRequest): Diagnostic[] {
  const pins = pinsOf(spec);
  if (Object.keys(pins).length === 0) return [];
  const findOverlap = makeOverlapCheck(pins, pinnedValues(spec));
  const others = [...program.summarize(CLASS_NAME, pinnedNamespaces).values()];
  return others.flatMap((other) => (other.name === metadata.name ? [] : (findOverlap(other) ?? [])));
}

export const programChecks = [checkSameAllocator, checkPinsDiffer];
