import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { type Labels, planLabelRestore } from "../labels";
import type { StepContext } from "./context";

/** `overwrittenLabels` goes to the state and, by the manifest, to the namespace, where it outlasts a kill. */
export function writeNamespace({ object, privateState }: StepContext, overwrittenLabels?: Labels): Promise<void> {
  if (overwrittenLabels) {
    privateState.overwrittenLabels = Object.keys(overwrittenLabels).length > 0 ? overwrittenLabels : undefined;
  }
  return object.write();
}

/**
 * Puts other managers' labels back. It runs before the write that drops them, so that the namespace is never without its
 * Pod Security level, and again after it: a label that had its old value already was still ours, and went with that write.
 */
export async function restoreLabels({ kube, object }: StepContext, labels: Labels): Promise<void> {
  const namespace = await object.read();
  if (!namespace) return;
  const latest = await kube.patchLatest(NAMESPACE, namespace, (current) => {
    const restored = planLabelRestore(current, labels);
    return Object.keys(restored).length > 0 ? { metadata: { labels: restored } } : undefined;
  });
  if (latest !== namespace) await object.read();
}
