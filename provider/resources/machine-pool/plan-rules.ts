// Rules about a change, and between the pools of one program.
import { formatPath, sameJson, valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { qualifiedName } from "../../clients/kubernetes/objects";
import {
  type Change,
  type Deployed,
  type Finding,
  note,
  type Plan,
  refusal,
  type Replacement,
  type Rule,
} from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { isDueForRenewal, massRemoval, skew, versionStep } from "./guards";
import { unlistedServers } from "./host-keys";
import {
  addressesOf,
  addressOf,
  bringsCluster,
  canonical,
  founds,
  hostsOf,
  isLeftAlone,
  isListed,
  isMaster,
  kubeconfigSecretOf,
  splitEndpoint,
} from "./hosts";
import { findEvictingTaints, taintId, taintsOf } from "./node-marks";
import { activeHosts, deployed, leavers } from "./plan";
import type { Args, PoolShape } from "./schema";
import { sameSoftware, type Software, wantedSoftware } from "./software";
import type { Host } from "./spec";

type PoolPlan = Plan<PoolShape>;
type Previous = Deployed<PoolShape> | undefined;

export const refusing = (problem: string | undefined): Finding[] => (problem ? [refusal(problem)] : []);

const REMOVE = "Remove (drain and reset)";
const FORGET = "Forget (no drain, no SSH)";

const line = (action: string, addresses: string[]): Finding[] =>
  addresses.length > 0 ? [note(`${action}: ${addresses.join(", ")}`)] : [];

const IDENTITY = [
  ["metadata", "name"],
  ["metadata", "namespace"],
  ["spec", "role"],
  ["spec", "clusterName"],
  ["spec", "cri", "type"],
];

/** The change that makes it another pool, as a clause. */
function describeNewIdentity(args: Args, before: Args): string | undefined {
  const path = IDENTITY.find((path) => valueAt(args, path) !== valueAt(before, path));
  return path && `${formatPath(path)} changes from ${quote(valueAt(before, path))} to ${quote(valueAt(args, path))}`;
}

/** A replacement is planned again as a new pool. */
function isReplaced(args: Args, previous: Previous): boolean {
  return previous !== undefined && describeNewIdentity(args, previous.args) !== undefined;
}

function joiningHosts(args: Args, previous: Previous): Host[] {
  const members = deployed(previous);
  return activeHosts(args).filter((host) => !members[addressOf(host)]?.software);
}

/** After a failed upgrade only the deployment can tell at which version a new master has to join. */
export function addsToSettledPool(args: Args, previous: Previous): boolean {
  return !previous?.unfinished && !args.adopt && joiningHosts(args, previous).length > 0;
}

function runningVersions(previous: Previous): string[] {
  return [...new Set(Object.values(deployed(previous)).flatMap(({ software }) => software?.version ?? []))];
}

export function otherPools({ program }: PoolPlan): Args[] {
  return program.all<Args>("MachinePool").filter((other) => ifKnown(() => other.metadata.name) !== undefined);
}

/** The pools of this cluster, also those that are given it in another way, as by a founding pool's `kubeconfig`. */
function relatedPools(args: Args, plan: PoolPlan): Args[] {
  const { clusterName } = args.spec;
  const isNamesake = (other: Args): boolean =>
    ifKnown(() => other.spec.clusterName === clusterName && founds(other) !== founds(args)) === true;
  return [...otherPools(plan), ...(clusterName ? plan.program.anywhere<Args>("MachinePool").filter(isNamesake) : [])];
}

/** The version that this program gives the control plane, which the cluster may not have yet. */
export function plannedControlPlane(args: Args, plan: PoolPlan): string | undefined {
  if (isMaster(args)) return undefined;
  const runsIt = (other: Args): boolean => isMaster(other) && other.spec.clusterName === args.spec.clusterName;
  return relatedPools(args, plan).find((other) => ifKnown(() => runsIt(other)))?.spec.version;
}

/** The pool of this program that founds the cluster which `spec.clusterName` names. */
export function findFounder(args: Args, plan: PoolPlan): Args | undefined {
  return relatedPools(args, plan).find((other) =>
    ifKnown(() => other.spec.clusterName === args.spec.clusterName && founds(other)),
  );
}

function* sharedHosts(args: Args, plan: PoolPlan): Iterable<Finding> {
  const own = new Set(hostsOf(args).flatMap(addressesOf));
  for (const other of relatedPools(args, plan)) {
    for (const address of ifKnown(() => hostsOf(other).flatMap(addressesOf)) ?? []) {
      if (!own.has(address)) continue;
      const pool = ifKnown(() => qualifiedName(other.metadata)) ?? other.metadata.name;
      yield refusal(
        `spec.pool has ${address}, which is a host of the pool ${pool} of this program too. List it in one of them.`,
      );
    }
  }
}

function* removals(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  if (!isReplaced(args, previous)) yield* refusing(massRemoval(args, Object.keys(deployed(previous))));
}

/** A replacement takes every host out of the cluster, as emptying the pool does. */
function* emptiesPool(args: Args, { previous }: Replacement<PoolShape>): Iterable<Finding> {
  const addresses = Object.keys(deployed(previous));
  const count = addresses.length;
  if (count > (args.rollout?.maxRemove ?? 0)) {
    const cause = ifKnown(() => describeNewIdentity(args, previous.args));
    yield refusal(
      `${cause ? `${cause}, which replaces the pool. That` : "Replacing the pool"} drains and resets all of its hosts ` +
        `(${listOf(addresses)}). If that is meant, set rollout.maxRemove to ${count}.`,
    );
    return;
  }
  const isForgotten = (address: string): boolean => isListed(args.forgetHosts, address);
  yield* line(
    REMOVE,
    addresses.filter((address) => !isForgotten(address)),
  );
  yield* line(FORGET, addresses.filter(isForgotten));
}

function* releasedHosts(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  if (args.onDelete !== "release" || args.cluster?.renderYamlToDirectory || !isReplaced(args, previous)) return;
  const kept = hostsOf(args)
    .map(addressOf)
    .filter((address) => address in deployed(previous));
  if (kept.length === 0) return;
  yield refusal(
    `onDelete is "release", so the pool that is replaced keeps ${listOf(kept)}, which spec.pool lists. List other hosts, or remove onDelete.`,
  );
}

/** Whoever may read Secrets in that namespace becomes an administrator of the new cluster. */
function* secretNamespace(args: Args, { previous, namespaceFromContext }: PoolPlan): Iterable<Finding> {
  if (previous || !namespaceFromContext || !founds(args) || bringsCluster(args)) return;
  yield refusal(
    "metadata.namespace is missing, and the new cluster's admin kubeconfig goes into a Secret there. Name a " +
      "namespace whose Secrets only administrators may read, here and in the cluster's other pools.",
  );
}

function* versions(args: Args, plan: PoolPlan): Iterable<Finding> {
  if (isReplaced(args, plan.previous)) return;
  const running = runningVersions(plan.previous);
  for (const version of running) yield* refusing(versionStep(args, version));
  const planned = plannedControlPlane(args, plan);
  if (planned) yield* refusing(skew(args, planned, true));
  const [current] = running;
  if (
    isMaster(args) &&
    current &&
    !running.includes(plainVersion(args.spec.version)) &&
    addsToSettledPool(args, plan.previous)
  ) {
    yield* refusing(skew(args, current, true));
  }
}

function* endpointStays(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  const host = splitEndpoint(args.controlPlane?.endpoint ?? "")?.host;
  if (!host || !previous?.memory.kubeconfigExpiry) return;
  if (
    Object.values(leavers(args, Object.keys(deployed(previous))))
      .flat()
      .includes(host)
  ) {
    yield refusal(
      `spec.pool drops ${host}, which controlPlane.endpoint names, so nothing could reach the cluster. Keep that host.`,
    );
  }
}

function* ownCredentials(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  if (!(previous ? previous.memory.selfHosted : bringsCluster(args))) return;
  const names = [...hostsOf(args), ...(args.ssh?.bastion ? [args.ssh.bastion] : [])].map(
    (server) => server.credentialRef.name,
  );
  for (const name of new Set(names.filter((name) => !Object.hasOwn(args.credentials ?? {}, name)))) {
    yield refusal(
      `credentials lacks ${quote(name)}, and a pool that brings its own cluster cannot depend on a Secret in it. Add it.`,
    );
  }
}

function* foundedElsewhere(args: Args, plan: PoolPlan): Iterable<Finding> {
  if (founds(args) || plan.previous?.memory.ledger?.cluster || args.cluster?.kubeconfig || args.cluster?.context)
    return;
  const founder = findFounder(args, plan);
  if (!founder || !bringsCluster(founder)) return;
  yield refusal(
    `spec.clusterName is ${quote(args.spec.clusterName)}, which the pool ${founder.metadata.name} founds on its own, but ` +
      "cluster.kubeconfig is missing, so the hosts would join the ambient cluster. Set it to that pool's kubeconfig output.",
  );
}

/** What the API alone can change of a host's Node. */
function marksOf(role: string, host: Host): unknown {
  const taints = taintsOf(role, host).map((taint) => [taintId(taint), taint.value ?? ""]);
  return [host.labels, host.annotations, Object.fromEntries(taints)];
}

function* outline(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  if (isReplaced(args, previous)) return;
  const members = deployed(previous);
  const expiry = previous?.memory.kubeconfigExpiry;
  const earlier = new Map(previous ? hostsOf(previous.args).map((host) => [addressOf(host), host]) : []);
  const joined = (differs: (host: Host, running: Software) => boolean): string[] =>
    activeHosts(args).flatMap((host) => {
      const running = members[addressOf(host)]?.software;
      return running && differs(host, running) ? addressOf(host) : [];
    });
  const isRelabelled = (host: Host): boolean =>
    !sameJson(marksOf(args.spec.role, host), marksOf(args.spec.role, earlier.get(addressOf(host)) ?? host));
  const evicts = (host: Host): boolean =>
    findEvictingTaints(host.taints, (earlier.get(addressOf(host)) ?? host).taints).length > 0;
  const isBehind = (host: Host, running: Software): boolean => !sameSoftware(running, wantedSoftware(args, host));
  const { remove, forget } = leavers(args, Object.keys(members));
  const everyone = new Set([...hostsOf(args).map(addressOf), ...Object.keys(members)]);
  const skip = [...everyone].filter((address) => isLeftAlone(args, address) && !forget.includes(address));

  const join = founds(args) && !expiry ? "Found a cluster on" : "Join";
  yield* line(
    args.adopt ? `Adopt as it is, or else ${join.toLowerCase()}` : join,
    joiningHosts(args, previous).map(addressOf),
  );
  yield* line(REMOVE, remove);
  yield* line(FORGET, forget);
  yield* line("Skip", skip);
  yield* line(
    "Relabel",
    joined((host) => isRelabelled(host) && !evicts(host)),
  );
  yield* line("Taint (evict the pods that do not tolerate it)", joined(evicts));
  yield* line("Upgrade (drain and restart)", joined(isBehind));
  if (isDueForRenewal(args, expiry)) yield note(`Renew the certificates and kubeconfig, which expire at ${expiry}.`);
}

export const planRules: Rule<PoolShape, PoolPlan>[] = [
  sharedHosts,
  removals,
  releasedHosts,
  secretNamespace,
  versions,
  endpointStays,
  ownCredentials,
  foundedElsewhere,
  unlistedServers,
  outline,
];

export const replaceRules: Rule<PoolShape, Replacement<PoolShape>>[] = [emptiesPool];

export function pendingWork({ args, memory }: Deployed<PoolShape>): string | undefined {
  if (!memory.selfHosted || memory.secretWithdrawn) return undefined;
  return `The Secret ${args.metadata.namespace}/${kubeconfigSecretOf(args)}, which holds the admin kubeconfig, is removed. Use the kubeconfig output.`;
}

/** Until a master pool has a host or a cluster, it has nothing to lose, and a mistake in it can be corrected. */
export function holdsControlPlane({
  args,
  mode,
  memory,
}: Pick<Deployed<PoolShape>, "args" | "mode" | "memory">): boolean {
  if (!isMaster(args)) return false;
  if (mode === "controller") return true;
  return founds(args) ? memory.kubeconfigExpiry !== undefined : Object.keys(memory.ledger?.hosts ?? {}).length > 0;
}

const KUBEADM_DEFAULTS: Record<string, string> = {
  "controlPlane.serviceSubnet": "10.96.0.0/12",
  "controlPlane.dnsDomain": "cluster.local",
  "controlPlane.imageRepository": "registry.k8s.io",
};

function isRespelling({ path, before, after }: Change): boolean {
  const usual = KUBEADM_DEFAULTS[path];
  return usual !== undefined && (before ?? usual) === (after ?? usual);
}

export function reviseChanges(changes: Change[], args: Args, previous: Deployed<PoolShape>): Change[] {
  const wasLeftAlone = [...(previous.args.skipHosts ?? []), ...(previous.args.forgetHosts ?? [])].map(canonical);
  const matters = (address: string): boolean =>
    address in deployed(previous) || hostsOf(previous.args).some((host) => addressOf(host) === address);
  const listsMakeWork = (): boolean =>
    wasLeftAlone.some((address) => matters(address) && !isLeftAlone(args, address)) ||
    leavers(args, Object.keys(deployed(previous))).forget.length > 0;

  const revised = changes
    .filter((change) => !isRespelling(change))
    .map((change): Change => {
      if (change.effect === "refuse" && !holdsControlPlane(previous)) return { ...change, effect: "update" };
      const isList = /^(skip|forget)Hosts/.test(change.path);
      return isList && (ifKnown(listsMakeWork) ?? true) ? { ...change, effect: "update" } : change;
    });
  const isDue = ifKnown(() => isDueForRenewal(args, previous.memory.kubeconfigExpiry));
  return isDue ? [...revised, { path: "kubeconfig", effect: "update", secret: true }] : revised;
}
