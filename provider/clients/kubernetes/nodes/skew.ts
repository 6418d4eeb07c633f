// Kubernetes' version skew policy, for the Nodes that are no masters.
import { compareVersions, parseVersion, plainVersion } from "./versions";
import { isMasterNode, type Node } from "./node";

/** What tells the versions of a control plane. */
export interface ControlPlaneVersions {
  /** What the API server that answered has. */
  server: string;
  /** Its masters are among these. */
  nodes: Iterable<Node>;
  /** kubeadm's ClusterConfiguration, where that is known. */
  configuration?: { kubernetesVersion?: unknown };
}

export interface Skew {
  kind: "kubeletAhead" | "kubeletBehind" | "kubeadmBehind";
  /** A clause that follows the version. */
  cause: string;
  /** The nearest minor version that this rule allows, such as `1.34`. */
  allowed: string;
}

const minorOf = (version: string): number => parseVersion(version)?.minor ?? 0;

/** How many minor versions a kubelet of this one may be behind the control plane. */
const skewOf = (minor: number): number => (minor < 25 ? 2 : 3);

/** The oldest minor version that a kubelet may have under a control plane of this one. */
export const oldestKubeletUnder = (minor: number): number => minor - skewOf(minor - 3);

/** In an upgrade the API servers differ, and whichever of them answered speaks only for itself. */
function listServerVersions({ server, nodes }: ControlPlaneVersions): string[] {
  const masters = [...nodes].filter(isMasterNode).map(({ status }) => status?.nodeInfo?.kubeletVersion);
  return [server, ...masters]
    .flatMap((text) => parseVersion(text) ?? [])
    .sort(compareVersions)
    .map(({ major, minor, patch }) => `${major}.${minor}.${patch}`);
}

/**
 * Why a worker of this version cannot belong to the control plane. One that is `joining` also runs its own kubeadm,
 * which has to be of the minor version that created or last upgraded the cluster.
 */
export function findWorkerSkew(
  version: string,
  controlPlane: ControlPlaneVersions,
  joining: boolean,
): Skew | undefined {
  if (!parseVersion(version) || !parseVersion(controlPlane.server)) return undefined;
  const own = minorOf(version);
  const servers = listServerVersions(controlPlane);
  const [oldest = "", newest = ""] = [servers[0], servers.at(-1)];
  if (own > minorOf(oldest)) {
    return {
      kind: "kubeletAhead",
      cause: `newer than the control plane at ${oldest}`,
      allowed: `1.${minorOf(oldest)}`,
    };
  }
  const least = oldestKubeletUnder(minorOf(newest));
  const recorded = controlPlane.configuration?.kubernetesVersion;
  const kubeadm = typeof recorded === "string" ? recorded : newest;
  if (own < least) {
    const cause = `more than ${skewOf(own)} minor versions behind the control plane at ${newest}`;
    return { kind: "kubeletBehind", cause, allowed: `1.${least}` };
  }
  if (!joining || own >= minorOf(kubeadm)) return undefined;
  const cause = `whose kubeadm is too old to join a host to the control plane at ${plainVersion(kubeadm)}`;
  return { kind: "kubeadmBehind", cause, allowed: `1.${minorOf(kubeadm)}` };
}
