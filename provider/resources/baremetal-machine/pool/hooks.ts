import pLimit from "p-limit";
import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import type { Context, Hooks } from "../../../framework/definition";
import { assertNamesThisCluster } from "../cluster-name";
import { holderOf, INVENTORY, type Inventory, marksOf, withMarks } from "../inventory";
import { surveyHostsAndSecrets } from "../survey";
import { updateCounts } from "./counts";
import { membersOf } from "./manifest";
import { hostsInUse, removedMembers } from "./rules";
import { type LivePool, POOL, type PoolShape } from "./schema";
import { statusOf } from "./status";

type PoolContext = Context<PoolShape>;

const PARALLEL_WRITES = 8;

function listHosts({ kube, args }: PoolContext): Promise<Inventory[]> {
  return kube.list<Inventory>(INVENTORY, { namespace: args.metadata.namespace, metadataOnly: true });
}

/** Of two pools that list one host at the same moment, the first to stamp it has it. */
async function stamp({ kube, args }: PoolContext, host: Inventory): Promise<void> {
  const { name, namespace } = host.metadata;
  await kube.update<Inventory>(INVENTORY, host.metadata, async (current) => {
    const { pool: rival } = marksOf(current);
    if (rival === args.metadata.name) return undefined;
    const other = rival === undefined ? undefined : await kube.get<LivePool>(POOL, { name: rival, namespace });
    if (other && (holderOf(current) || membersOf(other).some((member) => member.name === name))) {
      throw new FleetError(
        `spec.machineInventories has ${quote(name)}, which is a member of the pool ${quote(rival)}. Remove it from one of the two.`,
      );
    }
    return withMarks(current, { pool: args.metadata.name });
  });
}

/** A host that was claimed at the last moment keeps its stamp, so that no other pool can list it. */
async function unstamp({ kube, args }: PoolContext, host: Inventory): Promise<void> {
  await kube.update<Inventory>(INVENTORY, host.metadata, (current) =>
    marksOf(current).pool === args.metadata.name && !holderOf(current)
      ? withMarks(current, { pool: undefined })
      : undefined,
  );
}

function misstamped(pool: string, members: readonly { name: string }[], hosts: Iterable<Inventory>): Inventory[] {
  const listed = new Set(members.map(({ name }) => name));
  return [...hosts].filter((host) => listed.has(host.metadata.name) !== (marksOf(host).pool === pool));
}

async function stampExactly(context: PoolContext, members: readonly { name: string }[]): Promise<void> {
  const pool = context.args.metadata.name;
  const limit = pLimit(PARALLEL_WRITES);
  const wrong = misstamped(pool, members, await listHosts(context));
  const results = await Promise.allSettled(
    wrong.map((host) => limit(marksOf(host).pool === pool ? unstamp : stamp, context, host)),
  );
  const failure = results.find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

async function findUsers(context: PoolContext): Promise<string[]> {
  if (context.rendering) return [];
  const used = hostsInUse(context.args.metadata.name, await listHosts(context));
  return used.map((host) => `${holderOf(host)} on ${host.metadata.name}`);
}

export const hooks: Hooks<PoolShape> = {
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
    const survey = await surveyHostsAndSecrets(context.kube, args.metadata.namespace);
    const status = statusOf(object, survey);
    const stale = misstamped(args.metadata.name, membersOf(object), survey.inventories.values()).length > 0;
    if (!stale && sameJson(status, object.status)) return undefined;
    context.status = status;
    return { drift: "Its hosts have changed, so their marks and its status are brought up to date." };
  },

  guardDelete: findUsers,

  teardown: (context) => stampExactly(context, []),
};
