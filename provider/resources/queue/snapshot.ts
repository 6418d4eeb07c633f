import { FIELD_MANAGER, MODE_ANNOTATION, ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import type { Kube } from "../../clients/kubernetes/client";
import { QUEUE } from "../../clients/kubernetes/kai";
import { findOperatorEvidence } from "../../framework/object/operator";
import { QueueIndex } from "./queue-index";
import type { LiveQueue } from "./schema";

/** A cluster's queues at one moment. */
export class QueueSnapshot extends QueueIndex<LiveQueue> {
  static async take(kube: Kube): Promise<QueueSnapshot> {
    return new QueueSnapshot(await kube.list<LiveQueue>(QUEUE));
  }
}

/** Whether someone else writes the queue's status. Writes from before it was taken into direct mode do not count. */
export function hasOperator(queue: LiveQueue): boolean {
  return findOperatorEvidence(undefined, queue).statusWrites.length > 0;
}

/** This package writes the status of a queue in direct mode, whichever stack owns it, until an operator does. */
export function hasDirectStatus(queue: LiveQueue): boolean {
  return queue.metadata.annotations?.[MODE_ANNOTATION] === "direct" && !hasOperator(queue);
}

/** Whether it has conditions that direct mode wrote. KAI never touches them, so they must go when direct mode ends. */
export function hasOwnConditions({ metadata, status }: LiveQueue): boolean {
  const wroteStatus = metadata.managedFields?.some(
    ({ manager, subresource }) => subresource === "status" && manager === FIELD_MANAGER,
  );
  return Boolean(status?.conditions?.length && (wroteStatus || metadata.annotations?.[MODE_ANNOTATION] === "direct"));
}

/** Whether the queue belongs to the stack of the resource `urn`. `stackIds` are the ids that this stack has written. */
export function isInStack(queue: LiveQueue, urn: string, stackIds: readonly (string | undefined)[]): boolean {
  const stackOf = (owner: string): string => owner.split("::", 2).join("::");
  return stackOf(ownerOf(queue) ?? "") === stackOf(urn) && stackIds.includes(stackIdOf(queue));
}
