// The checks of a new or changed queue against what was observed in its cluster.
import { listOf } from "../../common/text";
import { DELETED_OUTSIDE, type Diagnostic, error, warning } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { amountsOf, exceeds, formatAmount, type ResourceName, RESOURCES } from "./amounts";
import { changesNodePool, findCuts, findNewParent, nodePoolSource } from "./changes";
import { checkAdoptedDefaults, checkDefaultQuotas } from "./defaults";
import {
  allowancePath,
  allowanceOf,
  checkChildQuotas,
  checkSameNodePool,
  drawsOnParent,
  NAME_PATH,
  nameOf,
  NODE_POOL_LABEL,
  NODE_POOL_PATH,
  nodePoolOf,
  PARENT_PATH,
  parentOf,
  type QueueLike,
  refuseCycle,
  refuseMissingParent,
} from "./hierarchy";
import type { ObservedQueues } from "./observe";
import { addQuota, declaredQueues } from "./queue-index";
import type { Args, LiveQueue, QueueTypes } from "./schema";

type Request = DeployRequest<QueueTypes>;
type LiveCheck = (request: Request, observed: ObservedQueues) => Iterable<Diagnostic>;

/** One that is being deleted counts as absent. */
function findLiveQueue({ snapshot }: ObservedQueues, name: string): LiveQueue | undefined {
  const queue = snapshot.get(name);
  return queue?.metadata.deletionTimestamp ? undefined : queue;
}

function checkAdoption({ args, adopting, given, object }: Request): Iterable<Diagnostic> {
  return adopting && object ? checkAdoptedDefaults(args, given, object) : [];
}

function* checkParentStillExists({ args, program }: Request, observed: ObservedQueues): Iterable<Diagnostic> {
  const name = parentOf(args);
  if (name === undefined || findLiveQueue(observed, name) || !program.isUnchanged("Queue", { name })) return;
  yield warning(
    PARENT_PATH,
    `The scheduler ignores this queue, since spec.parentQueue is "${name}", ${DELETED_OUTSIDE}`,
  );
}

/** Follows the parents to the top, taking each from the program if it is there, and from the cluster if not. */
function* checkAncestors({ args, object, program }: Request, observed: ObservedQueues): Iterable<Diagnostic> {
  const declared = declaredQueues(program);
  const path = new Set([nameOf(args)]);
  for (let name = parentOf(args); name !== undefined;) {
    if (path.has(name)) {
      if (path.size > 1) yield refuseCycle([...path], name);
      return;
    }
    const ancestor: QueueLike | undefined = declared.get(name) ?? findLiveQueue(observed, name);
    if (!ancestor) {
      if (declared.hasUnknownName) return;
      if (path.size === 1) {
        // This reads every name, but only once, since the refusal ends the run.
        const others = observed.merged.all().map(nameOf);
        yield refuseMissingParent(
          name,
          others.filter((other) => other !== nameOf(args)),
        );
      } else {
        const isMove = object && parentOf(object) !== parentOf(args);
        yield (isMove ? error : warning)(
          PARENT_PATH,
          `spec.parentQueue leads up to "${name}", which does not exist, so the scheduler ignores this queue. Create it.`,
        );
      }
      return;
    }
    if (!declared.get(name)) yield* ifKnown(() => [...checkAncestorLimits(args, ancestor)]) ?? [];
    path.add(name);
    name = parentOf(ancestor);
  }
}

function* checkAncestorLimits(args: Args, ancestor: QueueLike): Iterable<Diagnostic> {
  const needed = RESOURCES.filter((resource) => resource !== "gpu" || allowanceOf(args, "gpu", "quota") !== 0);
  const blocked = needed.filter((resource) => allowanceOf(ancestor, resource, "limit") === 0);
  if (blocked.length === 0) return;
  yield warning(
    PARENT_PATH,
    `spec.parentQueue puts it under "${nameOf(ancestor)}", whose ${listOf(blocked)} limit is 0 or absent, which ` +
      "blocks every pod that requests any. Set that limit to -1 or raise it.",
  );
}

function* checkRenameKeepsChildren(request: Request, observed: ObservedQueues): Iterable<Diagnostic> {
  const { args, replaces, program } = request;
  const before = replaces && nameOf(replaces.args);
  if (before === undefined || before === nameOf(args) || args.onDelete === "release") return;
  const declared = declaredQueues(program).childrenOf(before);
  const behind = declared.map(nameOf).filter((child) => child !== nameOf(args));
  if (behind.length > 0) {
    yield error(
      NAME_PATH,
      `metadata.name changes from "${before}", which is still the spec.parentQueue of ${listOf(behind)}. ` +
        "They would be orphans. Give them the new name too.",
    );
    return;
  }
  const foreign = observed.foreignChildren.get(before);
  const children = foreign ?? observed.snapshot.childrenOf(before);
  if (children.length === 0) return;
  const change = `metadata.name changes from "${before}", the parent of ${listOf(children.map(nameOf))}.`;
  yield foreign
    ? error(NAME_PATH, `${change} They are outside this stack and would be orphans. Keep the name, or move them first.`)
    : warning(NAME_PATH, `${change} Any whose spec.parentQueue keeps the old name will be an orphan.`);
}

function* checkNodePoolKeepsChildren(request: Request, { foreignChildren }: ObservedQueues): Iterable<Diagnostic> {
  const { object } = request;
  if (!object || !changesNodePool(request)) return;
  const lost = foreignChildren.get(nameOf(object))?.filter((child) => nodePoolOf(child) === nodePoolOf(object));
  if (!lost?.length) return;
  yield error(
    NODE_POOL_PATH,
    `metadata.labels["${NODE_POOL_LABEL}"] changes, which would make orphans of the children outside this stack: ` +
      `${listOf(lost.map(nameOf))}. Keep the label, or move them first.`,
  );
}

/** A parent that the program declares is checked in `checks.ts`. */
function* checkUndeclaredParent(request: Request, observed: ObservedQueues): Iterable<Diagnostic> {
  const { args, given, program } = request;
  const name = parentOf(args);
  if (name === undefined || name === nameOf(args) || declaredQueues(program).get(name)) return;
  const parent = findLiveQueue(observed, name);
  if (!parent) return;
  if (!parent.spec?.resources) {
    yield error(
      PARENT_PATH,
      `spec.parentQueue is "${name}", which has no spec.resources. KAI's webhook refuses its children, and none ` +
        "could run a job. Give the parent quotas and limits.",
    );
  }
  yield* ifKnown(() => checkSameNodePool(nodePoolSource(request), parent)) ?? [];
  yield* checkDefaultQuotas(args, given, parent);
}

/** The quotas of its siblings and of its children, where the program does not declare them all with their parent. */
function* checkSharedQuotas({ args, program }: Request, observed: ObservedQueues): Iterable<Diagnostic> {
  const { merged, foreignChildren, clusterId } = observed;
  for (const name of [ifKnown(() => parentOf(args)), nameOf(args)]) {
    if (name === undefined) continue;
    const declared = name === nameOf(args) ? args : declaredQueues(program).get(name);
    const parent = declared ?? findLiveQueue(observed, name);
    if (!parent || (declared && !foreignChildren.has(name))) continue;
    for (const resource of RESOURCES) {
      const others = merged.sumChildQuotas(name, resource, nameOf(args));
      const excesses = ifKnown(() => {
        if (parent === args) return checkChildQuotas(parent, others, resource);
        if (!drawsOnParent(args, parent, resource)) return [];
        return checkChildQuotas(parent, addQuota(others, args, resource), resource);
      });
      for (const excess of excesses ?? []) yield { ...excess, topic: `${resource} quotas in ${clusterId}/${name}` };
    }
  }
}

function describeReclaim(resource: ResourceName, quota: number, allocated: number, nonPreemptible: number): string {
  if (!exceeds(nonPreemptible, quota)) return "Other queues may reclaim the difference by evicting preemptible jobs.";
  const format = (amount: number): string => formatAmount(resource, amount);
  const kept =
    `Non-preemptible jobs hold ${format(nonPreemptible)} of that, which is never reclaimed. Until they end, other ` +
    `queues may get up to ${format(nonPreemptible - quota)} less than they are guaranteed.`;
  return exceeds(allocated, nonPreemptible) ? `${kept} The preemptible jobs may all be evicted.` : kept;
}

function* checkCutsAgainstUsage(request: Request, { usage }: ObservedQueues): Iterable<Diagnostic> {
  const [allocated, nonPreemptible] = [amountsOf(usage?.allocated), amountsOf(usage?.allocatedNonPreemptible)];
  for (const { resource, key } of findCuts(request)) {
    const value = allowanceOf(request.args, resource, key);
    if (!exceeds(allocated[resource], value)) continue;
    const format = (amount: number): string => formatAmount(resource, amount);
    const consequence =
      key === "limit"
        ? "Nothing is evicted, but no job that requests any starts until enough has ended."
        : describeReclaim(resource, value, allocated[resource], nonPreemptible[resource]);
    yield warning(
      allowancePath(resource, key),
      `spec.resources.${resource}.${key} is cut to ${format(value)}, below the ${format(allocated[resource])} ` +
        `allocated now. ${consequence}`,
    );
  }
}

function* checkNewParentIsIdle(request: Request, { snapshot, parentUsage }: ObservedQueues): Iterable<Diagnostic> {
  const name = findNewParent(request);
  if (name === undefined || !parentUsage) return;
  const { allocated, requested, gpuMemoryMiB } = parentUsage;
  const hasPendingJobs =
    RESOURCES.some((resource) => exceeds(requested[resource], allocated[resource])) ||
    (gpuMemoryMiB > 0 && !exceeds(allocated.gpu, requested.gpu));
  if (hasPendingJobs && !snapshot.hasChildren(name)) {
    yield error(
      PARENT_PATH,
      `spec.parentQueue is "${name}", which has pending jobs of its own. Only a queue without children is ` +
        "scheduled, so they would never start. Let them start or delete them first, or name another parent.",
    );
  } else if (RESOURCES.some((resource) => allocated[resource] > 0 || requested[resource] > 0)) {
    yield warning(
      PARENT_PATH,
      `spec.parentQueue is "${name}", which has running or pending work of its own. Only a queue without children ` +
        "is scheduled, so none of its jobs would start any more. Submit them to a child instead.",
    );
  }
}

export const liveChecks: LiveCheck[] = [
  checkAdoption,
  checkAncestors,
  checkParentStillExists,
  checkRenameKeepsChildren,
  checkNodePoolKeepsChildren,
  checkUndeclaredParent,
  checkSharedQuotas,
  checkCutsAgainstUsage,
  checkNewParentIsIdle,
];
