// Takes over the hosts that come from another pool. They are in the saved membership by now.
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { NODE } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { addressOf } from "../addresses";
import { hostsOf, isLeftAlone } from "../hosts";
import { isNodeOf } from "../members";
import { findEvictingTaints, withHostMetadata } from "../node-metadata";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost, type PoolOperation } from "../operation";
import { type RemoteHost, STATE } from "../remote-host";
import type { PoolMember } from "../schema";
import type { Host } from "../spec";
import { CLAIM } from "./scripts";

interface ArrivingHost {
  address: string;
  host: Host;
  member: PoolMember;
}

export function listArrivingHosts({ args, membership }: PoolOperation): ArrivingHost[] {
  return hostsOf(args).flatMap((host) => {
    const address = addressOf(host);
    const member = membership.hosts[address];
    return member?.from ? { address, host, member } : [];
  });
}

/** Replaces the claim of a pool that the host has come from. */
export async function takeClaim({ membership }: PoolOperation, remote: RemoteHost): Promise<void> {
  const seen = await remote.read(`cat ${STATE}/claim 2>/dev/null || true`);
  if (membership.formerClaims?.includes(seen)) await remote.change(CLAIM, { claim: membership.claim, seen });
}

/** This one write is the move. A taint that evicts is left to the step that drains first. */
async function takeNode({ kube, args }: ClusterOperation, { host, member }: ArrivingHost): Promise<void> {
  await kube.update<Node>(NODE, { name: member.node }, (node) => {
    if (!isNodeOf(args, member, node)) throw new FleetError(`The Node ${member.node} has gone to another pool.`);
    const evicting = findEvictingTaints(host.taints, node.spec?.taints);
    return withHostMetadata(node, args, { ...host, taints: host.taints?.filter((taint) => !evicting.includes(taint)) });
  });
}

/** A host that is left alone gets its claim when it catches up. */
export async function moveHosts(operation: ClusterOperation): Promise<void> {
  const { args, membership, ssh } = operation;
  await onEachHost("move", listArrivingHosts(operation), { atOnce: HOSTS_AT_ONCE }, async (arriving) => {
    const { address, member } = arriving;
    await takeNode(operation, arriving);
    if (isLeftAlone(args, address)) return;
    await takeClaim(operation, await ssh.open(address, member));
    delete member.from;
  });
  if (!Object.values({ ...membership.leaving, ...membership.hosts }).some(({ from }) => from))
    delete membership.formerClaims;
}
