import { NODE } from "../../../clients/kubernetes/objects";
import { isReady, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { readClusterConfiguration } from "../control-plane/configuration";
import { awaitHealthyEtcd, takeSnapshot } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { isMaster, maxUnavailable } from "../hosts";
import { type ClusterOperation, onEachHost } from "../operation";
import { renderUpgradeFile, withFlags } from "../kubeadm";
import { runningOn } from "../members";
import type { InspectedHost } from "../preflight";
import { wantedSoftware } from "../software";
import { configure } from "./host";
import { awaitReady, drainHost, recordSoftware } from "./nodes";
import { KUBELET_FLAGS, PODS_WITH_PROXY, RESTART_KUBELET, UPGRADE } from "./scripts";

/** Equals no digest, so that a host whose upgrade was cut short is upgraded again. */
const INTERRUPTED = "half-done";
/** A new kubelet may restart etcd and the API server, some seconds after it has reported Ready. */
const RESTART_WINDOW_SECONDS = 20;

export function upgradeHosts(operation: ClusterOperation, inspectedHosts: InspectedHost[]): Promise<void> {
  const concurrency = { atOnce: maxUnavailable(operation.args), stopOnFailure: true };
  return onEachHost("upgrade", inspectedHosts, concurrency, (inspected) => upgradeHost(operation, inspected));
}

async function upgradeHost(operation: ClusterOperation, inspected: InspectedHost): Promise<void> {
  const { args, kube, installer } = operation;
  const { node: name, remote, facts } = inspected;
  const node = await kube.get<Node>(NODE, { name });
  const running = runningOn(node);
  const wanted = wantedSoftware(args, inspected.host);
  const wasInService = running?.settings !== INTERRUPTED;
  const cluster = isMaster(args) ? await readClusterConfiguration(kube) : undefined;
  const upgradesCluster = cluster !== undefined && plainVersion(String(cluster.kubernetesVersion)) !== wanted.version;

  // These leave the workload alone, so a version that is not to be had costs no drain.
  await installer.install(remote, facts, ["kubeadm"]);
  await installer.simulateInstall(remote, facts);
  await installer.loadImages(remote, facts);
  if (isMaster(args) && wasInService) await awaitHealthyEtcd(operation);
  if (upgradesCluster) await takeSnapshot(operation, remote, wanted.version);

  await drainHost(operation, name, { restore: wasInService });
  const dropped = running?.flags ?? [];
  await recordSoftware(operation, name, {
    ...wanted,
    ...running,
    settings: INTERRUPTED,
    flags: [...new Set([...dropped, ...(wanted.flags ?? [])])],
  });
  await installer.install(remote, facts, ["containerd"]);
  const flags = await configure(operation, inspected, { joining: false });
  // kubeadm writes the static pods anew, which drops a proxy that an earlier run of it copied from its environment.
  const hasProxy = isMaster(args) && (await remote.read(PODS_WITH_PROXY)) !== "";
  if (upgradesCluster || hasProxy || running?.version !== wanted.version) {
    await remote.change(UPGRADE, {
      config: renderUpgradeFile(args, cluster),
      apply: upgradesCluster && `v${wanted.version}`,
    });
  }
  await installer.install(remote, facts, ["kubelet"]);
  await remote.change(RESTART_KUBELET, { flags: withFlags(await remote.read(`cat ${KUBELET_FLAGS}`), flags, dropped) });

  if (isMaster(args)) await awaitApiServer(remote, RESTART_WINDOW_SECONDS);
  await awaitReady(operation, name, { version: wanted.version, networkOptional: !node || !isReady(node) });
  if (isMaster(args)) await awaitHealthyEtcd(operation);
  await recordSoftware(operation, name, wanted);
  delete operation.membership.hosts[inspected.address]?.editedFlags;
  await uncordon(kube, name);
}
