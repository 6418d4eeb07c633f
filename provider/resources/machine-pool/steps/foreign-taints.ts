// Carries others' cordon and taints from a host's former Node to its next.
import {
  dropKeptTaints,
  keepTaints,
  type KeptTaints,
  readKeptTaints,
  type TaintedHost,
} from "../../../clients/kubernetes/nodes/kept-taints";
import type { Node, Taint } from "../../../clients/kubernetes/nodes/node";
import { NODE } from "../../../clients/kubernetes/objects";
import {
  describeForeignTaints,
  findForeignTaints,
  formatTaint,
  JOINING,
  listForeignTaints,
  withForeignTaints,
} from "../foreign-taints";
import { isMaster } from "../hosts";
import type { JoiningHost } from "../kubeadm";
import type { Nodes } from "../members";
import { taintsOf } from "../node-labels";
import type { ClusterOperation } from "../operation";
import type { HostIdentity } from "../preflight/checks";
import type { PoolArgs } from "../schema";
import type { Host } from "../spec";

/** `host` is the one that gets the taints if it joins again. */
export async function deleteKeepingTaints(operation: ClusterOperation, node: Node, host: TaintedHost): Promise<void> {
  const { kube, args, context } = operation;
  const taints = findForeignTaints(node, [args, context.request.prior?.args ?? args]);
  await keepTaints(kube, node, host, taints);
  await kube.delete(NODE, node.metadata);
}

export function recordForeignTaints({ args, membership, context }: ClusterOperation, nodes: Nodes): void {
  context.privateState.foreignTaints = listForeignTaints(args, membership, nodes, context.privateState.foreignTaints);
}

/** Those of a Node that a pool has deleted, and those last seen on one that someone else has. */
export async function readForeignTaints({ kube, context }: ClusterOperation, host: HostIdentity): Promise<KeptTaints> {
  const { leases, taints } = await readKeptTaints(kube, host);
  return { leases, taints: [...taints, ...(context.privateState.foreignTaints?.[host.address] ?? [])] };
}

const listHoldingTaints = ({ spec }: PoolArgs, host: Host): Taint[] => [...taintsOf(spec.role, host), JOINING];

/** The kubelet's flag with which a Node takes no pod until `restoreForeignTaints`. */
export function holdingFlags(args: PoolArgs, host: Host): Record<string, string> {
  return { "register-with-taints": listHoldingTaints(args, host).map(formatTaint).join() };
}

/** kubeadm makes that flag of a worker's taints. It gives a master its taints only after the Node has registered. */
export function holdJoiningHost(args: PoolArgs, joining: JoiningHost): JoiningHost {
  const { host, flags } = joining;
  return isMaster(args)
    ? { ...joining, flags: { ...flags, ...holdingFlags(args, host) } }
    : { ...joining, host: { ...host, taints: listHoldingTaints(args, host) as Host["taints"] } };
}

export async function restoreForeignTaints(operation: ClusterOperation, host: HostIdentity): Promise<void> {
  const { kube, context } = operation;
  const kept = await readForeignTaints(operation, host);
  const node = await kube.update<Node>(NODE, { name: host.node }, (live) => withForeignTaints(live, kept.taints));
  if (!node || kept.taints.length === 0) return;
  await dropKeptTaints(kube, kept);
  context.log.warn(
    `The Node ${host.node} keeps ${describeForeignTaints(kept.taints)} that someone gave ${host.address} before it joined again.`,
  );
}
