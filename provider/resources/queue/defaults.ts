// What a queue's arguments leave unsaid, values and units, where the scheduler could read something else than was meant.
import { formatPath, isPlainObject, type JsonObject, valueAt, withValueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { type Finding, refusal } from "../../framework/definition";
import { ifKnown, UNKNOWN } from "../../framework/unknown";
import {
  type Allowance,
  defaultQuota,
  describeUnitMistake,
  exceeds,
  formatAmount,
  isAbsent,
  type Resource,
  RESOURCES,
  toArgument,
} from "./amounts";
import { allowed, type QueueLike } from "./hierarchy";
import type { Args } from "./schema";

const KEYS = ["quota", "limit", "overQuotaWeight"] as const;
const BESIDE_GPUS = ["cpu", "memory"] as const;

type Place = readonly [resource: Resource, key: keyof Allowance];

const PLACES = RESOURCES.flatMap((resource) => KEYS.map((key): Place => [resource, key]));
const pathOf = (place: Place): string[] => ["spec", "resources", ...place];

/** False also where the value is not known yet. `given` is the arguments as written. */
function leavesOut(given: JsonObject, place: Place): boolean {
  return ifKnown(() => isAbsent(valueAt(given, pathOf(place)))) ?? false;
}

function isPastedManifest(given: JsonObject): boolean {
  return ifKnown(() => Boolean(given.apiVersion || given.kind)) ?? true;
}

/** Fills in the CPU and memory quotas. In a pasted manifest an absent one stays 0, as the scheduler read it. */
export function fillQuotas(args: Args, given: JsonObject): Args {
  const gpus = valueAt(args, pathOf(["gpu", "quota"])) ?? UNKNOWN;
  if (gpus === 0 || isPastedManifest(given)) return args;
  return BESIDE_GPUS.reduce((filled, resource) => {
    const allowance = valueAt(args, ["spec", "resources", resource]);
    if (!isPlainObject(allowance) || !leavesOut(given, [resource, "quota"])) return filled;
    const quota = gpus === UNKNOWN ? UNKNOWN : defaultQuota(gpus as number, allowance.limit);
    return withValueAt(filled, pathOf([resource, "quota"]), quota);
  }, args);
}

/** A quota that nobody wrote must not promise more than the parent has. */
export function* checkDefaultQuotas(args: QueueLike, given: JsonObject, parent: QueueLike): Iterable<Finding> {
  for (const resource of BESIDE_GPUS.filter((resource) => leavesOut(given, [resource, "quota"]))) {
    const [own, above] = [args, parent].map((queue) => ifKnown(() => allowed(queue, resource, "quota")));
    if (own === undefined || above === undefined || !exceeds(own, above)) continue;
    const hint =
      above === 0
        ? "Give both queues one, or write quota: 0 to run preemptible jobs only."
        : `Give it a part of that, as in quota: ${quote(formatAmount(resource, above))}.`;
    yield refusal(
      `spec.resources.${resource}.quota is missing. Beside a GPU quota it would be ${formatAmount(resource, own)}, ` +
        `but that of the parent "${parent.metadata.name}" is ${formatAmount(resource, above)}. ${hint}`,
    );
  }
}

export function* checkPastedManifest(given: JsonObject): Iterable<Finding> {
  if (!isPastedManifest(given)) return;
  const absent = PLACES.filter((place) => place[1] !== "quota" && leavesOut(given, place));
  if (absent.length === 0) return;
  yield refusal(
    `spec.resources lacks ${listOf(absent.map((place) => place.join(".")))}. With apiVersion or kind this is a ` +
      "manifest, in which the scheduler reads each as 0: a limit of 0 blocks every pod that asks for the resource. " +
      "This package would write limit -1, which is no limit, and overQuotaWeight 1. Write the values that you mean, " +
      "or run `compute-fleet convert` on the manifest.",
  );
}

/**
 * The values that the program does not name and that the common check of an adoption cannot see change: those that the
 * object omits, which are 0 to the scheduler, and the quotas that a tree has summed up.
 */
export function* checkAdoptedDefaults(args: Args, given: JsonObject, object: QueueLike): Iterable<Finding> {
  const changed = PLACES.flatMap((place) => {
    const [resource, key] = place;
    const isImplied = leavesOut(given, place) || (key === "quota" && ifKnown(() => args.summedQuotas?.[resource]));
    const [live, value] = [allowed(object, ...place), isImplied ? ifKnown(() => allowed(args, ...place)) : undefined];
    return value === undefined || value === live
      ? []
      : [`${formatPath(pathOf(place))} is ${live} and would be ${value}`];
  });
  if (changed.length === 0) return;
  yield refusal(
    `Adopting it would change values that the program does not name: ${listOf(changed)}. The scheduler reads an ` +
      "absent one as 0. Declare them, adopt it as it is, and edit it afterwards.",
  );
}

export interface UnitMistake {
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
  return PLACES.filter(([, key]) => key !== "overQuotaWeight").flatMap((place) => {
    const path = pathOf(place);
    const value = ifKnown(() => valueAt(queue, path)) as number;
    const mistake = describeUnitMistake(place[0], value);
    if (!mistake) return [];
    const [opening, text] = [`${formatPath(path)} is ${value}`, toArgument(place[0], value)];
    const reading = `${opening}, which the scheduler reads as ${quote(text)}. Check that this is meant.`;
    return [{ path, text, message: `${opening}, ${mistake}`, reading }];
  });
}

/** A queue whose numbers are known to be in a Queue's units, as arguments that are not refused for a lack of one. */
export function withUnits<T extends object>(queue: T): T {
  return findUnitMistakes(queue).reduce((result, { path, text }) => withValueAt(result, path, text), queue);
}
