// What is done to a Node through the API alone.
import { FleetError } from "../../../common/errors";
import { durationInMs } from "../../../common/duration";
import { notYet, type NotYet, type WaitOptions } from "../../../common/wait";
import { NODE, POD, qualifiedName } from "../../../clients/kubernetes/objects";
import { drainNode, isDrained } from "../../../clients/kubernetes/nodes/drain";
import type { TaintedHost } from "../../../clients/kubernetes/nodes/kept-taints";
import {
  isCordonedByUs,
  lacksOnlyNetwork,
  type Node,
  type Taint,
  uncordon,
  whyNotReady,
} from "../../../clients/kubernetes/nodes/node";
import { findVersionIn, matchesVersion } from "../../../clients/kubernetes/nodes/versions";
import { listEvictions, observePods } from "../../../clients/kubernetes/nodes/workloads";
import type { ClusterOperation } from "../operation";
import { poolOf } from "../node-labels";
import { findEvictingTaints, withHostMetadata, withMaintenance, withSoftware } from "../node-metadata";
import { findNodeByAddress, isNodeOf } from "../members";
import type { HostSoftware, PoolMember } from "../schema";
import type { Host } from "../spec";
import { deleteKeepingTaints } from "./foreign-taints";

const NODE_TIMEOUT_MS = 5 * 60_000;
const DRAIN_TIMEOUT = "5m";
/** How long a Node waits for a network: briefly, unless a pod has come that may be setting one up. */
const NETWORK_GRACE_MS = { nothingComing: 5000, pluginStarting: 3 * 60_000 };

export function nodeWait({ context }: ClusterOperation): Partial<WaitOptions> {
  return {
    deadline: context.deadline.within(NODE_TIMEOUT_MS, 'See "journalctl -u kubelet" on the host.'),
    maxPauseMs: 500,
  };
}

/** `kubeadm join` can return before the Node exists. */
export async function awaitRegistered(operation: ClusterOperation, name: string): Promise<void> {
  const probe = async (): Promise<unknown> =>
    (await operation.kube.get(NODE, { name })) ?? notYet("it has not registered");
  await operation.context.waitFor(`the Node ${name}`, probe, nodeWait(operation));
}

async function networkGraceMs({ kube }: ClusterOperation, name: string): Promise<number> {
  const pods = await kube.list(POD, { fieldSelector: `spec.nodeName=${name}`, metadataOnly: true });
  const owners = pods.flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  const isStarting = owners.some((owner) => owner.kind === "DaemonSet" && owner.name !== "kube-proxy");
  return isStarting ? NETWORK_GRACE_MS.pluginStarting : NETWORK_GRACE_MS.nothingComing;
}

/** With `networkOptional`, a Node that lacks only a network plugin ends the wait too: that often comes after the pool. */
export async function awaitReady(
  operation: ClusterOperation,
  name: string,
  wanted: { version?: string; cri?: string; address?: string; networkOptional: boolean },
): Promise<void> {
  const started = performance.now();
  const probe = async (): Promise<NotYet | undefined> => {
    const node = await operation.kube.get<Node>(NODE, { name });
    const { kubeletVersion: version, containerRuntimeVersion: runtime } = node?.status?.nodeInfo ?? {};
    if (node && wanted.version && findVersionIn(version) !== wanted.version) return notYet(`its kubelet is ${version}`);
    if (wanted.cri && !matchesVersion(findVersionIn(runtime) ?? wanted.cri, wanted.cri))
      return notYet(`its runtime is ${runtime}`);
    if (node && wanted.address && !findNodeByAddress(wanted.address, new Map([[name, node]])))
      return notYet(`it does not report the address ${wanted.address}`);
    const waited = performance.now() - started;
    const givesUp = node && wanted.networkOptional && lacksOnlyNetwork(node) && waited > NETWORK_GRACE_MS.nothingComing;
    if (givesUp && waited > (await networkGraceMs(operation, name))) return undefined;
    const why = whyNotReady(name, node);
    return why === undefined ? undefined : notYet(why);
  };
  await operation.context.waitFor(`the Node ${name} to be Ready`, probe, nodeWait(operation));
}

/** A NoExecute taint deletes pods whatever their budgets say, so those are evicted before it is added. */
export async function relabelNode(operation: ClusterOperation, name: string, host: Host): Promise<void> {
  const { kube, args } = operation;
  const before = findEvictingTaints(host.taints).length > 0 ? await kube.get<Node>(NODE, { name }) : undefined;
  const taints = before ? findEvictingTaints(host.taints, before.spec?.taints) : [];
  const restore = before !== undefined && !isCordonedByUs(before);
  if (taints.length > 0) await drainHost(operation, name, { restore, taints });
  await kube.update<Node>(NODE, { name }, (node) => withHostMetadata(node, args, host));
  if (taints.length > 0 && restore) await uncordon(kube, name);
}

/** With `undefined`, the Node no longer counts as joined. */
export async function recordSoftware(
  { kube }: ClusterOperation,
  name: string,
  software: HostSoftware | undefined,
): Promise<void> {
  const node = await kube.update<Node>(NODE, { name }, (current) => withSoftware(current, software));
  if (!node && software) throw new FleetError(`Someone has deleted the Node ${name}.`);
}

export async function recordMaintenance(
  { kube }: ClusterOperation,
  name: string,
  reason: string | undefined,
): Promise<void> {
  await kube.update<Node>(NODE, { name }, (node) => withMaintenance(node, reason));
}

/** With `restore`, a Node whose drain fails is put back in service. With `taints`, pods that tolerate them stay. */
export async function drainHost(
  { kube, args, context }: ClusterOperation,
  name: string,
  { restore, taints, leavesHeldIfSilent }: { restore: boolean; taints?: Taint[]; leavesHeldIfSilent?: boolean },
): Promise<void> {
  if (!args.allowPodLoss) {
    // A pod may have come since the plan was made.
    const { pods, jobs } = await observePods(kube, [name]);
    context.assertPlanned(listEvictions({ pods: pods.filter((pod) => isDrained(pod, taints)), jobs }));
  }
  const timeoutMs = durationInMs(args.rollout?.drainTimeout ?? DRAIN_TIMEOUT) ?? 0;
  const hint = `${restore ? "The Node is back in service. " : ""}Give the workload room elsewhere, relax its budget, or raise rollout.drainTimeout.`;
  await drainNode(kube, name, {
    deadline: context.deadline.within(timeoutMs, hint),
    progress: (message) => context.log.progress(message),
    log: context.log,
    taints,
    keepCordoned: !restore,
    leavesHeldIfSilent,
  });
}

export async function readOwnNode({ kube, args }: ClusterOperation, member: PoolMember): Promise<Node | undefined> {
  const node = await kube.get<Node>(NODE, { name: member.node });
  return node && isNodeOf(args, member, node) ? node : undefined;
}

/** `heir` is the host that gets the Node's cordon and taints when it joins. */
export async function deleteNode(
  operation: ClusterOperation,
  member: PoolMember,
  heir: TaintedHost = member,
): Promise<void> {
  const node = await readOwnNode(operation, member);
  if (node) await deleteKeepingTaints(operation, node, heir);
}

/** kubeadm refuses the name of a Node that is still Ready, as one from an earlier life of the host may be. */
export async function deleteLeftoverNode(operation: ClusterOperation, host: TaintedHost): Promise<void> {
  const { kube, args } = operation;
  const node = await kube.get<Node>(NODE, { name: host.node });
  if (!node) return;
  if (poolOf(node) !== qualifiedName(args.metadata) && node.status?.nodeInfo?.machineID !== host.machineId) {
    throw new FleetError(`Since the preflight, another machine has become the Node ${host.node}. Rename one of them.`);
  }
  await deleteKeepingTaints(operation, node, host);
}
