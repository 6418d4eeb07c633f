import { FleetError } from "../common/errors";
import { isPlainObject } from "../common/json";
import { quote } from "../common/text";
import { DEFAULT_ALLOWANCE, readAmount, type Resource, RESOURCES, UNLIMITED } from "./amounts";
import { type Claim, divide } from "./division";
import { type Branch, type Forest, growForest } from "./forest";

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
  /** As in a `Queue`'s arguments, with the same defaults: quota 0, no limit, weight 1 and priority 100. */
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
  if (!Array.isArray(queues as unknown)) {
    throw new FleetError(`fairShare: queues is ${quote(queues)}. Use a list of { name, spec, demand }.`);
  }
  const shares = new Map<string, FairShares[string]>();
  for (const { name } of queues) {
    if (shares.has(name)) throw new FleetError(`fairShare: two queues are named ${quote(name)}. Give each once.`);
    shares.set(name, { gpu: 0, cpu: 0, memory: 0 });
  }
  const forest = growForest(queues, ({ name, spec }) => [name, spec?.parentQueue]);
  const sensitivity = Math.max(0, finite(k, "k"));
  checkResourceNames(capacity, "capacity");
  for (const resource of RESOURCES) {
    const total = exactly(resource, amount(resource, capacity[resource] ?? 0, `capacity.${resource}`));
    if (total === Infinity) throw new FleetError(`fairShare: capacity.${resource} is unlimited. Give an amount.`);
    for (const [{ name }, share] of divideDown(forest, resource, total, sensitivity)) {
      const result = shares.get(name);
      if (result) result[resource] = resource === "memory" ? share / BYTES_PER_MEGABYTE : share;
    }
  }
  return Object.fromEntries(shares);
}

type QueueBranch = Branch<FairShareQueue>;

function divideDown(
  { roots, rooted }: Forest<FairShareQueue>,
  resource: Resource,
  total: number,
  k: number,
): Map<QueueBranch, number> {
  const claims = new Map<QueueBranch, Claim>();
  const claimsOf = (branches: QueueBranch[]): Claim[] => branches.flatMap((branch) => claims.get(branch) ?? []);
  for (const branch of rooted.toReversed()) {
    const claim = claimOf(branch.queue, resource);
    for (const child of claimsOf(branch.children)) claim.request += child.request;
    claims.set(branch, claim);
  }

  const shares = new Map<QueueBranch, number>();
  const divideAmong = (siblings: QueueBranch[], whole: number): void => {
    const parts = divide(whole, claimsOf(siblings), k);
    siblings.forEach((sibling, index) => shares.set(sibling, parts[index] ?? 0));
  };
  divideAmong(roots, total);
  for (const branch of rooted) if (branch.children.length > 0) divideAmong(branch.children, shares.get(branch) ?? 0);
  return shares;
}

function claimOf({ name, spec, demand, usage, created }: FairShareQueue, resource: Resource): Claim {
  const given = spec?.resources?.[resource];
  const at = `queue "${name}": `;
  const bound = (key: "quota" | "limit"): number => {
    const value = given?.[key] ?? DEFAULT_ALLOWANCE[key];
    const path = `${at}spec.resources.${resource}.${key}`;
    // The scheduler accepts any number, and so must a function that says what it would do.
    const number = typeof value === "number" && value < 0 ? finite(value, path) : amount(resource, value, path);
    return resource === "memory" ? Math.max(UNLIMITED, number * BYTES_PER_MEGABYTE) : number;
  };
  checkResourceNames(demand ?? {}, `${at}demand`);
  checkResourceNames(usage ?? {}, `${at}usage`);
  return {
    name,
    priority: finite(spec?.priority ?? DEFAULT_PRIORITY, `${at}spec.priority`),
    created: finite(created ?? 0, `${at}created`),
    quota: bound("quota"),
    limit: bound("limit"),
    weight: finite(
      given?.overQuotaWeight ?? DEFAULT_ALLOWANCE.overQuotaWeight,
      `${at}spec.resources.${resource}.overQuotaWeight`,
    ),
    request: exactly(resource, amount(resource, demand?.[resource] ?? 0, `${at}demand.${resource}`)),
    usage: finite(usage?.[resource] ?? 0, `${at}usage.${resource}`),
  };
}

/** In the scheduler's unit. It counts capacity and demand in bytes, so multiplying must not add an error. */
function exactly(resource: Resource, value: number): number {
  if (value === UNLIMITED) return Infinity;
  if (resource !== "memory" || Number.isInteger(value))
    return resource === "memory" ? value * BYTES_PER_MEGABYTE : value;
  const [digits, exponent] = value.toExponential().split("e");
  return Number(`${digits}e${Number(exponent) + Math.log10(BYTES_PER_MEGABYTE)}`);
}

function amount(resource: Resource, value: unknown, path: string): number {
  const result = readAmount(resource, value);
  if (typeof result === "number") return result;
  throw new FleetError(`fairShare: ${path} is ${quote(value)}, ${result.problem}`);
}

function finite(value: number, path: string): number {
  if (Number.isFinite(value)) return value;
  throw new FleetError(`fairShare: ${path} is ${quote(value)}, but it must be a finite number.`);
}

function checkResourceNames(amounts: unknown, path: string): void {
  if (isPlainObject(amounts) && Object.keys(amounts).every((key) => RESOURCES.some((name) => name === key))) return;
  throw new FleetError(`fairShare: ${path} is ${quote(amounts)}. Use an object with gpu, cpu or memory.`);
}
