// Create, update and resume: what is missing, in the order that keeps the most in service.
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import { discover } from "../../clients/kubernetes/nodes/discovery";
import { lacksOnlyNetwork, type Node, uncordon } from "../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../clients/kubernetes/nodes/tokens";
import { withdrawCertificates } from "./control-plane/certificates";
import { controlPlaneVersion } from "./control-plane/configuration";
import { NoMaster, onLivingMaster } from "./control-plane/masters";
import { planDisruptions } from "./disruption";
import { laggards, massRemoval, skew, versionStep } from "./guards";
import { addressOf, isMaster } from "./hosts";
import { HOSTS_AT_ONCE, type Job, onEachHost, type Pace } from "./job";
import { noteSoftware, saveLedger } from "./ledger";
import { serverVersion } from "./live-rules";
import { findEvictingTaints } from "./node-marks";
import { maxUnavailable, nodeOf, type Nodes, planWork, runningOn, type Work } from "./plan";
import { preflight, type Visit } from "./preflight";
import { sameSoftware, wantedSoftware } from "./software";
import type { Host } from "./spec";
import { type Phase, statusOf } from "./status";
import { enrol, joinHosts, needsKubeadm, tokenHolder } from "./steps/join";
import { claimNames, releaseNames } from "./steps/names";
import { assertNothingLost, deleteNode, relabel } from "./steps/nodes";
import { forgetHosts, removeHosts } from "./steps/remove";
import { upgradeHosts } from "./steps/upgrade";
import { listNodes } from "./target";

export async function converge(job: Job): Promise<void> {
  try {
    await work(job);
  } catch (error) {
    // The first failure is the one to tell, also when the cluster has gone with it.
    await conclude(job, "Failed").catch(() => undefined);
    throw error;
  }
  const nodes = await conclude(job, "Running");
  const unnetworked = Object.values(job.ledger.hosts)
    .flatMap((member) => nodeOf(job.args, member, nodes) ?? [])
    .filter(lacksOnlyNetwork);
  if (unnetworked.length > 0 && job.args.wait) {
    const names = listOf(unnetworked.map((node) => node.metadata.name));
    job.context.log.warn(
      `Joined but not Ready, because no network plugin (CNI) runs there yet: ${names}. Install one, and the Nodes become Ready.`,
    );
  }
}

async function work(job: Job): Promise<void> {
  const { args, ledger, kube, context } = job;
  const nodes = await listNodes(kube);
  const planned = planWork(args, ledger.hosts, nodes);
  refuse(massRemoval(args, Object.keys(ledger.hosts)));
  const nodeAt = (address: string): Node | undefined => nodeOf(args, ledger.hosts[address], nodes);
  await assertNothingLost(job, planDisruptions(planned, nodeAt));
  const changesSoftware = planned.join.length + planned.upgrade.length > 0;
  if (changesSoftware) await report(job, nodes, planned.upgrade.length > 0 ? "Upgrading" : "Initializing");

  const discovery = changesSoftware ? await discover(kube) : undefined;
  if (discovery && ledger.cluster) {
    ledger.cluster.authorities = [...new Set([...(ledger.cluster.authorities ?? []), ...discovery.caCertHashes])];
  }
  const visits = await preflight(job, planned, { nodes, discovery });
  const visitsTo = (hosts: Host[]): Visit[] => hosts.flatMap((host) => visits.get(addressOf(host)) ?? []);
  if (changesSoftware) await checkControlPlane(job, nodes, planned, visitsTo(planned.join));

  await claimNames(job, visitsTo(planned.join).filter(needsKubeadm), nodes);
  await deleteFormerNodes(job, visitsTo(planned.join));
  enrol(job, visits.values());
  await saveLedger(context, ledger);

  await forgetHosts(job, planned.forget);
  const evicts = (host: Host): boolean =>
    findEvictingTaints(host.taints, nodeAt(addressOf(host))?.spec?.taints).length > 0;
  await relabelHosts(
    job,
    planned.relabel.filter((host) => !evicts(host)),
    nodes,
    { atOnce: HOSTS_AT_ONCE },
  );
  if (discovery) await joinHosts(job, visitsTo(planned.join), discovery);
  await relabelHosts(job, planned.relabel.filter(evicts), nodes, { atOnce: maxUnavailable(args), stopOnFailure: true });
  if (discovery) {
    // A host that was adopted, or joined by a run with other arguments, shows only now that it is behind.
    const foundJoined = visitsTo(planned.join).some((visit) => !needsKubeadm(visit));
    const { upgrade } = foundJoined ? planWork(args, ledger.hosts, await listNodes(kube)) : planned;
    await upgradeHosts(job, visitsTo(upgrade));
  }
  await removeHosts(job, planned.remove, maxUnavailable(args));
  if (isMaster(args) && planned.join.length > 0 && !args.kubeadm?.certificateKey) await withdrawCertificates(job);
}

function refuse(problem: string | undefined): void {
  if (problem) throw new FleetError(problem);
}

/** What a preview has checked from the state, checked against the cluster. */
async function checkControlPlane(job: Job, nodes: Nodes, { upgrade }: Work, joining: Visit[]): Promise<void> {
  const { args, kube, ledger } = job;
  const newcomers = joining.filter(needsKubeadm);
  const version = isMaster(args) ? await controlPlaneVersion(kube) : await serverVersion(kube);
  refuse(skew(args, version, newcomers.length > 0));
  if (isMaster(args) && upgrade.length > 0) refuse(laggards(args, [...nodes.values()]));
  for (const host of upgrade)
    refuse(versionStep(args, runningOn(nodeOf(args, ledger.hosts[addressOf(host)], nodes))?.version ?? ""));
  for (const { facts } of joining.filter((visit) => !needsKubeadm(visit)))
    refuse(versionStep(args, facts.versions.kubelet ?? ""));

  const needsHelp = isMaster(args) && newcomers.length > 0 && newcomers.length === joining.length;
  if (!needsHelp || args.kubeadm?.certificateKey) return;
  await onLivingMaster(job, () => Promise.resolve()).catch((error: unknown) => {
    if (!(error instanceof NoMaster)) throw error;
    refuse(
      `A new master needs the cluster's keys. ${error.message} Run "kubeadm init phase upload-certs --upload-certs" on a ` +
        "master and set kubeadm.certificateKey to what it prints, or set controlPlane.endpoint to found a new cluster.",
    );
  });
}

/** A host that was reinstalled or renamed has left a Node behind, which the ledger is about to forget. */
async function deleteFormerNodes(job: Job, visits: Visit[]): Promise<void> {
  for (const { address, node, machineId } of visits) {
    const former = job.ledger.hosts[address];
    if (former && (former.node !== node || former.machineId !== machineId)) await deleteNode(job, former);
  }
}

function relabelHosts(job: Job, hosts: Host[], nodes: Nodes, pace: Pace): Promise<void> {
  const targets = hosts.flatMap((host) => {
    const node = nodeOf(job.args, job.ledger.hosts[addressOf(host)], nodes);
    return node ? { address: addressOf(host), host, node } : [];
  });
  return onEachHost("relabel", targets, pace, async ({ host, node }) => {
    await relabel(job, node.metadata.name, host);
    const running = runningOn(node);
    if (running && sameSoftware(running, wantedSoftware(job.args, host))) await uncordon(job.kube, node.metadata.name);
  });
}

export function report({ args, ledger, context }: Job, nodes: Nodes, phase: Phase): Promise<void> {
  return context.writeStatus(statusOf(args, ledger, nodes, phase, context.object?.status));
}

async function conclude(job: Job, phase: Phase): Promise<Nodes> {
  const { args, ledger, kube, context } = job;
  context.memory.ledger = ledger;
  await revokeTokens(kube, tokenHolder(args));
  const nodes = await listNodes(kube);
  noteSoftware(args, ledger, nodes);
  await saveLedger(context, ledger);
  await releaseNames(job, nodes);
  await report(job, nodes, phase);
  return nodes;
}
