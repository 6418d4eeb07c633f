// The plan of a create or an update.
import { quote } from "../../common/text";
import { runChecks } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { DeployRequest, Plan } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { NODE_POOL_LABEL, NODE_POOL_PATH, nodePoolOf, parentOf } from "./hierarchy";
import { liveChecks } from "./plan-checks";
import type { ObservedQueues } from "./observe";
import { orphanPod } from "./pods";
import type { QueueTypes } from "./schema";
import { hasOwnConditions } from "./snapshot";

type Request = DeployRequest<QueueTypes>;

export type DeployStep =
  /** Saves it in the state first, so that its status follows even if this run fails after the write. */
  | { action: "recordFormerParent"; parent: string }
  | { action: "writeObject"; effects: Effect[] }
  /** That of the queue, and of those above and below it. */
  | { action: "updateStatus" }
  /** After the write, from which on no stack in direct mode adds them again. */
  | { action: "removeConditions" }
  | { action: "updateFormerParents"; parents: string[] };

export function planDeploy(request: Request, observed: ObservedQueues | undefined): Plan<DeployStep> {
  const write: DeployStep = { action: "writeObject", effects: listOrphanedPods(request, observed) };
  return {
    steps: request.store === "directory" ? [write] : withStatusSteps(request, write),
    diagnostics: observed ? runChecks(liveChecks, request, observed) : [],
    notChecked: observed?.forbidden.map((cause) => `the pods that run now. ${cause}`),
  };
}

function withStatusSteps({ args, mode, object, privateState }: Request, write: DeployStep): DeployStep[] {
  if (mode === "controller")
    return object && hasOwnConditions(object) ? [write, { action: "removeConditions" }] : [write];
  const left = ifKnown(() => (parentOf(object) === parentOf(args) ? undefined : parentOf(object)));
  const parents = [...new Set([privateState.formerParent, left])].filter((parent) => parent !== undefined);
  const steps: DeployStep[] = [write, { action: "updateStatus" }];
  if (left && !privateState.formerParent) steps.unshift({ action: "recordFormerParent", parent: left });
  if (parents.length > 0) steps.push({ action: "updateFormerParents", parents });
  return steps;
}

/** To the scheduler of its old node pool, a queue that leaves is deleted. */
function listOrphanedPods({ object }: Request, observed: ObservedQueues | undefined): Effect[] {
  if (!object || !observed?.pods) return [];
  const message = `metadata.labels["${NODE_POOL_LABEL}"] changes from ${quote(nodePoolOf(object))}`;
  return observed.pods.map((pod) => ({ ...orphanPod(pod), cause: { path: NODE_POOL_PATH, message } }));
}
