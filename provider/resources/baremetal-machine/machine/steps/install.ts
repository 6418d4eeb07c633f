import { randomUUID } from "node:crypto";
import { FleetError } from "../../../../common/errors";
import { sameJson } from "../../../../common/json";
import { notYet } from "../../../../common/wait";
import { isCordonedByUs, uncordon, whyNotReady } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { providerIdOf, volumesOf } from "../../inventory";
import { type HostClaim, deliverPlan, type Host, lacksClaimRecord, planSecretMissingError, recordClaim } from "../host";
import type { MachineOperation } from "../operation";
import { planChecksumOf } from "../plan-secret";
import { reprovisionPlan } from "../agent-plans";
import { findRecipeChanges, type Recipe, sameContents, sha256, withoutSecrets } from "../recipe";
import { wipeRefusal } from "../checks";
import { ConditionError } from "../condition-error";
import { outOfService, servesElsewhere } from "../status";
import { normaliseUserData } from "../user-data";
import { awaitAgent, describePlanFailure, describeHowToPutBack, letPlanFinish } from "./agent";
import { assertHostnameIsFree, claimHost } from "./claim";
import { assertNoPodLoss, deleteNode, drainNode } from "./node";
import { setHostAside } from "./release";
import { renewToken, resolveInstallation, type Installation } from "./resolve";
import { takeSlot } from "./slots";

const GIVE_UP = "To try another host, set forgetHost and replace the machine with pulumi up --replace.";

/** The host runs what its record says, or is on its way there. */
function isIntact({ claim, outcome, node }: Host): boolean {
  return claim.plan?.type === "reprovision" && (claim.joined ? node !== undefined : outcome !== "undelivered");
}

function whyWipe(host: Host, changes: string[]): string {
  if (changes.length > 0) return wipeRefusal(changes, host.name);
  return lacksClaimRecord(host) ? servesElsewhere(host.name) : outOfService(host);
}

/** Returns a host that has, or has been told to install, what the arguments ask for. It writes no plan if one has. */
export async function ensurePlan(operation: MachineOperation, host: Host | undefined): Promise<Host> {
  const { kube, machine, args } = operation;
  if (!host) {
    const wanted = await resolveInstallation(operation);
    return reprovision(operation, await claimHost(operation), wanted);
  }
  const { claim } = host;
  const installed = isIntact(host) ? claim.recipe : undefined;
  const changes = findRecipeChanges(args, claim.recipe);
  if (installed && changes.length === 0)
    return keep(operation, host, withoutSecrets(installed, operation.context.secretPaths));

  const wanted = await resolveInstallation(operation, claim.recipe);
  const { recipe } = wanted;
  if (installed && sameContents(installed, recipe)) return keep(operation, host, recipe);
  if (!claim.plan && host.node) {
    // An operator installed it. A handover never wipes, so the arguments are taken to describe what it runs.
    const plan = { type: "reprovision", checksum: host.secret ? planChecksumOf(host.secret) : "" } as const;
    const bootstrapHash = operation.context.status?.lastAppliedBootstrapHash;
    return recordClaim(kube, machine, host, "Allocated", { ...claim, plan, recipe, bootstrapHash, joined: true });
  }
  // A delete that was cut short has already ended the Node's work, and had it finished, this would be a create.
  if (claim.plan?.type !== "clean" && (host.node || claim.joined || installed || lacksClaimRecord(host))) {
    if (!args.allowWipe) throw new FleetError(whyWipe(host, changes));
    await takeSlot(operation, () => assertNoPodLoss(operation, host));
  }
  return reprovision(operation, host, wanted);
}

/** Leaves a host as it is, and records `recipe` as the way to say what it runs. */
async function keep(operation: MachineOperation, host: Host, recipe: Recipe): Promise<Host> {
  const { claim } = host;
  if (!claim.joined && !host.node) await renewToken(operation, host);
  if (sameJson(recipe, claim.recipe)) return host;
  return recordClaim(operation.kube, operation.machine, host, claim.joined ? "Allocated" : "Reprovisioning", {
    ...claim,
    recipe,
  });
}

async function reprovision(operation: MachineOperation, claimed: Host, wanted: Installation): Promise<Host> {
  const { kube, machine } = operation;
  if (!claimed.claim.plan && !lacksClaimRecord(claimed)) await assertHostnameIsFree(operation, claimed);
  const settled = await letPlanFinish(operation, claimed, operation.deadline.remainingMs / 2);
  if (!settled.secret) throw planSecretMissingError(settled);
  await drainNode(operation, settled, operation.waiting());

  const { inventory } = settled;
  const { hostname } = settled.claim;
  const { recipe, image } = wanted;
  const identity = { hostname, providerID: providerIdOf(inventory), volumes: volumesOf(inventory) };
  const userData = normaliseUserData(await wanted.userData(), identity, "The user data");
  const plan = reprovisionPlan({ id: randomUUID(), inventory, hostname, image, userData });
  const claim: HostClaim = {
    hostname,
    plan: { type: "reprovision", checksum: sha256(plan) },
    recipe,
    bootstrapHash: sha256(userData),
  };

  const host = await recordClaim(kube, machine, settled, "Reprovisioning", claim);
  // kubeadm refuses to join while a Ready Node has the name, and the old Node must not be taken for the new one.
  await deleteNode(operation, host);
  return deliverPlan(kube, machine, host, "reprovision", plan);
}

/** Waits for the plan and then for the Node, and closes the installation. */
export async function awaitService(operation: MachineOperation, planned: Host): Promise<void> {
  const { kube, machine } = operation;
  if (!planned.claim.joined) {
    const answered = await awaitAgent(operation, planned, operation.waiting(`Check that the host is on. ${GIVE_UP}`));
    if (answered.outcome === "failed") {
      await setHostAside(operation, answered, "its reprovision plan failed");
      throw new ConditionError(
        "ReprovisionFailed",
        `${describePlanFailure(operation, answered)}The host is now Unavailable, and the next "pulumi up" gets this machine another. ${describeHowToPutBack(answered)}`,
      );
    }
    await operation.report(answered);
  }

  const host = await operation.watch(
    planned,
    `a Ready Node with the provider id ${providerIdOf(planned.inventory)}`,
    ({ claim, node }) => {
      const why = whyNotReady(claim.hostname, node);
      return why === undefined ? undefined : notYet(why);
    },
    operation.waiting(`The host's /var/log/cloud-init-output.log tells why a join failed. ${GIVE_UP}`),
  );
  if (host.node && isCordonedByUs(host.node)) await uncordon(kube, host.claim.hostname);
  await revokeTokens(kube, operation.tokenHolder);
  await operation.report(await recordClaim(kube, machine, host, "Allocated", { ...host.claim, joined: true }));
}
