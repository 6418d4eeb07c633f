import { FleetError } from "../../common/errors";
import { isPlainObject } from "../../common/json";
import { quote } from "../../common/text";
import {
  type Amounts,
  DEFAULT_ALLOWANCE,
  defaultQuota,
  perResource,
  readAmount,
  type ResourceName,
  RESOURCES,
  UNLIMITED,
} from "./amounts";
import { type ShareRequest, divide } from "./division";
import { type ForestNode, buildForest } from "./forest";

/** Numbers are GPUs, millicores and megabytes. Text carries a unit, as in `"8 cores"` or `"64Gi"`. */
export interface ResourceAmounts {
  gpu?: number | string;
  cpu?: number | string;
  memory?: number | string;
}

interface AllowanceArgs {
  quota?: number | string;
  limit?: number | string;
  overQuotaWeight?: number;
}

export interface FairShareQueue {
  name: string;
  /** As in a `Queue`'s arguments, with the same defaults. */
  spec: {
    displayName?: string;
    parentQueue?: string;
    priority?: number;
    resources?: { gpu?: AllowanceArgs; cpu?: AllowanceArgs; memory?: AllowanceArgs };
    preemptMinRuntime?: string;
    reclaimMinRuntime?: string;
  };
  /** What its own work asks for, without its descendants'. The default is none; `"unlimited"` is all it can get. */
  demand?: ResourceAmounts;
  /** Its past consumption, as a fraction of the capacity from 0 to 1. The default is 0. */
  usage?: { gpu?: number; cpu?: number; memory?: number };
  /** Smaller for an older queue, which wins a tie. The default is 0; then the smaller name wins. */
  created?: number;
}

export interface FairShareArgs {
  /** What there is to divide. A resource that is left out counts as 0. */
  capacity: ResourceAmounts;
  queues: readonly FairShareQueue[];
  /** How much `usage` counts: the scheduler's `kValue`. The default is 1. */
  k?: number;
}

/** By the queue's name, in GPUs, millicores and megabytes. */
export type FairShares = Record<string, { gpu: number; cpu: number; memory: number }>;

const DEFAULT_PRIORITY = 100;
const BYTES_PER_MEGABYTE = 1e6;

/**
 * Divides a cluster among queues as the KAI scheduler does, rounding and tie-breaks included. A queue whose parent is
 * missing, or that is in a cycle, gets nothing, and neither do its descendants.
 *
 * @example
 * fairShare({
 *   capacity: { gpu: 12 },
 *   queues: [
 *     { name: "vision", spec: { resources: { gpu: { quota: 4 } } }, demand: { gpu: 16 } },
 *     { name: "speech", spec: {}, demand: { gpu: 16 } },
 *   ],
 * }).vision.gpu; // 8
 */
export function fairShare({ capacity, queues, k = 1 }: FairShareArgs): FairShares {
  const isList: boolean = Array.isArray(queues);
  if (!isList) refuse("queues", queues, "but it must be a list of { name, spec, demand }.");
  checkResourceNames(capacity, "capacity");
  const names = new Set<string>();
  const entries = queues.map((queue): Entry => {
    if (names.has(queue.name)) throw new FleetError(`fairShare: two queues are named ${quote(queue.name)}.`);
    names.add(queue.name);
    return { queue, requests: shareRequestsOf(queue), shares: { gpu: 0, cpu: 0, memory: 0 } };
  });

  const { roots, rooted } = buildForest(entries, ({ queue }) => [queue.name, queue.spec?.parentQueue]);
  for (const { queue, parent } of rooted.toReversed()) {
    if (parent)
      for (const resource of RESOURCES) parent.queue.requests[resource].demand += queue.requests[resource].demand;
  }
  const sensitivity = Math.max(0, readFinite(k, "k"));
  const divideAmong = (siblings: ForestNode<Entry>[], totals: Amounts): void => {
    for (const resource of RESOURCES) {
      const parts = divide(
        totals[resource],
        siblings.map(({ queue }) => queue.requests[resource]),
        sensitivity,
      );
      siblings.forEach(({ queue }, index) => (queue.shares[resource] = parts[index] ?? 0));
    }
  };
  divideAmong(
    roots,
    perResource((resource) => totalOf(capacity, resource)),
  );
  for (const { queue, children } of rooted) if (children.length > 0) divideAmong(children, queue.shares);

  for (const { shares } of entries) shares.memory /= BYTES_PER_MEGABYTE;
  return Object.fromEntries(entries.map(({ queue, shares }) => [queue.name, shares]));
}

/** Amounts are in the scheduler's units, so memory is in bytes. */
interface Entry {
  queue: FairShareQueue;
  requests: Record<ResourceName, ShareRequest>;
  shares: Amounts;
}

function totalOf(capacity: ResourceAmounts, resource: ResourceName): number {
  const total = toSchedulerUnit(resource, requireAmount(resource, capacity[resource] ?? 0, `capacity.${resource}`));
  return total === Infinity
    ? refuse(`capacity.${resource}`, capacity[resource], "but it must be a finite amount.")
    : total;
}

const PATHS = perResource((resource) => ({
  quota: `spec.resources.${resource}.quota`,
  limit: `spec.resources.${resource}.limit`,
  weight: `spec.resources.${resource}.overQuotaWeight`,
  demand: `demand.${resource}`,
  usage: `usage.${resource}`,
}));

function shareRequestsOf({ name, spec, demand, usage, created }: FairShareQueue): Record<ResourceName, ShareRequest> {
  if (demand) checkResourceNames(demand, "demand", name);
  if (usage) checkResourceNames(usage, "usage", name);
  const gpus = readBound("gpu", spec?.resources?.gpu?.quota ?? DEFAULT_ALLOWANCE.quota, PATHS.gpu.quota, name);
  return perResource((resource) => {
    const [given, paths] = [spec?.resources?.[resource], PATHS[resource]];
    const limit = readBound(resource, given?.limit ?? DEFAULT_ALLOWANCE.limit, paths.limit, name);
    const quota = given?.quota ?? undefined;
    return {
      name,
      priority: readFinite(spec?.priority ?? DEFAULT_PRIORITY, "spec.priority", name),
      created: readFinite(created ?? 0, "created", name),
      quota: quota === undefined ? defaultQuota(gpus, limit) : readBound(resource, quota, paths.quota, name),
      limit,
      weight: readFinite(given?.overQuotaWeight ?? DEFAULT_ALLOWANCE.overQuotaWeight, paths.weight, name),
      demand: toSchedulerUnit(resource, requireAmount(resource, demand?.[resource] ?? 0, paths.demand, name)),
      usage: readFinite(usage?.[resource] ?? 0, paths.usage, name),
    };
  });
}

/** A quota or limit as the scheduler takes it, which is with any negative number too. */
function readBound(resource: ResourceName, value: number | string, path: string, queue: string): number {
  const number =
    typeof value === "number" && value < 0
      ? readFinite(value, path, queue)
      : requireAmount(resource, value, path, queue);
  return resource === "memory" ? Math.max(UNLIMITED, number * BYTES_PER_MEGABYTE) : number;
}

/** The scheduler counts capacity and demand in bytes to begin with, so scaling them must add no error. */
function toSchedulerUnit(resource: ResourceName, value: number): number {
  if (value === UNLIMITED) return Infinity;
  if (resource !== "memory" || value === 0) return value;
  const [digits, exponent] = value.toExponential().split("e");
  return Number(`${digits}e${Number(exponent) + Math.log10(BYTES_PER_MEGABYTE)}`);
}

function requireAmount(resource: ResourceName, value: unknown, path: string, queue?: string): number {
  const result = readAmount(resource, value);
  return typeof result === "number" ? result : refuse(path, value, result.problem, queue);
}

function readFinite(value: number, path: string, queue?: string): number {
  return Number.isFinite(value) ? value : refuse(path, value, "but it must be a finite number.", queue);
}

function checkResourceNames(amounts: unknown, path: string, queue?: string): void {
  if (isPlainObject(amounts) && Object.keys(amounts).every((key) => Object.hasOwn(PATHS, key))) return;
  refuse(path, amounts, "but it must be an object with gpu, cpu or memory.", queue);
}

function refuse(path: string, value: unknown, problem: string, queue?: string): never {
  const subject = queue === undefined ? path : `queue ${quote(queue)}: ${path}`;
  throw new FleetError(`fairShare: ${subject} is ${quote(value)}, ${problem}`);
}
