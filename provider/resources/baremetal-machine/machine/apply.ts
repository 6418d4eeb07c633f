import { quote } from "../../../common/text";
import type { ApplyContext } from "../../../framework/hooks";
import type { Host } from "./host";
import { restoreClaim } from "./lost-claim";
import type { MachineDeployRequest, ObservedMachine } from "./observe";
import { MachineOperation } from "./operation";
import type { DeployStep } from "./plan";
import type { MachineTypes } from "./schema";
import { describeHowToPutBack, describePlanFailure } from "./steps/agent";
import { setHostAside } from "./steps/give-back";
import { awaitNode, claimAndInstall, keepHost, reinstallHost, takeOverHost } from "./steps/install";
import { awaitOperator } from "./steps/operator";
import { failSlots, resumeSlots, runSteps } from "./steps/slots";

export function applyDeploy(
  steps: DeployStep[],
  context: ApplyContext<MachineTypes, MachineDeployRequest>,
  observed: ObservedMachine,
): Promise<void> {
  const operation = new MachineOperation(context);
  const hostNamed = (name: string): Host => observed.hosts.find((host) => host.name === name) as Host;
  return runSteps(operation, steps, (step) => {
    switch (step.action) {
      case "writeObject":
        return context.object.write();
      case "awaitOperator":
        return awaitOperator(context);
      case "resumeSlots":
        return resumeSlots(operation, observed.slots);
      case "stopRollout":
        return failSlots(operation);
      case "setAside":
        return setAsideAndWarn(operation, hostNamed(step.host), step.fault);
      case "claimAndInstall":
        return claimAndInstall(operation);
      case "restoreClaim":
        return restoreClaim(operation, step.lost, observed.hosts);
      case "keep":
        return keepHost(operation, hostNamed(step.host));
      case "takeOver":
        return takeOverHost(operation, hostNamed(step.host));
      case "reinstall":
        return reinstallHost(operation, hostNamed(step.host), step.takesSlot);
      case "awaitNode":
        return awaitNode(operation);
    }
  });
}

async function setAsideAndWarn(operation: MachineOperation, host: Host, fault: string): Promise<void> {
  await setHostAside(operation, host, fault);
  const output = host.outcome === "failed" ? describePlanFailure(operation, host) : "";
  operation.context.log.warn(
    `${output}The host ${quote(host.name)} is Unavailable, so the machine gets another. ${describeHowToPutBack(host)}`,
  );
}
