import { FleetError } from "../../common/errors";
import { sameJson } from "../../common/json";
import { listOf } from "../../common/text";
import { findCondition } from "../../clients/kubernetes/conditions";
import { ignoring } from "../../clients/kubernetes/errors";
import type { Context, Hooks } from "../../framework/definition";
import { sharesStack } from "./census";
import { parentOf } from "./hierarchy";
import { isKeptByUs, Ledger } from "./ledger";
import { QUEUE, type QueueShape, type Status } from "./schema";
import { statusOf } from "./status";
import { WorkFinder } from "./work";

async function ledgerOf(context: Context<QueueShape>): Promise<Ledger> {
  const { kube, log } = context;
  return context.shared(`queues of ${await kube.clusterId()}`, () => new Ledger(kube, (message) => log.warn(message)));
}

function placeIn(status: Status | undefined): unknown[] {
  return [status?.childQueues, findCondition(status?.conditions, "Orphan")?.status];
}

export const hooks: Hooks<QueueShape> = {
  /** Remembers the parent that the queue is about to leave, whose status must follow even if this attempt fails. */
  prepare({ object, args, memory }) {
    if (parentOf(object) !== parentOf(args)) memory.formerParent ??= parentOf(object);
    return Promise.resolve();
  },

  async provision(context) {
    const ledger = await ledgerOf(context);
    if (context.object) context.status = await ledger.settle(context.object);
    await ledger.settleUpFrom(context.memory.formerParent);
    delete context.memory.formerParent;
  },

  async observe(context) {
    const { object } = context;
    if (!object || !isKeptByUs(object)) return undefined;
    const census = await (await ledgerOf(context)).current();
    const parentExists = census.get(parentOf(object)) !== undefined;
    const due = statusOf(object, { parentExists, children: census.childrenOf(object.metadata.name), podGroups: [] });
    const current = sameJson(placeIn(due), placeIn(object.status));
    return current ? undefined : { drift: "its status no longer matches its parent and children" };
  },

  async guardDelete(context) {
    const { object, owner, replacing, stackId, runningStackId = stackId } = context;
    if (!object || context.rendering) return [];
    const ledger = await ledgerOf(context);
    const children = await ledger.childrenStaying(object);
    const names = children
      .filter((child) => !(replacing && sharesStack(child, owner, [stackId, runningStackId])))
      .map((child) => child.metadata.name);
    if (names.length > 0) {
      throw new FleetError(
        `it cannot be deleted while it has children: ${listOf(names.sort())}. The scheduler would drop them with ` +
          "all their work. Delete them first, or give them another spec.parentQueue.",
      );
    }

    // The stack's own children are orphans until the replacement is made and they have followed it.
    const { name } = object.metadata;
    const queues = children.length > 0 ? (await ledger.current()).subtreeOf(name) : [name];
    const { kube } = context;
    const work = await context.shared(`work of ${await kube.clusterId()}`, () => new WorkFinder(kube)).find(queues);
    if (!context.preview && (work.length === 0 || context.switches.onDelete === "delete")) ledger.noteLeaving(object);
    return work;
  },

  /** No one would keep the conditions true, since KAI never writes them. */
  async release(context) {
    const { object } = context;
    if (!object || context.rendering || !isKeptByUs(object)) return;
    const patch = { metadata: { uid: object.metadata.uid }, status: { conditions: null } };
    await context.kube.patch(QUEUE, object.metadata, patch, { subresource: "status" }).catch(ignoring(404));
  },

  async finalize(context) {
    const ledger = await ledgerOf(context);
    const { name } = context.args.metadata;
    const liveParent = parentOf((await ledger.current()).get(name));
    await ledger.settleWithout(name);
    for (const parent of new Set([liveParent, parentOf(context.args), context.memory.formerParent])) {
      await ledger.settleUpFrom(parent);
    }
  },
};
