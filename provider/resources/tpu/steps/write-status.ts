import type { Condition } from "../../../clients/kubernetes/conditions";
import { messageOf } from "../../../common/errors";
import type { ObservedNode } from "../observed-node";
import { notReady, type StatusBase, toTpuStatus, withObservedNode, withReadyCondition } from "../status";
import type { TpuKind } from "../types";
import type { TpuApplyContext } from "./converge";

function baseOf({ status, object, redactor }: TpuApplyContext): StatusBase {
  return { status, object: object.current, redactor };
}

/** Records the node in the private state and in the status. `ready` defaults to what the node's state means. */
export function writeNodeStatus(
  kind: TpuKind,
  context: TpuApplyContext,
  observed: ObservedNode,
  ready?: Condition,
): Promise<void> {
  Object.assign(context.privateState, withObservedNode(context.privateState, observed));
  return context.object.writeStatus(toTpuStatus(kind, baseOf(context), observed, ready));
}

export function writeFailedStatus(context: TpuApplyContext, cause: unknown): Promise<void> {
  return context.object.writeStatus(withReadyCondition(baseOf(context), notReady("UpdateFailed", messageOf(cause))));
}
