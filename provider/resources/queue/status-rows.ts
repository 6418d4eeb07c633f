// What `compute-fleet status` shows of queues.
import { type StatusReader, type StatusRow, statusRow } from "../../framework/commands/status";
import { amountsOf, formatAmount, RESOURCES } from "./amounts";
import { allowanceOf, parentOf } from "./hierarchy";
import { type LiveQueue, QUEUE } from "./schema";

export async function readQueueRows(reader: StatusReader): Promise<StatusRow[]> {
  const queues = await reader.list<LiveQueue>(QUEUE);
  const names = new Set(queues.map(({ metadata }) => metadata.name));
  return queues.map((queue) => queueRow(queue, names));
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
