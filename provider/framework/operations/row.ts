// What a resource's row says in a preview. Each function returns its lines, and notes the same in the row's plan.
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { Unreachable } from "../../clients/kubernetes/errors";
import { formatPath, sameJson, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, info, isError } from "../diagnostics";
import { describeEffects, type Effect } from "../effects";
import { describeChanges, listFieldChanges, type ShownChange } from "../field-changes";
import { findEdits } from "../object/drift";
import { type Desired, directoryOf, type Edit, manifestOf, type State } from "../resource";
import type { Change } from "../schema/changes";
import { containsUnknown } from "../unknown";
import type { Operation } from "./operation";
import type { Call } from "./session";

const toLines = (lines: string[]): Diagnostic[] => lines.map((line) => info([], line));

/** Says which cluster the resource is in, if the program has several. It sends no request. */
export async function showCluster(call: Call, desired: Desired, prior?: State): Promise<Diagnostic[]> {
  const { severalClusters, secretCluster } = call.session.registrationOf(desired).hints;
  const { cluster } = desired.args;
  const isUnknown = typeof cluster === "string" || containsUnknown([cluster?.kubeconfig, cluster?.context]);
  if (!severalClusters || isUnknown || directoryOf(desired) || prior?.selfHosted) return [];
  try {
    const { server } = (await call.session.clusters.connect(cluster)).target;
    const context = cluster?.context && !secretCluster ? `${quote(cluster.context)} ` : "";
    return toLines([`In the cluster ${context}at ${server}.`]);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    return [];
  }
}

/** `edits` are the values in the cluster that the write will overwrite. They take the place of the state's. */
export function showChanges(
  call: Call,
  desired: Desired,
  { prior, changes = [], edits = [] }: { prior?: State; changes?: Change[]; edits?: Overwritten[] },
): Diagnostic[] {
  const edited = new Set(edits.map(({ path }) => formatPath(path)));
  const shown: ShownChange[] = [
    ...changes.filter(({ path }) => !edited.has(formatPath(path))),
    ...edits.map(({ path, live, wanted }) => ({
      path,
      onChange: "update" as const,
      before: live,
      after: wanted,
      live: true,
    })),
  ];
  const { secretCluster } = call.session.registrationOf(desired).hints;
  const secretPaths = [
    ...(prior?.secretPaths ?? []),
    ...(desired.secretPaths ?? []),
    ...(secretCluster ? [["cluster", "*"]] : []),
  ];
  const fields = listFieldChanges(desired, shown, secretPaths);
  call.row.changes.push(...fields);
  return toLines(describeChanges(fields));
}

export interface Overwritten extends Edit {
  wanted?: unknown;
}

/** What a write would overwrite that the state does not know of: all that differs in an adoption, or else edits by hand. */
export function findOverwritten({ state, object }: Operation, prior?: State): Overwritten[] {
  const { current } = object;
  if (!current || containsUnknown(state.args)) {
    return (prior?.edits ?? [])
      .map((edit) => ({ ...edit, wanted: valueAt(state.args, edit.path) }))
      .filter(({ live, wanted }) => !sameJson(live, wanted) && !containsUnknown(wanted));
  }
  if (!prior && !object.adopting) return [];
  const [manifest, written] = [object.manifest(), prior && manifestOf(prior, prior)];
  return findEdits(state, manifest, current)
    .filter(({ path }) => !String(path.at(-1)).startsWith(KEY_PREFIX))
    .filter(({ path, live }) => !written || !sameJson(live, valueAt(written, path)))
    .map((edit) => ({ ...edit, wanted: valueAt(manifest, edit.path) }));
}

/** The diagnostics of a plan, after its effects unless it is refused. */
export function describePlan(call: Call, effects: readonly Effect[], diagnostics: Diagnostic[]): Diagnostic[] {
  return diagnostics.some(isError) ? diagnostics : [...toLines(describeEffects(effects, call.urn)), ...diagnostics];
}

/** `possible` is for the effects of a replacement whose cause is not known yet. */
export function recordEffects(call: Call, effects: readonly Effect[], possible = false): void {
  // A cause is for the guards' messages, and would be repeated for every pod of a drain.
  for (const effect of effects) call.row.effects.push({ ...effect, cause: undefined, ...(possible && { possible }) });
}
