// What a restore from a backup leaves on the namespace kube-system, so that every stack can tell that it happened.
import { KEY_PREFIX } from "./annotations";
import type { Metadata } from "./objects";

/** On kube-system, the time of the last restore. On a resource's object, the same once it has been written since. */
export const RESTORED_AT_ANNOTATION = `${KEY_PREFIX}restored-at`;
export const RESTORE_COUNT_ANNOTATION = `${KEY_PREFIX}restore-count`;
/** The time of the restore after which an administrator has said that every stack was deployed again. */
export const RESTORE_FINISHED_ANNOTATION = `${KEY_PREFIX}restore-finished`;

export interface Restore {
  at: string;
  /** 1 for a cluster's first restore. It also grows when the same backup is restored again. */
  count: number;
  isFinished: boolean;
}

export function restoreOn({ metadata: { annotations = {} } }: { metadata: Metadata }): Restore | undefined {
  const at = annotations[RESTORED_AT_ANNOTATION];
  if (!at) return undefined;
  const count = Number(annotations[RESTORE_COUNT_ANNOTATION]) || 1;
  return { at, count, isFinished: annotations[RESTORE_FINISHED_ANNOTATION] === at };
}
