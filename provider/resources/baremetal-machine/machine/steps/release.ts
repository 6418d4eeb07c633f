import { randomUUID } from "node:crypto";
import { quote } from "../../../../common/text";
import { type NotYet, notYet, TimedOut } from "../../../../common/wait";
import { isSilent } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { allocationOf, NO_OWNER } from "../../inventory";
import { deliverPlan, type Host, lacksClaimRecord, annotateHost, recordClaim, rereadHost } from "../host";
import type { MachineOperation } from "../operation";
import { cleanPlan } from "../agent-plans";
import { sha256 } from "../recipe";
import { ConditionError } from "../condition-error";
import { awaitAgent, describePlanFailure, describeHowToPutBack, letPlanFinish, unlessTimedOut } from "./agent";
import { deleteNode, drainNode } from "./node";

const FORGET = "If the host is dead, set forgetHost to true, run pulumi up, and delete the machine again.";
/** With `forgetHost`, a host that is alive after all still gets the time to clean itself. */
const LAST_CHANCE_MS = 30_000;
const MIRROR_MS = 15_000;

const mayForget = ({ context }: MachineOperation): boolean => context.switches.forgetHost === true;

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
  await annotateHost(kube, machine, host, { ...NO_OWNER, state: "Unavailable", fault });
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

async function cleanHost(operation: MachineOperation, drained: Host): Promise<Host> {
  const lastChanceMs = drained.node && isSilent(drained.node) ? LAST_CHANCE_MS / 6 : LAST_CHANCE_MS;
  const timeoutMs = mayForget(operation) ? lastChanceMs : Infinity;
  const ordered = await sendCleanPlan(operation, drained, Math.min(timeoutMs, operation.deadline.remainingMs / 2));
  await operation.report(ordered);
  const host = await awaitAgent(operation, ordered, operation.waiting(FORGET, timeoutMs));
  if (host.outcome === "applied") return host;
  await annotateHost(operation.kube, operation.machine, host, { state: "Unavailable", fault: "its clean plan failed" });
  operation.host = await rereadHost(operation.kube, operation.machine, host);
  throw new ConditionError(
    "CleanFailed",
    `${describePlanFailure(operation, host)}The host is now Unavailable. Repair it and delete the machine again, or set forgetHost to give it up.`,
  );
}

/** Until the operator has seen the result it calls the host not Ready, and a replacement would find the pool full. */
async function awaitOperator(operation: MachineOperation, host: Host): Promise<void> {
  const mirrored = ({ inventory, claim }: Host): boolean => inventory.status?.plan?.checksum === claim.plan?.checksum;
  const probe = (seen: Host): NotYet | undefined => (mirrored(seen) ? undefined : notYet("it has not"));
  await operation
    .watch(host, "Elemental's operator to see the result", probe, operation.waiting("", MIRROR_MS))
    .catch(unlessTimedOut(host));
}

/** Drains, cleans and releases a host. Only one that has reported itself clean is offered to the next machine. */
export async function giveBackHost(operation: MachineOperation, host: Host): Promise<void> {
  const { kube, machine, context } = operation;
  // A host that was never given a plan is as clean as it was.
  if (host.claim.plan || host.node || lacksClaimRecord(host)) {
    context.log.info(`The host ${quote(host.name)} is drained, cleaned and given back.`);
    // The pods of a dead host are lost already, and a disruption budget would hold them for ever.
    const isDead = mayForget(operation) && host.node && isSilent(host.node);
    if (host.claim.plan?.type !== "clean" && !isDead) await drainNode(operation, host, operation.waiting());
    await revokeTokens(kube, operation.tokenHolder);
    try {
      await awaitOperator(operation, await cleanHost(operation, host));
    } catch (error) {
      const hostAtFault = error instanceof TimedOut || (error instanceof ConditionError && error.reason !== "HostLost");
      if (!hostAtFault || !mayForget(operation)) throw error;
      await setHostAside(operation, host, "it was forgotten without being cleaned");
      context.log.warn(
        `The host ${quote(host.name)} was not cleaned, and is now Unavailable. ${describeHowToPutBack(host)}`,
      );
      return;
    }
    await deleteNode(operation, host);
  }
  await annotateHost(kube, machine, host, { ...NO_OWNER, state: "Available", fault: undefined });
}
