// A backup may be older than a machine's claim on its host. The state has all that it takes to write that again.
import type { Kube } from "../../../clients/kubernetes/client";
import { KUBE_SYSTEM, type ObjectRef, type Secret, SECRET } from "../../../clients/kubernetes/objects";
import { RESTORE_FINISHED_ANNOTATION } from "../../../clients/kubernetes/restore";
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import { type Diagnostic, error, info } from "../../../framework/diagnostics";
import { type Inventory, INVENTORY, planSecretOf, UNCLAIMED, withAllocation } from "../inventory";
import { type LivePool, POOL } from "../pool/schema";
import { EMPTY_PLAN } from "./agent-plans";
import { allocationFor, annotateHost, type Host, type HostClaim, inspectHost } from "./host";
import type { MachineDeployRequest, ObservedMachine } from "./observe";
import type { MachineOperation } from "./operation";
import { planChecksumOf, withPlan } from "./plan-secret";
import { findRecipeChanges, sha256 } from "./recipe";
import { POOL_NAME_PATH } from "./schema";

export interface LostClaim {
  host: string;
  claim: HostClaim;
}

/** Without it, the machine would take a second host, or install its own again. */
export function findLostClaim({ isRestored, prior }: MachineDeployRequest, hosts: Host[]): LostClaim | undefined {
  if (!isRestored || prior?.mode !== "direct" || prior.status?.phase !== "Running") return undefined;
  const { machineInventoryRef, lastAppliedPlanChecksum: checksum, lastAppliedBootstrapHash, addresses } = prior.status;
  const host = machineInventoryRef?.name;
  if (!host || !checksum || hosts.some(({ name, claim }) => name === host && claim.plan?.checksum === checksum))
    return undefined;
  const claim: HostClaim = {
    hostname: addresses?.find(({ type }) => type === "Hostname")?.address ?? host,
    plan: { type: "reprovision", checksum },
    recipe: prior.privateState.installed,
    bootstrapHash: lastAppliedBootstrapHash,
    joined: true,
  };
  return { host, claim };
}

export function* checkLostClaim({ args }: MachineDeployRequest, { host, claim }: LostClaim): Iterable<Diagnostic> {
  yield info(
    [],
    `The backup is older than its installation of the host ${quote(host)}, which it claims again as it is.`,
  );
  for (const { path, message } of findRecipeChanges(args, claim.recipe))
    yield error(path, `After a restore it has to claim its host again, but ${message}. Deploy it unchanged first.`);
}

/** No stack can tell whether the others have claimed their hosts again, so an administrator says so. */
export function* checkRestoreFinished({ restore }: ObservedMachine): Iterable<Diagnostic> {
  if (!restore || restore.isFinished) return;
  yield error(
    POOL_NAME_PATH,
    "It needs a free host, but the cluster was restored from a backup, so a host in service may look free and be wiped. " +
      "Take this change back, and run `pulumi up --refresh` in every stack that has machines. Then allow new claims: " +
      `kubectl annotate --overwrite namespace ${KUBE_SYSTEM} ${RESTORE_FINISHED_ANNOTATION}=${restore.at}`,
  );
}

/** The agent runs its plan again at every boot, and the backup's may be one that takes the host out of its cluster. */
async function withdrawOlderPlan(kube: Kube, host: ObjectRef, { plan }: HostClaim): Promise<void> {
  const inventory = await kube.get<Inventory>(INVENTORY, host);
  const ref = inventory && planSecretOf(inventory);
  if (!ref) return;
  await kube.update<Secret>(SECRET, ref, (secret) =>
    [plan?.checksum, sha256(EMPTY_PLAN)].includes(planChecksumOf(secret))
      ? undefined
      : withPlan(secret, "reprovision", EMPTY_PLAN),
  );
}

/** `former` are the hosts that the backup has under the machine's name. */
export async function restoreClaim(
  operation: MachineOperation,
  { host, claim }: LostClaim,
  former: Host[],
): Promise<void> {
  const { kube, machine } = operation;
  const pool = await kube.get<LivePool>(POOL, operation.pool);
  const allocation = allocationFor(machine, { name: operation.pool.name, cluster: pool?.spec?.clusterName }, claim);
  const ref = { name: host, namespace: machine.namespace };
  // Once the claim is written, a run that follows a kill no longer comes here.
  await withdrawOlderPlan(kube, ref, claim);
  const inventory = await kube.update<Inventory>(INVENTORY, ref, (current) => withAllocation(current, allocation));
  if (!inventory) {
    throw new FleetError(
      `The backup has no MachineInventory ${quote(host)}, on which the machine runs. Register that host again, or remove the machine.`,
    );
  }
  for (const other of former.filter(({ name }) => name !== host))
    await annotateHost(kube, machine, other, { ...UNCLAIMED, state: "Available" });
  // This write ends the state's precedence over the backup, so it follows the claim.
  await operation.context.object.write();
  const restored = await inspectHost(kube, inventory);
  await operation.reportHost(restored);
  if (!restored.node)
    operation.context.log.warn(`The backup has no Node ${quote(claim.hostname)}. Restart the kubelet on that host.`);
}
