// The plan of a delete, alone or as the first half of a replacement.
import { sameJson } from "../../common/json";
import { capitalize, quote } from "../../common/text";
import { type Diagnostic, error, notChecked, runChecks, warning } from "../diagnostics";
import type { Trigger } from "../guards";
import { type Action, type DeleteRequest, effectsOf, type Hooks, type Stage } from "../hooks";
import { checkSoleDriver } from "../object/operator";
import { describeObject, describeOwner } from "../object/ownership";
import { type Args, type Desired, directoryOf, refOf, type State } from "../resource";
import { readCrd } from "../stores/crds";
import type { AnyTypes } from "../types";
import { ifKnown, throwOnUnknown } from "../unknown";
import { bindGuards, type Operation } from "./operation";
import type { Planned } from "./plan-deploy";

type DeleteAction = Action<AnyTypes, DeleteRequest<AnyTypes>>;

export interface Replacement {
  successor: Desired;
  /** The engine asked for no diff. */
  forced: boolean;
}

const deleteObject: DeleteAction = {
  observe: () => Promise.resolve({}),
  plan: () => ({ steps: [{ action: "deleteObject" }] }),
  apply: (_steps, { object }) => object.delete(),
};

const disownObject: DeleteAction = {
  observe: () => Promise.resolve({}),
  plan: () => ({ steps: [{ action: "disownObject" }] }),
  apply: (_steps, { object }) => object.disown(),
};

export function chooseDeleteAction(hooks: Hooks<AnyTypes>, { onDelete }: Args): DeleteAction {
  return onDelete === "release" ? (hooks.release ?? disownObject) : (hooks.delete ?? deleteObject);
}

/** Reads the object. Returns a warning if it has passed to someone else, and the delete has to leave all alone. */
export async function readOwnObject({ object, state, call }: Operation): Promise<Diagnostic | undefined> {
  const found = await object.read();
  const isSameObject = !state.uid || found?.metadata.uid === state.uid || object.isRestored;
  if (!found || (object.isOwn(found) && isSameObject)) return undefined;
  const owner = describeOwner(state, found);
  const reason =
    owner && !object.isOwn(found) ? `now belongs to ${owner}` : "is not the object that this resource made";
  const leftAlone = warning([], `${capitalize(describeObject(state, found))} ${reason}, so it is left alone.`);
  // A copy restored from a backup has our annotations and another UID. Its hosts or block are in use, so all stays.
  if (owner) return leftAlone;
  call.report([leftAlone]);
  object.current = undefined;
  return undefined;
}

/** `stage` is absent where a preview cannot ask the cluster, and the plan is made from the state alone. */
export async function observeAndPlanDelete(
  operation: Operation,
  stage: Stage | undefined,
  replacement?: Replacement,
): Promise<Planned<DeleteRequest<AnyTypes>>> {
  const { state, object, cluster } = operation;
  const { session } = operation.call;
  const hooks = await state.type.hooks();
  const switches = replacement?.successor.args ?? state.args;
  const action = chooseDeleteAction(hooks, switches);
  const request = {
    ...operation.request(),
    successor: replacement && throwOnUnknown(switches),
    forced: replacement?.forced === true,
    program: session.registrations.programOf(session.registrationOf(state)),
    earlierEffects: operation.earlierEffects,
  };
  const observed = stage && (await action.observe(operation.readContext(request, stage)));
  const plan = ifKnown(() => action.plan(request, observed)) ?? { steps: [] };

  const trigger: Trigger = !replacement ? "delete" : replacement.forced ? "forcedReplacement" : "replacement";
  const judge = bindGuards(hooks, { trigger, args: throwOnUnknown(switches), prior: state, urn: state.urn });
  const diagnostics = [...(plan.diagnostics ?? []), ...judge(effectsOf(plan))];
  if (cluster && stage && state.mode === "direct" && switches.onDelete !== "release" && !plan.toleratesOperator) {
    const watched = object.isRestored ? undefined : object.current;
    diagnostics.push(...checkSoleDriver(state, await readCrd(cluster, state.type.crd), watched));
  }
  for (const cause of plan.notChecked ?? []) {
    const unknown = `Whether it is in use cannot be told. ${cause}`;
    if (stage === "preview") diagnostics.push(warnNotCheckedInUse(cause));
    else if (switches.onDelete === "delete") diagnostics.push(warning([], unknown));
    else
      diagnostics.push(
        error([], `${unknown} Mend that (the roles in rbac/ have every permission), or set onDelete to "delete".`),
      );
  }
  return { request, observed, plan, judge, diagnostics, isComplete: Boolean(stage) && !plan.notChecked?.length };
}

export function warnNotCheckedInUse(cause: string): Diagnostic {
  return notChecked(
    [],
    "whether it is in use",
    `${cause} The deployment checks that when it gets there, so it may refuse after other changes have been made.`,
  );
}

/** What rules a replacement out whatever its effects. `sameStore` means the same cluster, or a file for a file. */
export function checkReplaceable(prior: State, successor: Desired, sameStore: boolean): Diagnostic[] {
  return runChecks([checkNotRetained, checkRelease], prior, throwOnUnknown(successor.args), sameStore);
}

/** The engine goes by the option's old value, so a replacement would be refused half-way or delete what is to be kept. */
function* checkNotRetained(prior: State, args: Args): Iterable<Diagnostic> {
  if (!prior.args.retainOnDelete && !args.retainOnDelete) return;
  yield error(
    [],
    "This change replaces it, which cannot be done with the option retainOnDelete. Run `pulumi up` without that " +
      'option first. To keep the old one beside a new one of another name, set onDelete to "release".',
  );
}

function* checkRelease(prior: State, args: Args, sameStore: boolean): Iterable<Diagnostic> {
  const directory = directoryOf({ args });
  if (args.onDelete !== "release") {
    if (!directory || directoryOf(prior)) return;
    yield error(
      ["cluster", "renderYamlToDirectory"],
      `cluster.renderYamlToDirectory is ${quote(directory)}, but it is deployed, and going to a folder never deletes ` +
        'it. Set onDelete to "release" to leave it working and render its file, or remove the setting.',
    );
  } else if (sameStore && sameJson(refOf(prior), refOf({ args }))) {
    yield error(
      ["onDelete"],
      'onDelete is "release", but this replacement needs the name of what would be left working. Give it another ' +
        "metadata.name, or remove onDelete.",
    );
  }
}
