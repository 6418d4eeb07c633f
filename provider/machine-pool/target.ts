// The cluster that the hosts join, which need not be the one that holds the CR.
import { FleetError } from "../common/errors";
import { connect, type Kube } from "../kubernetes/connect";
import { Unreachable } from "../kubernetes/errors";
import { NODE, qualifiedName, SECRET, type Secret, secretText } from "../kubernetes/objects";
import { isKubeconfigPath } from "../kubernetes/source";
import type { Context } from "../lifecycle/definition";
import type { Node } from "../nodes/node";
import { founds, kubeconfigSecretOf } from "./hosts";
import type { Nodes } from "./plan";
import type { Ledger, PoolShape } from "./schema";

const REACHES_OUTSIDE = [
  "exec",
  "auth-provider",
  "tokenFile",
  "client-key",
  "client-certificate",
  "certificate-authority",
];

/** Whoever can write a Secret must not get to run a program, or read a file, where Pulumi runs. */
export async function connectInline(kubeconfig: string, origin: string): Promise<Kube> {
  if (isKubeconfigPath(kubeconfig)) throw new FleetError(`${origin} does not hold a kubeconfig. Put one there.`);
  const kube = await connect({ kubeconfig });
  const field = REACHES_OUTSIDE.find((name) => kube.target.user[name] ?? kube.target.cluster[name]);
  if (!field) return kube;
  throw new FleetError(
    `The kubeconfig in ${origin} has "${field}", which would run a program or read a file here. Embed its certificates or token.`,
  );
}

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
  const secret = await context.kube.get<Secret>(SECRET, ref);
  if (secret) {
    const kubeconfig = secretText(secret, "value") ?? secretText(secret, "kubeconfig") ?? "";
    context.conceal(kubeconfig);
    return {
      kube: await connectInline(kubeconfig, `the key "value" of the Secret ${qualifiedName(ref)}`),
      secret: name,
    };
  }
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
