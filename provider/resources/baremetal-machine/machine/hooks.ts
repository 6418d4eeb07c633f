import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import { notYet } from "../../../common/wait";
import { SECRET, type Secret, secretText } from "../../../clients/kubernetes/objects";
import type { Context, Hooks, Observation } from "../../../framework/definition";
import { checkInUse } from "../../../framework/definition";
import { uncordon, whyNotReady } from "../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../clients/kubernetes/nodes/tokens";
import { updateCounts } from "../pool/counts";
import { claimedHostsOf, hostsOf } from "./host";
import { findUsers } from "./in-use";
import { MachineOperation } from "./operation";
import { userDataDigestOf, type Recipe, sameText, withoutSecrets } from "./recipe";
import type { MachineTypes } from "./schema";
import { ConditionError } from "./condition-error";
import { driftOf, isServing, machineStatusOf } from "./status";
import { awaitService, ensurePlan } from "./steps/install";
import { assertCreatable } from "./steps/preflight";
import { giveBackHost } from "./steps/release";
import { isAboutToBeForgotten, resumeClaim } from "./steps/resume";
import { failSlots, releaseSlots, resumeSlots, slotDrift, takeSlot } from "./steps/slots";

type MachineContext = Context<MachineTypes>;

/** Runs the steps. A failure goes into the status, and stops the other machines of a rollout. */
async function withJob(context: MachineContext, steps: (operation: MachineOperation) => Promise<void>): Promise<void> {
  const operation = new MachineOperation(context);
  try {
    await resumeSlots(operation);
    await steps(operation);
  } catch (error) {
    const failure = error instanceof ConditionError ? error : undefined;
    const host = failure?.reason === "HostLost" ? undefined : operation.host;
    // If the cluster is at fault these fail too, and the first error is the one to tell.
    await Promise.allSettled([failSlots(operation), (host ?? failure) && operation.report(host, failure)]);
    throw error;
  }
}

async function provision(operation: MachineOperation): Promise<void> {
  if (await isAboutToBeForgotten(operation)) return failSlots(operation);
  const resumed = await resumeClaim(operation);
  await operation.report(resumed);
  const host = await ensurePlan(operation, resumed);
  await operation.report(host);
  // A slot is given back only for a Ready Node, so a rollout waits whatever `wait` says.
  if (!isServing(host) && operation.slots.length === 0) {
    // A Node that has gone down by itself does not hold up a change that has nothing to do with it.
    if (host.claim.joined)
      return operation.context.log.warn(`It is not ready: ${whyNotReady(host.claim.hostname, host.node)}.`);
    if (!operation.args.wait) return;
  }
  await awaitService(operation, host);
  await releaseSlots(operation);
}

/** Only a machine in direct mode, in this cluster, would give back a slot that is left to it. */
function hasHeir({ args, successor }: MachineContext): boolean {
  if (successor?.version === undefined && successor?.image === undefined) return false;
  return (["kubeconfig", "context"] as const).every((key) => successor.cluster?.[key] === args.cluster?.[key]);
}

/** The delete's guard once more, for a machine that may have waited for its turn. */
async function assertStillIdle(context: MachineContext): Promise<void> {
  if (context.switches.onDelete === "delete") return;
  const [refused] = checkInUse(await findUsers(context), context.switches);
  if (refused) throw new FleetError(refused.message);
}

async function teardown(operation: MachineOperation): Promise<void> {
  const hosts = await hostsOf(operation.kube, operation.machine);
  const handsOverSlot = hasHeir(operation.context);
  if (handsOverSlot && hosts.some(isServing)) await takeSlot(operation, () => assertStillIdle(operation.context));
  for (const host of hosts) await giveBackHost(operation, host);
  await revokeTokens(operation.kube, operation.tokenHolder);
  await updateCounts(operation.context, operation.pool);
  if (!handsOverSlot) await releaseSlots(operation);
}

/** The claim stays, so the host goes to no other machine. So does the token of a host that has yet to join. */
async function release(context: MachineContext): Promise<void> {
  if (context.mode !== "direct" || context.rendering) return;
  const operation = new MachineOperation(context);
  const hosts = await claimedHostsOf(operation.kube, operation.machine);
  for (const { name, node } of hosts) {
    if (node) await uncordon(operation.kube, node.metadata.name);
    context.log.info(`The host ${quote(name)} is left as it is, and stays claimed.`);
  }
  if (hosts.every(({ node }) => node)) await revokeTokens(operation.kube, operation.tokenHolder);
  await resumeSlots(operation);
  await releaseSlots(operation);
}

async function checkCreate(context: MachineContext): Promise<void> {
  if (context.mode === "direct" && !context.rendering) await assertCreatable(new MachineOperation(context));
}

/** A preview reads no Secret and so could not announce a wipe. An edit of the Secret therefore never causes one. */
async function warnOfEditedSecret({ kube, args, log }: MachineContext, installed: Recipe | undefined): Promise<void> {
  const name = args.bootstrap?.secretName;
  if (name === undefined || !sameText(name, installed?.secretName)) return;
  const secret = await kube.get<Secret>(SECRET, { name, namespace: args.metadata.namespace });
  const userData = secret && secretText(secret, "value");
  if (!userData || userDataDigestOf(userData) === installed?.userData) return;
  log.warn(
    `The Secret ${quote(name)} has changed since the host was installed from it. To install the host again, put the new user data in a Secret of another name.`,
  );
}

function describeExposure({ secretPaths }: MachineContext, recipe: Recipe | undefined): string | undefined {
  const isExposed = recipe && !sameJson(recipe, withoutSecrets(recipe, secretPaths));
  return isExposed ? "Its host's claim holds a secret in plain text, which is replaced by a digest." : undefined;
}

async function observe(context: MachineContext): Promise<Observation | undefined> {
  if (context.mode !== "direct") return undefined;
  const { object } = context;
  const hosts = await hostsOf(context.kube, context.args.metadata);
  const host = hosts.find(({ node }) => node) ?? hosts[0];
  context.memory.installed = host?.claim.recipe;
  await warnOfEditedSecret(context, host?.claim.recipe);
  // The status of a machine that is stuck says why, which a look at the host cannot.
  const isStuck = object?.status?.phase === "Failed" || (!host && object?.status?.phase === "Pending");
  if (!isStuck) context.status = machineStatusOf(host, undefined, context.status);
  // The claim outlives an object that someone deleted, and only this resource can give it back.
  const drift =
    driftOf(host, object?.status) ??
    describeExposure(context, host?.claim.recipe) ??
    (await slotDrift(new MachineOperation(context)));
  return { gone: host ? false : undefined, drift };
}

/** Upstream does nothing for an object that no Machine owns, or that is paused. */
async function awaitController(context: MachineContext): Promise<void> {
  const { ownerReferences = [], annotations = {} } = context.object?.metadata ?? {};
  if (!ownerReferences.some(({ kind }) => kind === "Machine") || "cluster.x-k8s.io/paused" in annotations) {
    context.log.info("It is paused or no Machine owns it yet, so the operator does nothing and it is not waited for.");
    return;
  }
  await context.waitFor("the operator", async () => {
    const object = await context.reload();
    if (!object) throw new FleetError("The object was deleted while the operator was awaited. Run this again.");
    const { ready, phase, failureReason, failureMessage, conditions = [] } = object.status ?? {};
    if (ready) return undefined;
    const unmet = conditions.filter(({ status }) => status === "False");
    const reasons = unmet.map(({ type, reason, message }) => `${type} is False (${message || reason})`);
    if (phase === "Failed") {
      const cause = failureMessage ?? failureReason ?? reasons.join(", ");
      throw new FleetError(
        `The operator reports it Failed: ${cause.replace(/\.$/, "")}. Delete its Machine to get another host.`,
      );
    }
    return notYet([phase ? `the phase is ${phase}` : "it has written no status", ...reasons].join(", "));
  });
}

export const hooks: Hooks<MachineTypes> = {
  provision: (context) => withJob(context, provision),
  teardown: (context) => withJob(context, teardown),
  guardDelete: findUsers,
  checkCreate,
  release,
  observe,
  awaitController,
};
