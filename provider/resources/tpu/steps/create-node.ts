import { isTpuError, toTpuError, TpuError } from "../../../clients/gcp/errors";
import { nodeName, parseResourceName } from "../../../clients/gcp/names";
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
  const { request, log } = operation.context;
  const zones = candidateZones(desired);
  for (let index = 0; ; index++) {
    const [zone = desired.zone, nextZone] = zones.slice(index);
    const name = nodeName({ ...desired, zone });
    await recordNodeName(operation, name);
    // A stockout shows only at the end of the operation, so a zone with another behind it is always waited for.
    const detach = !request.args.wait && (!nextZone || desired.queued !== undefined);
    try {
      const create = (): Promise<ObservedNode> => createAt(operation, name, desired, detach);
      return await withRollback(create, (error) => deleteFailedNode(operation, error), log);
    } catch (error) {
      if (!isTpuError(error, "stockout") || zones.length === 1) throw error;
      if (!nextZone) throw new TpuError(`None of ${listOf(zones)} has room. ${error.message}`, "stockout");
      // Only one name is recorded, so this zone has to be clear even if the clean-up failed.
      await deleteNode(operation);
      log.warn(`${zone} is out of stock, so ${nextZone} is tried next.`);
    }
  }
}

/** Deletes what a refused create has left. After a time-out or a lost connection the node may yet come, and stays. */
async function deleteFailedNode(operation: NodeOperation, error: unknown): Promise<void> {
  if (!(error instanceof TpuError) || error.kind === "transient") return;
  const left = phaseOf(await readOwnNode(operation.api, operation.context.privateState));
  if (left === "lost" || (left !== "absent" && error.kind === "stockout")) await deleteNode(operation);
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
  { settings, queued }: DesiredNode,
  detach: boolean,
): Promise<ObservedNode> {
  const { api, context } = operation;
  context.privateState.ownKeys = ownKeysOf(settings);
  const send = (): Promise<string> =>
    queued
      ? api.createQueuedResource(parseResourceName(name), settings, toQueueingOptions(operation, queued))
      : api.createNode(parseResourceName(name), settings);
  const next = (observed: ObservedNode, finished: number): NextAction => {
    if (phaseOf(observed) === "absent" && finished === 0) return { send };
    return detach ? "done" : waitWhileChanging(observed);
  };

  const made = await converge(operation, `${name} to be ready`, next, { detach });
  const phase = phaseOf(made);
  if (phase !== "lost" && (phase !== "absent" || detach)) return made;
  if (made.queued?.error) throw toTpuError(made.queued.error, made.queued.name, "operation");
  throw new TpuError(`${name} was lost as soon as it was made: ${describeNode(made)}. Try again.`, "other");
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
