// The list of the objects that were applied. It is written before they are, so a killed run leaves none unlisted.
import { z } from "zod";
import type { Kube } from "../../../clients/kubernetes/client";
import { CONFIG_MAP, type ConfigMap, KUBE_SYSTEM } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import type { ManifestRef } from "../schema";
import { keyOf } from "./parse";

const INVENTORY = { namespace: KUBE_SYSTEM, name: "compute-fleet-manifests" };

const refs = z.array(
  z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), namespace: z.string().optional() }),
);

/** Each object once, in its first place and its last version. */
export function mergeRefs(...lists: (readonly ManifestRef[])[]): ManifestRef[] {
  return [...new Map(lists.flat().map((ref) => [keyOf(ref), ref])).values()];
}

export async function readInventory(kube: Kube): Promise<ManifestRef[]> {
  const stored = await kube.get<ConfigMap>(CONFIG_MAP, INVENTORY);
  try {
    return refs.parse(JSON.parse(stored?.data?.objects ?? "[]"));
  } catch {
    throw new FleetError(
      `The ConfigMap ${KUBE_SYSTEM}/${INVENTORY.name} cannot be read. Delete it to go by the copy in the pool's state.`,
    );
  }
}

export async function writeInventory(kube: Kube, objects: ManifestRef[]): Promise<void> {
  if (objects.length === 0) await kube.delete(CONFIG_MAP, INVENTORY);
  else await kube.apply(CONFIG_MAP, { metadata: INVENTORY, data: { objects: JSON.stringify(objects) } });
}
