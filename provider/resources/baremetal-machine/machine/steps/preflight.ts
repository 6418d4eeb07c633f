// All that can be known of a replacement's new machine while the old one is still whole.
import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { qualifiedName } from "../../../../clients/kubernetes/objects";
import { isReady } from "../../../../clients/kubernetes/nodes/node";
import { assertNamesThisCluster } from "../../cluster-name";
import { countInState, describeInventoryStates, allocationOf } from "../../inventory";
import { membersOf } from "../../pool/manifest";
import type { LivePool } from "../../pool/schema";
import { inventoryStatesOf, readInventorySnapshotWithSecrets } from "../../snapshot";
import { claimedHostsOf, isRetired } from "../host";
import type { MachineOperation } from "../operation";
import { findPool } from "./claim";
import { resolveInstallation } from "./resolve";

/** Whether the old machine's delete leaves its host free in this pool. */
async function freesOwnHost({ kube, args, context }: MachineOperation, pool: LivePool): Promise<boolean> {
  const old = context.replaces?.args.metadata;
  if (!old || old.namespace !== pool.metadata.namespace || args.onDelete === "release") return false;
  return (await claimedHostsOf(kube, old)).some(({ name, inventory, node }) => {
    const mayBeDead = args.forgetHost && !(node && isReady(node));
    return membersOf(pool).some((member) => member.name === name) && !isRetired(inventory) && !mayBeDead;
  });
}

/** Replacements of one deployment are all checked before any claims a host, so each counts those before it. */
async function assertFreeHost(operation: MachineOperation, pool: LivePool): Promise<void> {
  if (await freesOwnHost(operation, pool)) return;
  const { kube, context, machine } = operation;
  const key = `replacements ${await kube.clusterId()} ${qualifiedName(operation.pool)}`;
  const admitted = context.shared(key, () => new Set<string>());
  const snapshot = await readInventorySnapshotWithSecrets(kube, machine.namespace);
  const hosts = membersOf(pool).flatMap(({ name }) => snapshot.inventories.get(name) ?? []);
  const served = new Set(hosts.map((host) => allocationOf(host).machine));
  const ahead = [...admitted].filter((name) => !served.has(name)).length;
  const states = inventoryStatesOf(operation.pool.name, membersOf(pool), snapshot);
  if (countInState(states, "available") <= ahead) {
    throw new FleetError(
      `spec.machineInventoryPoolRef.name is ${quote(operation.pool.name)}, which has no free host for the replacement` +
        `${ahead > 0 ? ` after the ${ahead} ahead of it` : ""}. ${describeInventoryStates(states)} Add a host to the pool.`,
    );
  }
  admitted.add(machine.name);
}

export async function assertCreatable(operation: MachineOperation): Promise<void> {
  const pool = await findPool(operation);
  await assertNamesThisCluster(operation.context, pool);
  await resolveInstallation(operation);
  await assertFreeHost(operation, pool);
}
