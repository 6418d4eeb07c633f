// Two hosts of one hostname would share a Node, so the name is claimed before either is touched.
import pLimit from "p-limit";
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import { NODE, qualifiedName } from "../../../clients/kubernetes/objects";
import { claimNodeName, releaseNodeNames } from "../../../clients/kubernetes/nodes/names";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { HOSTS_AT_ONCE, type Job } from "../job";
import { poolOf } from "../node-marks";
import { nodeOf, type Nodes } from "../plan";
import type { Identity } from "../preflight/checks";

const holderOf = ({ ledger, args }: Job): string => `${ledger.claim} for the pool ${qualifiedName(args.metadata)}`;

/** `seen` are the Nodes that the preflight went by. */
export async function claimNames(job: Job, hosts: Identity[], seen: Nodes): Promise<void> {
  const claim = async ({ address, node: name }: Identity): Promise<string[]> => {
    const named = `${address} would be the Node ${quote(name)}`;
    const rival = await claimNodeName(job.kube, name, holderOf(job));
    if (rival) {
      return [
        `${named}, but that name is claimed by ${rival.holder}. Give one of the hosts another hostname. If that ` +
          `pool is gone, delete the Lease ${rival.lease}.`,
      ];
    }
    // A rival gives up its Lease once its Node exists.
    const node = await job.kube.get<Node>(NODE, { name });
    const isNew = node && node.metadata.uid !== seen.get(name)?.metadata.uid;
    if (!isNew || poolOf(node) === qualifiedName(job.args.metadata)) return [];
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
export function releaseNames(job: Job, nodes: Nodes): Promise<void> {
  const unregistered = Object.values(job.ledger.hosts).filter((member) => !nodeOf(job.args, member, nodes));
  return releaseNodeNames(
    job.kube,
    holderOf(job),
    unregistered.map(({ node }) => node),
  );
}
