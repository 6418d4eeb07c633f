import { FleetError } from "../../../common/errors";
import type { JsonObject } from "../../../common/json";
import type { Kube } from "../../../clients/kubernetes/client";
import { findClusterConfiguration } from "../../../clients/kubernetes/nodes/control-plane";
import { KUBE_SYSTEM, type Secret, SECRET, secretText } from "../../../clients/kubernetes/objects";

export async function readClusterConfiguration(kube: Kube): Promise<JsonObject> {
  const configuration = await findClusterConfiguration(kube);
  if (configuration) return configuration;
  throw new FleetError(
    `The cluster at ${kube.target.server} was not made by kubeadm, so it cannot take masters. Use spec.role "node".`,
  );
}

/** The version that the control plane has, or is being upgraded to. One API server's answer may be a master behind. */
export async function readControlPlaneVersion(kube: Kube): Promise<string> {
  return String((await readClusterConfiguration(kube)).kubernetesVersion);
}

/** For the tokens that kubeadm makes by itself, which carry no label of ours. */
export async function revokeTokensDescribedAs(kube: Kube, description: string): Promise<void> {
  const tokens = await kube.list<Secret>(SECRET, {
    namespace: KUBE_SYSTEM,
    fieldSelector: "type=bootstrap.kubernetes.io/token",
  });
  const matching = tokens.filter((token) => secretText(token, "description") === description);
  await Promise.all(matching.map((token) => kube.delete(SECRET, token.metadata)));
}
