import { NODE } from "../../../clients/kubernetes/objects";
import { isReady, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { readClusterConfiguration } from "../control-plane/configuration";
import { awaitHealthyEtcd, takeSnapshot } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { isMaster } from "../hosts";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost } from "../operation";
import { renderUpgradeFile, withFlags } from "../kubeadm";
import { runningOn } from "../members";
import { readSoftware } from "../preflight/facts";
import { wantedSoftware } from "../software";
import { chooseUpgradeSettings, writeConfig } from "./containerd";
import { finishSetup } from "./host";
import { withJournals } from "./journals";
import { awaitReady, drainHost, recordSoftware } from "./nodes";
import { finishConfiguration, rebootAndVerify, type RolledHost, rollHosts, startConfiguration } from "./rollout";
import { KUBELET_FLAGS, PODS_WITH_PROXY, RESTART_KUBELET, UPGRADE } from "./scripts";
import { DISABLE_SWAP } from "./setup-scripts";

/** Equals no digest, so that a host whose upgrade was cut short is upgraded again. */
const INTERRUPTED = "half-done";
/** A new kubelet may restart etcd and the API server, some seconds after it has reported Ready. */
const RESTART_WINDOW_SECONDS = 20;
/** So may a kubelet whose containerd has just restarted, and kubeadm gives up on an API server that is starting. */
const CONTAINERD_WINDOW_SECONDS = 8;

export async function upgradeHosts(operation: ClusterOperation, inspectedHosts: RolledHost[]): Promise<void> {
  // A version that one host cannot have costs no drain of any.
  await onEachHost("get the new software for", inspectedHosts, { atOnce: HOSTS_AT_ONCE }, ({ remote, facts }) =>
    operation.installer.fetch(remote, facts),
  );
  await rollHosts(operation, "upgrade", inspectedHosts, (inspected) => upgradeHost(operation, inspected));
}

async function upgradeHost(operation: ClusterOperation, inspected: RolledHost): Promise<void> {
  const { args, kube, installer } = operation;
  const { node: name, remote, facts } = inspected;
  const node = await kube.get<Node>(NODE, { name });
  const running = runningOn(node);
  const wanted = wantedSoftware(args, inspected.host);
  const wasInService = running?.settings !== INTERRUPTED && !inspected.configuration?.isResumed;
  const cluster = isMaster(args) ? await readClusterConfiguration(kube) : undefined;
  const upgradesCluster = cluster !== undefined && plainVersion(String(cluster.kubernetesVersion)) !== wanted.version;

  // These leave the workload alone.
  await installer.install(remote, facts, ["kubeadm"]);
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
  if (args.setup?.disableSwap) await remote.change(DISABLE_SWAP);
  // The file goes first: a package starts containerd, and brings its own file to a host that has none.
  const before = await readSoftware(remote);
  const settings = chooseUpgradeSettings(args, before);
  await writeConfig(args, remote, before, settings);
  await installer.install(remote, facts, ["containerd"]);
  const { flags, ignorePreflightErrors } = await finishSetup(
    operation,
    inspected,
    await readSoftware(remote),
    settings,
  );
  // The new flags and manifests may name the files. The reboot comes last, so that it shows that all of it lasts.
  await startConfiguration(operation, inspected);
  // kubeadm writes the static pods anew, which drops a proxy that an earlier run of it copied from its environment.
  const hasProxy = isMaster(args) && (await remote.read(PODS_WITH_PROXY)) !== "";
  if (upgradesCluster || hasProxy || running?.version !== wanted.version) {
    if (isMaster(args) && wasInService) await awaitApiServer(remote, CONTAINERD_WINDOW_SECONDS);
    await remote.change(UPGRADE, {
      config: renderUpgradeFile(args, cluster, ignorePreflightErrors),
      apply: upgradesCluster && `v${wanted.version}`,
    });
  }
  await installer.install(remote, facts, ["kubelet"]);
  // `flags` has this one again if containerd still needs it.
  const present = (await remote.read(`cat ${KUBELET_FLAGS}`)).replace("--cgroup-driver=cgroupfs", "");
  await remote.change(RESTART_KUBELET, { flags: withFlags(present, flags, dropped) });

  if (isMaster(args)) await awaitApiServer(remote, RESTART_WINDOW_SECONDS);
  await rebootAndVerify(operation, inspected);
  await withJournals(remote, awaitReady(operation, name, { ...wanted, networkOptional: !node || !isReady(node) }));
  if (isMaster(args)) await awaitHealthyEtcd(operation);
  await finishConfiguration(operation, inspected);
  await recordSoftware(operation, name, wanted);
  delete operation.membership.hosts[inspected.address]?.editedFlags;
  await uncordon(kube, name);
}
