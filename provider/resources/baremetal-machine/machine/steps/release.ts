import { randomUUID } from "node:crypto";
import { quote } from "../../../../common/text";
import { type NotYet, notYet, TimedOut } from "../../../../common/wait";
import { isSilent } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { marksOf, NO_OWNER } from "../../inventory";
import { deliver, type Host, isOperators, markHost, record, revisit } from "../host";
import type { Job } from "../job";
import { cleanPlan } from "../plans";
import { sha256 } from "../recipe";
import { Setback } from "../setback";
import { awaitAgent, describeFailure, howToPutBack, letPlanFinish, unlessTimedOut } from "./agent";
import { deleteNode, drainNode } from "./node";

const FORGET = "If the host is dead, set forgetHost to true, run pulumi up, and delete the machine again.";
/** With `forgetHost`, a host that is alive after all still gets the time to clean itself. */
const LAST_CHANCE_MS = 30_000;
const MIRROR_MS = 15_000;

const mayForget = ({ context }: Job): boolean => context.switches.forgetHost === true;

/** An operator's host that has not failed may be serving in another cluster, so it is told nothing. */
function needsCleanPlan({ inventory, claim, secret, outcome }: Host): boolean {
  if (!secret || (claim.plan?.type === "clean" && outcome !== "undelivered")) return false;
  return marksOf(inventory).claim !== undefined || inventory.status?.plan?.state === "Failed";
}

/** Gives up a host that no machine may get until someone has looked at it, and leaves the clean plan waiting for it. */
export async function setAside(job: Job, host: Host, fault: string): Promise<void> {
  const { kube, machine } = job;
  await revokeTokens(kube, job.tokenHolder);
  if (needsCleanPlan(host)) {
    // The new plan erases the failure, so a run that is killed here has to find it on the inventory.
    await markHost(kube, machine, host, { state: "Unavailable", fault });
    await deliver(kube, machine, host, "clean", cleanPlan(randomUUID(), host.inventory));
  }
  await deleteNode(job, host);
  await markHost(kube, machine, host, { ...NO_OWNER, state: "Unavailable", fault });
  job.host = undefined;
}

async function orderCleaning(job: Job, host: Host, patienceMs: number): Promise<Host> {
  const { kube, machine } = job;
  if (host.claim.plan?.type === "clean" && (host.outcome === "pending" || host.outcome === "applied")) return host;
  const settled = await letPlanFinish(job, host, patienceMs);
  const plan = cleanPlan(randomUUID(), settled.inventory);
  const { hostname, bootstrapHash } = settled.claim;
  const claim = { hostname, bootstrapHash, plan: { type: "clean", checksum: sha256(plan) } } as const;
  return deliver(kube, machine, await record(kube, machine, settled, "Preparing", claim), "clean", plan);
}

async function clean(job: Job, drained: Host): Promise<Host> {
  const lastChanceMs = drained.node && isSilent(drained.node) ? LAST_CHANCE_MS / 6 : LAST_CHANCE_MS;
  const patienceMs = mayForget(job) ? lastChanceMs : Infinity;
  const ordered = await orderCleaning(job, drained, Math.min(patienceMs, job.deadline.remainingMs / 2));
  await job.report(ordered);
  const host = await awaitAgent(job, ordered, job.waiting(FORGET, patienceMs));
  if (host.outcome === "applied") return host;
  await markHost(job.kube, job.machine, host, { state: "Unavailable", fault: "its clean plan failed" });
  job.host = await revisit(job.kube, job.machine, host);
  throw new Setback(
    "CleanFailed",
    `${describeFailure(job, host)}The host is now Unavailable. Repair it and delete the machine again, or set forgetHost to give it up.`,
  );
}

/** Until the operator has seen the result it calls the host not Ready, and a replacement would find the pool full. */
async function awaitOperator(job: Job, host: Host): Promise<void> {
  const mirrored = ({ inventory, claim }: Host): boolean => inventory.status?.plan?.checksum === claim.plan?.checksum;
  const probe = (seen: Host): NotYet | undefined => (mirrored(seen) ? undefined : notYet("it has not"));
  await job
    .watch(host, "Elemental's operator to see the result", probe, job.waiting("", MIRROR_MS))
    .catch(unlessTimedOut(host));
}

/** Drains, cleans and releases a host. Only one that has reported itself clean is offered to the next machine. */
export async function giveBack(job: Job, host: Host): Promise<void> {
  const { kube, machine, context } = job;
  // A host that was never given a plan is as clean as it was.
  if (host.claim.plan || host.node || isOperators(host)) {
    context.log.info(`The host ${quote(host.name)} is drained, cleaned and given back.`);
    // The pods of a dead host are lost already, and a disruption budget would hold them for ever.
    const isDead = mayForget(job) && host.node && isSilent(host.node);
    if (host.claim.plan?.type !== "clean" && !isDead) await drainNode(job, host, job.waiting());
    await revokeTokens(kube, job.tokenHolder);
    try {
      await awaitOperator(job, await clean(job, host));
    } catch (error) {
      const hostAtFault = error instanceof TimedOut || (error instanceof Setback && error.reason !== "HostLost");
      if (!hostAtFault || !mayForget(job)) throw error;
      await setAside(job, host, "it was forgotten without being cleaned");
      context.log.warn(`The host ${quote(host.name)} was not cleaned, and is now Unavailable. ${howToPutBack(host)}`);
      return;
    }
    await deleteNode(job, host);
  }
  await markHost(kube, machine, host, { ...NO_OWNER, state: "Available", fault: undefined });
}
