import { durationInMs } from "../../../common/duration";
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { TimedOut } from "../../../common/wait";
import { explain, TpuError } from "../../../clients/gcp/errors";
import { nodeName, placeOf } from "../../../clients/gcp/names";
import type { Queueing } from "../../../clients/gcp/nodes";
import type { Order } from "../flavor";
import { describeHolding, type Holding, isLeaving, phaseOf } from "../holding";
import { keysOf } from "../in-place";
import { expiryProblem } from "../rules";
import { notReady } from "../status";
import { converge, type Job, look, type Move, settingsOf } from "./job";
import { remove, withdraw } from "./remove";
import { report } from "./report";

function queueingOf(
  { context: { args, deadline } }: Job,
  { validUntil, ...tier }: NonNullable<Order["queued"]>,
): Queueing {
  if (validUntil === undefined) return { ...tier, validForMs: args.wait ? deadline.remainingMs : undefined };
  const problem = expiryProblem(validUntil);
  if (problem) throw new FleetError(problem);
  const validForMs = durationInMs(validUntil);
  return validForMs === undefined ? { ...tier, validUntil: new Date(validUntil) } : { ...tier, validForMs };
}

const untilSettled = (holding: Holding): Move => (phaseOf(holding) === "changing" ? "wait" : "done");

/** Asks for a new node at the recorded name. */
async function create(job: Job, order: Order, detach: boolean): Promise<Holding> {
  const { api, context } = job;
  const name = context.memory.node ?? nodeName(order);
  const settings = settingsOf(job, order);
  context.memory.ownKeys = keysOf(settings);
  const send = (): Promise<string> =>
    order.queued
      ? api.queueFor(placeOf(name), settings, queueingOf(job, order.queued))
      : api.createNode(placeOf(name), settings);

  const next = (holding: Holding, { finished }: { finished: number }): Move => {
    if (phaseOf(holding) === "absent" && finished === 0) return { send };
    return detach ? "done" : untilSettled(holding);
  };
  const holding = await converge(job, `${name} to be ready`, next, { detach });
  const phase = phaseOf(holding);
  if (phase !== "lost" && (phase !== "absent" || detach)) return holding;
  if (holding.request?.error) throw explain(holding.request.error, holding.request.name, "operation");
  throw new TpuError(`${name} was lost as soon as it was made: ${describeHolding(holding)}. Try again.`, "other");
}

/** Records a zone on the object before anything is made in it. */
async function moveTo(job: Job, name: string): Promise<void> {
  const { context } = job;
  const { memory } = context;
  const moves = memory.node !== name;
  memory.node = name;
  if (moves) await context.apply();
  await context.writeStatus(report(job, {}, notReady("Updating", `${name} is being made`)));
}

async function createSomewhere(job: Job, order: Order): Promise<Holding> {
  const { args, log } = job.context;
  const zones = [order.zone, ...order.fallbackZones];
  for (let tried = 1; ; tried++) {
    const [zone = order.zone, nextZone] = zones.slice(tried - 1);
    await moveTo(job, nodeName({ ...order, zone }));
    try {
      // A stockout shows only at the end of the operation, so a zone with another behind it is always waited for.
      return await create(job, order, !args.wait && (!nextZone || order.queued !== undefined));
    } catch (error) {
      if (!(error instanceof TpuError) || error.trouble === "passing") throw error;
      const remains = phaseOf(await look(job));
      if (remains === "lost" || (remains !== "absent" && error.trouble === "stockout")) await remove(job);
      if (error.trouble !== "stockout" || zones.length === 1) throw error;
      if (!nextZone) throw new TpuError(`None of ${listOf(zones)} has room. ${error.message}`, "stockout");
      log.warn(`${zone} is out of stock, so ${nextZone} is tried next.`);
    }
  }
}

async function resumeOrCreate(job: Job, order: Order): Promise<Holding> {
  const { args, memory, log } = job.context;
  const holding = await converge(job, `${memory.node} to be ready`, (seen) =>
    !args.wait && !isLeaving(seen) ? "done" : untilSettled(seen),
  );
  const phase = phaseOf(holding);
  if (phase === "lost") {
    log.warn(`${memory.node} is deleted and made again, because ${describeHolding(holding)}.`);
    await remove(job);
  }
  return phase === "lost" || phase === "absent" ? createSomewhere(job, order) : holding;
}

/** Ends with a node of ours that exists, or, where nothing is waited for, one that has been asked for. */
export async function obtain(job: Job, order: Order): Promise<Holding> {
  try {
    return await resumeOrCreate(job, order);
  } catch (error) {
    // The request expires about now, and would then hold quota until someone came back for it.
    const expiresWithUs = job.context.args.wait && order.queued !== undefined && order.queued.validUntil === undefined;
    if (!(error instanceof TimedOut) || !expiresWithUs || !(await withdraw(job))) throw error;
    throw new TimedOut(`${error.message} The request was withdrawn; queued.validUntil lets one wait longer.`);
  }
}
