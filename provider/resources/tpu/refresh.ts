import { findCondition } from "../../clients/kubernetes/conditions";
import { listOf } from "../../common/text";
import type { ReadContext, Refreshed, ResourceRequest } from "../../framework/hooks";
import { resolveOffline } from "./desired-node";
import { connectToGoogle, readCreateFailure, readOwnNode } from "./google";
import { findChangedPaths } from "./in-place";
import { withLabels } from "./manifest";
import { describeNode, isBeingDeleted, type ObservedNode, phaseOf } from "./observed-node";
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
  const drift = [describeDrift(kind, request, recorded, observed), failure].filter(Boolean).join(" ") || undefined;
  warnIfUnusable(log, observed);
  if (drift && (request.object || failure)) log.warn(drift);
  return {
    status: toTpuStatus(kind, { ...request, redactor }, observed),
    privateState: withObservedNode(recorded, observed),
    gone: !request.object && phaseOf(observed) === "absent",
    drift: drift && redactor.redactOutput(drift),
  };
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
