// The loop through which every change is sent to Google.
import type { TpuApi } from "../../../clients/gcp/connect";
import { isTpuError } from "../../../clients/gcp/errors";
import { type Deadline, type NotYet, notYet } from "../../../common/wait";
import type { ApplyContext, ResourceRequest } from "../../../framework/hooks";
import { connectToGoogle, readOwnNode } from "../google";
import { describeNode, type ObservedNode } from "../observed-node";
import type { TpuKind, TpuTypes } from "../types";

const LONGEST_PAUSE_MS = 5_000;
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

/**
 * Reads the node and does what `next` says, until that is "done". `finished` counts the changes that the service has
 * completed. A change whose call fails unclearly is never simply repeated: the next read shows whether it arrived.
 * With `detach`, it returns as soon as a change is accepted.
 */
export function converge(
  { api, context, deadline }: NodeOperation,
  goal: string,
  next: (observed: ObservedNode, finished: number) => NextAction,
  { detach = false } = {},
): Promise<ObservedNode> {
  const { privateState } = context;
  let running: string | undefined;
  let finished = 0;
  let sends = 0;

  async function advance(): Promise<ObservedNode | NotYet> {
    if (running !== undefined && (await api.isOperationDone(running, privateState.node ?? ""))) {
      running = undefined;
      finished++;
    }
    const observed = await readOwnNode(api, privateState);
    const action = running === undefined ? next(observed, finished) : "wait";
    if (action === "done" || (detach && running !== undefined)) return observed;
    if (action === "wait") return notYet(describeNode(observed));
    sends++;
    running = await action.send();
    const after = await readOwnNode(api, privateState);
    return detach ? after : notYet(describeNode(after));
  }

  const probe = (): Promise<ObservedNode | NotYet> =>
    advance().catch((error: unknown) => {
      const mayPass = isTpuError(error, "transient", "busy", "exists", "not-found");
      if (!mayPass || (sends >= MAX_SENDS && running === undefined)) throw error;
      return notYet(error.message);
    });
  return context.waitFor(goal, probe, { deadline, maxPauseMs: LONGEST_PAUSE_MS });
}
