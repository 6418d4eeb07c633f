import { parse } from "yaml";
import { isPlainObject, type JsonObject } from "../../../common/json";
import type { Kube } from "../client";
import { ignoring } from "../errors";
import { CONFIG_MAP, type ConfigMap, KUBE_SYSTEM, NODE } from "../objects";
import type { ApiRequest } from "../transport";
import { MASTER_ROLE, type Node } from "./node";
import type { ControlPlaneVersions } from "./skew";

/** Absent in a cluster that kubeadm did not make. */
export async function findClusterConfiguration(kube: Kube): Promise<JsonObject | undefined> {
  const stored = await kube.get<ConfigMap>(CONFIG_MAP, { namespace: KUBE_SYSTEM, name: "kubeadm-config" });
  const configuration: unknown = parse(stored?.data?.ClusterConfiguration ?? "");
  return isPlainObject(configuration) ? configuration : undefined;
}

export async function readServerVersion(kube: Kube, onCertificate?: ApiRequest["onCertificate"]): Promise<string> {
  return (await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version", onCertificate })).gitVersion;
}

/** For credentials that may not read kubeadm's configuration, the API servers' versions stand in for it. */
export async function readControlPlaneVersions(kube: Kube): Promise<ControlPlaneVersions> {
  const [server, nodes, configuration] = await Promise.all([
    readServerVersion(kube),
    kube.list<Node>(NODE, { labelSelector: MASTER_ROLE }),
    findClusterConfiguration(kube).catch(ignoring(403)),
  ]);
  return { server, nodes, configuration };
}
