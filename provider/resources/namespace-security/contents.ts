// What a namespace holds, and which of it a delete would lose.
import type { Kube } from "../../clients/kubernetes/client";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import {
  CONFIG_MAP,
  type Kind,
  type LiveObject,
  type OwnerReference,
  SECRET,
  VOLUME_CLAIM,
} from "../../clients/kubernetes/objects";
import type { Effect } from "../../framework/effects";
import { FLEET_KINDS, WORKLOADS } from "./kinds";

/** The certificates that Kubernetes, OpenShift and Istio publish in every namespace. */
const PUBLISHED_CONFIG_MAPS = ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"];
/** These annotate the tokens and pull secrets that the cluster issues to a service account. */
const SERVICE_ACCOUNT_ANNOTATIONS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

/** The objects of several kinds, each with its `kind`, which the items of a list lack. */
export async function listKinds<T extends LiveObject>(
  kube: Kube,
  kinds: Kind[],
  options: { namespace: string; metadataOnly?: boolean },
): Promise<T[]> {
  const lists = kinds.map(async (kind) =>
    (await kube.list<T>(kind, options)).map((object) => ({ ...object, kind: kind.kind })),
  );
  return (await Promise.all(lists)).flat();
}

/** The metadata of all that can keep a namespace in use. `skipSecrets` leaves out ConfigMaps too. */
export function observeContents(
  kube: Kube,
  namespace: string,
  { skipSecrets }: { skipSecrets: boolean },
): Promise<LiveObject[]> {
  const kinds = [VOLUME_CLAIM, ...WORKLOADS, ...FLEET_KINDS, ...(skipSecrets ? [] : [SECRET, CONFIG_MAP])];
  return listKinds(kube, kinds, { namespace, metadataOnly: true });
}

/** The owner that is itself listed and judged, or else is gone and takes this object with it. */
export function findOwningWorkload({ metadata }: LiveObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) =>
    WORKLOADS.some(({ apiVersion, kind }) => owner.apiVersion === apiVersion && owner.kind === kind),
  );
}

/** Whether the cluster or this package put the object there, so that nobody loses anything with it. */
function isGenerated({ kind, metadata }: LiveObject): boolean {
  const { name, annotations = {}, managedFields = [] } = metadata;
  if (kind === CONFIG_MAP.kind) return PUBLISHED_CONFIG_MAPS.includes(name);
  if (kind !== SECRET.kind) return false;
  const isOurs = managedFields.length > 0 && managedFields.every(({ manager }) => manager === FIELD_MANAGER);
  return isOurs || SERVICE_ACCOUNT_ANNOTATIONS.some((key) => key in annotations);
}

/** Pure. What is deleted with a namespace. A workload stands for all that it owns. */
export function listLostContents(contents: LiveObject[], { deleteVolumes }: { deleteVolumes?: boolean }): Effect[] {
  return contents
    .filter((object) => !object.metadata.deletionTimestamp && !findOwningWorkload(object) && !isGenerated(object))
    .map(({ kind, metadata: { name } }): Effect => {
      if (kind !== VOLUME_CLAIM.kind) return { verb: "delete", target: { kind, name }, loss: true };
      const detail = deleteVolumes ? undefined : "deleteVolumes: true gives it up";
      return { verb: "delete", target: { kind, name, detail }, loss: !deleteVolumes };
    });
}
