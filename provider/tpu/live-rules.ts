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
import { adoptionProblem, discover, type Discovery, type Inquiry, recall } from "./ownership";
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

async function* cidrInZone(
  { api, order, memory }: Inquiry,
  plan: LivePlan<TpuShape>,
  found?: Discovery,
): AsyncIterable<Finding> {
  const { cidrBlock } = order.settings;
  if (!cidrBlock || found?.node?.cidrBlock === cidrBlock) return;
  const { replaces } = plan;
  const ownName = replaces && abandons(replaces.args.metadata) ? undefined : memory.node;
  for (const zone of [order.zone, ...order.fallbackZones]) {
    const place = { project: order.project, zone };
    const nodes = await plan.once(`tpus ${order.api} ${zonePath(place)}`, () => api.listNodes(place));
    const rival = nodes.find((node) => node.cidrBlock === cidrBlock && node.name !== ownName);
    if (!rival) continue;
    yield refusal(
      `spec.cidrBlock is ${quote(cidrBlock)}, which ${rival.name} holds. Choose another /29, or leave it out.`,
    );
  }
}

async function* askGoogle(flavor: Flavor, args: TpuArgs, plan: LivePlan<TpuShape>): AsyncIterable<Finding> {
  const { kube, owner, previous, replaces, object } = plan;
  const order = await resolveOrder(flavor, args, kube);
  // A replacement is planned while the node that it will delete first is still there.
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
  const found = await discover(inquiry);
  if (found?.foreign) yield adoption(inquiry, found);
  yield* cidrInZone(inquiry, plan, found);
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
