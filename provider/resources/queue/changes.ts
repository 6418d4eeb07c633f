// How the arguments differ from the live object. `observe` reads only what such a change calls for.
import type { DeployRequest } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { exceeds, type ResourceName, RESOURCES } from "./amounts";
import { allowanceOf, nodePoolOf, parentOf, type QueueLike } from "./hierarchy";
import type { QueueTypes } from "./schema";

type Request = DeployRequest<QueueTypes>;

/** Whichever has the node pool that the queue will have. A label that someone else put on the object stays. */
export function nodePoolSource({ args, object, prior }: Request): QueueLike {
  const isDeclared = [args, prior?.args].some((version) => version && nodePoolOf(version) !== undefined);
  return isDeclared || !object ? args : object;
}

export function changesNodePool(request: Request): boolean {
  return request.object !== undefined && nodePoolOf(request.object) !== nodePoolOf(nodePoolSource(request));
}

/** The parent that the queue is about to get, if it has another or none now. */
export function findNewParent({ args, object }: Request): string | undefined {
  return parentOf(args) === parentOf(object) ? undefined : parentOf(args);
}

/** The limits and quotas that are known to become smaller. */
export function findCuts({ args, object }: Request): { resource: ResourceName; key: "limit" | "quota" }[] {
  if (!object) return [];
  return RESOURCES.flatMap((resource) => (["limit", "quota"] as const).map((key) => ({ resource, key }))).filter(
    ({ resource, key }) => ifKnown(() => exceeds(allowanceOf(object, resource, key), allowanceOf(args, resource, key))),
  );
}
