// A host has no Node while it is installed, so a Lease keeps its name from other machines and from a MachinePool's hosts.
import { ignoring } from "../../../../clients/kubernetes/errors";
import { claimNodeName, releaseNodeNames } from "../../../../clients/kubernetes/nodes/names";
import { NODE, qualifiedName } from "../../../../clients/kubernetes/objects";
import { quote } from "../../../../common/text";
import { holderOf, INVENTORY, type Inventory, UNCLAIMED } from "../../inventory";
import { listEverywhere } from "../../snapshot";
import { ConditionError } from "../condition-error";
import { annotateHost, type Host, lacksClaimRecord, recordedClaim } from "../host";
import type { MachineOperation } from "../operation";

/** Each of these returns who else has the hostname, as a clause. */
type FindRival = (operation: MachineOperation, host: Host) => Promise<string | undefined>;

/** Every machine claims and then looks, so of two whose hosts have one hostname, at least one sees the other and yields. */
const findClaimedNamesake: FindRival = async ({ kube, machine }, { claim, inventory }) => {
  const inventories = await listEverywhere<Inventory>(kube, INVENTORY, machine.namespace, { metadataOnly: true });
  const rival = inventories.find(
    (other) =>
      other.metadata.uid !== inventory.metadata.uid &&
      holderOf(other) &&
      recordedClaim(other)?.hostname === claim.hostname,
  );
  return rival && `as the claimed host ${qualifiedName(rival.metadata)} has`;
};

/** Credentials that are confined to the machine's namespace cannot take a Lease, and go by the claims and the Nodes. */
const takeLease: FindRival = async ({ kube, tokenHolder }, { claim }) => {
  const rival = await claimNodeName(kube, claim.hostname, tokenHolder).catch(ignoring(403));
  return rival && `which is claimed by ${rival.holder} (if that is gone, delete the Lease ${rival.lease})`;
};

/** A rival gives up its Lease once its Node exists. */
const findNode: FindRival = async ({ kube }, { claim, node }) =>
  !node && (await kube.get(NODE, { name: claim.hostname })) ? "as a Node has" : undefined;

/** Holds the hostname until `releaseHostname`. A host that has not been touched yet is given back if the name is taken. */
export async function claimHostname(operation: MachineOperation, host: Host): Promise<void> {
  const { kube, machine, pool } = operation;
  const isUntouched = !host.claim.plan && !lacksClaimRecord(host);
  for (const findRival of isUntouched ? [findClaimedNamesake, takeLease, findNode] : [takeLease]) {
    const rival = await findRival(operation, host);
    if (!rival) continue;
    if (isUntouched) {
      await releaseHostname(operation);
      await annotateHost(kube, machine, host, { ...UNCLAIMED, state: "Available" });
      operation.host = undefined;
    }
    const hint = isUntouched ? `Give it another hostname in the pool ${quote(pool.name)}.` : "Rename the other host.";
    throw new ConditionError(
      "HostnameTaken",
      `The host ${quote(host.name)} has the hostname ${quote(host.claim.hostname)}, ${rival}, so both would be one Node. ${hint}`,
    );
  }
}

export function releaseHostname({ kube, tokenHolder }: MachineOperation): Promise<void> {
  return releaseNodeNames(kube, tokenHolder);
}
