import { NODE } from "../../../clients/kubernetes/objects";
import { isReady, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { clusterConfiguration } from "../control-plane/configuration";
import { awaitHealthyEtcd, takeSnapshot } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { isMaster } from "../hosts";
import { type Job, onEachHost } from "../job";
import { upgradeFile, withFlags } from "../kubeadm";
import { maxUnavailable, runningOn } from "../plan";
import type { Visit } from "../preflight";
import { wantedSoftware } from "../software";
import { configure } from "./host";
import { awaitReady, drainNode, recordSoftware } from "./nodes";
import { KUBELET_FLAGS, PODS_WITH_PROXY, RESTART_KUBELET, UPGRADE } from "./scripts";

/** Equals no digest, so that a host whose upgrade was cut short is upgraded again. */
const HALF_DONE = "half-done";
/** A new kubelet may restart etcd and the API server, some seconds after it has reported Ready. */
const RESTART_WINDOW_SECONDS = 20;

export function upgradeHosts(job: Job, visits: Visit[]): Promise<void> {
  const pace = { atOnce: maxUnavailable(job.args), stopOnFailure: true };
  return onEachHost("upgrade", visits, pace, (visit) => upgradeHost(job, visit));
}

async function upgradeHost(job: Job, visit: Visit): Promise<void> {
  const { args, kube, installer } = job;
  const { node: name, remote, facts } = visit;
  const node = await kube.get<Node>(NODE, { name });
  const running = runningOn(node);
  const wanted = wantedSoftware(args, visit.host);
  const wasInService = running?.settings !== HALF_DONE;
  const cluster = isMaster(args) ? await clusterConfiguration(kube) : undefined;
  const leads = cluster !== undefined && plainVersion(String(cluster.kubernetesVersion)) !== wanted.version;

  // These leave the workload alone, so a version that is not to be had costs no drain.
  await installer.install(remote, facts, ["kubeadm"]);
  await installer.rehearse(remote, facts);
  await installer.loadImages(remote, facts);
  if (isMaster(args) && wasInService) await awaitHealthyEtcd(job);
  if (leads) await takeSnapshot(job, remote, wanted.version);

  await drainNode(job, name, { restore: wasInService });
  const dropped = running?.flags ?? [];
  await recordSoftware(job, name, {
    ...wanted,
    ...running,
    settings: HALF_DONE,
    flags: [...new Set([...dropped, ...(wanted.flags ?? [])])],
  });
  await installer.install(remote, facts, ["containerd"]);
  const flags = await configure(job, visit, { joining: false });
  // kubeadm writes the static pods anew, which drops a proxy that an earlier run of it copied from its environment.
  const hasProxy = isMaster(args) && (await remote.read(PODS_WITH_PROXY)) !== "";
  if (leads || hasProxy || running?.version !== wanted.version) {
    await remote.change(UPGRADE, { config: upgradeFile(args, cluster), apply: leads && `v${wanted.version}` });
  }
  await installer.install(remote, facts, ["kubelet"]);
  await remote.change(RESTART_KUBELET, { flags: withFlags(await remote.read(`cat ${KUBELET_FLAGS}`), flags, dropped) });

  if (isMaster(args)) await awaitApiServer(remote, RESTART_WINDOW_SECONDS);
  await awaitReady(job, name, { version: wanted.version, networkOptional: !node || !isReady(node) });
  if (isMaster(args)) await awaitHealthyEtcd(job);
  await recordSoftware(job, name, wanted);
  await uncordon(kube, name);
}
