import { listOf, quote } from "../../common/text";
import { ownerOf } from "../../kubernetes/marks";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../lifecycle/definition";
import { INVENTORY, type Inventory } from "../inventory";
import { membersOf } from "./manifest";
import { describeUse, hostsInUse, knownOfMembers, removedMembers, sharedMembers } from "./rules";
import { type Args, type LivePool, POOL, type PoolShape } from "./schema";

type Plan = LivePlan<PoolShape>;

/** The pools that the program declares have been compared as they will be, and one that is replaced goes first. */
async function* noMemberOfAnotherPool(args: Args, { kube, program, owner }: Plan): AsyncIterable<Finding> {
  const { name, namespace } = args.metadata;
  const others = (await kube.list<LivePool>(POOL, { namespace })).filter(
    (pool) => pool.metadata.name !== name && ownerOf(pool) !== owner && !program.find(POOL.kind, pool.metadata),
  );
  yield* sharedMembers(
    args,
    others.map((pool) => [pool.metadata.name, membersOf(pool).map((member) => member.name)]),
  );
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

/** A delete gets no preview, but the one that opens a replacement can be seen coming. */
async function* notReplacedWhileInUse(_: Args, { kube, replaces }: Plan): AsyncIterable<Finding> {
  if (!replaces) return;
  const { name, namespace } = replaces.args.metadata;
  const used = hostsInUse(name, await kube.list<Inventory>(INVENTORY, { namespace, metadataOnly: true }));
  if (used.length === 0) return;
  yield refusal(
    `This change replaces the pool ${quote(name)}, but ${describeUse(used)}. Undo it, or delete those machines first.`,
  );
}

export const liveRules: LiveRule<PoolShape>[] = [noMemberOfAnotherPool, hostsAreThere, notReplacedWhileInUse];
