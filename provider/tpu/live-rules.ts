import { quote } from "../common/text";
import { Deadline } from "../common/wait";
import { connect } from "../gcp/connect";
import { TpuError } from "../gcp/errors";
import { zonePath } from "../gcp/names";
import { type Finding, type LivePlan, type LiveRule, note, refusal, warning } from "../lifecycle/definition";
import type { Flavor, TpuArgs, TpuShape } from "./flavor";
import { derivedId } from "./holding";
import { editFor } from "./in-place";
import { abandons } from "./manifest";
import { adoptionProblem, discover, type Discovery, type Inquiry, recall, unlike } from "./ownership";
import { resolveOrder, Unresolved } from "./references";

const PATIENCE_MS = 10_000;

function adoption(inquiry: Inquiry, found: Discovery): Finding {
  const problem = adoptionProblem(inquiry, found);
  if (problem) return refusal(problem);
  const { api, settings } = inquiry.order;
  const paths = found.node ? editFor(api, settings, found.node).paths : [];
  if (paths.length === 0) return note(`${found.name} exists, and is adopted as it is.`);
  const effect = api === "v1" ? "reimaged, which ends the work on it" : `updated: ${paths.join(", ")}`;
  return warning(`${found.name} exists. It is adopted and ${effect}.`);
}

/** What the deployment will find under the node's name, and the node that it deletes first. */
interface Prospect {
  found?: Discovery;
  deleted?: string;
}

/** A replacement is planned while the old node is still there, which must not hide what is in the new one's way. */
async function foresee(inquiry: Inquiry, { replaces }: LivePlan<TpuShape>): Promise<Prospect> {
  const old = await discover(inquiry);
  if (!replaces || !old || old.foreign) return { found: old };
  const stays = abandons(replaces.args.metadata);
  if (stays && !unlike(inquiry.order, old)) return { found: old };
  const found = await discover({ ...inquiry, memory: {}, inherited: false }, old.name);
  return { found, deleted: stays ? undefined : old.name };
}

async function* cidrInZone(
  { api, order }: Inquiry,
  plan: LivePlan<TpuShape>,
  { found, deleted }: Prospect,
): AsyncIterable<Finding> {
  const { cidrBlock } = order.settings;
  if (!cidrBlock || found?.node?.cidrBlock === cidrBlock) return;
  for (const zone of [order.zone, ...order.fallbackZones]) {
    const place = { project: order.project, zone };
    const nodes = await plan.once(`tpus ${order.api} ${zonePath(place)}`, () => api.listNodes(place));
    const rival = nodes.find((node) => node.cidrBlock === cidrBlock && node.name !== deleted);
    if (!rival) continue;
    yield refusal(
      `spec.cidrBlock is ${quote(cidrBlock)}, which ${rival.name} holds. Choose another /29, or leave it out.`,
    );
  }
}

async function* askGoogle(flavor: Flavor, args: TpuArgs, plan: LivePlan<TpuShape>): AsyncIterable<Finding> {
  const { kube, owner, previous, replaces, object } = plan;
  const order = await resolveOrder(flavor, args, kube);
  const inquiry: Inquiry = {
    api: await connect(order.api, { credentials: args.gcp?.credentials }, new Deadline(PATIENCE_MS)),
    kube,
    owner,
    args,
    order,
    memory: recall((previous ?? replaces)?.memory ?? {}, object),
    derivedId: derivedId(owner, await kube.clusterId()),
    inherited: (previous ?? replaces)?.mode === "controller",
  };
  const prospect = await foresee(inquiry, plan);
  if (prospect.found?.foreign) yield adoption(inquiry, prospect.found);
  yield* cidrInZone(inquiry, plan, prospect);
}

/** In controller mode Google is the controller's business, and whoever deploys may have no access to it. */
export function liveRules(flavor: Flavor): LiveRule<TpuShape>[] {
  return [
    async function* (args, plan) {
      if (plan.mode !== "direct") return;
      try {
        yield* askGoogle(flavor, args, plan);
      } catch (error) {
        if (!(error instanceof TpuError || error instanceof Unresolved)) throw error;
        yield warning(`Not checked against Google Cloud. ${error.message}`);
      }
    },
  ];
}
