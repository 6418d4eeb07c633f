import type { Kube } from "../../../clients/kubernetes/client";
import { type LiveObject, NAMESPACE } from "../../../clients/kubernetes/objects";
import { withRollback } from "../../../common/rollback";
import { ALLOCATOR_MANAGER } from "../admission/policies";
import { annotationsFor } from "../ids/allocation";
import type { ReservedBlock } from "./allocator";

/**
 * Writes reserved values on a namespace that exists, and fails with 409 if that has changed since it was read. They get
 * a field manager of their own, so that they stay for as long as the namespace does.
 */
export async function writeReservedBlock(
  kube: Kube,
  namespace: LiveObject,
  block: ReservedBlock,
  log: { warn(message: string): void },
): Promise<void> {
  const { name, uid, resourceVersion } = namespace.metadata;
  const metadata = { name, uid, resourceVersion, annotations: annotationsFor(block.allocation) };
  await withRollback(
    () => kube.apply(NAMESPACE, { metadata }, { manager: ALLOCATOR_MANAGER }),
    (error) => block.abandon(error),
    log,
  );
  await block.settle();
}
