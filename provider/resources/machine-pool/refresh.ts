import type { Kube } from "../../clients/kubernetes/client";
import { isSilent } from "../../clients/kubernetes/nodes/node";
import { qualifiedName, SECRET } from "../../clients/kubernetes/objects";
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import type { Refreshed } from "../../framework/hooks";
import { addressOf } from "./addresses";
import { describeRestoredNodes } from "./backup/plan";
import type { PoolReadContext } from "./context";
import { listActiveMasters } from "./control-plane/expiry";
import { recordExpiries } from "./control-plane/renewal";
import { listPartsBehind, readRevisions, revisionsOn } from "./control-plane/stored-configuration";
import { recordEditedFiles } from "./edited-files";
import { listForeignTaints } from "./foreign-taints";
import { activeHosts, initializesCluster, isMaster, kubeconfigSecretOf } from "./hosts";
import { findHostsClusterUnlessGone, findNewRestore, listNodes } from "./hosts-cluster";
import { readFlagEdits } from "./kubelet-flags";
import { withSharedLogins } from "./logins";
import { refreshManifests } from "./manifests/refresh";
import { nodeOf, type Nodes, runningOn } from "./members";
import { membershipOn, readMembership, recordRunningSoftware } from "./membership";
import { poolOf } from "./node-labels";
import { type ChangedHost, compareWithNodes } from "./plan/changes";
import type { PoolMembership, PoolTypes } from "./schema";
import { sameSoftware, wantedSoftware } from "./software";
import { poolStatusOf } from "./status";
import { describeStray, isMemberNode } from "./strays";
import { refreshVirtualIP } from "./virtual-ip/refresh";

export async function refresh(context: PoolReadContext): Promise<Refreshed<PoolTypes>> {
  if (context.request.mode !== "direct") return {};
  const membership = readMembership(context.request);
  return withSharedLogins(context, membership, () => refreshHosts(context, membership));
}

async function refreshHosts(context: PoolReadContext, membership: PoolMembership): Promise<Refreshed<PoolTypes>> {
  const { args, store, object, privateState } = context.request;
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
  if (await findNewRestore(cluster)) return { gone: false, drift: describeRestoredNodes(args) };

  const nodes = await listNodes(cluster.kube);
  membership.cluster = cluster.record;
  recordRunningSoftware(args, membership, nodes);
  const needsPerson = [
    ...findUnmanaged(context, membership, nodes),
    ...(await recordEditedFlags(context, membership, nodes)),
  ];
  await recordEditedFiles(context, membership, nodes);
  for (const reason of needsPerson) context.log.warn(reason);
  const { maintain, resume, join, relabel, taint, upgrade, configure } = compareWithNodes(
    args,
    membership.hosts,
    nodes,
  );
  const describe = (what: string, hosts: ChangedHost[]): string | undefined =>
    hosts.length > 0 ? `The cluster ${what} ${listOf(hosts.map(({ address }) => address))}.` : undefined;
  const secret = { name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace };
  const lacksSecret = initializesCluster(args) && !privateState.selfHosted && !(await context.kube.get(SECRET, secret));
  const answering = activeHosts(args)
    .map(addressOf)
    .filter((address) => {
      const node = nodeOf(args, membership.hosts[address], nodes);
      return node && !isSilent(node);
    });
  const [virtualIP, applied] = initializesCluster(args)
    ? await Promise.all([refreshVirtualIP(context, membership, answering), refreshManifests(context, cluster.kube)])
    : [];
  const reasons = [
    describe("has no complete Node for", join),
    describe("has edited labels, annotations or taints on", [...relabel, ...taint]),
    describe("has other software or kubelet flags on", upgrade),
    describe("differs from maintenance on", [...maintain, ...resume]),
    describe("is not as setup.files and setup.configure say on", configure),
    describe(
      "has another kubeadm or kubelet configuration than",
      await findHostsBehind(context, cluster.kube, membership, nodes),
    ),
    describe("has no record of the present certificates on", await findUnrecordedCertificates(context, membership)),
    lacksSecret ? `The Secret ${secret.name} is gone.` : undefined,
    virtualIP?.drift,
    applied?.drift,
    unfinished,
    ...needsPerson,
  ];
  return {
    gone: false,
    drift: reasons.filter(Boolean).join(" ") || undefined,
    privateState: {
      ...privateState,
      foreignTaints: listForeignTaints(args, membership, nodes, privateState.foreignTaints),
      ledger: membership,
      keepalived: virtualIP?.keepalived,
      manifests: applied?.manifests,
    },
    status: poolStatusOf(
      args,
      membership,
      nodes,
      object?.status?.phase === "Failed" ? "Failed" : "Running",
      object?.status,
    ),
  };
}

async function findHostsBehind(
  { request: { args } }: PoolReadContext,
  kube: Kube,
  membership: PoolMembership,
  nodes: Nodes,
): Promise<ChangedHost[]> {
  const revisions = await readRevisions(kube);
  return activeHosts(args)
    .map((host) => ({ address: addressOf(host) }))
    .filter(({ address }) => {
      const node = nodeOf(args, membership.hosts[address], nodes);
      return node && revisions && listPartsBehind(revisionsOn(node), revisions, isMaster(args)).length > 0;
    });
}

/** Reads the masters' certificates. `compute-fleet status` goes by the pool's object, which only a deployment writes. */
async function findUnrecordedCertificates(
  context: PoolReadContext,
  membership: PoolMembership,
): Promise<ChangedHost[]> {
  const { args, object } = context.request;
  const masters = listActiveMasters(args, membership);
  await recordExpiries(context, membership, masters);
  const recorded = membershipOn(object)?.hosts;
  return masters
    .filter((address) => recorded?.[address]?.certificateExpiry !== membership.hosts[address]?.certificateExpiry)
    .map((address) => ({ address }));
}

/** Hosts that are off, and Nodes that are no host's. No deployment puts these right. */
function findUnmanaged({ request: { args } }: PoolReadContext, membership: PoolMembership, nodes: Nodes): string[] {
  const silent = activeHosts(args)
    .map(addressOf)
    .filter((address) => {
      const node = nodeOf(args, membership.hosts[address], nodes);
      return node && isSilent(node);
    });
  const strays = [...nodes.values()].filter(
    (node) => poolOf(node) === qualifiedName(args.metadata) && !isMemberNode(membership, node),
  );
  return [
    ...(silent.length > 0
      ? [`The kubelet has stopped reporting on ${listOf(silent)}. Start it, or list it in maintenance or skipHosts.`]
      : []),
    ...strays.map((node) => `${describeStray(node).replace(/^t/, "T")}.`),
  ];
}

/** Marks the members on which the next deployment restores the program's flags. Returns what it would leave alone. */
async function recordEditedFlags(
  context: PoolReadContext,
  membership: PoolMembership,
  nodes: Nodes,
): Promise<string[]> {
  const { args } = context.request;
  const current = activeHosts(args).filter((host) => {
    const node = nodeOf(args, membership.hosts[addressOf(host)], nodes);
    const running = runningOn(node);
    return node && running && !isSilent(node) && sameSoftware(running, wantedSoftware(args, host));
  });
  const unasked = new Map<string, FleetError>();
  const added = new Map<string, string[]>();
  for (const [address, edits] of await readFlagEdits(context, membership, current)) {
    const member = membership.hosts[address];
    if (edits instanceof FleetError) unasked.set(address, edits);
    else if (member) {
      member.editedFlags = edits.changed.length > 0 ? edits.changed : undefined;
      if (edits.added.length > 0) added.set(address, edits.added);
    }
  }
  const [cause] = unasked.values();
  if (cause)
    context.log.warn(`Not checked: the kubelet's flags on ${listOf([...unasked.keys()].sort())}. ${cause.message}`);
  if (added.size === 0) return [];
  const flags = listOf([...new Set([...added.values()].flat())].map((name) => `--${name}`));
  return [
    `The kubelet has ${flags} on ${listOf([...added.keys()].sort())}, which the program does not set. Add that to setup.kubeletArgs, or remove it there.`,
  ];
}
