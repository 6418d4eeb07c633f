// The cluster that the hosts join, which need not be the one that holds the CR.
import type { Kube } from "../kubernetes/connect";
import { Unreachable } from "../kubernetes/errors";
import { NODE, qualifiedName } from "../kubernetes/objects";
import type { Context } from "../lifecycle/definition";
import { connectBySecret, connectInline } from "../nodes/cluster-secret";
import type { Node } from "../nodes/node";
import { founds, kubeconfigSecretOf } from "./hosts";
import type { Nodes } from "./plan";
import type { Ledger, PoolShape } from "./schema";

async function reach(
  context: Context<PoolShape>,
  recorded: Ledger["cluster"],
): Promise<{ kube: Kube; secret?: string }> {
  const { args, secrets, memory } = context;
  const name = recorded ? recorded.secret : kubeconfigSecretOf(args);
  if (name === undefined || memory.selfHosted) return { kube: context.kube };
  if (founds(args) && secrets.kubeconfig)
    return { kube: await connectInline(secrets.kubeconfig, "the state"), secret: name };

  const ref = { name, namespace: args.metadata.namespace };
  const kube = await connectBySecret(context, ref);
  if (kube) return { kube, secret: name };
  if (!recorded) return { kube: context.kube };
  throw new Unreachable(
    `The hosts belong to the cluster at ${recorded.server}, but the Secret ${qualifiedName(ref)} with its kubeconfig is gone. Restore it.`,
  );
}

/** The choice is made when the pool takes its first host, and holds for as long as it has one. */
export async function targetCluster(context: Context<PoolShape>, ledger: Ledger): Promise<Kube> {
  const recorded = Object.keys(ledger.hosts).length > 0 ? ledger.cluster : undefined;
  const { kube, secret } = await reach(context, recorded);
  const id = await kube.clusterId();
  if (recorded && recorded.id !== id) {
    throw new Unreachable(
      `The hosts belong to the cluster that was at ${recorded.server}, but the kubeconfig now leads to another one. Restore it.`,
    );
  }
  ledger.cluster = recorded ?? { id, server: kube.target.server, secret };
  return kube;
}

export async function listNodes(kube: Kube): Promise<Nodes> {
  return new Map((await kube.list<Node>(NODE)).map((node) => [node.metadata.name, node]));
}
