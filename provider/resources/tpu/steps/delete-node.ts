import { Deadline } from "../../../common/wait";
import { isChanging, isLost, isWaiting, type ObservedNode, phaseOf } from "../observed-node";
import { converge, type NextAction, type NodeOperation } from "./converge";

const WITHDRAWAL_MS = 60_000;

/** Deletes the node and its queued resource. Deleting that takes the node along, but not the other way round. */
export function deleteNode(operation: NodeOperation): Promise<ObservedNode> {
  const { api, context } = operation;
  return converge(operation, `${context.privateState.node} to be deleted`, ({ node, queued }): NextAction => {
    if (queued) {
      const isAtRest = isWaiting(queued) || isLost(queued) || queued.state === "ACTIVE";
      return isAtRest ? { send: () => api.deleteQueuedResource(queued.name, { withNode: true }) } : "wait";
    }
    if (!node) return "done";
    return isChanging(node) ? "wait" : { send: () => api.deleteNode(node.name) };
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
