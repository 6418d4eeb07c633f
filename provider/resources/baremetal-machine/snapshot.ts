import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { type Kind, NODE, SECRET } from "../../clients/kubernetes/objects";
import {
  INVENTORY,
  type Inventory,
  type InventoryMember,
  type InventoryState,
  inventoryStateOf,
  type AvailabilityInput,
} from "./inventory";

/** The hosts of one namespace, as they were a moment ago. */
export interface InventorySnapshot extends Omit<AvailabilityInput, "pool"> {
  inventories: ReadonlyMap<string, Inventory>;
}

const namesOf = (objects: { metadata: { name: string } }[]): Set<string> =>
  new Set(objects.map(({ metadata }) => metadata.name));

/** Reads no Secret, so a preview may call it. */
export async function readInventorySnapshot(kube: Kube, namespace: string | undefined): Promise<InventorySnapshot> {
  // In this order, a host that has just been released is not seen together with its last Node.
  const inventories = await kube.list<Inventory>(INVENTORY, { namespace });
  const nodes = await kube.list(NODE, { metadataOnly: true });
  return { inventories: new Map(inventories.map((host) => [host.metadata.name, host])), nodes: namesOf(nodes) };
}

export async function readInventorySnapshotWithSecrets(
  kube: Kube,
  namespace: string | undefined,
): Promise<InventorySnapshot> {
  const snapshot = await readInventorySnapshot(kube, namespace);
  const fieldSelector = "type=elemental.cattle.io/plan";
  return {
    ...snapshot,
    planSecrets: namesOf(await kube.list(SECRET, { namespace, fieldSelector, metadataOnly: true })),
  };
}

export function listInventoryMetadata(kube: Kube, namespace: string | undefined): Promise<Inventory[]> {
  return kube.list<Inventory>(INVENTORY, { namespace, metadataOnly: true });
}

/** The objects of all namespaces or, for credentials that may not list those, of one. */
export async function listEverywhere<T>(
  kube: Kube,
  kind: Kind,
  namespace: string | undefined,
  options: { metadataOnly?: boolean } = {},
): Promise<T[]> {
  return (await kube.list<T>(kind, options).catch(ignoring(403))) ?? kube.list<T>(kind, { ...options, namespace });
}

export function inventoryStatesOf(
  pool: string,
  members: readonly InventoryMember[],
  snapshot: InventorySnapshot,
): InventoryState[] {
  return members.map((member) =>
    inventoryStateOf(member, snapshot.inventories.get(member.name), { ...snapshot, pool }),
  );
}
