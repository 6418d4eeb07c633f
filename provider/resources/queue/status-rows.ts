// What `compute-fleet status` shows of queues.
import { QUEUE } from "../../clients/kubernetes/kai";
import { qualifiedName } from "../../clients/kubernetes/objects";
import { listOf } from "../../common/text";
import { type StatusReader, type StatusRow, statusRow, type StatusSection } from "../../framework/commands/status";
import { amountsOf, formatAmount, RESOURCES } from "./amounts";
import { allowanceOf, parentOf } from "./hierarchy";
import { listPodsByQueue } from "./pods";
import type { LiveQueue } from "./schema";

export async function readQueueStatus(reader: StatusReader): Promise<StatusSection> {
  const [queues, pods = []] = await Promise.all([reader.tryList<LiveQueue>(QUEUE), reader.tryRead(listPodsByQueue)]);
  if (!queues) return { rows: [] };
  const names = new Set(queues.map(({ metadata }) => metadata.name));
  const faults = [...pods].flatMap(([name, members]) => {
    const staying = members.filter(({ metadata }) => !metadata.deletionTimestamp);
    const podNames = staying.map(({ metadata }) => qualifiedName(metadata));
    return names.has(name) || podNames.length === 0 ? [] : [missingQueueRow(name, podNames)];
  });
  return { rows: queues.map((queue) => queueRow(queue, names)), faults };
}

function missingQueueRow(name: string, pods: string[]): StatusRow {
  const problem =
    `there is no such queue, but it is that of ${listOf(pods.sort(), "and", 4)}. The scheduler neither starts nor ` +
    "reclaims that work. Create the queue, or delete the work";
  return { kind: "Queue", name, state: "Missing", detail: `named by ${pods.length}`, problem };
}

function queueRow(queue: LiveQueue, names: ReadonlySet<string>): StatusRow {
  const parent = parentOf(queue);
  const blocked = RESOURCES.filter((resource) => resource !== "gpu" && allowanceOf(queue, resource, "limit") === 0);
  const [quota, limit] = (["quota", "limit"] as const).map((key) =>
    formatAmount("gpu", allowanceOf(queue, "gpu", key)),
  );
  const gpus = `GPUs: ${amountsOf(queue.status?.allocated).gpu} allocated, quota ${quota}, limit ${limit}`;
  const detail = parent ? `${gpus}, under ${parent}` : gpus;
  if (parent && !names.has(parent))
    return statusRow("Queue", queue, { state: "Orphan", detail, problem: `its parent ${parent} does not exist` });
  if (blocked.length === 0) return statusRow("Queue", queue, { state: "Active", detail });
  return statusRow("Queue", queue, {
    state: "Blocked",
    detail,
    problem: `its ${blocked.join(" and ")} limit is 0, which blocks pods that ask for any`,
  });
}
