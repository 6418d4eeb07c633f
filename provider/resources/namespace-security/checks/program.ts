// The checks of one namespace against the program's others in the same cluster.
import { quote } from "../../../common/text";
import { type Diagnostic, warning } from "../../../framework/diagnostics";
import type { Summary } from "../../../framework/types";
import type { TenantRequest } from "../desired";
import { buildAllocation, pinsOf, readAllocation } from "../ids/allocation";
import { makeOverlapCheck, parseNamespaceIds } from "../ids/namespace-ids";
import { NamespaceIndex } from "../ids/namespace-index";
import { checkSettingsAgree, parseSettings, type AllocatorSettings } from "../ids/settings";
import { pinnedValues } from "../manifest";
import type { ObservedTenant } from "../observe";
import { type Args, CLASS_NAME } from "../schema";

const firstNamespace: Summary<Args, { first?: { name: string; settings: AllocatorSettings } }> = {
  create: () => ({}),
  add(summary, { metadata, spec }) {
    summary.first ??= { name: metadata.name, settings: parseSettings(spec.allocator) };
  },
};

export const pinnedNamespaces: Summary<Args, NamespaceIndex> = {
  create: () => new NamespaceIndex(),
  add(pinned, { metadata: { name }, spec }) {
    const values = pinnedValues(spec);
    if (Object.keys(values).length > 0 || spec.sharedGroups)
      pinned.add(parseNamespaceIds(name, values, spec.sharedGroups));
  },
};

/** The first namespace decides for a cluster that has no ledger yet. */
function checkSameAllocator({ args, prior, program }: TenantRequest): Diagnostic[] {
  const { first } = program.summarize(CLASS_NAME, firstNamespace);
  if (prior || !first || first.name === args.metadata.name) return [];
  const user = `namespace ${quote(first.name)} of this program`;
  return checkSettingsAgree(parseSettings(args.spec.allocator), first.settings, user);
}

/** Pinning what a namespace has is no change, whoever else has it. One that is not observed may turn out to have it. */
function checkPinsDiffer(request: TenantRequest, observed: ObservedTenant | undefined): Diagnostic[] {
  const { args, store, object, prior, program } = request;
  const { metadata, spec } = args;
  const pins = pinsOf(spec);
  if (Object.keys(pins).length === 0) return [];
  const [pinned, present] = [
    pinnedValues(spec),
    store === "directory" ? {} : { ...prior?.status, ...readAllocation(object) },
  ];
  const added = buildAllocation((part) => (present[part] === undefined ? pinned[part] : undefined));
  const findOverlap = makeOverlapCheck(pins, added, spec.sharedGroups);
  const others = program
    .summarize(CLASS_NAME, pinnedNamespaces)
    .findRivals(parseNamespaceIds("", added, spec.sharedGroups));
  const overlaps = others.flatMap((other) => (other.name === metadata.name ? [] : (findOverlap(other) ?? [])));
  const mayHaveThem = !observed && store !== "directory" && !prior && (Boolean(args.adopt) || !spec.createNamespace);
  return mayHaveThem ? overlaps.map(({ path, message }) => warning(path, message)) : overlaps;
}

export const programChecks = [checkSameAllocator, checkPinsDiffer];
