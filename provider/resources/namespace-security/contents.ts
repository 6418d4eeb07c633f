// What a namespace holds, and which of it a delete would lose.
import { listOf, quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import { CONFIG_MAP, type Kind, type LiveObject, type OwnerReference, SECRET } from "../../clients/kubernetes/objects";
import { VOLUME_CLAIM, WORKLOADS } from "./kinds";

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

/** The metadata of all that can keep a namespace in use. A preview may list neither Secrets nor ConfigMaps. */
export function observeContents(kube: Kube, namespace: string, preview: boolean): Promise<LiveObject[]> {
  const kinds = [VOLUME_CLAIM, ...WORKLOADS, ...(preview ? [] : [SECRET, CONFIG_MAP])];
  return listKinds(kube, kinds, { namespace, metadataOnly: true });
}

export function describeContent({ kind, metadata }: LiveObject): string {
  return `${kind} ${quote(metadata.name)}`;
}

/** The owner that is itself listed and judged, or else is gone and takes this object with it. */
export function findOwningWorkload({ metadata }: LiveObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) =>
    WORKLOADS.some(({ apiVersion, kind }) => owner.apiVersion === apiVersion && owner.kind === kind),
  );
}

function isPutThereForUsers({ kind, metadata }: LiveObject): boolean {
  const { name, annotations = {}, managedFields = [] } = metadata;
  if (kind === CONFIG_MAP.kind) return PUBLISHED_CONFIG_MAPS.includes(name);
  if (kind !== SECRET.kind) return false;
  const isOurs = managedFields.length > 0 && managedFields.every(({ manager }) => manager === FIELD_MANAGER);
  return isOurs || SERVICE_ACCOUNT_ANNOTATIONS.some((key) => key in annotations);
}

/** Pure: what keeps a namespace in use, as noun phrases. An owner stands for all that it owns. */
export function findContentsInUse(contents: LiveObject[], { deleteVolumes }: { deleteVolumes?: boolean }): string[] {
  const lost = contents.filter(
    (object) => !object.metadata.deletionTimestamp && !findOwningWorkload(object) && !isPutThereForUsers(object),
  );
  const others = lost.filter(({ kind }) => kind !== VOLUME_CLAIM.kind).map(describeContent);
  const claims = lost.filter(({ kind }) => kind === VOLUME_CLAIM.kind).map(({ metadata }) => quote(metadata.name));
  if (deleteVolumes || claims.length === 0) return others;
  return [`${VOLUME_CLAIM.kind} ${listOf(claims, "and", 6)} (deleteVolumes: true gives up claims)`, ...others];
}
