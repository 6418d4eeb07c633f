// The Secret in a management cluster through which other pools reach the cluster that this one created.
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import { qualifiedName, SECRET, type Secret, secretText } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import { kubeconfigSecretOf } from "../hosts";
import type { PoolOperation } from "../operation";

const POOL_ANNOTATION = `${KEY_PREFIX}kubeconfig-of`;

function secretRef({ args }: PoolOperation): { name: string; namespace?: string } {
  return { name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace };
}

const isOwn = ({ args }: PoolOperation, secret: Secret): boolean =>
  secret.metadata.annotations?.[POOL_ANNOTATION] === args.metadata.name;

/** Throws if the Secret exists and is not this pool's. */
export async function readOwnSecret(operation: PoolOperation): Promise<Secret | undefined> {
  const secret = await operation.context.kube.get<Secret>(SECRET, secretRef(operation));
  if (!secret || isOwn(operation, secret)) return secret;
  throw new FleetError(
    `spec.clusterName is ${quote(operation.args.spec.clusterName)}, but the Secret ${qualifiedName(secret.metadata)} holds another's ` +
      "kubeconfig. Choose another name, or remove controlPlane to join that cluster.",
  );
}

/** It has the form that Cluster API uses. */
export async function publishKubeconfig(operation: PoolOperation): Promise<void> {
  const { args, context } = operation;
  const existing = await readOwnSecret(operation);
  const kubeconfig = context.secrets.kubeconfig ?? "";
  if (existing && secretText(existing, "value") === kubeconfig) return;
  const metadata = {
    ...secretRef(operation),
    labels: { "cluster.x-k8s.io/cluster-name": args.spec.clusterName ?? "" },
    annotations: { [POOL_ANNOTATION]: args.metadata.name },
  };
  const data = { value: Buffer.from(kubeconfig).toString("base64") };
  await context.kube.apply(SECRET, { metadata, type: "cluster.x-k8s.io/secret", data });
}

export async function withdrawKubeconfig(operation: PoolOperation): Promise<void> {
  const secret = await operation.context.kube.get<Secret>(SECRET, secretRef(operation));
  if (secret && isOwn(operation, secret)) await operation.context.kube.delete(SECRET, secret.metadata);
}
