// Group IDs that several tenants hold on purpose.
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Metadata } from "../../../clients/kubernetes/objects";
import { type Block, blocksMentioned } from "./uids";

/** Blocks joined by commas, like the namespace's own groups. */
export const SHARED_GROUPS_ANNOTATION = `${KEY_PREFIX}shared-groups`;

export function sharedGroupsAnnotations(groups: readonly number[] = []): Record<string, string> {
  const blocks = [...new Set(groups)].sort((a, b) => a - b).map((id) => `${id}/1`);
  return blocks.length > 0 ? { [SHARED_GROUPS_ANNOTATION]: blocks.join(",") } : {};
}

/** This package writes one block for each ID, so a longer one is an edit and shares nothing. */
export function readSharedGroups({ metadata }: { metadata: Metadata }): number[] {
  const blocks = blocksMentioned(metadata.annotations?.[SHARED_GROUPS_ANNOTATION]);
  return blocks.filter(({ start, end }) => start === end).map(({ start }) => start);
}

export function isAllShared({ start, end }: Block, groups: readonly number[]): boolean {
  return new Set(groups.filter((id) => id >= start && id <= end)).size === end - start + 1;
}
