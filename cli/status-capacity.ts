// The queues' guarantees against what the Nodes have.
import { type LiveObject, NODE } from "../provider/clients/kubernetes/objects";
import type { ResourceList } from "../provider/clients/kubernetes/quantity";
import type { StatusReader, StatusRow, StatusSection } from "../provider/framework/commands/status";
import {
  amountsOf,
  findOvercommits,
  type LiveQueue,
  nodePoolOf,
  QUEUE,
  readCapacity,
} from "../provider/resources/queue/cli";

type Node = LiveObject<unknown, { capacity?: ResourceList; allocatable?: ResourceList }>;

/** A device plugin that has stopped leaves its resource on the Node, with an amount of 0. */
function advertisesGpus({ status }: Node): boolean {
  return Object.keys({ ...status?.capacity, ...status?.allocatable }).some((name) => /\/(gpu$|mig-)/.test(name));
}

export async function readCapacityStatus(reader: StatusReader): Promise<StatusSection> {
  const [queues, nodes] = await Promise.all([reader.list<LiveQueue>(QUEUE), reader.tryList<Node>(NODE)]);
  if (!nodes || findOvercommits(queues, amountsOf()).length === 0) return { rows: [] };

  let hasGpus = nodes.some(advertisesGpus);
  const faults: StatusRow[] = [];
  for (const nodePool of new Set(queues.map(nodePoolOf))) {
    const capacity = await reader.tryRead(async (kube) => (await readCapacity(kube, nodePool))?.amounts ?? amountsOf());
    hasGpus ||= Boolean(capacity?.gpu);
    const own = queues.filter((queue) => nodePoolOf(queue) === nodePool);
    for (const { resource, message } of findOvercommits(own, capacity ?? {})) {
      const name = nodePool ? `${nodePool}/${resource}` : resource;
      faults.push({ kind: "Capacity", name, state: "Overcommitted", detail: "of the ready Nodes", problem: message });
    }
  }
  // The Nodes that the queues are for have not come yet, as in a sandbox or before an autoscaler adds them.
  const awaitsNodes = nodes.length === 0 || (!hasGpus && findOvercommits(queues, { gpu: 0 }).length > 0);
  const note = "No Node advertises GPUs, so the queues' guarantees are not compared with a capacity.";
  return awaitsNodes ? { rows: [], notes: [note] } : { rows: [], faults };
}
