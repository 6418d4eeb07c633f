// Create, update and resume: they look at what is there, and do what is missing.
import { FleetError } from "../../common/errors";
import { formatPath, isEmpty, type Path, sameJson, toJson, valueAt, withValueAt } from "../../common/json";
import { effectsOf } from "../hooks";
import { type Desired, type State } from "../resource";
import { findChanges, isImmutable } from "../schema/changes";
import { overlaps } from "../schema/secrets";
import { isUnreachableOrForbidden } from "../stores/clusters";
import { openFormerDirectory } from "../stores/open";
import { compare } from "./diff";
import { checkPlanned, type Operation } from "./operation";
import { observeAndPlanDeploy, startDeploy } from "./plan-deploy";
import { describePlan } from "./row";
import type { Call } from "./session";

/** A failure after which something exists that the state must keep track of. */
export class PartialFailure extends Error {
  constructor(
    readonly state: State,
    override readonly cause: unknown,
  ) {
    super();
  }
}

export async function deploy(call: Call, desired: Desired, prior?: State): Promise<State> {
  const difference = prior && compare(call.session, prior, desired);
  const immutable = difference?.changes.find(isImmutable);
  if (immutable) {
    throw new FleetError(`${formatPath(immutable.path)} cannot change in place. Restore it, or replace the resource.`);
  }

  if (prior && difference?.changes.length) await verifyCredentials(startDeploy(call, desired, prior), prior);
  const operation = startDeploy(call, desired, prior);
  try {
    if (!difference || difference.needsWork) await planAndApply(operation, prior);
    else if (difference.ownerChanges) await renameOwner(operation, prior);
    return operation.state;
  } catch (error) {
    const partial = findPartialState(operation, prior);
    throw partial ? new PartialFailure(partial, error) : error;
  }
}

/** The cluster may hold some of them, but new credentials have to be saved without it too. */
async function verifyCredentials(operation: Operation, prior: State): Promise<void> {
  const { call, state } = operation;
  const { credentials } = await state.type.hooks();
  if (state.mode !== "direct" || !credentials?.haveChanged(state.args, prior)) return;
  await operation
    .open({ reach: () => call.session.clusters.reach(state.args.cluster, state.clusterId) })
    .catch((error: unknown) => {
      if (!isUnreachableOrForbidden(error)) throw error;
    });
  await credentials.verify(operation.readContext({ ...operation.request(), prior }, "deployment"));
}

async function planAndApply(operation: Operation, prior?: State): Promise<void> {
  const { call, state, object } = operation;
  const { request, observed, plan, judge, diagnostics } = await observeAndPlanDeploy(operation, "deployment", prior);
  const { previewed } = call.session.registrationOf(state);
  const effects = effectsOf(plan);
  // Where the preview could not see everything, the effects that it lacked are printed now.
  call.report(
    previewed ? [...diagnostics, ...checkPlanned(effects, previewed)] : describePlan(call, effects, diagnostics),
  );

  object.formerStore = prior && (await openFormerDirectory(prior, state));
  const hooks = await state.type.hooks();
  await hooks.deploy.apply(plan.steps, operation.applyContext(request, effects, judge), observed);
  if (!object.written) throw new TypeError(`The plan of a ${state.type.className} did not write its object.`);
}

/** After an alias, a stack rename or a move to another stack. No hook runs. */
async function renameOwner(operation: Operation, prior: State): Promise<void> {
  const { call, state, object } = operation;
  try {
    await operation.open({ reach: () => call.session.clusters.reach(state.args.cluster, state.clusterId) });
  } catch (error) {
    if (!isUnreachableOrForbidden(error) || prior.urn !== state.urn) throw error;
    // A destroy that fails still deletes the stack's id. The `up` that then lifts a guard must not need the cluster.
    state.stackId = prior.stackId;
    return;
  }
  if (object.store.kind !== "none") await object.renameOwner();
}

/** What to record of a failed operation, or `undefined` if it has changed nothing. */
function findPartialState({ state, object }: Operation, prior?: State): State | undefined {
  if (object.written) return { ...state, unfinished: true };
  const { privateState, secrets, secretPaths } = state;
  if (!prior) return isEmpty(toJson(privateState)) && isEmpty(secrets) ? undefined : { ...state, unfinished: true };

  // Nothing of the new arguments has reached the cluster, but credentials and guards hold all the same. An old secret
  // has to go too: the engine encrypts an output only where the new inputs have a secret.
  const wasSecret = (path: Path): boolean => prior.secretPaths?.some((secret) => overlaps(path, secret)) === true;
  const args = findChanges(state.type.schema, prior.args, state.args)
    .filter(({ path, onChange, secret }) => onChange === "state" || secret || wasSecret(path))
    .reduce((kept, { path }) => withValueAt(kept, path, valueAt(state.args, path)), prior.args);
  if (sameJson([args, privateState, secrets], [prior.args, prior.privateState, prior.secrets])) return undefined;
  return { ...prior, args, secretPaths, privateState, secrets, unfinished: true };
}
