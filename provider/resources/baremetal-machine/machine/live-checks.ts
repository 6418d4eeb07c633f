import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import type { Kube } from "../../../clients/kubernetes/connect";
import { CONFIG_MAP, type ConfigMap, qualifiedName } from "../../../clients/kubernetes/objects";
import {
  type Deployed,
  type Finding,
  type LivePlan,
  type LiveRule,
  refusal,
  warning,
} from "../../../framework/definition";
import { ifKnown } from "../../../framework/unknown";
import { describePodLoss, observePods } from "../../../clients/kubernetes/nodes/workloads";
import { countInState, describeInventoryStates, allocationOf } from "../inventory";
import { membersOf } from "../pool/manifest";
import { type Args as PoolArgs, type LivePool, POOL } from "../pool/schema";
import { inventoryStatesOf, readInventorySnapshot } from "../snapshot";
import { catalogOf, describeCatalogMiss, imageIn } from "./catalog";
import { type ClaimedHost, claimedHostsOf } from "./host";
import { findRecipeChanges, describeImageChange } from "./recipe";
import { argumentsOfMode, describeGivingUp, statedMode, findUserDataProblem } from "./checks";
import { type Args, MACHINE, type MachineTypes } from "./schema";
import { outOfService } from "./status";
import { checkAdoption, checkClaimWithoutObject, checkHandover } from "./takeover";

type Plan = LivePlan<MachineTypes>;

function* suitMode(args: Args, { mode }: Plan): Iterable<Finding> {
  if (!statedMode(args)) yield* argumentsOfMode(args, mode);
}

async function* versionIsInCatalog(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, mode, previous } = plan;
  const installed = previous?.memory.installed;
  if (mode !== "direct" || args.version === undefined || (installed && !describeImageChange(args, installed))) return;
  const ref = catalogOf(args);
  const read = (): Promise<ConfigMap | undefined> => kube.get<ConfigMap>(CONFIG_MAP, ref);
  if (imageIn(await plan.once(`image catalog ${qualifiedName(ref)}`, read), args.version)) return;
  // The deployment may have changed the catalog since the shared read, and may yet create one that is missing.
  const catalog = await read();
  if (!imageIn(catalog, args.version)) yield (catalog ? refusal : warning)(describeCatalogMiss(args, catalog));
}

/** Here, and not among the pure rules, so that only a preview with a change loads the YAML parser. */
async function* userDataParses({ bootstrap }: Args, { mode }: Plan): AsyncIterable<Finding> {
  if (mode !== "direct" || bootstrap?.userData === undefined || findUserDataProblem(bootstrap.userData)) return;
  const { checkUserData } = await import("./user-data");
  try {
    checkUserData(bootstrap.userData, "bootstrap.userData");
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    yield refusal(error.message);
  }
  if (/kubeadm|JoinConfiguration/.test(bootstrap.userData)) return;
  yield warning(
    "bootstrap.userData does not mention kubeadm. It takes the place of the join that is made for you, so the machine is ready only if something else joins the host.",
  );
}

/** Other stacks, and the rest of this deployment, may yet free a host. A replacement asks again before its delete. */
async function* poolHasRoom(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, program } = plan;
  const { name, namespace } = args.metadata;
  const ref = { name: args.spec.machineInventoryPoolRef.name, namespace };
  const opening = `spec.machineInventoryPoolRef.name is ${quote(ref.name)}`;
  const pool =
    program.find<PoolArgs>(POOL.kind, ref) ??
    (await plan.once(`pool ${qualifiedName(ref)}`, () => kube.get<LivePool>(POOL, ref)));
  if (!pool) {
    const missing = `${opening}, but there is no such pool in ${quote(namespace)}. Create it, or correct the name.`;
    yield plan.replaces ? refusal(missing) : warning(missing);
    return;
  }

  const snapshot = await plan.once(`hosts ${namespace}`, () => readInventorySnapshot(kube, namespace));
  const members = membersOf(pool);
  const hosts = members.flatMap((member) => snapshot.inventories.get(member.name) ?? []);
  const served = new Set(hosts.map((host) => allocationOf(host).machine));
  const freed = args.onDelete === "release" ? undefined : plan.replaces?.args.metadata.name;
  if (served.has(name) || served.has(freed ?? name)) return;
  const isRival = ({ metadata, spec }: Args): boolean =>
    metadata.namespace === namespace && spec.machineInventoryPoolRef.name === ref.name && !served.has(metadata.name);
  const rivals = program.all<Args>(MACHINE.kind).filter((other) => ifKnown(() => isRival(other))).length;
  const states = inventoryStatesOf(ref.name, members, snapshot);
  if (countInState(states, "available") > rivals) return;
  const demand =
    rivals > 0 ? `, and ${rivals} more of this program's machines ${rivals === 1 ? "needs" : "need"} one` : "";
  yield warning(
    `${opening}, which will have no free host${demand}. ${describeInventoryStates(states)} Add hosts to the pool.`,
  );
}

/** The hosts that are marked with the machine's name, unless they are those of the machine that it replaces. */
async function readOwnHosts({ metadata }: Args, plan: Plan): Promise<ClaimedHost[]> {
  const { name, namespace } = metadata;
  const old = plan.replaces?.args.metadata;
  if (old?.name === name && old.namespace === namespace) return [];
  const { inventories } = await plan.once(`hosts ${namespace}`, () => readInventorySnapshot(plan.kube, namespace));
  return claimedHostsOf(plan.kube, { name, namespace }, [...inventories.values()]);
}

/** Only a new installation brings back a Node that is gone, whatever the change was that led here. */
function* checkNodeIsThere(args: Args, host: ClaimedHost, previous: Deployed<MachineTypes>): Iterable<Finding> {
  const { name, claim, node } = host;
  if (!claim.joined || node || (args.forgetHost && !previous.args.forgetHost)) return;
  yield args.allowWipe
    ? warning(`Its Node ${quote(claim.hostname)} is gone, so the host ${quote(name)} is wiped and installed again.`)
    : refusal(outOfService(host));
}

async function* checkPodsSurvive(args: Args, { name, claim, node }: ClaimedHost, kube: Kube): AsyncIterable<Finding> {
  if (!node || args.allowPodLoss || findRecipeChanges(args, claim.recipe).length === 0) return;
  const loss = describePodLoss(`Draining the host ${quote(name)}`, await observePods(kube, [node.metadata.name]));
  if (loss) yield refusal(loss);
}

/** What the change would do to a host that is already claimed under the machine's name. */
async function* hostIsSpared(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, mode, previous, object } = plan;
  if (mode !== "direct") return;
  const adopting = plan.adopting || (!previous && !object);
  for (const host of await readOwnHosts(args, plan)) {
    if (!previous && !object) yield* checkClaimWithoutObject(args, host);
    // The deployment sets such a host aside, and wipes nothing.
    if (!host.node && allocationOf(host.inventory).state === "Unavailable") continue;
    if (adopting && args.adopt) yield* checkAdoption(args, host);
    if (!adopting || host.node) yield* checkHandover(args, host);
    if (!previous || adopting) continue;
    yield* checkNodeIsThere(args, host, previous);
    yield* checkPodsSurvive(args, host, kube);
  }
}

/** `up --replace` asks for no diff, and checks the machine as a new one that finds its own object. So does a killed create. */
function* forcedReplacementNamesHost(_: Args, { previous, replaces, object, adopting }: Plan): Iterable<Finding> {
  const host = object?.status?.machineInventoryRef?.name;
  if (previous || replaces || adopting || host === undefined) return;
  yield warning(`It exists already. If this is a replacement, ${describeGivingUp(host)}.`);
}

export const liveRules: LiveRule<MachineTypes>[] = [
  suitMode,
  versionIsInCatalog,
  userDataParses,
  poolHasRoom,
  hostIsSpared,
  forcedReplacementNamesHost,
];
