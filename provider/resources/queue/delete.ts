// Deleting a queue, alone or as the first half of a replacement, and releasing it.
import { hasStatus } from "../../clients/kubernetes/errors";
import { QUEUE } from "../../clients/kubernetes/kai";
import type { Effect, Target } from "../../framework/effects";
import type { ApplyContext, DeleteRequest, Plan, ReadContext } from "../../framework/hooks";
import { nameOf, parentOf } from "./hierarchy";
import { observePods, orphanPod } from "./pods";
import type { LiveQueue, QueueTypes } from "./schema";
import { hasOwnConditions, isInStack } from "./snapshot";
import { removeConditions, statusWriterOf } from "./status-writer";

type Request = DeleteRequest<QueueTypes>;

interface ObservedUse {
  /** Those that this run has not begun to delete. */
  children: LiveQueue[];
  /** In the queue and below it, since children that follow a replacement are orphans until it is made. */
  pods: Target[];
  /** The refusal of the API server that left either incomplete. */
  forbidden?: string;
}

export type DeleteStep =
  | { action: "deleteObject"; effects: Effect[] }
  /** Those of its children, which are orphans now, and of these parents and their ancestors. */
  | { action: "updateStatuses"; parents: string[] }
  | { action: "removeConditions" }
  | { action: "disownObject" };

export async function observeDelete(context: ReadContext<Request>): Promise<ObservedUse> {
  const { object, store } = context.request;
  const observed: ObservedUse = { children: [], pods: [] };
  if (!object || store !== "cluster") return observed;
  try {
    const writer = await statusWriterOf(context);
    observed.children = await writer.findRemainingChildren(object);
    const name = nameOf(object);
    const queues = observed.children.length > 0 ? (await writer.snapshot()).subtreeOf(name) : [name];
    observed.pods = await observePods(context, queues);
  } catch (cause) {
    if (!hasStatus(cause, 403)) throw cause;
    observed.forbidden = cause.message;
  }
  return observed;
}

export function planDelete(request: Request, observed: ObservedUse | undefined): Plan<DeleteStep> {
  const { urn, stackId, runningStackId = stackId, successor, args, object, privateState } = request;
  const { children = [], pods = [], forbidden } = observed ?? {};
  // The stack's own children follow a replacement.
  const orphans = children.filter((child) => !(successor && isInStack(child, urn, [stackId, runningStackId])));
  // `guardChildren` refuses these whatever else holds. With `loss` or the pods, `guardInUse` would refuse a second time.
  if (orphans.length > 0) return { steps: [{ action: "deleteObject", effects: orphans.map(orphanChild) }] };

  const steps: DeleteStep[] = [{ action: "deleteObject", effects: pods.map(orphanPod) }];
  if (request.mode === "direct" && request.store === "cluster") {
    const parents = new Set([parentOf(object), parentOf(args), privateState.formerParent]);
    steps.push({ action: "updateStatuses", parents: [...parents].filter((parent) => parent !== undefined) });
  }
  return { steps, notChecked: forbidden === undefined ? [] : [forbidden] };
}

function orphanChild(child: LiveQueue): Effect {
  return { verb: "orphan", target: { kind: QUEUE.kind, name: nameOf(child) } };
}

export function planRelease({ object, store }: Request): Plan<DeleteStep> {
  const steps: DeleteStep[] = [{ action: "disownObject" }];
  if (object && store === "cluster" && hasOwnConditions(object)) steps.unshift({ action: "removeConditions" });
  return { steps };
}

export async function applyDelete(steps: DeleteStep[], context: ApplyContext<QueueTypes, Request>): Promise<void> {
  const { object, store, args } = context.request;
  for (const step of steps) {
    switch (step.action) {
      case "deleteObject":
        if (object && store === "cluster") (await statusWriterOf(context)).noteDeleting(object);
        await context.object.delete();
        break;
      case "updateStatuses":
        await (await statusWriterOf(context)).updateAfterDelete(nameOf(args), step.parents);
        break;
      case "removeConditions":
        if (object) await removeConditions(context.kube, object);
        break;
      case "disownObject":
        await context.object.disown();
        break;
    }
  }
}
