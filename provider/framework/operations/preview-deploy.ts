// The preview of a create or an update.
import { type Diagnostic, info, isError } from "../diagnostics";
import { effectsOf } from "../hooks";
import type { Desired, State } from "../resource";
import type { Change } from "../schema/changes";
import { containsUnknown } from "../unknown";
import { previewForcedReplacement } from "./delete";
import { observeAndPlanDeploy, startDeploy } from "./plan-deploy";
import { describePlan, findOverwritten, recordEffects, showChanges, showCluster } from "./row";
import type { Call } from "./session";

/** `update` is absent for a new resource, and for the new half of a replacement. */
export async function previewDeploy(
  call: Call,
  desired: Desired,
  update?: { prior: State; changes: Change[] },
): Promise<Diagnostic[]> {
  const registration = call.session.registrationOf(desired);
  const prior = update?.prior;
  const operation = startDeploy(call, desired, prior);
  const { plan, diagnostics, isComplete, request } = await observeAndPlanDeploy(operation, "preview", prior);
  const effects = effectsOf(plan);
  registration.previewed = isComplete ? effects : undefined;
  if (plan.restoresCluster && call.session.dryRun) call.session.clusters.expectRestore(plan.restoresCluster);
  call.session.changing.add(desired.args.metadata.name);
  recordEffects(call, effects, registration.mayStay);
  if ((prior ?? registration.replaces) && containsUnknown(desired.args)) {
    call.row.notChecked.push("Some of its values are not known yet, so it may do more than is listed.");
  }

  const edits = findOverwritten(operation, prior);
  const isRefused = diagnostics.some(isError);
  const adopts = request.adopting && !isRefused;
  call.row.adopts = adopts || undefined;
  const adoption = `Takes over the ${desired.type.kind.kind} object that exists${edits.length > 0 ? "." : ", as it is."}`;
  // The engine checks the resource of `up --replace` as a new one. Only its object tells that it is not.
  const mayBeForced = !prior && !registration.replaces && request.object && !request.adopting && !isRefused;
  return [
    ...(await showCluster(call, desired, operation.state)),
    ...(adopts ? [info([], adoption)] : []),
    ...(prior || adopts ? showChanges(call, desired, { ...update, edits }) : []),
    ...describePlan(call, effects, diagnostics),
    ...(mayBeForced && call.session.dryRun ? await previewForcedReplacement(operation, desired, effects) : []),
  ];
}
