import type { CloudNode } from "../../clients/gcp/nodes";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { LiveObject } from "../../clients/kubernetes/objects";
import type { Endpoint, TpuStatus } from "./flavor";
import { describeHolding, type Holding, phaseOf } from "./holding";

export const notReady = (reason: string, message: string): Condition => ({
  type: "Ready",
  status: "False",
  reason,
  message,
});

/** Config Connector's reasons where it has one, and else the state: it would call a PREEMPTED node up to date. */
export function readiness(holding: Holding): Condition {
  const phase = phaseOf(holding);
  if (phase === "ready") return { type: "Ready", status: "True", reason: "UpToDate", message: "The node is READY" };
  const state = holding.node?.state ?? holding.request?.state ?? "NOT_FOUND";
  const reason = state.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return notReady(phase === "changing" ? "Updating" : reason, describeHolding(holding).replace(/^t/, "T"));
}

export function endpointsOf(node: CloudNode | undefined): Endpoint[] {
  return (node?.networkEndpoints ?? []).map(({ ipAddress = "", port = 0, accessConfig }) => ({
    ipAddress,
    port,
    externalIp: accessConfig?.externalIp || undefined,
  }));
}

/** Reasons that waiting does not cure. */
const FAILURES = ["UpdateFailed", "DeleteFailed", "DependencyInvalid", "ManagementConflict", "Unmanaged"];

/** What a controller says of the object as it now is. */
export function controllerVerdict({ metadata, status }: LiveObject<unknown, TpuStatus>): {
  outcome: "ready" | "failed" | "pending";
  seen: string;
} {
  const ready = findCondition(status?.conditions, "Ready");
  if (!ready) return { outcome: "pending", seen: "no controller has written a status" };
  if (status?.observedGeneration !== metadata.generation) {
    const seen = `the status is about generation ${status?.observedGeneration ?? 0}, not ${metadata.generation}`;
    return { outcome: "pending", seen };
  }
  const outcome = ready.status === "True" ? "ready" : FAILURES.includes(ready.reason ?? "") ? "failed" : "pending";
  return { outcome, seen: [ready.reason ?? `Ready is ${ready.status}`, ready.message].filter(Boolean).join(": ") };
}
