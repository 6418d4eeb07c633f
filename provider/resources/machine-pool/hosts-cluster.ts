// The cluster that the hosts join, which need not be the one that holds the CR.
import type { Kube } from "../../clients/kubernetes/client";
import { ignoring, Unreachable } from "../../clients/kubernetes/errors";
import { connectBySecret, connectEmbedded } from "../../clients/kubernetes/nodes/cluster-secret";
import { findClusterConfiguration } from "../../clients/kubernetes/nodes/control-plane";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { NODE, qualifiedName, SECRET } from "../../clients/kubernetes/objects";
import type { Restore } from "../../clients/kubernetes/restore";
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { rethrowUnlessDeleteUnreachable } from "../../framework/stores/clusters";
import type { Live } from "../../framework/types";
import type { PoolReadContext } from "./context";
import { hostsOf, initializesCluster, kubeconfigSecretOf } from "./hosts";
import type { Nodes } from "./members";
import { membershipOn } from "./membership";
import { MACHINE_POOL, type PoolArgs, type PoolMembership, type PoolTypes } from "./schema";

export interface HostsCluster {
  kube: Kube;
  /** What the membership keeps of it. */
  record: NonNullable<PoolMembership["cluster"]>;
}

/** Only a Secret leads to the hosts' cluster, and it may not be read now. */
export class KubeconfigInSecret extends Unreachable {
  constructor() {
    super("The cluster's kubeconfig is in a Secret, which only the deployment reads.");
  }
}

/** `spec.clusterName` has no Secret, and is not the name of the cluster that holds the pool. */
export class UnknownClusterName extends FleetError {
  constructor(args: PoolArgs) {
    const secret = qualifiedName({ name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace });
    super(
      `spec.clusterName is ${quote(args.spec.clusterName)}, but there is no Secret ${secret}, and that is not this ` +
        "cluster's name. Correct it, add the Secret, or remove the field to join this cluster.",
    );
  }
}

/** Whether a cluster goes by this name: for kubeadm, or for the master pool that runs it. */
async function hasClusterName(kube: Kube, name: string | undefined): Promise<boolean> {
  if ((await findClusterConfiguration(kube))?.clusterName === name) return true;
  const id = await kube.clusterId();
  return (await kube.list<Live<PoolTypes>>(MACHINE_POOL)).some(
    (pool) => pool.spec?.role === "master" && pool.spec.clusterName === name && membershipOn(pool)?.cluster?.id === id,
  );
}

/** Reads no Secret's data. It is also true where the role may not ask. */
export async function mayHaveKubeconfigSecret({ kube, request: { args } }: PoolReadContext): Promise<boolean> {
  const [name, namespace] = [kubeconfigSecretOf(args), args.metadata.namespace];
  if (!name) return false;
  const selection = { namespace, fieldSelector: `metadata.name=${name}`, metadataOnly: true };
  return (await kube.list(SECRET, selection).catch(ignoring(403)))?.length !== 0;
}

async function connect(
  context: PoolReadContext,
  membership: PoolMembership,
  recorded: PoolMembership["cluster"],
): Promise<{ kube: Kube; secret?: string }> {
  const { kube, secrets, stage } = context;
  const { args, privateState } = context.request;
  const name = recorded ? recorded.secret : kubeconfigSecretOf(args);
  if (name === undefined || privateState.selfHosted || recorded?.id === (await kube.clusterId())) return { kube };
  if (initializesCluster(args) && secrets.kubeconfig) {
    return { kube: await connectEmbedded(secrets.kubeconfig, "the state"), secret: name };
  }

  if (stage === "preview" && (recorded || (await mayHaveKubeconfigSecret(context)))) throw new KubeconfigInSecret();
  const ref = { name, namespace: args.metadata.namespace };
  const other = stage === "preview" ? undefined : await connectBySecret(context, ref);
  if (other) return { kube: other, secret: name };
  if (recorded) {
    throw new Unreachable(
      `The hosts belong to the cluster at ${recorded.server}, but the Secret ${qualifiedName(ref)} with its kubeconfig is gone. Restore it.`,
    );
  }
  // An empty pool that is deployed already has to prove the name only when it takes its first host.
  const needsProof = Object.keys(membership.hosts).length === 0 && (!membership.cluster || hostsOf(args).length > 0);
  if (!needsProof || (await hasClusterName(kube, args.spec.clusterName))) return { kube };
  throw new UnknownClusterName(args);
}

/** The choice is made when the pool takes its first host, and holds for as long as it has one. */
export async function findHostsCluster(context: PoolReadContext, membership: PoolMembership): Promise<HostsCluster> {
  const recorded = Object.keys(membership.hosts).length > 0 ? membership.cluster : undefined;
  const { kube, secret } = await connect(context, membership, recorded);
  const id = await kube.clusterId();
  if (recorded && recorded.id !== id) {
    throw new Unreachable(
      `The hosts belong to the cluster that was at ${recorded.server}, but the kubeconfig now leads to another one. Restore it.`,
    );
  }
  const restore = membership.cluster?.id === id ? membership.cluster.restore : await kube.lastRestore();
  return { kube, record: { id, server: kube.target.server, ...recorded, secret, restore } };
}

/** A restore that has taken the Nodes back to before the pool's record of them. */
export async function findNewRestore({ kube, record }: HostsCluster): Promise<Restore | undefined> {
  const restore = await kube.lastRestore();
  return restore?.at === record.restore?.at ? undefined : restore;
}

/** The same, or `undefined` if the cluster does not answer and `deleteUnreachable` gives it up. */
export function findHostsClusterUnlessGone(
  context: PoolReadContext,
  membership: PoolMembership,
): Promise<HostsCluster | undefined> {
  return findHostsCluster(context, membership).catch((error: unknown) => {
    if (context.stage === "preview") throw error;
    rethrowUnlessDeleteUnreachable(error, context.request.args, context.log);
    return undefined;
  });
}

export async function listNodes(kube: Kube): Promise<Nodes> {
  return new Map((await kube.list<Node>(NODE)).map((node) => [node.metadata.name, node]));
}
