import { withRollback } from "../../../common/rollback";
import { cordon, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { configurationOn } from "../configuration-record";
import { assertRemovable, leaveEtcd } from "../control-plane/etcd";
import { copySnapshotsAway } from "../control-plane/snapshots";
import { isMaster } from "../hosts";
import { maintenanceOf } from "../node-metadata";
import { HOSTS_AT_ONCE, type PoolOperation, type ClusterOperation, onEachHost } from "../operation";
import { joinedAnotherCluster } from "../preflight/checks";
import { readCaCertHashes } from "../preflight/facts";
import type { PoolMember } from "../schema";
import { handOverVirtualIP } from "../virtual-ip/steps";
import { takeClaim } from "./move";
import { LIST_STAYING_FILES } from "./file-scripts";
import { reportKeptFiles } from "./files";
import { deleteNode, drainHost, readOwnNode, recordSoftware } from "./nodes";
import { RELEASE } from "./scripts";

interface LeavingHost {
  address: string;
  member: PoolMember;
}

function findLeavingHosts({ membership }: PoolOperation, addresses: string[]): LeavingHost[] {
  return Object.entries(membership.hosts).flatMap(([address, member]) =>
    addresses.includes(address) ? { address, member } : [],
  );
}

async function reset(operation: PoolOperation, { address, member }: LeavingHost): Promise<void> {
  const { ssh, args, membership, context } = operation;
  const remote = await ssh.open(address, member);
  if (member.from) await takeClaim(operation, remote);
  const keep = joinedAnotherCluster(await readCaCertHashes(remote), membership);
  if (!keep) reportKeptFiles(operation, remote, await remote.read(LIST_STAYING_FILES));
  await remote.change(RELEASE, { claim: membership.claim, master: isMaster(args), keep });
  if (keep) context.log.warn(`${address} has joined another cluster since, so it leaves the pool without a reset.`);
}

/** For hosts whose cluster has gone, or goes with them. */
export function resetHosts(operation: PoolOperation, addresses: string[]): Promise<void> {
  return onEachHost("reset", findLeavingHosts(operation, addresses), { atOnce: HOSTS_AT_ONCE }, (host) =>
    reset(operation, host),
  );
}

export async function forgetHosts(operation: ClusterOperation, addresses: string[]): Promise<void> {
  const atOnce = isMaster(operation.args) ? 1 : HOSTS_AT_ONCE;
  await onEachHost("forget", findLeavingHosts(operation, addresses), { atOnce }, async ({ address, member }) => {
    if (isMaster(operation.args)) await leaveEtcd(operation, address);
    await deleteNode(operation, member);
    delete operation.membership.hosts[address];
  });
}

/** It was in maintenance, or has yet to pass `setup.verify`. */
function isOutOfService(node: Node): boolean {
  return maintenanceOf(node) !== undefined || configurationOn(node)?.unfinished === true;
}

/** All are cordoned first, so that no pod moves to a host that is about to go. Those that stay are put back as they were. */
export async function removeHosts(operation: ClusterOperation, addresses: string[], atOnce: number): Promise<void> {
  const leaving = findLeavingHosts(operation, addresses);
  if (leaving.length > 0 && isMaster(operation.args)) {
    await assertRemovable(operation, addresses);
    for (const { address, member } of leaving)
      await copySnapshotsAway(operation, await operation.ssh.open(address, member), addresses);
  }
  const nodes = await Promise.all(leaving.map(({ member }) => readOwnNode(operation, member)));
  const intact = new Set(nodes.flatMap((node) => node?.metadata.name ?? []));
  const unfit = new Set(nodes.flatMap((node) => (node && isOutOfService(node) ? node.metadata.name : [])));
  await Promise.all([...intact].map((name) => cordon(operation.kube, name)));

  const remove = async (host: LeavingHost): Promise<void> => {
    const { address, member } = host;
    if (intact.has(member.node)) {
      await drainHost(operation, member.node, { restore: !unfit.has(member.node) });
      await recordSoftware(operation, member.node, undefined);
      intact.delete(member.node);
    }
    await handOverVirtualIP(operation, address);
    if (isMaster(operation.args)) await leaveEtcd(operation, address);
    await reset(operation, host);
    await deleteNode(operation, member);
    delete operation.membership.hosts[address];
  };
  await withRollback(
    () => onEachHost("remove", leaving, { atOnce, stopOnFailure: true }, remove),
    () => Promise.all([...intact].filter((name) => !unfit.has(name)).map((name) => uncordon(operation.kube, name))),
    operation.context.log,
  );
}
