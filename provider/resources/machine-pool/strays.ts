// Nodes that carry a pool's label and are none of its hosts. A forgotten host that is powered on again registers so.
import type { Node } from "../../clients/kubernetes/nodes/node";
import type { PoolMembership } from "./schema";

export function isMemberNode({ hosts, leaving }: PoolMembership, { metadata, status }: Node): boolean {
  return Object.values({ ...leaving, ...hosts }).some(
    ({ node, machineId }) => node === metadata.name && machineId === status?.nodeInfo?.machineID,
  );
}

export function describeStray({ metadata: { name } }: Node): string {
  return (
    `the Node ${name} has the pool's label but is none of its hosts, so pods land on a host that nothing manages. ` +
    `Run "kubectl drain ${name}", then "kubeadm reset" on it and "kubectl delete node ${name}". To keep it, list its ` +
    "address in spec.pool and resetHosts, and not in forgetHosts"
  );
}
