// The step that changes kubeadm's configuration: what it does to hosts, when it runs, and what is said of it.
import { isMasterNode } from "../../../clients/kubernetes/nodes/node";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import type { JsonObject } from "../../../common/json";
import { listOf } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import { ifKnown } from "../../../framework/unknown";
import { addressOf } from "../addresses";
import { compareSettings, type SettingsChange, findSettingsChange } from "../control-plane/edits";
import { isKubeletPart, listDeclaredSettings, nameOf, type Part, partOf, PARTS } from "../control-plane/settings";
import { listPartsBehind, type StoredConfiguration } from "../control-plane/stored-configuration";
import { activeHosts, initializesCluster, isMaster } from "../hosts";
import { endpointOf } from "../kubeadm";
import { poolOf } from "../node-labels";
import type { PoolArgs } from "../schema";
import type { DeclaredHost, HostChanges, ReconfiguredHost } from "./changes";
import { hostEffect } from "./effects";
import type { ObservedCluster, PlanInput, PoolDeployRequest } from "./input";

type Input = Pick<PlanInput, "args" | "request" | "observed">;

const TARGETS: Record<Part, string> = {
  certSANs: "API server certificate",
  apiServer: "API server",
  controllerManager: "controller manager",
  scheduler: "scheduler",
  kubelet: "kubelet",
  kubeletResources: "kubelet",
};

const KUBELET_PATH = ["kubeadm", "kubeletConfiguration"];
const DRAIN_CAUSE = { path: KUBELET_PATH, message: "the kubelet's configuration changes which pods fit" };

function listEffects({ address, node, parts, uncertain }: ReconfiguredHost): Effect[] {
  return parts.flatMap((part): Effect[] => {
    const possible = uncertain.includes(part) || undefined;
    const target = { kind: TARGETS[part], name: address };
    const drain = { ...hostEffect("drain", address, node), possible, cause: DRAIN_CAUSE };
    return [
      ...(part === "kubeletResources" ? [drain] : []),
      { verb: part === "certSANs" ? "update" : "restart", target, possible },
    ];
  });
}

export interface Reconfiguration {
  hosts: ReconfiguredHost[];
  effects: Effect[];
  /** It comes before joins and upgrades, which then start from the new configuration. */
  isEarly: boolean;
}

/** An edit waits for the other steps if they bring a master to try it on, or files that it may name. */
function comesEarly({ reconfigure, join, upgrade, configure }: HostChanges, { edits }: SettingsChange): boolean {
  const bringsFiles = [...upgrade, ...configure].some(({ configuration }) => configuration);
  return edits.length > 0 && reconfigure.length > 0 && !bringsFiles && !join.some(({ isMember }) => isMember);
}

/** The ClusterConfiguration that an upgrade will start from. */
export function findConfigurationAtUpgrade(
  args: PoolArgs,
  changes: HostChanges,
  cluster: ObservedCluster | undefined,
): JsonObject | undefined {
  const change = cluster?.stored && findSettingsChange(args, cluster.stored);
  return change && comesEarly(changes, change) ? change.wanted.cluster : cluster?.configuration;
}

/**
 * kubeadm gives the stored configuration to the hosts that it joins or upgrades before the step, so these may lack the
 * edits and nothing else. A host whose join was cut short may have any earlier configuration.
 */
function listLateHosts(args: PoolArgs, changes: HostChanges, change: SettingsChange): ReconfiguredHost[] {
  const edited = change.edits.map(partOf);
  const revised = listPartsBehind({}, change.revisions, isMaster(args));
  const hosts = new Map(changes.reconfigure.map((host) => [host.address, host]));
  const add = (host: DeclaredHost, more: Part[]): void => {
    const { parts: own = [], uncertain = [] } = hosts.get(host.address) ?? {};
    const parts = PARTS.filter((part) => own.includes(part) || more.includes(part));
    const isCertain = (part: Part): boolean => own.includes(part) && !uncertain.includes(part) && edited.includes(part);
    if (parts.length > 0)
      hosts.set(host.address, { ...host, parts, uncertain: parts.filter((part) => !isCertain(part)) });
  };
  for (const host of changes.upgrade) add(host, edited);
  for (const host of changes.join) add(host, host.isMember ? revised : edited);
  return [...hosts.values()];
}

/** The step, if there is one. It has no hosts where only the record in `kubeadm-config` is to be written. */
export function planReconfiguration(
  { args, adopting }: PoolDeployRequest,
  changes: HostChanges,
  stored: StoredConfiguration | undefined,
): Reconfiguration | undefined {
  const change = stored && ifKnown(() => findSettingsChange(args, stored));
  const hasEdits = Boolean(change?.edits.length);
  const isEarly = change !== undefined && comesEarly(changes, change);
  const hosts = !change || isEarly || adopting ? changes.reconfigure : listLateHosts(args, changes, change);

  const needsRecord = change && initializesCluster(args) && (hasEdits || !stored.isRecorded);
  if (hosts.length === 0 && !needsRecord) return undefined;
  const configMaps = (change?.effective ?? []).map((part): Effect => {
    const name = `kube-system/${isKubeletPart(part) ? "kubelet" : "kubeadm"}-config`;
    return { verb: "update", target: { kind: "ConfigMap", name } };
  });
  return { hosts, effects: [...hosts.flatMap(listEffects), ...configMaps], isEarly };
}

/**
 * What the program's pool of masters is about to change. A preview sees the cluster before that, and this pool's
 * deployment may come after it.
 */
export function listComingEffects({ args, request, observed, membership }: PlanInput): Effect[] {
  const stored = observed.cluster?.stored;
  if (observed.stage !== "preview" || !stored?.applied || request.adopting || initializesCluster(args)) return [];
  const runsCluster = (other: PoolArgs): boolean =>
    initializesCluster(other) &&
    other.spec.clusterName === stored.cluster.clusterName &&
    endpointOf(other) === stored.cluster.controlPlaneEndpoint;
  const owner = request.program.anywhere<PoolArgs>("MachinePool").find((other) => ifKnown(() => runsCluster(other)));
  const edited = owner ? compareSettings(stored.applied, listDeclaredSettings(owner)).map(partOf) : [];
  const parts = PARTS.filter((part) => edited.includes(part) && (isMaster(args) || isKubeletPart(part)));
  return activeHosts(args).flatMap((host) => {
    const address = addressOf(host);
    const member = membership.hosts[address];
    return member?.software ? listEffects({ address, host, node: member.node, parts, uncertain: parts }) : [];
  });
}

/** A new master starts with the stored flags, and is given none of the files that have left the program. */
export function* checkJoinHasFiles({ args, observed, changes }: PlanInput): Iterable<Diagnostic> {
  const stored = observed.cluster?.stored;
  if (!stored || !isMaster(args) || changes.join.length === 0) return;
  const dropped = new Set(
    [...changes.configure, ...changes.upgrade].flatMap(({ configuration }) => configuration?.dropped ?? []),
  );
  const configured = JSON.stringify(stored.cluster);
  const needed = [...dropped].filter((path) => configured.includes(JSON.stringify(path)));
  if (needed.length === 0) return;
  yield error(
    ["setup", "files"],
    `setup.files drops ${listOf(needed)}, which the control plane's present flags name, and ${listOf(changes.join.map(({ address }) => address))} ` +
      "would join with those flags. Keep the file in this deployment, and drop it in the next.",
  );
}

/** Refuses to adopt a cluster whose configuration the program would change. */
export function* checkAdoptedConfiguration(
  args: PoolArgs,
  stored: StoredConfiguration | undefined,
): Iterable<Diagnostic> {
  const change = stored && findSettingsChange(args, stored);
  const edits = change?.edits.filter((edit) => change.effective.includes(partOf(edit))) ?? [];
  if (edits.length === 0) return;
  yield error(
    ["kubeadm"],
    `Adopting it would change ${listOf(edits.map(nameOf))} in the cluster. Adopt it as it is, and edit it afterwards.`,
  );
}

function* warnOfOtherNodes({ args, observed }: Input, parts: Part[]): Iterable<Diagnostic> {
  const others = [...(observed.cluster?.nodes.values() ?? [])].filter(
    (node) =>
      poolOf(node) !== qualifiedName(args.metadata) && parts.some((part) => isKubeletPart(part) || isMasterNode(node)),
  );
  const pools = [...new Set(others.flatMap((node) => poolOf(node) ?? []))].sort();
  const poolless = others.filter((node) => !poolOf(node)).map(({ metadata }) => metadata.name);
  if (pools.length > 0) {
    yield warning(
      ["kubeadm"],
      `The hosts of ${listOf(pools)} get the new configuration when their own pool is next deployed. After this deployment, run "pulumi up --refresh" for that.`,
    );
  }
  if (poolless.length > 0) {
    yield warning(
      ["kubeadm"],
      `No pool has ${listOf(poolless)}. Such a Node gets the new configuration when kubeadm next joins or upgrades it.`,
    );
  }
}

export function* checkReconfiguration(input: Input): Iterable<Diagnostic> {
  const { args, request, observed } = input;
  const stored = observed.cluster?.stored;
  if (!stored) return;
  if (request.adopting) {
    yield* checkAdoptedConfiguration(args, stored);
    return;
  }
  const { edits, conflicts } = findSettingsChange(args, stored);
  const edited = edits.map(nameOf);
  const replaced = conflicts.map(nameOf).filter((name) => edited.includes(name));
  const kept = conflicts.map(nameOf).filter((name) => !edited.includes(name));
  if (replaced.length > 0) {
    yield warning(["kubeadm"], `This change replaces what someone has set in the cluster for ${listOf(replaced)}.`);
  }
  if (kept.length > 0) {
    yield warning(
      ["kubeadm"],
      `Someone has changed ${listOf(kept)} in the cluster, and that stays. Write the same in the program, or change it there to replace it.`,
    );
  }
  if (edits.length > 0 && activeHosts(args).length === 0) {
    yield error(
      ["kubeadm"],
      `The program changes ${listOf(edited)}, but every master is left alone, so none could try that. Bring one back first.`,
    );
  }
  yield* warnOfOtherNodes(input, edits.map(partOf));
}
