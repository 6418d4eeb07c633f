// Runs the steps that change hosts, after one preflight of them all.
import { ignoring } from "../../../clients/kubernetes/errors";
import { findClusterConfiguration, readServerVersion } from "../../../clients/kubernetes/nodes/control-plane";
import { discover, type Discovery } from "../../../clients/kubernetes/nodes/discovery";
import { lacksOnlyNetwork, uncordon } from "../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../clients/kubernetes/nodes/tokens";
import { FleetError } from "../../../common/errors";
import { withRollback } from "../../../common/rollback";
import { listOf } from "../../../common/text";
import { throwErrors } from "../../../framework/diagnostics";
import { addressOf } from "../addresses";
import { type ClusterSettings, readClusterSettings } from "../cluster-settings";
import { withdrawCertificates } from "../control-plane/certificates";
import { readControlPlaneVersion } from "../control-plane/configuration";
import { NoRunningMaster, onRunningMaster } from "../control-plane/masters";
import { isMaster, maxUnavailable } from "../hosts";
import { listNodes } from "../hosts-cluster";
import { nodeOf, type Nodes, runningOn } from "../members";
import { recordRunningSoftware, saveMembership } from "../membership";
import { type ClusterOperation, type Concurrency, HOSTS_AT_ONCE, onEachHost } from "../operation";
import {
  addressesIn,
  type ChangedHost,
  compareWithNodes,
  type DeclaredHost,
  isDrainedToConfigure,
} from "../plan/changes";
import { hostEffect, possibly } from "../plan/effects";
import type { HostStep } from "../plan/host-steps";
import { checkVersionSkew, checkVersionStep } from "../plan/versions";
import { type InspectedHost, preflight } from "../preflight";
import { sameSoftware, wantedSoftware } from "../software";
import { type PoolPhase, poolStatusOf } from "../status";
import { recordForeignTaints } from "./foreign-taints";
import { addMembers, joinHosts, needsKubeadm, tokenHolder } from "./join";
import { beginMaintenance, endMaintenance } from "./maintenance";
import { listArrivingHosts, moveHosts } from "./move";
import { claimNames, releaseNames } from "./names";
import { changeAddresses } from "./new-addresses";
import { deleteNode, relabelNode } from "./nodes";
import { awaitEarlierReboots } from "./reboot";
import { reconfigureHosts } from "./reconfigure";
import { forgetHosts, removeHosts } from "./remove";
import { configureHosts, type RolledHost } from "./rollout";
import { upgradeHosts } from "./upgrade";

export async function changeHosts(operation: ClusterOperation, steps: HostStep[], nodes: Nodes): Promise<void> {
  const { args } = operation;
  recordForeignTaints(operation, nodes);
  const { inspected, discovery } = await inspectHosts(operation, steps, nodes);
  const inspectedOf = (hosts: ChangedHost[]): RolledHost[] =>
    hosts.flatMap(({ address, configuration }) => {
      const found = inspected.get(address);
      return found ? { ...found, configuration } : [];
    });
  const joining = inspectedOf(steps.find(({ action }) => action === "join")?.hosts ?? []);
  if (steps.some(({ action }) => action === "join" || action === "upgrade"))
    await assertFitsControlPlane(operation, joining, nodes);
  assertResetsPlanned(operation, joining);

  await claimNames(operation, joining.filter(needsKubeadm), nodes);
  await deleteFormerNodes(operation, joining);
  addMembers(operation, inspected.values());
  await saveMembership(operation.context, operation.membership);
  await moveHosts(operation);

  const inTurn = { atOnce: maxUnavailable(args), stopOnFailure: true };
  for (const step of steps) {
    switch (step.action) {
      case "forget":
        await forgetHosts(operation, addressesIn(step.hosts));
        break;
      case "readdress":
        await changeAddresses(operation, step.hosts, nodes);
        nodes = await listNodes(operation.kube);
        break;
      case "resume":
        await endMaintenance(operation, step.hosts, nodes);
        break;
      case "maintain":
        await beginMaintenance(operation, step.hosts);
        break;
      case "relabel":
        await relabelHosts(operation, step.hosts, nodes, { atOnce: HOSTS_AT_ONCE });
        break;
      case "join":
        if (discovery) await joinHosts(operation, joining, discovery);
        await upgradeHostsFoundBehind(operation, joining);
        if (isMaster(args) && !args.kubeadm?.certificateKey) await withdrawCertificates(operation);
        break;
      case "taint":
        await relabelHosts(operation, step.hosts, nodes, inTurn);
        break;
      case "configure":
        await configureHosts(operation, inspectedOf(step.hosts));
        break;
      case "upgrade":
        await upgradeHosts(operation, inspectedOf(step.hosts));
        break;
      case "reconfigure":
        await reconfigureHosts(operation, step.hosts);
        break;
      case "remove":
        await removeHosts(operation, addressesIn(step.hosts), inTurn.atOnce);
    }
  }
}

/** Runs the preflight. There is a `discovery` if any host joins, is upgraded or is configured. */
async function inspectHosts(
  operation: ClusterOperation,
  steps: HostStep[],
  nodes: Nodes,
): Promise<{ inspected: Map<string, InspectedHost>; discovery?: Discovery }> {
  const declaredIn = (action: "join" | "upgrade" | "configure"): DeclaredHost["host"][] =>
    steps.flatMap((step) => (step.action === action ? step.hosts.map(({ host }) => host) : []));
  const [join, upgrade, configure] = [declaredIn("join"), declaredIn("upgrade"), declaredIn("configure")];
  const remove = addressesIn(steps.find(({ action }) => action === "remove")?.hosts ?? []);
  const move = listArrivingHosts(operation).map(({ address }) => address);

  let discovery: Discovery | undefined;
  let settings: ClusterSettings | undefined;
  if (join.length + upgrade.length + configure.length > 0) {
    await writePoolStatus(operation, nodes, upgrade.length + configure.length > 0 ? "Upgrading" : "Initializing");
    await awaitEarlierReboots(operation, [...upgrade, ...configure].map(addressOf), nodes);
    [discovery, settings] = await Promise.all([
      discover(operation.kube),
      readClusterSettings(operation.kube, operation.args),
    ]);
    const { cluster } = operation.membership;
    if (cluster) cluster.authorities = [...new Set([...(cluster.authorities ?? []), ...discovery.caCertHashes])];
  }
  return {
    inspected: await preflight(operation, { join, move, upgrade, configure, remove }, { nodes, discovery, settings }),
    discovery,
  };
}

/** The checks that depend on which hosts turn out to have joined already. */
async function assertFitsControlPlane(
  operation: ClusterOperation,
  joining: InspectedHost[],
  nodes: Nodes,
): Promise<void> {
  const { args, kube } = operation;
  const newcomers = joining.filter(needsKubeadm);
  const version = isMaster(args) ? await readControlPlaneVersion(kube) : await readServerVersion(kube);
  const isJoining = newcomers.length > 0;
  const configuration = isJoining ? await findClusterConfiguration(kube).catch(ignoring(403)) : undefined;
  throwErrors(checkVersionSkew(args, version, isJoining, nodes.values(), configuration));
  for (const { facts } of joining.filter((host) => !needsKubeadm(host))) {
    throwErrors(checkVersionStep(args, facts.versions.kubelet ?? ""));
  }

  const needsKeys = isMaster(args) && isJoining && newcomers.length === joining.length;
  if (!needsKeys || args.kubeadm?.certificateKey) return;
  await onRunningMaster(operation, () => Promise.resolve()).catch((error: unknown) => {
    if (!(error instanceof NoRunningMaster)) throw error;
    throw new FleetError(
      `A new master needs the cluster's keys. ${error.message} Run "kubeadm init phase upload-certs --upload-certs" on a ` +
        "master and set kubeadm.certificateKey to what it prints, or set controlPlane.endpoint to create a new cluster.",
    );
  });
}

/** A join of this pool's that kubeadm never finished has left nothing of worth, so wiping that is no effect. */
function assertResetsPlanned({ context, membership }: ClusterOperation, joining: InspectedHost[]): void {
  const resets = joining.filter(
    ({ joinState, facts }) => joinState === "reset" && (facts.joined || facts.claim !== membership.claim),
  );
  // As the plan has them, so that the guards judge no differently than in the preview.
  context.assertPlanned(resets.map(({ address }) => possibly(hostEffect("reset", address))));
}

/** A host that was reinstalled or renamed has left a Node behind, whose name the membership is about to lose. */
async function deleteFormerNodes(operation: ClusterOperation, joining: InspectedHost[]): Promise<void> {
  for (const { address, node, machineId } of joining) {
    const former = operation.membership.hosts[address];
    if (former && (former.node !== node || former.machineId !== machineId))
      await deleteNode(operation, former, { node, machineId });
  }
}

/** Upgrades hosts that a killed run joined at an older version or `setup`, which shows only once their join is complete. */
async function upgradeHostsFoundBehind(operation: ClusterOperation, joining: InspectedHost[]): Promise<void> {
  if (joining.every(needsKubeadm)) return;
  const { args, membership, kube, context } = operation;
  const changes = compareWithNodes(args, membership.hosts, await listNodes(kube));
  const amongJoining = (hosts: ChangedHost[]): RolledHost[] =>
    hosts.flatMap(({ address, configuration }) =>
      joining.filter((inspected) => inspected.address === address).map((found) => ({ ...found, configuration })),
    );
  const [upgrade, configure] = [amongJoining(changes.upgrade), amongJoining(changes.configure)];
  const drained = [...upgrade, ...configure.filter(isDrainedToConfigure)];
  context.assertPlanned(drained.map(({ address }) => hostEffect("drain", address)));
  await upgradeHosts(operation, upgrade);
  await configureHosts(operation, configure);
}

function relabelHosts(
  operation: ClusterOperation,
  hosts: DeclaredHost[],
  nodes: Nodes,
  concurrency: Concurrency,
): Promise<void> {
  return onEachHost("relabel", hosts, concurrency, async ({ host, node: name = "", configuration }) => {
    await relabelNode(operation, name, host);
    // A Node whose upgrade or configuration is still to come stays cordoned.
    const running = runningOn(nodes.get(name));
    if (running && !configuration && sameSoftware(running, wantedSoftware(operation.args, host)))
      await uncordon(operation.kube, name);
  });
}

export function writePoolStatus(
  { args, membership, context }: ClusterOperation,
  nodes: Nodes,
  phase: PoolPhase,
): Promise<void> {
  return context.object.writeStatus(poolStatusOf(args, membership, nodes, phase, context.object.current?.status));
}

/** Runs `work`. Whether or not it fails, tokens are revoked and the membership and the status are saved. */
export async function withFinalStatus(operation: ClusterOperation, work: () => Promise<void>): Promise<void> {
  const { args, membership, context } = operation;
  await withRollback(work, () => saveOutcome(operation, "Failed"), context.log);
  const nodes = await saveOutcome(operation, "Running");
  const names = Object.values(membership.hosts)
    .flatMap((member) => nodeOf(args, member, nodes) ?? [])
    .filter(lacksOnlyNetwork)
    .map((node) => node.metadata.name);
  if (names.length === 0 || !args.wait) return;
  const hint = args.controlPlane?.manifests
    ? "They become Ready once one has started."
    : "Install one, and the Nodes become Ready.";
  context.log.warn(`Joined but not Ready, because no network plugin (CNI) runs there yet: ${listOf(names)}. ${hint}`);
}

async function saveOutcome(operation: ClusterOperation, phase: PoolPhase): Promise<Nodes> {
  const { args, membership, kube, context } = operation;
  context.privateState.ledger = membership;
  await revokeTokens(kube, tokenHolder(args));
  const nodes = await listNodes(kube);
  recordRunningSoftware(args, membership, nodes);
  recordForeignTaints(operation, nodes);
  await saveMembership(context, membership);
  await releaseNames(operation, nodes);
  await writePoolStatus(operation, nodes, phase);
  return nodes;
}
