import { findCondition } from "../../clients/kubernetes/conditions";
import { sameJson } from "../../common/json";
import type { ReadContext, Refreshed, ResourceRequest } from "../../framework/hooks";
import { nameOf, parentOf } from "./hierarchy";
import type { QueueTypes, Status } from "./schema";
import { hasDirectStatus } from "./snapshot";
import { IDLE_STATUS, statusOf } from "./status";
import { statusWriterOf } from "./status-writer";

/** What a status says of the parent and the children. The sums change with every job, and are no drift. */
function hierarchyIn(status: Status): unknown[] {
  return [status.childQueues, findCondition(status.conditions, "Orphan")?.status];
}

export async function refresh(context: ReadContext<ResourceRequest<QueueTypes>>): Promise<Refreshed<QueueTypes>> {
  const { object, store } = context.request;
  if (!object || store !== "cluster" || !hasDirectStatus(object)) return {};
  const snapshot = await (await statusWriterOf(context)).snapshot();
  const parentExists = snapshot.get(parentOf(object)) !== undefined;
  const expected = statusOf(object, { parentExists, children: snapshot.childrenOf(nameOf(object)), podGroups: [] });
  const status = object.status ?? IDLE_STATUS;
  const isCurrent = sameJson(hierarchyIn(expected), hierarchyIn(status));
  return { status, drift: isCurrent ? undefined : "Its status no longer matches its parent and children." };
}
