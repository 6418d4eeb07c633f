// Values and units that a queue's arguments leave out, where the scheduler could read something other than was meant.
import { formatPath, isPlainObject, type JsonObject, valueAt, withValueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";
import { ifKnown, UNKNOWN } from "../../framework/unknown";
import {
  type Allowance,
  ALLOWANCE_KEYS,
  defaultQuota,
  describeUnitMistake,
  exceeds,
  formatAmount,
  isAbsent,
  type ResourceName,
  RESOURCES,
  toArgument,
} from "./amounts";
import { allowancePath, allowanceOf, type QueueLike } from "./hierarchy";
import type { Args } from "./schema";

const CPU_AND_MEMORY = ["cpu", "memory"] as const;

type Field = readonly [resource: ResourceName, key: keyof Allowance];

const FIELDS = RESOURCES.flatMap((resource) => ALLOWANCE_KEYS.map((key): Field => [resource, key]));
const pathOf = (field: Field): string[] => allowancePath(...field);

/** False also where the value is not known yet. `given` is the arguments as written. */
function leavesOut(given: JsonObject, field: Field): boolean {
  return ifKnown(() => isAbsent(valueAt(given, pathOf(field)))) ?? false;
}

function isPastedManifest(given: JsonObject): boolean {
  return ifKnown(() => Boolean(given.apiVersion || given.kind)) ?? true;
}

/** Fills in the CPU and memory quotas. In a pasted manifest an absent one stays 0, as the scheduler read it. */
export function fillQuotas(args: Args, given: JsonObject): Args {
  const gpus = valueAt(args, pathOf(["gpu", "quota"])) ?? UNKNOWN;
  if (gpus === 0 || isPastedManifest(given)) return args;
  return CPU_AND_MEMORY.reduce((filled, resource) => {
    const allowance = valueAt(args, ["spec", "resources", resource]);
    if (!isPlainObject(allowance) || !leavesOut(given, [resource, "quota"])) return filled;
    const quota = gpus === UNKNOWN ? UNKNOWN : defaultQuota(gpus as number, allowance.limit);
    return withValueAt(filled, pathOf([resource, "quota"]), quota);
  }, args);
}

/** A quota that nobody wrote must not promise more than the parent has. */
export function* checkDefaultQuotas(args: QueueLike, given: JsonObject, parent: QueueLike): Iterable<Diagnostic> {
  for (const resource of CPU_AND_MEMORY.filter((resource) => leavesOut(given, [resource, "quota"]))) {
    const [own, parentQuota] = [args, parent].map((queue) => ifKnown(() => allowanceOf(queue, resource, "quota")));
    if (own === undefined || parentQuota === undefined || !exceeds(own, parentQuota)) continue;
    const hint =
      parentQuota === 0
        ? "Give both queues one, or write quota: 0 to run preemptible jobs only."
        : `Give it a part of that, as in quota: ${quote(formatAmount(resource, parentQuota))}.`;
    yield error(
      allowancePath(resource, "quota"),
      `spec.resources.${resource}.quota is missing. Beside a GPU quota it would be ${formatAmount(resource, own)}, ` +
        `but that of the parent "${parent.metadata.name}" is ${formatAmount(resource, parentQuota)}. ${hint}`,
    );
  }
}

export function* checkPastedManifest(given: JsonObject): Iterable<Diagnostic> {
  if (!isPastedManifest(given)) return;
  const absent = FIELDS.filter((field) => field[1] !== "quota" && leavesOut(given, field));
  if (absent.length === 0) return;
  yield error(
    ["spec", "resources"],
    `spec.resources lacks ${listOf(absent.map((field) => field.join(".")))}. With apiVersion or kind this is a ` +
      "manifest, in which the scheduler reads each as 0: a limit of 0 blocks every pod that asks for the resource. " +
      "This package would write limit -1, which is no limit, and overQuotaWeight 1. Write the values that you mean, " +
      "or run `compute-fleet convert` on the manifest.",
  );
}

/**
 * The values that the program does not name and that the common check of an adoption cannot see change: those that the
 * object omits, which are 0 to the scheduler, and the quotas that a tree has summed up.
 */
export function* checkAdoptedDefaults(args: Args, given: JsonObject, object: QueueLike): Iterable<Diagnostic> {
  const changed = FIELDS.flatMap((field) => {
    const [resource, key] = field;
    const isImplied = leavesOut(given, field) || (key === "quota" && ifKnown(() => args.summedQuotas?.[resource]));
    const [live, value] = [
      allowanceOf(object, ...field),
      isImplied ? ifKnown(() => allowanceOf(args, ...field)) : undefined,
    ];
    return value === undefined || value === live
      ? []
      : [`${formatPath(pathOf(field))} is ${live} and would be ${value}`];
  });
  if (changed.length === 0) return;
  yield error(
    ["spec", "resources"],
    `Adopting it would change values that the program does not name: ${listOf(changed)}. The scheduler reads an ` +
      "absent one as 0. Declare them, adopt it as it is, and edit it afterwards.",
  );
}

interface UnitMistake {
  path: string[];
  /** The same amount with its unit. */
  text: number | string;
  /** For an argument, which may be written either way. */
  message: string;
  /** For an object, which holds only numbers. */
  reading: string;
}

/** The bare numbers that were probably not meant in a Queue's units. */
export function findUnitMistakes(queue: object): UnitMistake[] {
  return FIELDS.filter(([, key]) => key !== "overQuotaWeight").flatMap((field) => {
    const path = pathOf(field);
    const value = ifKnown(() => valueAt(queue, path)) as number;
    const mistake = describeUnitMistake(field[0], value);
    if (!mistake) return [];
    const [opening, text] = [`${formatPath(path)} is ${value}`, toArgument(field[0], value)];
    const reading = `${opening}, which the scheduler reads as ${quote(text)}. Check that this is meant.`;
    return [{ path, text, message: `${opening}, ${mistake}`, reading }];
  });
}

/** A queue whose numbers are known to be in a Queue's units, as arguments that are not refused for a lack of one. */
export function withUnits<T extends object>(queue: T): T {
  return findUnitMistakes(queue).reduce((result, { path, text }) => withValueAt(result, path, text), queue);
}
