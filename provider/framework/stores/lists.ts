// The engine asks about one resource at a time, so in a large program one list answers for the rest of a kind.
import type { Kube } from "../../clients/kubernetes/client";
import { ignoring } from "../../clients/kubernetes/errors";
import { type Kind, type LiveObject, type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import { type Cache, cacheKey } from "../cache";

const READS_BEFORE_LISTING = 20;

interface Cluster {
  kube: Kube;
  cache: Cache;
}

interface Scope {
  /** Left out, all namespaces. */
  namespace?: string;
  metadataOnly?: boolean;
}

/**
 * The objects by qualified name, as they were when first listed. `undefined` while few were asked for, or if listing is
 * forbidden. It suits work that writes nothing. Confirm with a GET before calling anything gone.
 */
export async function listIfMany(
  { kube, cache }: Cluster,
  kind: Kind,
  ref: ObjectRef,
  scope: Scope,
): Promise<Map<string, LiveObject> | undefined> {
  const key = `${kind.plural} in ${scope.namespace}${scope.metadataOnly ? ", metadata only" : ""}`;
  const asked = await cache.get(cacheKey<Set<string>>(`names asked of ${key}`), () => new Set<string>());
  if (asked.add(qualifiedName(ref)).size <= READS_BEFORE_LISTING) return undefined;
  return cache.get(cacheKey<Map<string, LiveObject> | undefined>(`list of ${key}`), async () => {
    const objects = await kube.list(kind, scope).catch(ignoring(403));
    return objects && new Map(objects.map((object) => [qualifiedName(object.metadata), object]));
  });
}
