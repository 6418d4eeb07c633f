// Rules about a change, and between the pools of one program.
import { sameJson } from "../common/json";
import { quote } from "../common/text";
import { qualifiedName } from "../kubernetes/objects";
import { type Change, type Deployed, type Finding, note, type Plan, refusal, type Rule } from "../lifecycle/definition";
import { known } from "../lifecycle/unknown";
import { plainVersion } from "../nodes/versions";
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
  isMaster,
  splitEndpoint,
} from "./hosts";
import { taintId, taintsOf } from "./node-marks";
import { leavers, type Members } from "./plan";
import type { Args, PoolShape } from "./schema";
import { sameSoftware, type Software, wantedSoftware } from "./software";
import type { Host } from "./spec";

type PoolPlan = Plan<PoolShape>;
type Previous = Deployed<PoolShape> | undefined;

export const refusing = (problem: string | undefined): Finding[] => (problem ? [refusal(problem)] : []);

/** What the hosts run. Under an operator, all that is known is what was asked for. */
function deployed(previous: Previous): Record<string, Partial<Members[string]>> {
  if (previous?.mode !== "controller") return previous?.memory.ledger?.hosts ?? {};
  const { args } = previous;
  return Object.fromEntries(hostsOf(args).map((host) => [addressOf(host), { software: wantedSoftware(args, host) }]));
}

/** A replacement is planned again as a new pool. */
function isReplaced({ metadata, spec }: Args, previous: Previous): boolean {
  const identity = (args: Pick<Args, "metadata" | "spec">): unknown[] => [
    args.metadata.name,
    args.metadata.namespace,
    args.spec.role,
    args.spec.clusterName,
    args.spec.cri.type,
  ];
  return previous !== undefined && !sameJson(identity({ metadata, spec }), identity(previous.args));
}

function activeHosts(args: Args): Host[] {
  return hostsOf(args).filter((host) => !isLeftAlone(args, addressOf(host)));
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
  return program.all<Args>("MachinePool").filter((other) => known(() => other.metadata.name) !== undefined);
}

/** The pools of this cluster, also those that are given it in another way, as by a founding pool's `kubeconfig`. */
function relatedPools(args: Args, plan: PoolPlan): Args[] {
  const { clusterName } = args.spec;
  const isNamesake = (other: Args): boolean =>
    known(() => other.spec.clusterName === clusterName && founds(other) !== founds(args)) === true;
  return [...otherPools(plan), ...(clusterName ? plan.program.anywhere<Args>("MachinePool").filter(isNamesake) : [])];
}

/** The version that this program gives the control plane, which the cluster may not have yet. */
export function plannedControlPlane(args: Args, plan: PoolPlan): string | undefined {
  if (isMaster(args)) return undefined;
  const runsIt = (other: Args): boolean => isMaster(other) && other.spec.clusterName === args.spec.clusterName;
  return relatedPools(args, plan).find((other) => known(() => runsIt(other)))?.spec.version;
}

export function hostOfAnotherPool(address: string, pool: string): Finding {
  return refusal(`spec.pool has ${address}, which is a host of the pool ${pool}. Remove it there first.`);
}

function* sharedHosts(args: Args, plan: PoolPlan): Iterable<Finding> {
  const own = new Set(hostsOf(args).flatMap(addressesOf));
  for (const other of relatedPools(args, plan)) {
    for (const address of known(() => hostsOf(other).flatMap(addressesOf)) ?? []) {
      if (own.has(address))
        yield hostOfAnotherPool(address, known(() => qualifiedName(other.metadata)) ?? other.metadata.name);
    }
  }
}

function* removals(args: Args, { previous }: PoolPlan): Iterable<Finding> {
  if (!isReplaced(args, previous)) yield* refusing(massRemoval(args, Object.keys(deployed(previous))));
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
  const founder = relatedPools(args, plan).find((other) =>
    known(() => other.spec.clusterName === args.spec.clusterName && bringsCluster(other)),
  );
  if (!founder) return;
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
  const line = (action: string, addresses: string[]): Finding[] =>
    addresses.length > 0 ? [note(`${action}: ${addresses.join(", ")}`)] : [];
  const joined = (differs: (host: Host, running: Software) => boolean): string[] =>
    activeHosts(args).flatMap((host) => {
      const running = members[addressOf(host)]?.software;
      return running && differs(host, running) ? addressOf(host) : [];
    });
  const isRelabelled = (host: Host): boolean =>
    !sameJson(marksOf(args.spec.role, host), marksOf(args.spec.role, earlier.get(addressOf(host)) ?? host));
  const isBehind = (host: Host, running: Software): boolean => !sameSoftware(running, wantedSoftware(args, host));
  const { remove, forget } = leavers(args, Object.keys(members));
  const everyone = new Set([...hostsOf(args).map(addressOf), ...Object.keys(members)]);
  const skip = [...everyone].filter((address) => isLeftAlone(args, address) && !forget.includes(address));

  yield* line(founds(args) && !expiry ? "Found a cluster on" : "Join", joiningHosts(args, previous).map(addressOf));
  yield* line("Remove (drain and reset)", remove);
  yield* line("Forget (no drain, no SSH)", forget);
  yield* line("Skip", skip);
  yield* line("Relabel", joined(isRelabelled));
  yield* line("Upgrade (drain and restart)", joined(isBehind));
  if (isDueForRenewal(args, expiry)) yield note(`Renew the certificates and kubeconfig, which expire at ${expiry}.`);
}

export const planRules: Rule<PoolShape, PoolPlan>[] = [
  sharedHosts,
  removals,
  versions,
  endpointStays,
  ownCredentials,
  foundedElsewhere,
  unlistedServers,
  outline,
];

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
      return isList && (known(listsMakeWork) ?? true) ? { ...change, effect: "update" } : change;
    });
  const isDue = known(() => isDueForRenewal(args, previous.memory.kubeconfigExpiry));
  return isDue ? [...revised, { path: "kubeconfig", effect: "update", secret: true }] : revised;
}
