// Finding the Node of a host.
import type { Node } from "../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { qualifiedName } from "../../clients/kubernetes/objects";
import { canonicalAddress } from "./addresses";
import { poolOf } from "./node-labels";
import { recordedSoftwareOf } from "./node-metadata";
import type { HostSoftware, PoolArgs, PoolMember } from "./schema";

/** By name. */
export type Nodes = ReadonlyMap<string, Node>;

/** A Node of the same name may be another machine's, or have passed to another pool. */
export function isNodeOf(args: PoolArgs, member: PoolMember, node: Node): boolean {
  const pool = qualifiedName(args.metadata);
  const isLabelledSo = [pool, member.from?.pool].includes(poolOf(node) ?? pool);
  return node.status?.nodeInfo?.machineID === member.machineId && isLabelledSo;
}

export function nodeOf(args: PoolArgs, member: PoolMember | undefined, nodes: Nodes): Node | undefined {
  const node = member && nodes.get(member.node);
  return node && isNodeOf(args, member, node) ? node : undefined;
}

/** For a host that is no member of the pool: an operator's, or one that is yet to be adopted. */
export function findNodeByAddress(address: string, nodes: Nodes): Node | undefined {
  return [...nodes.values()].find(({ status }) =>
    status?.addresses?.some((entry) => canonicalAddress(entry.address) === address),
  );
}

/** What a Node runs, once its join is complete. The version is the kubelet's, in case someone changed it by hand. */
export function runningOn(node: Node | undefined): HostSoftware | undefined {
  const software = node && recordedSoftwareOf(node);
  return software && { ...software, version: plainVersion(node.status?.nodeInfo?.kubeletVersion ?? software.version) };
}
