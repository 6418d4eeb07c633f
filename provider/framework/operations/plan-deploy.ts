// The plan of a create or an update. The preview and the deployment both get it from here.
import { toJson } from "../../common/json";
import { type Diagnostic, error, info, isError, warning } from "../diagnostics";
import { describeEffects } from "../effects";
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
import { checkNamespace, findCrd, type Inspection, readObject, warnOfUnknownStack } from "./inspect";
import { type Judge, judgeBy, Operation } from "./operation";
import type { Call } from "./session";

const RESUMED_HINT = "Deploy with the existing values first, and change them afterwards to replace it.";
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

/** The operation that creates `desired`, or updates `prior` to it. Nothing is contacted yet. */
export function startDeploy(call: Call, desired: Desired, prior?: State): Operation {
  const { session } = call;
  const { replaces, formerUrn } = session.registrationOf(desired);
  const state: State = {
    ...prior,
    ...desired,
    mode:
      ifKnown(() => throwOnUnknown(desired.args).mode) ??
      prior?.mode ??
      (directoryOf(desired) ? "controller" : "direct"),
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
export async function planDeploy(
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
  const makeRequest = (): DeployRequest<AnyTypes> => ({
    ...operation.request(),
    prior,
    replaces,
    adopting: object.adopting,
    given: throwOnUnknown(registration.given),
    dependent,
    program,
    isOwn: (other) => object.isOwn(other),
  });
  const makePlan = (observed: unknown): Plan =>
    ifKnown(() => hooks.deploy.plan(makeRequest(), observed)) ?? { steps: [] };

  const inspection = { operation, stage, program, prior, replaces, dependent };
  const diagnostics: Diagnostic[] = [];
  let seen: { crd?: LiveCrd; observed: unknown } | undefined;
  try {
    const { crd, obstacles } = await inspect(inspection, () => makePlan(undefined).borrowsObject === true);
    diagnostics.push(...(obstacles.length > 0 ? obstacles : await checkNamespace(inspection)));
    if (obstacles.length === 0)
      seen = { crd, observed: await hooks.deploy.observe(operation.readContext(makeRequest(), stage)) };
  } catch (cause) {
    diagnostics.push(...explainUnobserved(cause, stage));
  }
  // What could not be judged is no object of this resource's, and must not be planned as one.
  if (!seen) [object.current, object.adopting] = [undefined, false];

  const plan = makePlan(seen?.observed);
  object.borrowed = plan.borrowsObject === true;
  if (seen) diagnostics.push(...checkMode(operation, plan, seen.crd, prior));
  const judge = judgeBy(hooks, {
    trigger: object.adopting ? "adoption" : "edit",
    args: throwOnUnknown(state.args),
    prior,
  });
  const notChecked = (plan.notChecked ?? []).map((cause) => warning([], `Not checked: ${cause}`));
  diagnostics.push(...(plan.diagnostics ?? []), ...notChecked, ...judge(effectsOf(plan)));
  const isComplete = seen !== undefined && notChecked.length === 0 && !containsUnknown(state.args);
  return { request: makeRequest(), observed: seen?.observed, plan, judge, diagnostics, isComplete };
}

/** The diagnostics of a preview, with the plan's effects unless it is refused. */
export function describePlan({ plan, diagnostics }: Pick<Planned<unknown>, "plan" | "diagnostics">): Diagnostic[] {
  if (diagnostics.some(isError)) return diagnostics;
  return [...describeEffects(effectsOf(plan)).map((line) => info([], line)), ...diagnostics];
}

export async function previewDeploy(call: Call, desired: Desired, prior?: State): Promise<Diagnostic[]> {
  const planned = await planDeploy(startDeploy(call, desired, prior), "preview", prior);
  call.session.registrationOf(desired).previewed = planned.isComplete ? effectsOf(planned.plan) : undefined;
  return describePlan(planned);
}

/** Opens the store, reads the object and decides the mode. Returns what stands in the way of observing any further. */
async function inspect(
  inspection: Inspection,
  borrowsObject: () => boolean,
): Promise<{ crd?: LiveCrd; obstacles: Diagnostic[] }> {
  const { operation, stage, prior, replaces } = inspection;
  const { call, state, object } = operation;
  const args = throwOnUnknown(state.args);
  const isConnectionKnown = ifKnown(() => directoryOf({ args }) || [args.cluster?.kubeconfig, args.cluster?.context]);
  if (!isConnectionKnown) return { obstacles: [warnNotChecked("Its connection is not known yet.")] };

  // A replacement stays in its cluster and its mode. Forcing it is the way to move it.
  const inherits = replaces?.clusterId && !replaces.selfHosted && !call.session.registrationOf(state).replaces?.forced;
  const earlier = prior ?? (inherits ? replaces : undefined);
  await operation.open({
    reach: () => call.session.clusters.reach(args.cluster, earlier?.clusterId),
    changesOwnCluster: stage !== "preview",
  });

  const { crd, missing } = await findCrd(inspection, state.args.mode ?? earlier?.mode);
  if (missing) return { obstacles: [missing] };
  await readObject(inspection);
  const { current } = object;
  if (object.store.kube) state.mode = decideMode(state, crd, earlier, current);

  object.borrowed = current !== undefined && !object.isOwn(current) && borrowsObject();
  const errors = object.checkOwner();
  const uncertain = current && errors.length > 0 && warnOfUnknownStack(inspection, current);
  if (uncertain) return { obstacles: [uncertain] };
  if (current && object.store.kube && stage === "deployment" && !prior && !object.adopting) {
    errors.push(...checkSameImmutables(state, current, replaces ? RETAINED_HINT : RESUMED_HINT));
  }
  if (errors.length === 0 && containsUnknown(state.args.mode))
    return { obstacles: [warnNotChecked("Its mode is not known yet.")] };
  return { crd, obstacles: errors };
}

/** Records what the mode is decided on, or checks that no operator has appeared since it was. */
function checkMode({ state, object }: Operation, plan: Plan, crd: LiveCrd | undefined, prior?: State): Diagnostic[] {
  const resets = resetsOperatorBaseline(state, prior);
  if (object.store.kind !== "directory" && (resets || object.adopting)) {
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
  return warning(["cluster"], `Not checked against the cluster. ${cause} The checks run again in the deployment.`);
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
