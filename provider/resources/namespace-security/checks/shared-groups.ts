// A shared group must be no tenant's own, or whoever lists it could read that tenant's files.
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { TenantRequest } from "../desired";
import { readAllocation } from "../ids/allocation";
import { type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { parseSettings } from "../ids/settings";
import { readSharedGroups } from "../ids/shared-groups";
import { type Block, blocksMentioned, containsId, formatBlock } from "../ids/uids";
import type { ObservedTenant } from "../observe";
import { CLASS_NAME } from "../schema";
import { pinnedNamespaces } from "./program";

const PATH = ["spec", "sharedGroups"];

function* checkOutsideRange({ args: { spec } }: TenantRequest): Iterable<Diagnostic> {
  if (!spec.sharedGroups) return;
  const { uids } = parseSettings(spec.allocator);
  const inside = spec.sharedGroups.filter((id) => containsId(uids, id));
  if (inside.length === 0) return;
  yield error(
    PATH,
    `spec.sharedGroups has ${listOf(inside.map(String))}, in the range ${quote(spec.allocator.uidRange)} from which tenants get their own IDs. Give the shared files a group outside it.`,
  );
}

/** A namespace's files belong to its users and to its first group. */
function findOwnBlock({ values, sharedGroups }: NamespaceIds, id: number): Block | undefined {
  const [groups] = blocksMentioned(values.supplementalGroups);
  const own = [...blocksMentioned(values.uidRange), ...(groups ? [groups] : [])];
  return sharedGroups.includes(id) ? undefined : own.find((block) => containsId(block, id));
}

function* checkNoTenantsOwn(request: TenantRequest, observed: ObservedTenant | undefined): Iterable<Diagnostic> {
  const { args, object, program } = request;
  if (!args.spec.sharedGroups) return;
  const held = object ? parseNamespaceIds("", readAllocation(object), readSharedGroups(object)).blocks : [];
  const pinned = program.summarize(CLASS_NAME, pinnedNamespaces);
  const unpinned = [...(observed?.namespaces?.values() ?? [])].filter(({ name }) => !pinned.has(name));
  for (const id of args.spec.sharedGroups.filter((id) => !held.some((block) => containsId(block, id)))) {
    for (const other of [...unpinned, ...pinned.findOwners(id)]) {
      const block = other.name === args.metadata.name ? undefined : findOwnBlock(other, id);
      if (!block) continue;
      yield error(
        PATH,
        `spec.sharedGroups has ${id}, which is in the block ${formatBlock(block)} of namespace ${quote(other.name)}. Choose another group, or list it in that namespace's sharedGroups first.`,
      );
    }
  }
}

function* checkNoneDropped({ args, object, adopting }: TenantRequest): Iterable<Diagnostic> {
  if (!adopting || !object) return;
  const dropped = readSharedGroups(object).filter((id) => !args.spec.sharedGroups?.includes(id));
  if (dropped.length === 0) return;
  yield error(
    PATH,
    `Adopting the namespace would drop ${listOf(dropped.map(String))} from its shared groups. Declare that in spec.sharedGroups, adopt it as it is, and edit it afterwards.`,
  );
}

export const sharedGroupChecks = [checkOutsideRange, checkNoTenantsOwn, checkNoneDropped];
