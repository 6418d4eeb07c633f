// What is done to a Node through the API alone.
import { FleetError } from "../../../common/errors";
import { durationInMs } from "../../../common/duration";
import { notYet, type NotYet, type WaitOptions } from "../../../common/wait";
import { NODE, POD, qualifiedName } from "../../../clients/kubernetes/objects";
import { drain } from "../../../clients/kubernetes/nodes/drain";
import {
  isCordonedByUs,
  lacksOnlyNetwork,
  type Node,
  type Taint,
  uncordon,
  whyNotReady,
} from "../../../clients/kubernetes/nodes/node";
import { type Disruption, findLosses } from "../disruption";
import type { Job } from "../job";
import { findEvictingTaints, poolOf, relabelled, withSoftware } from "../node-marks";
import { isNodeOf } from "../plan";
import type { Member } from "../schema";
import type { Software } from "../software";
import type { Host } from "../spec";

const NODE_TIMEOUT_MS = 5 * 60_000;
const DRAIN_TIMEOUT = "5m";
/** How long a Node waits for a network: briefly, unless a pod has come that may be setting one up. */
const NETWORK_GRACE_MS = { nothingComing: 5000, pluginStarting: 3 * 60_000 };

function nodeWait({ context }: Job): Partial<WaitOptions> {
  return {
    deadline: context.deadline.within(NODE_TIMEOUT_MS, 'See "journalctl -u kubelet" on the host.'),
    maxPauseMs: 500,
  };
}

/** `kubeadm join` can return before the Node exists. */
export async function awaitRegistered(job: Job, name: string): Promise<void> {
  const probe = async (): Promise<unknown> => (await job.kube.get(NODE, { name })) ?? notYet("it has not registered");
  await job.context.waitFor(`the Node ${name}`, probe, nodeWait(job));
}

async function networkGraceMs({ kube }: Job, name: string): Promise<number> {
  const pods = await kube.list(POD, { fieldSelector: `spec.nodeName=${name}`, metadataOnly: true });
  const owners = pods.flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  const isStarting = owners.some((owner) => owner.kind === "DaemonSet" && owner.name !== "kube-proxy");
  return isStarting ? NETWORK_GRACE_MS.pluginStarting : NETWORK_GRACE_MS.nothingComing;
}

/** With `networkOptional`, a Node that lacks only a network plugin ends the wait too: that often comes after the pool. */
export async function awaitReady(
  job: Job,
  name: string,
  wanted: { version?: string; networkOptional: boolean },
): Promise<void> {
  const started = performance.now();
  const probe = async (): Promise<NotYet | undefined> => {
    const node = await job.kube.get<Node>(NODE, { name });
    const version = node?.status?.nodeInfo?.kubeletVersion;
    if (node && wanted.version && !version?.match(/\d+\.\d+\.\d+/)?.includes(wanted.version))
      return notYet(`its kubelet is ${version}`);
    const waited = performance.now() - started;
    const givesUp = node && wanted.networkOptional && lacksOnlyNetwork(node) && waited > NETWORK_GRACE_MS.nothingComing;
    if (givesUp && waited > (await networkGraceMs(job, name))) return undefined;
    const why = whyNotReady(name, node);
    return why === undefined ? undefined : notYet(why);
  };
  await job.context.waitFor(`the Node ${name} to be Ready`, probe, nodeWait(job));
}

/** A NoExecute taint deletes pods whatever their budgets say, so those are evicted before it is added. */
export async function relabel(job: Job, name: string, host: Host): Promise<void> {
  const { kube, args } = job;
  const before = findEvictingTaints(host.taints).length > 0 ? await kube.get<Node>(NODE, { name }) : undefined;
  const taints = before ? findEvictingTaints(host.taints, before.spec?.taints) : [];
  const restore = before !== undefined && !isCordonedByUs(before);
  if (taints.length > 0) await drainNode(job, name, { restore, taints });
  await kube.update<Node>(NODE, { name }, (node) => relabelled(node, args, host));
  if (taints.length > 0 && restore) await uncordon(kube, name);
}

export async function assertNothingLost({ kube, args }: Job, disruptions: Disruption[]): Promise<void> {
  const refusals = await findLosses(kube, disruptions, args);
  if (refusals.length > 0) throw new FleetError(refusals.join("\n"));
}

/** `undefined` marks the Node as one that would have to join again. */
export async function recordSoftware({ kube }: Job, name: string, software: Software | undefined): Promise<void> {
  const node = await kube.update<Node>(NODE, { name }, (current) => withSoftware(current, software));
  if (!node && software) throw new FleetError(`Someone has deleted the Node ${name}.`);
}

export async function drainNode(
  job: Job,
  name: string,
  { restore, taints }: { restore: boolean; taints?: Taint[] },
): Promise<void> {
  const { kube, args, context } = job;
  const timeoutMs = durationInMs(args.rollout?.drainTimeout ?? DRAIN_TIMEOUT) ?? 0;
  const hint = `${restore ? "The Node is back in service. " : ""}Give the workload room elsewhere, relax its budget, or raise rollout.drainTimeout.`;
  try {
    // A pod may have come since the rollout began.
    await assertNothingLost(job, [{ node: name, taints }]);
    await drain(
      kube,
      name,
      {
        deadline: context.deadline.within(timeoutMs, hint),
        progress: (message) => context.log.progress(message),
      },
      taints,
    );
  } catch (error) {
    if (restore) await uncordon(kube, name);
    throw error;
  }
}

export async function ownNode({ kube, args }: Job, member: Member): Promise<Node | undefined> {
  const node = await kube.get<Node>(NODE, { name: member.node });
  return node && isNodeOf(args, member, node) ? node : undefined;
}

export async function deleteNode(job: Job, member: Member): Promise<void> {
  const node = await ownNode(job, member);
  if (node) await job.kube.delete(NODE, node.metadata);
}

/** kubeadm refuses the name of a Node that is still Ready, as one from an earlier life of the host may be. */
export async function deleteLeftoverNode({ kube, args }: Job, host: Pick<Member, "node" | "machineId">): Promise<void> {
  const node = await kube.get<Node>(NODE, { name: host.node });
  if (!node) return;
  if (poolOf(node) !== qualifiedName(args.metadata) && node.status?.nodeInfo?.machineID !== host.machineId) {
    throw new FleetError(`Since the preflight, another machine has become the Node ${host.node}. Rename one of them.`);
  }
  await kube.delete(NODE, node.metadata);
}
