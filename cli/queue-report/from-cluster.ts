import { listOf, quote } from "../../provider/common/text";
import { type Condition, findCondition } from "../../provider/clients/kubernetes/conditions";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { type LiveObject, NODE, POD, qualifiedName } from "../../provider/clients/kubernetes/objects";
import { type ResourceList, sumResourceLists } from "../../provider/clients/kubernetes/quantity";
import {
  type Amounts,
  amountsOf,
  formatAmount,
  type LiveQueue,
  NODE_POOL_LABEL,
  perResource,
  reportsPods,
  RESOURCES,
  SCHEDULER_NAME,
  sumUsage,
  UsageReader,
} from "../../provider/resources/queue/cli";
import type { FileMessage } from "../manifests";
import type { ReportedDiagnostic } from "./report";
import { type ScenarioQueue, toScenarioQueue } from "./scenario";

export interface QueueListing {
  queues: ScenarioQueue[];
  /** Mistakes in the files. If there are any, `queues` is empty. */
  problems: FileMessage[];
  /** PodGroups whose queue does not exist. Absent where PodGroups may not be listed. */
  orphanedWork?: ReportedDiagnostic[];
}

type Node = LiveObject<{ unschedulable?: boolean }, { allocatable?: ResourceList; conditions?: Condition[] }>;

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

/** Each queue with its allocation, and as its demand the larger of what its own work holds and requests. */
export async function listQueuesWithUsage(
  reader: UsageReader,
  toScenario: (queue: LiveQueue) => ScenarioQueue,
): Promise<ScenarioQueue[]> {
  const queues: ScenarioQueue[] = [];
  for (const queue of reader.snapshot.all()) {
    const [held, asked] = [await reader.ownUsageOf(queue, "allocated"), await reader.ownUsageOf(queue, "requested")];
    const allocated = amountsOf((await reader.usageOf(queue)).allocated);
    queues.push({ ...toScenario(queue), allocated, demand: perResource((key) => Math.max(held[key], asked[key])) });
  }
  return queues;
}

/** The work whose queue is missing. What it holds is in no queue's figures, and the scheduler never reclaims it. */
export async function findOrphanedWork(reader: UsageReader): Promise<ReportedDiagnostic[]> {
  return [...(await reader.podGroupsByQueue())].flatMap(([queue, all]) => {
    const groups = all.filter(reportsPods);
    if (queue === undefined || reader.snapshot.get(queue) || groups.length === 0) return [];
    const held = amountsOf(sumUsage(groups.map(({ status }) => status?.resourcesStatus)).allocated);
    const amounts = RESOURCES.filter((resource) => held[resource] > 0).map(
      (resource) => `${resource} ${formatAmount(resource, held[resource])}`,
    );
    const names = listOf(groups.map(({ metadata }) => `PodGroup ${quote(qualifiedName(metadata ?? {}))}`).sort());
    const message =
      `there is no such queue, but it is that of ${names}. The scheduler starts none of this work` +
      `${amounts.length > 0 ? `, and never reclaims its ${listOf(amounts)}` : ""}. Create the queue, or delete the work.`;
    return [{ severity: "error" as const, queue, message }];
  });
}

export async function readQueuesFromCluster(kube: Kube): Promise<QueueListing> {
  const reader = await UsageReader.ofCluster(kube);
  const orphanedWork = await findOrphanedWork(reader).catch(ignoring(403));
  return { queues: await listQueuesWithUsage(reader, toScenarioQueue), problems: [], orphanedWork };
}

/** As Kubernetes counts them: the containers with their sidecars, or the largest init container if that is more. */
function requestsOf({ spec }: Pod): Amounts {
  const requests = (containers: Container[]): Amounts =>
    amountsOf(sumResourceLists([spec?.overhead, ...containers.map(({ resources }) => resources?.requests)]));
  const initial = spec?.initContainers ?? [];
  const running = requests([...(spec?.containers ?? []), ...initial.filter((one) => one.restartPolicy === "Always")]);
  const phases = [running, ...initial.map((container) => requests([container]))];
  return perResource((resource) => Math.max(...phases.map((phase) => phase[resource])));
}

/** What the scheduler of one node pool divides: its usable Nodes, less what the pods of other schedulers request. */
export async function readNodeCapacity(kube: Kube, nodePool: string | undefined): Promise<Amounts | undefined> {
  const labelSelector = nodePool === undefined ? `!${NODE_POOL_LABEL}` : `${NODE_POOL_LABEL}=${nodePool}`;
  const nodes = (await kube.list<Node>(NODE, { labelSelector })).filter(
    ({ spec, status }) =>
      !spec?.unschedulable && (findCondition(status?.conditions, "Ready")?.status ?? "True") === "True",
  );
  if (nodes.length === 0) return undefined;

  const names = new Set<string | undefined>(nodes.map(({ metadata }) => metadata.name));
  const fieldSelector = `spec.schedulerName!=${SCHEDULER_NAME},status.phase!=Succeeded,status.phase!=Failed`;
  const taken = (await kube.list<Pod>(POD, { fieldSelector }))
    .filter(({ spec }) => names.has(spec?.nodeName))
    .map(requestsOf);
  const allocatable = amountsOf(sumResourceLists(nodes.map(({ status }) => status?.allocatable)));
  return perResource((resource) =>
    Math.max(
      0,
      taken.reduce((left, pod) => left - pod[resource], allocatable[resource]),
    ),
  );
}
