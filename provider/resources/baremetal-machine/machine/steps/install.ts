import { randomUUID } from "node:crypto";
import { FleetError } from "../../../../common/errors";
import { sameJson } from "../../../../common/json";
import { notYet } from "../../../../common/wait";
import { isCordonedByUs, uncordon, whyNotReady } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { providerIdOf, volumesOf } from "../../inventory";
import { type Claim, deliver, type Host, isOperators, planSecretMissing, record } from "../host";
import type { Job } from "../job";
import { checksumOf } from "../plan-secret";
import { reprovisionPlan } from "../plans";
import { changesFrom, type Recipe, sameContents, sha256, withoutSecrets } from "../recipe";
import { wipeRefusal } from "../rules";
import { Setback } from "../setback";
import { outOfService, servesElsewhere } from "../status";
import { normalise } from "../user-data";
import { awaitAgent, describeFailure, howToPutBack, letPlanFinish } from "./agent";
import { assertHostnameIsFree, claimHost } from "./claim";
import { assertNoPodLoss, deleteNode, drainNode } from "./node";
import { setAside } from "./release";
import { renewToken, resolve, type Wanted } from "./resolve";
import { takeSlot } from "./slots";

const GIVE_UP = "To try another host, set forgetHost and replace the machine with pulumi up --replace.";

/** The host runs what its record says, or is on its way there. */
function isIntact({ claim, outcome, node }: Host): boolean {
  return claim.plan?.type === "reprovision" && (claim.joined ? node !== undefined : outcome !== "undelivered");
}

function whyWipe(host: Host, changes: string[]): string {
  if (changes.length > 0) return wipeRefusal(changes, host.name);
  return isOperators(host) ? servesElsewhere(host.name) : outOfService(host);
}

/** Returns a host that has, or has been told to install, what the arguments ask for. It writes no plan if one has. */
export async function ensurePlan(job: Job, host: Host | undefined): Promise<Host> {
  const { kube, machine, args } = job;
  if (!host) {
    const wanted = await resolve(job);
    return reprovision(job, await claimHost(job), wanted);
  }
  const { claim } = host;
  const installed = isIntact(host) ? claim.recipe : undefined;
  const changes = changesFrom(args, claim.recipe);
  if (installed && changes.length === 0) return keep(job, host, withoutSecrets(installed, job.context.secretPaths));

  const wanted = await resolve(job, claim.recipe);
  const { recipe } = wanted;
  if (installed && sameContents(installed, recipe)) return keep(job, host, recipe);
  if (!claim.plan && host.node) {
    // An operator installed it. A handover never wipes, so the arguments are taken to describe what it runs.
    const plan = { type: "reprovision", checksum: host.secret ? checksumOf(host.secret) : "" } as const;
    const bootstrapHash = job.context.status?.lastAppliedBootstrapHash;
    return record(kube, machine, host, "Allocated", { ...claim, plan, recipe, bootstrapHash, joined: true });
  }
  // A delete that was cut short has already ended the Node's work, and had it finished, this would be a create.
  if (claim.plan?.type !== "clean" && (host.node || claim.joined || installed || isOperators(host))) {
    if (!args.allowWipe) throw new FleetError(whyWipe(host, changes));
    await takeSlot(job, () => assertNoPodLoss(job, host));
  }
  return reprovision(job, host, wanted);
}

/** Leaves a host as it is, and records `recipe` as the way to say what it runs. */
async function keep(job: Job, host: Host, recipe: Recipe): Promise<Host> {
  const { claim } = host;
  if (!claim.joined && !host.node) await renewToken(job, host);
  if (sameJson(recipe, claim.recipe)) return host;
  return record(job.kube, job.machine, host, claim.joined ? "Allocated" : "Reprovisioning", { ...claim, recipe });
}

async function reprovision(job: Job, claimed: Host, wanted: Wanted): Promise<Host> {
  const { kube, machine } = job;
  if (!claimed.claim.plan && !isOperators(claimed)) await assertHostnameIsFree(job, claimed);
  const settled = await letPlanFinish(job, claimed, job.deadline.remainingMs / 2);
  if (!settled.secret) throw planSecretMissing(settled);
  await drainNode(job, settled, job.waiting());

  const { inventory } = settled;
  const { hostname } = settled.claim;
  const { recipe, image } = wanted;
  const identity = { hostname, providerID: providerIdOf(inventory), volumes: volumesOf(inventory) };
  const userData = normalise(await wanted.userData(), identity, "The user data");
  const plan = reprovisionPlan({ id: randomUUID(), inventory, hostname, image, userData });
  const claim: Claim = {
    hostname,
    plan: { type: "reprovision", checksum: sha256(plan) },
    recipe,
    bootstrapHash: sha256(userData),
  };

  const host = await record(kube, machine, settled, "Reprovisioning", claim);
  // kubeadm refuses to join while a Ready Node has the name, and the old Node must not be taken for the new one.
  await deleteNode(job, host);
  return deliver(kube, machine, host, "reprovision", plan);
}

/** Waits for the plan and then for the Node, and closes the installation. */
export async function awaitService(job: Job, planned: Host): Promise<void> {
  const { kube, machine } = job;
  if (!planned.claim.joined) {
    const answered = await awaitAgent(job, planned, job.waiting(`Check that the host is on. ${GIVE_UP}`));
    if (answered.outcome === "failed") {
      await setAside(job, answered, "its reprovision plan failed");
      throw new Setback(
        "ReprovisionFailed",
        `${describeFailure(job, answered)}The host is now Unavailable, and the next "pulumi up" gets this machine another. ${howToPutBack(answered)}`,
      );
    }
    await job.report(answered);
  }

  const host = await job.watch(
    planned,
    `a Ready Node with the provider id ${providerIdOf(planned.inventory)}`,
    ({ claim, node }) => {
      const why = whyNotReady(claim.hostname, node);
      return why === undefined ? undefined : notYet(why);
    },
    job.waiting(`The host's /var/log/cloud-init-output.log tells why a join failed. ${GIVE_UP}`),
  );
  if (host.node && isCordonedByUs(host.node)) await uncordon(kube, host.claim.hostname);
  await revokeTokens(kube, job.tokenHolder);
  await job.report(await record(kube, machine, host, "Allocated", { ...host.claim, joined: true }));
}
