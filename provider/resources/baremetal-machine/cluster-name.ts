// Direct mode joins hosts to the cluster that holds their objects, so a pool must not name another.
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus, Unreachable } from "../../clients/kubernetes/errors";
import { type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import { connectBySecret } from "../../clients/kubernetes/nodes/cluster-secret";
import { caCertHashes, discover } from "../../clients/kubernetes/nodes/discovery";
import type { ReadContext } from "../../framework/hooks";

type Context = Pick<ReadContext<unknown>, "kube" | "redactor">;

interface NamedPool {
  metadata: ObjectRef;
  spec?: { clusterName?: string };
}

function kubeconfigSecretOf({ metadata, spec }: NamedPool): ObjectRef {
  return { name: `${spec?.clusterName}-kubeconfig`, namespace: metadata.namespace };
}

/** The cluster that Cluster API's Secret for a pool's `clusterName` leads to, if there is such a Secret. */
export function connectToNamedCluster(context: Context, pool: NamedPool): Promise<Kube | undefined> {
  return connectBySecret(context, kubeconfigSecretOf(pool));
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

/** Says so if `clusterName` names another cluster. It reads a Secret, so a preview may not call it. */
export async function findClusterNameProblem(context: Context, pool: NamedPool): Promise<string | undefined> {
  const named = await connectToNamedCluster(context, pool);
  if (!named || (await isSameCluster(context.kube, named))) return undefined;
  return (
    `spec.clusterName of the pool ${quote(pool.metadata.name)} is ${quote(pool.spec?.clusterName)}, and the Secret ` +
    `${qualifiedName(kubeconfigSecretOf(pool))} leads to another cluster, at ${named.target.server}. Direct mode joins hosts ` +
    "to the cluster that holds them, so set clusterName to this cluster's name."
  );
}
