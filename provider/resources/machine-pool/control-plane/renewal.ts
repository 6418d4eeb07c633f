// Reading and renewing each master's certificates. It needs only SSH, so it also works once they have expired.
import { X509Certificate } from "node:crypto";
import { PEM_CERTIFICATE } from "../../../clients/kubernetes/nodes/discovery";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { FleetError } from "../../../common/errors";
import { addressOf } from "../addresses";
import type { PoolReadContext } from "../context";
import { activeHosts, initializesCluster, isLeftAlone, isMaster } from "../hosts";
import { probeHosts } from "../logins";
import { onEachHost, type PoolOperation } from "../operation";
import type { HostScript, RemoteHost } from "../remote-host";
import type { PoolMembership } from "../schema";
import { fetchKubeconfig } from "./certificates";
import { isDueForRenewal, listActiveMasters } from "./expiry";
import { awaitApiServer } from "./masters";

/** Those that `kubeadm certs renew all` renews, and no key. */
const READ_CERTIFICATES = `
cd /etc/kubernetes
for name in admin controller-manager scheduler; do sed -n 's/.*client-certificate-data: //p' $name.conf | base64 -d; done
cd pki
cat apiserver.crt apiserver-*-client.crt front-proxy-client.crt etcd/server.crt etcd/peer.crt etcd/healthcheck-client.crt 2>/dev/null || true`;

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

/** When the first of a master's certificates expires. */
async function readExpiry(remote: RemoteHost): Promise<string> {
  const certificates = (await remote.read(READ_CERTIFICATES)).match(PEM_CERTIFICATE);
  if (!certificates) throw new FleetError("It has no certificates in /etc/kubernetes.");
  return timestamp(new Date(Math.min(...certificates.map((pem) => Date.parse(new X509Certificate(pem).validTo)))));
}

/** Notes the expiry of each of these masters in the membership. One that cannot be asked keeps what was noted before. */
export async function recordExpiries(
  context: PoolReadContext,
  membership: PoolMembership,
  addresses: string[],
): Promise<void> {
  for (const [address, expiry] of await probeHosts(context, membership, addresses, readExpiry)) {
    const member = membership.hosts[address];
    if (expiry instanceof FleetError)
      context.log.warn(`Not checked: the certificates on ${address}. ${expiry.message}`);
    else if (member) member.certificateExpiry = expiry;
  }
}

/** After a deployment, for the masters on which kubeadm may have issued certificates, and those that were never read. */
export async function updateExpiries({ context, args, membership }: PoolOperation, changed: string[]): Promise<void> {
  const isDue = (address: string): boolean => isDueForRenewal(args, membership.hosts[address]?.certificateExpiry);
  // The membership does not count a master that has just joined as joined yet.
  const active = isMaster(args) ? activeHosts(args).map(addressOf) : [];
  const unread = active.filter((address) => !membership.hosts[address]?.certificateExpiry);
  const stale = active.filter((address) => changed.includes(address) || isDue(address));
  await recordExpiries(context, membership, [...new Set([...unread, ...stale])]);
  for (const address of unread.filter((address) => isDue(address) && !changed.includes(address))) {
    const expiry = membership.hosts[address]?.certificateExpiry;
    context.log.warn(`The certificates on ${address} expire at ${expiry}. Run "pulumi up" again, which renews them.`);
  }
  for (const address of Object.keys(membership.hosts).filter(
    (address) => isDue(address) && isLeftAlone(args, address),
  )) {
    const expiry = membership.hosts[address]?.certificateExpiry;
    context.log.warn(
      `${address} is left alone, so its certificates, which expire at ${expiry}, are renewed only when it is back.`,
    );
  }
}

/** Restarts only those of `addresses` that are still due, and leaves a fresh kubeconfig in `secrets`. */
export async function renewCertificates(operation: PoolOperation, addresses: string[]): Promise<void> {
  const { membership, args, ssh, context } = operation;
  const masters = Object.entries(membership.hosts).map(([address, member]) => ({ address, member }));
  const due = masters.filter(({ address }) => addresses.includes(address));
  await onEachHost(
    "renew the certificates of",
    due,
    { atOnce: 1, stopOnFailure: true },
    async ({ address, member }) => {
      const remote = await ssh.open(address, member);
      member.certificateExpiry = await readExpiry(remote);
      if (!isDueForRenewal(args, member.certificateExpiry)) return;
      await remote.change(RENEW);
      await awaitApiServer(remote, 3);
      member.certificateExpiry = await readExpiry(remote);
      context.log.info(`Renewed the certificates on ${address}, until ${member.certificateExpiry}.`);
    },
  );

  if (!initializesCluster(args) || !isDueForRenewal(args, context.privateState.kubeconfigExpiry)) return;
  const [address = ""] = [...addresses, ...listActiveMasters(args, membership)];
  const member = membership.hosts[address];
  if (!member) return;
  await fetchKubeconfig(operation, await ssh.open(address, member));
  context.log.info(`Renewed the kubeconfig, until ${context.privateState.kubeconfigExpiry}.`);
}
