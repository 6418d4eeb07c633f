import { listOf, quote } from "../../provider/common/text";
import { connect, type Kube } from "../../provider/clients/kubernetes/connect";
import { ApiError, Unreachable } from "../../provider/clients/kubernetes/errors";
import type { Connection } from "../../provider/clients/kubernetes/source";
import { type Amounts, nodePoolOf, type Resource, RESOURCES } from "../../provider/resources/queue/cli";
import { UnreadableSource } from "../manifests";
import { capacityOfNodes, queuesFromCluster } from "./from-cluster";
import { queuesFromFiles } from "./from-files";
import { findingsOf, type Report, rowsOf } from "./report";
import { allBusy, hasWork, type Scene, type SceneQueue } from "./scene";
import { BadOption, edited, parseCapacity, parseEdits, type WhatIf } from "./what-if";

export { draw } from "./draw";

export function isWrongUse(error: unknown): error is Error {
  return error instanceof BadOption || error instanceof UnreadableSource;
}

export interface QueuesOptions extends Connection, WhatIf {
  file?: string[];
  capacity?: string[];
  assume?: Report["assume"];
  nodePool?: string;
}

/** Reads the queues and works out their shares. `resources` are those worth drawing. */
export async function reportQueues(options: QueuesOptions): Promise<{ report: Report; resources: Resource[] }> {
  const given = parseCapacity(options.capacity ?? []);
  let connecting: Promise<Kube> | undefined;
  const cluster = (): Promise<Kube> => (connecting ??= connect(options));
  const reading = options.file ? await queuesFromFiles(options.file) : await queuesFromCluster(await cluster());
  const { queues: all, problems, strayWork = [] } = reading;
  if (all.length === 0) {
    const empty =
      options.file && problems.length === 0 ? [{ message: `There is no Queue in ${listOf(options.file)}.` }] : [];
    const errors = [...problems, ...empty].map((problem) => ({ severity: "error" as const, ...problem }));
    const findings = [...errors, ...strayWork];
    const notes = options.file ? [] : ["The cluster has no queues."];
    return { report: { capacity: given, assume: "current", queues: [], findings, notes }, resources: [] };
  }

  const notes = reading.strayWork
    ? []
    : ["Work whose queue is missing is not shown, since PodGroups may not be listed."];
  const nodePool = chooseNodePool(all, options.nodePool, notes);
  const queues = all.filter((queue) => nodePoolOf(queue) === nodePool);
  const edits = parseEdits(
    options,
    queues.map(({ metadata }) => metadata.name),
  );
  const capacity = options.capacity ? given : await askNodes(cluster, nodePool, notes);

  const scene: Scene = { queues, capacity };
  const assume = options.assume ?? (hasWork(scene) || options.demand ? "current" : "busy");
  const demands = edits.filter(({ path }) => path[0] === "demand");
  const changes = edits.filter((edit) => !demands.includes(edit));
  const assumed = (world: Scene): Scene => (assume === "busy" ? allBusy(world) : world);
  // A change of spec is compared under one demand, or its own effect could not be seen.
  const before = edited(assumed(scene), changes.length > 0 ? demands : []);
  const after = edits.length > 0 ? edited(assumed(edited(scene, changes)), demands) : undefined;
  if (changes.length > 0 && demands.length > 0) notes.push("--demand holds both before and after --set.");
  const findings = [...findingsOf(edited({ queues: all, capacity }, changes).queues), ...strayWork];

  const mentioned = [...Object.keys(given), ...edits.map((edit) => edit.resource)];
  const wanted = options.resource ? [options.resource] : RESOURCES.filter((resource) => mentioned.includes(resource));
  return {
    report: { capacity, assume, queues: rowsOf(before, after), findings, notes },
    resources: wanted.length > 0 ? wanted : ["gpu"],
  };
}

/** Each node pool has a scheduler of its own, which divides its own Nodes among its own queues. */
function chooseNodePool(queues: SceneQueue[], asked: string | undefined, notes: string[]): string | undefined {
  const pools = [...new Set(queues.map(nodePoolOf))];
  const named = (list: typeof pools): string => listOf(list.map((pool) => quote(pool ?? "")));
  const chosen = asked === undefined ? (pools.includes(undefined) ? undefined : pools[0]) : asked || undefined;
  if (!pools.includes(chosen))
    throw new BadOption(`--node-pool is ${quote(asked)}, but the queues are in ${named(pools)}.`);
  const others = pools.filter((pool) => pool !== chosen);
  if (chosen !== undefined) notes.push(`These are the queues of the node pool ${quote(chosen)}.`);
  if (others.length > 0) notes.push(`Other queues are in the node pool ${named(others)}. Choose one with --node-pool.`);
  return chosen;
}

async function askNodes(
  cluster: () => Promise<Kube>,
  nodePool: string | undefined,
  notes: string[],
): Promise<Partial<Amounts>> {
  try {
    const capacity = await capacityOfNodes(await cluster(), nodePool);
    notes.push(
      capacity
        ? "The capacity is that of the ready Nodes, less what other schedulers use."
        : "The cluster has no ready Nodes.",
    );
    return capacity ?? {};
  } catch (error) {
    if (!(error instanceof Unreachable || error instanceof ApiError)) throw error;
    notes.push(`The Nodes could not be asked for their capacity. ${error.message}`);
    return {};
  }
}
