import { quote } from "../../common/text";
import { Deadline } from "../../common/wait";
import { findUnsupportedCredentials } from "../../clients/gcp/access";
import { connect } from "../../clients/gcp/connect";
import { TpuError } from "../../clients/gcp/errors";
import { nodeName, placeOf, zonePath } from "../../clients/gcp/names";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../framework/definition";
import { checkAdoption } from "./adoption";
import { checkCatalog, observeCatalog } from "./catalog";
import type { Flavor, TpuArgs, TpuShape } from "./flavor";
import { derivedId } from "./holding";
import { abandons } from "./manifest";
import { discover, type Discovery, type Inquiry, recall } from "./ownership";
import { resolveOrder, Unresolved } from "./references";
import { checkNodeReimage } from "./wipe";

const TIMEOUT_MS = 10_000;

type Circumstances = Pick<LivePlan<TpuShape>, "previous" | "replaces" | "once">;

/** What the deployment will find under the node's name, and the node that it deletes first. */
interface Prospect {
  found?: Discovery;
  deleted?: string;
}

/** A replacement is planned while the old node is still there, which must not hide what is in the new one's way. */
async function foresee(inquiry: Inquiry, { replaces }: Circumstances): Promise<Prospect> {
  if (!replaces) return { found: await discover(inquiry) };
  const { args, order, memory } = inquiry;
  const anew = { ...inquiry, memory: {}, inherited: false };
  // The new credentials may have no access to the old project.
  if (memory.node && placeOf(memory.node).project !== order.project) return { found: await discover(anew) };
  const old = await discover(inquiry);
  if (!old || old.foreign) return { found: old };
  const stays = abandons(replaces.args.metadata) || args.onDelete === "release";
  const isInTheWay = [order.zone, ...order.fallbackZones].some((zone) => nodeName({ ...order, zone }) === old.name);
  if (stays && isInTheWay) return { found: { ...old, foreign: true } };
  return { found: await discover(anew, old.name), deleted: stays ? undefined : old.name };
}

async function* cidrInZone(
  { api, order }: Inquiry,
  { once }: Circumstances,
  { found, deleted }: Prospect,
): AsyncIterable<Finding> {
  const { cidrBlock } = order.settings;
  if (!cidrBlock || found?.node?.cidrBlock === cidrBlock) return;
  for (const zone of [order.zone, ...order.fallbackZones]) {
    const place = { project: order.project, zone };
    const nodes = await once(`tpus ${order.api} ${zonePath(place)}`, () => api.listNodes(place));
    const rival = nodes.find((node) => node.cidrBlock === cidrBlock && node.name !== deleted);
    if (!rival) continue;
    yield refusal(
      `spec.cidrBlock is ${quote(cidrBlock)}, which ${rival.name} holds. Choose another /29, or leave it out.`,
    );
  }
}

/** All that Google can tell of an order beforehand. It only reads. */
export async function* checkOrder(flavor: Flavor, inquiry: Inquiry, plan: Circumstances): AsyncIterable<Finding> {
  const { api, args, order } = inquiry;
  const prospect = await foresee(inquiry, plan);
  const { found } = prospect;
  if (found) yield* checkAdoption(inquiry, found);
  if (found && !found.foreign && plan.previous) yield* checkNodeReimage(args, order, found);
  yield* cidrInZone(inquiry, plan, prospect);
  if (found) return;
  const { acceleratorType, acceleratorConfig, runtimeVersion } = order.settings;
  const key = JSON.stringify([order.api, zonePath(order), acceleratorType, acceleratorConfig, runtimeVersion]);
  const catalog = await plan.once(`${flavor.kind.kind} catalog ${key}`, () => observeCatalog(api, flavor, order));
  const replacing = plan.replaces !== undefined;
  yield* checkCatalog(catalog, { zone: order.zone, replacing, allowUnlisted: args.allowUnlisted });
}

async function* askGoogle(flavor: Flavor, args: TpuArgs, plan: LivePlan<TpuShape>): AsyncIterable<Finding> {
  const { kube, owner, stackId, previous, replaces, object, adopting } = plan;
  const earlier = previous ?? replaces;
  const order = await resolveOrder(flavor, args, kube);
  const inquiry: Inquiry = {
    ...{ kube, owner, stackId, args, order, adopting },
    api: await connect(order.api, args.gcp ?? {}, new Deadline(TIMEOUT_MS)),
    memory: recall(earlier?.memory ?? {}, object, earlier?.args ?? args),
    derivedId: derivedId(plan, await kube.clusterId()),
    inherited: earlier?.mode === "controller",
    formerId: replaces?.memory.creationId,
  };
  yield* checkOrder(flavor, inquiry, plan);
}

/** In controller mode Google is the controller's business, and whoever deploys may have no access to it. */
export function liveRules(flavor: Flavor): LiveRule<TpuShape>[] {
  return [
    async function* (args, plan) {
      if (plan.mode !== "direct") return;
      const unsupported = findUnsupportedCredentials(args.gcp ?? {}, process.env);
      if (unsupported) return yield refusal(unsupported);
      try {
        yield* askGoogle(flavor, args, plan);
      } catch (error) {
        if (!(error instanceof TpuError || error instanceof Unresolved)) throw error;
        yield warning(`Not checked against Google Cloud. ${error.message}`);
      }
    },
  ];
}
