// Deletes what a resource made, and nothing that has passed to someone else. Deleting nothing succeeds.
import type { Kube } from "../../clients/kubernetes/client";
import { toJson } from "../../common/json";
import { type NotYet, notYet, waitFor } from "../../common/wait";
import { type Diagnostic, info, isError, throwErrors, warning } from "../diagnostics";
import { type Effect, findUnnamed, listTargets } from "../effects";
import { type DeleteRequest, effectsOf } from "../hooks";
import { type Desired, directoryOf, type State } from "../resource";
import { isUnreachableOrForbidden, rethrowUnlessDeleteUnreachable } from "../stores/clusters";
import type { AnyTypes } from "../types";
import { containsUnknown, isUnknownValue } from "../unknown";
import { Operation } from "./operation";
import {
  checkReplaceable,
  chooseDeleteAction,
  observeAndPlanDelete,
  readOwnObject,
  type Replacement,
  warnNotCheckedInUse,
} from "./plan-delete";
import { observeAndPlanDeploy, type Planned, startDeploy } from "./plan-deploy";
import type { Registration } from "./program";
import { describePlan, recordEffects } from "./row";
import type { Call } from "./session";

/** How long workloads may take to go that the engine is deleting beside this resource. */
const SIBLING_DELETES_MS = 10_000;

function startDelete(call: Call, prior: State): Operation {
  return new Operation(call, { ...prior, privateState: toJson(prior.privateState) }, "delete", prior);
}

export async function deleteResource(call: Call, prior: State): Promise<void> {
  // A resource that is deleted although the program still declares it is being replaced.
  const registration = call.session.registrations.get(prior.urn);
  const replacement = registration && (await tryOutSuccessor(call, prior, registration));

  const operation = startDelete(call, prior);
  const { clusters } = call.session;
  const reachRecorded = (): Promise<Kube> => clusters.reachRecorded(prior.args.cluster, prior.clusterId);
  // The change that replaces a resource may bring new credentials too.
  const reach = (): Promise<Kube> =>
    replacement && prior.clusterId
      ? clusters.reach(replacement.successor.args.cluster, prior.clusterId).catch(reachRecorded)
      : reachRecorded();
  await operation
    .open({ reach, changesOwnCluster: true })
    .catch((error: unknown) => rethrowUnlessDeleteUnreachable(error, prior.args, call.log));
  const leftAlone = await readOwnObject(operation);
  if (leftAlone) return call.report([leftAlone]);

  const { request, observed, plan, judge, diagnostics } = await planOnceIdle(operation, replacement);
  call.report(diagnostics);
  const action = chooseDeleteAction(await prior.type.hooks(), replacement?.successor.args ?? prior.args);
  await action.apply(plan.steps, operation.applyContext(request, effectsOf(plan), judge), observed);
}

/** Throws unless the replacement is allowed and, as far as can be known, its create will work. */
async function tryOutSuccessor(call: Call, prior: State, registration: Registration): Promise<Replacement> {
  const { desired: successor } = registration;
  const forced = registration.replaces?.forced ?? true;
  call.session.registrations.recordReplacement(successor.urn, prior, forced);
  call.hideSecretsOf(successor);
  const create = startDeploy(call, successor);
  const { diagnostics } = await observeAndPlanDeploy(create, "beforeDelete");
  const sameStore = create.state.selfHosted ? prior.selfHosted === true : create.state.clusterId === prior.clusterId;
  throwErrors(checkReplaceable(prior, successor, sameStore));
  throwErrors(diagnostics);
  // Its preview saw the world with the old resource in it, so that plan says nothing of what the create will find.
  registration.previewed = undefined;
  return { successor, forced };
}

function planOnceIdle(operation: Operation, replacement?: Replacement): Promise<Planned<DeleteRequest<AnyTypes>>> {
  const grace = operation.deadline.within(replacement ? 0 : SIBLING_DELETES_MS);
  const probe = async (): Promise<Planned<DeleteRequest<AnyTypes>> | NotYet> => {
    const planned = await observeAndPlanDelete(operation, "deployment", replacement);
    const isInUse = planned.diagnostics.some((diagnostic) => isError(diagnostic) && diagnostic.path[0] === "onDelete");
    if (!isInUse || grace.remainingMs === 0) return planned;
    return notYet(`it is in use by ${listTargets(effectsOf(planned.plan).filter(({ loss }) => loss))}`);
  };
  return waitFor("it to be idle", probe, operation.waiting);
}

/** The delete of a planned replacement, as far as a preview can ask. The engine checks the create as a new resource. */
export async function previewReplacement(call: Call, prior: State, successor: Desired): Promise<Diagnostic[]> {
  call.row.includesDelete = true;
  const errors = checkReplaceable(prior, successor, Boolean(directoryOf(prior)) === Boolean(directoryOf(successor)));
  // Anything more would be advice on how to delete what the program must not delete.
  if (errors.length > 0) return errors;

  const operation = startDelete(call, prior);
  const replacement = { successor, forced: false };
  const showPlan = async (stage?: "preview"): Promise<Diagnostic[]> => {
    const { plan, diagnostics } = await observeAndPlanDelete(operation, stage, replacement);
    recordEffects(call, effectsOf(plan), call.session.registrationOf(successor).mayStay);
    return describePlan(call, effectsOf(plan), diagnostics);
  };
  const planUnobserved = async (cause: string): Promise<Diagnostic[]> => [
    ...(await showPlan()),
    ...(successor.args.onDelete === "release" || directoryOf(prior) ? [] : [warnNotCheckedInUse(cause)]),
  ];
  // The saved credentials may have expired, so the program's are used wherever it still names a cluster.
  const { cluster } = directoryOf(successor) ? prior.args : successor.args;
  if (
    containsUnknown([cluster?.kubeconfig, cluster?.context, successor.args.onDelete]) ||
    typeof cluster === "string"
  ) {
    return planUnobserved("A value is not known yet.");
  }
  try {
    await operation.open({ reach: () => call.session.clusters.reach(cluster, prior.clusterId) });
    const leftAlone = await readOwnObject(operation);
    return leftAlone ? [leftAlone] : await showPlan("preview");
  } catch (error) {
    if (isUnknownValue(error)) return planUnobserved("A value is not known yet.");
    if (isUnreachableOrForbidden(error)) return planUnobserved(error.message);
    throw error;
  }
}

/** For a replacement that may not happen, whose guards therefore cannot refuse yet. */
export function makeConditional({ severity, path, message, notChecked }: Diagnostic): Diagnostic {
  const conditional = (severity === "info" ? info : warning)(path, `If it turns out to be replaced: ${message}`);
  return { ...conditional, notChecked: notChecked ?? severity === "error" };
}

/**
 * Under `up --replace` a check is given no state, so the delete is planned from the program and the live object. A create
 * that was killed looks the same, which makes this conditional. `announced` are the effects that the row has already.
 */
export async function previewForcedReplacement(
  { call, state, object }: Operation,
  successor: Desired,
  announced: readonly Effect[],
): Promise<Diagnostic[]> {
  if (containsUnknown(successor.args)) return [];
  const operation = startDelete(call, state);
  Object.assign(operation.object, { store: object.store, current: object.current });
  try {
    const { plan, diagnostics } = await observeAndPlanDelete(operation, "preview", { successor, forced: true });
    const effects = findUnnamed(effectsOf(plan), announced);
    const refusals = [...checkReplaceable(state, successor, true), ...diagnostics.filter(isError)];
    // `compute-fleet review` has the state, and plans this delete itself.
    return describePlan(call, effects, refusals).map((line) => ({ ...makeConditional(line), notChecked: false }));
  } catch (error) {
    if (!isUnreachableOrForbidden(error)) throw error;
    return [];
  }
}
