import { quote } from "../../../../common/text";
import { isReady } from "../../../../clients/kubernetes/nodes/node";
import { allocationOf } from "../../inventory";
import { type Host, hostsOf } from "../host";
import type { MachineOperation } from "../operation";
import { findRecipeChanges } from "../recipe";
import { isServing } from "../status";
import { describePlanFailure, describeHowToPutBack } from "./agent";
import { setHostAside } from "./release";

function faultOf({ inventory, claim, outcome, node }: Host): string | undefined {
  const { state, fault } = allocationOf(inventory);
  // A host that has joined is kept through an outage, also one that an administrator has marked for later.
  if (node && (claim.joined || (isReady(node) && claim.plan?.type !== "clean"))) return undefined;
  if (outcome === "failed" && !claim.joined) return `its ${claim.plan?.type} plan failed`;
  return state === "Unavailable" ? (fault ?? "it was marked so") : undefined;
}

/** The deployment that sets `forgetHost` for a dead host only prepares its delete, and must not wait for that host. */
export async function isAboutToBeForgotten(operation: MachineOperation): Promise<boolean> {
  const { args, previous, log } = operation.context;
  if (!args.forgetHost || !previous || previous.args.forgetHost) return false;
  const [host] = await hostsOf(operation.kube, operation.machine);
  if (!host?.claim.plan || isServing(host) || findRecipeChanges(args, host.claim.recipe).length > 0) return false;
  log.warn(`The host ${quote(host.name)} is not in service. Delete or replace the machine to give it up.`);
  return true;
}

/** The host that an earlier run claimed, whether or not the state learnt of it. One that is unfit is given up. */
export async function resumeClaim(operation: MachineOperation): Promise<Host | undefined> {
  const { log, status } = operation.context;
  const hosts = await hostsOf(operation.kube, operation.machine);
  const former = status?.phase === "Preparing" ? undefined : status?.machineInventoryRef?.name;
  if (former !== undefined && !hosts.some(({ name }) => name === former)) {
    log.warn(
      `The MachineInventory ${quote(former)} is gone or no longer marked as this machine's, so it is left alone.`,
    );
  }
  const fit: Host[] = [];
  for (const host of hosts) {
    const fault = faultOf(host);
    if (fault === undefined) {
      fit.push(host);
      continue;
    }
    await setHostAside(operation, host, fault);
    const output = host.outcome === "failed" ? describePlanFailure(operation, host) : "";
    log.warn(
      `${output}The host ${quote(host.name)} is Unavailable, so the machine gets another. ${describeHowToPutBack(host)}`,
    );
  }
  return fit.find(({ node }) => node) ?? fit[0];
}
