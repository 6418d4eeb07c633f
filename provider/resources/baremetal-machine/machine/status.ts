import { withTransitionTimes } from "../../../clients/kubernetes/conditions";
import { isReady, whyNotReady } from "../../../clients/kubernetes/nodes/node";
import { condition, type UndatedCondition } from "../conditions";
import { planSecretOf, volumesOf } from "../inventory";
import type { Host } from "./host";
import { observedAddresses } from "./network";
import { displayValue } from "./recipe";
import type { Status } from "./schema";
import type { ConditionError } from "./condition-error";

/** The Node counts only once the plan is applied: until then it is the one from before the wipe. */
export function isServing({ claim, outcome, node }: Host): boolean {
  const installed = claim.plan?.type === "reprovision" && (claim.joined === true || outcome === "applied");
  return installed && node !== undefined && isReady(node);
}

function phaseOf(host: Host | undefined, failure: ConditionError | undefined): Status["phase"] {
  // A change that cannot be made leaves a running machine running.
  if (host && (host.claim.joined || isServing(host))) return "Running";
  if (failure && !failure.leavesPending) return "Failed";
  if (!host) return "Pending";
  if (!host.claim.plan) return "Allocated";
  return host.claim.plan.type === "clean" ? "Preparing" : "Reprovisioning";
}

function addressesOf(host: Host): Status["addresses"] {
  const reported = host.node?.status?.addresses?.filter(({ type }) => /^(Hostname|InternalIP|ExternalIP)$/.test(type));
  if (reported?.length) return reported;
  const observed = observedAddresses(host.inventory).map((address) => ({ type: "InternalIP", address }));
  return [...observed, { type: "Hostname", address: host.claim.hostname }];
}

function readyConditionOf(
  host: Host | undefined,
  phase: Status["phase"],
  failure: ConditionError | undefined,
): UndatedCondition {
  if (host && isServing(host)) return condition("Ready", true, "NodeReady");
  if (failure && phase !== "Running") return condition("Ready", false, failure.reason, failure.message);
  const awaitsNode = host && phase !== "Preparing" && (host.claim.joined || host.outcome === "applied");
  if (awaitsNode) return condition("Ready", false, "NodeNotReady", whyNotReady(host.claim.hostname, host.node));
  return condition("Ready", false, phase ?? "Pending");
}

function progressConditionsOf(host: Host | undefined): UndatedCondition[] {
  if (!host) return [condition("InventoryAllocated", false, "Pending")];
  const { claim, outcome } = host;
  const applied = claim.joined === true || outcome === "applied";
  const serving = isServing(host);
  return [
    condition("InventoryAllocated", true, "Allocated", host.name),
    claim.recipe && condition("ImageResolved", true, "ImageResolved", displayValue(claim.recipe.image)),
    claim.recipe && condition("BootstrapReady", true, "BootstrapReady"),
    claim.plan && condition("PlanApplied", applied, applied ? "Applied" : "WaitingForAgent", claim.plan.type),
    volumesOf(host.inventory).length > 0 &&
      condition("StorageReady", serving, serving ? "AllVolumesReady" : "WaitingForNode"),
  ].filter((entry) => typeof entry === "object");
}

/** The whole status follows from the host as it is and from what has just gone wrong, if anything has. */
export function machineStatusOf(
  host: Host | undefined,
  failure: ConditionError | undefined,
  earlier: Status | undefined,
): Status {
  const phase = phaseOf(host, failure);
  const secret = host && planSecretOf(host.inventory);
  const conditions = [
    readyConditionOf(host, phase, failure),
    ...progressConditionsOf(host).filter(({ type }) => type !== failure?.condition),
    ...(failure ? [condition(failure.condition, false, failure.reason, failure.message)] : []),
  ];
  return {
    phase,
    ready: host !== undefined && isServing(host),
    machineInventoryRef: host && { name: host.name },
    planSecretRef: secret && { name: secret.name },
    lastAppliedBootstrapHash: host?.claim.bootstrapHash,
    lastAppliedPlanChecksum: host?.claim.plan?.checksum,
    ...(phase === "Failed" && { failureReason: failure?.reason, failureMessage: failure?.message }),
    addresses: host && addressesOf(host),
    conditions: withTransitionTimes(conditions, earlier?.conditions),
  };
}
