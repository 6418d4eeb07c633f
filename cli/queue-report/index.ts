import { listOf, quote } from "../../provider/common/text";
import { connect, type Kube } from "../../provider/clients/kubernetes/connect";
import { ApiError, Unreachable } from "../../provider/clients/kubernetes/errors";
import type { Connection } from "../../provider/clients/kubernetes/connection";
import {
  type Amounts,
  findOvercommits,
  nodePoolOf,
  readCapacity,
  type ResourceName,
  RESOURCES,
} from "../../provider/resources/queue/cli";
import { UnreadableSource } from "../manifests";
import { readQueuesFromCluster } from "./from-cluster";
import { readQueuesFromFiles } from "./from-files";
import { checkQueues, type QueueReport, rowsOf } from "./report";
import { withAllBusy, hasWork, type Scenario, type ScenarioQueue, withGpuMemoryDemand } from "./scenario";
import { InvalidOption, applyEdits, parseCapacity, parseEdits, type WhatIfOptions } from "./what-if";

export { drawReport } from "./draw";

export function isUsageError(error: unknown): error is Error {
  return error instanceof InvalidOption || error instanceof UnreadableSource;
}

export interface QueuesOptions extends Connection, WhatIfOptions {
  file?: string[];
  capacity?: string[];
  assume?: QueueReport["assume"];
  nodePool?: string;
}

/** Reads the queues and works out their shares. `resources` are those worth drawing. */
export async function reportQueues(
  options: QueuesOptions,
): Promise<{ report: QueueReport; resources: ResourceName[] }> {
  const givenCapacity = parseCapacity(options.capacity ?? []);
  let connecting: Promise<Kube> | undefined;
  const cluster = (): Promise<Kube> => (connecting ??= connect(options));
  const listing = options.file ? await readQueuesFromFiles(options.file) : await readQueuesFromCluster(await cluster());
  const { queues: all, notes } = listing;
  if (all.length === 0) {
    const isExplained = listing.findings.some(({ file }) => file !== undefined);
    const empty = options.file && !isExplained ? [`There is no Queue in ${listOf(options.file)}.`] : [];
    const findings = [...empty.map((message) => ({ severity: "error" as const, message })), ...listing.findings];
    if (!options.file) notes.unshift("The cluster has no queues.");
    return { report: { capacity: givenCapacity, assume: "current", queues: [], findings, notes }, resources: [] };
  }

  const nodePool = chooseNodePool(all, options.nodePool, notes);
  const queues = all.filter((queue) => nodePoolOf(queue) === nodePool);
  const edits = parseEdits(
    options,
    queues.map(({ metadata }) => metadata.name),
  );
  const { amounts: capacity, gpuMemoryMiB } = options.capacity
    ? { amounts: givenCapacity }
    : await tryReadCapacity(cluster, nodePool, notes);
  const uncounted = gpuMemoryMiB ? [] : queues.filter(({ own }) => own?.gpuMemoryMiB);
  if (uncounted.length > 0) {
    const names = listOf(uncounted.map(({ metadata }) => quote(metadata.name)));
    notes.push(`The demand of ${names} leaves out pending requests for GPU memory, since a GPU's size is not known.`);
  }

  const scenario: Scenario = { queues: queues.map((queue) => withGpuMemoryDemand(queue, gpuMemoryMiB)), capacity };
  const assume = options.assume ?? (hasWork(scenario) || options.demand ? "current" : "busy");
  const demands = edits.filter(({ path }) => path[0] === "demand");
  const changes = edits.filter((edit) => !demands.includes(edit));
  const withAssumedDemand = (base: Scenario): Scenario => (assume === "busy" ? withAllBusy(base) : base);
  // With --set, both sides get the same --demand, so that the difference is the effect of --set alone.
  const before = applyEdits(withAssumedDemand(scenario), changes.length > 0 ? demands : []);
  const after = edits.length > 0 ? applyEdits(withAssumedDemand(applyEdits(scenario, changes)), demands) : undefined;
  if (changes.length > 0 && demands.length > 0) notes.push("--demand holds both before and after --set.");
  const findings = [
    ...checkQueues(applyEdits({ queues: all, capacity }, changes).queues),
    ...findOvercommits((after ?? before).queues, capacity).map(({ message }) => ({
      severity: "warning" as const,
      message,
    })),
    ...listing.findings,
  ];

  const mentioned = [...Object.keys(givenCapacity), ...edits.map((edit) => edit.resource)];
  const wanted = options.resource ? [options.resource] : RESOURCES.filter((resource) => mentioned.includes(resource));
  return {
    report: { capacity, assume, queues: rowsOf(before, after), findings, notes },
    resources: wanted.length > 0 ? wanted : ["gpu"],
  };
}

/** Each node pool has a scheduler of its own, which divides its own Nodes among its own queues. */
function chooseNodePool(queues: ScenarioQueue[], asked: string | undefined, notes: string[]): string | undefined {
  const pools = [...new Set(queues.map(nodePoolOf))];
  const named = (list: typeof pools): string => listOf(list.map((pool) => quote(pool ?? "")));
  const chosen = asked === undefined ? (pools.includes(undefined) ? undefined : pools[0]) : asked || undefined;
  if (!pools.includes(chosen))
    throw new InvalidOption(`--node-pool is ${quote(asked)}, but the queues are in ${named(pools)}.`);
  const others = pools.filter((pool) => pool !== chosen);
  if (chosen !== undefined) notes.push(`These are the queues of the node pool ${quote(chosen)}.`);
  if (others.length > 0) notes.push(`Other queues are in the node pool ${named(others)}. Choose one with --node-pool.`);
  return chosen;
}

/** A cluster that cannot be asked fails nothing: a note says why there are no shares. */
async function tryReadCapacity(
  cluster: () => Promise<Kube>,
  nodePool: string | undefined,
  notes: string[],
): Promise<{ amounts: Partial<Amounts>; gpuMemoryMiB?: number }> {
  try {
    const capacity = await readCapacity(await cluster(), nodePool);
    notes.push(
      capacity
        ? "The capacity is that of the ready Nodes, less what other schedulers use."
        : "The cluster has no ready Nodes.",
    );
    return capacity ?? { amounts: {} };
  } catch (error) {
    if (!(error instanceof Unreachable || error instanceof ApiError)) throw error;
    notes.push(`The Nodes could not be asked for their capacity. ${error.message}`);
    return { amounts: {} };
  }
}
