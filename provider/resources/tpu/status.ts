// Turning what was observed into the status and the private state, and reading a status back.
import { parseResourceName } from "../../clients/gcp/names";
import type { CloudNode } from "../../clients/gcp/nodes";
import { type Condition, findCondition, withTransitionTimes } from "../../clients/kubernetes/conditions";
import type { LiveObject } from "../../clients/kubernetes/objects";
import type { Redactor } from "../../framework/redactor";
import type { Log } from "../../framework/types";
import { immutableValuesOf, pickServiceDefaults } from "./immutable-values";
import {
  createdAt,
  describeNode,
  findCreationLabel,
  hasLostSlice,
  nameOf,
  nodesOf,
  type ObservedNode,
  phaseOf,
} from "./observed-node";
import type { TpuKind, TpuPrivateState, TpuStatus } from "./types";

/** What a new status builds on. */
export interface StatusBase {
  status?: TpuStatus;
  object?: LiveObject;
  redactor: Pick<Redactor, "redactOutput">;
}

export const notReady = (reason: string, message: string): Condition => ({
  type: "Ready",
  status: "False",
  reason,
  message,
});

/** Config Connector's reasons where it has one, and else the state: it would call a PREEMPTED node up to date. */
function readyConditionOf(observed: ObservedNode): Condition {
  const phase = phaseOf(observed);
  if (phase === "ready") return { type: "Ready", status: "True", reason: "UpToDate", message: "The node is READY" };
  const shown = nodesOf(observed).find(({ state }) => state !== "READY") ?? observed.node ?? observed.queued;
  const state = hasLostSlice(observed) ? "SLICE_LOST" : (shown?.state ?? "NOT_FOUND");
  const reason = state.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return notReady(phase === "changing" ? "Updating" : reason, describeNode(observed).replace(/^t/, "T"));
}

/** The status as it stands, with another `Ready` condition. */
export function withReadyCondition({ status, object, redactor }: StatusBase, ready: Condition): TpuStatus {
  return {
    ...status,
    conditions: withTransitionTimes(
      [{ ...ready, message: redactor.redactOutput(ready.message ?? "") }],
      status?.conditions,
    ),
    observedGeneration: object?.metadata.generation,
  };
}

export function toTpuStatus(
  kind: TpuKind,
  base: StatusBase,
  observed: ObservedNode,
  ready: Condition = readyConditionOf(observed),
): TpuStatus {
  const { conditions, observedGeneration } = withReadyCondition(base, ready);
  const node = observed.node && observed.slices ? mergeSlices(observed.node, nodesOf(observed)) : observed.node;
  return { ...(node && kind.toStatus(redactNode(base, node))), conditions, observedGeneration };
}

/** The status has room for one node. It shows the first slice, with the workers and the symptoms of all. */
export function mergeSlices(first: CloudNode, slices: CloudNode[]): CloudNode {
  const networkEndpoints = slices.flatMap((slice) => slice.networkEndpoints ?? []);
  const symptoms = slices.flatMap((slice) => slice.symptoms ?? []);
  return { ...first, networkEndpoints, symptoms: symptoms.length > 0 ? symptoms : undefined };
}

/** Google's own words may quote a startup script. */
function redactNode({ redactor }: StatusBase, node: CloudNode): CloudNode {
  const redact = (text: string | undefined): string | undefined => text && redactor.redactOutput(text);
  const symptoms = node.symptoms?.map((symptom) => ({ ...symptom, details: redact(symptom.details) }));
  return { ...node, healthDescription: redact(node.healthDescription), symptoms };
}

/** The private state with what is now known of the node. */
export function withObservedNode(recorded: TpuPrivateState, { node, queued, slices }: ObservedNode): TpuPrivateState {
  const hasAdoptedId = [{ node }, { queued }].some((part) => findCreationLabel(part) === recorded.adoptedId);
  return {
    ...recorded,
    adoptedId: hasAdoptedId ? recorded.adoptedId : undefined,
    request: queued?.name,
    operation: node && node.state !== "CREATING" ? undefined : recorded.operation,
    createdAt: node && createdAt(node),
    traits: node && pickServiceDefaults(immutableValuesOf(node, node.api, parseResourceName(node.name).project)),
    slices: node || queued ? slices?.length : recorded.slices,
    endpoints: (slices ?? [node]).flatMap((one, slice) =>
      (one?.networkEndpoints ?? []).map(({ ipAddress = "", port = 0, accessConfig }) => ({
        ipAddress,
        port,
        externalIp: accessConfig?.externalIp || undefined,
        slice: slices && slice,
      })),
    ),
  };
}

export function warnIfUnusable(log: Log, observed: ObservedNode): void {
  if (phaseOf(observed) !== "unusable") return;
  log.warn(`${nameOf(observed)} cannot be used now: ${describeNode(observed)}. It is kept.`);
}

const LOST_REASONS = ["Preempted", "Terminated"];

/** Like `isLive`, where Google cannot be asked. */
export function showsLiveNode(status: TpuStatus | undefined): boolean {
  const { status: ready, reason = "" } = findCondition(status?.conditions, "Ready") ?? {};
  const endpoints = status?.networkEndpoints ?? status?.observedState?.networkEndpoints ?? [];
  return ready === "True" || reason === "Stopped" || (endpoints.length > 0 && !LOST_REASONS.includes(reason));
}
