// What the plan says about hosts in maintenance, and what it refuses while there are any.
import { isMasterNode, isSilent } from "../../../clients/kubernetes/nodes/node";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, info, warning } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import { addressOf, splitEndpoint } from "../addresses";
import { checkQuorumWithout, type Voter } from "../control-plane/quorum";
import { hostsOf, initializesCluster, isInMaintenance, isMaster, listMaintenance } from "../hosts";
import { nodeOf } from "../members";
import { maintenanceOf } from "../node-metadata";
import type { HostChanges } from "./changes";
import { HOST, hostEffect, relabelEffect } from "./effects";
import type { PlanInput } from "./input";

const PATH = ["maintenance"];

export function maintenanceEffects(host: HostChanges["maintain"][number]): Effect[] {
  const { address, node, isDrained } = host;
  if (isDrained) return [relabelEffect(host)];
  const cause = { path: PATH, message: "maintenance lists it" };
  return [hostEffect("cordon", address, node), { ...hostEffect("drain", address, node), cause }];
}

export function resumeEffect(host: HostChanges["resume"][number]): Effect {
  return host.staysCordoned ? relabelEffect(host) : hostEffect("uncordon", host.address, host.node);
}

/** The masters of every pool, as far as their Nodes tell. The deployment asks etcd itself as well. */
function listVoters({ args, membership, observed, changes }: PlanInput): Voter[] | undefined {
  const nodes = observed.cluster?.nodes;
  if (!nodes || !isMaster(args)) return undefined;
  const own = Object.entries(membership.hosts).map(([address, member]) => ({
    address,
    node: nodeOf(args, member, nodes),
  }));
  const others = [...nodes.values()].filter((node) => isMasterNode(node) && !own.some((host) => host.node === node));
  const isIn = (hosts: { address: string }[], address: string): boolean =>
    hosts.some((host) => host.address === address);
  return [
    ...changes.join.map(({ address }) => ({ address, healthy: true })),
    ...own
      .filter(({ address }) => !isIn(changes.forget, address) && !isIn(changes.join, address))
      .map(({ address, node }) => ({
        address,
        healthy: node !== undefined && (!isSilent(node) || isIn(changes.resume, address)),
        inMaintenance: isInMaintenance(args, address),
      })),
    ...others.map((node) => ({
      address: node.metadata.name,
      healthy: !isSilent(node),
      inMaintenance: maintenanceOf(node) !== undefined,
    })),
  ];
}

/** `effects` are those of the whole plan, so that no kind of rollout can pass it by. */
export function* checkQuorumHolds(input: PlanInput, effects: readonly Effect[]): Iterable<Diagnostic> {
  const { maintain, remove } = input.changes;
  const voters = listVoters(input);
  if (!voters?.some(({ inMaintenance }) => inMaintenance)) return;
  const staying = voters.filter((voter) => !remove.some(({ address }) => address === voter.address));
  const isJoining = (address: string): boolean => input.changes.join.some((host) => host.address === address);
  const restarted = effects.find(
    ({ verb, target, possible }) =>
      ["restart", "configure"].includes(verb) && target.kind === HOST && !possible && !isJoining(target.name),
  )?.target.name;
  const takesOut = remove.length > 0 || maintain.some(({ isDrained }) => !isDrained);
  const problem =
    (takesOut ? checkQuorumWithout(staying) : undefined) ?? (restarted && checkQuorumWithout(voters, restarted));
  if (problem) yield error(PATH, problem);
}

/** kubeadm refuses while a member of etcd is off, and would do so after the first master's drain. */
function* checkMastersAllUpgrade(input: PlanInput): Iterable<Diagnostic> {
  const { args, changes } = input;
  const away = (listVoters(input) ?? []).filter(({ inMaintenance }) => inMaintenance).map(({ address }) => address);
  if (away.length === 0 || changes.upgrade.every(({ running, wanted }) => running.version === wanted.version)) return;
  yield error(
    ["spec", "version"],
    `spec.version is ${quote(args.spec.version)}, but kubeadm upgrades a control plane only while every master is on, ` +
      `and maintenance has ${listOf(away)}. Change the version once that has ended.`,
  );
}

function* checkClusterExists({ args, request, membership }: PlanInput): Iterable<Diagnostic> {
  const listed = listMaintenance(args);
  const mayExist = request.privateState.kubeconfigExpiry ?? membership.cluster ?? args.adopt;
  if (listed.length === 0 || !initializesCluster(args) || mayExist) return;
  yield error(
    PATH,
    `maintenance has ${listOf(listed)}, but a cluster is created only once all of its masters have been looked at. ` +
      "Take the host off maintenance, or out of spec.pool too.",
  );
}

function* checkDirectMode({ args, request }: PlanInput): Iterable<Diagnostic> {
  const listed = listMaintenance(args);
  if (listed.length === 0 || request.mode === "direct") return;
  yield error(
    PATH,
    `maintenance has ${listOf(listed)}, but the operator sees only spec, and would not leave it alone. Remove maintenance, and use "kubectl drain".`,
  );
}

function* checkReasonsArePlain({ args, request }: PlanInput): Iterable<Diagnostic> {
  if (listMaintenance(args).length === 0 || !request.secretPaths.some(([key]) => key === "maintenance")) return;
  yield error(
    PATH,
    "maintenance holds a secret, but a reason is written on the Node, for all who may read that. Take the secret " +
      "out or, if plain text is meant, wrap it in pulumi.unsecret.",
  );
}

function* warnOfEndpoint({ args, changes }: PlanInput): Iterable<Diagnostic> {
  const endpoint = splitEndpoint(args.controlPlane?.endpoint ?? "")?.host;
  if (!changes.maintain.some(({ address }) => address === endpoint)) return;
  yield warning(
    PATH,
    `controlPlane.endpoint names ${endpoint}, so nothing reaches the cluster while that host is off, not even Pulumi.`,
  );
}

function* noteMaintenance({ args, changes }: PlanInput): Iterable<Diagnostic> {
  const resting = hostsOf(args)
    .map(addressOf)
    .filter((address) => isInMaintenance(args, address) && !changes.maintain.some((host) => host.address === address));
  if (resting.length > 0) yield info(PATH, `Leaves ${listOf(resting)} alone, for maintenance.`);
  const held = changes.resume.filter(({ staysCordoned }) => staysCordoned).map(({ address }) => address);
  if (held.length > 0) yield info(PATH, `Leaves ${listOf(held)} cordoned, since someone else has cordoned it.`);
}

export const maintenanceChecks: ((input: PlanInput) => Iterable<Diagnostic>)[] = [
  checkDirectMode,
  checkReasonsArePlain,
  checkClusterExists,
  checkMastersAllUpgrade,
  warnOfEndpoint,
  noteMaintenance,
];
