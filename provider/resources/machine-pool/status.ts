import { countOf, listOf } from "../../common/text";
import { withTransitionTimes } from "../../clients/kubernetes/conditions";
import { isReady, lacksOnlyNetwork } from "../../clients/kubernetes/nodes/node";
import { addressOf } from "./addresses";
import { hostsOf, isInMaintenance, isLeftAlone, listMaintenance, maintenanceReasonOf } from "./hosts";
import { nodeOf, type Nodes, runningOn } from "./members";
import { maintenanceOf } from "./node-metadata";
import { compareWithNodes } from "./plan/changes";
import type { PoolArgs, PoolMembership } from "./schema";
import type { Status } from "./spec";

export type PoolPhase = "Initializing" | "Upgrading" | "Running" | "Failed" | "Terminating";

interface FalseCondition {
  reason: string;
  message: string;
  severity: "Error" | "Warning" | "Info";
}

type Unstamped = Omit<NonNullable<Status["conditions"]>[number], "lastTransitionTime">;

const condition = (type: string, reason: string, problem: FalseCondition | undefined): Unstamped =>
  problem ? { type, status: "False", ...problem } : { type, status: "True", reason };

export function describeCluster({ server, secret }: NonNullable<PoolMembership["cluster"]>): string {
  return `The hosts join the cluster at ${server}, ${secret ? `whose kubeconfig is in the Secret ${secret}` : "which holds this pool"}.`;
}

/** It holds no error text, since a host's log may repeat a secret. */
export function poolStatusOf(
  args: PoolArgs,
  membership: PoolMembership,
  nodes: Nodes,
  phase: PoolPhase,
  earlier?: Status,
): Status {
  const own = Object.values(membership.hosts).flatMap((member) => nodeOf(args, member, nodes) ?? []);
  const missing = hostsOf(args)
    .map(addressOf)
    .filter((address) => !isInMaintenance(args, address) && !runningOn(nodeOf(args, membership.hosts[address], nodes)));
  // A host that is skipped still has its work ahead of it.
  const unskipped = { ...args, skipHosts: undefined, forgetHosts: undefined };
  const { maintain, upgrade, configure, remove, relabel, taint } = compareWithNodes(unskipped, membership.hosts, nodes);
  const unlabelled = [...relabel, ...taint].filter(({ address }) => isLeftAlone(args, address));
  const pending = [
    ...new Set([
      ...missing,
      ...[...maintain, ...upgrade, ...configure, ...remove, ...unlabelled].map(({ address }) => address),
    ]),
  ];
  const unready = own.filter((node) => !isReady(node) && maintenanceOf(node) === undefined);
  const reasons = listMaintenance(args).map((address) => `${address} (${maintenanceReasonOf(args, address)})`);

  const unprovisioned: FalseCondition | undefined =
    phase === "Running" && pending.length === 0
      ? undefined
      : {
          reason: phase === "Running" ? "HostsSkipped" : phase,
          severity: phase === "Failed" ? "Error" : "Info",
          message: pending.length > 0 ? `Work is left on ${listOf(pending)}.` : "The deployment has not finished.",
        };
  const unhealthy: FalseCondition | undefined = unready[0] && {
    reason: unready.every(lacksOnlyNetwork) ? "NoNetworkPlugin" : "NotReady",
    severity: "Warning",
    message: `Not Ready: ${listOf(unready.map((node) => node.metadata.name))}.`,
  };
  const conditions = [
    condition("Ready", "Ready", unprovisioned ?? unhealthy),
    condition("HostsProvisioned", "Provisioned", unprovisioned),
    condition("NodesHealthy", "Ready", unhealthy),
    ...(reasons.length > 0
      ? [
          {
            type: "Maintenance",
            status: "True",
            reason: "HostsListed",
            message: `In maintenance: ${reasons.join(", ")}.`,
          },
        ]
      : []),
    ...(membership.cluster
      ? [
          {
            type: "ClusterChosen",
            status: "True",
            reason: membership.cluster.secret ? "KubeconfigSecret" : "SameCluster",
            message: describeCluster(membership.cluster),
          },
        ]
      : []),
  ];
  return {
    phase,
    machines: own.map((node) => node.metadata.name).sort(),
    conditions: withTransitionTimes(conditions, earlier?.conditions),
  };
}

/** What an operator still has to do, as a clause, going by the status that it writes. */
export function describeOperatorProgress(args: PoolArgs, status: Status | undefined): string | undefined {
  if (!status) return "it has no status, so perhaps no operator is running";
  const ready = status.conditions?.find(({ type }) => type === "Ready");
  if (ready ? ready.status !== "True" : !["Running", "Ready"].includes(status.phase)) {
    const why = ready?.message ?? status.conditions?.find((other) => other.status === "False")?.message;
    return `its phase is ${status.phase}${why ? ` (${why})` : ""}`;
  }
  // The status has no observedGeneration, so the count is the only sign that it is about the present spec.
  const [listed, wanted] = [status.machines?.length, hostsOf(args).length];
  return listed === undefined || listed === wanted
    ? undefined
    : `it lists ${countOf(listed, "machine")}, not ${wanted}`;
}
