import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { CONFIG_MAP, type ConfigMap, NODE, qualifiedName } from "../../kubernetes/objects";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../lifecycle/definition";
import { known } from "../../lifecycle/unknown";
import type { Node } from "../../nodes/node";
import { countOf, describeStandings, INVENTORY, type Inventory, marksOf, providerIdOf } from "../inventory";
import { membersOf } from "../pool/manifest";
import { type Args as PoolArgs, type LivePool, POOL } from "../pool/schema";
import { standingsOf, surveyHosts } from "../survey";
import { catalogOf, describeMiss, imageIn } from "./catalog";
import { recordedClaim } from "./host";
import { imageChange } from "./recipe";
import { argumentsOfMode, statedMode, userDataProblem } from "./rules";
import { type Args, MACHINE, type MachineShape } from "./schema";
import { outOfService, servesElsewhere } from "./status";

type Plan = LivePlan<MachineShape>;

function* suitMode(args: Args, { mode }: Plan): Iterable<Finding> {
  if (!statedMode(args)) yield* argumentsOfMode(args, mode);
}

async function* versionIsInCatalog(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, mode, previous } = plan;
  const installed = previous?.memory.installed;
  if (mode !== "direct" || args.version === undefined || (installed && !imageChange(args, installed))) return;
  const ref = catalogOf(args);
  const read = (): Promise<ConfigMap | undefined> => kube.get<ConfigMap>(CONFIG_MAP, ref);
  if (imageIn(await plan.once(`image catalog ${qualifiedName(ref)}`, read), args.version)) return;
  // The deployment may have changed the catalog since the shared read, and may yet create one that is missing.
  const catalog = await read();
  if (!imageIn(catalog, args.version)) yield (catalog ? refusal : warning)(describeMiss(args, catalog));
}

/** Here, and not among the pure rules, so that only a preview with a change loads the YAML parser. */
async function* userDataParses({ bootstrap }: Args, { mode }: Plan): AsyncIterable<Finding> {
  if (mode !== "direct" || bootstrap?.userData === undefined || userDataProblem(bootstrap.userData)) return;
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

/** Only a warning: other stacks, and the rest of this deployment, may free a host or make the pool in time. */
async function* poolHasRoom(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, program } = plan;
  const { name, namespace } = args.metadata;
  const ref = { name: args.spec.machineInventoryPoolRef.name, namespace };
  const opening = `spec.machineInventoryPoolRef.name is ${quote(ref.name)}`;
  const pool =
    program.find<PoolArgs>(POOL.kind, ref) ??
    (await plan.once(`pool ${qualifiedName(ref)}`, () => kube.get<LivePool>(POOL, ref)));
  if (!pool) {
    yield warning(`${opening}, but there is no such pool in ${quote(namespace)}. Create it, or correct the name.`);
    return;
  }

  const survey = await plan.once(`hosts ${namespace}`, () => surveyHosts(kube, namespace));
  const members = membersOf(pool);
  const hosts = members.flatMap((member) => survey.inventories.get(member.name) ?? []);
  const served = new Set(hosts.map((host) => marksOf(host).machine));
  if (served.has(name) || served.has(plan.replaces?.args.metadata.name ?? name)) return;
  const isRival = ({ metadata, spec }: Args): boolean =>
    metadata.namespace === namespace && spec.machineInventoryPoolRef.name === ref.name && !served.has(metadata.name);
  const rivals = program.all<Args>(MACHINE.kind).filter((other) => known(() => isRival(other))).length;
  const standings = standingsOf(ref.name, members, survey);
  if (countOf(standings, "available") > rivals) return;
  const demand =
    rivals > 0 ? `, and ${rivals} more of this program's machines ${rivals === 1 ? "needs" : "need"} one` : "";
  yield warning(
    `${opening}, which will have no free host${demand}. ${describeStandings(standings)} Add hosts to the pool.`,
  );
}

/** Only a new installation brings back a Node that is gone, whatever the change was that led here. */
async function* nodeIsThere(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, mode, previous } = plan;
  const name = previous?.status?.machineInventoryRef?.name;
  if (mode !== "direct" || name === undefined) return;
  const inventory = await kube.get<Inventory>(INVENTORY, { name, namespace: args.metadata.namespace });
  const marks = inventory && marksOf(inventory);
  const claim = inventory && marks?.machine === args.metadata.name ? recordedClaim(inventory) : undefined;
  if (!claim?.joined || marks?.state === "Unavailable" || (await kube.get(NODE, { name: claim.hostname }))) return;
  if (args.forgetHost && !previous?.args.forgetHost) return;
  yield args.allowWipe
    ? warning(`Its Node ${quote(claim.hostname)} is gone, so the host ${quote(name)} is wiped and installed again.`)
    : refusal(outOfService({ name, claim }));
}

/** A handover finds the operator's work only by its Node, which Cluster API keeps in another cluster. */
async function* handoverFindsNode(args: Args, { kube, mode, object }: Plan): AsyncIterable<Finding> {
  const name = object?.status?.machineInventoryRef?.name;
  if (mode !== "direct" || name === undefined) return;
  const inventory = await kube.get<Inventory>(INVENTORY, { name, namespace: args.metadata.namespace });
  if (!inventory) return;
  const { machine, claim, state } = marksOf(inventory);
  if (machine !== args.metadata.name || claim !== undefined || state === "Unavailable") return;
  if ((await kube.list<Node>(NODE)).some(({ spec }) => spec?.providerID === providerIdOf(inventory))) return;
  yield args.allowWipe
    ? warning(`The operator's host ${quote(name)} has no Node in this cluster, so it is wiped and joins it.`)
    : refusal(servesElsewhere(name));
}

export const liveRules: LiveRule<MachineShape>[] = [
  suitMode,
  versionIsInCatalog,
  userDataParses,
  poolHasRoom,
  nodeIsThere,
  handoverFindsNode,
];
