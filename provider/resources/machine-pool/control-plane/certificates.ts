import { randomBytes, X509Certificate } from "node:crypto";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { SECRET } from "../../../clients/kubernetes/objects";
import { connectInline } from "../../../clients/kubernetes/nodes/cluster-secret";
import { isLeftAlone } from "../hosts";
import { type HostJob, type Job, onEachHost } from "../job";
import { uploadFile } from "../kubeadm";
import type { RemoteHost, Step } from "../remote-host";
import { UPLOAD_CERTIFICATES } from "../steps/scripts";
import { clusterConfiguration, KUBE_SYSTEM, revokeDescribed } from "./configuration";
import { awaitApiServer, NoMaster, onLivingMaster } from "./masters";

const UPLOAD_TOKEN = "Proxy for managing TTL for the kubeadm-certs secret";

/** etcd reads its certificates at each connection. The others read theirs once, and the kubelet starts them again. */
const RENEW: Step = {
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
  job: Job,
  joining: string,
  join: (certificateKey: string) => Promise<void>,
): Promise<void> {
  const { kube, context, args } = job;
  const cluster = await clusterConfiguration(kube);
  const key = randomBytes(32).toString("hex");
  context.conceal(key);
  try {
    const upload = (remote: RemoteHost): Promise<string> =>
      remote.change(UPLOAD_CERTIFICATES, { config: uploadFile(cluster, remote.address, key) });
    await onLivingMaster(job, upload, joining);
  } catch (error) {
    if (error instanceof NoMaster && args.kubeadm?.certificateKey) return join(args.kubeadm.certificateKey);
    throw error;
  }
  await join(key).finally(() => withdrawCertificates(job));
}

export async function withdrawCertificates({ kube }: Job): Promise<void> {
  await kube.delete(SECRET, { namespace: KUBE_SYSTEM, name: "kubeadm-certs" });
  await revokeDescribed(kube, UPLOAD_TOKEN);
}

export async function fetchKubeconfig({ context }: HostJob, remote: RemoteHost): Promise<void> {
  const kubeconfig = await remote.read("cat /etc/kubernetes/admin.conf");
  context.conceal(kubeconfig);
  const { user } = (await connectInline(kubeconfig, `/etc/kubernetes/admin.conf on ${remote.address}`)).target;
  const certificate = new X509Certificate(Buffer.from(String(user["client-certificate-data"]), "base64"));
  context.secrets.kubeconfig = kubeconfig;
  context.memory.kubeconfigExpiry = timestamp(new Date(certificate.validTo));
}

/** The masters' own certificates expire with the kubeconfig. It needs only SSH, so it also works once they have. */
export async function renewCertificates(job: HostJob): Promise<void> {
  const { ledger, args, access, context } = job;
  const joined = Object.entries(ledger.hosts).filter(([, member]) => member.software);
  const masters = await Promise.all(
    joined.filter(([address]) => !isLeftAlone(args, address)).map(([address, member]) => access.open(address, member)),
  );
  if (!masters[0]) return;
  await onEachHost("renew the certificates of", masters, { atOnce: 1, stopOnFailure: true }, async (remote) => {
    await remote.change(RENEW);
    await awaitApiServer(remote, 3);
  });
  await fetchKubeconfig(job, masters[0]);
  context.log.info(`Renewed the certificates and the kubeconfig, until ${context.memory.kubeconfigExpiry}.`);
  if (masters.length < joined.length)
    context.log.warn('A skipped master keeps its old certificates. Run "kubeadm certs renew all" on it.');
}
