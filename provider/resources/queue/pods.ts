// The pods that keep a queue in use. The scheduler never reclaims from a pod whose queue is gone.
import { POD_GROUP, POD_GROUP_ANNOTATION, QUEUE_LABEL } from "../../clients/kubernetes/kai";
import { isEmpty } from "../../common/json";
import type { Kube } from "../../clients/kubernetes/client";
import { ignoring } from "../../clients/kubernetes/errors";
import {
  CRON_JOB,
  DAEMON_SET,
  DEPLOYMENT,
  JOB,
  type LiveObject,
  type OwnerReference,
  POD,
  POD_NOT_ENDED,
  qualifiedName,
  REPLICA_SET,
  STATEFUL_SET,
} from "../../clients/kubernetes/objects";
import { cacheKey } from "../../framework/cache";
import type { Effect, Target } from "../../framework/effects";
import type { ReadContext } from "../../framework/hooks";
import type { PodGroup } from "./status";

/** How long one list of all pods serves the queues of a run. */
const LIST_LIFETIME_MS = 1000;

const OWNER_KINDS = [POD, CRON_JOB, JOB, DAEMON_SET, DEPLOYMENT, REPLICA_SET, STATEFUL_SET];

type ObjectMeta = Pick<LiveObject, "kind" | "metadata">;

/** By UID, with `undefined` for one that is gone. An owner that could not be asked for has no entry. */
type Owners = ReadonlyMap<string, ObjectMeta | undefined>;

export function reportsPods({ status }: PodGroup): boolean {
  const { requested, allocated } = status?.resourcesStatus ?? {};
  return !isEmpty({ ...requested, ...allocated });
}

/**
 * A pod is in the queue of its PodGroup, whatever its label says. Until it has one, it is in that of its label.
 * A PodGroup that reports pods of which none is to be seen stands in for them.
 */
export function groupPodsByQueue(
  pods: readonly ObjectMeta[],
  podGroups: readonly PodGroup[],
): Map<string, ObjectMeta[]> {
  const byQueue = new Map<string, ObjectMeta[]>();
  const add = (queue: string | undefined, pod: ObjectMeta): void => {
    if (queue) (byQueue.get(queue) ?? byQueue.set(queue, []).get(queue))?.push(pod);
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

/** The pods that have not ended. */
export async function listPodsByQueue(kube: Kube): Promise<Map<string, ObjectMeta[]>> {
  const [pods, podGroups] = await Promise.all([
    kube.list(POD, { fieldSelector: POD_NOT_ENDED, metadataOnly: true }),
    kube.list<PodGroup>(POD_GROUP),
  ]);
  return groupPodsByQueue(pods, podGroups);
}

/** The owners of the pods and theirs, as far as they are of Kubernetes' own kinds and may be listed. */
async function observeOwners(kube: Kube, pods: readonly ObjectMeta[]): Promise<Owners> {
  const owners = new Map<string, ObjectMeta | undefined>();
  const lists = new Map<string, ObjectMeta[] | undefined>();
  const dependents = new Set(pods);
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

/** Leaves out those that are being deleted, or all of whose owners are. */
export function findRemainingPods(pods: readonly ObjectMeta[], owners: Owners): Target[] {
  const isTerminating = (
    { metadata: { deletionTimestamp, ownerReferences = [] } }: ObjectMeta,
    chain: string[],
  ): boolean => {
    const isGoing = ({ uid }: OwnerReference): boolean => {
      const owner = owners.get(uid);
      return owner ? !chain.includes(uid) && isTerminating(owner, [...chain, uid]) : owners.has(uid);
    };
    return Boolean(deletionTimestamp) || (ownerReferences.length > 0 && ownerReferences.every(isGoing));
  };
  return pods
    .filter((one) => !isTerminating(one, []))
    .map(({ kind, metadata }) => ({ kind, name: qualifiedName(metadata) }))
    .sort((a, b) => a.kind.localeCompare(b.kind) || a.name.localeCompare(b.name));
}

/** Lists the cluster's pods that have not ended. Queues that ask at about the same time share one list, unless it fails. */
class PodLister {
  private listing?: Promise<Map<string, ObjectMeta[]>>;
  private expiresAt = 0;

  list(kube: Kube): Promise<Map<string, ObjectMeta[]>> {
    if (!this.listing || performance.now() > this.expiresAt) {
      this.expiresAt = Infinity;
      this.listing = listPodsByQueue(kube);
      this.listing.then(
        () => (this.expiresAt = performance.now() + LIST_LIFETIME_MS),
        () => (this.listing = undefined),
      );
    }
    return this.listing;
  }
}

const POD_LISTER = cacheKey<PodLister>("pods by queue");

/** The pods that keep these queues in use. */
export async function observePods({ kube, cache }: ReadContext<unknown>, queues: readonly string[]): Promise<Target[]> {
  const byQueue = await (await cache.get(POD_LISTER, () => new PodLister())).list(kube);
  const pods = queues.flatMap((name) => byQueue.get(name) ?? []);
  return findRemainingPods(pods, await observeOwners(kube, pods));
}

export function orphanPod(target: Target): Effect {
  return { verb: "orphan", target, loss: true };
}
