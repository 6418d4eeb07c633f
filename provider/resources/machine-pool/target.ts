// The cluster that the hosts join, which need not be the one that holds the CR.
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { Unreachable } from "../../clients/kubernetes/errors";
import { NODE, qualifiedName } from "../../clients/kubernetes/objects";
import { rethrowUnlessDeleteUnreachable } from "../../framework/stores/clusters";
import type { Context, Live } from "../../framework/definition";
import { connectBySecret, connectInline } from "../../clients/kubernetes/nodes/cluster-secret";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { findClusterConfiguration } from "./control-plane/configuration";
import { founds, hostsOf, kubeconfigSecretOf } from "./hosts";
import { ledgerOn } from "./ledger";
import type { Nodes } from "./plan";
import { type Args, type Ledger, MACHINE_POOL, type PoolShape } from "./schema";

/** Whether a cluster goes by this name: for kubeadm, or for the master pool that runs it. */
export async function hasClusterName(kube: Kube, name: string | undefined): Promise<boolean> {
  if ((await findClusterConfiguration(kube))?.clusterName === name) return true;
  const id = await kube.clusterId();
  return (await kube.list<Live<PoolShape>>(MACHINE_POOL)).some(
    (pool) => pool.spec?.role === "master" && pool.spec.clusterName === name && ledgerOn(pool)?.cluster?.id === id,
  );
}

/** A pool that has chosen its cluster needs no proof of the name until it takes its first host. */
export function needsProof(args: Args, ledger: Ledger | undefined): boolean {
  return Object.keys(ledger?.hosts ?? {}).length === 0 && (!ledger?.cluster || hostsOf(args).length > 0);
}

export function describeUnknownCluster(args: Args): string {
  const secret = qualifiedName({ name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace });
  return (
    `spec.clusterName is ${quote(args.spec.clusterName)}, but there is no Secret ${secret}, and that is not this ` +
    "cluster's name. Correct it, add the Secret, or remove the field to join this cluster."
  );
}

export const IN_A_SECRET = "The cluster's kubeconfig is in a Secret, which only the deployment reads.";

async function reach(
  context: Context<PoolShape>,
  ledger: Ledger,
  recorded: Ledger["cluster"],
): Promise<{ kube: Kube; secret?: string }> {
  const { args, secrets, memory } = context;
  const name = recorded ? recorded.secret : kubeconfigSecretOf(args);
  const here = { kube: context.kube };
  if (name === undefined || memory.selfHosted || recorded?.id === (await here.kube.clusterId())) return here;
  if (founds(args) && secrets.kubeconfig)
    return { kube: await connectInline(secrets.kubeconfig, "the state"), secret: name };
  if (context.preview) throw new Unreachable(IN_A_SECRET);

  const ref = { name, namespace: args.metadata.namespace };
  const kube = await connectBySecret(context, ref);
  if (kube) return { kube, secret: name };
  if (recorded) {
    throw new Unreachable(
      `The hosts belong to the cluster at ${recorded.server}, but the Secret ${qualifiedName(ref)} with its kubeconfig is gone. Restore it.`,
    );
  }
  if (!needsProof(args, ledger) || (await hasClusterName(here.kube, args.spec.clusterName))) return here;
  throw new FleetError(describeUnknownCluster(args));
}

/** The choice is made when the pool takes its first host, and holds for as long as it has one. */
export async function targetCluster(context: Context<PoolShape>, ledger: Ledger): Promise<Kube> {
  const recorded = Object.keys(ledger.hosts).length > 0 ? ledger.cluster : undefined;
  const { kube, secret } = await reach(context, ledger, recorded);
  const id = await kube.clusterId();
  if (recorded && recorded.id !== id) {
    throw new Unreachable(
      `The hosts belong to the cluster that was at ${recorded.server}, but the kubeconfig now leads to another one. Restore it.`,
    );
  }
  ledger.cluster = { id, server: kube.target.server, ...recorded, secret };
  return kube;
}

/** The hosts' cluster, or `undefined` if it does not answer and `deleteUnreachable` lets it go. */
export async function clusterOrNone(context: Context<PoolShape>, ledger: Ledger): Promise<Kube | undefined> {
  try {
    return await targetCluster(context, ledger);
  } catch (error) {
    if (context.preview) throw error;
    rethrowUnlessDeleteUnreachable(error, context.args, context.log);
    return undefined;
  }
}

export async function listNodes(kube: Kube): Promise<Nodes> {
  return new Map((await kube.list<Node>(NODE)).map((node) => [node.metadata.name, node]));
}
