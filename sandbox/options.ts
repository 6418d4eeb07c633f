import { FleetError } from "../provider/common/errors";
import { listOf, quote } from "../provider/common/text";
import { MOST_HOSTS } from "./hosts/network";
import { CONTAINERD, Containerd, DEFAULT_CONTAINERD, DEFAULT_SYSTEM, SYSTEMS, System } from "./hosts/systems";
import { DEFAULT_KUBERNETES_VERSION, minorOf } from "./tools/catalog";

export interface HostOptions {
  /** `"dnf"` is Debian 12 with dnf in place of apt, which calls itself Rocky Linux 9. Default: `"debian-12"`. */
  system?: System;
  /**
   * The Kubernetes version of the host's kubeadm, kubelet and kubectl, or `"none"` for a host that has neither those
   * nor containerd. Default: the cluster's version.
   */
  software?: string;
  /** The containerd of a host that has software. Default: `"1.7"`. */
  containerd?: Containerd;
  /** With `false` the host's Node stays NotReady until `/opt/sandbox/install-cni` is run on it. Default: true. */
  cni?: boolean;
  /** Runs kube-proxy beside the kubelet, for the Services of the sandbox's cluster. Default: false. */
  kubeProxy?: boolean;
  /** Emulates a whole machine, which is slow and has its own kernel, with cgroup v2. Default: false. */
  virtualMachine?: boolean;
}

export interface SandboxOptions {
  /** How many SSH hosts to start, or a description of each. They need Linux and root. Default: none. */
  hosts?: number | readonly HostOptions[];
  /** How many simulated Elemental hosts to register, which may be 0. Left out, there is no Elemental. */
  inventories?: number;
  /** Runs the real KAI Scheduler, in a network that only `run` and `spawn` reach. It needs Linux, and Go once. */
  kai?: boolean;
  /** With `kai`, how many simulated Nodes of 8 GPUs there are. Default: 2. */
  gpuNodes?: number;
  /** Default: `COMPUTE_FLEET_KUBERNETES_VERSION`, or else 1.34.3. */
  kubernetesVersion?: string;
  /** The Kubernetes versions whose control-plane images every host has, so that it can run `kubeadm init`. */
  controlPlaneImages?: readonly string[];
  /** A folder in a Pulumi project, for which the stack `sandbox` is created and selected. Default: no stack. */
  project?: string;
  /** Told about each slow step. Default: only the absence of hosts that were asked for is reported, on stderr. */
  progress?: (line: string) => void;
  /** Aborting it gives up the start, or stops the sandbox. */
  signal?: AbortSignal;
}

export type HostPlan = Required<HostOptions>;

/** Options that have been checked, with their defaults filled in. */
export interface Plan {
  hosts: HostPlan[];
  inventories: number | undefined;
  /** Absent without KAI. */
  gpuNodes: number | undefined;
  kubernetesVersion: string;
  controlPlaneImages: string[];
}

const MOST_INVENTORIES = 1000;
const MOST_GPU_NODES = 200;
const DEFAULT_GPU_NODES = 2;
const OLDEST_MINOR = 30;
/** Older kubeadm needs crictl, which Debian 12 does not have. */
const OLDEST_MINOR_ON_HOSTS = 32;

function countOf(field: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw new FleetError(`${field} is ${String(value)}. Give a whole number from 0 to ${most}.`);
}

/** A version without its `v`. */
export function kubernetesVersionOf(field: string, value: string, oldestMinor: number = OLDEST_MINOR): string {
  const version = /^v?(1\.\d+\.\d+)$/.exec(value)?.[1];
  if (version && minorOf(version) >= oldestMinor) return version;
  const wanted = `a full Kubernetes version of 1.${oldestMinor} or later, such as ${DEFAULT_KUBERNETES_VERSION}`;
  throw new FleetError(`${field} is ${JSON.stringify(value)}. Give ${wanted}.`);
}

function keyOf<Key extends string>(field: string, value: Key, table: Record<Key, unknown>): Key {
  const keys = Object.keys(table).sort();
  if (keys.includes(value)) return value;
  throw new FleetError(`${field} is ${JSON.stringify(value)}. Give ${listOf(keys.map(quote), "or")}.`);
}

function hostPlanOf(field: string, options: HostOptions, kubernetesVersion: string): HostPlan {
  const { software = kubernetesVersion, cni = true, kubeProxy = false, virtualMachine = false } = options;
  const system = keyOf(`${field}.system`, options.system ?? DEFAULT_SYSTEM, SYSTEMS);
  const containerd = keyOf(`${field}.containerd`, options.containerd ?? DEFAULT_CONTAINERD, CONTAINERD);
  const plan = { system, software, containerd, cni, kubeProxy, virtualMachine };
  if (software === "none") {
    if (!options.containerd) return plan;
    throw new FleetError(`${field}.containerd is "${containerd}", but its software is "none". Remove one of the two.`);
  }
  if (system === "dnf")
    throw new FleetError(`${field}.system is "dnf", which cannot be prepared. Add software: "none".`);
  return { ...plan, software: kubernetesVersionOf(`${field}.software`, software, OLDEST_MINOR_ON_HOSTS) };
}

function gpuNodesOf({ kai, gpuNodes }: SandboxOptions): number | undefined {
  if (kai) return countOf("gpuNodes", gpuNodes ?? DEFAULT_GPU_NODES, MOST_GPU_NODES);
  if (gpuNodes === undefined) return undefined;
  throw new FleetError(`gpuNodes is ${gpuNodes}, but GPU Nodes come only with KAI. Add kai (--kai), or leave it out.`);
}

export function planOf(options: SandboxOptions, env: NodeJS.ProcessEnv): Plan {
  const { hosts = 0, inventories, controlPlaneImages = [] } = options;
  const hostCount = countOf("hosts", typeof hosts === "object" ? hosts.length : hosts, MOST_HOSTS);
  const field = options.kubernetesVersion === undefined ? "COMPUTE_FLEET_KUBERNETES_VERSION" : "kubernetesVersion";
  const kubernetesVersion = kubernetesVersionOf(
    hostCount > 0 ? `With hosts, ${field}` : field,
    options.kubernetesVersion ?? (env.COMPUTE_FLEET_KUBERNETES_VERSION || DEFAULT_KUBERNETES_VERSION),
    hostCount > 0 ? OLDEST_MINOR_ON_HOSTS : OLDEST_MINOR,
  );
  const onHosts = (field: string, value: string): string => kubernetesVersionOf(field, value, OLDEST_MINOR_ON_HOSTS);
  return {
    kubernetesVersion,
    inventories: inventories === undefined ? undefined : countOf("inventories", inventories, MOST_INVENTORIES),
    gpuNodes: gpuNodesOf(options),
    hosts: Array.from({ length: hostCount }, (_, index) =>
      hostPlanOf(`hosts[${index}]`, (typeof hosts === "object" && hosts[index]) || {}, kubernetesVersion),
    ),
    controlPlaneImages: [
      ...new Set(controlPlaneImages.map((each, index) => onHosts(`controlPlaneImages[${index}]`, each))),
    ],
  };
}
