import { listOf, quote } from "../../provider/common/text";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { qualifiedName } from "../../provider/clients/kubernetes/objects";
import {
  amountsOf,
  formatAmount,
  type LiveQueue,
  perResource,
  reportsPods,
  RESOURCES,
  sumUsage,
  UsageReader,
} from "../../provider/resources/queue/cli";
import type { ReportedDiagnostic } from "./report";
import { type ScenarioQueue, toScenarioQueue } from "./scenario";

export interface QueueListing {
  queues: ScenarioQueue[];
  /** PodGroups whose queue does not exist, and mistakes in the files. An error in a file leaves `queues` empty. */
  findings: ReportedDiagnostic[];
  /** What was left out. */
  notes: string[];
}

/** Each queue with its allocation, and as its demand the larger of what its own work holds and requests. */
export async function listQueuesWithUsage(
  reader: UsageReader,
  toScenario: (queue: LiveQueue) => ScenarioQueue,
): Promise<ScenarioQueue[]> {
  const queues: ScenarioQueue[] = [];
  for (const queue of reader.snapshot.all()) {
    const own = await reader.ownUsageOf(queue);
    const allocated = amountsOf((await reader.usageOf(queue)).allocated);
    const demand = perResource((resource) => Math.max(own.allocated[resource], own.requested[resource]));
    queues.push({ ...toScenario(queue), allocated, demand, own });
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
  const notes = orphanedWork ? [] : ["Work whose queue is missing is not shown, since PodGroups may not be listed."];
  return { queues: await listQueuesWithUsage(reader, toScenarioQueue), findings: orphanedWork ?? [], notes };
}
