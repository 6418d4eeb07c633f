import { sameJson } from "../../../common/json";
import type { ReadContext, Refreshed, ResourceRequest } from "../../../framework/hooks";
import { readInventorySnapshotWithSecrets } from "../snapshot";
import { membersOf } from "./manifest";
import type { InventoryPoolTypes } from "./schema";
import { findMisannotatedHosts, poolStatusOf } from "./status";

export async function refresh(
  context: ReadContext<ResourceRequest<InventoryPoolTypes>>,
): Promise<Refreshed<InventoryPoolTypes>> {
  const { object, args, mode } = context.request;
  if (mode !== "direct" || !object) return {};
  const snapshot = await readInventorySnapshotWithSecrets(context.kube, args.metadata.namespace);
  const status = poolStatusOf(object, snapshot);
  const members = membersOf(object).map(({ name }) => name);
  const misannotated = findMisannotatedHosts(args.metadata.name, members, snapshot.inventories.values());
  if (misannotated.length === 0 && sameJson(status, object.status)) return {};
  return { status, drift: "Its hosts have changed, so their annotations and its status are brought up to date." };
}
