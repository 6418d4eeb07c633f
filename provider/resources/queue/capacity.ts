// What a cluster's Nodes give the scheduler to divide, counted as KAI counts it.
import type { Kube } from "../../clients/kubernetes/client";
import type { Condition } from "../../clients/kubernetes/conditions";
import { ignoring } from "../../clients/kubernetes/errors";
import { RESERVATION_APP, SCHEDULER_NAME } from "../../clients/kubernetes/kai";
import { type Kind, type LiveObject, NODE, POD, POD_NOT_ENDED } from "../../clients/kubernetes/objects";
import { type ResourceList, sumResourceLists } from "../../clients/kubernetes/quantity";
import { type Amounts, amountsOf, perResource } from "./amounts";
import { NODE_POOL_LABEL } from "./hierarchy";

export interface Capacity {
  amounts: Amounts;
  /** That of the smallest GPU, by which a request for GPU memory counts as a fraction. Absent if no Node says. */
  gpuMemoryMiB?: number;
}

type Node = LiveObject<{ unschedulable?: boolean }, { allocatable?: ResourceList; conditions?: Condition[] }>;
type ResourceSlice = LiveObject<{ nodeName?: string; driver: string; devices?: unknown[] }>;

interface Container {
  restartPolicy?: string;
  resources?: { requests?: ResourceList };
}

type Pod = LiveObject<{
  nodeName?: string;
  containers: Container[];
  initContainers?: Container[];
  overhead?: ResourceList;
}>;

const RESOURCE_SLICE: Kind = {
  apiVersion: "resource.k8s.io/v1",
  kind: "ResourceSlice",
  plural: "resourceslices",
  namespaced: false,
  optional: true,
};

/** A Node with any other status of one of these conditions is left out. One that lacks the condition is not. */
const HEALTHY = new Map([
  ["Ready", "True"],
  ["DiskPressure", "False"],
  ["MemoryPressure", "False"],
  ["PIDPressure", "False"],
  ["NetworkUnavailable", "False"],
]);
/** The `app` labels of KAI's own pods, which hold GPUs on behalf of work that is in a queue. */
const PLACEHOLDER_APPS = [RESERVATION_APP, "scaling-pod"];
const GPU_MEMORY_LABEL = "nvidia.com/gpu.memory";
const MEBI = 2 ** 20;

function isUsable({ spec, status }: Node): boolean {
  const isHealthy = ({ type, status }: Condition): boolean => (HEALTHY.get(type) ?? status) === status;
  return !spec?.unschedulable && (status?.conditions ?? []).every(isHealthy);
}

/** As Kubernetes counts them: the containers with their sidecars, or the largest init container if that is more. */
export function requestsOf({ spec }: Pod): Amounts {
  const requests = (containers: Container[]): Amounts =>
    amountsOf(sumResourceLists([spec?.overhead, ...containers.map(({ resources }) => resources?.requests)]));
  const initial = spec?.initContainers ?? [];
  const running = requests([...(spec?.containers ?? []), ...initial.filter((one) => one.restartPolicy === "Always")]);
  const phases = [running, ...initial.map((container) => requests([container]))];
  return perResource((resource) => Math.max(...phases.map((phase) => phase[resource])));
}

/** KAI reads a label of a tebibyte or more as bytes, rounds down to hundreds, and ignores the first hundred. */
function findSmallestGpuMemory(nodes: readonly Node[]): number | undefined {
  const sizes = nodes
    .map(({ metadata }) => Number(metadata.labels?.[GPU_MEMORY_LABEL]))
    .map((size) => Math.floor((size < MEBI ? size : size / MEBI) / 100) * 100)
    .filter((size) => size > 100);
  return sizes.length > 0 ? Math.min(...sizes) : undefined;
}

/** `foreignPods` are those of other schedulers that have not ended. `undefined` if no Node is usable. */
export function sumCapacity(
  nodes: readonly Node[],
  foreignPods: readonly Pod[],
  slices: readonly ResourceSlice[],
): Capacity | undefined {
  const usable = nodes.filter(isUsable);
  if (usable.length === 0) return undefined;
  const names = new Set<string | undefined>(usable.map(({ metadata }) => metadata.name));
  const offered = amountsOf(sumResourceLists(usable.map(({ status }) => status?.allocatable)));
  for (const { spec } of slices) {
    if (spec && names.has(spec.nodeName) && /gpu/i.test(spec.driver)) offered.gpu += spec.devices?.length ?? 0;
  }
  const taken = foreignPods
    .filter(({ metadata, spec }) => names.has(spec?.nodeName) && !PLACEHOLDER_APPS.includes(metadata.labels?.app ?? ""))
    .map(requestsOf);
  const left = perResource((resource) => taken.reduce((rest, pod) => rest - pod[resource], offered[resource]));
  return {
    amounts: perResource((resource) => Math.max(0, left[resource])),
    gpuMemoryMiB: findSmallestGpuMemory(nodes),
  };
}

/** What the scheduler of one node pool divides: its usable Nodes, less what the pods of other schedulers request. */
export async function readCapacity(kube: Kube, nodePool?: string): Promise<Capacity | undefined> {
  const labelSelector = nodePool === undefined ? `!${NODE_POOL_LABEL}` : `${NODE_POOL_LABEL}=${nodePool}`;
  const nodes = await kube.list<Node>(NODE, { labelSelector });
  if (!nodes.some(isUsable)) return undefined;
  const fieldSelector = `spec.schedulerName!=${SCHEDULER_NAME},${POD_NOT_ENDED}`;
  const [pods, slices = []] = await Promise.all([
    kube.list<Pod>(POD, { fieldSelector }),
    kube.list<ResourceSlice>(RESOURCE_SLICE).catch(ignoring(403)),
  ]);
  return sumCapacity(nodes, pods, slices);
}
