// Two hosts of one hostname would share a Node, so the name is claimed before either is touched.
import pLimit from "p-limit";
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import { NODE, qualifiedName } from "../../../clients/kubernetes/objects";
import { claimNodeName, releaseNodeNames } from "../../../clients/kubernetes/nodes/names";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { HOSTS_AT_ONCE, type ClusterOperation } from "../operation";
import { poolOf } from "../node-labels";
import { nodeOf, type Nodes } from "../members";
import type { HostIdentity } from "../preflight/checks";

const holderOf = ({ membership, args }: ClusterOperation): string =>
  `${membership.claim} for the pool ${qualifiedName(args.metadata)}`;

/** `seen` are the Nodes that the preflight went by. */
export async function claimNames(operation: ClusterOperation, hosts: HostIdentity[], seen: Nodes): Promise<void> {
  const claim = async ({ address, node: name }: HostIdentity): Promise<string[]> => {
    const named = `${address} would be the Node ${quote(name)}`;
    const rival = await claimNodeName(operation.kube, name, holderOf(operation));
    if (rival) {
      return [
        `${named}, but that name is claimed by ${rival.holder}. Give one of the hosts another hostname. If that ` +
          `pool is gone, delete the Lease ${rival.lease}.`,
      ];
    }
    // A rival gives up its Lease once its Node exists.
    const node = await operation.kube.get<Node>(NODE, { name });
    const isNew = node && node.metadata.uid !== seen.get(name)?.metadata.uid;
    if (!isNew || poolOf(node) === qualifiedName(operation.args.metadata)) return [];
    return [`${named}, but another machine has just taken that name. Give one of the hosts another hostname.`];
  };
  const limit = pLimit(HOSTS_AT_ONCE);
  const claims = await Promise.allSettled(hosts.map((host) => limit(claim, host)));
  const refusals = claims.flatMap((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
  if (refusals.length > 0) throw new FleetError([...refusals, "No host was changed."].join("\n"));
}

/** A host whose join has failed keeps its name, since its kubelet may yet register. */
export function releaseNames(operation: ClusterOperation, nodes: Nodes): Promise<void> {
  const unregistered = Object.values(operation.membership.hosts).filter(
    (member) => !nodeOf(operation.args, member, nodes),
  );
  return releaseNodeNames(
    operation.kube,
    holderOf(operation),
    unregistered.map(({ node }) => node),
  );
}
