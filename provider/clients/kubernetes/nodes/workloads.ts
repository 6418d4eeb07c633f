// What is lost when Nodes are drained, or leave their cluster.
import { listOf, quote } from "../../../common/text";
import type { Kube } from "../client";
import {
  JOB,
  type Kind,
  KUBE_SYSTEM,
  type LiveObject,
  NODE,
  type OwnerReference,
  POD,
  qualifiedName,
  VOLUME_CLAIM,
} from "../objects";
import { needsEviction, type Pod } from "./drain";
import type { Node } from "./node";
import { findTiedNodes, type Volume } from "./volumes";

interface FailureRule {
  action: string;
  onExitCodes?: { operator: string; values: number[] };
  onPodConditions?: { type: string; status?: string }[];
}

export type BatchJob = LiveObject<
  { backoffLimit?: number; backoffLimitPerIndex?: number; podFailurePolicy?: { rules: FailureRule[] } },
  { failed?: number; uncountedTerminatedPods?: { failed?: string[] } }
>;

export interface ObservedPods {
  /** The pods on the Nodes in question. */
  pods: Pod[];
  /** The Jobs of those pods, as far as they exist. */
  jobs: BatchJob[];
}

export interface ObservedVolumes {
  /** The Nodes in question. */
  nodeNames: string[];
  /** Every Node of the cluster. */
  nodes: Node[];
  volumes: Volume[];
  /** The claims of the volumes that are tied to those Nodes, as far as they exist. */
  claims: LiveObject[];
}

export type Workloads = ObservedPods & ObservedVolumes;

/** What happens to a pod or a volume. It has the shape of a plan's `Effect`. */
export interface WorkloadEffect {
  verb: "evict" | "delete";
  target: { kind: string; name: string; detail: string };
  loss: boolean;
}

const VOLUME: Kind = { apiVersion: "v1", kind: "PersistentVolume", plural: "persistentvolumes", namespaced: false };
const INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count";
/** How a container ends on SIGKILL and on SIGTERM. */
const EVICTION_EXIT_CODES = [137, 143];

const controllerOf = ({ metadata }: LiveObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find((owner) => owner.controller);

const byName = (a: WorkloadEffect, b: WorkloadEffect): number => a.target.name.localeCompare(b.target.name);

function jobOf(pod: Pod): { name: string; namespace?: string; uid: string } | undefined {
  const owner = controllerOf(pod);
  if (owner?.kind !== JOB.kind || owner.apiVersion !== JOB.apiVersion) return undefined;
  return { name: owner.name, namespace: pod.metadata.namespace, uid: owner.uid };
}

/** `kubeadm upgrade` leaves this Job behind, and has no further use for it. */
const isKubeadmCheck = (pod: Pod): boolean =>
  pod.metadata.namespace === KUBE_SYSTEM && jobOf(pod)?.name.startsWith("upgrade-health-check") === true;

const isEvictable = (pod: Pod): boolean =>
  needsEviction(pod) && !pod.metadata.deletionTimestamp && !isKubeadmCheck(pod);

export async function observePods(kube: Kube, nodeNames: string[]): Promise<ObservedPods> {
  const lists = nodeNames.map((name) => kube.list<Pod>(POD, { fieldSelector: `spec.nodeName=${name}` }));
  const pods = (await Promise.all(lists)).flat();
  const namespaces = new Set(pods.filter(isEvictable).flatMap((pod) => jobOf(pod)?.namespace ?? []));
  const jobs = await Promise.all([...namespaces].map((namespace) => kube.list<BatchJob>(JOB, { namespace })));
  return { pods, jobs: jobs.flat() };
}

export async function observeVolumes(kube: Kube, nodeNames: string[]): Promise<ObservedVolumes> {
  if (nodeNames.length === 0) return { nodeNames, nodes: [], volumes: [], claims: [] };
  const [nodes, volumes] = await Promise.all([
    kube.list<Node>(NODE, { metadataOnly: true }),
    kube.list<Volume>(VOLUME),
  ]);
  const tied = volumes.filter((volume) => findTiedNodes(volume, nodeNames, nodes).length > 0);
  const namespaces = new Set(tied.flatMap(({ spec }) => spec?.claimRef?.namespace ?? []));
  const claims = await Promise.all(
    [...namespaces].map((namespace) => kube.list(VOLUME_CLAIM, { namespace, metadataOnly: true })),
  );
  return { nodeNames, nodes, volumes: tied, claims: claims.flat() };
}

export async function observeWorkloads(kube: Kube, nodeNames: string[]): Promise<Workloads> {
  const [pods, volumes] = await Promise.all([observePods(kube, nodeNames), observeVolumes(kube, nodeNames)]);
  return { ...pods, ...volumes };
}

/** What a Job's `podFailurePolicy` does about an evicted pod. Its exit code is not known, so the worst is assumed. */
function actionOnEviction({ spec }: BatchJob): string {
  const applies = ({ action, onPodConditions, onExitCodes }: FailureRule): boolean => {
    if (!onExitCodes)
      return onPodConditions?.some(({ type, status }) => type === "DisruptionTarget" && status !== "False") ?? false;
    const matches = (code: number): boolean => onExitCodes.values.includes(code) === (onExitCodes.operator === "In");
    return action === "Ignore" ? EVICTION_EXIT_CODES.every(matches) : EVICTION_EXIT_CODES.some(matches);
  };
  return spec?.podFailurePolicy?.rules.find(applies)?.action ?? "Count";
}

/** The field that fails a Job, or one of its indexes, once `evicted` pods of it are gone, `pod` among them. */
function findFatalLimit(job: BatchJob, pod: Pod, evicted: number): string | undefined {
  const action = actionOnEviction(job);
  if (action === "Ignore") return undefined;
  if (action !== "Count") return "podFailurePolicy";
  const { backoffLimit = Infinity, backoffLimitPerIndex = Infinity } = job.spec ?? {};
  const failed = (job.status?.failed ?? 0) + (job.status?.uncountedTerminatedPods?.failed?.length ?? 0);
  if (failed + evicted > backoffLimit) return `backoffLimit of ${backoffLimit}`;
  const failedOfIndex = Number(pod.metadata.annotations?.[INDEX_FAILURES] ?? 0);
  return failedOfIndex >= backoffLimitPerIndex ? `backoffLimitPerIndex of ${backoffLimitPerIndex}` : undefined;
}

/** One entry for each pod that a drain evicts. It is a `loss` if nothing makes it again once all of them are evicted. */
export function listEvictions({ pods, jobs }: ObservedPods): WorkloadEffect[] {
  const evicted = pods.filter(isEvictable);
  const jobsByUid = new Map(
    jobs.filter((job) => !job.metadata.deletionTimestamp).map((job) => [job.metadata.uid, job]),
  );
  const evictedOfJob = new Map<string | undefined, number>();
  for (const uid of evicted.map((pod) => jobOf(pod)?.uid)) evictedOfJob.set(uid, (evictedOfJob.get(uid) ?? 0) + 1);

  const explainLoss = (pod: Pod): string | undefined => {
    if (!controllerOf(pod)) return "no controller";
    const job = jobsByUid.get(jobOf(pod)?.uid ?? "");
    const limit = job && findFatalLimit(job, pod, evictedOfJob.get(job.metadata.uid) ?? 0);
    return limit && `its Job would fail, by its ${limit}`;
  };
  const effects = evicted.map((pod): WorkloadEffect => {
    const reason = explainLoss(pod);
    const detail = `on ${pod.spec?.nodeName}${reason ? `, ${reason}` : ""}`;
    return {
      verb: "evict",
      target: { kind: POD.kind, name: qualifiedName(pod.metadata), detail },
      loss: Boolean(reason),
    };
  });
  return effects.sort(byName);
}

/** One `loss` for each Bound volume that no pod could mount once the Nodes have left. */
export function listLostVolumes({ nodeNames, nodes, volumes, claims }: ObservedVolumes): WorkloadEffect[] {
  const effects = volumes.flatMap((volume): WorkloadEffect[] => {
    const claim = claims.find(({ metadata }) => metadata.uid === volume.spec?.claimRef?.uid);
    const tiedTo = findTiedNodes(volume, nodeNames, nodes);
    // The claim of an ephemeral volume goes with its pod, as an emptyDir does.
    if (!claim || claim.metadata.deletionTimestamp || controllerOf(claim)?.kind === POD.kind) return [];
    if (tiedTo.length === 0) return [];
    const detail = `on ${listOf(tiedTo)}, Bound to the claim ${quote(qualifiedName(claim.metadata))}`;
    return [{ verb: "delete", target: { kind: VOLUME.kind, name: volume.metadata.name, detail }, loss: true }];
  });
  return effects.sort(byName);
}
