import type { ApplyContext } from "../../framework/hooks";
import { writeAccess } from "./access/apply";
import type { TenantRequest } from "./desired";
import { POLICY_REVISION } from "./manifest";
import type { DeployStep } from "./plan";
import type { NamespaceSecurityTypes } from "./schema";
import { annotateNamespace, createNamespace, waitForOpenShift } from "./steps/allocate";
import { restoreLabels, writeNamespace } from "./steps/labels";
import { installPolicies, removeForeignRules, syncPolicyFiles, waitForPolicies } from "./steps/policies";

type Context = ApplyContext<NamespaceSecurityTypes, TenantRequest>;

export async function applyDeploy(steps: DeployStep[], context: Context): Promise<void> {
  for (const step of steps) await runStep(step, context);
}

async function runStep(step: DeployStep, context: Context): Promise<void> {
  switch (step.action) {
    case "installPolicies":
      return installPolicies(context, step.labels);
    case "createNamespace":
      return createNamespace(context, step);
    case "annotateNamespace":
      return annotateNamespace(context, step);
    case "restoreLabels":
      return restoreLabels(context, step.labels);
    case "writeNamespace":
      return writeNamespace(context, step.overwrittenLabels);
    case "removeForeignRules":
      return removeForeignRules(context, step.wanted);
    case "waitForPolicies":
      return waitForPolicies(context, step);
    case "writeAccess":
      return writeAccess(context, step);
    case "waitForOpenShift":
      return waitForOpenShift(context, step.recordsValues);
    case "syncPolicyFiles":
      await syncPolicyFiles(context, step.directory);
      context.privateState.policyRevision = POLICY_REVISION;
  }
}
