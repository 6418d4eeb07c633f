import { findCondition } from "../../../clients/kubernetes/conditions";
import { FleetError } from "../../../common/errors";
import { notYet } from "../../../common/wait";
import type { TpuApplyContext } from "./converge";

/** Reasons that waiting does not cure. */
const FAILURES = ["UpdateFailed", "DeleteFailed", "DependencyInvalid", "ManagementConflict", "Unmanaged"];

/** Waits until Config Connector reports `Ready` for the object's present generation. */
export async function awaitController(context: TpuApplyContext): Promise<void> {
  await context.waitFor("Config Connector", async () => {
    const object = await context.object.read();
    if (!object) throw new FleetError("Its object was deleted meanwhile. Run this again.");
    const { metadata, status } = object;
    const ready = findCondition(status?.conditions, "Ready");
    if (!ready) return notYet("no controller has written a status");
    if (status?.observedGeneration !== metadata.generation) {
      return notYet(`the status is about generation ${status?.observedGeneration ?? 0}, not ${metadata.generation}`);
    }
    if (ready.status === "True") return true;
    const report = [ready.reason ?? `Ready is ${ready.status}`, ready.message].filter(Boolean).join(": ");
    const seen = context.redactor.redactOutput(report);
    if (FAILURES.includes(ready.reason ?? "")) throw new FleetError(`Config Connector reports ${seen}`);
    return notYet(seen);
  });
}
