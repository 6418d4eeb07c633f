// Deleting a pool, and releasing one.
import type { Kube } from "../../clients/kubernetes/client";
import { hasStatus } from "../../clients/kubernetes/errors";
import { connectBySecret } from "../../clients/kubernetes/nodes/cluster-secret";
import { revokeTokens } from "../../clients/kubernetes/nodes/tokens";
import { listEvictions, listLostVolumes, type Workloads } from "../../clients/kubernetes/nodes/workloads";
import { FleetError } from "../../common/errors";
import { withRollback } from "../../common/rollback";
import { listOf } from "../../common/text";
import { type Diagnostic, error, runChecks } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { Action, ApplyContext, DeleteRequest, Plan, ReadContext } from "../../framework/hooks";
import { rethrowUnlessDeleteUnreachable } from "../../framework/stores/clusters";
import { ifKnown } from "../../framework/unknown";
import { addressOf, isListed } from "./addresses";
import { configurationOn } from "./configuration-record";
import { findDroppedFiles } from "./host-configuration";
import { withdrawKubeconfig } from "./control-plane/kubeconfig-secret";
import { hostsOf, initializesCluster, isMaster, isSelfHosted, kubeconfigSecretOf, listMaintenance } from "./hosts";
import { findHostsCluster, findHostsClusterUnlessGone, KubeconfigInSecret, listNodes } from "./hosts-cluster";
import { findNodeByAddress, nodeOf, type Nodes } from "./members";
import { readMembership, saveMembership, withLeavingHosts } from "./membership";
import { observeWorkloadsOn } from "./observe";
import { HOSTS_AT_ONCE, type PoolOperation, withPoolOperation } from "./operation";
import { addressesIn, type ChangedHost } from "./plan/changes";
import { listRevertedFiles } from "./plan/configuration";
import { checkNoneAwaited, checkNoneMoving, listTakenHosts } from "./plan/delete-moves";
import { settleMoves } from "./plan/departures";
import { CLUSTER, ETCD_MEMBER, forgetEffect, hostEffect, moveEffect, removalEffects } from "./plan/effects";
import { preflight } from "./preflight";
import type { PoolMembership, PoolTypes } from "./schema";
import { writePoolStatus } from "./steps/change-hosts";
import { tokenHolder } from "./steps/join";
import { releaseNames } from "./steps/names";
import { forgetHosts, removeHosts, resetHosts } from "./steps/remove";

type Request = DeleteRequest<PoolTypes>;

export interface ObservedDelete {
  membership: PoolMembership;
  /** Absent if the hosts' cluster ends with the pool, or is given up by `deleteUnreachable`. */
  nodes?: Nodes;
  workloads?: Workloads;
  notChecked?: string;
}

export type DeleteStep = { effects?: Effect[] } & (
  | { action: "removeHosts"; forget: string[]; remove: string[] }
  /** For hosts that have no cluster to be drained from. */
  | { action: "resetHosts"; addresses: string[] }
  | { action: "withdrawKubeconfig" }
  | { action: "deleteObject" }
);

/** The pool's hosts, and among them those that `forgetHosts` spares. */
function listHosts(
  request: Request,
  membership: PoolMembership,
  nodes?: Nodes,
): Record<"forget" | "remove", ChangedHost[]> {
  const { args, mode, successor = args } = request;
  const addresses = mode === "direct" ? Object.keys(membership.hosts) : hostsOf(args).map(addressOf);
  const files = mode === "direct" ? ifKnown(() => args.setup?.files?.map(({ path }) => [path, ""] as const)) : [];
  const declared = { files: Object.fromEntries(files ?? []) };
  const taken = listTakenHosts(request);
  const hosts = addresses
    .filter((address) => !taken.has(address))
    .map((address) => {
      const node =
        nodes &&
        (mode === "direct" ? nodeOf(args, membership.hosts[address], nodes) : findNodeByAddress(address, nodes));
      return {
        address,
        node: node?.metadata.name,
        configuration: findDroppedFiles(node ? configurationOn(node) : declared),
      };
    });
  const isForgotten = ({ address }: ChangedHost): boolean =>
    ifKnown(() => isListed(successor.forgetHosts, address)) === true;
  return { forget: hosts.filter(isForgotten), remove: hosts.filter((host) => !isForgotten(host)) };
}

/** Either switch lets a delete evict pods that nothing makes again. */
function allowsPodLoss({ args, successor = args }: Request): boolean {
  return successor.allowPodLoss === true || successor.onDelete === "delete";
}

async function observeDelete(context: ReadContext<Request>): Promise<ObservedDelete> {
  const { request } = context;
  const membership = readMembership(request);
  const candidates = withLeavingHosts(membership);
  const { forget, remove } = listHosts(request, candidates);
  const needsCluster = remove.length > 0 || (request.mode === "direct" && forget.length > 0);
  if (request.store !== "cluster" || initializesCluster(request.args) || !needsCluster) return { membership };

  const observed: ObservedDelete = { membership };
  try {
    const kube =
      request.mode === "direct"
        ? (await findHostsClusterUnlessGone(context, candidates))?.kube
        : await findOperatorsCluster(context);
    if (!kube) return observed;
    observed.nodes = await listNodes(kube);
    observed.membership = settleMoves(request.args, membership, [], observed.nodes);
    const names = listHosts(request, observed.membership, observed.nodes).remove.flatMap(({ node }) => node ?? []);
    observed.workloads = await observeWorkloadsOn(kube, { drained: names, leaving: names }, allowsPodLoss(request));
  } catch (cause) {
    if (!hasStatus(cause, 403)) throw cause;
    observed.notChecked = cause.message;
  }
  return observed;
}

/** The cluster into which an operator has joined the hosts, unless it is given up. */
async function findOperatorsCluster(context: ReadContext<Request>): Promise<Kube | undefined> {
  const { args, successor = args } = context.request;
  const name = kubeconfigSecretOf(args);
  if (!name) return context.kube;
  if (context.stage === "preview") throw new KubeconfigInSecret();
  try {
    const kube = (await connectBySecret(context, { name, namespace: args.metadata.namespace })) ?? context.kube;
    await kube.clusterId();
    return kube;
  } catch (cause) {
    if (!(cause instanceof FleetError)) throw cause;
    // The delete itself needs no way to that cluster.
    if (successor.onDelete === "delete") context.log.warn(`Whether it is in use cannot be told. ${cause.message}`);
    else rethrowUnlessDeleteUnreachable(cause, args, context.log);
    return undefined;
  }
}

function* checkNoneSkipped({ args, successor = args }: Request, addresses: string[]): Iterable<Diagnostic> {
  const lists = { skipHosts: successor.skipHosts, maintenance: listMaintenance(successor) };
  for (const [name, list] of Object.entries(lists)) {
    const spared = addresses.filter((address) => isListed(list, address) && !isListed(successor.forgetHosts, address));
    if (spared.length === 0) continue;
    yield error(
      [name],
      `${name} has ${listOf(spared)}, which a delete would have to reset. Take it off that list, or move it to forgetHosts, and run "pulumi up".`,
    );
  }
}

function listControlPlaneEffects(
  { args, privateState }: Request,
  membership: PoolMembership,
  hosts: ChangedHost[],
): Effect[] {
  if (!isMaster(args)) return [];
  if (!initializesCluster(args))
    return hosts.map(({ address }) => ({ verb: "delete", target: { kind: ETCD_MEMBER, name: address } }));
  const exists = privateState.kubeconfigExpiry !== undefined || membership.cluster !== undefined;
  return exists ? [{ verb: "delete", target: { kind: CLUSTER, name: args.spec.clusterName ?? "" } }] : [];
}

export function planDelete(request: Request, observed: ObservedDelete | undefined): Plan<DeleteStep> {
  const { args, mode, store, privateState } = request;
  // `deleteUnreachable` has given up the cluster that held the pool, and with it the logins in its Secrets.
  if (observed && store === "none" && !(privateState.selfHosted ?? isSelfHosted(args))) return { steps: [] };

  const membership = observed?.membership ?? readMembership(request);
  const { forget, remove } = listHosts(request, membership, observed?.nodes);
  const { workloads, notChecked } = observed ?? {};
  const drains =
    mode === "controller" ||
    (!initializesCluster(args) && (!observed || observed.nodes !== undefined || notChecked !== undefined));
  const moved = [...listTakenHosts(request)].filter((address) => address in membership.hosts);
  const effects = [
    ...moved.map((address) => moveEffect(address, "to another pool")),
    ...forget.map(forgetEffect),
    ...(drains ? remove.flatMap(removalEffects) : remove.map(({ address }) => hostEffect("reset", address))),
    ...listRevertedFiles(remove),
    ...(workloads ? [...listEvictions(workloads), ...listLostVolumes(workloads)] : []),
    ...listControlPlaneEffects(request, membership, [...forget, ...remove]),
  ];
  const unchecked = { notChecked: notChecked ? [notChecked] : [] };
  if (mode === "controller") return { steps: [{ action: "deleteObject", effects }], ...unchecked };

  const steps: DeleteStep[] = [
    drains
      ? { action: "removeHosts", forget: addressesIn(forget), remove: addressesIn(remove), effects }
      : { action: "resetHosts", addresses: addressesIn(remove), effects },
  ];
  if (initializesCluster(args) && store === "cluster" && !privateState.selfHosted)
    steps.push({ action: "withdrawKubeconfig" });
  steps.push({ action: "deleteObject" });
  // The guards would only add advice on how to delete what must stay.
  const refusals = [
    ...runChecks([checkNoneMoving], request, membership),
    ...runChecks([checkNoneAwaited], request, addressesIn(remove.filter(({ node }) => node))),
  ];
  if (refusals.length > 0) return { steps: [], diagnostics: refusals };
  const diagnostics = runChecks([checkNoneSkipped], request, addressesIn([...forget, ...remove]));
  return { steps, diagnostics, ...unchecked };
}

function applyDelete(
  steps: DeleteStep[],
  context: ApplyContext<PoolTypes, Request>,
  observed: ObservedDelete,
): Promise<void> {
  const { args, successor = args } = context.request;
  return withPoolOperation(context, observed.membership, async (given) => {
    const operation = {
      ...given,
      args: {
        ...args,
        forgetHosts: successor.forgetHosts,
        maintenance: successor.maintenance,
        allowPodLoss: allowsPodLoss(context.request),
      },
    };
    for (const step of steps) {
      switch (step.action) {
        case "removeHosts":
          await emptyPool(operation, step);
          break;
        case "resetHosts":
          await preflight(operation, { remove: step.addresses }, { nodes: new Map() });
          await resetHosts(operation, step.addresses);
          break;
        case "withdrawKubeconfig":
          await withdrawKubeconfig(operation);
          break;
        case "deleteObject":
          await context.object.delete();
      }
    }
  });
}

async function emptyPool(
  given: PoolOperation,
  { forget, remove }: { forget: string[]; remove: string[] },
): Promise<void> {
  const { context, args, membership } = given;
  const { kube } = await findHostsCluster(context, membership);
  const operation = { ...given, kube };
  await preflight(operation, { remove }, { nodes: new Map() });
  await writePoolStatus(operation, await listNodes(kube), "Terminating");
  await revokeTokens(kube, tokenHolder(args));
  const takeHostsOut = async (): Promise<void> => {
    await forgetHosts(operation, forget);
    await removeHosts(operation, remove, isMaster(args) ? 1 : HOSTS_AT_ONCE);
  };
  const save = (): Promise<void> => saveMembership(context, membership);
  await withRollback(takeHostsOut, save, context.log);
  await save();
  await releaseNames(operation, new Map());
}

export const deletePool: Action<PoolTypes, Request, ObservedDelete, DeleteStep> = {
  observe: observeDelete,
  plan: planDelete,
  apply: applyDelete,
};

/** A released pool keeps its hosts, so the pool that replaces it cannot have them. */
function* checkSuccessorHasOtherHosts({ successor }: Request, kept: string[]): Iterable<Diagnostic> {
  if (!successor || successor.cluster?.renderYamlToDirectory) return;
  const shared = hostsOf(successor)
    .map(addressOf)
    .filter((address) => kept.includes(address));
  if (shared.length === 0) return;
  yield error(
    ["onDelete"],
    `onDelete is "release", so the pool that is replaced keeps ${listOf(shared)}, which spec.pool lists. List other hosts, or remove onDelete.`,
  );
}

export const releasePool: Action<PoolTypes, Request> = {
  observe: () => Promise.resolve({}),
  plan(request) {
    const { forget, remove } = listHosts(request, readMembership(request));
    const kept = [...forget, ...remove].map(({ address }) => address);
    return {
      steps: [{ action: "disownObject", effects: kept.map((address) => hostEffect("release", address)) }],
      diagnostics: runChecks([checkSuccessorHasOtherHosts], request, kept),
    };
  },
  apply: (_steps, { object }) => object.disown(),
};
