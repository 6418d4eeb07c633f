// Runs the plan of a create or an update.
import { FleetError } from "../../common/errors";
import { notYet } from "../../common/wait";
import { runChecks, throwErrors } from "../../framework/diagnostics";
import type { ApplyContext } from "../../framework/hooks";
import { catchUpNodes } from "./backup/catch-up";
import { revokeTokensDescribedAs } from "./control-plane/configuration";
import { createCluster } from "./control-plane/create";
import { publishKubeconfig, withdrawKubeconfig } from "./control-plane/kubeconfig-secret";
import { renewCertificates, updateExpiries } from "./control-plane/renewal";
import { initializesCluster, isMaster } from "./hosts";
import { findHostsCluster, findNewRestore } from "./hosts-cluster";
import { INIT_TOKEN } from "./kubeadm";
import { applyManifests } from "./manifests/apply";
import type { Nodes } from "./members";
import { membershipOn, readMembership, saveMembership } from "./membership";
import { observeHostsCluster } from "./observe";
import { type ClusterOperation, type PoolOperation, withPoolOperation } from "./operation";
import type { DeployStep } from "./plan";
import { checkUpgrade } from "./plan/checks";
import { type HostStep, listCertainEffects, planHostSteps } from "./plan/host-steps";
import { findHostChanges, type ObservedPool, type PoolDeployRequest } from "./plan/input";
import { checkReconfiguration } from "./plan/reconfigure";
import type { PoolTypes } from "./schema";
import { keepLogins } from "./ssh-connections";
import { describeCluster, describeOperatorProgress } from "./status";
import { changeHosts, withFinalStatus } from "./steps/change-hosts";
import { syncVirtualIP } from "./virtual-ip/steps";

type Context = ApplyContext<PoolTypes, PoolDeployRequest>;

export function applyDeploy(steps: DeployStep[], context: Context, observed: ObservedPool): Promise<void> {
  return withPoolOperation(context, observed.membership, async (operation) => {
    try {
      for (const step of steps) await runStep(step, operation, observed);
    } finally {
      if (context.request.mode === "direct") keepLogins(context, operation.membership);
    }
  });
}

async function runStep(step: DeployStep, operation: PoolOperation<Context>, observed: ObservedPool): Promise<void> {
  const { context } = operation;
  switch (step.action) {
    case "createCluster":
      await createCluster(operation, step);
      if (!step.selfHosted) return;
      context.privateState.selfHosted = true;
      if (!context.request.prior) context.privateState.secretWithdrawn = true;
      return;
    case "renewCertificates":
      return renewCertificates(operation, step.masters);
    case "writeObject":
      // The write ends the state's precedence over a backup, so the object gets the state's hosts first.
      if (context.request.isRestored && context.request.mode === "direct")
        await saveMembership(context, operation.membership);
      return context.object.write();
    case "awaitOperator":
      return awaitOperator(context);
    case "publishKubeconfig":
      return publishKubeconfig(operation);
    case "withdrawKubeconfig":
      await withdrawKubeconfig(operation);
      context.privateState.secretWithdrawn = true;
      return;
    case "syncVirtualIP":
      return syncVirtualIP(operation);
    case "applyManifests": {
      const { kube } = await findHostsCluster(context, operation.membership);
      return applyManifests(context, kube, step.effects, observed.manifests);
    }
    case "changeHosts":
      return runHostSteps(step.steps, operation, observed.cluster?.nodes);
  }
}

async function awaitOperator(context: Context): Promise<void> {
  const { args, prior } = context.request;
  await context.waitFor("the operator to bring the pool up", async () => {
    const status = (await context.object.read())?.status;
    const missing = describeOperatorProgress(args, status);
    // In an update, the phase may still be about the spec before.
    if (status?.phase === "Failed" && !prior) throw new FleetError(`The operator has given up: ${missing}.`);
    return missing && notYet(missing);
  });
}

/** `nodes` is absent if the cluster did not exist, or did not answer, when the plan was made. */
async function runHostSteps(steps: HostStep[], given: PoolOperation<Context>, nodes: Nodes | undefined): Promise<void> {
  const { context, args, membership } = given;
  const object = context.object.current;
  // A self-hosted pool's object, with the hosts of a killed run or a former owner, could not be read until now.
  if (!nodes && membershipOn(object)) Object.assign(membership, readMembership({ ...context.request, object }));

  const { kube, record } = await findHostsCluster(context, membership);
  if (record.id !== membership.cluster?.id) context.log.info(describeCluster(record));
  const restore = await findNewRestore({ kube, record });
  if (restore && !isMaster(args)) await catchUpNodes({ ...given, kube }, restore);
  membership.cluster = { ...record, restore: restore ?? record.restore };
  if (initializesCluster(args)) context.privateState.restore = membership.cluster.restore;
  membership.certificateExpiry = context.privateState.kubeconfigExpiry;
  if (initializesCluster(args)) await revokeTokensDescribedAs(kube, INIT_TOKEN);

  const operation = { ...given, kube };
  await withFinalStatus(operation, async () => {
    const planned = nodes ? { steps, nodes } : await planFromNodes(operation, context);
    await changeHosts(operation, planned.steps, planned.nodes);
    const issued = planned.steps.flatMap(({ action, hosts }) =>
      action === "join" || action === "upgrade" ? hosts.map(({ address }) => address) : [],
    );
    await updateExpiries(operation, issued);
  });
}

/** Plans the hosts' steps from Nodes that have only now come within reach. They may destroy no more than was announced. */
async function planFromNodes(
  { args, kube, membership }: ClusterOperation,
  context: Context,
): Promise<{ steps: HostStep[]; nodes: Nodes }> {
  const { cluster } = await observeHostsCluster(context, kube, membership);
  const changes = findHostChanges(context.request, membership, cluster);
  const steps = planHostSteps(context.request, changes, cluster);
  const input = { request: context.request, args, changes, observed: { cluster } };
  const diagnostics = runChecks<[typeof input]>([checkUpgrade, checkReconfiguration], input);
  throwErrors(diagnostics);
  for (const { message } of diagnostics) context.log.warn(message);
  context.assertPlanned(listCertainEffects(steps));
  return { steps, nodes: cluster.nodes };
}
