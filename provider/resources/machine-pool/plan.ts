// The plan of a create or an update.
import { runChecks } from "../../framework/diagnostics";
import { type Effect, findUnnamed } from "../../framework/effects";
import { effectsOf, type Plan } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { addressOf } from "./addresses";
import { describeRestore, listRestoredDrains, restoreChecks } from "./backup/plan";
import {
  activeHosts,
  initializesCluster,
  isLeftAlone,
  isSelfHosted,
  kubeconfigSecretOf,
  restoresCluster,
} from "./hosts";
import { type ManifestsStep, planManifests } from "./manifests/plan";
import { readMembership } from "./membership";
import { findControlPlaneVersion, planChecks } from "./plan/checks";
import { CLUSTER, hostEffect, possibly } from "./plan/effects";
import { type HostStep, planHostSteps } from "./plan/host-steps";
import {
  findHostChanges,
  mayBeForcedReplacement,
  type ObservedPool,
  type PlanInput,
  type PoolDeployRequest,
} from "./plan/input";
import { checkLoginKeys } from "./plan/logins";
import { checkMembershipFits, planMoves } from "./plan/moves";
import { listComingEffects } from "./plan/reconfigure";
import { checkQuorumHolds, maintenanceChecks } from "./plan/maintenance";
import { planVirtualIP, type VirtualIPStep } from "./virtual-ip/plan";
import { allowForNewAddresses, notePossibleNewAddresses } from "./plan/new-addresses";

export type DeployStep = { effects?: Effect[] } & (
  | { action: "createCluster"; selfHosted: boolean; restores: boolean }
  | { action: "renewCertificates"; masters: string[] }
  | { action: "writeObject" }
  | { action: "awaitOperator" }
  | { action: "publishKubeconfig" }
  | { action: "withdrawKubeconfig" }
  | { action: "changeHosts"; steps: HostStep[] }
  | VirtualIPStep
  | ManifestsStep
);

export function planDeploy(request: PoolDeployRequest, observed: ObservedPool | undefined): Plan<DeployStep> {
  const { args, prior, privateState, store } = request;
  const moves = observed?.moves ?? planMoves(request, observed?.membership ?? readMembership(request), { pools: [] });
  const { membership } = moves;
  const restores = request.mode === "direct" && ifKnown(() => restoresCluster(args, prior)) === true;
  // A restore keeps no master's Node.
  const found = findHostChanges(request, membership, restores ? { nodes: new Map() } : observed?.cluster);
  // A replacement edits no host in place, and the rest of a killed create is judged in the deployment.
  const changes = mayBeForcedReplacement({ request, membership, observed: observed ?? {} })
    ? { ...found, relabel: [], taint: [], upgrade: [], configure: [], reconfigure: [], remove: [] }
    : found;
  // Only a self-hosted pool is observed with no store.
  const startsSelfHosted = observed ? store === "none" : !prior && ifKnown(() => isSelfHosted(args)) === true;
  const selfHosted = privateState.selfHosted ?? startsSelfHosted;
  const input = { request, args, membership, observed: observed ?? {}, changes, moves, selfHosted };

  const steps = planSteps(input);
  // Two checks of a version can find the same fault.
  const faults = [
    ...moves.diagnostics,
    ...runChecks(
      [...planChecks, ...maintenanceChecks, ...restoreChecks, notePossibleNewAddresses, checkMembershipFits],
      input,
    ),
    ...runChecks([checkQuorumHolds], input, effectsOf({ steps })),
    ...runChecks([checkLoginKeys], args),
  ];
  const diagnostics = new Map(faults.map((diagnostic) => [diagnostic.message, diagnostic]));
  return {
    steps,
    diagnostics: [...diagnostics.values()],
    notChecked: listNotChecked(input),
    restoresCluster: restores ? membership.cluster?.id : undefined,
  };
}

function planSteps(input: PlanInput): DeployStep[] {
  const { request, args, changes, observed, selfHosted } = input;
  const steps = allowForNewAddresses(input, planHostSteps(request, changes, observed.cluster));
  // A host may yet turn out to be listed by another pool, so only the deployment can refuse a loss.
  for (const step of steps)
    if (step.action === "remove" && input.moves.awaited.length > 0)
      step.effects = step.effects.map((effect) => possibly({ ...effect, loss: undefined }));
  const effects = [...input.moves.effects, ...listReplacementEffects(input), ...steps.flatMap((step) => step.effects)];
  for (const list of [listRestoredDrains, listComingEffects])
    effects.push(...findUnnamed(ifKnown(() => list(input)) ?? [], effects));
  if (request.mode === "controller") {
    // Writing the object is what makes the operator change the hosts.
    const waits = request.store === "cluster" && ifKnown(() => args.wait);
    return [{ action: "writeObject", effects }, ...(waits ? [{ action: "awaitOperator" } as const] : [])];
  }
  const write: DeployStep = { action: "writeObject" };
  const changeHosts: DeployStep = { action: "changeHosts", steps, effects };
  if (!ifKnown(() => initializesCluster(args))) return [write, ...planRenewal(observed), changeHosts];

  const kubeconfig = ifKnown(() => planKubeconfig(input)) ?? [];
  const renews = kubeconfig.some((step) => step.action === "renewCertificates" && step.masters.length > 0);
  const virtualIP = ifKnown(() => planVirtualIP(input, renews));
  const reachCluster = [...kubeconfig, ...(virtualIP?.before ?? [])];
  const inCluster = [...(ifKnown(() => planManifests(input)) ?? []), changeHosts, ...(virtualIP?.after ?? [])];
  // Once the object is written, the state takes `restoreFrom` for done.
  const writesLast = request.privateState.kubeconfigExpiry && ifKnown(() => restoresCluster(args, request.prior));
  const opening = writesLast ? [...reachCluster, write] : [write, ...reachCluster];
  if (!selfHosted) return [...opening, { action: "publishKubeconfig" }, ...inCluster];
  // In the cluster itself, the Secret would make an administrator of anyone who may read it. Release 0.1 wrote one.
  const mayHaveSecret = request.privateState.selfHosted && !request.privateState.secretWithdrawn;
  const name = ifKnown(() => `${args.metadata.namespace}/${kubeconfigSecretOf(args)}`) ?? "";
  const withdrawal: Effect[] = mayHaveSecret ? [{ verb: "delete", target: { kind: "Secret", name } }] : [];
  return [...reachCluster, write, { action: "withdrawKubeconfig", effects: withdrawal }, ...inCluster];
}

/** They also cover all that finishing a killed create can destroy, so its deployment finds nothing unannounced. */
function listReplacementEffects(input: PlanInput): Effect[] {
  if (!mayBeForcedReplacement(input)) return [];
  return Object.keys(input.membership.hosts)
    .filter((address) => !input.membership.hosts[address]?.from && !ifKnown(() => isLeftAlone(input.args, address)))
    .flatMap((address) => [hostEffect("drain", address), hostEffect("reset", address)])
    .map(possibly);
}

/** The step, if any, after which a pool that runs `kubeadm init` has a working kubeconfig. */
function planKubeconfig(input: PlanInput): DeployStep[] {
  const { request, args, membership, observed, selfHosted } = input;
  if (restoresCluster(args, request.prior))
    return [{ action: "createCluster", selfHosted, restores: true, effects: [describeRestore(input)] }];
  if (!request.privateState.kubeconfigExpiry) {
    const [first] = activeHosts(args);
    const target = { kind: CLUSTER, name: args.spec.clusterName ?? "", detail: first && `on ${addressOf(first)}` };
    const effects: Effect[] = membership.cluster ? [] : [{ verb: "create", target, possible: Boolean(args.adopt) }];
    return [{ action: "createCluster", selfHosted, restores: false, effects }];
  }
  return planRenewal(observed);
}

function planRenewal({ renewal }: PlanInput["observed"]): DeployStep[] {
  if (!renewal) return [];
  const effects = renewal.masters.flatMap((name) =>
    ["API server", "controller manager", "scheduler"].map((kind): Effect => ({
      verb: "restart",
      target: { kind, name },
    })),
  );
  return [{ action: "renewCertificates", masters: renewal.masters, effects }];
}

function listNotChecked(input: PlanInput): string[] {
  const { request, membership, observed, changes } = input;
  const { nodesNotChecked, workloadsNotChecked } = observed;
  if (workloadsNotChecked) return [`whether pods or volumes would be lost. ${workloadsNotChecked}`];
  if (!nodesNotChecked) return [];
  const lacksVersion = request.mode === "direct" && !ifKnown(() => findControlPlaneVersion(input));
  // An operator's hosts are not in the membership.
  const hasNodes = [Object.keys(membership.hosts), changes.taint, changes.upgrade, changes.remove].some(
    (hosts) => hosts.length > 0,
  );
  const subjects = [
    ...(lacksVersion ? ["spec.version against the control plane"] : []),
    ...(hasNodes ? ["the Nodes, and whether pods or volumes would be lost"] : []),
  ];
  return subjects.length > 0 ? [`${subjects.join("; ")}. ${nodesNotChecked}`] : [];
}
