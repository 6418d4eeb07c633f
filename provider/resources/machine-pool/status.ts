import { listOf } from "../../common/text";
import { stamped } from "../../clients/kubernetes/conditions";
import { isReady, lacksOnlyNetwork } from "../../clients/kubernetes/nodes/node";
import { addressOf, hostsOf } from "./hosts";
import { nodeOf, type Nodes, planWork, runningOn } from "./plan";
import type { Args, Ledger } from "./schema";
import type { Status } from "./spec";

export type Phase = "Initializing" | "Upgrading" | "Running" | "Failed" | "Terminating";

interface Trouble {
  reason: string;
  message: string;
  severity: "Error" | "Warning" | "Info";
}

type Unstamped = Omit<NonNullable<Status["conditions"]>[number], "lastTransitionTime">;

const condition = (type: string, reason: string, trouble: Trouble | undefined): Unstamped =>
  trouble ? { type, status: "False", ...trouble } : { type, status: "True", reason };

export function describeCluster({ server, secret }: NonNullable<Ledger["cluster"]>): string {
  return `The hosts join the cluster at ${server}, ${secret ? `whose kubeconfig is in the Secret ${secret}` : "which holds this pool"}.`;
}

/** It holds no error text, since a host's log may repeat a secret. */
export function statusOf(args: Args, ledger: Ledger, nodes: Nodes, phase: Phase, earlier?: Status): Status {
  const own = Object.values(ledger.hosts).flatMap((member) => nodeOf(args, member, nodes) ?? []);
  const missing = hostsOf(args)
    .map(addressOf)
    .filter((address) => !runningOn(nodeOf(args, ledger.hosts[address], nodes)));
  const { upgrade, remove } = planWork(args, ledger.hosts, nodes);
  const pending = [...missing, ...upgrade.map(addressOf), ...remove];
  const unready = own.filter((node) => !isReady(node));

  const unprovisioned: Trouble | undefined =
    phase === "Running" && pending.length === 0
      ? undefined
      : {
          reason: phase === "Running" ? "HostsSkipped" : phase,
          severity: phase === "Failed" ? "Error" : "Info",
          message: pending.length > 0 ? `Work is left on ${listOf(pending)}.` : "The deployment has not finished.",
        };
  const unhealthy: Trouble | undefined = unready[0] && {
    reason: unready.every(lacksOnlyNetwork) ? "NoNetworkPlugin" : "NotReady",
    severity: "Warning",
    message: `Not Ready: ${listOf(unready.map((node) => node.metadata.name))}.`,
  };
  const conditions = [
    condition("Ready", "Ready", unprovisioned ?? unhealthy),
    condition("HostsProvisioned", "Provisioned", unprovisioned),
    condition("NodesHealthy", "Ready", unhealthy),
    ...(ledger.cluster
      ? [
          {
            type: "ClusterChosen",
            status: "True",
            reason: ledger.cluster.secret ? "KubeconfigSecret" : "SameCluster",
            message: describeCluster(ledger.cluster),
          },
        ]
      : []),
  ];
  return {
    phase,
    machines: own.map((node) => node.metadata.name).sort(),
    conditions: stamped(conditions, earlier?.conditions),
  };
}

/** What an operator still has to do, as a clause, going by the status that it writes. */
export function operatorProgress(args: Args, status: Status | undefined): string | undefined {
  if (!status) return "it has no status, so perhaps no operator is running";
  const ready = status.conditions?.find(({ type }) => type === "Ready");
  if (ready ? ready.status !== "True" : !["Running", "Ready"].includes(status.phase)) {
    const why = ready?.message ?? status.conditions?.find((other) => other.status === "False")?.message;
    return `its phase is ${status.phase}${why ? ` (${why})` : ""}`;
  }
  // The status has no observedGeneration, so the count is the only sign that it is about the present spec.
  const [listed, wanted] = [status.machines?.length, hostsOf(args).length];
  return listed === undefined || listed === wanted ? undefined : `it lists ${listed} machines, not ${wanted}`;
}
