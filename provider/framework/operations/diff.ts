// What separates the state from the program, and the preview of closing that gap.
import { formatPath, sameJson } from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, error, info, runChecks, warning } from "../diagnostics";
import { RESTORED } from "../object/drift";
import { placeholderPaths } from "../object/placeholders";
import { type Desired, directoryOf, type State } from "../resource";
import { type Change, findChanges, isImmutable } from "../schema/changes";
import { isUnreachableOrForbidden, WrongCluster } from "../stores/clusters";
import { ifKnown, throwOnUnknown } from "../unknown";
import { makeConditional, previewReplacement } from "./delete";
import { Operation } from "./operation";
import { refuseWrongCluster } from "./plan-deploy";
import { previewDeploy } from "./preview-deploy";
import { showChanges, showCluster } from "./row";
import type { Call, Session } from "./session";

export interface Difference {
  changes: Change[];
  /** The object, or what stands behind it, has to be written. Otherwise at most the state and the owner change. */
  needsWork: boolean;
  /** The resource has another URN, or its stack another id. */
  ownerChanges: boolean;
  /** Its cluster has been restored from a backup since it was deployed, or is about to be. */
  isRestored: boolean;
  /** The engine has to call update. */
  changed: boolean;
}

const isAt = ({ path }: Change, field: string): boolean => formatPath(path) === field;

/** Contacts nothing. */
export function compare(session: Session, prior: State, desired: Desired): Difference {
  const { type, args } = desired;
  // `cluster.namespace` has been folded into `metadata`.
  const found = findChanges(type.schema, prior.args, args)
    .filter((change) => !isAt(change, "cluster.namespace"))
    .map((change): Change =>
      isAt(change, "mode") && change.after === undefined ? { ...change, onChange: "state" } : change,
    );
  const { outline } = session.registrationOf(desired).hints;
  const changes = (ifKnown(() => type.diff?.(found, throwOnUnknown(args), prior, outline)) ?? found).map(
    (change): Change => (entersOrLeavesDirectory(change) ? { ...change, onChange: "replace" } : change),
  );

  const isRestored = session.clusters.findRestoreSince(prior) !== undefined;
  const isBehind = isRestored || prior.unfinished || prior.drift !== undefined || prior.edits !== undefined;
  const hidesOtherValues = !sameJson(placeholderPaths(prior), placeholderPaths({ ...desired, args: prior.args }));
  const needsWork = isBehind || hidesOtherValues || changes.some(({ onChange }) => onChange !== "state");
  // With no change the engine keeps the old outputs, in which a value that has become a secret is not encrypted.
  const isReencrypted = prior.exposesSecret === true || !sameJson(prior.secretPaths, desired.secretPaths);
  const ownerChanges = prior.urn !== desired.urn || prior.stackId !== session.stackIdFor(desired, prior);
  return {
    changes,
    needsWork,
    ownerChanges,
    isRestored,
    changed: needsWork || changes.length > 0 || ownerChanges || isReencrypted,
  };
}

function entersOrLeavesDirectory(change: Change): boolean {
  const { before, after, unknown } = change;
  return isAt(change, "cluster.renderYamlToDirectory") && !unknown && (before === undefined || after === undefined);
}

/** Prints the plan and refuses what must not happen. Returns the changes that replace the resource. */
export async function previewChange(call: Call, prior: State, desired: Desired): Promise<Change[]> {
  const offline = compare(call.session, prior, desired);
  // A restore issues a new kubeconfig, so the check of a new connection is where most resources learn of one.
  const reconnection = offline.needsWork ? undefined : await checkSameCluster(call, prior, desired, offline.changes);
  const difference = offline.changed ? compare(call.session, prior, desired) : offline;
  const { changes, needsWork, changed } = difference;
  call.session.registrationOf(desired).isUnchanged = !needsWork;
  if (!needsWork && !call.session.dryRun && desired.type.isUnconfirmed?.(prior)) await confirm(call, prior, desired);
  if (!changed) return [];
  if (!needsWork) call.row.stateOnly = true;
  const refused = changes.filter(({ onChange }) => onChange === "refuse");
  const allowed = changes.filter(({ onChange }) => onChange !== "refuse");
  const replacing = allowed.filter(isImmutable);
  const diagnostics: Diagnostic[] = [];

  if (replacing.length === 0 && needsWork && refused.every(({ unknown }) => unknown)) {
    diagnostics.push(...(await previewDeploy(call, desired, { prior, changes: allowed })));
  } else {
    diagnostics.push(
      ...(await showCluster(call, desired, prior)),
      ...showChanges(call, desired, { prior, changes: allowed }),
    );
    if (replacing.length > 0) {
      const mayStay = replacing.every(({ unknown }) => unknown);
      call.session.registrationOf(desired).mayStay = mayStay;
      call.session.registrations.recordReplacement(desired.urn, prior, false);
      const found = await previewReplacement(call, prior, desired);
      diagnostics.push(...(mayStay ? found.map(makeConditional) : found));
    }
    diagnostics.push(...(reconnection ?? (await checkSameCluster(call, prior, desired, changes))));
    if (replacing.length === 0 && changes.length > 0) diagnostics.push(...(await checkCredentials(desired)));
  }
  call.report([...diagnostics, ...explainUpdate(prior, difference), ...refused.map(refuseChange)]);
  return replacing;
}

/** What the changed fields do not tell: the other causes of an update, and that one does less than it seems to. */
function explainUpdate({ drift, unfinished }: State, difference: Difference): Diagnostic[] {
  const { changes, needsWork, ownerChanges, isRestored } = difference;
  const notes = [
    isRestored && !drift?.includes(RESTORED) && RESTORED,
    drift,
    unfinished && "Its last deployment did not finish, and this one does what is left.",
    !needsWork && (ownerChanges ? "Only its owner and Pulumi's state change." : "Only Pulumi's state changes."),
  ];
  return [
    ...changes.flatMap(({ path, onChange, reason }) => (reason && onChange !== "refuse" ? [info(path, reason)] : [])),
    ...notes.flatMap((note) => (note ? [info([], note)] : [])),
  ];
}

function refuseChange({ path, before, after, unknown, secret, reason }: Change): Diagnostic {
  const field = formatPath(path);
  if (unknown) {
    return {
      ...warning(path, `${field} is not known yet. The deployment is refused if it has changed.`),
      notChecked: true,
    };
  }
  const change = secret ? `${field} has changed` : `${field} changes from ${quote(before)} to ${quote(after)}`;
  return error(
    path,
    `${change}, which needs a replacement, but ${reason ?? "that would destroy data. Restore the value."}`,
  );
}

async function confirm(call: Call, prior: State, desired: Desired): Promise<void> {
  const operation = new Operation(call, { ...prior, args: desired.args }, "read", prior);
  const request = { ...operation.request(), given: call.session.registrationOf(desired).given };
  const hooks = await desired.type.hooks();
  await hooks.confirm?.(operation.readContext(request, "preview"));
}

async function checkCredentials({ type, args }: Desired): Promise<Diagnostic[]> {
  const { credentials } = await type.hooks();
  return credentials ? runChecks([credentials.check], throwOnUnknown(args)) : [];
}

/** New credentials need no connection, but where there is one they must lead to the same cluster. */
async function checkSameCluster(call: Call, prior: State, desired: Desired, changes: Change[]): Promise<Diagnostic[]> {
  const reconnects = changes.filter((change) => isAt(change, "cluster.kubeconfig") || isAt(change, "cluster.context"));
  if (reconnects.length === 0 || reconnects.some(({ unknown }) => unknown)) return [];
  if (!prior.clusterId || prior.selfHosted || directoryOf(desired)) return [];
  try {
    await call.session.clusters.reach(desired.args.cluster, prior.clusterId);
    return [];
  } catch (cause) {
    if (cause instanceof WrongCluster) return [refuseWrongCluster(cause)];
    if (!isUnreachableOrForbidden(cause)) throw cause;
    const brief = "The new connection is saved but not checked.";
    return [{ ...warning(["cluster"], `${brief} ${cause.message}`), notChecked: true, brief }];
  }
}
