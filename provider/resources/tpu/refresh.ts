import { findCondition } from "../../clients/kubernetes/conditions";
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import type { ReadContext, Refreshed, ResourceRequest } from "../../framework/hooks";
import { resolveOffline } from "./desired-node";
import { connectToGoogle, readCreateFailure, readOwnNode } from "./google";
import { findChangedPaths } from "./in-place";
import { withLabels } from "./manifest";
import { describeNode, hasLostSlice, isBeingDeleted, type ObservedNode, phaseOf } from "./observed-node";
import { recoverPrivateState } from "./ownership";
import { toTpuStatus, warnIfUnusable, withObservedNode } from "./status";
import type { TpuKind, TpuPrivateState, TpuTypes } from "./types";

type Request = ResourceRequest<TpuTypes>;

/** A TPU whose object someone deleted stays in the state for as long as its node exists. */
export async function refreshTpu(kind: TpuKind, context: ReadContext<Request>): Promise<Refreshed<TpuTypes>> {
  const { request, redactor, log } = context;
  if (request.mode !== "direct") return {};
  const recorded = recoverPrivateState(request, request.args);
  const api = await connectToGoogle(kind, context);
  const observed = await readOwnNode(api, recorded);
  const failure = phaseOf(observed) === "absent" && (await readCreateFailure(api, recorded));
  const successor = await readOwnNode(api, recorded.successor ?? {});
  const described = recorded.replacing
    ? describeUnfinished(recorded, observed, successor)
    : describeDrift(kind, request, recorded, observed);
  const drift = [described, failure].filter(Boolean).join(" ") || undefined;
  warnIfUnusable(log, observed);
  if (drift && (request.object || failure)) log.warn(drift);
  return {
    status: toTpuStatus(kind, { ...request, redactor }, observed),
    privateState: withObservedNode(recorded, observed),
    gone: !request.object && phaseOf(observed) === "absent" && phaseOf(successor) === "absent",
    drift: drift && redactor.redactOutput(drift),
  };
}

/** Warns if a create that was not waited for has left no node. It never stops the deployment. */
export async function confirmCreate(kind: TpuKind, context: ReadContext<Request>): Promise<void> {
  const { request, redactor, log } = context;
  const { privateState } = request;
  try {
    const api = await connectToGoogle(kind, context);
    const observed = await readOwnNode(api, privateState);
    if (phaseOf(observed) !== "absent" && phaseOf(observed) !== "lost") return;
    const failure =
      (await readCreateFailure(api, privateState)) ?? `${privateState.node} is lost: ${describeNode(observed)}.`;
    log.warn(`${failure} \`pulumi up --refresh\` makes it again.`);
  } catch (cause) {
    if (!(cause instanceof FleetError)) throw cause;
    log.warn(
      `Its create was not waited for, and Google could not be asked how it ended. ${redactor.redactOutput(cause.message)}`,
    );
  }
}

function describeUnfinished(recorded: TpuPrivateState, observed: ObservedNode, successor: ObservedNode): string {
  const second =
    phaseOf(successor) === "absent"
      ? ""
      : ` ${recorded.successor?.node} may be costing money too: ${describeNode(successor)}.`;
  return `A replacement did not finish. It has ${recorded.node}: ${describeNode(observed)}.${second} The next \`up\` leaves only what the program asks for.`;
}

/** What the next `up` has to do about the node. */
function describeDrift(
  kind: TpuKind,
  { args, object }: Request,
  recorded: TpuPrivateState,
  observed: ObservedNode,
): string | undefined {
  const { node: name, ownKeys } = recorded;
  const phase = phaseOf(observed);
  if (phase === "absent") return `${name} does not exist. The next \`up\` makes it.`;
  if (hasLostSlice(observed)) {
    return `${name} has lost a slice: ${describeNode(observed)}. The next \`up\` makes the whole group again, which needs allowWipe.`;
  }
  if (phase === "lost")
    return `${name} is lost: ${describeNode(observed)}. The next \`up\` deletes it and makes it again.`;
  if (isBeingDeleted(observed)) return `${name} is going: ${describeNode(observed)}. The next \`up\` makes it again.`;
  if (phase !== "ready") return undefined;

  const desired = withLabels(kind, kind.toDesiredNode(args, resolveOffline(args)), args, recorded);
  const paths = findChangedPaths(desired, observed, ownKeys);
  if (paths.length > 0) return `The ${listOf(paths)} of ${name} changed outside Pulumi.`;
  const written = findCondition(object?.status?.conditions, "Ready");
  return written?.status === "False" ? `${name} is ready, which its object does not say yet.` : undefined;
}
