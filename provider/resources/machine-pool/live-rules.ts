import { existsSync } from "node:fs";
import { expandHome, listOf, quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { NODE, qualifiedName, SECRET } from "../../clients/kubernetes/objects";
import { type Finding, type Live, type LivePlan, type LiveRule, refusal, warning } from "../../framework/definition";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { checkAdoptedHost, checkAdoptedPool, describeTakenHosts, findSoftware } from "./adoption";
import { findLosses, planDisruptions } from "./disruption";
import { laggards, skew } from "./guards";
import { addressesOf, addressOf, founds, hostsOf, isMaster, kubeconfigSecretOf } from "./hosts";
import { ledgerOn } from "./ledger";
import { findEvictingTaints } from "./node-marks";
import { activeHosts, deployed, findNodeByAddress, leavers, nodeOf, type Nodes, planWork } from "./plan";
import { addsToSettledPool, findFounder, otherPools, plannedControlPlane, refusing } from "./plan-rules";
import { type Args, type Ledger, MACHINE_POOL, type PoolShape } from "./schema";
import { sameSoftware, wantedSoftware } from "./software";

type PoolPlan = LivePlan<PoolShape>;

export async function serverVersion(kube: Kube): Promise<string> {
  return (await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version" })).gitVersion;
}

/** The pools in the cluster, less this one and those of which the program has a newer word. */
async function foreignPools(args: Args, plan: PoolPlan): Promise<Live<PoolShape>[]> {
  const declared = [args, ...(plan.replaces ? [plan.replaces.args] : []), ...otherPools(plan)].map(({ metadata }) =>
    qualifiedName(metadata),
  );
  const pools = await plan.once("machine pools", () => plan.kube.list<Live<PoolShape>>(MACHINE_POOL));
  return pools.filter((pool) => !plan.isOwn(pool) && !declared.includes(qualifiedName(pool.metadata)));
}

async function* takenHosts(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  const held = plan.previous?.memory.ledger?.hosts ?? {};
  const added = new Set(
    hostsOf(args)
      .filter((host) => !(addressOf(host) in held))
      .flatMap(addressesOf),
  );
  if (added.size === 0) return;
  for (const pool of await foreignPools(args, plan)) {
    const taken = (pool.spec?.pool ?? []).flatMap(addressesOf).filter((address) => added.has(address));
    if (taken.length > 0) yield refusal(describeTakenHosts(taken, pool, plan.owner));
  }
}

function ledgerOf({ object, previous }: PoolPlan): Ledger | undefined {
  return ledgerOn(object) ?? previous?.memory.ledger;
}

/** Reads no Secret. `undefined` if the role may not even ask whether one exists. */
async function hasKubeconfigSecret(args: Args, plan: PoolPlan): Promise<boolean | undefined> {
  const [name, namespace] = [kubeconfigSecretOf(args), args.metadata.namespace];
  if (!name) return false;
  const selection = { namespace, fieldSelector: `metadata.name=${name}`, metadataOnly: true };
  const secrets = await plan.kube.list(SECRET, selection).catch(ignoring(403));
  return secrets && secrets.length > 0;
}

/** Whether the Nodes are known to be in the cluster that holds the pool, the only one that a preview can ask. */
async function joinsHere(args: Args, plan: PoolPlan): Promise<boolean> {
  const recorded = ledgerOf(plan)?.cluster;
  if (recorded) return recorded.id === (await plan.kube.clusterId());
  return !founds(args) && (await hasKubeconfigSecret(args, plan)) === false;
}

async function nodesHere({ kube }: PoolPlan): Promise<Nodes> {
  return (await import("./target")).listNodes(kube);
}

async function* provenName(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  if (plan.mode !== "direct" || !args.spec.clusterName || founds(args) || findFounder(args, plan)) return;
  const { describeUnknownCluster, hasClusterName, needsProof } = await import("./target");
  if (!needsProof(args, ledgerOf(plan)) || (await hasKubeconfigSecret(args, plan)) !== false) return;
  if (await hasClusterName(plan.kube, args.spec.clusterName)) return;
  yield plan.dependent
    ? warning(`The deployment is refused unless the Secret has come by then. ${describeUnknownCluster(args)}`)
    : refusal(`${describeUnknownCluster(args)} If this program makes the Secret, name it in dependsOn.`);
}

function* adoptedPool(args: Args, { adopting, object, mode }: PoolPlan): Iterable<Finding> {
  if (!adopting || !object?.spec) return;
  // An operator's hosts are in no ledger. In direct mode each is then adopted as a Node.
  const members = deployed({ args: { ...args, spec: object.spec }, mode, memory: { ledger: ledgerOn(object) } });
  yield* checkAdoptedPool(args, object.spec, members).map(refusal);
}

async function* adoptedNodes(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  if (plan.mode !== "direct" || !(args.adopt || plan.previous?.mode === "controller")) return;
  const newcomers = activeHosts(args).filter((host) => !ledgerOf(plan)?.hosts[addressOf(host)]);
  if (newcomers.length === 0 || !(await joinsHere(args, plan))) return;
  const nodes = await nodesHere(plan);
  for (const host of newcomers) {
    const node = findNodeByAddress(addressOf(host), nodes);
    if (node) yield* refusing(checkAdoptedHost(args, host, findSoftware(host, node), node.spec?.taints));
  }
}

async function* losses(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  const { previous, kube, mode } = plan;
  if (!previous) return;
  const members = deployed(previous);
  const earlier = new Map(hostsOf(previous.args).map((host) => [addressOf(host), host]));
  const staying = activeHosts(args).filter((host) => addressOf(host) in members);
  // An operator is told of no `setup`.
  const next = mode === "direct" ? args : { ...args, setup: previous.args.setup };
  const expected = {
    remove: leavers(args, Object.keys(members)).remove,
    upgrade: staying.filter((host) => {
      const running = members[addressOf(host)]?.software;
      return running && !sameSoftware(running, wantedSoftware(next, host));
    }),
    relabel: staying.filter((host) => findEvictingTaints(host.taints, earlier.get(addressOf(host))?.taints).length > 0),
  };
  if (Object.values(expected).flat().length === 0) return;
  if (!(await joinsHere(args, plan))) {
    const later = mode === "direct" ? " The deployment checks that before it cordons a Node." : "";
    yield warning(
      `Not checked whether pods or volumes would be lost, since the Nodes may be in another cluster.${later}`,
    );
    return;
  }
  const nodes = await nodesHere(plan);
  const hosts = mode === "direct" ? ledgerOf(plan)?.hosts : undefined;
  const disruptions = hosts
    ? planDisruptions(planWork(args, hosts, nodes), (address) => nodeOf(args, hosts[address], nodes))
    : planDisruptions(expected, (address) => findNodeByAddress(address, nodes));
  yield* (await findLosses(kube, disruptions, args)).map(refusal);
}

async function* versionSkew(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  if (plan.mode !== "direct" || founds(args) || plannedControlPlane(args, plan)) return;
  const joining = addsToSettledPool(args, plan.previous);
  if (await joinsHere(args, plan)) {
    yield* refusing(skew(args, await plan.once("server version", () => serverVersion(plan.kube)), joining));
    return;
  }
  const master = (await foreignPools(args, plan)).find(
    ({ metadata, spec }) =>
      metadata.namespace === args.metadata.namespace &&
      spec?.role === "master" &&
      spec.clusterName === args.spec.clusterName,
  );
  if (master?.spec && !isMaster(args)) yield* refusing(skew(args, master.spec.version, joining));
  else
    yield warning(
      `spec.version is not checked yet: the cluster's kubeconfig is in a Secret, which only the deployment reads.`,
    );
}

function* operatorsWork(args: Args, { mode }: PoolPlan): Iterable<Finding> {
  if (mode === "direct") return;
  if (founds(args)) {
    yield refusal(
      'controlPlane.endpoint founds a cluster, but an operator runs the pools here. Set mode to "direct", or remove it.',
    );
  }
  if (args.skipHosts?.length) {
    yield refusal(
      `skipHosts has ${listOf(args.skipHosts)}, but the operator sees only spec, and would not leave it alone. Remove skipHosts.`,
    );
  }
  const unused = (["credentials", "ssh", "install", "setup", "kubeadm", "resetHosts"] as const).filter(
    (key) => key in args,
  );
  if (unused.length > 0) yield warning(`${listOf(unused)} cannot reach the operator, which sees only spec.`);
}

/** Another resource may yet make the folder, and a run that changes no software does not read it. */
function* installFolder({ install }: Args): Iterable<Finding> {
  if (!install?.folder || existsSync(expandHome(install.folder))) return;
  yield warning(
    `install.folder is ${quote(install.folder)}, which does not exist. No host can join or upgrade until it does.`,
  );
}

async function* oldKubelets(args: Args, { kube, previous }: PoolPlan): AsyncIterable<Finding> {
  const cluster = previous?.memory.ledger?.cluster;
  if (!isMaster(args) || !cluster || args.spec.version === previous.args.spec.version) return;
  if (cluster.id === (await kube.clusterId())) yield* refusing(laggards(args, await kube.list<Node>(NODE)));
}

export const liveRules: LiveRule<PoolShape>[] = [
  operatorsWork,
  installFolder,
  takenHosts,
  adoptedPool,
  provenName,
  oldKubelets,
  versionSkew,
  adoptedNodes,
  losses,
];
