// The loop through which every change is sent to Google.
import type { TpuApi } from "../../../clients/gcp/connect";
import { isTpuError, TpuError } from "../../../clients/gcp/errors";
import { messageOf } from "../../../common/errors";
import { backOffMs, type Deadline, type NotYet, notYet } from "../../../common/wait";
import type { ApplyContext, ResourceRequest } from "../../../framework/hooks";
import { connectToGoogle, readOwnNode } from "../google";
import { describeNode, type ObservedNode, phaseOf } from "../observed-node";
import type { TpuKind, TpuTypes } from "../types";

const LONGEST_PAUSE_MS = 5_000;
const LONGEST_BACK_OFF_MS = 30_000;
/** For refusals that may be final. Those that are known to pass are sent again until the deadline. */
const MAX_SENDS = 8;

export type TpuApplyContext = ApplyContext<TpuTypes, ResourceRequest<TpuTypes>>;

/** What the steps on a node work with. The node is the one that `context.privateState` records. */
export interface NodeOperation {
  context: TpuApplyContext;
  kind: TpuKind;
  api: TpuApi;
  deadline: Deadline;
}

export async function startNodeOperation(kind: TpuKind, context: TpuApplyContext): Promise<NodeOperation> {
  return { context, kind, api: await connectToGoogle(kind, context), deadline: context.deadline };
}

/** `send` starts one of Google's long-running operations, and returns its name. */
export type NextAction = "done" | "wait" | { send: () => Promise<string> };

interface ConvergeOptions {
  /** Returns as soon as a change is accepted. */
  detach?: boolean;
  /** Ends the wait whatever the operation says, since Google may leave one unfinished, or fail one that has worked. */
  isReached?: (observed: ObservedNode) => boolean;
}

/** The pause after refusal number `attempt`. It is shorter under a short time-out, which would leave no room to retry. */
export function pauseAfterRefusalMs(attempt: number, timeoutMs: number): number {
  const longest = Math.min(LONGEST_BACK_OFF_MS, timeoutMs / 20);
  return backOffMs(attempt, longest / 128, longest);
}

/**
 * Reads the node and does what `next` says, until that is "done". `finished` counts the changes that the service has
 * completed. A change whose call fails unclearly is never simply repeated: the next read shows whether it arrived.
 */
export function converge(
  { api, context, deadline }: NodeOperation,
  goal: string,
  next: (observed: ObservedNode, finished: number) => NextAction,
  { detach = false, isReached }: ConvergeOptions = {},
): Promise<ObservedNode> {
  const { privateState } = context;
  let running: string | undefined;
  let finished = 0;
  let refusals = 0;
  let unclearRefusals = 0;
  let backOff: { until: number; seen: NotYet } | undefined;

  /** Returns the failure that the running operation has ended with. */
  async function pollOperation(): Promise<TpuError | undefined> {
    try {
      if (running === undefined || !(await api.isOperationDone(running, privateState.node ?? ""))) return undefined;
      running = undefined;
      finished++;
      return undefined;
    } catch (error) {
      if (!(error instanceof TpuError) || error.answer?.source !== "operation") throw error;
      return error;
    }
  }

  function describeWait(observed: ObservedNode): string {
    const awaitsOperation = running !== undefined && phaseOf(observed) === "ready";
    return awaitsOperation ? "Google's operation has not finished" : describeNode(observed);
  }

  async function advance(): Promise<ObservedNode | NotYet> {
    const failure = await pollOperation();
    const observed = await readOwnNode(api, privateState);
    if (isReached?.(observed)) return observed;
    if (failure) {
      running = undefined;
      throw failure;
    }
    const action = running === undefined ? next(observed, finished) : "wait";
    if (action === "done" || (detach && running !== undefined)) return observed;
    if (action === "wait") return notYet(describeWait(observed));
    running = await action.send();
    const after = await readOwnNode(api, privateState);
    return detach ? after : notYet(describeWait(after));
  }

  async function probe(): Promise<ObservedNode | NotYet> {
    if (backOff && performance.now() < backOff.until) return backOff.seen;
    try {
      return await advance();
    } catch (error) {
      const mayPass = isTpuError(error, "precondition", "exists", "not-found") && ++unclearRefusals < MAX_SENDS;
      if (!mayPass && !isTpuError(error, "transient", "busy", "rate-limit")) throw error;
      const pause = mayPass ? 0 : pauseAfterRefusalMs(refusals++, deadline.totalMs);
      backOff = { until: performance.now() + pause, seen: notYet(messageOf(error)) };
      return backOff.seen;
    }
  }
  return context.waitFor(goal, probe, { deadline, maxPauseMs: LONGEST_PAUSE_MS });
}
