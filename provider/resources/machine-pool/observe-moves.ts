// What the plan of a move reads.
import { TimedOut, notYet } from "../../common/wait";
import { listOf, quote } from "../../common/text";
import { cacheKey } from "../../framework/cache";
import type { ReadContext } from "../../framework/hooks";
import type { Live } from "../../framework/types";
import { nodeOf } from "./members";
import type { Moves, ObservedMoves, PoolDeployRequest } from "./plan/input";
import { listKnownAddresses, planMoves } from "./plan/moves";
import { MACHINE_POOL, type PoolMembership, type PoolTypes } from "./schema";

type Context = ReadContext<PoolDeployRequest>;

const POOLS = cacheKey<Live<PoolTypes>[]>("machine pools");
/** Another pool's addresses may come from machines that are being created. */
const ADDRESSES_MS = 10 * 60_000;

/** The pools in the cluster that holds the object, but for this one. */
export async function listOtherPools({ cache, kube, request }: Context): Promise<Live<PoolTypes>[]> {
  const pools = await cache.get(POOLS, () => kube.list<Live<PoolTypes>>(MACHINE_POOL));
  return pools.filter((pool) => !request.isOwn(pool));
}

/** `cluster` is the one that the hosts join, where it can be asked. */
export async function observeMoves(
  context: Context,
  stored: PoolMembership,
  cluster: Pick<ObservedMoves, "nodes" | "clusterId"> = {},
): Promise<Moves> {
  const { request, stage } = context;
  const { nodes } = cluster;
  const mayArrive = (address: string): boolean => {
    const member = stored.hosts[address];
    return !member || member.from !== undefined || (nodes !== undefined && !nodeOf(request.args, member, nodes));
  };
  const listed = listKnownAddresses(request.args);
  const mayLeave = request.outline !== undefined && Object.keys(stored.hosts).length > listed.length;
  const needsPools = request.store === "cluster" && (mayLeave || listed.some(mayArrive));
  const pools = needsPools ? await listOtherPools(context) : [];
  const plan = (): Moves => planMoves(request, stored, { ...cluster, stage, pools });
  if (stage !== "deployment") return plan();

  const probe = (): Promise<unknown> => {
    const coming = plan().awaited.filter(({ missing, order }) => missing === "pending" && order !== "after");
    return Promise.resolve(
      coming.length === 0 || notYet(`${listOf(coming.map(({ name }) => quote(name)))} lacks some`),
    );
  };
  const deadline = context.deadline.within(ADDRESSES_MS);
  // The plan has the refusal.
  await context.waitFor("the other pools' addresses", probe, { deadline }).catch((error: unknown) => {
    if (!(error instanceof TimedOut)) throw error;
  });
  return plan();
}
