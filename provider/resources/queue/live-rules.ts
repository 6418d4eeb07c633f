import { messageOf } from "../../common/errors";
import { listOf, quote } from "../../common/text";
import { hasStatus } from "../../clients/kubernetes/errors";
import { stackIdOf } from "../../clients/kubernetes/annotations";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { amountsOf, exceeds, formatAmount, RESOURCES } from "./amounts";
import { Census, sharesStack } from "./census";
import { checkAdoptedDefaults, checkDefaultQuotas } from "./defaults";
import {
  allowed,
  cycleThrough,
  drawsOn,
  missingParent,
  NODE_POOL_LABEL,
  nodePoolMismatch,
  nodePoolOf,
  oversubscription,
  parentOf,
  type QueueLike,
} from "./hierarchy";
import { type Args, type LiveQueue, QUEUE, type QueueShape } from "./schema";
import { WorkFinder } from "./work";

type QueuePlan = LivePlan<QueueShape>;

const nameOf = (queue: QueueLike): string => queue.metadata.name;

function censusOf(plan: QueuePlan): Promise<Census> {
  return plan.once("queues", () => Census.take(plan.kube));
}

function declared(plan: QueuePlan, name: string): Args | undefined {
  return plan.program.find<Args>("Queue", { name });
}

/** A queue of the cluster. One that the list lacks may have been made since, by another provider of this run. */
async function stored(plan: QueuePlan, name: string): Promise<LiveQueue | undefined> {
  const queue = (await censusOf(plan)).get(name) ?? (await plan.kube.get<LiveQueue>(QUEUE, { name }));
  return queue?.metadata.deletionTimestamp ? undefined : queue;
}

/** The children of a queue of this program that another stack owns, or nobody. */
function foreignChildren(plan: QueuePlan, name: string): Promise<LiveQueue[]> {
  return plan.once(`foreign children of queue ${name}`, async () => {
    const census = await censusOf(plan);
    const parent = census.get(name);
    const stackIds = [plan.runningStackId, ...(parent ? [stackIdOf(parent)] : [])];
    return census.childrenOf(name).filter((child) => !sharesStack(child, plan.owner, stackIds));
  });
}

/** Follows the parents to the top, taking each from the program if it is there, and from the cluster if not. */
async function* reachesTheTop(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const path = new Set([nameOf(args)]);
  for (let name = parentOf(args); name !== undefined;) {
    if (path.has(name)) {
      if (path.size > 1) yield refusal(cycleThrough([...path], name));
      return;
    }
    const own = declared(plan, name);
    const ancestor: QueueLike | undefined = own ?? (await stored(plan, name));
    if (!ancestor) {
      const others = [...plan.program.all<Args>("Queue"), ...(await censusOf(plan)).all()].map(nameOf);
      const candidates = others.filter((other) => other !== nameOf(args));
      if (path.size === 1) yield refusal(missingParent(name, candidates));
      else
        yield (plan.object && parentOf(plan.object) !== parentOf(args) ? refusal : warning)(
          `spec.parentQueue leads up to "${name}", which does not exist, so the scheduler ignores this queue. Create it.`,
        );
      return;
    }
    if (!own) yield* ifKnown(() => [...limitsLetWorkThrough(args, ancestor)]) ?? [];
    path.add(name);
    name = parentOf(ancestor);
  }
}

async function* fitsOutsideParent(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const name = parentOf(args);
  const parent =
    name === undefined || name === nameOf(args) || declared(plan, name) ? undefined : await stored(plan, name);
  if (!parent) return;
  if (!parent.spec?.resources) {
    yield refusal(
      `spec.parentQueue is "${name}", which has no spec.resources. KAI's webhook refuses its children, and none ` +
        "could run a job. Give the parent quotas and limits.",
    );
  }
  const mismatch = nodePoolMismatch(asApplied(args, plan), parent);
  if (mismatch) yield refusal(mismatch);
  yield* checkDefaultQuotas(args, plan.given, parent);
}

function* adoptionKeepsOmittedValues(args: Args, { adopting, given, object }: QueuePlan): Iterable<Finding> {
  if (adopting && object) yield* checkAdoptedDefaults(args, given, object);
}

function* limitsLetWorkThrough(args: Args, ancestor: QueueLike): Iterable<Finding> {
  const needed = RESOURCES.filter((resource) => resource !== "gpu" || allowed(args, "gpu", "quota") !== 0);
  const barred = needed.filter((resource) => allowed(ancestor, resource, "limit") === 0);
  if (barred.length === 0) return;
  yield warning(
    `spec.parentQueue puts it under "${nameOf(ancestor)}", whose ${listOf(barred)} limit is 0 or absent, which ` +
      "blocks every pod that requests any. Set that limit to -1 or raise it.",
  );
}

async function* renamingKeepsChildren(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const before = plan.replaces?.args.metadata.name;
  if (before === undefined || before === nameOf(args) || args.onDelete === "release") return;
  const behind = plan.program.all<Args>("Queue").filter((other) => ifKnown(() => parentOf(other)) === before);
  if (behind.length > 0) {
    yield refusal(
      `metadata.name changes from "${before}", which is still the spec.parentQueue of ${listOf(behind.map(nameOf))}. ` +
        "They would be orphans. Give them the new name too.",
    );
    return;
  }
  const foreign = await foreignChildren(plan, before);
  const children = foreign.length > 0 ? foreign : (await censusOf(plan)).childrenOf(before);
  if (children.length === 0) return;
  const change = `metadata.name changes from "${before}", the parent of ${listOf(children.map(nameOf))}.`;
  yield foreign.length > 0
    ? refusal(`${change} They are outside this stack and would be orphans. Keep the name, or move them first.`)
    : warning(`${change} Any whose spec.parentQueue keeps the old name will be an orphan.`);
}

async function* nodePoolKeepsChildren(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const { object } = plan;
  if (!object || !nodePoolMismatch(object, asApplied(args, plan))) return;
  const lost = (await foreignChildren(plan, nameOf(args))).filter((child) => !nodePoolMismatch(child, object));
  if (lost.length === 0) return;
  yield refusal(
    `metadata.labels["${NODE_POOL_LABEL}"] changes, which would make orphans of the children outside this stack: ` +
      `${listOf(lost.map(nameOf))}. Keep the label, or move them first.`,
  );
}

/** To the scheduler of its old node pool, a queue that leaves is deleted. */
async function* nodePoolKeepsWork(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const { object } = plan;
  if (!object || !nodePoolMismatch(object, asApplied(args, plan)) || args.onDelete === "delete") return;
  const finder = await plan.once("work", () => Promise.resolve(new WorkFinder(plan.kube)));
  const work = await finder.find([nameOf(args)]);
  if (work.length === 0) return;
  yield refusal(
    `metadata.labels["${NODE_POOL_LABEL}"] changes from ${quote(nodePoolOf(object))} while the queue is in use by ` +
      `${listOf(work)}. Their scheduler would lose the queue, and never reclaim from them. Let them end, or set ` +
      'onDelete to "delete".',
  );
}

/** A node-pool label that someone else has put on the object stays, although the arguments lack it. */
function asApplied(args: Args, { object, previous }: QueuePlan): QueueLike {
  const isOurs = [args, previous?.args].some((version) => version && nodePoolOf(version) !== undefined);
  return isOurs || !object ? args : object;
}

/** Families that lie wholly in this program are judged by a pure rule. */
async function* sharedQuotasFit(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  for (const name of [parentOf(args), nameOf(args)]) {
    if (name === undefined) continue;
    const own = name === nameOf(args) ? args : declared(plan, name);
    if (own && (await foreignChildren(plan, name)).length === 0) continue;
    const parent = own ?? (await stored(plan, name));
    const told = await plan.once(`oversubscriptions of queue ${name}`, () => Promise.resolve(new Set<string>()));
    const atStake = RESOURCES.filter(
      (resource) => !told.has(resource) && parent && (parent === args || drawsOn(args, parent, resource)),
    );
    if (!parent || atStake.length === 0) continue;

    const versions = [...(await censusOf(plan)).childrenOf(name), ...plan.program.all<Args>("Queue"), args];
    const latest = new Map<string, QueueLike>(versions.map((queue) => [nameOf(queue), queue]));
    const children = [...latest.values()].filter((queue) => parentOf(queue) === name);
    for (const resource of atStake) {
      const excess = !told.has(resource) && oversubscription(parent, children, resource);
      if (!excess) continue;
      told.add(resource);
      yield warning(excess);
    }
  }
}

async function* cutsSpareRunningWork(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const { object } = plan;
  if (!object) return;
  for (const resource of RESOURCES) {
    for (const key of ["limit", "quota"] as const) {
      const value = allowed(args, resource, key);
      if (!exceeds(allowed(object, resource, key), value)) continue;
      const usage = await (await censusOf(plan)).usageOf(object);
      const held = amountsOf(usage.allocated)[resource];
      if (!exceeds(held, value)) continue;
      const fixed = amountsOf(usage.allocatedNonPreemptible)[resource];
      const effect =
        key === "limit"
          ? "Nothing is evicted, but no job that requests any starts until enough has ended."
          : exceeds(fixed, value)
            ? `Non-preemptible jobs hold ${formatAmount(resource, fixed)} of that, and keep it until they end.`
            : "Other queues may reclaim the difference by evicting preemptible jobs.";
      yield warning(
        `spec.resources.${resource}.${key} is cut to ${formatAmount(resource, value)}, below the ` +
          `${formatAmount(resource, held)} allocated now. ${effect}`,
      );
    }
  }
}

async function* parentHasNoWork(args: Args, plan: QueuePlan): AsyncIterable<Finding> {
  const name = parentOf(args);
  if (name === undefined || name === parentOf(plan.object)) return;
  const own = await plan.once(`work in queue ${name}`, async () => {
    const census = await censusOf(plan);
    const parent = census.get(name);
    if (!parent) return undefined;
    const [held, asked] = [await census.ownUsageOf(parent, "allocated"), await census.ownUsageOf(parent, "requested")];
    return { held, asked, isLeaf: census.childrenOf(name).length === 0 };
  });
  if (!own) return;
  if (own.isLeaf && RESOURCES.some((resource) => exceeds(own.asked[resource], own.held[resource]))) {
    yield refusal(
      `spec.parentQueue is "${name}", which has pending jobs of its own. Only a queue without children is ` +
        "scheduled, so they would never start. Let them start or delete them first, or name another parent.",
    );
  } else if (RESOURCES.some((resource) => own.held[resource] > 0 || own.asked[resource] > 0)) {
    yield warning(
      `spec.parentQueue is "${name}", which has running or pending work of its own. Only a queue without children ` +
        "is scheduled, so none of its jobs would start any more. Submit them to a child instead.",
    );
  }
}

/** An edit deletes nothing, so it goes on for a deployer who may not list pods or PodGroups. */
function ifWorkIsVisible(rule: LiveRule<QueueShape>): LiveRule<QueueShape> {
  return async function* (args, plan) {
    try {
      yield* rule(args, plan);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      yield warning(`Not checked against running work. ${messageOf(error)}`);
    }
  };
}

export const liveRules: LiveRule<QueueShape>[] = [
  adoptionKeepsOmittedValues,
  reachesTheTop,
  renamingKeepsChildren,
  nodePoolKeepsChildren,
  fitsOutsideParent,
  sharedQuotasFit,
  ifWorkIsVisible(nodePoolKeepsWork),
  ifWorkIsVisible(cutsSpareRunningWork),
  ifWorkIsVisible(parentHasNoWork),
];
