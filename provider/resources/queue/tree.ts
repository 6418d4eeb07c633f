// What a QueueTree knows of its queues as a whole.
import { isPlainObject, type JsonObject, valueAt, withValueAt } from "../../common/json";
import { table } from "../../common/table";
import { quote } from "../../common/text";
import { containsUnknown, throwOnUnknown } from "../../framework/unknown";
import { validate } from "../../framework/validate";
import { queueType } from ".";
import {
  defaultQuota,
  exceeds,
  formatAmount,
  isAbsent,
  readAmount,
  type ResourceName,
  RESOURCES,
  sumAmounts,
  toArgument,
  UNLIMITED,
} from "./amounts";
import { auditHierarchy } from "./audit";
import { checkDefaultQuotas } from "./defaults";
import { fairShare, type ResourceAmounts } from "./fair-share";
import { buildForest } from "./forest";
import { nameOf, parentOf } from "./hierarchy";
import { findOvercommits } from "./overcommit";
import type { Args } from "./schema";

export const MAX_TREE_QUEUES = 20_000;
const MAX_ROWS = 200;

export interface Member {
  name: string;
  /** With `parentQueue` filled in. */
  spec: JsonObject;
  /** For a parent whose quotas were summed up: its spec as the program wrote it. */
  written?: JsonObject;
}

/**
 * The queues of a nested declaration, parents first, and what is wrong with its shape. `sum` gives a parent's
 * `resources`, from its own and its children's.
 */
export function flattenTree(
  queues: unknown,
  sum: typeof sumQuotas = sumQuotas,
): { members: Member[]; problems: string[] } {
  const members = new Map<string, Member>();
  const specsBelow = new Map<string, JsonObject[]>();
  const problems: string[] = [];
  const families: { parent?: string; children: unknown }[] = [{ children: queues }];
  for (const { parent, children } of families) {
    if (!isPlainObject(children)) {
      const field = parent === undefined ? "queues" : `Queue "${parent}": children`;
      problems.push(
        `${field} must be a plain object of queues by name, as in { vision: {} }. Only values inside a queue may be Outputs.`,
      );
      continue;
    }
    for (const [name, node] of Object.entries(children)) {
      const title = `Queue ${quote(name)}`;
      if (node === undefined) continue;
      if (members.size === MAX_TREE_QUEUES) {
        return {
          members: [],
          problems: [`queues holds more than ${MAX_TREE_QUEUES} queues, the limit of one tree. Split it among stacks.`],
        };
      }
      if (members.has(name)) {
        problems.push(`${title} appears twice. A name is unique in the whole cluster, so rename one.`);
      } else if (name === "" || (node !== null && !isPlainObject(node))) {
        problems.push(`${title} must have a name and be a plain object, such as {}. Only its values may be Outputs.`);
      } else {
        const { children: below, ...spec } = node ?? {};
        if (parent !== undefined && spec.parentQueue && spec.parentQueue !== parent) {
          problems.push(
            `${title}: parentQueue is set, but the queue is among the children of "${parent}". Remove it, or move the queue.`,
          );
        }
        if (parent !== undefined) spec.parentQueue = parent;
        if (typeof spec.resources === "function") {
          problems.push(`${title}: resources is a function, an Output's own method. Use a Queue's output resources.`);
          delete spec.resources;
        }
        members.set(name, { name, spec });
        if (parent !== undefined) specsBelow.get(parent)?.push(spec);
        specsBelow.set(name, []);
        if (below !== undefined && below !== null) families.push({ parent: name, children: below });
      }
    }
  }
  for (const member of [...members.values()].reverse()) {
    const { name, spec } = member;
    const below = specsBelow.get(name)?.flatMap(({ resources }) => resources ?? []) ?? [];
    if (below.length === 0 || !lacksQuota(spec.resources)) continue;
    member.written = { ...spec };
    spec.resources = sum(spec.resources, below);
  }
  return { members: [...members.values()], problems };
}

function lacksQuota(resources: unknown): boolean {
  const hasQuota = (allowance: unknown): boolean => isPlainObject(allowance) && !isAbsent(allowance.quota);
  return !isPlainObject(resources) || !RESOURCES.every((resource) => hasQuota(resources[resource]));
}

/** What cannot be read counts as absent here, and is refused by the queue's own check. */
function amountIn(resources: unknown, resource: ResourceName, key: "quota" | "limit"): number | undefined {
  const amount = readAmount(resource, valueAt(resources, [resource, key]));
  return typeof amount === "number" ? amount : undefined;
}

const limitIn = (resources: unknown, resource: ResourceName): number =>
  amountIn(resources, resource, "limit") ?? UNLIMITED;

function quotaIn(resources: unknown, resource: ResourceName): number {
  return (
    amountIn(resources, resource, "quota") ??
    defaultQuota(amountIn(resources, "gpu", "quota") ?? 0, limitIn(resources, resource))
  );
}

/** A parent's `resources`, in which each quota that it leaves out is the sum of its children's, up to its limit. */
export function sumQuotas(own: unknown, children: readonly unknown[]): unknown {
  const hasOwnGpus = quotaIn(own, "gpu") !== 0;
  return RESOURCES.reduce((resources, resource) => {
    const isOpen = [resources, valueAt(resources, [resource])].every(
      (value) => isAbsent(value) || isPlainObject(value),
    );
    if (!isOpen || !isAbsent(valueAt(resources, [resource, "quota"]))) return resources;
    const sum = Number(sumAmounts(children.map((child) => quotaIn(child, resource))).toFixed(6));
    const limit = limitIn(resources, resource);
    const quota = exceeds(sum, limit) ? limit : sum;
    // A queue's own default is left in place, since only that is checked against the parent above.
    if (quota === quotaIn(resources, resource) || (quota === 0 && hasOwnGpus)) return resources;
    return withValueAt(resources, [resource, "quota"], toArgument(resource, quota));
  }, own);
}

/** Every refusal that needs no cluster. Warnings are left to each queue's own check. Values may be `UNKNOWN`. */
export function checkTree(members: readonly Member[], capacity: unknown): { queues: Args[]; problems: string[] } {
  const readable = new Map<unknown, Args>();
  const checked = members.map(({ name, spec }) => {
    const { args, diagnostics } = validate(queueType, { spec }, name);
    // A name that is refused would otherwise count as unknown.
    const queue = { ...args, metadata: { name } } as Args;
    const [own, parent] = [throwOnUnknown(queue), readable.get(spec.parentQueue)];
    if (parent) diagnostics.push(...checkDefaultQuotas(own, throwOnUnknown({ spec }), parent));
    readable.set(name, own);
    return { queue, diagnostics: diagnostics.map((found) => ({ ...found, queue: name })) };
  });
  const queues = checked.map(({ queue }) => queue);
  const diagnostics = [
    ...checked.flatMap((one) => one.diagnostics),
    ...auditHierarchy([...readable.values()], { closed: false }),
  ];
  const errors = diagnostics.filter(({ severity }) => severity === "error");
  return {
    queues,
    problems: [...errors.map(({ queue, message }) => `Queue ${quote(queue)}: ${message}`), ...checkCapacity(capacity)],
  };
}

function* checkCapacity(capacity: unknown): Iterable<string> {
  if (capacity === undefined || capacity === null || containsUnknown(capacity)) return;
  if (!isPlainObject(capacity)) {
    yield `capacity is ${quote(capacity)}. Use an object, such as { gpu: 64 }.`;
    return;
  }
  for (const [key, value] of Object.entries(capacity)) {
    const resource = RESOURCES.find((name) => name === key);
    const amount = resource && readAmount(resource, value ?? 0);
    if (amount === undefined) yield `capacity.${key} is not a resource. Use gpu, cpu or memory.`;
    else if (amount === UNLIMITED) yield `capacity.${key} is unlimited. Give what the cluster has.`;
    else if (typeof amount !== "number") yield `capacity.${key} is ${quote(value)}, ${amount.problem}`;
  }
}

/** A queue whose parent is not in the tree counts as one at the top. */
function withoutOutsideParents(queues: readonly Args[]): Args[] {
  const names = new Set<string | undefined>(queues.map(nameOf));
  return queues.map((queue) =>
    names.has(parentOf(queue)) ? queue : { ...queue, spec: { ...queue.spec, parentQueue: undefined } },
  );
}

/** A sentence for each resource of which the tree promises more than `capacity`. Its top has all of that. */
export function describeOvercommits(queues: readonly Args[], capacity: ResourceAmounts): string[] {
  const given = RESOURCES.filter((resource) => !isAbsent(capacity[resource]));
  const amounts = given.map((resource) => [resource, readAmount(resource, capacity[resource]) as number] as const);
  return findOvercommits(withoutOutsideParents(queues), Object.fromEntries(amounts)).map(({ message }) => message);
}

/** A table of each queue's guarantee, and its share when all are busy. The top of the tree has all of `capacity`. */
export function describeShares(queues: readonly Args[], capacity: ResourceAmounts): string {
  const { rooted } = buildForest(withoutOutsideParents(queues), (queue) => [nameOf(queue), parentOf(queue)]);
  const shares = fairShare({
    capacity,
    queues: rooted.map(({ name, queue, children }) => ({
      name,
      spec: queue.spec,
      demand: children.length > 0 ? {} : { gpu: UNLIMITED, cpu: UNLIMITED, memory: UNLIMITED },
    })),
  });

  const resources = RESOURCES.filter((resource) => (capacity[resource] ?? undefined) !== undefined);
  const rows = rooted
    .slice(0, MAX_ROWS)
    .map(({ name, queue, depth }) => [
      "· ".repeat(Math.min(depth, 12)) + name,
      ...resources.flatMap((resource) =>
        [queue.spec.resources[resource].quota, shares[name]?.[resource] ?? 0].map((amount) =>
          formatAmount(resource, amount),
        ),
      ),
    ]);
  const header = ["queue", ...resources.flatMap((resource) => [`${resource} guarantee`, `${resource} share`])];
  const total = (resource: ResourceName): string =>
    `${resource} ${formatAmount(resource, readAmount(resource, capacity[resource]) as number)}`;
  return [
    `Guarantees, and shares of ${resources.map(total).join(", ")} when every queue is busy:`,
    ...table([header, ...rows], header.map((_, column) => column).slice(1)),
    ...(rooted.length > MAX_ROWS
      ? [`and ${rooted.length - MAX_ROWS} more, which \`compute-fleet queues\` shows.`]
      : []),
  ].join("\n");
}
