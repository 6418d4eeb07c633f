import { randomUUID } from "node:crypto";
import { sameJson } from "../../../../common/json";
import { notYet } from "../../../../common/wait";
import { isCordonedByUs, uncordon, whyNotReady } from "../../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../../clients/kubernetes/nodes/tokens";
import { listEvictions } from "../../../../clients/kubernetes/nodes/workloads";
import { providerIdOf, volumesOf } from "../../inventory";
import { type HostClaim, deliverPlan, type Host, isInstalled, planSecretMissingError, recordClaim } from "../host";
import { observePodsOn } from "../observe";
import type { MachineOperation } from "../operation";
import { planChecksumOf } from "../plan-secret";
import { reprovisionPlan } from "../agent-plans";
import { type Recipe, sameContents, sha256, withoutSecrets } from "../recipe";
import { ConditionError } from "../condition-error";
import { isServing } from "../status";
import { normaliseUserData } from "../user-data";
import { awaitAgent, describePlanFailure, describeHowToPutBack, letPlanFinish } from "./agent";
import { claimHost } from "./claim";
import { claimHostname, releaseHostname } from "./hostname";
import { deleteNode, drainHost } from "./node";
import { setHostAside } from "./give-back";
import { renewToken, resolveInstallation, type Installation } from "./resolve";
import { releaseSlots, takeSlot } from "./slots";

const GIVE_UP_HINT = "To try another host, set forgetHost and replace the machine with pulumi up --replace.";

/** The image and the user data are looked up first, so that no host is claimed for an installation that cannot start. */
export async function claimAndInstall(operation: MachineOperation): Promise<void> {
  await operation.reportHost(undefined);
  const wanted = await resolveInstallation(operation);
  await operation.reportHost(await reprovision(operation, await claimHost(operation), wanted));
}

export async function keepHost(operation: MachineOperation, host: Host): Promise<void> {
  await operation.reportHost(host);
  const recipe = withoutSecrets(host.claim.recipe as Recipe, operation.context.request.secretPaths);
  await operation.reportHost(await recordRecipe(operation, host, recipe));
}

/** A handover from an operator never wipes, so the arguments are taken to describe what the host runs. */
export async function takeOverHost(operation: MachineOperation, host: Host): Promise<void> {
  const { kube, machine, context } = operation;
  const bootstrapHash = context.status?.lastAppliedBootstrapHash;
  await operation.reportHost(host);
  const { recipe } = await resolveInstallation(operation);
  const plan = { type: "reprovision", checksum: host.secret ? planChecksumOf(host.secret) : "" } as const;
  const claim = { ...host.claim, plan, recipe, bootstrapHash, joined: true };
  await operation.reportHost(await recordClaim(kube, machine, host, "Allocated", claim));
}

/** Writes no plan if the arguments turn out to be another name for the image and user data that the host has. */
export async function reinstallHost(operation: MachineOperation, host: Host, takesSlot: boolean): Promise<void> {
  const { context } = operation;
  const { claim, node } = host;
  await operation.reportHost(host);
  const wanted = await resolveInstallation(operation, claim.recipe);
  if (isInstalled(host) && sameContents(claim.recipe as Recipe, wanted.recipe)) {
    return operation.reportHost(await recordRecipe(operation, host, wanted.recipe));
  }
  const assertNoPodLoss = async (): Promise<void> => {
    const pods = node && (await observePodsOn(context, [node.metadata.name]));
    if (pods) context.assertPlanned(listEvictions(pods));
  };
  if (takesSlot) await takeSlot(operation, assertNoPodLoss);
  await operation.reportHost(await reprovision(operation, host, wanted));
}

/** Leaves a host as it is, and records `recipe` as the way to say what it runs. */
async function recordRecipe(operation: MachineOperation, host: Host, recipe: Recipe): Promise<Host> {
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
  await claimHostname(operation, claimed);
  const settled = await letPlanFinish(operation, claimed, operation.deadline.remainingMs / 2);
  if (!settled.secret) throw planSecretMissingError(settled);
  await drainHost(operation, settled);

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

/** Waits for the agent and then for the Node, of the host that the step before has reported. Then the slot is free again. */
export async function awaitNode(operation: MachineOperation): Promise<void> {
  const { kube, machine, context } = operation;
  const planned = operation.host as Host;
  // A Node that has gone down by itself does not hold up a change that has nothing to do with it.
  if (planned.claim.joined && !isServing(planned) && operation.slots.length === 0) {
    return context.log.warn(`It is not ready: ${whyNotReady(planned.claim.hostname, planned.node)}.`);
  }
  if (!planned.claim.joined) {
    const answered = await awaitAgent(
      operation,
      planned,
      operation.waitOptions(`Check that the host is on. ${GIVE_UP_HINT}`),
    );
    if (answered.outcome === "failed") {
      await setHostAside(operation, answered, "its reprovision plan failed");
      throw new ConditionError(
        "ReprovisionFailed",
        `${describePlanFailure(operation, answered)}The host is now Unavailable, and the next "pulumi up" gets this machine another. ${describeHowToPutBack(answered)}`,
      );
    }
    await operation.reportHost(answered);
  }

  const host = await operation.watchHost(
    planned,
    `a Ready Node with the provider id ${providerIdOf(planned.inventory)}`,
    ({ claim, node }) => {
      const why = whyNotReady(claim.hostname, node);
      return why === undefined ? undefined : notYet(why);
    },
    operation.waitOptions(`The host's /var/log/cloud-init-output.log tells why a join failed. ${GIVE_UP_HINT}`),
  );
  if (host.node && isCordonedByUs(host.node)) await uncordon(kube, host.claim.hostname);
  await revokeTokens(kube, operation.tokenHolder);
  await releaseHostname(operation);
  await operation.reportHost(await recordClaim(kube, machine, host, "Allocated", { ...host.claim, joined: true }));
  await releaseSlots(operation);
}
