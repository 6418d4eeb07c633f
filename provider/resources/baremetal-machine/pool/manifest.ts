import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Manifest } from "../../../clients/kubernetes/objects";
import type { InventoryMember } from "../inventory";
import type { Args, LivePool } from "./schema";

/** The CR has no field for it, and the machines of other stacks must see it. */
const MAX_UNAVAILABLE_ANNOTATION = `${KEY_PREFIX}max-unavailable`;

export function manifest({ metadata, spec, maxUnavailable }: Args): Manifest {
  if (maxUnavailable === 1) return { metadata, spec };
  const annotations = { ...metadata.annotations, [MAX_UNAVAILABLE_ANNOTATION]: String(maxUnavailable) };
  return { metadata: { ...metadata, annotations }, spec };
}

export function maxUnavailableOf(pool: LivePool): number {
  return Math.max(1, Math.floor(Number(pool.metadata.annotations?.[MAX_UNAVAILABLE_ANNOTATION])) || 1);
}

/** The members of a pool that anyone may have written. */
export function membersOf(pool: Pick<LivePool, "spec">): InventoryMember[] {
  return (pool.spec?.machineInventories ?? []).map(({ name, hostname }) => ({ name, hostname: hostname || undefined }));
}
