// Amounts in a Queue's own units: GPUs, millicores and megabytes (10^6 bytes).
import { parseQuantity, type ResourceList } from "../../clients/kubernetes/quantity";

export const RESOURCES = ["gpu", "cpu", "memory"] as const;
export type ResourceName = (typeof RESOURCES)[number];
export type Amounts = Record<ResourceName, number>;

export const UNLIMITED = -1;

export interface Allowance {
  quota: number;
  limit: number;
  overQuotaWeight: number;
}

export const ALLOWANCE_KEYS = ["quota", "limit", "overQuotaWeight"] as const;

/** What this package writes for a value that the arguments leave out, but see `defaultQuota`. */
export const DEFAULT_ALLOWANCE: Allowance = { quota: 0, limit: UNLIMITED, overQuotaWeight: 1 };
/** What the scheduler reads for a value that an object leaves out. */
export const ABSENT_ALLOWANCE: Allowance = { quota: 0, limit: 0, overQuotaWeight: 0 };

/** Sums of fractions are off by far less than this, and no real amount is as small. */
const TOLERANCE = 1e-6;
/** Each unit as a power of ten of the Kubernetes one. */
const POWER: Amounts = { gpu: 0, cpu: -3, memory: 6 };
const MIG_SLICE = /^nvidia\.com\/mig-(\d+)g\.\d+gb$/;
const NUMBER_AND_UNIT = /^([+-]?(?:\d+\.?\d*|\.\d+)) *([a-z]*)$/i;
const UNITS: Record<ResourceName, [spelling: RegExp, suffix: string][]> = {
  gpu: [
    [/^(gpus?)?$/i, ""],
    [/^m$/, "m"],
  ],
  cpu: [
    [/^(cores?|v?cpus?)$/i, ""],
    [/^(m|millicores?)$/, "m"],
  ],
  memory: [
    [/^([KMGTPE]i|[kMGTPE])B?$/, "$1"],
    [/^KB?$/, "k"],
    [/^(B|bytes?)$/, ""],
  ],
};
const EXAMPLES: Record<ResourceName, string> = {
  gpu: "a number of GPUs, such as 8 or 0.5",
  cpu: 'a number of millicores, or text such as "500m" or "8 cores"',
  memory: 'a number of megabytes, or text such as "64Gi" or "500MB"',
};

export function perResource<T>(valueOf: (resource: ResourceName) => T): Record<ResourceName, T> {
  return { gpu: valueOf("gpu"), cpu: valueOf("cpu"), memory: valueOf("memory") };
}

export function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

/** A CPU or memory quota that is left out. A non-preemptible job must fit every quota, so 0 would void that of GPUs. */
export function defaultQuota<Limit>(gpuQuota: number, limit: Limit): Limit | number {
  return gpuQuota === 0 ? DEFAULT_ALLOWANCE.quota : limit;
}

/** Reads a number, or text with a unit. A `problem` follows `<field> is <value>, `. */
export function readAmount(resource: ResourceName, value: unknown): number | { problem: string } {
  const amount = typeof value === "string" ? readText(resource, value.trim()) : value;
  if (amount === Infinity) return UNLIMITED;
  if (typeof amount === "number" && (amount >= 0 || amount === UNLIMITED)) return amount;
  if (typeof amount === "number" && amount < 0) {
    return { problem: 'which is negative. Use 0 or more, or -1 for "unlimited".' };
  }
  const [, count, unit] = (typeof value === "string" && NUMBER_AND_UNIT.exec(value.trim())) || [];
  if (unit === "" && Number(count) > 0) return { problem: `which has no unit. Write ${readings(resource, count)}.` };
  return { problem: `which is not an amount. Use ${EXAMPLES[resource]}, or "unlimited".` };
}

function readText(resource: ResourceName, text: string): number | undefined {
  if (text.toLowerCase() === "unlimited" || text === "-1") return UNLIMITED;
  const [, count, unit = ""] = NUMBER_AND_UNIT.exec(text) ?? [];
  if (count === undefined) return undefined;
  // "-1m" is a negative amount, and must not pass for "unlimited".
  if (Number(count) < 0) return -Infinity;
  if (unit === "" && Number(count) === 0) return 0;
  const [spelling, suffix = ""] = UNITS[resource].find(([pattern]) => pattern.test(unit)) ?? [];
  return spelling && parseQuantity(count + unit.replace(spelling, suffix), POWER[resource]);
}

/** The two things that a bare number may mean. */
function readings(resource: ResourceName, count: string | number | undefined): string {
  return resource === "cpu"
    ? `"${count} cores" for cores, or "${count}m" for millicores`
    : `"${count}Gi" for gibibytes, or "${count}MB" for megabytes`;
}

/** For a bare number that was probably not meant in a Queue's unit: how it is read, and both ways to write it. */
export function describeUnitMistake(resource: ResourceName, value: unknown): string | undefined {
  if (resource === "gpu" || typeof value !== "number" || value <= 0) return undefined;
  const describe = (unit: string, likely: string, suffix: string): string =>
    `which is read as ${value} ${unit}. If you mean ${likely}, write "${value}${suffix}"; if not, write ` +
    `"${withUnit(resource, value)}".`;
  if (resource === "cpu") {
    const isUsualMillicores = value >= 1000 || (value >= 100 && value % 50 === 0);
    return isUsualMillicores ? undefined : describe("millicores", "cores", " cores");
  }
  return value < 1000 ? describe("MB", "gigabytes", "Gi") : value >= 1e9 ? describe("MB", "bytes", "B") : undefined;
}

function withUnit(resource: ResourceName, amount: number): string {
  const digits = amount.toLocaleString("en", { useGrouping: false, maximumFractionDigits: 20 });
  return digits + (resource === "cpu" ? "m" : "MB");
}

/** A number in a Queue's units as an argument: with its unit where the bare number would be refused. */
export function toArgument(resource: ResourceName, amount: number): number | string {
  return describeUnitMistake(resource, amount) ? withUnit(resource, amount) : amount;
}

/** An amount for people: `8`, `500m`, `64 cores`, `512Gi`. */
export function formatAmount(resource: ResourceName, amount: number): string {
  const short = (value: number): number => Number(value.toFixed(3));
  if (amount === UNLIMITED || amount === Infinity) return "unlimited";
  if (resource === "gpu" || amount === 0) return String(short(amount));
  if (resource === "cpu") {
    return amount < 1000 ? `${short(amount)}m` : `${short(amount / 1000)} core${amount === 1000 ? "" : "s"}`;
  }
  const bytes = Math.round(amount * 1e6);
  const decimal = bytes % 1e6 === 0 && bytes % 2 ** 20 !== 0;
  const [base, units] = decimal ? [1000, ["B", "kB", "MB", "GB", "TB"]] : [1024, ["B", "Ki", "Mi", "Gi", "Ti"]];
  const step = Math.max(
    0,
    units.findLastIndex((_, index) => bytes >= base ** index),
  );
  return `${short(bytes / base ** step)}${units[step]}`;
}

/** Whether `amount` is more than `bound`, where either may be unlimited. */
export function exceeds(amount: number, bound: number): boolean {
  return bound !== UNLIMITED && (amount === UNLIMITED || amount - bound > TOLERANCE);
}

export function sumAmounts(amounts: readonly number[]): number {
  return amounts.includes(UNLIMITED) ? UNLIMITED : amounts.reduce((sum, amount) => sum + amount, 0);
}

/** How many GPUs one unit of a Kubernetes resource is to the scheduler. A MIG slice of `3g.20gb` is three. */
function gpusPerUnit(name: string): number {
  // A status lists claimed devices under their DeviceClass, whose name has no slash.
  const isWholeGpu = name.includes("/") ? name.endsWith("/gpu") : /gpu/i.test(name);
  return isWholeGpu ? 1 : Number(MIG_SLICE.exec(name)?.[1] ?? 0);
}

/** Kubernetes quantities, as in a status or a Node's `allocatable`, in a Queue's units. Any vendor's GPUs count. */
export function amountsOf(list?: ResourceList | null): Amounts {
  const read = (name: string, power: number): number => parseQuantity(list?.[name] ?? 0, power) ?? 0;
  return {
    gpu: Object.keys(list ?? {}).reduce((sum, name) => sum + gpusPerUnit(name) * read(name, POWER.gpu), 0),
    cpu: read("cpu", POWER.cpu),
    memory: read("memory", POWER.memory),
  };
}
