import { randomBytes, X509Certificate } from "node:crypto";
import { withRollback } from "../../../common/rollback";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { SECRET } from "../../../clients/kubernetes/objects";
import { connectEmbedded } from "../../../clients/kubernetes/nodes/cluster-secret";
import { isLeftAlone } from "../hosts";
import { type PoolOperation, type ClusterOperation, onEachHost } from "../operation";
import { renderUploadFile } from "../kubeadm";
import type { RemoteHost, HostScript } from "../remote-host";
import { UPLOAD_CERTIFICATES } from "../steps/scripts";
import { readClusterConfiguration, KUBE_SYSTEM, revokeTokensDescribedAs } from "./configuration";
import { awaitApiServer, NoRunningMaster, onRunningMaster } from "./masters";

const UPLOAD_TOKEN = "Proxy for managing TTL for the kubeadm-certs secret";

/** etcd reads its certificates at each connection. The others read theirs once, and the kubelet starts them again. */
const RENEW: HostScript = {
  name: "renew",
  minutes: 10,
  script: `
kubeadm certs renew all
for name in kube-apiserver kube-controller-manager kube-scheduler; do
  for id in $(ctr -n k8s.io containers ls -q "labels.\\"io.kubernetes.container.name\\"==$name"); do
    ctr -n k8s.io tasks kill -s KILL "$id" 2>/dev/null || true
  done
done`,
};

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

/** The masters' own certificates expire with the kubeconfig. It needs only SSH, so it also works once they have. */
export async function renewCertificates(operation: PoolOperation): Promise<void> {
  const { membership, args, ssh, context } = operation;
  const joined = Object.entries(membership.hosts).filter(([, member]) => member.software);
  const masters = await Promise.all(
    joined.filter(([address]) => !isLeftAlone(args, address)).map(([address, member]) => ssh.open(address, member)),
  );
  if (!masters[0]) return;
  await onEachHost("renew the certificates of", masters, { atOnce: 1, stopOnFailure: true }, async (remote) => {
    await remote.change(RENEW);
    await awaitApiServer(remote, 3);
  });
  await fetchKubeconfig(operation, masters[0]);
  context.log.info(`Renewed the certificates and the kubeconfig, until ${context.privateState.kubeconfigExpiry}.`);
  if (masters.length < joined.length)
    context.log.warn('A skipped master keeps its old certificates. Run "kubeadm certs renew all" on it.');
}
