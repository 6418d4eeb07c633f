// Reading and writing one object of the manifests.
import { FIELD_MANAGER, KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError } from "../../../clients/kubernetes/errors";
import type { Kind, LiveObject } from "../../../clients/kubernetes/objects";
import { sameJson } from "../../../common/json";
import type { ManifestRef } from "../schema";
import { type DeclaredObject, isSecret, ON_DELETE } from "./parse";

const MANAGER = `${FIELD_MANAGER}-manifests`;
/** On an object that the manifests have created, and not merely written to. */
export const CREATED = `${KEY_PREFIX}created-from`;

export interface Located {
  kind: Kind;
  ref: ManifestRef;
}

/** Reads no Secret's data. */
export async function readMetadata(kube: Kube, { kind, ref }: Located): Promise<LiveObject | undefined> {
  const selection = { namespace: ref.namespace, fieldSelector: `metadata.name=${ref.name.replace(/[\\,=]/g, "\\$&")}` };
  return (await kube.list(kind, { ...selection, metadataOnly: true }))[0];
}

/** The server's refusal of a Secret may quote its values, so only its status is passed on. */
export async function applyObject(
  kube: Kube,
  { kind, ref }: Located,
  object: DeclaredObject,
  { live, dryRun }: { live: LiveObject | undefined; dryRun?: boolean },
): Promise<LiveObject> {
  const isOwn = !live || live.metadata.annotations?.[CREATED] !== undefined;
  const annotations = { ...object.metadata.annotations, [CREATED]: isOwn ? "controlPlane.manifests" : undefined };
  const metadata = { ...object.metadata, namespace: ref.namespace, annotations };
  const manifest = {
    ...object,
    metadata: isOwn || object.metadata.annotations ? metadata : { ...metadata, annotations: undefined },
  };
  return kube.apply(kind, manifest as DeclaredObject, { manager: MANAGER, dryRun }).catch((error: unknown) => {
    if (!(error instanceof ApiError) || error.missingKind === "namespaces") throw error;
    // The server calls it its own fault when an object does not fit the schema.
    const status = error.message.includes("failed to create typed patch object") ? 400 : error.status;
    if (!isSecret(ref)) throw new ApiError(error.message, status);
    const reasons = [...new Set(error.causes.flatMap(({ reason }) => reason ?? []))].join(", ");
    const message = `The cluster refuses it with status ${status}${reasons && ` (${reasons})`}. Its words are left out, since they may quote a value.`;
    throw new ApiError(message, status);
  });
}

/** Whether an apply that gives `applied` would leave `live` as it is. */
export function isUnchanged(live: LiveObject, applied: LiveObject): boolean {
  const content = ({ metadata, ...object }: LiveObject): object => ({
    ...object,
    status: undefined,
    metadata: { ...metadata, managedFields: undefined, resourceVersion: undefined, generation: undefined },
  });
  return sameJson(content(live), content(applied));
}

/** It is not if it was there before the manifests were, or if another tool now declares it too. */
export function mayDelete({ metadata: { annotations = {}, managedFields = [] } }: LiveObject): boolean {
  const isShared = managedFields.some(
    ({ manager, operation, subresource }) =>
      manager !== MANAGER && !subresource && (operation === "Apply" || manager === "helm"),
  );
  return CREATED in annotations && !isShared && annotations[ON_DELETE] !== "release";
}
