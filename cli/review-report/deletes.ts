// Plans the deletes, for which a preview calls no hook. It runs the code and the guards that the deployment will run.
import pLimit from "p-limit";
import { FleetError } from "../../provider/common/errors";
import { groupBy } from "../../provider/common/group";
import { toJson } from "../../provider/common/json";
import { listOf } from "../../provider/common/text";
import type { Diagnostic } from "../../provider/framework/diagnostics";
import { effectsOf } from "../../provider/framework/hooks";
import { Operation } from "../../provider/framework/operations/operation";
import {
  checkReplaceable,
  observeAndPlanDelete,
  readOwnObject,
  type Replacement,
  warnNotCheckedInUse,
} from "../../provider/framework/operations/plan-delete";
import { Call, Session } from "../../provider/framework/operations/session";
import { directoryOf, refOf, type State } from "../../provider/framework/resource";
import { isUnknownValue } from "../../provider/framework/unknown";
import { parseUrn, titleOf } from "../../provider/framework/urn";
import { resourceTypes } from "../../provider/resources";
import { BEFORE_DELETES, ClusterView, type Rewrite, Timeline } from "./cluster-view";
import { findDeletedNamespace } from "./losses";
import type { Preview } from "./preview";
import { type Cluster, findStackId, isRefused, readArgs, REVIEWERS, type Row } from "./rows";
import { isOnlyDropped, recordLostPods, recordOtherDeletes, recordWrites, scheduleDeletes } from "./timeline";

const DELETES_AT_ONCE = 16;
const MASKED = "The preview masks a secret among its arguments, which the plan of its delete needs.";

type DeletedRow = Row & { prior: State };

interface Delete {
  row: DeletedRow;
  operation: Operation;
  /** Its store is open, and its object has been read. */
  isObserved: boolean;
  /** What it stands for stays in the cluster. */
  isKept: boolean;
}

const OBJECT_KINDS = new Map(resourceTypes.map(({ className, kind }) => [className, kind.kind]));

const rewrite: Rewrite = (kind, object, isDeleted) =>
  REVIEWERS.reduce(
    (rewritten, reviewer) =>
      reviewer.afterDeletes?.(kind, rewritten, (ref) => isDeleted(OBJECT_KINDS.get(reviewer.className) ?? "", ref)) ??
      rewritten,
    object,
  );

/** Adds what a delete has found to the row's plan, and fills in its `deletesObject` and `view`. */
export async function planDeletes(preview: Preview, rows: Row[], clusters: Cluster[]): Promise<void> {
  const rounds = scheduleDeletes(preview.steps);
  const hasPrior = (row: Row): row is DeletedRow => row.prior !== undefined;
  for (const row of rows) row.isOnlyDropped = row.op === "delete" && isOnlyDropped(row.step, rounds);
  const deleted = rows.filter(hasPrior).filter((row) => row.op === "delete" && !row.isOnlyDropped);
  // The provider has planned the delete of every replacement for which the engine asked it for a diff.
  const forced = rows.filter(hasPrior).filter(({ op, plan }) => op === "replace" && !plan.includesDelete);
  await planRound(forced, BEFORE_DELETES);

  for (const cluster of clusters) {
    recordWrites(cluster, findStackId(preview));
    await recordOtherDeletes(cluster, preview.steps, rounds).catch((error: unknown) => {
      if (!(error instanceof FleetError)) throw error;
    });
  }
  const byRound = [...groupBy(deleted, ({ urn }) => rounds.get(urn) ?? 0)].sort(([a], [b]) => b - a);
  for (const [round, members] of byRound) await planRound(members, round);
}

/** A round has a session of its own, since what a session has cached holds only until more is deleted. */
async function planRound(rows: DeletedRow[], round: number): Promise<void> {
  const session = new Session(resourceTypes, () => undefined);
  for (const [cluster, members] of groupBy(rows, (row) => row.cluster)) {
    const view =
      cluster?.kube &&
      new ClusterView(cluster.kube, round === BEFORE_DELETES ? new Timeline() : cluster.timeline, round, rewrite);
    for (const row of members) row.view = view;
    // A plain delete comes after the whole program has been checked.
    for (const { desired } of round === BEFORE_DELETES ? [] : (cluster?.rows ?? []))
      if (desired) session.registrations.add({ desired, given: desired.args, hints: {} });
  }
  const limit = pLimit(DELETES_AT_ONCE);
  const opened = await Promise.all(rows.map((row) => limit(() => openDelete(session, row))));
  const deletes = opened.filter((started) => started !== undefined);
  const record = ({ row, isKept }: Delete): void => {
    // Also one whose object is gone gives up what it holds, as a machine does its host.
    if (isKept || row.op !== "delete") return;
    row.cluster?.timeline.recordDelete(row.prior.type.kind.kind, refOf(row.prior), round);
  };
  // A namespace goes first, since its pods hold up the others exactly if it is refused.
  const namespaces = deletes.filter(({ row }) => findDeletedNamespace(row));
  const others = deletes.filter(({ row }) => !findDeletedNamespace(row));
  others.forEach(record);
  await Promise.all(namespaces.map((started) => limit(planDelete, started)));
  namespaces.filter(({ row }) => !isRefused(row)).forEach(record);
  await Promise.all(others.map((started) => limit(planDelete, started)));
  for (const { row } of deletes) if (row.cluster) recordLostPods(row.cluster.timeline, row, round);
  if (round !== BEFORE_DELETES) noteRaces(deletes.map(({ row }) => row));
}

/** Reads the object. Returns nothing if the delete will leave all alone. */
async function openDelete(session: Session, row: DeletedRow): Promise<Delete | undefined> {
  const { prior, desired = prior, view, reviewer } = row;
  const operation = new Operation(
    new Call(session, prior.urn),
    { ...prior, privateState: toJson(prior.privateState) },
    "delete",
    prior,
  );
  if (row.op === "delete")
    operation.earlierEffects = row.cluster?.rows.flatMap(({ op, plan }) => (op === "delete" ? [] : plan.effects));
  let isObserved = false;
  if (readArgs(prior, (args) => refOf({ args })) === undefined)
    row.plan.notChecked.push(warnNotCheckedInUse(MASKED).message);
  else if (view && !directoryOf(prior)) {
    try {
      await operation.open({ reach: () => Promise.resolve(view) });
      const leftAlone = await readOwnObject(operation);
      if (leftAlone) return void row.warnings.push(leftAlone.message);
      isObserved = true;
    } catch (error) {
      noteUnobserved(row, error);
    }
  }
  const isGone = isObserved && operation.cluster !== undefined && !operation.object.current;
  const isBorrowed = readArgs(prior, (args) => reviewer.borrowsObject?.(args)) === true;
  const isKept = desired.args.onDelete === "release" || isBorrowed || directoryOf(prior) !== undefined;
  row.deletesObject = !isGone && !isKept;
  return { row, operation, isObserved, isKept };
}

function noteUnobserved({ plan }: Row, error: unknown): void {
  if (!(error instanceof FleetError) && !isUnknownValue(error)) throw error;
  plan.notChecked.push(warnNotCheckedInUse(error instanceof FleetError ? error.message : MASKED).message);
}

/** Sees as much as the deployment will, where that is harmless and the credentials allow it. */
async function observeAndPlan(
  { reviewer, cluster }: Row,
  operation: Operation,
  replacement?: Replacement,
): ReturnType<typeof observeAndPlanDelete> {
  if (reviewer.observesOnlyMetadata && cluster && !cluster.isPreviewer) {
    const planned = await observeAndPlanDelete(operation, "deployment", replacement);
    if (planned.isComplete) return planned;
    cluster.isPreviewer = true;
  }
  return observeAndPlanDelete(operation, "preview", replacement);
}

async function planDelete({ row, operation, isObserved }: Delete): Promise<void> {
  const { prior, desired } = row;
  // Taking a file out of a folder does nothing to the world.
  if (directoryOf(prior)) return;
  const replacement = desired && { successor: desired, forced: true };
  const observing = isObserved ? observeAndPlan(row, operation, replacement) : undefined;
  const { plan, diagnostics } =
    (await observing?.catch((error: unknown) => noteUnobserved(row, error))) ??
    (await observeAndPlanDelete(operation, undefined, replacement));
  const obstacles = desired ? checkReplaceable(prior, desired, !directoryOf(desired)) : [];

  row.plan.effects.unshift(...effectsOf(plan));
  const listFor = ({ severity, notChecked }: Diagnostic): string[] =>
    severity === "error" ? row.plan.refusals : notChecked ? row.plan.notChecked : row.warnings;
  for (const diagnostic of obstacles.length > 0 ? obstacles : diagnostics) listFor(diagnostic).push(diagnostic.message);
  // A plan that reads a masked value ends there, with no steps.
  if (plan.steps.length === 0 && readArgs(prior, (args) => JSON.stringify([args.metadata, args.spec])) === undefined) {
    row.plan.notChecked.push(`What its delete destroys is not known. ${MASKED}`);
    if (!row.deletesObject || findDeletedNamespace(row)) return;
    row.plan.effects.push({
      verb: "delete",
      target: { kind: prior.type.kind.kind, name: parseUrn(row.urn).name },
      loss: true,
      possible: true,
    });
  }
}

/** A namespace waits only seconds for what is deleted beside it, and hosts and TPUs take minutes. */
function noteRaces(rows: DeletedRow[]): void {
  const deleting = rows.filter(({ deletesObject }) => deletesObject);
  const slow = groupBy(
    deleting.filter(({ plan }) => plan.effects.length > 0),
    ({ prior }) => prior.args.metadata.namespace,
  );
  for (const row of deleting.filter(findDeletedNamespace)) {
    const rivals = (slow.get(row.prior.args.metadata.name) ?? []).filter(({ cluster }) => cluster === row.cluster);
    if (rivals.length === 0 || row.prior.args.onDelete === "delete") continue;
    row.plan.notChecked.push(
      `It is deleted at the same time as ${listOf(rivals.map(({ urn }) => titleOf(urn)))}, which it holds, and is ` +
        "refused if that takes long. Remove what it holds in a deployment of its own first.",
    );
  }
}
