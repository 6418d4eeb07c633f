// Reading and installing the CRD of a resource class.
import type { Kube } from "../../clients/kubernetes/client";
import { findCondition } from "../../clients/kubernetes/conditions";
import { ignoring } from "../../clients/kubernetes/errors";
import { CRD, crdName } from "../../clients/kubernetes/objects";
import { type Deadline, type NotYet, notYet, TimedOut, waitFor } from "../../common/wait";
import { type Cache, type CacheKey, cacheKey } from "../cache";
import { type CrdSource, generateCrd, type LiveCrd } from "../schema/crd";
import { withNewFields } from "../schema/crd-fields";

/** How long a namespace or a CRD that is being created beside a resource is waited for. */
export const PREREQUISITE_TIMEOUT_MS = 20_000;

interface Cluster {
  kube: Kube;
  cache: Cache;
}

const keyOf = ({ kind }: CrdSource): CacheKey<LiveCrd | undefined> => cacheKey(`crd ${crdName(kind)}`);

const isEstablished = (crd?: LiveCrd): crd is LiveCrd =>
  findCondition(crd?.status?.conditions ?? undefined, "Established")?.status === "True";

export function describeMissingCrd({ kind }: CrdSource): string {
  return (
    `The cluster has no CRD ${crdName(kind)}. Set cluster.installCrds to true, install the operator's, ` +
    "or, if this program installs it, name that resource in dependsOn."
  );
}

export function readCrd({ kube, cache }: Cluster, source: CrdSource): Promise<LiveCrd | undefined> {
  return cache.get(keyOf(source), () => kube.get<LiveCrd>(CRD, { name: crdName(source.kind) }));
}

export function rereadCrd(cluster: Cluster, source: CrdSource): Promise<LiveCrd | undefined> {
  cluster.cache.forget(keyOf(source));
  return readCrd(cluster, source);
}

/** Credentials that may not update a CRD go on with it as it is, which fails only an object that needs a new field. */
async function upgradeCrd(cluster: Cluster, source: CrdSource, seen: LiveCrd): Promise<LiveCrd> {
  const { kube, cache } = cluster;
  const { name } = seen.metadata;
  const upgraded = await cache.get(cacheKey<LiveCrd | undefined>(`crd ${name} upgraded`), async () => {
    if (!withNewFields(seen, source)) return undefined;
    await kube.update<LiveCrd>(CRD, { name }, (crd) => withNewFields(crd, source)).catch(ignoring(403));
    return rereadCrd(cluster, source);
  });
  return upgraded ?? seen;
}

/** Returns the CRD once it is served. If `install` allows it, ours is created, or given the fields that it lacks. */
export async function ensureCrd(
  cluster: Cluster,
  source: CrdSource,
  install: boolean,
  deadline: Deadline,
): Promise<LiveCrd> {
  const seen = await readCrd(cluster, source);
  if (isEstablished(seen)) return install ? upgradeCrd(cluster, source, seen) : seen;

  const { kube, cache } = cluster;
  const name = crdName(source.kind);
  return cache.get(cacheKey<LiveCrd>(`crd ${name} ${install ? "installed" : "awaited"}`), async () => {
    if (install) await kube.create(CRD, generateCrd(source)).catch(ignoring(409));
    const appears = deadline.within(PREREQUISITE_TIMEOUT_MS);
    const probe = async (): Promise<LiveCrd | NotYet> => {
      const crd = await kube.get<LiveCrd>(CRD, { name });
      if (!crd && appears.remainingMs === 0) throw new TimedOut(describeMissingCrd(source));
      return isEstablished(crd) ? crd : notYet(crd ? "it is not established" : "it does not exist");
    };
    const crd = await waitFor(`the CRD ${name}`, probe, { deadline });
    cache.forget(keyOf(source));
    return crd;
  });
}
