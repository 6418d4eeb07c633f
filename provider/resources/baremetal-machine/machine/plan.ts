// The plan of a machine's create or update. The "plan" in a host's claim is another thing: see `agent-plans.ts`.
import { isReady } from "../../../clients/kubernetes/nodes/node";
import { listEvictions } from "../../../clients/kubernetes/nodes/workloads";
import { quote } from "../../../common/text";
import { runChecks, warning } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import type { Plan } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { allocationOf } from "../inventory";
import { imageIn } from "./catalog";
import { causeOf, hostEffect, possibleEffects } from "./effects";
import { type Host, isInstalled, lacksClaimRecord } from "./host";
import { checkRolloutReadable, isClaimWithoutObject, observedChecks } from "./plan-checks";
import { checkLostClaim, checkRestoreFinished, findLostClaim, type LostClaim } from "./lost-claim";
import type { MachineDeployRequest, ObservedMachine } from "./observe";
import { findBootstrapChange, findRecipeChanges, type Recipe, type RecipeChange, sameText } from "./recipe";
import type { Args } from "./schema";
import { checkVersionSkew } from "./skew";
import { isServing } from "./status";

export type DeployStep = { effects?: Effect[] } & (
  | { action: "writeObject" | "awaitOperator" }
  /** `resumeSlots` takes up those of an earlier run. `stopRollout` marks them failed, so that no other machine starts. */
  | { action: "resumeSlots" | "stopRollout" }
  /** Gives up a host that is unfit, and marks it Unavailable. */
  | { action: "setAside"; host: string; fault: string }
  | { action: "claimAndInstall" }
  /** It also writes the object. */
  | { action: "restoreClaim"; lost: LostClaim }
  /** `keep` leaves a host as it is. `takeOver` also records that an operator's host runs what the arguments say. */
  | { action: "keep" | "takeOver"; host: string }
  /** `takesSlot`: the host is in service, so it waits for its turn in the pool's rollout. */
  | { action: "reinstall"; host: string; takesSlot: boolean }
  | { action: "awaitNode" }
);

export function planDeploy(request: MachineDeployRequest, observed: ObservedMachine | undefined): Plan<DeployStep> {
  const { args } = request;
  const lost = observed && request.mode === "direct" && findLostClaim(request, observed.hosts);
  if (lost)
    return { steps: [{ action: "restoreClaim", lost }], diagnostics: runChecks([checkLostClaim], request, lost) };
  const diagnostics = observed ? runChecks(observedChecks, request, observed) : [];
  if (observed?.stage === "preview" && mayBeForcedReplacement(request)) {
    const host = request.status?.machineInventoryRef?.name ?? "";
    const message = `It exists already. If this is a replacement, the host ${quote(host)} is drained and given up, and wiped by the next machine that takes it.`;
    const effects = possibleEffects([hostEffect("drain", host), hostEffect("wipe", host)], "if this is a replacement");
    return { steps: [{ action: "writeObject", effects }], diagnostics: [...diagnostics, warning([], message)] };
  }
  if (request.mode === "controller") {
    const waits = request.store === "cluster" && ifKnown(() => args.wait);
    return {
      steps: [{ action: "writeObject" }, ...(waits ? [{ action: "awaitOperator" } as const] : [])],
      diagnostics,
    };
  }
  if (!observed) return { steps: [{ action: "writeObject" }, ...planFromState(request)] };

  const steps: DeployStep[] = [{ action: "writeObject" }];
  if (observed.slots.length > 0) steps.push({ action: "resumeSlots" });
  const dead = findHostToForget(request, observed);
  if (dead) {
    const message = `The host ${quote(dead.name)} is not in service. Delete or replace the machine to give it up.`;
    return {
      steps: [...steps, { action: "stopRollout" }],
      diagnostics: [...diagnostics, warning(["forgetHost"], message)],
    };
  }

  steps.push(...planHosts(request, observed));
  if (steps.some(({ action }) => action === "claimAndInstall" || action === "reinstall")) {
    diagnostics.push(...runChecks([checkVersionSkew], request, observed));
  }
  if (steps.some(({ action }) => action === "claimAndInstall")) diagnostics.push(...checkRestoreFinished(observed));
  if (steps.some((step) => step.action === "reinstall" && step.takesSlot)) {
    diagnostics.push(...checkRolloutReadable(observed));
  }
  return { steps, diagnostics, adopts: isClaimWithoutObject(request, observed) && Boolean(ifKnown(() => args.adopt)) };
}

/** `up --replace` asks for no diff, and checks the machine as a new one that finds its own object. So does a killed create. */
function mayBeForcedReplacement({ prior, replaces, adopting, object }: MachineDeployRequest): boolean {
  return !prior && !replaces && !adopting && object?.status?.machineInventoryRef !== undefined;
}

/** The deployment that sets `forgetHost` for a dead host only prepares its delete, and must not wait for that host. */
function findHostToForget({ args, prior }: MachineDeployRequest, { hosts: [host] }: ObservedMachine): Host | undefined {
  if (!prior || prior.args.forgetHost || !ifKnown(() => args.forgetHost)) return undefined;
  const isDown = host?.claim.plan && !isServing(host) && findRecipeChanges(args, host.claim.recipe).length === 0;
  return isDown ? host : undefined;
}

/** For a preview that cannot ask the cluster. */
function planFromState({ args, prior }: MachineDeployRequest): DeployStep[] {
  if (!prior) return [planClaim(args)];
  const host = prior.status?.machineInventoryRef?.name;
  const cause = causeOf(findRecipeChanges(args, prior.privateState.installed));
  if (host === undefined || !cause) return [];
  const effects = [
    hostEffect("drain", host, { cause, possible: true }),
    hostEffect("wipe", host, { cause, loss: true, possible: true }),
  ];
  return [{ action: "reinstall", host, takesSlot: true, effects }];
}

function planHosts(request: MachineDeployRequest, observed: ObservedMachine): DeployStep[] {
  const steps: DeployStep[] = [];
  const fit: Host[] = [];
  for (const host of observed.hosts) {
    const fault = findFault(host);
    if (fault === undefined) fit.push(host);
    else steps.push({ action: "setAside", host: host.name, fault, effects: [describeIdleWipe(request, host)] });
  }
  const host = fit.find(({ node }) => node) ?? fit[0];
  const step = host ? planHost(request, observed, host) : planClaim(request.args);

  // A slot is given back only for a Ready Node, so a rollout waits whatever `wait` says.
  const holdsSlot = observed.slots.length > 0 || (step.action === "reinstall" && step.takesSlot);
  const isUp = step.action === "takeOver" || (step.action === "keep" && host && (host.claim.joined || isServing(host)));
  const awaitsNode = holdsSlot || isUp || ifKnown(() => request.args.wait);
  return [...steps, step, ...(awaitsNode ? [{ action: "awaitNode" } as const] : [])];
}

/** Why a claimed host is unfit, as a clause. */
function findFault({ inventory, claim, outcome, node }: Host): string | undefined {
  const { state, fault } = allocationOf(inventory);
  // A host that has joined is kept through an outage, also one that an administrator has marked for later.
  if (node && (claim.joined || (isReady(node) && claim.plan?.type !== "clean"))) return undefined;
  if (outcome === "failed" && !claim.joined) return `its ${claim.plan?.type} plan failed`;
  return state === "Unavailable" ? (fault ?? "it was marked so") : undefined;
}

function planClaim(args: Args): DeployStep {
  const target = ifKnown(() => ({
    kind: "machine",
    name: args.metadata.name,
    detail: `on the first free host of the pool ${quote(args.spec.machineInventoryPoolRef.name)}`,
  }));
  return { action: "claimAndInstall", effects: target ? [{ verb: "join", target }] : [] };
}

function planHost(request: MachineDeployRequest, observed: ObservedMachine, host: Host): DeployStep {
  const { name, claim, node } = host;
  const changes = findRecipeChanges(request.args, claim.recipe);
  if (!claim.plan && node) return { action: "takeOver", host: name };
  if (isInstalled(host) && changes.length === 0) {
    return { action: "keep", host: name, effects: predictReinstall(request.args, host) };
  }

  // A delete that was cut short has already ended the Node's work, and had it finished, this would be a create.
  const isInService =
    claim.plan?.type !== "clean" && (node || claim.joined || isInstalled(host) || lacksClaimRecord(host));
  if (!isInService) {
    const effects = [...(claim.plan ? [describeIdleWipe(request, host)] : []), hostEffect("join", name)];
    return { action: "reinstall", host: name, takesSlot: false, effects };
  }

  const cause = causeOf(changes) ?? explainOutOfService(host);
  const mayBeKept =
    !isAdoption(request) && isInstalled(host) && mayInstallTheSame(request.args, observed, claim.recipe);
  const effects: Effect[] = [
    // A host that is still installing may have joined by the time that the step runs.
    ...(node || (claim.plan && !claim.joined) ? [hostEffect("drain", name, node ? {} : { possible: true })] : []),
    ...(observed.pods ? listEvictions(observed.pods) : []),
    hostEffect("wipe", name, { loss: true }),
  ].map((effect) => ({ ...effect, cause, ...(mayBeKept && { possible: true }) }));
  return { action: "reinstall", host: name, takesSlot: true, effects };
}

function isAdoption({ adopting, prior, object }: MachineDeployRequest): boolean {
  return adopting || (!prior && !object);
}

/** The wipe of a host that runs nothing. An adoption may lead to one, and its guard passes only what is `possible`. */
function describeIdleWipe(request: MachineDeployRequest, { name }: Host): Effect {
  return hostEffect("wipe", name, isAdoption(request) ? { possible: true } : {});
}

/** What a preview cannot rule out for a host that seems to need nothing. */
function predictReinstall(args: Args, { name, claim, outcome }: Host): Effect[] {
  const effects = [hostEffect("drain", name), hostEffect("wipe", name)];
  const isKnown = ifKnown(() => [args.version, args.image, args.bootstrap?.userData, args.bootstrap?.secretName]);
  if (!isKnown) return possibleEffects(effects, "if a value that is not known yet has changed");
  const isUnconfirmed = !claim.joined && outcome === "unknown";
  return isUnconfirmed ? possibleEffects(effects, "if its last installation failed or never started") : [];
}

/** Why a host that the arguments describe has to be installed again, with what would avoid that. */
function explainOutOfService(host: Host): RecipeChange {
  const path = ["allowWipe"];
  if (lacksClaimRecord(host)) {
    return { path, message: `the operator's host has no Node in this cluster (mode "controller" leaves it as it is)` };
  }
  if (host.node) return { path, message: "an installation that was cut short has to be started again" };
  return { path, message: `its Node ${quote(host.claim.hostname)} is gone (restarting its kubelet brings it back)` };
}

/** Other arguments may still come to the same image and user data. The step finds out when it reads the bootstrap Secret. */
function mayInstallTheSame(args: Args, { catalog }: ObservedMachine, installed: Recipe | undefined): boolean {
  const compare = (recipe: Recipe): boolean => {
    const image = args.image ?? (catalog ? imageIn(catalog.configMap, args.version ?? "") : recipe.image);
    const readsSecret = args.bootstrap?.secretName !== undefined && recipe.userData !== undefined;
    return sameText(recipe.image, image) && (readsSecret || !findBootstrapChange(args, recipe));
  };
  return installed !== undefined && ifKnown(() => compare(installed)) === true;
}
