import { FleetError } from "../../common/errors";
import { sameJson } from "../../common/json";
import { quote } from "../../common/text";
import { findChanges, isImmutable } from "../schema/changes";
import { isUnreachableOrForbidden, namedCluster, WrongCluster } from "../stores/clusters";
import { type Change, type Finding, note, refusal, warning } from "../definition";
import { assertSoleDriver, readCrd } from "../object/operator";
import { placeholderPaths } from "../object/placeholders";
import { previewReplacement } from "./replace";
import { directoryOf, refOf, type Resource, type Saved } from "../resource";
import { review, wrongCluster } from "./review";
import { collect, conclude } from "../rules";
import type { Run } from "./run";
import { containsUnknown, throwOnUnknown, ifKnown, UNKNOWN } from "../unknown";

export interface Difference {
  changes: Change[];
  /** The object, or what stands behind it, has to be written. Otherwise at most the state and the mark change. */
  needsWork: boolean;
  /** The object's owner is to be written anew: the resource has another URN, or its stack another id. */
  moved: boolean;
  /** Why there is work that no change of the arguments explains. */
  reasons: string[];
  changed: boolean;
}

/** Pure: what separates the state from the program. */
export function compare(run: Run, saved: Saved, resource: Resource): Difference {
  const { definition, args } = resource;
  // The namespace has been folded into `metadata`, and a mode that is left out stays as recorded.
  const found = findChanges(definition.schema, { ...saved.args, mode: saved.mode }, { mode: saved.mode, ...args })
    .filter(({ path }) => path !== "cluster.namespace")
    .map((change): Change => (leavesOrEntersCluster(change) ? { ...change, effect: "replace" } : change));
  const changes = ifKnown(() => definition.reviseChanges?.(found, throwOnUnknown(args), saved)) ?? found;

  const pending = ifKnown(() => definition.pendingWork?.(saved, throwOnUnknown(args)));
  const reasons = [saved.drift, pending].filter((reason) => reason !== undefined);
  const isBehind = saved.unfinished || reasons.length > 0 || saved.edits !== undefined;
  const hidesOtherValues = !sameJson(placeholderPaths(saved), placeholderPaths({ ...resource, args: saved.args }));
  const needsWork = isBehind || hidesOtherValues || changes.some(({ effect }) => effect !== "state");
  // With no change the engine keeps the old outputs, in which a value that has become a secret is not encrypted.
  const isReencrypted = saved.exposesSecret === true || !sameJson(saved.secretPaths, resource.secretPaths);
  const moved = saved.owner !== resource.owner || saved.stackId !== run.stackIdFor(resource, saved);
  return { changes, needsWork, moved, reasons, changed: needsWork || changes.length > 0 || moved || isReencrypted };
}

function leavesOrEntersCluster({ path, before, after, unknown }: Change): boolean {
  return path === "cluster.renderYamlToDirectory" && !unknown && (before === undefined || after === undefined);
}

/** Naming the mode that a resource has is no change, unless it is what lets the resource go on beside an operator's signs. */
export async function overrulesOperator(run: Run, saved: Saved, resource: Resource): Promise<boolean> {
  if (!run.namingMode.has(resource.owner) || !saved.clusterId || containsUnknown(resource.args.cluster)) return false;
  const seen = await namedCluster(run, resource, saved).then(
    (kube) => Promise.all([readCrd(run, kube, saved), kube.get(saved.definition.kind, refOf(saved))]),
    () => undefined,
  );
  try {
    if (seen) assertSoleDriver(saved, ...seen);
    return false;
  } catch (error) {
    return error instanceof FleetError;
  }
}

/** The diff of a preview or a deployment: refuses what must not happen, and returns the changes that replace. */
export async function planChange(run: Run, saved: Saved, resource: Resource): Promise<Change[]> {
  const { changes, needsWork, reasons } = compare(run, saved, resource);
  const findings: Finding[] = reasons.map(note);
  // Going to a folder deletes nothing: it is a release, or else refused for not being one.
  const goesToFolder = changes.some((change) => leavesOrEntersCluster(change) && change.before === undefined);
  const loss = goesToFolder ? undefined : saved.definition.irreplaceable?.(saved, resource.args);
  const forbidden = changes.filter((change) => change.effect === "refuse" || (loss && change.effect === "replace"));
  findings.push(...forbidden.map((change) => refuseChange(change, loss)));

  const replacing = changes.filter((change) => isImmutable(change) && !forbidden.includes(change));
  if (replacing.length > 0) {
    run.replaced.set(resource.owner, saved);
    // The cluster is asked when the engine checks the replacement as a new resource.
    const plan = { owner: resource.owner, stackId: saved.stackId, previous: saved, program: run.programOf(resource) };
    for (const rule of resource.definition.planRules ?? [])
      collect(() => rule(throwOnUnknown(resource.args), plan), findings);
    findings.push(...(await checkSameCluster(run, saved, resource, changes)));
    const guards = await previewReplacement(run, saved, resource);
    findings.push(...(replacing.every(({ unknown }) => unknown) ? guards.map(ifReplaced) : guards));
  } else if (needsWork && forbidden.every(({ unknown }) => unknown)) {
    findings.push(...(await review(run, resource, { previous: saved, dependent: true })));
  } else {
    findings.push(...(await checkSameCluster(run, saved, resource, changes)));
  }
  conclude(findings, run.logFor(resource.owner));
  return replacing;
}

/** `up` skips a replacement whose cause was unknown and turns out the same, so its guards cannot refuse yet. */
function ifReplaced({ severity, message }: Finding): Finding {
  return (severity === "note" ? note : warning)(`If it turns out to be replaced: ${message}`);
}

function refuseChange({ path, before, after, unknown, secret }: Change, loss: string | undefined): Finding {
  if (unknown) return warning(`${path} is not known yet. The deployment is refused if it has changed.`);
  const change = secret ? `${path} has changed` : `${path} changes from ${quote(before)} to ${quote(after)}`;
  return refusal(`${change}, which needs a replacement, but ${loss ?? "that would destroy data. Restore the value."}`);
}

/** New credentials need no connection, but where there is one they must lead to the same cluster. */
async function checkSameCluster(run: Run, saved: Saved, resource: Resource, changes: Change[]): Promise<Finding[]> {
  const reconnects = changes.filter(({ path }) => path === "cluster.kubeconfig" || path === "cluster.context");
  const isKnown = reconnects.every(({ after }) => after !== UNKNOWN);
  if (reconnects.length === 0 || !isKnown || !saved.clusterId || saved.ownCluster || directoryOf(resource)) return [];
  try {
    await namedCluster(run, resource, saved);
    return [];
  } catch (error) {
    if (error instanceof WrongCluster) return [wrongCluster(error)];
    if (!isUnreachableOrForbidden(error)) throw error;
    return [warning(`The new connection is saved but not checked. ${error.message}`)];
  }
}
