// Direct mode joins hosts to the cluster that holds their objects, so a pool must not name another.
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus, Unreachable } from "../../clients/kubernetes/errors";
import { type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import { connectBySecret } from "../../clients/kubernetes/nodes/cluster-secret";
import { caCertHashes, discover } from "../../clients/kubernetes/nodes/discovery";

interface Caller {
  kube: Kube;
  conceal(secret: string): void;
}

interface NamedPool {
  metadata: ObjectRef;
  spec?: { clusterName?: string };
}

function secretOf({ metadata, spec }: NamedPool): ObjectRef {
  return { name: `${spec?.clusterName}-kubeconfig`, namespace: metadata.namespace };
}

/** The cluster that Cluster API's Secret for a pool's `clusterName` leads to, if there is such a Secret. */
export function connectToNamedCluster(caller: Caller, pool: NamedPool): Promise<Kube | undefined> {
  return connectBySecret(caller, secretOf(pool));
}

/** A Secret may hold an address that only hosts reach, or an expired login. Its certificate authority then decides. */
async function isSameCluster(kube: Kube, other: Kube): Promise<boolean> {
  const id = await kube.clusterId();
  try {
    return (await other.clusterId()) === id;
  } catch (error) {
    if (!(error instanceof Unreachable) && !hasStatus(error, 403)) throw error;
    const bundle = other.target.cluster["certificate-authority-data"];
    if (typeof bundle !== "string") return false;
    const own = (await discover(kube)).caCertHashes;
    return caCertHashes(Buffer.from(bundle, "base64").toString()).some((hash) => own.includes(hash));
  }
}

/** Reads a Secret, so a preview may not call it. */
export async function assertNamesThisCluster(caller: Caller, pool: NamedPool): Promise<void> {
  const named = await connectToNamedCluster(caller, pool);
  if (!named || (await isSameCluster(caller.kube, named))) return;
  throw new FleetError(
    `spec.clusterName of the pool ${quote(pool.metadata.name)} is ${quote(pool.spec?.clusterName)}, and the Secret ` +
      `${qualifiedName(secretOf(pool))} leads to another cluster, at ${named.target.server}. Direct mode joins hosts ` +
      "to the cluster that holds them, so set clusterName to this cluster's name.",
  );
}
