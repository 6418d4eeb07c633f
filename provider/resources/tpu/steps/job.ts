import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { type Deadline, type NotYet, notYet } from "../../../common/wait";
import { connect, isEmulated, type TpuApi } from "../../../clients/gcp/connect";
import { isTrouble } from "../../../clients/gcp/errors";
import { placeOf } from "../../../clients/gcp/names";
import type { NodeSettings } from "../../../clients/gcp/nodes";
import type { Context } from "../../../framework/definition";
import type { Flavor, Memory, Order, TpuShape } from "../flavor";
import { claimed, describeHolding, type Holding } from "../holding";
import { cloudLabelsOf, CONNECTOR_LABEL, CREATION_LABEL } from "../manifest";
import { lookAt, recall } from "../ownership";

const LONGEST_PAUSE_MS = 5_000;
const MAX_SENDS = 8;

/** What the steps work with. */
export interface Job {
  context: Context<TpuShape>;
  flavor: Flavor;
  api: TpuApi;
  deadline: Deadline;
}

/** A rendered file may be an old copy, or that of another stack with the same URNs, so it proves nothing. */
export function recalled({ args, previous, memory, object, rendering }: Context<TpuShape>): Partial<Memory> {
  return rendering ? memory : recall(memory, object, previous?.args ?? args);
}

export async function openJob(
  flavor: Flavor,
  context: Context<TpuShape>,
  deadline: Deadline = context.deadline,
): Promise<Job> {
  const { args, switches, memory } = context;
  // To the wrong one of the two, a node that is running looks deleted.
  if (memory.emulated !== undefined && memory.emulated !== isEmulated()) {
    throw new FleetError(
      memory.emulated
        ? `TPU_EMULATOR_HOST is not set, but ${memory.node} was made in an emulator. Set it.`
        : `TPU_EMULATOR_HOST is set, but ${memory.node} was made in Google Cloud. Unset it.`,
    );
  }
  // Messages name the project without the "projects/" that the secret may begin with.
  if (memory.node && memory.secretParts?.includes("project")) context.conceal(placeOf(memory.node).project);
  // A key that is changed together with a replacement may be the only one that still works.
  const { gcp = {} } = sameJson(switches.spec.projectRef, args.spec.projectRef) ? switches : args;
  const api = await connect(flavor.apiOf(args), gcp, deadline);
  return { context, flavor, api, deadline };
}

/** Refresh and delete see no program, only what was recorded. */
export function reopenJob(flavor: Flavor, context: Context<TpuShape>, deadline?: Deadline): Promise<Job> {
  Object.assign(context.memory, recalled(context));
  return openJob(flavor, context, deadline);
}

/** The order's settings with the node's labels, which for a TPUNode are those that Config Connector would compute. */
export function settingsOf({ context: { args, memory }, flavor }: Job, order: Order): NodeSettings {
  const labels = {
    ...cloudLabelsOf(args.metadata),
    ...(flavor.hasController && (order.api === "v1" || memory.shared) && { [CONNECTOR_LABEL]: "true" }),
    [CREATION_LABEL]: memory.creationId ?? "",
  };
  return { ...order.settings, labels };
}

/** What this resource holds at the recorded name. */
export async function look({ api, context: { memory } }: Job): Promise<Holding> {
  return memory.node ? claimed(await lookAt(api, memory.node, memory.request), memory) : {};
}

/** `send` starts an operation. Without it, the wait goes on. */
export type Move = "done" | "wait" | { send: () => Promise<string> };

export interface Progress {
  /** Changes that the service has accepted and finished. */
  finished: number;
}

/**
 * Looks, and makes the next move, until there is none. A change whose call fails unclearly is never simply repeated:
 * the next look shows whether it arrived. A failed poll changes nothing. With `detach`, it returns as soon as a
 * change is accepted.
 */
export function converge(
  job: Job,
  goal: string,
  next: (holding: Holding, progress: Progress) => Move,
  { detach = false } = {},
): Promise<Holding> {
  const { api, context, deadline } = job;
  const progress = { finished: 0 };
  let operation: string | undefined;
  let sends = 0;

  async function step(): Promise<Holding | NotYet> {
    if (operation !== undefined && (await api.isDone(operation, context.memory.node ?? ""))) {
      operation = undefined;
      progress.finished++;
    }
    const holding = await look(job);
    const move = operation === undefined ? next(holding, progress) : "wait";
    if (move === "done" || (detach && operation !== undefined)) return holding;
    if (move === "wait") return notYet(describeHolding(holding));
    sends++;
    operation = await move.send();
    const after = await look(job);
    return detach ? after : notYet(describeHolding(after));
  }

  const probe = (): Promise<Holding | NotYet> =>
    step().catch((error: unknown) => {
      const mayPass = isTrouble(error, "passing", "busy", "exists", "not-found");
      if (!mayPass || (sends >= MAX_SENDS && operation === undefined)) throw error;
      return notYet(error.message);
    });
  return context.waitFor(goal, probe, { deadline, maxPauseMs: LONGEST_PAUSE_MS });
}
