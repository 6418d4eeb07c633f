import { listOf, quote } from "../../../common/text";
import { MODE_ANNOTATION, ownerOf } from "../../../clients/kubernetes/annotations";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../../framework/definition";
import { ifKnown } from "../../../framework/unknown";
import { parseUrn } from "../../../framework/urn";
import { INVENTORY, type Inventory } from "../inventory";
import { listEverywhere } from "../snapshot";
import { maxUnavailableOf, membersOf } from "./manifest";
import { knownOfMembers, removedMembers, sharedHostnames, sharedMembers } from "./checks";
import { type Args, type LivePool, POOL, type InventoryPoolTypes } from "./schema";

type Plan = LivePlan<InventoryPoolTypes>;

/** The pools that the program declares are compared as they will be, and one that is replaced goes first. */
async function listOtherPools(args: Args, plan: Plan): Promise<LivePool[]> {
  const isReplaced = (pool: LivePool): boolean => plan.isOwn(pool) && args.onDelete !== "release";
  return (await listEverywhere<LivePool>(plan.kube, POOL, args.metadata.namespace)).filter(
    (pool) =>
      qualifiedName(pool.metadata) !== qualifiedName(args.metadata) &&
      !isReplaced(pool) &&
      !plan.program.find(POOL.kind, pool.metadata),
  );
}

/** A new pool that lists the hosts of another in its own stack has probably been given a new logical name. */
function suggestAlias(pool: LivePool, { owner, previous }: Plan): string | undefined {
  const mark = ownerOf(pool);
  if (previous || mark === undefined || mark === owner) return undefined;
  const [ours, theirs] = [parseUrn(owner), parseUrn(mark)];
  if (ours.stack !== theirs.stack || ours.project !== theirs.project) return undefined;
  return `If you renamed that resource, add the option aliases: [{ name: ${quote(theirs.name)} }]. To move a free host, remove it there and make this pool depend on that one.`;
}

async function* noOverlapWithAnotherPool(args: Args, plan: Plan): AsyncIterable<Finding> {
  const others = await listOtherPools(args, plan);
  for (const pool of others.filter(({ metadata }) => metadata.namespace === args.metadata.namespace)) {
    const names = membersOf(pool).map((member) => member.name);
    yield* sharedMembers(args, [[pool.metadata.name, names]], suggestAlias(pool, plan));
  }
  if (plan.mode !== "direct") return;
  const live = others
    .filter(({ metadata }) => metadata.annotations?.[MODE_ANNOTATION] !== "controller")
    .map((pool) => ({ metadata: pool.metadata, spec: { machineInventories: membersOf(pool) } }));
  const declared = plan.program.all<Args>(POOL.kind).filter((other) => ifKnown(() => other.mode !== "controller"));
  yield* sharedHostnames(args, [...live, ...declared]);
}

async function* hostsAreThere(args: Args, { kube }: Plan): AsyncIterable<Finding> {
  const { namespace } = args.metadata;
  const inventories = await kube.list<Inventory>(INVENTORY, { namespace, metadataOnly: true });
  const registered = new Set(inventories.map(({ metadata }) => metadata.name));
  const missing = knownOfMembers(args, ({ name }) => name).filter(([, name]) => !registered.has(name));
  if (missing.length > 0) {
    yield warning(
      `spec.machineInventories has ${listOf(missing.map(([, name]) => quote(name)))}, but the namespace ` +
        `${quote(namespace)} has no such MachineInventory. A member counts as unavailable until its host registers.`,
    );
  }
  yield* removedMembers(args, inventories);
}

/** The object keeps this value in an annotation, which the check of an adopted spec does not see. */
function* adoptionKeepsMaxUnavailable(args: Args, { adopting, object }: Plan): Iterable<Finding> {
  if (!adopting || !object || args.maxUnavailable !== 1 || maxUnavailableOf(object) === 1) return;
  yield refusal(
    `Adopting it would drop its maxUnavailable of ${maxUnavailableOf(object)}. Declare that, adopt it as it is, and edit it afterwards.`,
  );
}

export const liveRules: LiveRule<InventoryPoolTypes>[] = [
  noOverlapWithAnotherPool,
  hostsAreThere,
  adoptionKeepsMaxUnavailable,
];
