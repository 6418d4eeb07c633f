// A pool or a Node is adopted as it is: nothing is drained, reset or dropped on the way.
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { findVersionIn, plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { formatPath, type JsonObject, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import { guardAdoption } from "../../../framework/guards";
import { addressOf } from "../addresses";
import { configurationOn } from "../configuration-record";
import { findConfigurationChange } from "../host-configuration";
import { activeHosts } from "../hosts";
import { endpointOf } from "../kubeadm";
import { findEvictingTaints, recordedSoftwareOf, taintId } from "../node-metadata";
import type { HostSoftware, PoolArgs } from "../schema";
import { sameSoftware, settingsOf, wantedSoftware } from "../software";
import type { Host } from "../spec";
import type { HostChanges } from "./changes";
import { listConfigurationDrains, listRevertedFiles } from "./configuration";
import { POOL_PATH, removalEffects, taintDrain, upgradeDrain } from "./effects";

const AS_IT_IS = "Adopt it as it is, and edit it afterwards.";

/**
 * Runs `guardAdoption` on what one Node or a self-hosted pool would need, which may show only over SSH. `Plan.adopts`
 * would also refuse the drains of the pool's other hosts.
 */
function judgeAsAdoption(args: PoolArgs, effects: Effect[]): Diagnostic[] {
  return [...guardAdoption({ effects, trigger: "adoption", args })];
}

/** `versions` are those that the host itself reports. A Node that no pool has joined counts as having no `setup`. */
export function softwareOfAdoptedNode(
  host: Host,
  node: Node | undefined,
  versions?: { kubelet?: string; containerd?: string },
): HostSoftware {
  const { kubeletVersion = "", containerRuntimeVersion } = node?.status?.nodeInfo ?? {};
  const { settings, flags } = (node && recordedSoftwareOf(node)) ?? settingsOf(host, undefined);
  const cri = versions?.containerd ?? findVersionIn(containerRuntimeVersion) ?? "";
  return { version: plainVersion(versions?.kubelet ?? kubeletVersion), cri, settings, flags };
}

/** Refuses a Node that would have to be drained to become what the program declares. */
export function checkAdoptedNode(args: PoolArgs, host: Host, running: HostSoftware, node?: Node): Diagnostic[] {
  const newTaints = findEvictingTaints(host.taints, node?.spec?.taints);
  const configuration = findConfigurationChange(args.setup, configurationOn(node));
  const joined = { address: addressOf(host), host, running, wanted: wantedSoftware(args, host), newTaints };
  return judgeAsAdoption(args, [
    ...(sameSoftware(running, joined.wanted) ? [] : [upgradeDrain(joined)]),
    ...listConfigurationDrains([{ ...joined, configuration }]),
    ...listRevertedFiles([{ ...joined, configuration }]),
    ...(newTaints.length > 0 ? [taintDrain(joined)] : []),
  ]);
}

/** Refuses to drop a label, annotation or taint that a host has in the adopted object's spec. */
export function* checkKeepsNodeMetadata(args: PoolArgs, live: PoolArgs["spec"] | undefined): Iterable<Diagnostic> {
  const liveHosts = new Map(live?.pool?.map((host) => [addressOf(host), host]));
  for (const host of activeHosts(args)) {
    const before = liveHosts.get(addressOf(host)) ?? host;
    const keys = (["labels", "annotations"] as const).flatMap((section) =>
      Object.entries(before[section] ?? {}).flatMap(([key, value]) =>
        host[section]?.[key] === undefined ? `${key}=${value}` : [],
      ),
    );
    const taints = (before.taints ?? []).map(taintId).filter((id) => !host.taints?.map(taintId).includes(id));
    const dropped = [...keys, ...taints].map(quote);
    if (dropped.length === 0) continue;
    yield error(POOL_PATH, `Adopting ${addressOf(host)} would drop ${listOf(dropped)} from its Node. ${AS_IT_IS}`);
  }
}

/** The fields of `controlPlane` that cannot change, and where kubeadm's ClusterConfiguration has them. */
const CLUSTER_FIELDS = [
  ["endpoint", ["controlPlaneEndpoint"]],
  ["podSubnet", ["networking", "podSubnet"]],
  ["serviceSubnet", ["networking", "serviceSubnet"]],
  ["dnsDomain", ["networking", "dnsDomain"]],
  ["imageRepository", ["imageRepository"]],
] as const;

/** For a pool whose object is in its own cluster, which is reached only once SSH has fetched the kubeconfig. */
export function checkAdoptedCluster(
  args: PoolArgs,
  live: { spec?: PoolArgs["spec"]; changes: HostChanges; configuration: JsonObject },
): Diagnostic[] {
  const { upgrade, configure, taint, remove } = live.changes;
  const effects = [
    ...upgrade.map(upgradeDrain),
    ...listConfigurationDrains(configure),
    ...listRevertedFiles(configure),
    ...taint.map(taintDrain),
    ...remove.flatMap(removalEffects),
  ];
  const differences = CLUSTER_FIELDS.flatMap(([field, location]) => {
    const declared = field === "endpoint" ? endpointOf(args) : args.controlPlane?.[field];
    const [path, found] = [["controlPlane", field], valueAt(live.configuration, location)];
    if (declared === undefined || declared === found) return [];
    return error(path, `${formatPath(path)} is ${quote(declared)}, but the cluster has ${quote(found)}. Write that.`);
  });
  return [...judgeAsAdoption(args, effects), ...checkKeepsNodeMetadata(args, live.spec), ...differences];
}
