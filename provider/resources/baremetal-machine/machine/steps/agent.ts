import { quote } from "../../../../common/text";
import { type NotYet, notYet, type WaitOptions } from "../../../../common/wait";
import { planSecretOf } from "../../inventory";
import { unlessTimedOut } from "../../timeout";
import { type Host, planSecretMissingError } from "../host";
import type { MachineOperation } from "../operation";
import { readFailureOutput, redactUserData, userDataIn } from "../plan-secret";
import { ConditionError } from "../condition-error";

const awaitsAnswer = ({ outcome }: Host): NotYet | undefined =>
  outcome === "pending" ? notYet("its agent has not reported") : undefined;

/** Waits for the result of the machine's own plan, which is then `applied` or `failed`. */
export async function awaitAgent(operation: MachineOperation, host: Host, options: WaitOptions): Promise<Host> {
  const type = host.claim.plan?.type;
  const answered = await operation.watchHost(
    host,
    `the host ${host.name} to apply its ${type} plan`,
    awaitsAnswer,
    options,
  );
  if (!answered.secret) throw planSecretMissingError(host);
  if (answered.outcome !== "undelivered") return answered;
  throw new ConditionError(
    "PlanReplaced",
    `Someone else has replaced the ${type} plan of the host ${quote(host.name)}. Stop that writer, then run this again.`,
  );
}

/** An agent exits when its plan is replaced while it runs. One that stays silent may be dead, so this gives up in time. */
export async function letPlanFinish(operation: MachineOperation, host: Host, longestMs: number): Promise<Host> {
  if (host.outcome !== "pending" || host.claim.joined) return host;
  return operation
    .watchHost(
      host,
      `the host ${host.name} to finish its earlier plan`,
      awaitsAnswer,
      operation.waitOptions("", longestMs),
    )
    .catch(unlessTimedOut(host));
}

/** The plan's own user data is redacted too, since a later run need not have read it. */
export function describePlanFailure({ context }: MachineOperation, { name, claim, secret }: Host): string {
  const userData = secret && claim.recipe?.userData ? userDataIn(secret) : "";
  const output =
    secret && readFailureOutput(secret, (text) => redactUserData(context.redactor.redactOutput(text), userData));
  return `The ${claim.plan?.type} plan failed on the host ${quote(name)}. It printed:\n${output}\n`;
}

/** The first command lets a clean plan that has failed run again. The host is not Ready until that plan is applied. */
export function describeHowToPutBack({ name, inventory }: Host): string {
  const { namespace } = inventory.metadata;
  const retry = JSON.stringify({ stringData: { "failed-checksum": "", "failure-count": "0" } });
  return (
    "Once it is repaired, put it back with:\n" +
    `  kubectl patch secret ${planSecretOf(inventory)?.name ?? name} -n ${namespace} -p '${retry}'\n` +
    `  kubectl annotate machineinventory ${name} -n ${namespace} --overwrite baremetal.alauda.io/allocation-state=Available`
  );
}
