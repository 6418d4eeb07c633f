import { isTpuError, TpuError } from "../../../clients/gcp/errors";
import type { CloudNode } from "../../../clients/gcp/nodes";
import { Deadline } from "../../../common/wait";
import { isChanging, isLost, isWaiting, type ObservedNode, phaseOf } from "../observed-node";
import { converge, type NextAction, type NodeOperation } from "./converge";

const WITHDRAWAL_MS = 60_000;

/** Deletes the node and its queued resource. Deleting that takes the node along, but not the other way round. */
export function deleteNode(operation: NodeOperation): Promise<ObservedNode> {
  const { api, context } = operation;
  const next = ({ node, queued }: ObservedNode): NextAction => {
    if (queued) {
      const isAtRest = isWaiting(queued) || isLost(queued) || queued.state === "ACTIVE";
      return isAtRest ? { send: () => api.deleteQueuedResource(queued.name, { withNode: true }) } : "wait";
    }
    if (!node) return "done";
    return node.state === "DELETING" ? "wait" : { send: () => sendDelete(operation, node) };
  };
  const isReached = (observed: ObservedNode): boolean => phaseOf(observed) === "absent";
  return converge(operation, `${context.privateState.node} to be deleted`, next, { isReached });
}

/** A node may be CREATING for good while it bills, so the delete is tried at once. A refusal then means "not yet". */
function sendDelete({ api }: NodeOperation, node: CloudNode): Promise<string> {
  return api.deleteNode(node.name).catch((error: unknown) => {
    throw isChanging(node) && isTpuError(error, "precondition", "other") ? new TpuError(error.message, "busy") : error;
  });
}

/** Deletes a queued resource that has no node, after the operation's own time is up. Says whether it did. */
export async function withdrawQueuedResource(operation: NodeOperation): Promise<boolean> {
  const overtime = { ...operation, deadline: new Deadline(WITHDRAWAL_MS) };
  const left = await converge(overtime, "the queued resource to be withdrawn", ({ node, queued }): NextAction => {
    if (node || !queued) return "done";
    if (isWaiting(queued) || isLost(queued)) {
      return { send: () => operation.api.deleteQueuedResource(queued.name, { withNode: false }) };
    }
    return queued.state === "CREATING" || queued.state === "DELETING" ? "wait" : "done";
  });
  return phaseOf(left) === "absent";
}
