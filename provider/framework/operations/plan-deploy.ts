// The plan of a create or an update. The preview and the deployment both get it from here.
import { toJson } from "../../common/json";
import { type Diagnostic, error, isError, notChecked, warning } from "../diagnostics";
import { type DeployRequest, effectsOf, type Plan, type Stage } from "../hooks";
import { checkSameImmutables } from "../object/adoption";
import { checkSoleDriver, decideMode, findOperatorEvidence, resetsOperatorBaseline } from "../object/operator";
import { checkSecretsInObject } from "../object/placeholders";
import { type Desired, directoryOf, type State } from "../resource";
import { emitsCustomResource } from "../resource-type";
import type { LiveCrd } from "../schema/crd";
import { isUnreachableOrForbidden, WrongCluster } from "../stores/clusters";
import { startsSelfHosted } from "../stores/open";
import type { AnyTypes } from "../types";
import { containsUnknown, ifKnown, isUnknownValue, throwOnUnknown } from "../unknown";
import { checkByDryRun, softenIfEarly } from "./dry-run";
import {
  checkDeclaredFields,
  checkNamespace,
  findCrd,
  type Inspection,
  readObject,
  warnOfUnknownStack,
} from "./inspect";
import { type Judge, bindGuards, Operation } from "./operation";
import type { Registration } from "./program";
import type { Call } from "./session";

const RETAINED_HINT =
  "The option retainOnDelete, perhaps a parent's, has kept it from being replaced. Deploy with the existing values and " +
  "without that option first.";

export interface Planned<Request> {
  request: Request;
  observed: unknown;
  plan: Plan;
  judge: Judge;
  /** The framework's, the plan's own and the guards'. */
  diagnostics: Diagnostic[];
  /** Everything could be observed, so the plan's effects are all that the deployment has reason to do. */
  isComplete: boolean;
}

/** The resource whose cluster and mode its replacement keeps. Forcing a replacement is the way to move a resource. */
function findPredecessor(replaces: Registration["replaces"]): State | undefined {
  return replaces?.state.clusterId && !replaces.state.selfHosted && !replaces.forced ? replaces.state : undefined;
}

/** The operation that creates `desired`, or updates `prior` to it. Nothing is contacted yet. */
export function startDeploy(call: Call, desired: Desired, prior?: State): Operation {
  const { session } = call;
  const { replaces, formerUrn } = session.registrationOf(desired);
  const namedMode = ifKnown(() => throwOnUnknown(desired.args).mode);
  const predecessor = findPredecessor(replaces);
  const state: State = {
    ...prior,
    ...desired,
    mode: namedMode ?? prior?.mode ?? (directoryOf(desired) ? "controller" : (predecessor?.mode ?? "direct")),
    stackId: session.stackIdFor(desired, prior),
    privateState: toJson(prior?.privateState ?? {}),
    secrets: { ...prior?.secrets },
    selfHosted: prior ? prior.selfHosted : startsSelfHosted(desired),
    unfinished: false,
    edits: undefined,
    drift: undefined,
  };
  const recorded = prior ?? replaces?.state ?? (formerUrn ? { urn: formerUrn, stackId: session.stackId } : undefined);
  return new Operation(call, state, prior ? "update" : "create", recorded);
}

/** Observes and plans. In a preview, what cannot be asked is a warning, and the plan is made without it. */
export async function observeAndPlanDeploy(
  operation: Operation,
  stage: Stage,
  prior?: State,
): Promise<Planned<DeployRequest<AnyTypes>>> {
  const { call, state, object } = operation;
  const hooks = await state.type.hooks();
  const registration = call.session.registrationOf(state);
  const replaces = prior ? undefined : registration.replaces?.state;
  const program = call.session.registrations.programOf(registration);
  const dependent = registration.hints.dependent === true;
  const makeRequest = (isObserved: boolean): DeployRequest<AnyTypes> => ({
    ...operation.request(),
    // A plan that has observed nothing is made from the state and the program alone.
    object: isObserved ? object.current : undefined,
    adopting: isObserved && object.adopting,
    prior,
    replaces,
    given: throwOnUnknown(registration.given),
    dependent,
    program,
    isOwn: (other) => object.isOwn(other),
  });
  const makePlan = (request: DeployRequest<AnyTypes>, observed?: unknown): Plan =>
    ifKnown(() => hooks.deploy.plan(request, observed)) ?? { steps: [] };
  const borrowsObject = (): boolean => makePlan(makeRequest(false)).borrowsObject === true;

  const inspection = { operation, stage, program, prior, replaces, dependent, borrowsObject };
  const diagnostics: Diagnostic[] = [];
  let inspected: { crd?: LiveCrd } | undefined;
  let seen: { observed: unknown } | undefined;
  try {
    const { crd, obstacles } = await inspect(inspection);
    diagnostics.push(...obstacles);
    if (obstacles.length === 0) {
      inspected = { crd };
      diagnostics.push(...(await checkNamespace(inspection)));
      seen = { observed: await hooks.deploy.observe(operation.readContext(makeRequest(true), stage)) };
    }
  } catch (cause) {
    diagnostics.push(...explainUnobserved(cause, stage));
  }

  const request = makeRequest(seen !== undefined);
  const plan = makePlan(request, seen?.observed);
  object.borrowed = plan.borrowsObject === true;
  if (inspected) diagnostics.push(...recordModeAndCheckOperator(operation, plan, inspected.crd, prior));
  const judge = bindGuards(hooks, {
    trigger: request.adopting || plan.adopts ? "adoption" : "edit",
    args: request.args,
    prior,
    urn: state.urn,
  });
  const unseen = (plan.notChecked ?? []).map((cause) => ({
    ...warning([], `Not checked: ${cause}`),
    notChecked: true,
    brief: "Not checked in full.",
  }));
  diagnostics.push(...(plan.diagnostics ?? []), ...unseen, ...judge(effectsOf(plan)));
  if (inspected && !diagnostics.some(isError)) diagnostics.push(...(await checkAccepted(inspection, inspected.crd)));
  const isComplete = seen !== undefined && unseen.length === 0 && !containsUnknown(state.args);
  return { request, observed: seen?.observed, plan, judge, diagnostics, isComplete };
}

/** What the cluster would refuse of the object. Only a write that is still far off is worth a dry run. */
async function checkAccepted(inspection: Inspection, crd: LiveCrd | undefined): Promise<Diagnostic[]> {
  const { operation, stage, prior } = inspection;
  const { call, object } = operation;
  const undeclared = await checkDeclaredFields(inspection, crd);
  if (undeclared) return undeclared;
  if (stage === "deployment" || (stage === "preview" && !call.session.dryRun)) return [];
  const refusals = await checkByDryRun(operation, object.current !== undefined && Boolean(prior ?? object.adopting));
  return stage === "preview" ? softenIfEarly(operation, refusals) : refusals;
}

/** Opens the store, reads the object and decides the mode. Returns what stands in the way of observing any further. */
async function inspect(inspection: Inspection): Promise<{ crd?: LiveCrd; obstacles: Diagnostic[] }> {
  const { operation, stage, prior, replaces, borrowsObject } = inspection;
  const { call, state, object } = operation;
  const args = throwOnUnknown(state.args);
  const connection = ifKnown(() => directoryOf({ args }) || [args.cluster?.kubeconfig, args.cluster?.context]);
  if (!connection) return { obstacles: [warnNotChecked("Its connection is not known yet.")] };

  const earlier = prior ?? findPredecessor(call.session.registrationOf(state).replaces);
  await operation.open({
    reach: () => call.session.clusters.reach(args.cluster, earlier?.clusterId),
    changesOwnCluster: stage !== "preview" || ifKnown(() => state.type.restoresOwnCluster?.(args, prior)),
  });

  const { crd, missing } = await findCrd(inspection, state.args.mode ?? earlier?.mode);
  if (missing) return { obstacles: [missing] };
  await readObject(inspection);
  const { current } = object;

  object.borrowed = current !== undefined && !object.isOwn(current) && borrowsObject();
  const errors = object.recordAdoption();
  const uncertain = current && errors.length > 0 && warnOfUnknownStack(inspection, current);
  if (uncertain) return { obstacles: [uncertain] };
  if (current && object.store.kube && stage === "deployment" && !prior && !object.adopting) {
    errors.push(...checkSameImmutables(state, current, replaces ? RETAINED_HINT : undefined));
  }
  if (containsUnknown(state.args.mode)) {
    return { obstacles: errors.length > 0 ? errors : [warnNotChecked("Its mode is not known yet.")] };
  }
  if (object.store.kube) state.mode = decideMode(state, crd, earlier, current);
  return { crd, obstacles: errors };
}

/** Records what the mode is decided on, or checks that no operator has appeared since it was. */
function recordModeAndCheckOperator(
  { state, object }: Operation,
  plan: Plan,
  crd: LiveCrd | undefined,
  prior?: State,
): Diagnostic[] {
  const resets = resetsOperatorBaseline(state, prior);
  if (object.store.kind !== "directory" && (resets || object.adopting || object.isRestored)) {
    const { foreignCrd, statusWrites } = findOperatorEvidence(
      crd,
      emitsCustomResource(state.type) ? object.current : undefined,
      [],
    );
    state.acceptedWrites = statusWrites;
    if (resets) state.ownCrd = !foreignCrd && (crd !== undefined || object.store.installsCrds === true);
  }
  if (!object.store.kube) return [];
  if (state.mode === "controller") return checkSecretsInObject(state, state.mode);
  return plan.toleratesOperator ? [] : checkSoleDriver(state, crd, object.current);
}

function warnNotChecked(cause: string): Diagnostic {
  return notChecked(["cluster"], "against the cluster", `${cause} The checks run again in the deployment.`);
}

export function refuseWrongCluster({ message }: WrongCluster): Diagnostic {
  return error(
    ["cluster"],
    `${message} Point cluster.kubeconfig and cluster.context at the right one. To move the resource, destroy ` +
      "it there first, or use `pulumi up --replace`.",
  );
}

/** In a deployment, what cannot be observed is a failure. */
function explainUnobserved(cause: unknown, stage: Stage): Diagnostic[] {
  if (cause instanceof WrongCluster) return [refuseWrongCluster(cause)];
  if (stage === "preview" && isUnknownValue(cause)) return [];
  if (stage === "preview" && isUnreachableOrForbidden(cause)) return [warnNotChecked(cause.message)];
  throw cause;
}
