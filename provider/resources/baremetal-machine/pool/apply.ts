import pLimit from "p-limit";
import type { Kube } from "../../../clients/kubernetes/connect";
import type { ObjectRef } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { withRollback } from "../../../common/rollback";
import { quote } from "../../../common/text";
import type { ApplyContext, ResourceRequest } from "../../../framework/hooks";
import { allocationOf, INVENTORY, type Inventory, isHeldByMachine, withAllocation } from "../inventory";
import { listInventoryMetadata } from "../snapshot";
import { updateCounts } from "./counts";
import { membersOf } from "./manifest";
import type { PoolStep } from "./plan";
import { type InventoryPoolTypes, type LivePool, POOL } from "./schema";
import { findMisannotatedHosts } from "./status";

const PARALLEL_WRITES = 8;

export async function applySteps(
  steps: PoolStep[],
  context: ApplyContext<InventoryPoolTypes, ResourceRequest<InventoryPoolTypes>>,
): Promise<void> {
  const pool = context.request.args.metadata;
  const updateStatus = async (): Promise<void> => {
    await updateCounts(context, pool);
    await context.object.read();
  };
  for (const step of steps) {
    switch (step.action) {
      case "writeObject":
        await context.object.write();
        break;
      case "annotateMembers":
        await withRollback(() => setMembers(context.kube, pool, step.members), updateStatus, context.log);
        await updateStatus();
        break;
      case "unannotateMembers":
        await setMembers(context.kube, pool, []);
        break;
      case "deleteObject":
        await context.object.delete();
    }
  }
}

/** Lists the hosts afresh: until the pool's object named a host, another pool was free to take it. */
async function setMembers(kube: Kube, pool: ObjectRef, members: readonly string[]): Promise<void> {
  const limit = pLimit(PARALLEL_WRITES);
  const hosts = findMisannotatedHosts(pool.name, members, await listInventoryMetadata(kube, pool.namespace));
  const results = await Promise.allSettled(
    hosts.map((host) => limit(allocationOf(host).pool === pool.name ? removeMember : addMember, kube, pool.name, host)),
  );
  const failure = results.find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

/** Of two pools that list one host at the same moment, the first to annotate it has it. */
async function addMember(kube: Kube, pool: string, host: Inventory): Promise<void> {
  const { name, namespace } = host.metadata;
  await kube.update<Inventory>(INVENTORY, host.metadata, async (current) => {
    const { pool: rival } = allocationOf(current);
    if (rival === pool) return undefined;
    const other = rival === undefined ? undefined : await kube.get<LivePool>(POOL, { name: rival, namespace });
    if (other && (isHeldByMachine(current) || membersOf(other).some((member) => member.name === name))) {
      throw new FleetError(
        `spec.machineInventories has ${quote(name)}, which is a member of the pool ${quote(rival)}. Remove it from one of the two.`,
      );
    }
    return withAllocation(current, { pool });
  });
}

/** A host that was claimed at the last moment keeps its annotation, so that no other pool can list it. */
async function removeMember(kube: Kube, pool: string, host: Inventory): Promise<void> {
  await kube.update<Inventory>(INVENTORY, host.metadata, (current) =>
    allocationOf(current).pool === pool && !isHeldByMachine(current)
      ? withAllocation(current, { pool: undefined })
      : undefined,
  );
}
