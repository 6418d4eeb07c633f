import { type JsonObject, toJson } from "../../../common/json";
import type { Discovery } from "./discovery";
import type { Taint } from "./node";
import { parseVersion } from "./versions";

export interface NodeRegistration {
  /** The version of the kubeadm that will read the configuration. */
  version: string;
  /** Left out, the host's name. */
  nodeName?: string;
  criSocket?: string;
  /** Left out, a control plane gets kubeadm's default taint. Any list replaces that. */
  taints?: Taint[];
  /** Flags without their dashes, such as `provider-id` and `node-ip`. */
  kubeletArgs?: Record<string, string>;
  ignorePreflightErrors?: string[];
}

export interface Join extends NodeRegistration {
  discovery: Discovery;
  token: string;
  controlPlane?: { advertiseAddress: string; certificateKey: string };
}

const V1BETA3 = "kubeadm.k8s.io/v1beta3";
const V1BETA4 = "kubeadm.k8s.io/v1beta4";

export function kubeadmApiVersion(version: string): string {
  const parsed = parseVersion(version);
  return parsed?.major === 1 && parsed.minor < 31 ? V1BETA3 : V1BETA4;
}

/** The part that an InitConfiguration and a JoinConfiguration share. */
export function nodeRegistration({
  version,
  nodeName,
  criSocket,
  taints,
  kubeletArgs = {},
  ignorePreflightErrors,
}: NodeRegistration): JsonObject {
  const list = Object.entries(kubeletArgs).map(([name, value]) => ({ name, value }));
  const extraArgs = kubeadmApiVersion(version) === V1BETA3 ? kubeletArgs : list;
  const kubeletExtraArgs = list.length > 0 ? extraArgs : undefined;
  return toJson({ name: nodeName, criSocket, taints, kubeletExtraArgs, ignorePreflightErrors });
}

/** What `kubeadm join --config` reads. It holds the token. */
export function joinConfiguration(join: Join): JsonObject {
  const { discovery, token, controlPlane } = join;
  return toJson({
    apiVersion: kubeadmApiVersion(join.version),
    kind: "JoinConfiguration",
    discovery: {
      bootstrapToken: { apiServerEndpoint: discovery.endpoint, token, caCertHashes: discovery.caCertHashes },
    },
    nodeRegistration: nodeRegistration(join),
    controlPlane: controlPlane && {
      localAPIEndpoint: { advertiseAddress: controlPlane.advertiseAddress },
      certificateKey: controlPlane.certificateKey,
    },
  });
}
