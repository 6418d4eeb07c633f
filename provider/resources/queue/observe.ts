// What a create or an update reads. The queues are listed once for a run, and pods only for a change that bears on them.
import { stackIdOf } from "../../clients/kubernetes/annotations";
import { hasStatus } from "../../clients/kubernetes/errors";
import { QUEUE } from "../../clients/kubernetes/kai";
import { FleetError } from "../../common/errors";
import { cacheKey } from "../../framework/cache";
import type { Target } from "../../framework/effects";
import type { DeployRequest, ReadContext } from "../../framework/hooks";
import type { Summary } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { changesNodePool, findCuts, findNewParent } from "./changes";
import { nameOf, parentOf, type QueueLike } from "./hierarchy";
import { observePods } from "./pods";
import { declaredQueues, QueueIndex } from "./queue-index";
import type { Args, LiveQueue, QueueTypes } from "./schema";
import { isInStack, type QueueSnapshot } from "./snapshot";
import type { Usage } from "./status";
import { type OwnUsage, UsageReader } from "./usage";

type Context = ReadContext<DeployRequest<QueueTypes>>;

export interface ObservedQueues {
  clusterId: string;
  /** The cluster's queues as the run first found them. */
  snapshot: QueueSnapshot;
  /** The same, with the program's queues added or in their place. */
  merged: QueueIndex<QueueLike>;
  /** By parent, the queues that another stack owns, or nobody. */
  foreignChildren: ReadonlyMap<string, LiveQueue[]>;
  /** What uses the queue, if it changes its node pool. */
  pods?: Target[];
  /** Of the queue and its descendants, if a limit or quota is cut. */
  usage?: Usage;
  /** Of the own pods of a parent that is new to the queue. */
  parentUsage?: OwnUsage;
  /** The refusals of the API server that left out some of the last three. */
  forbidden: string[];
}

interface SharedByRun extends Pick<ObservedQueues, "foreignChildren"> {
  reader: UsageReader;
  merging: Summary<Args, QueueIndex<QueueLike>>;
}

const SHARED = cacheKey<SharedByRun>("queues at the start of the run");

/** `undefined` for a queue that goes to a file. */
export async function observeDeploy(context: Context): Promise<ObservedQueues | undefined> {
  const { request } = context;
  if (request.store !== "cluster") return undefined;
  const { reader, foreignChildren, merging } = await context.cache.get(SHARED, () => listQueues(context));
  await addMissingAncestors(context, reader.snapshot);

  // An edit goes on for a deployer who may not list pods or PodGroups, unless a guard needs them.
  const forbidden = new Set<string>();
  const noteForbidden = (error: unknown): undefined => {
    if (!hasStatus(error, 403)) throw error;
    forbidden.add(error.message);
    return undefined;
  };
  const requirePods = (error: unknown): undefined => {
    if (!hasStatus(error, 403) || context.stage === "preview" || request.args.onDelete === "delete") {
      return noteForbidden(error);
    }
    throw new FleetError(
      `Its node pool changes, and whether it is in use cannot be told. ${error.message} To change it unchecked, set onDelete to "delete".`,
    );
  };
  const { object } = request;
  const [leavesNodePool, isCut] = [ifKnown(() => changesNodePool(request)), findCuts(request).length > 0];
  const newParent = reader.snapshot.get(ifKnown(() => findNewParent(request)));
  return {
    clusterId: await context.kube.clusterId(),
    snapshot: reader.snapshot,
    foreignChildren,
    pods: object && leavesNodePool ? await observePods(context, [nameOf(object)]).catch(requirePods) : undefined,
    usage: object && isCut ? await reader.usageOf(object).catch(noteForbidden) : undefined,
    parentUsage: newParent && (await observeOwnUsage(context, reader, newParent).catch(noteForbidden)),
    merged: request.program.summarize("Queue", merging),
    forbidden: [...forbidden],
  };
}

async function listQueues({ kube, request }: Context): Promise<SharedByRun> {
  const reader = await UsageReader.ofCluster(kube);
  return {
    reader,
    foreignChildren: groupForeignChildren(reader.snapshot, request),
    merging: { create: () => new QueueIndex<QueueLike>(reader.snapshot.all()), add: (index, args) => index.add(args) },
  };
}

export function groupForeignChildren(
  snapshot: QueueSnapshot,
  { urn, runningStackId }: Pick<DeployRequest<QueueTypes>, "urn" | "runningStackId">,
): Map<string, LiveQueue[]> {
  const byParent = new Map<string, LiveQueue[]>();
  for (const name of new Set(snapshot.all().flatMap((queue) => parentOf(queue) ?? []))) {
    const parent = snapshot.get(name);
    // The parent may carry an earlier id of this stack, or none.
    const stackIds = [runningStackId, ...(parent ? [stackIdOf(parent)] : [])];
    const foreign = snapshot.childrenOf(name).filter((child) => !isInStack(child, urn, stackIds));
    if (foreign.length > 0) byParent.set(name, foreign);
  }
  return byParent;
}

/** An ancestor that the list lacks may have been made since, by another provider of this run. */
async function addMissingAncestors({ kube, request }: Context, snapshot: QueueSnapshot): Promise<void> {
  const declared = declaredQueues(request.program);
  const seen = new Set<string>();
  let name = ifKnown(() => parentOf(request.args));
  while (name !== undefined && !seen.has(name)) {
    seen.add(name);
    if (!declared.get(name) && !snapshot.get(name)) {
      const found = await kube.get<LiveQueue>(QUEUE, { name });
      if (found) snapshot.add(found);
    }
    const ancestor = declared.get(name) ?? snapshot.get(name);
    name = ifKnown(() => parentOf(ancestor));
  }
}

function observeOwnUsage({ cache }: Context, reader: UsageReader, queue: LiveQueue): Promise<OwnUsage> {
  return cache.get(cacheKey<OwnUsage>(`own usage of queue ${nameOf(queue)}`), () => reader.ownUsageOf(queue));
}
