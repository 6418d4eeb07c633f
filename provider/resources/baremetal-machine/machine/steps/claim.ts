import pLimit from "p-limit";
import { FleetError } from "../../../../common/errors";
import { cacheKey } from "../../../../framework/cache";
import { describeMissingPool } from "../schema";
import { quote } from "../../../../common/text";
import { qualifiedName } from "../../../../clients/kubernetes/objects";
import { findClusterNameProblem } from "../../cluster-name";
import {
  describeInventoryStates,
  hostnameOf,
  INVENTORY,
  type Inventory,
  allocationOf,
  inventoryStateOf,
  withAllocation,
} from "../../inventory";
import { membersOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import { inventoryStatesOf, readInventorySnapshotWithSecrets } from "../../snapshot";
import { allocationFor, type Host, inspectHost } from "../host";
import type { MachineOperation } from "../operation";
import { ConditionError } from "../condition-error";

async function readPool({ kube, pool: ref }: MachineOperation): Promise<LivePool> {
  const pool = await kube.get<LivePool>(POOL, ref);
  if (pool && !pool.metadata.deletionTimestamp) return pool;
  throw new ConditionError("PoolMissing", describeMissingPool(ref));
}

async function claimFirstFree({ kube, machine }: MachineOperation, pool: LivePool): Promise<Inventory> {
  const { name, namespace } = pool.metadata;
  const snapshot = await readInventorySnapshotWithSecrets(kube, namespace);
  const states = inventoryStatesOf(name, membersOf(pool), snapshot);

  for (const [index, member] of states.entries()) {
    if (member.state !== "available") continue;
    const input = { ...snapshot, pool: name };
    const allocation = allocationFor(
      machine,
      { name, cluster: pool.spec?.clusterName },
      { hostname: hostnameOf(member) },
    );
    const inventory = await kube.update<Inventory>(INVENTORY, { name: member.name, namespace }, (current) =>
      inventoryStateOf(member, current, input).state === "available" ? withAllocation(current, allocation) : undefined,
    );
    if (inventory && allocationOf(inventory).machine === machine.name) return inventory;
    states[index] = inventoryStateOf(member, inventory, input);
  }
  throw new ConditionError(
    "PoolExhausted",
    `spec.machineInventoryPoolRef.name is ${quote(name)}, which has no free host. ${describeInventoryStates(states)} Add a host to the pool, put an unavailable one back, or remove a machine.`,
  );
}

/** Takes the first free host in the pool's order. The compare-and-swap decides; the queue only saves conflicts. */
export async function claimHost(operation: MachineOperation): Promise<Host> {
  const { kube, context } = operation;
  const pool = await readPool(operation);
  const problem = await findClusterNameProblem(context, pool);
  if (problem) throw new FleetError(problem);
  const key = cacheKey<pLimit.Limit>(`host claims ${qualifiedName(operation.pool)}`);
  const inTurn = await context.cache.get(key, () => pLimit(1));
  const host = await inspectHost(kube, await inTurn(claimFirstFree, operation, pool));
  await operation.reportHost(host);
  return host;
}
