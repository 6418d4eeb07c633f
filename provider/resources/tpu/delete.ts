// Deleting a TPU, and leaving it running as `onDelete: "release"` and Config Connector's abandon annotation ask.
import { TpuError } from "../../clients/gcp/errors";
import type { CloudNode } from "../../clients/gcp/nodes";
import { qualifiedName } from "../../clients/kubernetes/objects";
import { quote } from "../../common/text";
import { type Diagnostic, error, info, runChecks, warning } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { DeleteRequest, Plan, ReadContext, Step } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { nodeIdOf, nodeIdPath, projectOf, zoneOf } from "./desired-node";
import { classifyChange } from "./diff";
import { declaredTarget, explainReplacement, observedTarget, REPLACES } from "./effects";
import { connectToGoogle, readOwnNode } from "./google";
import { DELETION_POLICY, hasAbandonPolicy } from "./manifest";
import { describeNode, isLive, nameOf, nodesOf, type ObservedNode, phaseOf } from "./observed-node";
import { recoverPrivateState } from "./ownership";
import { toleratesOperator } from "./plan";
import { planDiscard } from "./replacement/plan";
import { deleteSuccessor } from "./replacement/steps";
import { showsLiveNode } from "./status";
import { startNodeOperation, type TpuApplyContext } from "./steps/converge";
import { deleteNode } from "./steps/delete-node";
import { removeCreationLabel } from "./steps/remove-label";
import type { TpuArgs, TpuKind, TpuTypes } from "./types";

type Request = DeleteRequest<TpuTypes>;

export interface DeleteObservation {
  /** Absent in controller mode, and where Google could not be asked. */
  own?: ObservedNode;
  /** The new node of a replacement that did not finish. */
  unfinished?: ObservedNode;
  /** Why Google could not be asked. Only a preview and a node that is kept go on past that. */
  failure?: string;
}

export type DeleteStep =
  | (Step & {
      action:
        "deleteNode" | "deleteSuccessor" | "deleteDeadQueuedResource" | "deleteObject" | "writeObject" | "disownObject";
    })
  | (Step & { action: "removeLabel"; node: CloudNode });

export async function observeDelete(kind: TpuKind, context: ReadContext<Request>): Promise<DeleteObservation> {
  const { request, stage, redactor } = context;
  if (request.mode !== "direct") return {};
  try {
    const [api, recorded] = [await connectToGoogle(kind, context), recoverPrivateState(request, request.args)];
    return { own: await readOwnNode(api, recorded), unfinished: await readOwnNode(api, recorded.successor ?? {}) };
  } catch (cause) {
    const isKept = isAbandoned(request) || (request.successor ?? request.args).onDelete === "release";
    if (!(cause instanceof TpuError) || (stage !== "preview" && !isKept)) throw cause;
    return { failure: redactor.redactOutput(cause.message) };
  }
}

/** On an object that is shared with Config Connector, direct mode has set the annotation itself. */
function isAbandoned({ args, object, privateState, mode }: Request): boolean {
  const isOurs = mode === "direct" && privateState.shared;
  return hasAbandonPolicy(args.metadata) || (!isOurs && object !== undefined && hasAbandonPolicy(object.metadata));
}

/**
 * An object that Config Connector may see is deleted before its node, so that Config Connector does not make the node
 * again. Any other object is deleted last, as the record of what may exist.
 */
export function planDelete(kind: TpuKind, request: Request, observed: DeleteObservation | undefined): Plan<DeleteStep> {
  const plan = isAbandoned(request)
    ? planKeepingNode(kind, request, observed, "abandoned")
    : planDeletingNode(request, observed);
  const deleteObject: DeleteStep = { action: "deleteObject", effects: plan.effects };
  const steps = request.privateState.shared ? [deleteObject, ...plan.steps] : [...plan.steps, deleteObject];
  return {
    steps: [...planDeletingSuccessor(observed), ...steps],
    diagnostics: plan.diagnostics,
    notChecked: plan.notChecked,
    toleratesOperator: toleratesOperator(kind, request),
  };
}

export function planRelease(
  kind: TpuKind,
  request: Request,
  observed: DeleteObservation | undefined,
): Plan<DeleteStep> {
  const { steps, effects, diagnostics } = planKeepingNode(kind, request, observed, "released");
  // The object goes on naming the node, so that whoever adopts it finds the node in a fallback zone too.
  const rewrite: DeleteStep[] = request.mode === "direct" && request.object ? [{ action: "writeObject" }] : [];
  return {
    steps: [...planDeletingSuccessor(observed), ...steps, ...rewrite, { action: "disownObject", effects }],
    diagnostics,
  };
}

/** Nothing has used it, so it goes even where the node is kept. */
function planDeletingSuccessor({ unfinished = {} }: DeleteObservation = {}): DeleteStep[] {
  return phaseOf(unfinished) === "absent"
    ? []
    : planDiscard({ ...unfinished, name: nameOf(unfinished), isWanted: false });
}

const CANNOT_CREATE_FIRST =
  'replacement is "createFirst", but `up --replace`, a new name for the object and a change that comes with another ' +
  'mode all delete the TPU first. Set replacement to "deleteFirst" to go on.';

/** The part of a plan that concerns the node. `effects` are those that follow from the step on the object. */
type NodePlan = Plan<DeleteStep> & { effects?: Effect[] };

function planDeletingNode(request: Request, observed: DeleteObservation | undefined): NodePlan {
  const { args, mode, store, status, successor } = request;
  const own = observed?.own;
  // Nothing acts on a file, or on the object of a cluster that is gone.
  const isUnwatched = mode === "controller" && observed !== undefined && store !== "cluster";
  if (isUnwatched || (own && phaseOf(own) === "absent")) return { steps: [] };

  const loss = own ? isLive(own) : showsLiveNode(status);
  const target = own ? observedTarget(nameOf(own), own) : declaredTarget(args);
  const cause = successor && REPLACES;
  const effects: Effect[] = [
    loss
      ? { verb: "wipe", target, loss, cause, possible: !own && mode === "direct" }
      : { verb: "delete", target, possible: !own },
  ];
  const createsFirst = ifKnown(() => successor?.replacement) === "createFirst";
  const diagnostics =
    successor && loss
      ? [createsFirst ? error(["replacement"], CANNOT_CREATE_FIRST) : info([], explainReplacement(successor))]
      : [];
  if (mode === "controller") return { steps: [], effects, diagnostics };
  return {
    steps: [{ action: "deleteNode", effects }],
    diagnostics,
    notChecked: observed?.failure ? [observed.failure] : [],
  };
}

/** Keeps the node, but not a queued resource that is dead. It also works for a project that cannot be reached. */
function planKeepingNode(
  kind: TpuKind,
  request: Request,
  observed: DeleteObservation | undefined,
  how: "abandoned" | "released",
): NodePlan {
  const { args, mode, store } = request;
  const { own, failure } = observed ?? {};
  const diagnostics = runChecks([checkKeptNodeName], kind, request);
  if (!own) {
    const { node: name, successor } = recoverPrivateState(request, args);
    for (const unseen of failure ? [name, successor?.node ?? []].flat() : []) {
      diagnostics.push(warning([], `${unseen} is ${how} unseen, and may go on costing money. ${failure}`));
    }
    const isFileOnly = mode === "controller" && store === "directory";
    return { steps: [], diagnostics, effects: isFileOnly ? [] : [{ verb: "release", target: declaredTarget(args) }] };
  }
  const { node } = own;
  if (phaseOf(own) === "absent") return { steps: [], diagnostics };
  const target = observedTarget(nameOf(own), own);
  if (!node && phaseOf(own) === "lost") {
    return { steps: [{ action: "deleteDeadQueuedResource", effects: [{ verb: "delete", target }] }], diagnostics };
  }
  // API v1 cannot change a label, nor can v2 in every state.
  const canRelabel =
    node?.api === "v2" &&
    kind.apiOf(args) === "v2" &&
    nodesOf(own).every(({ state }) => state === "READY" || state === "STOPPED");
  return {
    steps: canRelabel ? [{ action: "removeLabel", node }] : [],
    effects: [{ verb: "release", target }],
    diagnostics: [
      ...diagnostics,
      warning([], `${nameOf(own)} is ${how} and may go on costing money: ${describeNode(own)}.`),
    ],
  };
}

/** A node that outlasts a replacement stands in the way of a successor with its name. */
function* checkKeptNodeName(kind: TpuKind, request: Request): Iterable<Diagnostic> {
  const { args, successor, mode, privateState } = request;
  const addressOf = (of: TpuArgs): string => [projectOf(of), zoneOf(of), nodeIdOf(of)].join();
  if (!successor || addressOf(args) !== addressOf(successor) || (mode === "direct" && !privateState.createdAt)) return;
  const isRenamed = qualifiedName(args.metadata) !== qualifiedName(successor.metadata);
  const abandoned = isAbandoned(request);
  const cause = abandoned ? `metadata.annotations has ${DELETION_POLICY}: abandon` : 'onDelete is "release"';
  const keeps = `${cause}, so this replacement keeps the node ${quote(nodeIdOf(args))}`;
  if (classifyChange(kind, successor, request) === "replace") {
    const undo = abandoned ? "deploy without the annotation first" : "remove onDelete";
    yield error(
      nodeIdPath(successor),
      `${keeps} and could not make another of its name. Choose another spec.resourceID, or ${undo}.`,
    );
  } else if (mode === "direct" && isRenamed && !successor.adopt) {
    yield error(["adopt"], `${keeps}, which the new object then has to adopt. Set adopt: true.`);
  }
}

export async function applyDelete(kind: TpuKind, steps: DeleteStep[], context: TpuApplyContext): Promise<void> {
  const { request, privateState, object, log } = context;
  Object.assign(privateState, recoverPrivateState(request, request.args));
  const warnOfFailure = (cause: unknown): void => {
    if (!(cause instanceof TpuError)) throw cause;
    log.warn(`${privateState.node} is left as it is, and may go on costing money. ${cause.message}`);
  };
  for (const step of steps) {
    switch (step.action) {
      case "deleteNode":
        await deleteNode(await startNodeOperation(kind, context));
        break;
      case "deleteSuccessor":
        await deleteSuccessor(await startNodeOperation(kind, context));
        break;
      case "deleteDeadQueuedResource":
        await deleteNode(await startNodeOperation(kind, context)).catch(warnOfFailure);
        break;
      case "removeLabel":
        await removeCreationLabel(await startNodeOperation(kind, context), step.node).catch(warnOfFailure);
        break;
      case "writeObject":
        await object.write();
        break;
      case "deleteObject":
        await object.delete();
        break;
      case "disownObject":
        await object.disown();
    }
  }
}
