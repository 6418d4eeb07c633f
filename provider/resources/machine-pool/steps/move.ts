// Takes over the hosts that come from another pool. They are in the saved membership by now.
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { NODE } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { addressOf } from "../addresses";
import { formatTaint } from "../foreign-taints";
import { hostsOf, isLeftAlone } from "../hosts";
import { withFlags } from "../kubeadm";
import { isNodeOf } from "../members";
import { poolLabels } from "../node-labels";
import { findEvictingTaints, withHostMetadata } from "../node-metadata";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost, type PoolOperation } from "../operation";
import { type HostScript, type RemoteHost, STATE } from "../remote-host";
import type { PoolArgs, PoolMember } from "../schema";
import type { Host } from "../spec";
import { CLAIM, KUBELET_FLAGS } from "./scripts";

const WRITE_FLAGS: HostScript = {
  name: "flags",
  minutes: 5,
  script: `printf %s "$in_flags" >${KUBELET_FLAGS}.new; sync ${KUBELET_FLAGS}.new; mv ${KUBELET_FLAGS}.new ${KUBELET_FLAGS}`,
};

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

/**
 * The kubelet's flag file with the pool's labels and taints, which a kubelet uses only if it has to register again.
 * `undefined` for a host that was adopted, whose flags name no pool.
 */
export function withRegistration(text: string, args: PoolArgs, host: Host): string | undefined {
  const own = poolLabels(args.metadata);
  const labels = [...text.matchAll(/--node-labels=([^ "]*)/g)].flatMap(([, list = ""]) => list.split(","));
  const others = labels.filter((label) => !(label.replace(/=.*/, "") in own));
  if (others.length === labels.length) return undefined;
  const taints = (host.taints ?? []).map(formatTaint).join();
  const flags = {
    "node-labels": [...others, ...Object.entries(own).map((label) => label.join("="))].join(),
    ...(taints && { "register-with-taints": taints }),
  };
  return withFlags(text, flags, ["register-with-taints"]);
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
    const { address, host, member } = arriving;
    await takeNode(operation, arriving);
    if (isLeftAlone(args, address)) return;
    const remote = await ssh.open(address, member);
    const flags = withRegistration(await remote.read(`cat ${KUBELET_FLAGS} 2>/dev/null || true`), args, host);
    if (flags) await remote.change(WRITE_FLAGS, { flags });
    await takeClaim(operation, remote);
    delete member.from;
  });
  if (!Object.values({ ...membership.leaving, ...membership.hosts }).some(({ from }) => from))
    delete membership.formerClaims;
}
