import { FleetError } from "../../../../common/errors";
import { notYet } from "../../../../common/wait";
import type { ApplyContext } from "../../../../framework/hooks";
import type { MachineTypes } from "../schema";

/** Controller mode. Alauda's operator does nothing for an object that no Machine owns, or that is paused. */
export async function awaitOperator(context: ApplyContext<MachineTypes, unknown>): Promise<void> {
  const { ownerReferences = [], annotations = {} } = context.object.current?.metadata ?? {};
  if (!ownerReferences.some(({ kind }) => kind === "Machine") || "cluster.x-k8s.io/paused" in annotations) {
    context.log.info("It is paused or no Machine owns it yet, so the operator does nothing and it is not waited for.");
    return;
  }
  await context.waitFor("the operator", async () => {
    const object = await context.object.read();
    if (!object) throw new FleetError("The object was deleted while the operator was awaited. Run this again.");
    const { ready, phase, failureReason, failureMessage, conditions = [] } = object.status ?? {};
    if (ready) return undefined;
    const reasons = conditions
      .filter(({ status }) => status === "False")
      .map(({ type, reason, message }) => `${type} is False (${context.redactor.redactOutput(message || reason)})`);
    if (phase === "Failed") {
      const cause = context.redactor.redactOutput(failureMessage ?? failureReason ?? "") || reasons.join(", ");
      throw new FleetError(
        `The operator reports it Failed: ${cause.replace(/\.$/, "")}. Delete its Machine to get another host.`,
      );
    }
    return notYet([phase ? `the phase is ${phase}` : "it has written no status", ...reasons].join(", "));
  });
}
