import { explainAnswer, isTpuError, toTpuError, TpuError, type TpuErrorKind } from "../../../clients/gcp/errors";
import { nodeName, parseResourceName, regionOf } from "../../../clients/gcp/names";
import type { QueueingOptions } from "../../../clients/gcp/nodes";
import { durationInMs } from "../../../common/duration";
import { withRollback } from "../../../common/rollback";
import { listOf } from "../../../common/text";
import { TimedOut } from "../../../common/wait";
import { throwErrors } from "../../../framework/diagnostics";
import { candidateZones } from "../desired-node";
import { checkNotExpired } from "../expiry";
import { readOwnNode } from "../google";
import { ownKeysOf } from "../in-place";
import { describeNode, isBeingDeleted, type ObservedNode, phaseOf } from "../observed-node";
import { notReady } from "../status";
import type { DesiredNode } from "../types";
import { converge, type NextAction, type NodeOperation } from "./converge";
import { deleteNode, withdrawQueuedResource } from "./delete-node";
import { writeNodeStatus } from "./write-status";

/** Failures that another zone may not have. After those of the first list, that zone has to be in another region. */
const REGIONAL: TpuErrorKind[] = ["regional-quota", "addresses"];
const LOCAL: TpuErrorKind[] = [
  ...REGIONAL,
  "stockout",
  "reservation",
  "quota",
  "not-offered",
  "preempted",
  "internal",
  "zone",
];

const waitWhileChanging = (observed: ObservedNode): NextAction => (phaseOf(observed) === "changing" ? "wait" : "done");

/** Waits for a change that is under way. With `wait: false`, only for a delete. */
export function awaitNode(operation: NodeOperation, desired: DesiredNode): Promise<ObservedNode> {
  const { request, privateState } = operation.context;
  const next = (observed: ObservedNode): NextAction =>
    request.args.wait || isBeingDeleted(observed) ? waitWhileChanging(observed) : "done";
  return withdrawOnTimeout(operation, desired, converge(operation, `${privateState.node} to be ready`, next));
}

/** Ends with a node that exists or, with `wait: false`, one that has been asked for. */
export function createNode(operation: NodeOperation, desired: DesiredNode): Promise<ObservedNode> {
  return withdrawOnTimeout(operation, desired, createInAnyZone(operation, desired));
}

/** A queued resource with no `validUntil` expires with the operation, and would then go on holding quota. */
async function withdrawOnTimeout(
  operation: NodeOperation,
  { queued }: DesiredNode,
  work: Promise<ObservedNode>,
): Promise<ObservedNode> {
  try {
    return await work;
  } catch (error) {
    const expiresNow = operation.context.request.args.wait && queued !== undefined && queued.validUntil === undefined;
    if (!(error instanceof TimedOut) || !expiresNow || !(await withdrawQueuedResource(operation))) throw error;
    throw new TimedOut(`${error.message} The request was withdrawn; queued.validUntil lets one wait longer.`);
  }
}

async function createInAnyZone(operation: NodeOperation, desired: DesiredNode): Promise<ObservedNode> {
  const { context } = operation;
  const failures = new Map<string, TpuError>();
  let [zone = desired.zone, ...others] = candidateZones(desired);
  for (;;) {
    const name = nodeName({ ...desired, zone });
    // A stockout shows only at the end of the operation, so a zone with another behind it is always waited for.
    const detach = !context.request.args.wait && (others.length === 0 || desired.queued !== undefined);
    try {
      return await createInZone(operation, name, desired, detach);
    } catch (error) {
      if (!isTpuError(error, ...LOCAL)) throw error;
      failures.set(zone, error);
      const region = regionOf(zone);
      if (REGIONAL.includes(error.kind)) others = others.filter((other) => regionOf(other) !== region);
      const nextZone = others.shift();
      if (!nextZone) throw failures.size === 1 ? error : explainAllFailed(failures);
      // Only one name is recorded, so this zone has to be clear even if the clean-up failed.
      await deleteNode(operation);
      const problem = error.kind === "stockout" ? "is out of stock" : "failed";
      context.log.warn(`${zone} ${problem}, so ${nextZone} is tried next. ${error.answer?.text ?? error.message}`);
      zone = nextZone;
    }
  }
}

function explainAllFailed(failures: Map<string, TpuError>): TpuError {
  const messages = [...failures.values()].map(({ message }) => message);
  return new TpuError(`None of ${listOf([...failures.keys()])} has room for it. ${messages.join(" ")}`, "stockout");
}

/** An internal error comes with bursts of creates, so it gets a second try. */
async function createInZone(
  operation: NodeOperation,
  name: string,
  desired: DesiredNode,
  detach: boolean,
): Promise<ObservedNode> {
  const create = (): Promise<ObservedNode> =>
    withRollback(
      () => createAt(operation, name, desired, detach),
      (error) => deleteFailedNode(operation, error),
      operation.context.log,
    );
  await recordNodeName(operation, name);
  try {
    return await create().catch((error: unknown) => {
      if (!isTpuError(error, "internal")) throw error;
      return create();
    });
  } catch (error) {
    // Google speaks of reserved capacity also where no reservation was asked for.
    const isStockout = isTpuError(error, "reservation") && !desired.settings.schedulingConfig?.reserved;
    throw isStockout && error.answer ? explainAnswer("stockout", name, error.answer) : error;
  }
}

/** Deletes what a refused create has left. After a time-out or a lost connection the node may yet come, and stays. */
async function deleteFailedNode(operation: NodeOperation, error: unknown): Promise<void> {
  if (!(error instanceof TpuError) || error.kind === "transient") return;
  const left = phaseOf(await readOwnNode(operation.api, operation.context.privateState));
  if (left === "lost" || (left !== "absent" && LOCAL.includes(error.kind))) await deleteNode(operation);
}

/** The object names a zone before anything is made in it, so that the run after a kill looks there. */
async function recordNodeName({ kind, context }: NodeOperation, name: string): Promise<void> {
  const moves = context.privateState.node !== name;
  context.privateState.node = name;
  if (moves) await context.object.write();
  await writeNodeStatus(kind, context, {}, notReady("Updating", `${name} is being made`));
}

async function createAt(
  operation: NodeOperation,
  name: string,
  { settings, queued, slices }: DesiredNode,
  detach: boolean,
): Promise<ObservedNode> {
  const { api, context } = operation;
  const { privateState, log } = context;
  Object.assign(privateState, { ownKeys: ownKeysOf(settings), kept: undefined, operation: undefined });
  const send = async (): Promise<string> => {
    const address = parseResourceName(name);
    const started = await (queued
      ? api.createQueuedResource(address, settings, { ...toQueueingOptions(operation, queued), slices })
      : api.createNode(address, settings));
    if (detach) privateState.operation = started;
    return started;
  };
  const next = (observed: ObservedNode, finished: number): NextAction => {
    if (phaseOf(observed) === "absent" && finished === 0) return { send };
    return detach ? "done" : waitWhileChanging(observed);
  };

  const isReached = (observed: ObservedNode): boolean => phaseOf(observed) === "ready";
  const made = await converge(operation, `${name} to be ready`, next, { detach, isReached });
  const phase = phaseOf(made);
  if (detach && !queued && phase !== "ready" && phase !== "lost") {
    log.warn(`wait is false, so it is not known yet whether Google has room for ${name}. \`pulumi refresh\` tells.`);
  }
  if (phase !== "lost" && (phase !== "absent" || detach)) return made;
  if (made.queued?.error) throw toTpuError(made.queued.error, made.queued.name, "operation");
  const kind = made.node?.state === "PREEMPTED" || made.queued?.state === "SUSPENDED" ? "preempted" : "other";
  throw new TpuError(`${name} was lost as soon as it was made: ${describeNode(made)}. Try again.`, kind);
}

function toQueueingOptions(
  { context, deadline }: NodeOperation,
  { validUntil, ...tier }: NonNullable<DesiredNode["queued"]>,
): QueueingOptions {
  if (validUntil === undefined) {
    return { ...tier, validForMs: context.request.args.wait ? deadline.remainingMs : undefined };
  }
  throwErrors(checkNotExpired(validUntil, Date.now()));
  const validForMs = durationInMs(validUntil);
  return validForMs === undefined ? { ...tier, validUntil: new Date(validUntil) } : { ...tier, validForMs };
}
