import { randomUUID } from "node:crypto";
import { quote } from "../../../../common/text";
import { type NotYet, notYet, TimedOut } from "../../../../common/wait";
import { isSilent } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { allocationOf, UNCLAIMED } from "../../inventory";
import { unlessTimedOut } from "../../timeout";
import { deliverPlan, type Host, needsCleaning, annotateHost, recordClaim, rereadHost } from "../host";
import type { MachineOperation } from "../operation";
import { cleanPlan } from "../agent-plans";
import { sha256 } from "../recipe";
import { ConditionError } from "../condition-error";
import { awaitAgent, describePlanFailure, describeHowToPutBack, letPlanFinish } from "./agent";
import { releaseHostname } from "./hostname";
import { deleteNode, drainHost } from "./node";

const FORGET_HINT = "If the host is dead, set forgetHost to true, run pulumi up, and delete the machine again.";
/** With `forgetHost`, a host that is alive after all still gets the time to clean itself. */
const FORGET_TIMEOUT_MS = 30_000;
const INVENTORY_STATUS_TIMEOUT_MS = 15_000;

/** An operator's host that has not failed may be serving in another cluster, so it is told nothing. */
function needsCleanPlan({ inventory, claim, secret, outcome }: Host): boolean {
  if (!secret || (claim.plan?.type === "clean" && outcome !== "undelivered")) return false;
  return allocationOf(inventory).claim !== undefined || inventory.status?.plan?.state === "Failed";
}

/** Gives up a host that no machine may get until someone has looked at it, and leaves the clean plan waiting for it. */
export async function setHostAside(operation: MachineOperation, host: Host, fault: string): Promise<void> {
  const { kube, machine } = operation;
  await revokeTokens(kube, operation.tokenHolder);
  if (needsCleanPlan(host)) {
    // The new plan erases the failure, so a run that is killed here has to find it on the inventory.
    await annotateHost(kube, machine, host, { state: "Unavailable", fault });
    await deliverPlan(kube, machine, host, "clean", cleanPlan(randomUUID(), host.inventory));
  }
  await deleteNode(operation, host);
  await releaseHostname(operation);
  await annotateHost(kube, machine, host, { ...UNCLAIMED, state: "Unavailable", fault });
  operation.host = undefined;
}

async function sendCleanPlan(operation: MachineOperation, host: Host, timeoutMs: number): Promise<Host> {
  const { kube, machine } = operation;
  if (host.claim.plan?.type === "clean" && (host.outcome === "pending" || host.outcome === "applied")) return host;
  const settled = await letPlanFinish(operation, host, timeoutMs);
  const plan = cleanPlan(randomUUID(), settled.inventory);
  const { hostname, bootstrapHash } = settled.claim;
  const claim = { hostname, bootstrapHash, plan: { type: "clean", checksum: sha256(plan) } } as const;
  return deliverPlan(kube, machine, await recordClaim(kube, machine, settled, "Preparing", claim), "clean", plan);
}

async function cleanHost(operation: MachineOperation, drained: Host, mayForget: boolean): Promise<Host> {
  const forgetTimeoutMs = drained.node && isSilent(drained.node) ? FORGET_TIMEOUT_MS / 6 : FORGET_TIMEOUT_MS;
  const timeoutMs = mayForget ? forgetTimeoutMs : Infinity;
  const cleaning = await sendCleanPlan(operation, drained, Math.min(timeoutMs, operation.deadline.remainingMs / 2));
  await operation.reportHost(cleaning);
  const host = await awaitAgent(operation, cleaning, operation.waitOptions(FORGET_HINT, timeoutMs));
  if (host.outcome === "applied") return host;
  await annotateHost(operation.kube, operation.machine, host, { state: "Unavailable", fault: "its clean plan failed" });
  operation.host = await rereadHost(operation.kube, operation.machine, host);
  throw new ConditionError(
    "CleanFailed",
    `${describePlanFailure(operation, host)}The host is now Unavailable. Repair it and delete the machine again, or set forgetHost to give it up.`,
  );
}

/** Until Elemental's operator has seen the result it calls the host not Ready, and a replacement would find the pool full. */
async function awaitInventoryStatus(operation: MachineOperation, host: Host): Promise<void> {
  const mirrored = ({ inventory, claim }: Host): boolean => inventory.status?.plan?.checksum === claim.plan?.checksum;
  const probe = (seen: Host): NotYet | undefined => (mirrored(seen) ? undefined : notYet("it has not"));
  await operation
    .watchHost(
      host,
      "Elemental's operator to see the result",
      probe,
      operation.waitOptions("", INVENTORY_STATUS_TIMEOUT_MS),
    )
    .catch(unlessTimedOut(host));
}

/** Drains, cleans and releases a host. Only one that has reported itself clean is offered to the next machine. */
export async function giveBackHost(operation: MachineOperation, host: Host, mayForget: boolean): Promise<void> {
  const { kube, machine, context } = operation;
  if (needsCleaning(host)) {
    context.log.info(`The host ${quote(host.name)} is drained, cleaned and given back.`);
    // The pods of a dead host are lost already, and a disruption budget would hold them for ever.
    const isDead = mayForget && host.node && isSilent(host.node);
    if (host.claim.plan?.type !== "clean" && !isDead) await drainHost(operation, host);
    await revokeTokens(kube, operation.tokenHolder);
    try {
      await awaitInventoryStatus(operation, await cleanHost(operation, host, mayForget));
    } catch (error) {
      const hostAtFault = error instanceof TimedOut || (error instanceof ConditionError && error.reason !== "HostLost");
      if (!hostAtFault || !mayForget) throw error;
      await setHostAside(operation, host, "it was forgotten without being cleaned");
      context.log.warn(
        `The host ${quote(host.name)} was not cleaned, and is now Unavailable. ${describeHowToPutBack(host)}`,
      );
      return;
    }
    await deleteNode(operation, host);
  }
  // The next machine may claim the host at once.
  await releaseHostname(operation);
  await annotateHost(kube, machine, host, { ...UNCLAIMED, state: "Available", fault: undefined });
  operation.host = undefined;
}
