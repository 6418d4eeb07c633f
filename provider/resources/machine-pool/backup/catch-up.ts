// A backup's Nodes are older than a pool of workers. This brings them up to the pool's record, and resets no host.
import { cordon, type Node } from "../../../clients/kubernetes/nodes/node";
import { NODE, qualifiedName } from "../../../clients/kubernetes/objects";
import type { Restore } from "../../../clients/kubernetes/restore";
import { messageOf } from "../../../common/errors";
import { addressOf } from "../addresses";
import { findConfigurationChange } from "../host-configuration";
import { configurationOn, withConfiguration } from "../configuration-record";
import { hostsOf, isLeftAlone } from "../hosts";
import { listNodes } from "../hosts-cluster";
import { nodeOf, type Nodes, runningOn } from "../members";
import { poolOf } from "../node-labels";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost } from "../operation";
import type { HostSoftware, PoolMember } from "../schema";
import { sameSoftware, wantedSoftware } from "../software";
import type { Host } from "../spec";
import { readProgress } from "../steps/configuration";
import { restoreForeignTaints } from "../steps/foreign-taints";
import { awaitRegistered, recordSoftware, relabelNode } from "../steps/nodes";
import { RESTART_KUBELET } from "../steps/scripts";

interface JoinedMember {
  address: string;
  host: Host;
  member: PoolMember;
  software: HostSoftware;
}

export async function catchUpNodes(operation: ClusterOperation, restore: Restore): Promise<void> {
  const { args, membership, context, kube } = operation;
  const nodes = await listNodes(kube);
  await deleteOutdatedNodes(operation, nodes, restore);

  const joined = hostsOf(args).flatMap((host): JoinedMember[] => {
    const address = addressOf(host);
    const member = membership.hosts[address];
    return member?.software && !member.from ? [{ address, host, member, software: member.software }] : [];
  });
  // What fails here is left to the plan, which is made from the Nodes next, and names a reset before it does one.
  await onEachHost("bring back the Node of", joined, { atOnce: HOSTS_AT_ONCE }, (each) =>
    catchUpNode(operation, each, nodeOf(args, each.member, nodes)).catch((error: unknown) =>
      context.log.warn(`The Node of ${each.address} stays as the backup has it, or missing. ${messageOf(error)}`),
    ),
  );
}

async function catchUpNode(operation: ClusterOperation, joined: JoinedMember, node: Node | undefined): Promise<void> {
  const { args, ssh, kube } = operation;
  const { address, host, member, software } = joined;
  const isConfigured = configurationOn(node) ?? findConfigurationChange(args.setup);
  const remote = (!node || isConfigured) && !isLeftAlone(args, address) ? await ssh.open(address, member) : undefined;
  if (!node) {
    if (!remote) return;
    // A kubelet registers only when it starts.
    await remote.change(RESTART_KUBELET);
    await awaitRegistered(operation, member.node);
  }
  const configuration = remote && (await readProgress(remote))?.configuration;
  // A host that has failed `setup.verify` has run its script, and so takes itself for done.
  const record = member.stopped
    ? { files: {}, ...(configuration ?? configurationOn(node)), unfinished: true }
    : configuration;
  if (member.stopped?.isCordoned) await cordon(kube, member.node);
  if (record) await kube.update<Node>(NODE, { name: member.node }, (current) => withConfiguration(current, record));

  const running = runningOn(node);
  if (!running) {
    // The kubelet of a host that once joined again still registers with the taint that waits for this.
    await restoreForeignTaints(operation, { address, ...member });
    await relabelNode(operation, member.node, host);
  }
  if (running && sameSoftware(running, software)) return;
  // The membership lacks the names of the flags.
  const wanted = wantedSoftware(args, host);
  await recordSoftware(operation, member.node, { ...(sameSoftware(software, wanted) ? wanted : running), ...software });
}

/** Those of hosts that have left the pool since, and those that a member had in another pool or an earlier life. */
async function deleteOutdatedNodes(operation: ClusterOperation, nodes: Nodes, restore: Restore): Promise<void> {
  const { args, membership, kube, context } = operation;
  const members = new Map(
    Object.values({ ...membership.leaving, ...membership.hosts }).map((member) => [member.node, member]),
  );
  for (const [name, node] of nodes) {
    const member = members.get(name);
    const isFromBackup = (node.metadata.creationTimestamp ?? "") < restore.at;
    const isOutdated = member
      ? !member.from && !nodeOf(args, member, nodes)
      : poolOf(node) === qualifiedName(args.metadata);
    if (!isFromBackup || !isOutdated) continue;
    await kube.delete(NODE, node.metadata);
    context.log.info(`Deleted the Node ${name}, which the backup brought back.`);
  }
}
