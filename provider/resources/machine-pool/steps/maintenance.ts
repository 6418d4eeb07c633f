// Taking hosts out of service for a repair, and ending that.
import { cordon, isSilent } from "../../../clients/kubernetes/nodes/node";
import { assertQuorumWithoutMaintenance } from "../control-plane/etcd";
import { isMaster, maintenanceReasonOf, maxUnavailable } from "../hosts";
import type { Nodes } from "../members";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost } from "../operation";
import type { DeclaredHost, HostChanges } from "../plan/changes";
import { preflight } from "../preflight";
import { awaitReady, drainHost, recordMaintenance } from "./nodes";

/**
 * It does not log in to these hosts, which may be off. All are cordoned first, so that no pod moves from one to another.
 * The reason is written last, so a Node that has it is drained. One whose drain fails stays cordoned.
 */
export async function beginMaintenance(operation: ClusterOperation, hosts: HostChanges["maintain"]): Promise<void> {
  const { args, kube } = operation;
  const inService = hosts.filter(({ isDrained }) => !isDrained);
  if (isMaster(args) && inService.length > 0) await assertQuorumWithoutMaintenance(operation);
  await onEachHost("cordon", inService, { atOnce: HOSTS_AT_ONCE }, ({ node = "" }) => cordon(kube, node));
  await onEachHost(
    "drain",
    hosts,
    { atOnce: maxUnavailable(args) },
    async ({ address, node: name = "", isDrained }) => {
      if (!isDrained) await drainHost(operation, name, { restore: false, leavesHeldIfSilent: true });
      await recordMaintenance(operation, name, maintenanceReasonOf(args, address));
    },
  );
}

/** The Nodes stay cordoned, for the steps in which they catch up. The last of those uncordons them. */
export async function endMaintenance(operation: ClusterOperation, hosts: DeclaredHost[], nodes: Nodes): Promise<void> {
  const silent = hosts.filter(({ node: name = "" }) => {
    const node = nodes.get(name);
    return node && isSilent(node);
  });
  // It tells at once whether a host is still off, or has come back as another machine.
  await preflight(operation, { upgrade: silent.map(({ host }) => host) }, { nodes });
  await onEachHost("end the maintenance of", hosts, { atOnce: HOSTS_AT_ONCE }, async (host) => {
    const name = host.node ?? "";
    if (silent.includes(host) && operation.args.wait) await awaitReady(operation, name, { networkOptional: true });
    await recordMaintenance(operation, name, undefined);
  });
}
