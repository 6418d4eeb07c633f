// The steps that change hosts, in the order that keeps the most of them in service.
import { listLostVolumes } from "../../../clients/kubernetes/nodes/workloads";
import type { Effect } from "../../../framework/effects";
import { ifKnown } from "../../../framework/unknown";
import { isListed } from "../addresses";
import { isMaster } from "../hosts";
import { findNodeByAddress } from "../members";
import type { ChangedHost, DeclaredHost, HostChanges, ReconfiguredHost } from "./changes";
import { mayAdoptNodes } from "./checks";
import { listConfigurationDrains, listConfigurationEffects, listRevertedFiles } from "./configuration";
import {
  forgetEffect,
  hostEffect,
  listEvictionsByStep,
  possibly,
  readdressEffect,
  relabelEffect,
  removalEffects,
  taintDrain,
  upgradeDrain,
} from "./effects";
import type { ObservedCluster, PoolDeployRequest } from "./input";
import { maintenanceEffects, resumeEffect } from "./maintenance";
import { planReconfiguration } from "./reconfigure";

export type HostStep =
  | { action: "maintain"; hosts: HostChanges["maintain"]; effects: Effect[] }
  | { action: "readdress" | "resume"; hosts: DeclaredHost[]; effects: Effect[] }
  | { action: "reconfigure"; hosts: ReconfiguredHost[]; effects: Effect[] }
  | { action: "forget" | "remove"; hosts: ChangedHost[]; effects: Effect[] }
  | { action: "relabel" | "join" | "taint" | "configure" | "upgrade"; hosts: DeclaredHost[]; effects: Effect[] };

/** Only SSH shows what a host holds, so this names the most that the preflight may find to be needed. */
function listJoinEffects(
  request: PoolDeployRequest,
  { address, node, isMember }: HostChanges["join"][number],
  cluster: ObservedCluster | undefined,
): Effect[] {
  const { args, mode, prior, adopting } = request;
  const [join, reset, adopt] = [
    hostEffect("join", address),
    hostEffect("reset", address),
    hostEffect("adopt", address),
  ];
  if (mode === "controller") return [join];
  if (isMember) {
    // A join that was cut short is finished if kubeadm had succeeded, and followed by an upgrade if the pool has moved on.
    if (node) return [possibly(reset), join, possibly(hostEffect("drain", address))];
    // A master that etcd still counts only has its kubelet restarted.
    const isCertain = cluster && !isMaster(args) && !prior?.unfinished && !adopting;
    return [isCertain ? reset : possibly(reset), join];
  }
  const resets = isListed(args.resetHosts, address) ? [possibly(reset)] : [];
  if (!mayAdoptNodes(request)) return [...resets, join];
  if (!cluster) return [...resets, possibly(adopt), possibly(join)];
  return [...resets, findNodeByAddress(address, cluster.nodes) ? adopt : join];
}

/** An operator runs no `setup`. A host may have run it in a join that was cut short, or for the pool that had it before. */
function asConfiguredAtJoin(
  request: PoolDeployRequest,
  { address, configuration, isMember }: HostChanges["join"][number],
  cluster: ObservedCluster | undefined,
): ChangedHost[] {
  if (!configuration || request.mode === "controller") return [];
  const mayBeAdopted = mayAdoptNodes(request) && (!cluster || findNodeByAddress(address, cluster.nodes) !== undefined);
  return [
    {
      address,
      configuration: { ...configuration, isUncertain: isMember || mayBeAdopted || configuration.isUncertain },
    },
  ];
}

export function planHostSteps(request: PoolDeployRequest, changes: HostChanges, cluster?: ObservedCluster): HostStep[] {
  const { forget, relabel, join, taint, configure, upgrade, remove } = changes;
  const evictions = listEvictionsByStep(changes, cluster?.workloads ?? { pods: [], jobs: [] });
  const volumes = cluster?.workloads ? listLostVolumes(cluster.workloads) : [];
  const restarts = upgrade.map(({ address, node }) => hostEffect("restart", address, node));
  const rollouts: HostStep[] = [
    {
      action: "upgrade",
      hosts: upgrade,
      effects: [...upgrade.map(upgradeDrain), ...evictions.upgrade, ...restarts, ...listConfigurationEffects(upgrade)],
    },
    {
      action: "configure",
      hosts: configure,
      effects: [...listConfigurationDrains(configure), ...evictions.configure, ...listConfigurationEffects(configure)],
    },
  ];
  const reconfiguration = planReconfiguration(request, changes, cluster?.stored);
  const reconfigure = (isEarly: boolean): HostStep[] =>
    reconfiguration?.isEarly === isEarly
      ? [
          {
            action: "reconfigure",
            hosts: reconfiguration.hosts,
            effects: [...reconfiguration.effects, ...evictions.reconfigure],
          },
        ]
      : [];
  // Relabelling uncordons a host, so one that is back from maintenance catches up first.
  const isCatchingUp = (host: ChangedHost): boolean =>
    [changes.resume, changes.reconfigure].every((hosts) => hosts.some(({ address }) => address === host.address));
  const relabelling = (hosts: DeclaredHost[]): HostStep => ({
    action: "relabel",
    hosts,
    effects: hosts.map(relabelEffect),
  });
  const steps: HostStep[] = [
    { action: "readdress", hosts: changes.readdress, effects: changes.readdress.map(readdressEffect) },
    { action: "forget", hosts: forget, effects: forget.map(forgetEffect) },
    { action: "resume", hosts: changes.resume, effects: changes.resume.map(resumeEffect) },
    relabelling(relabel.filter((host) => !isCatchingUp(host))),
    ...reconfigure(true),
    {
      action: "join",
      hosts: join,
      effects: [
        ...listConfigurationEffects(
          join.flatMap((host) => ifKnown(() => asConfiguredAtJoin(request, host, cluster)) ?? []),
        ),
        ...join.flatMap((host) => ifKnown(() => listJoinEffects(request, host, cluster)) ?? []),
      ],
    },
    {
      action: "maintain",
      hosts: changes.maintain,
      effects: [...changes.maintain.flatMap(maintenanceEffects), ...evictions.maintain],
    },
    {
      action: "taint",
      hosts: taint,
      effects: [...taint.map(taintDrain), ...evictions.taint, ...taint.map(relabelEffect)],
    },
    // A host that an earlier run has left out of service goes first.
    ...(configure[0]?.configuration?.isResumed ? rollouts.toReversed() : rollouts),
    ...reconfigure(false),
    relabelling(relabel.filter(isCatchingUp)),
    {
      action: "remove",
      hosts: remove,
      effects: [...remove.flatMap(removalEffects), ...evictions.remove, ...volumes, ...listRevertedFiles(remove)],
    },
  ];
  return steps.filter(({ action, hosts }) => hosts.length > 0 || action === "reconfigure");
}

/**
 * Any other effect is asserted by the step that finds it to be needed. A restored Node has a backup's revisions or none,
 * so only its host's files tell whether `reconfigure` has anything to do.
 */
export function listCertainEffects(steps: HostStep[]): Effect[] {
  return steps.flatMap(({ action, effects }) =>
    action === "reconfigure" ? [] : effects.filter(({ possible }) => !possible),
  );
}
