import { SECRET } from "../../clients/kubernetes/objects";
import { listOf } from "../../common/text";
import type { Refreshed } from "../../framework/hooks";
import type { PoolReadContext } from "./context";
import { initializesCluster, kubeconfigSecretOf } from "./hosts";
import { findHostsClusterUnlessGone, listNodes } from "./hosts-cluster";
import { readMembership, recordRunningSoftware } from "./membership";
import { type ChangedHost, compareWithNodes } from "./plan/changes";
import type { PoolTypes } from "./schema";
import { poolStatusOf } from "./status";

export async function refresh(context: PoolReadContext): Promise<Refreshed<PoolTypes>> {
  const { args, mode, store, object, privateState } = context.request;
  if (mode !== "direct") return {};
  const membership = readMembership(context.request);
  const unfinished = object && object.status?.phase !== "Running" ? "An operation on it did not finish." : undefined;
  if (Object.keys(membership.hosts).length === 0) {
    return { drift: unfinished, privateState: privateState.ledger && { ...privateState, ledger: membership } };
  }
  // The hosts outlive the CR, and the state is then all that knows them.
  if (initializesCluster(args) && !context.secrets.kubeconfig) return { gone: false };
  // `deleteUnreachable` has given up the cluster that held the pool.
  if (store === "none") return {};
  const cluster = await findHostsClusterUnlessGone(context, membership);
  if (!cluster) return { gone: false };

  const nodes = await listNodes(cluster.kube);
  membership.cluster = cluster.record;
  recordRunningSoftware(args, membership, nodes);
  const { join, relabel, taint, upgrade } = compareWithNodes(args, membership.hosts, nodes);
  const describe = (what: string, hosts: ChangedHost[]): string | undefined =>
    hosts.length > 0 ? `The cluster ${what} ${listOf(hosts.map(({ address }) => address))}.` : undefined;
  const secret = { name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace };
  const lacksSecret = initializesCluster(args) && !privateState.selfHosted && !(await context.kube.get(SECRET, secret));
  const reasons = [
    describe("has no complete Node for", join),
    describe("has edited labels, annotations or taints on", [...relabel, ...taint]),
    describe("has other software on", upgrade),
    lacksSecret ? `The Secret ${secret.name} is gone.` : undefined,
    unfinished,
  ];
  return {
    gone: false,
    drift: reasons.filter(Boolean).join(" ") || undefined,
    privateState: { ...privateState, ledger: membership },
    status: poolStatusOf(
      args,
      membership,
      nodes,
      object?.status?.phase === "Failed" ? "Failed" : "Running",
      object?.status,
    ),
  };
}
