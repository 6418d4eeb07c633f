// What a restore from a backup leaves on the namespace kube-system, so that every stack can tell that it happened.
import { KEY_PREFIX } from "./annotations";
import type { Metadata } from "./objects";

/** On kube-system, the time of the last restore. On a resource's object, the same once it has been written since. */
export const RESTORED_AT_ANNOTATION = `${KEY_PREFIX}restored-at`;
export const RESTORE_COUNT_ANNOTATION = `${KEY_PREFIX}restore-count`;

export interface Restore {
  at: string;
  /** 1 for a cluster's first restore. It also grows when the same backup is restored again. */
  count: number;
}

export function restoreOn({ metadata: { annotations = {} } }: { metadata: Metadata }): Restore | undefined {
  const at = annotations[RESTORED_AT_ANNOTATION];
  return at ? { at, count: Number(annotations[RESTORE_COUNT_ANNOTATION]) || 1 } : undefined;
}
