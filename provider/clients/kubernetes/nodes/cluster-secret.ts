// The Secret `<clusterName>-kubeconfig`, in which Cluster API keeps a cluster's kubeconfig.
import { FleetError } from "../../../common/errors";
import { connect, type Kube } from "../connect";
import { type ObjectRef, qualifiedName, SECRET, type Secret, secretText } from "../objects";
import { isKubeconfigPath } from "../connection";

const LOCAL_ACCESS_FIELDS = [
  "exec",
  "auth-provider",
  "tokenFile",
  "client-key",
  "client-certificate",
  "certificate-authority",
];

/** Takes only embedded credentials: whoever can write a Secret must not get to run a program, or read a file, here. */
export async function connectEmbedded(kubeconfig: string, origin: string): Promise<Kube> {
  if (isKubeconfigPath(kubeconfig)) throw new FleetError(`${origin} does not hold a kubeconfig. Put one there.`);
  const kube = await connect({ kubeconfig });
  const field = LOCAL_ACCESS_FIELDS.find((name) => name in kube.target.user || name in kube.target.cluster);
  if (!field) return kube;
  throw new FleetError(
    `The kubeconfig in ${origin} has "${field}", which would run a program or read a file here. Embed its certificates or token.`,
  );
}

/** The cluster that a Secret leads to, or `undefined` if there is no such Secret. */
export async function connectBySecret(
  context: { kube: Kube; redactor: { add(secret: string): void } },
  ref: ObjectRef,
): Promise<Kube | undefined> {
  const secret = await context.kube.get<Secret>(SECRET, ref);
  if (!secret) return undefined;
  const kubeconfig = secretText(secret, "value") ?? secretText(secret, "kubeconfig") ?? "";
  context.redactor.add(kubeconfig);
  return connectEmbedded(kubeconfig, `the key "value" of the Secret ${qualifiedName(ref)}`);
}
