// The checks of a create or an update. Each has one concern, since reading an unknown value ends it.
import { KnownHosts, knownHostsName } from "../../../clients/ssh/known-hosts";
import { NO_HOST_CERTIFICATES } from "../../../clients/ssh/trust";
import { isMinorVersion } from "../../../clients/kubernetes/nodes/versions";
import { valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, info, warning } from "../../../framework/diagnostics";
import { addressOf, isListed, splitEndpoint } from "../addresses";
import { describeForeignTaints } from "../foreign-taints";
import { endpointFieldOf } from "../hosts";
import {
  activeHosts,
  hostsOf,
  initializesCluster,
  isInMaintenance,
  isLeftAlone,
  isMaster,
  isSelfHosted,
  routeTo,
} from "../hosts";
import { checkManifests, checkManifestsStay } from "../manifests/plan";
import { findNodeByAddress } from "../members";
import { virtualIPChecks } from "../virtual-ip/plan";
import { checkAdoptedNode, checkKeepsNodeMetadata, softwareOfAdoptedNode } from "./adoption";
import { changesSoftware } from "./changes";
import { checkDropInsAreDrained } from "./configuration";
import { POOL_PATH } from "./effects";
import { mayBeForcedReplacement, type PlanInput, type PoolDeployRequest } from "./input";
import {
  checkClusterName,
  checkHostsDeclaredOnce,
  checkHostsNotTaken,
  checkJoinsSelfHostedCluster,
  findDeclaredControlPlaneVersion,
  findMasterPoolVersion,
} from "./other-pools";
import { checkJoinHasFiles, checkReconfiguration, findConfigurationAtUpgrade } from "./reconfigure";
import {
  checkContainerdVersion,
  checkKubeletSkew,
  checkPolicyGate,
  checkVersionSkew,
  checkVersionStep,
} from "./versions";

/** Whether Nodes of the cluster that belong to no pool may be taken as they are. */
export function mayAdoptNodes({ args, prior }: Pick<PoolDeployRequest, "args" | "prior">): boolean {
  return Boolean(args.adopt) || prior?.mode === "controller";
}

/** Whoever may read Secrets in that namespace becomes an administrator of the new cluster. */
function* checkSecretNamespace({ args, request, selfHosted }: PlanInput): Iterable<Diagnostic> {
  if (request.prior || selfHosted || !initializesCluster(args)) return;
  // `selfHosted` is also false while an argument that decides it is unknown. Reading that one ends the check.
  if (isSelfHosted(args)) return;
  if (valueAt(request.given, ["metadata", "namespace"]) || args.cluster?.namespace) return;
  yield error(
    ["metadata", "namespace"],
    "metadata.namespace is missing, and the new cluster's admin kubeconfig goes into a Secret there. Name a " +
      "namespace whose Secrets only administrators may read, here and in the cluster's other pools.",
  );
}

function* checkEndpointStays({ args, request, changes }: PlanInput): Iterable<Diagnostic> {
  const host = splitEndpoint(args.controlPlane?.endpoint ?? "")?.host;
  if (!request.privateState.kubeconfigExpiry) return;
  if (![...changes.remove, ...changes.forget].some(({ address }) => address === host)) return;
  yield error(
    POOL_PATH,
    `spec.pool drops ${host}, which controlPlane.endpoint names, so nothing could reach the cluster. Keep that host.`,
  );
}

function* checkOwnCredentials({ args, selfHosted }: PlanInput): Iterable<Diagnostic> {
  if (!selfHosted) return;
  const servers = [...hostsOf(args), ...(args.ssh?.bastion ? [args.ssh.bastion] : [])];
  for (const name of new Set(servers.map(({ credentialRef }) => credentialRef.name))) {
    if (Object.hasOwn(args.credentials ?? {}, name)) continue;
    yield error(
      ["credentials"],
      `credentials lacks ${quote(name)}, and a pool that brings its own cluster cannot depend on a Secret in it. Add it.`,
    );
  }
}

/** A given `ssh.knownHosts` is the whole list, so a deployment would refuse each server that it lacks. */
export function* checkKnownHosts({ args }: Pick<PlanInput, "args">): Iterable<Diagnostic> {
  if (args.ssh?.knownHosts === undefined) return;
  const pinned = new KnownHosts(args.ssh.knownHosts);
  const hosts = activeHosts(args).map((host) => ({ host: routeTo(host).dial, port: host.port }));
  const servers = args.ssh.bastion ? [args.ssh.bastion, ...hosts] : hosts;
  const unlisted = servers.filter(({ host, port }) => pinned.keysOf(host, port).length === 0);
  if (unlisted.length === 0) return;

  const names = listOf(unlisted.map(({ host, port }) => knownHostsName(host, port)));
  const reason = unlisted.some(({ host, port }) => pinned.hasAuthorityFor(host, port))
    ? ` ${NO_HOST_CERTIFICATES}`
    : "";
  yield error(
    ["ssh", "knownHosts"],
    `ssh.knownHosts has no key for ${names}, and must list every host and the bastion.${reason} ` +
      "Add a line for each, as ssh-keyscan prints it.",
  );
}

function* checkOperatorCanDoIt({ args, request }: PlanInput): Iterable<Diagnostic> {
  if (request.mode === "direct" || request.store !== "cluster") return;
  if (initializesCluster(args)) {
    yield error(
      ["controlPlane", endpointFieldOf(args)],
      `controlPlane.${endpointFieldOf(args)} creates a cluster, but an operator runs the pools here. Set mode to "direct", or remove it.`,
    );
  }
  if (args.skipHosts?.length) {
    yield error(
      ["skipHosts"],
      `skipHosts has ${listOf(args.skipHosts)}, but the operator sees only spec, and would not leave it alone. Remove skipHosts.`,
    );
  }
  const unused = (["credentials", "ssh", "install", "setup", "kubeadm", "resetHosts"] as const).filter(
    (key) => key in args,
  );
  if (unused[0]) yield warning([unused[0]], `${listOf(unused)} cannot reach the operator, which sees only spec.`);
}

/** Only a warning: another resource may yet make the folder, and a run that changes no software does not read it. */
function* checkInstallFolder({ args, observed }: PlanInput): Iterable<Diagnostic> {
  if (!observed.lacksInstallFolder) return;
  yield warning(
    ["install", "folder"],
    `install.folder is ${quote(args.install?.folder)}, which does not exist. No host can join or upgrade until it does.`,
  );
}

function checkAdoptedPool({ args, request }: PlanInput): Iterable<Diagnostic> {
  return request.adopting ? checkKeepsNodeMetadata(args, request.object?.spec) : [];
}

function* checkAdoptedNodes({ args, request, observed, changes }: PlanInput): Iterable<Diagnostic> {
  if (request.mode !== "direct" || !observed.cluster || !mayAdoptNodes(request)) return;
  for (const { address, host } of changes.join.filter(({ isMember }) => !isMember)) {
    const node = findNodeByAddress(address, observed.cluster.nodes);
    if (node) yield* checkAdoptedNode(args, host, softwareOfAdoptedNode(host, node), node);
  }
}

/** Whether the hosts can go from what they run to the pool's version. */
export function* checkUpgrade({
  args,
  observed,
  changes,
}: Pick<PlanInput, "args" | "observed" | "changes">): Iterable<Diagnostic> {
  for (const version of new Set(changes.upgrade.map(({ running }) => running.version)))
    yield* checkVersionStep(args, version);
  if (!isMaster(args) || changes.upgrade.length === 0) return;
  yield* checkKubeletSkew(args, [...(observed.cluster?.nodes.values() ?? [])]);
  yield* checkPolicyGate(args, findConfigurationAtUpgrade(args, changes, observed.cluster));
}

/** A host that is skipped or in maintenance has to catch up later, in one step. */
function checkSkippedHostsCanFollow(input: PlanInput): Diagnostic[] {
  if (mayBeForcedReplacement(input)) return [];
  const { args, membership } = input;
  const skipped = Object.entries(membership.hosts).filter(
    ([address]) => isListed(args.skipHosts, address) || isInMaintenance(args, address),
  );
  return skipped.flatMap(([, { software }]) => checkVersionStep(args, software?.version ?? ""));
}

/** The version of the control plane that the hosts will meet, as far as that is known. */
export function findControlPlaneVersion(input: PlanInput): string | undefined {
  const { args, request, observed, changes } = input;
  const declared = findDeclaredControlPlaneVersion(input);
  if (declared) return declared;
  if (request.mode === "direct" && observed.cluster) return observed.cluster.version;
  if (!isMaster(args)) return request.mode === "direct" ? findMasterPoolVersion(input) : undefined;
  // The pool's own masters tell it, unless some of them are at the new version already.
  const joined = activeHosts(args).length - changes.join.length;
  return changes.upgrade.length === joined ? changes.upgrade[0]?.running.version : undefined;
}

/** An edit that installs nothing passes, however far the control plane has moved on. */
function checkControlPlaneVersion(input: PlanInput): Diagnostic[] {
  const { args, request, changes } = input;
  const version = findControlPlaneVersion(input);
  if (!version || !(changesSoftware(changes) || mayBeForcedReplacement(input))) return [];
  // After a failure or in an adoption a host may have joined already, which only the preflight can tell.
  const joining = !request.prior?.unfinished && !args.adopt && changes.join.some(({ isMember }) => !isMember);
  // Masters that the program declares will have their version by the time that this pool is deployed.
  const cluster = findDeclaredControlPlaneVersion(input) ? undefined : input.observed.cluster;
  return checkVersionSkew(args, version, joining, cluster?.nodes.values(), cluster?.configuration);
}

/** Hosts that stay as they are, or are adopted as they are, pass. */
function* checkRuntimeVersion({ args, request, changes }: PlanInput): Iterable<Diagnostic> {
  const { version } = args.spec.cri;
  if (request.mode === "direct") {
    if (changes.upgrade.length > 0 || (changesSoftware(changes) && !mayAdoptNodes(request)))
      yield* checkContainerdVersion(args);
  } else if (isMinorVersion(version)) {
    yield error(
      ["spec", "cri", "version"],
      `spec.cri.version is ${quote(version)}, but an operator needs a full version. Write three numbers, or set mode to "direct".`,
    );
  }
}

function* checkPreflightPassed({ observed }: PlanInput): Iterable<Diagnostic> {
  if (observed.preflightFailure) yield error(POOL_PATH, observed.preflightFailure);
}

/** Skipping has no effect that the preview would print, yet it leaves a host behind. */
function* noteSkippedHosts({ args, membership, changes }: PlanInput): Iterable<Diagnostic> {
  const forgotten = changes.forget.map(({ address }) => address);
  const all = new Set([...hostsOf(args).map(addressOf), ...Object.keys(membership.hosts)]);
  const skipped = [...all].filter(
    (address) => isLeftAlone(args, address) && !isInMaintenance(args, address) && !forgotten.includes(address),
  );
  if (skipped.length > 0) yield info(["skipHosts"], `Skips ${listOf(skipped)}.`);
}

/** The deployment also finds those of a Node that a pool has deleted, and those that were set since the last refresh. */
function* noteForeignTaints({ request, changes }: PlanInput): Iterable<Diagnostic> {
  for (const { address } of changes.join) {
    const taints = request.privateState.foreignTaints?.[address];
    if (taints) yield info(POOL_PATH, `${address} keeps ${describeForeignTaints(taints)} that someone gave its Node.`);
  }
}

/** The engine previews no delete for `up --replace`, so this is all that can be said of it beforehand. */
function* warnOfForcedReplacement(input: PlanInput): Iterable<Diagnostic> {
  if (!mayBeForcedReplacement(input)) return;
  yield warning(
    [],
    "It exists already. If this is a replacement, all of its hosts are drained and reset first. Otherwise the " +
      "deployment does what an interrupted run has left.",
  );
}

export const planChecks: ((input: PlanInput) => Iterable<Diagnostic>)[] = [
  checkHostsDeclaredOnce,
  checkHostsNotTaken,
  checkClusterName,
  checkJoinsSelfHostedCluster,
  checkSecretNamespace,
  checkEndpointStays,
  ...virtualIPChecks,
  checkManifests,
  checkManifestsStay,
  checkOwnCredentials,
  checkKnownHosts,
  checkOperatorCanDoIt,
  checkInstallFolder,
  checkAdoptedPool,
  checkAdoptedNodes,
  checkUpgrade,
  checkDropInsAreDrained,
  checkReconfiguration,
  checkJoinHasFiles,
  checkSkippedHostsCanFollow,
  checkControlPlaneVersion,
  checkRuntimeVersion,
  checkPreflightPassed,
  noteSkippedHosts,
  noteForeignTaints,
  warnOfForcedReplacement,
];
