// The objects that were applied and are no longer declared, and what would go with them.
import pLimit from "p-limit";
import type { Kube } from "../../../clients/kubernetes/client";
import { type Kind, type LiveObject, VOLUME_CLAIM } from "../../../clients/kubernetes/objects";
import { listOf } from "../../../common/text";
import type { ManifestRef } from "../schema";
import { resolveRef, type ServedKinds } from "./kinds";
import { type Located, mayDelete, readMetadata } from "./objects";
import { describeRef, groupOf, isCrd, isNamespace, keyOf, ON_DELETE } from "./parse";

export interface DroppedObject extends Located {
  uid: string;
  /** Otherwise it is left as it is. */
  isDeleted: boolean;
  /** What a delete would take with it, and nothing would bring back. */
  holds?: string;
}

export const REQUESTS_AT_ONCE = 8;

/** Kubernetes makes these by itself in any namespace, or they mean nothing once their pods are gone. */
const INCIDENTAL = /^(Event|Endpoints|Lease)\/|^ServiceAccount\/default$|^ConfigMap\/kube-root-ca\.crt$/;

async function listContents(
  kube: Kube,
  served: ServedKinds,
  ref: ManifestRef,
  uid: string,
): Promise<[Kind, LiveObject][]> {
  const limit = pLimit(REQUESTS_AT_ONCE);
  const list = async (kinds: Kind[], namespace?: string): Promise<[Kind, LiveObject][]> => {
    const listOne = async (kind: Kind): Promise<[Kind, LiveObject][]> =>
      (await kube.list(kind, { namespace, metadataOnly: true })).map((object) => [kind, object]);
    return (await Promise.all(kinds.map((kind) => limit(listOne, kind)))).flat();
  };
  if (isCrd(ref)) {
    const [plural, ...group] = ref.name.split(".");
    return list((await served.list(group.join("."))).filter((kind) => kind.plural === plural));
  }
  if (!isNamespace(ref)) {
    // A StatefulSet or a database's object may own its claims.
    const claims = await list([VOLUME_CLAIM], ref.namespace);
    return claims.filter(([, { metadata }]) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  }
  const contents = await list(
    (await served.list()).filter(({ namespaced }) => namespaced),
    ref.name,
  );
  // What has an owner goes with that, which is judged by itself.
  return contents.filter(
    ([{ kind }, { metadata }]) =>
      kind === VOLUME_CLAIM.kind || (!metadata.ownerReferences?.length && !INCIDENTAL.test(`${kind}/${metadata.name}`)),
  );
}

/** `declared` have to be resolved, where their kind is served. Those that are gone already are left out. */
export async function findDropped(
  kube: Kube,
  served: ServedKinds,
  inventory: ManifestRef[],
  declared: ManifestRef[],
): Promise<DroppedObject[]> {
  const kept = new Set(declared.map(keyOf));
  const limit = pLimit(REQUESTS_AT_ONCE);
  const locate = async (listed: ManifestRef): Promise<(Located & { live: LiveObject })[]> => {
    const kind = await served.findInAnyVersion(listed);
    const ref = kind && resolveRef(listed, kind);
    // One whose manifest names a version that is not served could not be resolved, and is still declared.
    const isKept = (other: ManifestRef): boolean =>
      kind !== undefined && keyOf(resolveRef(other, kind)) === keyOf(ref ?? listed);
    const live = ref && !declared.some(isKept) && (await readMetadata(kube, { kind, ref }));
    return live ? [{ kind, ref, live }] : [];
  };
  const candidates = inventory.filter((ref) => !kept.has(keyOf(ref)));
  const found = (await Promise.all(candidates.map((ref) => limit(locate, ref)))).flat();
  const deleted = new Set(found.filter(({ live }) => mayDelete(live)).map(({ live }) => live.metadata.uid));

  const describeLoss = async (ref: ManifestRef, uid: string): Promise<string | undefined> => {
    if (groupOf(ref) === "" && /^PersistentVolume(Claim)?$/.test(ref.kind)) return "a volume's data";
    const others = (await listContents(kube, served, ref, uid))
      .filter(([, { metadata }]) => !deleted.has(metadata.uid) && !metadata.deletionTimestamp)
      .map(([{ apiVersion, kind }, { metadata }]) => describeRef({ apiVersion, kind, ...metadata }));
    return listOf(others.sort(), "and", 5) || undefined;
  };
  const dropped = new Map<string, DroppedObject>();
  for (const { kind, ref, live } of found) {
    const { uid, annotations, deletionTimestamp } = live.metadata;
    const isDeleted = deleted.has(uid);
    const isGuarded = isDeleted && !deletionTimestamp && annotations?.[ON_DELETE] !== "delete";
    dropped.set(uid, { kind, ref, uid, isDeleted, holds: isGuarded ? await describeLoss(ref, uid) : undefined });
  }
  return [...dropped.values()];
}
