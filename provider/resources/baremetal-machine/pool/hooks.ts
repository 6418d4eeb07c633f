import pLimit from "p-limit";
import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import type { Context, Hooks } from "../../../framework/definition";
import { assertNamesThisCluster } from "../cluster-name";
import { holderOf, INVENTORY, type Inventory, allocationOf, withAllocation } from "../inventory";
import { readInventorySnapshotWithSecrets } from "../snapshot";
import { updateCounts } from "./counts";
import { membersOf } from "./manifest";
import { hostsInUse, removedMembers } from "./checks";
import { type LivePool, POOL, type InventoryPoolTypes } from "./schema";
import { poolStatusOf } from "./status";

type PoolContext = Context<InventoryPoolTypes>;

const PARALLEL_WRITES = 8;

function listHosts({ kube, args }: PoolContext): Promise<Inventory[]> {
  return kube.list<Inventory>(INVENTORY, { namespace: args.metadata.namespace, metadataOnly: true });
}

/** Of two pools that list one host at the same moment, the first to stamp it has it. */
async function stamp({ kube, args }: PoolContext, host: Inventory): Promise<void> {
  const { name, namespace } = host.metadata;
  await kube.update<Inventory>(INVENTORY, host.metadata, async (current) => {
    const { pool: rival } = allocationOf(current);
    if (rival === args.metadata.name) return undefined;
    const other = rival === undefined ? undefined : await kube.get<LivePool>(POOL, { name: rival, namespace });
    if (other && (holderOf(current) || membersOf(other).some((member) => member.name === name))) {
      throw new FleetError(
        `spec.machineInventories has ${quote(name)}, which is a member of the pool ${quote(rival)}. Remove it from one of the two.`,
      );
    }
    return withAllocation(current, { pool: args.metadata.name });
  });
}

/** A host that was claimed at the last moment keeps its stamp, so that no other pool can list it. */
async function unstamp({ kube, args }: PoolContext, host: Inventory): Promise<void> {
  await kube.update<Inventory>(INVENTORY, host.metadata, (current) =>
    allocationOf(current).pool === args.metadata.name && !holderOf(current)
      ? withAllocation(current, { pool: undefined })
      : undefined,
  );
}

function misstamped(pool: string, members: readonly { name: string }[], hosts: Iterable<Inventory>): Inventory[] {
  const listed = new Set(members.map(({ name }) => name));
  return [...hosts].filter((host) => listed.has(host.metadata.name) !== (allocationOf(host).pool === pool));
}

async function stampExactly(context: PoolContext, members: readonly { name: string }[]): Promise<void> {
  const pool = context.args.metadata.name;
  const limit = pLimit(PARALLEL_WRITES);
  const wrong = misstamped(pool, members, await listHosts(context));
  const results = await Promise.allSettled(
    wrong.map((host) => limit(allocationOf(host).pool === pool ? unstamp : stamp, context, host)),
  );
  const failure = results.find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

async function findUsers(context: PoolContext): Promise<string[]> {
  if (context.rendering) return [];
  const used = hostsInUse(context.args.metadata.name, await listHosts(context));
  return used.map((host) => `${holderOf(host)} on ${host.metadata.name}`);
}

export const hooks: Hooks<InventoryPoolTypes> = {
  async prepare(context) {
    const { args, previous } = context;
    if (args.spec.clusterName !== previous?.args.spec.clusterName) await assertNamesThisCluster(context, args);
    const [removal] = removedMembers(args, await listHosts(context));
    if (removal) throw new FleetError(removal.message);
  },

  async checkCreate(context) {
    if (context.mode === "direct" && !context.rendering) await assertNamesThisCluster(context, context.args);
  },

  async provision(context) {
    try {
      await stampExactly(context, context.args.spec.machineInventories);
    } finally {
      await updateCounts(context, context.args.metadata);
      await context.reload();
    }
  },

  async observe(context) {
    const { object, args } = context;
    if (context.mode !== "direct" || !object) return undefined;
    const snapshot = await readInventorySnapshotWithSecrets(context.kube, args.metadata.namespace);
    const status = poolStatusOf(object, snapshot);
    const stale = misstamped(args.metadata.name, membersOf(object), snapshot.inventories.values()).length > 0;
    if (!stale && sameJson(status, object.status)) return undefined;
    context.status = status;
    return { drift: "Its hosts have changed, so their annotations and its status are brought up to date." };
  },

  guardDelete: findUsers,

  teardown: (context) => stampExactly(context, []),
};
