// The plan of a create or an update. All of it is pure.
import { nodeName } from "../../clients/gcp/names";
import { valueAt } from "../../common/json";
import { listOf } from "../../common/text";
import { isError, runChecks } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { DeployRequest, Plan } from "../../framework/hooks";
import { SECRET_PLACEHOLDER } from "../../framework/schema/secrets";
import { ifKnown } from "../../framework/unknown";
import { declaredTarget, explainReimage, lostNodeEffect, observedTarget } from "./effects";
import { findChangedPaths, ownKeysOf } from "./in-place";
import { findKept } from "./kept-values";
import { withLabels } from "./manifest";
import type { DeployObservation, GoogleObservation } from "./observe";
import { createdAt, findCreationLabel, isBeingDeleted, phaseOf } from "./observed-node";
import type { FoundNode } from "./ownership";
import { deployChecks, googleChecks } from "./plan-checks";
import { planDiscard, planReplacement, predictReplacement } from "./replacement/plan";
import { findSecretParts } from "./secrets";
import { showsLiveNode } from "./status";
import type { DeployStep, NodeStep } from "./steps/types";
import type { TpuKind, TpuPrivateState, TpuTypes } from "./types";

type Request = DeployRequest<TpuTypes>;

export function planDeploy(kind: TpuKind, request: Request, observed: DeployObservation | undefined): Plan<DeployStep> {
  const { google, shared = false, notChecked } = observed ?? {};
  const diagnostics = [
    ...runChecks(kind.deployChecks, request, kind),
    ...runChecks(deployChecks, request, observed),
    ...(google ? runChecks(googleChecks, request, google, kind) : []),
  ];
  // What would be done to a node that may not be used is beside the point.
  const adopts = google?.found?.foreign === true;
  const isRefused = adopts && diagnostics.some(isError);
  const steps = isRefused
    ? []
    : (ifKnown(() => google && planDirect(kind, request, google, shared)) ?? planFromState(kind, request));
  return { steps, diagnostics, notChecked, adopts, toleratesOperator: toleratesOperator(kind, request) };
}

/** Direct mode beside Config Connector is supported where the program asks for it by name. */
export function toleratesOperator({ crd }: TpuKind, { args }: Pick<Request, "args">): boolean {
  return crd.hasOperator !== false && ifKnown(() => args.mode) !== undefined;
}

/**
 * An object that Config Connector may see is written after its node is made, so that the two never make one at once.
 * Any other object is written first, as the record of what may exist.
 */
function planDirect(kind: TpuKind, request: Request, google: GoogleObservation, shared: boolean): DeployStep[] {
  const { found, recorded, successor, replacement } = google;
  if (replacement) return planReplacement(kind, request, google, replacement);
  const identity = chooseIdentity(request, google, shared);
  const desired = withLabels(kind, google.desired, request.args, identity);
  const nodeSteps = planNode(kind, request, { ...google, desired });
  // An update needs the former keys, to remove those that the program has dropped.
  const updates = nodeSteps.some(({ action }) => action === "updateNode");
  const privateState = updates ? identity : { ...identity, ownKeys: ownKeysOf(desired.settings) };
  const isAdopted = found && (found.foreign || request.adopting) && phaseOf(found) !== "lost";
  const effects: Effect[] = isAdopted ? [{ verb: "adopt", target: observedTarget(found.name, found) }] : [];
  const writeObject: DeployStep = { action: "writeObject" };
  // Only once the object is written does the state take the present arguments, should a later step fail.
  const settle: DeployStep[] = recorded.replacing
    ? [{ action: "recordIdentity", privateState: { replacing: undefined } }]
    : [];
  return [
    ...(found?.claimedBy ? [{ action: "detachFormerOwner", claimedBy: found.claimedBy } as const] : []),
    { action: "recordIdentity", privateState, effects },
    ...planDiscard(successor),
    ...(shared ? [...nodeSteps, writeObject] : [writeObject, ...settle, ...nodeSteps]),
    { action: "writeStatus" },
  ];
}

/** Which node is this resource's from now on. */
function chooseIdentity(request: Request, google: GoogleObservation, shared: boolean): TpuPrivateState {
  const { found, recorded, desired, newId, emulated } = google;
  const node = found && phaseOf(found) !== "lost" ? found.node : undefined;
  const label = findCreationLabel({ node });
  const identity: TpuPrivateState = {
    ...recorded,
    creationId: found?.creationId ?? recorded.creationId ?? newId,
    node: found?.name ?? nodeName(desired),
    request: found?.queued?.name,
    successor: google.successor && recorded.successor,
    unlabeled: (node?.api === "v1" && !label) || undefined,
    shared: shared || undefined,
    emulated,
    api: desired.api,
    kept: findKept(request, google),
    secretParts: findSecretParts(request.secretPaths),
  };
  if (!found?.foreign || node?.api !== "v2") return identity;
  // A former owner with no object in this cluster cannot be told. A new label keeps its delete off the node.
  if (label && !found.claimedBy)
    return { ...identity, creationId: newId, adoptedId: label, createdAt: createdAt(node) };
  // The node gets its first label before any object records it, so the run after a kill has to derive that label.
  const isLabelledFirst = !label && (shared || request.store !== "cluster");
  return isLabelledFirst ? { ...identity, creationId: newId, createdAt: createdAt(node) } : identity;
}

function planNode(kind: TpuKind, request: Request, google: GoogleObservation): NodeStep[] {
  const { found, desired } = google;
  const step = (action: NodeStep["action"], ...effects: Effect[]): NodeStep => ({ action, desired, effects });
  const create: Effect = { verb: "create", target: declaredTarget(request.args) };
  if (!found) return [step("createNode", create)];

  const remove: Effect = { verb: "delete", target: observedTarget(found.name, found) };
  const phase = phaseOf(found);
  // A node that is changing may end up lost or gone, as when its create runs into a stockout.
  const settle = [step("awaitNode"), step("deleteLostNode", { ...remove, possible: true })];
  if (isBeingDeleted(found)) return [...settle, step("createNode", create)];
  if (phase === "lost") return [step("deleteLostNode", lostNodeEffect(found.name, found)), step("createNode", create)];

  const resumesCreate = found.node?.state === "CREATING" && (!request.prior || request.prior.unfinished === true);
  const edits = predictEdit(kind, google, found, resumesCreate);
  const waits = phase === "changing" && request.args.wait;
  // What a v2 node lacks, such as the label of an adopted queued resource, may show only once it has settled.
  const updates = edits.length > 0 || (waits && desired.api === "v2");
  return [
    ...(waits ? [...settle, step("createNode", { ...create, possible: true })] : []),
    ...(updates ? [{ ...step("updateNode", ...edits), resumesCreate }] : []),
  ];
}

function predictEdit(kind: TpuKind, google: GoogleObservation, found: FoundNode, resumesCreate: boolean): Effect[] {
  const { desired, recorded, mayBeForcedReplacement } = google;
  const paths = findChangedPaths(desired, found, recorded.ownKeys);
  if (paths.length === 0) return [];
  const target = observedTarget(found.name, found);
  if (desired.api === "v2") return [{ verb: "update", target: { ...target, detail: `its ${listOf(paths)}` } }];
  const cause = explainReimage(kind, found.node?.runtimeVersion, desired.settings.runtimeVersion);
  const isUncertain = mayBeForcedReplacement && !found.foreign;
  // A reimage waits until the node is READY, so one that is being made now may have work by then.
  return [{ verb: "wipe", target, cause, ...(isUncertain ? { possible: true } : { loss: !resumesCreate }) }];
}

/** The plan of controller mode, where Google is not asked, and of a preview that could not ask it. */
function planFromState(kind: TpuKind, request: Request): DeployStep[] {
  const { args, mode, store, prior, object } = request;
  const creates = !prior && !object && (mode === "direct" || store !== "directory");
  const effects = ifKnown((): Effect[] =>
    creates
      ? [{ verb: "create", target: declaredTarget(args), possible: true }]
      : [...predictReimage(kind, request), ...predictReplacement(kind, request)],
  );
  const waits = mode === "controller" && store === "cluster" && ifKnown(() => args.wait);
  return [{ action: "writeObject", effects }, ...(waits ? [{ action: "awaitController" } as const] : [])];
}

/** A v1 node is reimaged whenever its version changes, by Config Connector too. */
function predictReimage(kind: TpuKind, { args, mode, store, prior, object, status, adopting }: Request): Effect[] {
  const written = mode === "controller" && store === "cluster" ? valueAt(object, kind.runtimePath) : undefined;
  const isWritten = written !== undefined && written !== SECRET_PLACEHOLDER && (adopting || prior !== undefined);
  const [from, to] = [isWritten ? written : valueAt(prior?.args, kind.runtimePath), valueAt(args, kind.runtimePath)];
  if (kind.apiOf(args) !== "v1" || from === undefined || from === to) return [];
  const loss = showsLiveNode(status);
  const possible = mode === "direct" || !(loss || adopting);
  return [{ verb: "wipe", target: declaredTarget(args), cause: explainReimage(kind, from, to), loss, possible }];
}
