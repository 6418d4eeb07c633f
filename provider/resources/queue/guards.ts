import { QUEUE } from "../../clients/kubernetes/kai";
import { sameJson } from "../../common/json";
import { listOf } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";
import { listTargets } from "../../framework/effects";
import type { GuardInput } from "../../framework/guards";
import { NODE_POOL_PATH } from "./hierarchy";
import type { QueueTypes } from "./schema";

/** The common guard covers the pods that a delete orphans. This one covers those of an edit, with the same switch. */
export function* guardNodePoolChange({ effects, args }: GuardInput<QueueTypes>): Iterable<Diagnostic> {
  const orphaned = effects.filter(({ loss, cause }) => loss && sameJson(cause?.path, NODE_POOL_PATH));
  if (orphaned.length === 0 || args.onDelete === "delete") return;
  yield error(
    NODE_POOL_PATH,
    `${orphaned[0]?.cause?.message} while the queue is in use by ${listTargets(orphaned)}. Their scheduler would ` +
      'lose the queue, and never reclaim from them. Let them end, or set onDelete to "delete".',
  );
}

/** No switch lifts this one: the children may be another's, who has not agreed to lose their work. */
export function* guardChildren({ effects }: GuardInput<QueueTypes>): Iterable<Diagnostic> {
  const children = effects.filter(({ verb, target }) => verb === "orphan" && target.kind === QUEUE.kind);
  if (children.length === 0) return;
  yield error(
    [],
    `it cannot be deleted while it has children: ${listOf(children.map(({ target }) => target.name).sort())}. The ` +
      "scheduler would drop them with all their work. Delete them first, or give them another spec.parentQueue.",
  );
}
