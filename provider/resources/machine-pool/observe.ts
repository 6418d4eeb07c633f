// What a create or an update reads before it is planned.
import { existsSync } from "node:fs";
import type { Kube } from "../../clients/kubernetes/client";
import { hasStatus, ignoring, Unreachable } from "../../clients/kubernetes/errors";
import { findClusterConfiguration, readServerVersion } from "../../clients/kubernetes/nodes/control-plane";
import { discover } from "../../clients/kubernetes/nodes/discovery";
import { observePods, observeVolumes, type Workloads } from "../../clients/kubernetes/nodes/workloads";
import { qualifiedName } from "../../clients/kubernetes/objects";
import { FleetError } from "../../common/errors";
import { expandHome } from "../../common/text";
import { throwErrors } from "../../framework/diagnostics";
import type { ReadContext } from "../../framework/hooks";
import { isUnreachableOrForbidden } from "../../framework/stores/clusters";
import { ifKnown, isUnknownValue } from "../../framework/unknown";
import { addressOf } from "./addresses";
import { observeBackup } from "./backup/observe";
import { readClusterSettings } from "./cluster-settings";
import { readControlPlaneVersion } from "./control-plane/configuration";
import { isDueForRenewal, listMastersDue } from "./control-plane/expiry";
import { keepAppliedSettings, observeConfiguration } from "./control-plane/stored-configuration";
import { activeHosts, hostsOf, initializesCluster, isMaster, restoresCluster } from "./hosts";
import {
  findHostsCluster,
  findNewRestore,
  listNodes,
  mayHaveKubeconfigSecret,
  UnknownClusterName,
} from "./hosts-cluster";
import { observeManifests } from "./manifests/observe";
import type { Nodes } from "./members";
import { readMembership } from "./membership";
import { poolOf } from "./node-labels";
import { followNewAddresses } from "./observe-addresses";
import { listOtherPools, observeMoves } from "./observe-moves";
import { withPoolOperation } from "./operation";
import { listDrainedNodes } from "./plan/changes";
import { findHostChanges, type ObservedCluster, type ObservedPool, type PoolDeployRequest } from "./plan/input";
import { checkVersionSkew } from "./plan/versions";
import { preflight } from "./preflight";
import type { PoolMembership } from "./schema";
import { keepLogins } from "./ssh-connections";

type Context = ReadContext<PoolDeployRequest>;
type ClusterObservation = Pick<
  ObservedPool,
  | "cluster"
  | "hasRestoredNodes"
  | "manifests"
  | "moves"
  | "unknownClusterName"
  | "nodesNotChecked"
  | "workloadsNotChecked"
>;

export async function observeDeploy(context: Context): Promise<ObservedPool> {
  const { request, stage } = context;
  const { args, mode, store, privateState } = request;
  // Until the old pool of a replacement is deleted, the object under this name is still that pool's.
  const isOldObject = request.replaces && stage !== "deployment" && !request.adopting;
  const membership = readMembership(isOldObject ? { ...request, object: undefined } : request);
  // The state of a deployment that is refused has the new `credentials` beside the old hosts.
  if (stage === "deployment" && mode === "direct") keepLogins(context, membership);
  if (stage === "deployment") keepAppliedSettings(context);
  const mastersDue = ifKnown(() => listMastersDue(args, membership, privateState.kubeconfigExpiry)) ?? [];
  const isDue = mastersDue.length > 0 || ifKnown(() => isDueForRenewal(args, privateState.kubeconfigExpiry));
  const folder = ifKnown(() => args.install?.folder);
  const observed: ObservedPool = {
    stage,
    membership,
    otherPools: [],
    renewal: isDue && mode === "direct" ? { masters: mastersDue } : undefined,
    lacksInstallFolder: mode === "direct" && folder !== undefined && !existsSync(expandHome(folder)),
  };
  if (mode === "direct" && ifKnown(() => restoresCluster(args, request.prior))) {
    observed.backup = await observeBackup(context, membership);
  }
  if (store === "cluster") {
    const observing =
      mode === "direct" ? observeOwnHosts(context, membership) : observeOperatorsHosts(context, membership);
    Object.assign(observed, await observing.catch((error: unknown) => explainUnobserved(error, context, isDue)));
    // The other pools are needed to check an added host, and for the control plane's version without the Nodes.
    const addsHost = ifKnown(() => hostsOf(args).some((host) => !(addressOf(host) in membership.hosts)));
    if (addsHost || observed.nodesNotChecked) observed.otherPools = await listOtherPools(context);
  }
  observed.moves ??= await observeMoves(context, membership);
  observed.membership = observed.moves.membership;
  if (stage === "beforeDelete" && mode === "direct") observed.preflightFailure = await tryOutHosts(context, observed);
  return observed;
}

/** A preview goes on without the hosts' cluster. So does a deployment that may first have to renew its certificates. */
function explainUnobserved(error: unknown, { stage }: Context, willRenew = false): ClusterObservation {
  if (willRenew && error instanceof Unreachable) return { nodesNotChecked: error.message };
  if (stage !== "preview") throw error;
  if (error instanceof UnknownClusterName) return { unknownClusterName: error.message };
  if (isUnreachableOrForbidden(error)) return { nodesNotChecked: error.message };
  if (isUnknownValue(error)) return {};
  throw error;
}

async function observeOwnHosts(context: Context, membership: PoolMembership): Promise<ClusterObservation> {
  if (initializesCluster(context.request.args) && !context.secrets.kubeconfig) return {};
  if (restoresCluster(context.request.args, context.request.prior)) return {};
  const cluster = await findHostsCluster(context, membership);
  const { kube } = cluster;
  if (!isMaster(context.request.args) && (await findNewRestore(cluster))) return { hasRestoredNodes: true };
  const observed = await observeHostsCluster(context, kube, membership);
  return initializesCluster(context.request.args)
    ? { ...observed, manifests: await observeManifests(context, kube) }
    : observed;
}

/** The operator's cluster is asked only about the pods and volumes that a change puts at stake. */
async function observeOperatorsHosts(context: Context, membership: PoolMembership): Promise<ClusterObservation> {
  const { taint, upgrade, remove } = findHostChanges(context.request, membership);
  if (taint.length + upgrade.length + remove.length === 0) return {};
  const { cluster } = membership;
  const isHere = cluster ? cluster.id === (await context.kube.clusterId()) : !(await mayHaveKubeconfigSecret(context));
  if (!isHere) return { workloadsNotChecked: "The Nodes may be in another cluster." };
  return observeHostsCluster(context, context.kube, membership);
}

export async function observeHostsCluster(
  context: Context,
  kube: Kube,
  membership: PoolMembership,
): Promise<ClusterObservation & { cluster: ObservedCluster }> {
  const { request, stage } = context;
  const { args } = request;
  const nodes = withoutReplacedPool(context, await listNodes(kube));
  const planned = await observeMoves(context, membership, { nodes, clusterId: await kube.clusterId() });
  const moves = { ...planned, membership: await followNewAddresses(context, planned.membership, nodes) };
  const stored = request.mode === "direct" ? await observeConfiguration(context, kube) : undefined;
  const changes = findHostChanges(request, moves.membership, { nodes, stored });
  const configuration = stored?.cluster ?? (isMaster(args) ? await findClusterConfiguration(kube) : undefined);
  const configured = isMaster(args) ? configuration?.kubernetesVersion : undefined;
  const version = typeof configured === "string" ? configured : await readServerVersion(kube);
  const names = listDrainedNodes(changes);
  try {
    const workloads = await observeWorkloadsOn(kube, names, ifKnown(() => args.allowPodLoss) === true);
    return { moves, cluster: { nodes, version, configuration, stored, workloads } };
  } catch (error) {
    if (stage !== "preview" || !hasStatus(error, 403)) throw error;
    return { moves, cluster: { nodes, version, configuration, stored }, workloadsNotChecked: error.message };
  }
}

/** Where pods may be lost anyway, a role that cannot list them does not stop the change. */
export async function observeWorkloadsOn(
  kube: Kube,
  { drained, leaving }: { drained: string[]; leaving: string[] },
  allowPodLoss: boolean,
): Promise<Workloads> {
  const [pods, volumes] = await Promise.all([
    observePods(kube, drained).catch(ignoring(...(allowPodLoss ? [403] : []))),
    observeVolumes(kube, leaving),
  ]);
  return { pods: [], jobs: [], ...pods, ...volumes };
}

/** The pool that a replacement deletes first, while it still exists. */
function findReplacedPool({ request, stage }: Context): PoolDeployRequest["replaces"] {
  return stage === "deployment" || request.args.onDelete === "release" ? undefined : request.replaces;
}

function withoutReplacedPool(context: Context, nodes: Nodes): Nodes {
  const replaced = findReplacedPool(context);
  if (!replaced) return nodes;
  return new Map([...nodes].filter(([, node]) => poolOf(node) !== qualifiedName(replaced.args.metadata)));
}

/** Logs in to the hosts of a replacement and runs the preflight, as if the old pool had given them up. */
async function tryOutHosts(context: Context, { membership, cluster }: ObservedPool): Promise<string | undefined> {
  const { args } = context.request;
  const replaced = findReplacedPool(context);
  const former = replaced?.mode === "direct" ? replaced.privateState.ledger : undefined;
  // What an operator leaves on a host cannot be known.
  const operators = replaced?.mode === "controller" ? hostsOf(replaced.args).map(addressOf) : [];
  const join = activeHosts(args).filter(
    (host) => !operators.includes(addressOf(host)) && !membership.hosts[addressOf(host)]?.from,
  );
  if (activeHosts(args).length === 0) return undefined;
  try {
    const kube = cluster && (await findHostsCluster(context, membership)).kube;
    const found = kube && (await discover(kube));
    if (kube)
      throwErrors(
        checkVersionSkew(
          args,
          await (isMaster(args) ? readControlPlaneVersion : readServerVersion)(kube),
          true,
          cluster.nodes.values(),
          cluster.configuration,
        ),
      );
    const caCertHashes = [...(found?.caCertHashes ?? []), ...(former?.cluster?.authorities ?? [])];
    const settings = kube && (await readClusterSettings(kube, args));
    const input = { nodes: cluster?.nodes ?? new Map(), settings, discovery: found && { ...found, caCertHashes } };
    // The old pool's claim on a host counts as this pool's, since that host is about to be reset.
    const asIfReset = { claim: former?.claim ?? membership.claim, hosts: {} };
    await withPoolOperation(context, asIfReset, (operation) => preflight(operation, { join }, input));
    return undefined;
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    return error.message;
  }
}
