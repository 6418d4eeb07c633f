// The pods that keep a queue in use. The scheduler never reclaims from a pod whose queue is gone.
import { isEmpty } from "../../common/json";
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { type Kind, type LiveObject, type OwnerReference, POD, qualifiedName } from "../../clients/kubernetes/objects";
import { QUEUE_LABEL } from "./hierarchy";
import { POD_GROUP, type PodGroup } from "./status";

/** By which KAI's pod grouper puts a pod in a PodGroup of its namespace. */
const POD_GROUP_ANNOTATION = "pod-group-name";

/** How long one list of all pods serves the queues of a run. */
const LIST_LIFETIME_MS = 1000;

const OWNER_KINDS: Kind[] = [
  POD,
  { apiVersion: "batch/v1", kind: "CronJob", plural: "cronjobs", namespaced: true },
  { apiVersion: "batch/v1", kind: "Job", plural: "jobs", namespaced: true },
  { apiVersion: "apps/v1", kind: "DaemonSet", plural: "daemonsets", namespaced: true },
  { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments", namespaced: true },
  { apiVersion: "apps/v1", kind: "ReplicaSet", plural: "replicasets", namespaced: true },
  { apiVersion: "apps/v1", kind: "StatefulSet", plural: "statefulsets", namespaced: true },
];

/** A pod that has not ended, or a PodGroup that reports pods of which none is to be seen. */
export type Work = Pick<LiveObject, "kind" | "metadata">;

/** By UID, with `undefined` for one that is gone. An owner that could not be asked for has no entry. */
export type Owners = ReadonlyMap<string, Work | undefined>;

export function reportsPods({ status }: PodGroup): boolean {
  const { requested, allocated } = status?.resourcesStatus ?? {};
  return !isEmpty({ ...requested, ...allocated });
}

/** A pod is in the queue of its PodGroup, whatever its label says. Until it has one, it is in that of its label. */
export function groupWorkByQueue(pods: readonly Work[], podGroups: readonly PodGroup[]): Map<string, Work[]> {
  const byQueue = new Map<string, Work[]>();
  const add = (queue: string | undefined, work: Work): void => {
    if (queue) (byQueue.get(queue) ?? byQueue.set(queue, []).get(queue))?.push(work);
  };
  const byName = new Map(podGroups.map((group) => [qualifiedName(group.metadata), group]));
  const podless = new Set<PodGroup | undefined>(podGroups);
  for (const { metadata } of pods) {
    const name = metadata.annotations?.[POD_GROUP_ANNOTATION] ?? "";
    const group = byName.get(qualifiedName({ name, namespace: metadata.namespace }));
    podless.delete(group);
    add(group?.spec?.queue ?? metadata.labels?.[QUEUE_LABEL], { kind: POD.kind, metadata });
  }
  for (const group of podGroups.filter((group) => podless.has(group) && reportsPods(group)))
    add(group.spec?.queue, { kind: POD_GROUP.kind, metadata: group.metadata });
  return byQueue;
}

async function observeWork(kube: Kube): Promise<Map<string, Work[]>> {
  const [pods, podGroups] = await Promise.all([
    kube.list(POD, { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed", metadataOnly: true }),
    kube.list<PodGroup>(POD_GROUP),
  ]);
  return groupWorkByQueue(pods, podGroups);
}

/** The owners of the work and theirs, as far as they are of Kubernetes' own kinds and may be listed. */
async function observeOwners(kube: Kube, work: readonly Work[]): Promise<Owners> {
  const owners = new Map<string, Work | undefined>();
  const lists = new Map<string, Work[] | undefined>();
  const dependents = new Set(work);
  for (const { metadata } of dependents) {
    const { namespace, ownerReferences = [] } = metadata;
    for (const reference of ownerReferences) {
      const kind = OWNER_KINDS.find(
        ({ kind, apiVersion }) => kind === reference.kind && apiVersion === reference.apiVersion,
      );
      if (!kind || owners.has(reference.uid)) continue;
      const key = `${kind.plural} ${namespace}`;
      if (!lists.has(key))
        lists.set(key, await kube.list(kind, { namespace, metadataOnly: true }).catch(ignoring(403)));
      const owner = lists.get(key)?.find((candidate) => candidate.metadata.uid === reference.uid);
      if (lists.get(key)) owners.set(reference.uid, owner);
      if (owner) dependents.add(owner);
    }
  }
  return owners;
}

/** The work that is not on its way out, as noun phrases. */
export function findStayingWork(work: readonly Work[], owners: Owners): string[] {
  const isLeaving = ({ metadata: { deletionTimestamp, ownerReferences = [] } }: Work, chain: string[]): boolean => {
    const hasLeft = ({ uid }: OwnerReference): boolean => {
      const owner = owners.get(uid);
      return owner ? !chain.includes(uid) && isLeaving(owner, [...chain, uid]) : owners.has(uid);
    };
    return Boolean(deletionTimestamp) || (ownerReferences.length > 0 && ownerReferences.every(hasLeft));
  };
  return work
    .filter((one) => !isLeaving(one, []))
    .map(({ kind, metadata }) => `${kind} ${quote(qualifiedName(metadata))}`)
    .sort();
}

/** Tells what uses a queue. Queues that ask at about the same time share one list of the cluster's pods. */
export class WorkFinder {
  private listing?: Promise<Map<string, Work[]>>;
  private expiresAt = 0;

  constructor(private readonly kube: Kube) {}

  async find(queues: readonly string[]): Promise<string[]> {
    if (!this.listing || performance.now() > this.expiresAt) {
      this.expiresAt = Infinity;
      this.listing = observeWork(this.kube).finally(() => (this.expiresAt = performance.now() + LIST_LIFETIME_MS));
    }
    const byQueue = await this.listing;
    const work = queues.flatMap((name) => byQueue.get(name) ?? []);
    return findStayingWork(work, await observeOwners(this.kube, work));
  }
}
