import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import type { Kube } from "../../../clients/kubernetes/connect";
import { NODE, type ObjectRef, SECRET, type Secret } from "../../../clients/kubernetes/objects";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import {
  INVENTORY,
  type Inventory,
  type Allocation,
  allocationOf,
  planSecretOf,
  providerIdOf,
  withAllocation,
} from "../inventory";
import { membersOf } from "../pool/manifest";
import { type LivePool, POOL } from "../pool/schema";
import { planChecksumOf, type PlanOutcome, planOutcomeOf, type PlanType, withPlan } from "./plan-secret";
import { type Recipe, sha256 } from "./recipe";
import { ConditionError } from "./condition-error";

/** Our record on a claimed inventory. It is written before the plan is, so a killed run can be picked up from it. */
export interface HostClaim {
  hostname: string;
  plan?: { type: PlanType; checksum: string };
  recipe?: Recipe;
  bootstrapHash?: string;
  /** The plan has produced a Ready Node. */
  joined?: boolean;
}

/** What can be seen of a machine's host without reading a Secret. */
export interface ClaimedHost {
  name: string;
  inventory: Inventory;
  claim: HostClaim;
  /** The Node with the host's name and provider id. */
  node?: Node;
}

/** A host that a machine holds, as last seen. */
export interface Host extends ClaimedHost {
  secret?: Secret;
  outcome: PlanOutcome;
}

export function recordedClaim(inventory: Inventory): HostClaim | undefined {
  try {
    const claim = JSON.parse(allocationOf(inventory).claim ?? "") as Partial<HostClaim>;
    return claim.hostname ? (claim as HostClaim) : undefined;
  } catch {
    return undefined;
  }
}

/** An operator's claim, which a handover brings, has no record. */
async function claimOn(kube: Kube, inventory: Inventory): Promise<HostClaim> {
  const recorded = recordedClaim(inventory);
  if (recorded) return recorded;
  const { name, namespace } = inventory.metadata;
  const node = (await kube.list<Node>(NODE)).find(({ spec }) => spec?.providerID === providerIdOf(inventory));
  const pool = await kube.get<LivePool>(POOL, { name: allocationOf(inventory).pool ?? name, namespace });
  return {
    hostname: node?.metadata.name ?? membersOf(pool ?? {}).find((member) => member.name === name)?.hostname ?? name,
  };
}

/** The host has no record of ours that can be read. Its Node may well be in another cluster, as Cluster API's are. */
export function lacksClaimRecord({ inventory }: ClaimedHost): boolean {
  return recordedClaim(inventory) === undefined;
}

/** An administrator's Unavailable has no fault of ours beside it, and outlasts whatever the machine does. */
export function isRetired(inventory: Inventory): boolean {
  const { state, fault } = allocationOf(inventory);
  return state === "Unavailable" && !fault;
}

async function readClaimedHost(kube: Kube, inventory: Inventory): Promise<ClaimedHost> {
  const claim = await claimOn(kube, inventory);
  const node = await kube.get<Node>(NODE, { name: claim.hostname });
  const isOwnNode = node?.spec?.providerID === providerIdOf(inventory);
  return { name: inventory.metadata.name, inventory, claim, node: isOwnNode ? node : undefined };
}

/** The Secret is read first, so that the Node is never older than the plan's result. */
export async function inspectHost(kube: Kube, inventory: Inventory): Promise<Host> {
  const secretRef = planSecretOf(inventory);
  const secret = secretRef && (await kube.get<Secret>(SECRET, secretRef));
  const host = await readClaimedHost(kube, inventory);
  return { ...host, secret, outcome: planOutcomeOf(secret, host.claim.plan?.checksum) };
}

async function inventoriesOf(kube: Kube, machine: ObjectRef, listed?: Inventory[]): Promise<Inventory[]> {
  const all = listed ?? (await kube.list<Inventory>(INVENTORY, { namespace: machine.namespace, metadataOnly: true }));
  const marked = all.filter((inventory) => allocationOf(inventory).machine === machine.name);
  const inventories = await Promise.all(marked.map(({ metadata }) => kube.get<Inventory>(INVENTORY, metadata)));
  return inventories.filter((inventory) => isHeldBy(inventory, machine));
}

/** The hosts that are marked with a machine's name: one at most, but for those that an operator has set aside. */
export async function hostsOf(kube: Kube, machine: ObjectRef): Promise<Host[]> {
  return Promise.all((await inventoriesOf(kube, machine)).map((inventory) => inspectHost(kube, inventory)));
}

/** Like `hostsOf`, for a preview. `listed` is the namespace's inventories, if they have been listed already. */
export async function claimedHostsOf(kube: Kube, machine: ObjectRef, listed?: Inventory[]): Promise<ClaimedHost[]> {
  return Promise.all((await inventoriesOf(kube, machine, listed)).map((inventory) => readClaimedHost(kube, inventory)));
}

function isHeldBy(inventory: Inventory | undefined, machine: ObjectRef): inventory is Inventory {
  return inventory !== undefined && allocationOf(inventory).machine === machine.name;
}

function assertHeld(inventory: Inventory | undefined, machine: ObjectRef, host: Host): asserts inventory {
  if (isHeldBy(inventory, machine)) return;
  const fate = inventory ? "is no longer marked as this machine's, so it is left alone" : "has been deleted";
  throw new ConditionError(
    "HostLost",
    `The MachineInventory ${quote(host.name)} ${fate}. Run this again to go on without it.`,
  );
}

/** Looks at a host again. It throws if the machine has lost it. */
export async function rereadHost(kube: Kube, machine: ObjectRef, host: Host): Promise<Host> {
  const inventory = await kube.get<Inventory>(INVENTORY, host.inventory.metadata);
  assertHeld(inventory, machine, host);
  return inspectHost(kube, inventory);
}

/** Changes the annotations of a host by compare-and-swap, if the machine still holds it. Returns the inventory as it then is. */
export function annotateHost(
  kube: Kube,
  machine: ObjectRef,
  host: Host,
  changes: Allocation,
): Promise<Inventory | undefined> {
  return kube.update<Inventory>(INVENTORY, host.inventory.metadata, (current) => {
    if (!isHeldBy(current, machine)) return undefined;
    const kept = isRetired(current) ? { state: "Unavailable", fault: undefined } : {};
    const marked = withAllocation(current, { ...changes, ...kept });
    return sameJson(marked.metadata, current.metadata) ? undefined : marked;
  });
}

export async function recordClaim(
  kube: Kube,
  machine: ObjectRef,
  host: Host,
  state: string,
  claim: HostClaim,
): Promise<Host> {
  const inventory = await annotateHost(kube, machine, host, { state, claim: JSON.stringify(claim), fault: undefined });
  assertHeld(inventory, machine, host);
  return inspectHost(kube, inventory);
}

/** Ownership is checked between reading the Secret and writing it, so a new owner's plan is never overwritten. */
export async function deliverPlan(
  kube: Kube,
  machine: ObjectRef,
  host: Host,
  type: PlanType,
  plan: string,
): Promise<Host> {
  const ref = planSecretOf(host.inventory);
  const written =
    ref &&
    (await kube.update<Secret>(SECRET, ref, async (secret) => {
      assertHeld(await kube.get<Inventory>(INVENTORY, host.inventory.metadata), machine, host);
      return planChecksumOf(secret) === sha256(plan) ? undefined : withPlan(secret, type, plan);
    }));
  if (!written) throw planSecretMissingError(host);
  return rereadHost(kube, machine, host);
}

export function planSecretMissingError({ name }: Host): ConditionError {
  return new ConditionError(
    "PlanSecretMissing",
    `The host ${quote(name)} has no plan Secret, so it cannot be told anything. Let Elemental's operator restore it, or give the host up with forgetHost.`,
  );
}
