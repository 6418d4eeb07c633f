// How a plan moves the queues' guarantees and fair shares of GPUs, by the scheduler's own arithmetic.
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { groupBy } from "../../provider/common/group";
import type { Desired } from "../../provider/framework/resource";
import { containsUnknown } from "../../provider/framework/unknown";
import {
  findOvercommits,
  nodePoolOf,
  type QueueLike,
  queueType,
  readCapacity,
} from "../../provider/resources/queue/cli";
import { readQueuesFromCluster } from "../queue-report/from-cluster";
import { type ScenarioQueue, sharesOf, toScenarioQueue, withAllBusy } from "../queue-report/scenario";
import { roundAmount } from "./amounts";
import type { Overcommit, Share } from "./report";
import type { Row } from "./rows";

/** The queues of one node pool at one moment. `gpus` is what its scheduler divides, if that is known. */
interface Side {
  queues: ScenarioQueue[];
  gpus?: number;
}

interface NodePoolChange {
  nodePool?: string;
  before: Side;
  after: Side;
}

export const isQueue = ({ reviewer }: Row): boolean => reviewer.className === queueType.className;

/** Whether a value that decides its share is secret or not known yet. */
export function hasUnknownSpec({ args: { metadata, spec } }: Desired): boolean {
  return containsUnknown([metadata, spec]);
}

function pairByNodePool(before: ScenarioQueue[], after: ScenarioQueue[]): NodePoolChange[] {
  const [earlier, later] = [groupBy(before, nodePoolOf), groupBy(after, nodePoolOf)];
  return [...new Set([...earlier.keys(), ...later.keys()])].map((nodePool) => ({
    nodePool,
    before: { queues: earlier.get(nodePool) ?? [] },
    after: { queues: later.get(nodePool) ?? [] },
  }));
}

/** With no cluster, only the stack's own queues are known, and only their guarantees. */
export function readQueuesFromPlan(rows: readonly Row[]): NodePoolChange[] {
  const known = rows.filter(
    (row) => isQueue(row) && ![row.prior, row.desired].some((side) => side && hasUnknownSpec(side)),
  );
  const queuesOf = (side: "prior" | "desired"): ScenarioQueue[] =>
    known.flatMap((row) => (row[side] ? [toScenarioQueue(row[side].args as QueueLike)] : []));
  return pairByNodePool(queuesOf("prior"), queuesOf("desired"));
}

export async function readQueueChanges(now: Kube, then: Kube): Promise<NodePoolChange[]> {
  const changes = pairByNodePool((await readQueuesFromCluster(now)).queues, (await readQueuesFromCluster(then)).queues);
  for (const { nodePool, before, after } of changes) {
    before.gpus = (await readCapacity(now, nodePool))?.amounts.gpu;
    if (before.gpus !== undefined) after.gpus = (await readCapacity(then, nodePool))?.amounts.gpu ?? 0;
  }
  return changes;
}

const guaranteeOf = ({ spec }: ScenarioQueue): number => spec.resources.gpu.quota;

function figuresOf({ queues, gpus }: Side): Map<string, { guarantee: number; share: number; allocated: number }> {
  const shares = gpus === undefined ? {} : sharesOf(withAllBusy({ queues, capacity: { gpu: gpus } }));
  return new Map(
    queues.map((queue) => {
      const { name } = queue.metadata;
      return [
        name,
        { guarantee: guaranteeOf(queue), share: roundAmount(shares[name]?.gpu ?? 0), allocated: queue.allocated.gpu },
      ];
    }),
  );
}

export function listMovedShares({ nodePool, before, after }: NodePoolChange): Share[] {
  const [earlier, later] = [figuresOf(before), figuresOf(after)];
  return [...new Set([...earlier.keys(), ...later.keys()])].sort().flatMap((queue): Share[] => {
    const [from, to] = [earlier.get(queue), later.get(queue)];
    if ((from?.guarantee ?? 0) === (to?.guarantee ?? 0) && (from?.share ?? 0) === (to?.share ?? 0)) return [];
    const guarantee = { before: from?.guarantee ?? null, after: to?.guarantee ?? null };
    if (after.gpus === undefined) return [{ nodePool, queue, guarantee }];
    const share = { before: from?.share ?? null, after: to?.share ?? null };
    const allocated = roundAmount((to ?? from)?.allocated ?? 0);
    const above = to && allocated > to.share ? roundAmount(allocated - to.share) : undefined;
    return [{ nodePool, queue, guarantee, share, allocated, above }];
  });
}

export function findOvercommit({ nodePool, before, after }: NodePoolChange): Overcommit[] {
  if (before.gpus === undefined || after.gpus === undefined) return [];
  const [found] = findOvercommits(after.queues, { gpu: after.gpus });
  if (!found) return [];
  return [
    {
      nodePool,
      guaranteed: found.guaranteed,
      gpus: { before: before.gpus, after: after.gpus },
      message: found.message,
    },
  ];
}
