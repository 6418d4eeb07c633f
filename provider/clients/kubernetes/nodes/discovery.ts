import { createHash, X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { FleetError } from "../../../common/errors";
import { valueAt } from "../../../common/json";
import { notYet, waitFor, type WaitOptions } from "../../../common/wait";
import type { Kube } from "../client";
import { CONFIG_MAP, type ConfigMap } from "../objects";

/** How a host finds a cluster, and knows that it is the right one. */
export interface Discovery {
  /** `host:port`, as hosts reach the API server. It may differ from the address in our kubeconfig. */
  endpoint: string;
  caCertHashes: string[];
}

const CLUSTER_INFO = { namespace: "kube-public", name: "cluster-info" };
export const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The `--discovery-token-ca-cert-hash` values of a CA bundle. kubeadm hashes each public key, not the certificate. */
export function caCertHashes(bundle: string): string[] {
  return (bundle.match(PEM_CERTIFICATE) ?? []).map((pem) => {
    const key = new X509Certificate(pem).publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(key).digest("hex")}`;
  });
}

/** Reads the kubeconfig that kubeadm publishes in `cluster-info`. */
export function parseClusterInfo(kubeconfig: string): Discovery | undefined {
  try {
    const cluster = valueAt(parse(kubeconfig), ["clusters", 0, "cluster"]);
    const { hostname, port } = new URL(String(valueAt(cluster, ["server"])));
    const hashes = caCertHashes(
      Buffer.from(String(valueAt(cluster, ["certificate-authority-data"])), "base64").toString(),
    );
    return hashes.length > 0 ? { endpoint: `${hostname}:${port || 443}`, caCertHashes: hashes } : undefined;
  } catch {
    return undefined;
  }
}

/** Throws for a cluster that kubeadm cannot join hosts to. */
export async function discover(kube: Kube): Promise<Discovery> {
  const info = await kube.get<ConfigMap>(CONFIG_MAP, CLUSTER_INFO);
  const discovery = parseClusterInfo(info?.data?.kubeconfig ?? "");
  if (discovery) return discovery;
  throw new FleetError(
    `The cluster at ${kube.target.server} has no usable ConfigMap kube-public/cluster-info, so kubeadm cannot join ` +
      `hosts to it. Use a cluster that kubeadm made, or run "kubeadm init phase bootstrap-token" on its control plane.`,
  );
}

/** A join that starts before its token has signed `cluster-info` sleeps for five seconds before it looks again. */
export async function awaitTokenSigned(kube: Kube, tokenId: string, options: WaitOptions): Promise<void> {
  const probe = async (): Promise<unknown> =>
    (await kube.get<ConfigMap>(CONFIG_MAP, CLUSTER_INFO))?.data?.[`jws-kubeconfig-${tokenId}`] ??
    notYet("the controller manager's bootstrapsigner has not signed kube-public/cluster-info");
  await waitFor("the join token to take effect", probe, options);
}
