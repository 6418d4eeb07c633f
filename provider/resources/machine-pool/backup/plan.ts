// When a pool restores its cluster, and whether it may. All of it is pure.
import type { Restore } from "../../../clients/kubernetes/restore";
import { parseVersion } from "../../../clients/kubernetes/nodes/versions";
import { valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, info, warning } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import { addressOf, DEFAULT_SERVICE_SUBNET } from "../addresses";
import { activeHosts, hostsOf, isInMaintenance, isLeftAlone, isMaster } from "../hosts";
import { clusterConfigurationOf, endpointOf } from "../kubeadm";
import { findEvictingTaints } from "../node-metadata";
import { CLUSTER, hostEffect, possibly } from "../plan/effects";
import type { PlanInput } from "../plan/input";
import type { PoolArgs } from "../schema";
import { ENCRYPTION_FLAG } from "./static-pods";

const RESTORE_FROM = ["controlPlane", "restoreFrom"];

export function describeRestoredNodes(args: PoolArgs): string {
  return isMaster(args)
    ? "After a restore, its masters join the cluster again."
    : "After a restore, each host that has no Node in the backup has its kubelet restarted, and the Nodes of hosts that have left are deleted.";
}

export function describeRestore({ args, observed }: PlanInput): Effect {
  const [first] = activeHosts(args);
  const header = observed.backup?.header;
  const source = header ? `the backup of ${header.takenAt}` : quote(args.controlPlane?.restoreFrom);
  const detail = `from ${source}${first ? `, on ${addressOf(first)}` : ""}`;
  return { verb: "restore", target: { kind: CLUSTER, name: args.spec.clusterName ?? "", detail } };
}

/** A restore that the state has not seen the end of is a killed run's. */
export function isUnfinishedRestore(at: string | undefined, recorded: Restore | undefined): boolean {
  return at !== undefined && at !== recorded?.at;
}

function refuse({ args }: PlanInput, rest: string): Diagnostic {
  return error(RESTORE_FROM, `controlPlane.restoreFrom is ${quote(args.controlPlane?.restoreFrom)}, ${rest}`);
}

function* checkClusterIsGone(input: PlanInput): Iterable<Diagnostic> {
  const { observed, request } = input;
  const alive = observed.backup?.alive;
  if (!alive || isUnfinishedRestore(alive.restore?.at, request.privateState.restore)) return;
  yield refuse(
    input,
    'but the cluster is alive, and a restore never overwrites one. Remove restoreFrom. To go back to the backup all the same, first run "kubeadm reset" on every master.',
  );
}

function* checkArchiveIsUsable(input: PlanInput): Iterable<Diagnostic> {
  const problem = input.observed.backup?.problem;
  if (problem) yield refuse(input, `which ${problem}. Name another backup, or remove restoreFrom.`);
}

function* checkSameCluster(input: PlanInput): Iterable<Diagnostic> {
  const { args, membership, observed } = input;
  const header = observed.backup?.header;
  if (!header) return;
  const { clusterName = "" } = args.spec;
  if (membership.cluster && membership.cluster.id !== header.clusterId) {
    yield refuse(
      input,
      `a backup of another cluster than this pool's (its kube-system has the UID ${header.clusterId}, not ${membership.cluster.id}). Name a backup of this one.`,
    );
  } else if (header.clusterName && header.clusterName !== clusterName) {
    yield refuse(
      input,
      `a backup of the cluster ${quote(header.clusterName)}, and spec.clusterName is ${quote(clusterName)}. Correct one of them.`,
    );
  } else if (header.endpoint !== endpointOf(args)) {
    yield warning(
      ["controlPlane", "endpoint"],
      `controlPlane.endpoint is ${quote(endpointOf(args))}, but the backup's workers know their cluster as ${quote(header.endpoint)}, and do not follow. ` +
        "If that cluster still runs, this makes a second one with the same keys, whose controllers act on the same things.",
    );
  }
}

/** Services and Nodes in the backup have addresses from these. */
function* checkSameSubnets(input: PlanInput): Iterable<Diagnostic> {
  const header = input.observed.backup?.header;
  for (const [field, usual] of [
    ["serviceSubnet", DEFAULT_SERVICE_SUBNET],
    ["podSubnet", undefined],
  ] as const) {
    const declared = valueAt(clusterConfigurationOf(input.args), ["networking", field]) ?? usual;
    if (!header || declared === header[field]) continue;
    yield refuse(
      input,
      `whose cluster has the ${field} ${quote(header[field])}, not ${quote(declared)}. Give controlPlane.${field} the backup's value.`,
    );
  }
}

/** An API server reads what its own minor version wrote, and the one before. */
function* checkVersionCanRead(input: PlanInput): Iterable<Diagnostic> {
  const { version } = input.args.spec;
  const written = input.observed.backup?.header?.version;
  const [before, after] = [parseVersion(written), parseVersion(version)];
  if (!before || !after || [0, 1].includes(after.minor - before.minor)) return;
  yield refuse(
    input,
    `a backup of Kubernetes ${written}, which spec.version, ${quote(version)}, cannot read. Use a backup of the same minor version or the one before, or set spec.version to ${quote(written)}.`,
  );
}

/** The masters get the program's configuration, which lacks a flag that someone added by hand. */
function* checkSecretsCanBeRead(input: PlanInput): Iterable<Diagnostic> {
  const file = input.observed.backup?.header?.encryptionFile;
  if (!file || JSON.stringify(input.args.kubeadm ?? {}).includes(ENCRYPTION_FLAG)) return;
  yield refuse(
    input,
    `whose Secrets are encrypted with the keys in ${file}, which the program does not give to the API server. Add ${ENCRYPTION_FLAG} and its volume to kubeadm.clusterConfiguration.apiServer.`,
  );
}

/** The program's file takes the place of the backup's, and its keys may have been rotated since. */
function* checkKeyIsDeclared(input: PlanInput): Iterable<Diagnostic> {
  const { header, writeKeys = [] } = input.observed.backup ?? {};
  const declared = input.args.setup?.files?.find(({ path }) => path === header?.encryptionFile);
  const lost = declared ? writeKeys.filter(({ secret }) => !declared.content.includes(secret)) : [];
  if (lost.length === 0) return;
  yield refuse(
    input,
    `whose Secrets are encrypted with the key ${listOf(lost.map(({ name }) => quote(name)))}, which ${declared?.path} in setup.files lacks. ` +
      `Copy it there, after the present key, from the archive's files${declared?.path}.`,
  );
}

function* checkMastersCanBeAsked(input: PlanInput): Iterable<Diagnostic> {
  const { args, observed } = input;
  if (!observed.backup || observed.backup.alive) return;
  const unasked = hostsOf(args)
    .map(addressOf)
    .filter((address) => isLeftAlone(args, address));
  if (unasked.length === 0) return;
  yield refuse(
    input,
    `but a master that is left alone may still hold the cluster: ${listOf(unasked)}. Bring it back or, if it is gone for good, list it only in forgetHosts.`,
  );
}

function hasRestoredWorkers({ args, request, observed }: PlanInput): boolean {
  return Boolean(request.isRestored || observed.hasRestoredNodes) && request.mode === "direct" && !isMaster(args);
}

/** A backup may be from before a host's maintenance or its NoExecute taint, and then has its pods again. */
export function listRestoredDrains(input: PlanInput): Effect[] {
  const { args, membership } = input;
  if (!hasRestoredWorkers(input)) return [];
  return hostsOf(args).flatMap((host) => {
    const address = addressOf(host);
    const isTainted = !isLeftAlone(args, address) && findEvictingTaints(host.taints).length > 0;
    const member = membership.hosts[address];
    return member && (isTainted || isInMaintenance(args, address))
      ? possibly(hostEffect("drain", address, member.node))
      : [];
  });
}

function* noteNodesCatchUp(input: PlanInput): Iterable<Diagnostic> {
  if (hasRestoredWorkers(input)) yield info([], describeRestoredNodes(input.args));
}

export const restoreChecks = [
  checkClusterIsGone,
  checkArchiveIsUsable,
  checkSameCluster,
  checkSameSubnets,
  checkVersionCanRead,
  checkSecretsCanBeRead,
  checkKeyIsDeclared,
  checkMastersCanBeAsked,
  noteNodesCatchUp,
];
