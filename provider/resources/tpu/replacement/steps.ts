// The steps on a successor: the node that is to take the place of the resource's present one.
import { FleetError } from "../../../common/errors";
import { observedTarget, REPLACES } from "../effects";
import { readOwnNode } from "../google";
import { describeNode, isLive, type ObservedNode, phaseOf } from "../observed-node";
import { notReady, withReadyCondition } from "../status";
import type { NodeOperation, TpuApplyContext } from "../steps/converge";
import { awaitNode, createNode } from "../steps/create-node";
import { deleteNode } from "../steps/delete-node";
import type { DesiredNode, TpuPrivateState } from "../types";

/** The operation as the steps on a node need it to act on the successor. The status goes on describing the old node. */
function forSuccessor(operation: NodeOperation): NodeOperation {
  const { context } = operation;
  const { object, privateState, redactor } = context;
  const writeStatus = (): Promise<void> => {
    const ready = notReady("Updating", `${privateState.successor?.node} is being made to replace ${privateState.node}`);
    return object.writeStatus(withReadyCondition({ status: context.status, object: object.current, redactor }, ready));
  };
  const overrides = {
    privateState: { value: privateState.successor ?? {} },
    object: {
      value: Object.create(object, {
        write: { value: () => object.write() },
        writeStatus: { value: writeStatus },
      }) as object,
    },
  };
  return { ...operation, context: Object.create(context, overrides) as TpuApplyContext };
}

/** Makes the successor, or waits for the one that an earlier run asked for. Unless `wait` is false, it ends READY. */
export async function createSuccessor(operation: NodeOperation, desired: DesiredNode): Promise<ObservedNode> {
  const onSuccessor = forSuccessor(operation);
  const { privateState, request } = onSuccessor.context;
  let made = await awaitNode(onSuccessor, desired);
  if (phaseOf(made) === "lost") made = await deleteNode(onSuccessor);
  if (phaseOf(made) === "absent") made = await createNode(onSuccessor, desired);
  if (phaseOf(made) === "ready" || !request.args.wait) return made;
  throw new FleetError(`${privateState.node} cannot take over: ${describeNode(made)}. Run this again later.`);
}

export async function deleteSuccessor(operation: NodeOperation): Promise<void> {
  await deleteNode(forSuccessor(operation));
  operation.context.privateState.successor = undefined;
}

export async function deleteOldNode(operation: NodeOperation): Promise<void> {
  const { api, context } = operation;
  const old = await readOwnNode(api, context.privateState);
  if (isLive(old)) {
    const target = observedTarget(context.privateState.node ?? "", old);
    context.assertPlanned([{ verb: "wipe", target, loss: true, cause: REPLACES }]);
  }
  await deleteNode(operation);
}

/** Makes the successor the resource's node, once the old one is gone. */
export async function promoteSuccessor({ context }: NodeOperation): Promise<void> {
  const { privateState, object } = context;
  const { successor, emulated, secretParts, api } = privateState;
  for (const key of Object.keys(privateState)) delete privateState[key as keyof TpuPrivateState];
  Object.assign(privateState, successor, { emulated, secretParts, api });
  await object.write();
}
