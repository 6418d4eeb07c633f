// What a host has to know of the cluster that it joins.
import { parse } from "yaml";
import type { Kube } from "../../clients/kubernetes/client";
import { ignoring } from "../../clients/kubernetes/errors";
import { findClusterConfiguration } from "../../clients/kubernetes/nodes/control-plane";
import { CONFIG_MAP, type ConfigMap, KUBE_SYSTEM } from "../../clients/kubernetes/objects";
import { valueAt } from "../../common/json";
import { DEFAULT_SERVICE_SUBNET } from "./addresses";
import { clusterConfigurationOf } from "./kubeadm";
import type { PoolArgs } from "./schema";

export interface ClusterSettings {
  endpoint?: string;
  /** Of pods and of Services. */
  subnets: string[];
  dnsDomain: string;
  imageRepository?: string;
  /** The KubeletConfiguration that every Node starts from. */
  kubelet: unknown;
}

function settingsFrom(configuration: unknown, kubelet: unknown): ClusterSettings {
  const text = (...path: string[]): string | undefined => {
    const value = valueAt(configuration, path);
    return typeof value === "string" && value !== "" ? value : undefined;
  };
  const subnets = [text("networking", "podSubnet"), text("networking", "serviceSubnet") ?? DEFAULT_SERVICE_SUBNET];
  return {
    endpoint: text("controlPlaneEndpoint"),
    subnets: subnets.flatMap((list) => list?.split(",") ?? []),
    dnsDomain: text("networking", "dnsDomain") ?? "cluster.local",
    imageRepository: text("imageRepository"),
    kubelet,
  };
}

/** For a cluster that is yet to be created. */
export function declaredClusterSettings(args: PoolArgs): ClusterSettings {
  return settingsFrom(clusterConfigurationOf(args), args.kubeadm?.kubeletConfiguration);
}

/** What the role may not read is taken to be as the program has it, or else at kubeadm's default. */
export async function readClusterSettings(kube: Kube, args: PoolArgs): Promise<ClusterSettings> {
  const [configuration, kubelet] = await Promise.all([
    findClusterConfiguration(kube).catch(ignoring(403)),
    kube.get<ConfigMap>(CONFIG_MAP, { namespace: KUBE_SYSTEM, name: "kubelet-config" }).catch(ignoring(403)),
  ]);
  const text = kubelet?.data?.kubelet;
  return settingsFrom(configuration, text ? parse(text) : args.kubeadm?.kubeletConfiguration);
}

const FLAGS = { failSwapOn: "fail-swap-on", failCgroupV1: "fail-cgroupv1" };

/** Whether one of the kubelet's refusals is turned off: by its flag, a patch or the cluster's configuration. */
export function isTurnedOff(
  field: keyof typeof FLAGS,
  { setup, kubeadm }: PoolArgs,
  cluster: ClusterSettings,
): boolean {
  const flag = setup?.kubeletArgs?.[FLAGS[field]];
  if (flag !== undefined) return flag === "false";
  const isPatched = Object.entries(kubeadm?.patches ?? {}).some(
    ([name, text]) => name.startsWith("kubeletconfiguration") && new RegExp(`${field}"?\\s*:\\s*false`).test(text),
  );
  return isPatched || valueAt(cluster.kubelet, [field]) === false;
}
