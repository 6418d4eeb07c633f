import { randomBytes, X509Certificate } from "node:crypto";
import { withRollback } from "../../../common/rollback";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { KUBE_SYSTEM, SECRET } from "../../../clients/kubernetes/objects";
import { connectEmbedded } from "../../../clients/kubernetes/nodes/cluster-secret";
import type { PoolOperation, ClusterOperation } from "../operation";
import { renderUploadFile } from "../kubeadm";
import type { RemoteHost } from "../remote-host";
import { UPLOAD_CERTIFICATES } from "../steps/scripts";
import { readClusterConfiguration, revokeTokensDescribedAs } from "./configuration";
import { NoRunningMaster, onRunningMaster } from "./masters";

const UPLOAD_TOKEN = "Proxy for managing TTL for the kubeadm-certs secret";

/** Puts the cluster's keys, encrypted, where a joining master can fetch them, for no longer than it takes. */
export async function withCertificates(
  operation: ClusterOperation,
  joining: string,
  join: (certificateKey: string) => Promise<void>,
): Promise<void> {
  const { kube, context, args } = operation;
  const cluster = await readClusterConfiguration(kube);
  const key = randomBytes(32).toString("hex");
  context.redactor.add(key);
  try {
    const upload = (remote: RemoteHost): Promise<string> =>
      remote.change(UPLOAD_CERTIFICATES, { config: renderUploadFile(cluster, remote.address, key) });
    await onRunningMaster(operation, upload, joining);
  } catch (error) {
    if (error instanceof NoRunningMaster && args.kubeadm?.certificateKey) return join(args.kubeadm.certificateKey);
    throw error;
  }
  const withdraw = (): Promise<void> => withdrawCertificates(operation);
  await withRollback(() => join(key), withdraw, context.log);
  await withdraw();
}

export async function withdrawCertificates({ kube }: ClusterOperation): Promise<void> {
  await kube.delete(SECRET, { namespace: KUBE_SYSTEM, name: "kubeadm-certs" });
  await revokeTokensDescribedAs(kube, UPLOAD_TOKEN);
}

export async function fetchKubeconfig({ context }: PoolOperation, remote: RemoteHost): Promise<void> {
  const kubeconfig = await remote.read("cat /etc/kubernetes/admin.conf");
  context.redactor.add(kubeconfig);
  const { user } = (await connectEmbedded(kubeconfig, `/etc/kubernetes/admin.conf on ${remote.address}`)).target;
  const certificate = new X509Certificate(Buffer.from(String(user["client-certificate-data"]), "base64"));
  context.secrets.kubeconfig = kubeconfig;
  context.privateState.kubeconfigExpiry = timestamp(new Date(certificate.validTo));
}
