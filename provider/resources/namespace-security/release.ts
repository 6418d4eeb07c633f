// `onDelete: "release"` ends the enforcement. The namespace keeps its values, and the ledger its block.
import { ignoring } from "../../clients/kubernetes/errors";
import { NAMESPACE, type ObjectRef } from "../../clients/kubernetes/objects";
import type { DeleteRequest, Plan } from "../../framework/hooks";
import { planLabelRestore } from "./labels";
import {
  deployedSpec,
  ENFORCE_LABEL,
  enforcementLabels,
  EXEMPT_ANNOTATION,
  OVERWRITTEN_ANNOTATION,
  REVISION_ANNOTATION,
} from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";
import type { StepContext } from "./steps/context";

export type ReleaseStep =
  { action: "endEnforcement"; namespace: ObjectRef; patch: object } | { action: "disownNamespace" };

export function planRelease(request: DeleteRequest<NamespaceSecurityTypes>): Plan<ReleaseStep> {
  const { args, mode, store, object, privateState } = request;
  if (store !== "cluster" || mode !== "direct" || !object) return { steps: [{ action: "disownNamespace" }] };
  const { name, uid } = object.metadata;
  const ours = Object.keys(enforcementLabels(deployedSpec(args.spec, privateState)));
  const metadata = {
    uid,
    labels: { ...planLabelRestore(object, privateState.overwrittenLabels ?? {}, ours), [ENFORCE_LABEL]: null },
    annotations: { [EXEMPT_ANNOTATION]: null, [REVISION_ANNOTATION]: null, [OVERWRITTEN_ANNOTATION]: null },
  };
  return {
    steps: [{ action: "endEnforcement", namespace: { name }, patch: { metadata } }, { action: "disownNamespace" }],
  };
}

export async function applyRelease(steps: ReleaseStep[], context: StepContext): Promise<void> {
  for (const step of steps) {
    if (step.action === "disownNamespace") await context.object.disown();
    else await context.kube.patch(NAMESPACE, step.namespace, step.patch).catch(ignoring(404));
  }
}
