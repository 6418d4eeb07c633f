import { existsSync } from "node:fs";
import { expandHome, listOf, quote } from "../common/text";
import type { Kube } from "../kubernetes/connect";
import { ownerOf } from "../kubernetes/marks";
import { NODE, qualifiedName, SECRET } from "../kubernetes/objects";
import { type Finding, type Live, type LivePlan, type LiveRule, refusal, warning } from "../lifecycle/definition";
import type { Node } from "../nodes/node";
import { laggards, skew } from "./guards";
import { addressesOf, addressOf, founds, hostsOf, isMaster, kubeconfigSecretOf } from "./hosts";
import { addsToSettledPool, hostOfAnotherPool, otherPools, plannedControlPlane, refusing } from "./plan-rules";
import { type Args, MACHINE_POOL, type PoolShape } from "./schema";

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
  return pools.filter((pool) => ownerOf(pool) !== plan.owner && !declared.includes(qualifiedName(pool.metadata)));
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
    for (const address of (pool.spec?.pool ?? []).flatMap(addressesOf)) {
      if (added.has(address)) yield hostOfAnotherPool(address, qualifiedName(pool.metadata));
    }
  }
}

/** Asks only whether the Secret exists. */
async function joinsElsewhere(args: Args, { kube, previous }: PoolPlan): Promise<boolean> {
  const recorded = previous?.memory.ledger?.cluster;
  const name = kubeconfigSecretOf(args);
  if (recorded || !name) return recorded?.secret !== undefined;
  const selection = { namespace: args.metadata.namespace, fieldSelector: `metadata.name=${name}`, metadataOnly: true };
  return (await kube.list(SECRET, selection)).length > 0;
}

async function* versionSkew(args: Args, plan: PoolPlan): AsyncIterable<Finding> {
  if (plan.mode !== "direct" || founds(args) || plannedControlPlane(args, plan)) return;
  const joining = addsToSettledPool(args, plan.previous);
  if (!(await joinsElsewhere(args, plan))) {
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
  const unused = (
    ["credentials", "ssh", "install", "setup", "kubeadm", "skipHosts", "forgetHosts", "resetHosts"] as const
  ).filter((key) => key in args);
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

export const liveRules: LiveRule<PoolShape>[] = [operatorsWork, installFolder, takenHosts, oldKubelets, versionSkew];
