// `onDelete: "release"` ends the enforcement. The namespace keeps its values, and the ledger its block.
import { NAMESPACE } from "../../clients/kubernetes/objects";
import type { Effect } from "../../framework/effects";
import type { DeleteRequest, Plan } from "../../framework/hooks";
import { listReleasedAccess } from "./access/plan";
import { planLabelRestore, planRemoval } from "./labels";
import {
  ALLOWED_QUEUES_ANNOTATION,
  deployedSpec,
  ENFORCE_LABEL,
  enforcementLabels,
  EXEMPT_ANNOTATION,
  INJECT_LABEL,
  OVERWRITTEN_ANNOTATION,
  REVISION_ANNOTATION,
  RULE_LABELS,
} from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";
import type { StepContext } from "./steps/context";

type ReleaseStep =
  | { action: "endEnforcement"; patch: { metadata: object }; effects: Effect[] }
  | { action: "disownNamespace"; effects: Effect[] };

export function planRelease(request: DeleteRequest<NamespaceSecurityTypes>): Plan<ReleaseStep> {
  const { args, mode, store, object, privateState } = request;
  const disown: ReleaseStep = { action: "disownNamespace", effects: listReleasedAccess(request) };
  if (store !== "cluster" || mode !== "direct" || !object) return { steps: [disown] };
  const ours = Object.keys(enforcementLabels(deployedSpec(args.spec, privateState)));
  const metadata = {
    labels: {
      ...planLabelRestore(object, privateState.overwrittenLabels ?? {}, ours),
      ...planRemoval([ENFORCE_LABEL, ...RULE_LABELS]),
    },
    annotations: planRemoval([
      EXEMPT_ANNOTATION,
      ALLOWED_QUEUES_ANNOTATION,
      REVISION_ANNOTATION,
      OVERWRITTEN_ANNOTATION,
    ]),
  };
  const detail = "new pods get no IDs and no queue filled in, and are held to none";
  const target = { kind: NAMESPACE.kind, name: args.metadata.name, detail };
  const effects: Effect[] = object.metadata.labels?.[INJECT_LABEL] ? [{ verb: "update", target }] : [];
  return { steps: [{ action: "endEnforcement", patch: { metadata }, effects }, disown] };
}

export async function applyRelease(steps: ReleaseStep[], context: StepContext): Promise<void> {
  const { object } = context;
  for (const step of steps) {
    if (step.action === "disownNamespace") await object.disown();
    else if (object.current) await context.kube.patchLatest(NAMESPACE, object.current, () => step.patch);
  }
}
