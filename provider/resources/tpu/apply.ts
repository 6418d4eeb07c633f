// Runs the steps of a create or an update.
import { randomUUID } from "node:crypto";
import { ignoring } from "../../clients/kubernetes/errors";
import { withRollback } from "../../common/rollback";
import type { ApplyContext, DeployRequest } from "../../framework/hooks";
import { lostNodeEffect } from "./effects";
import { CREATION_ANNOTATION } from "./manifest";
import type { DeployObservation } from "./observe";
import { describeNode, isLive, type ObservedNode, phaseOf } from "./observed-node";
import type { ClaimingObject } from "./ownership";
import { createSuccessor, deleteOldNode, deleteSuccessor, promoteSuccessor } from "./replacement/steps";
import { warnIfUnusable } from "./status";
import { awaitController } from "./steps/await-controller";
import { type NodeOperation, startNodeOperation, type TpuApplyContext } from "./steps/converge";
import { awaitNode, createNode } from "./steps/create-node";
import { deleteNode } from "./steps/delete-node";
import type { DeployStep, NodeStep, ReplacementStep } from "./steps/types";
import { updateNode } from "./steps/update-node";
import { writeFailedStatus, writeNodeStatus } from "./steps/write-status";
import type { TpuKind, TpuTypes } from "./types";

type DeployContext = ApplyContext<TpuTypes, DeployRequest<TpuTypes>>;

export async function applyDeploy(
  kind: TpuKind,
  steps: DeployStep[],
  context: DeployContext,
  observed: DeployObservation,
): Promise<void> {
  let current: ObservedNode = observed.google?.found ?? {};
  for (const step of steps) {
    switch (step.action) {
      case "detachFormerOwner":
        await detachFormerOwner(context, step.claimedBy);
        break;
      case "recordIdentity":
        Object.assign(context.privateState, step.privateState);
        break;
      case "writeObject":
        context.privateState.createDeadline = chooseCreateDeadline(steps, context, observed);
        await context.object.write();
        break;
      case "writeStatus":
        warnIfUnusable(context.log, current);
        await writeNodeStatus(kind, context, current);
        if (context.privateState.createDeadline) {
          context.privateState.createDeadline = undefined;
          await context.object.write();
        }
        break;
      case "awaitController":
        await awaitController(context);
        break;
      default:
        current = await withRollback(
          async () => runNodeStep(await startNodeOperation(kind, context), step, current),
          (cause) => writeFailedStatus(context, cause),
          context.log,
        );
    }
  }
}

/**
 * Only for work that the next run takes up again, and so clears the deadline of. An update that makes a lost node anew
 * has none: after a kill, a refresh would find that node well, and it would be in use.
 */
function chooseCreateDeadline(
  steps: DeployStep[],
  { request, privateState, deadline }: DeployContext,
  { shared, google }: DeployObservation,
): string | undefined {
  const has = (wanted: DeployStep["action"]): boolean => steps.some(({ action }) => action === wanted);
  const isNew = request.prior ? privateState.createDeadline : !request.adopting && !google?.found?.foreign;
  const creates = has("createSuccessor") || (isNew && has("createNode") && !request.prior?.privateState.successor);
  if (!creates || shared || request.store !== "cluster") return undefined;
  return new Date(Date.now() + deadline.remainingMs).toISOString();
}

/** Returns the node as the step leaves it. A step that is planned as possible does nothing unless it is needed. */
async function runNodeStep(
  operation: NodeOperation,
  step: NodeStep | ReplacementStep,
  current: ObservedNode,
): Promise<ObservedNode> {
  const { context } = operation;
  const { log, privateState } = context;
  switch (step.action) {
    case "awaitNode":
      return awaitNode(operation, step.desired);
    case "deleteLostNode":
      if (phaseOf(current) !== "lost") return current;
      if (isLive(current)) context.assertPlanned([lostNodeEffect(privateState.node ?? "", current)]);
      log.warn(`${privateState.node} is deleted and made again, because ${describeNode(current)}.`);
      return await deleteNode(operation);
    case "createNode":
      return phaseOf(current) === "absent" ? createNode(operation, step.desired) : current;
    case "updateNode":
      return updateNode(operation, step.desired, current, step);
    case "createSuccessor":
      return createSuccessor(operation, step.desired);
    case "deleteSuccessor":
      return deleteSuccessor(operation).then(() => current);
    case "deleteOldNode":
      return deleteOldNode(operation).then(() => current);
    case "promoteSuccessor":
      return promoteSuccessor(operation).then(() => current);
  }
}

/** Overwrites the former owner's creation id, so that deleting that resource does not delete the adopted node. */
async function detachFormerOwner({ kube }: TpuApplyContext, { kind, object }: ClaimingObject): Promise<void> {
  const { resourceVersion } = object.metadata;
  const metadata = { resourceVersion, annotations: { [CREATION_ANNOTATION]: randomUUID() } };
  await kube.patch(kind, object.metadata, { metadata }).catch(ignoring(404));
}
