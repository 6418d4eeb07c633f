// A host that a machine has claimed: how it is read, and the writes that check the claim first.
import { z } from "zod";
import { DamagedAnnotation, jsonAnnotation } from "../../../clients/kubernetes/json-annotation";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import type { Kube } from "../../../clients/kubernetes/connect";
import { NODE, type ObjectRef, SECRET, type Secret } from "../../../clients/kubernetes/objects";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import {
  CLAIM_KEY,
  INVENTORY,
  type Inventory,
  type HostAnnotations,
  allocationOf,
  planSecretOf,
  providerIdOf,
  withAllocation,
} from "../inventory";
import { membersOf } from "../pool/manifest";
import { type LivePool, POOL } from "../pool/schema";
import { listInventoryMetadata } from "../snapshot";
import { planChecksumOf, type PlanOutcome, planOutcomeOf, type PlanType, withPlan } from "./plan-secret";
import { recipeSchema, sha256 } from "./recipe";
import { ConditionError } from "./condition-error";

const claimSchema = z.object({
  hostname: z.string().min(1),
  /** What the host's agent was last told to do. */
  plan: z.object({ type: z.enum(["reprovision", "clean"]), checksum: z.string() }).optional(),
  recipe: recipeSchema.optional(),
  bootstrapHash: z.string().optional(),
  /** The plan has produced a Ready Node. */
  joined: z.boolean().optional(),
});

/** Our record on a claimed inventory. It is written before the plan is, so a killed run can be picked up from it. */
export type HostClaim = z.output<typeof claimSchema>;

const claimAnnotation = jsonAnnotation(CLAIM_KEY, claimSchema);

/** A host that a machine holds, as last seen. */
export interface Host {
  name: string;
  inventory: Inventory;
  claim: HostClaim;
  /** The Node with the host's name and provider id. */
  node?: Node;
  /** The plan Secret, if it exists and has been read. */
  secret?: Secret;
  /** How the plan in `claim` has fared. */
  outcome: PlanOutcome;
}

/** A damaged record counts as none. The host is then treated as an operator's, which is never wiped without `allowWipe`. */
export function recordedClaim(inventory: Inventory): HostClaim | undefined {
  try {
    return claimAnnotation.read(inventory);
  } catch (error) {
    if (error instanceof DamagedAnnotation) return undefined;
    throw error;
  }
}

/** An operator's claim, which a handover brings, has no record. */
async function readClaim(kube: Kube, inventory: Inventory): Promise<HostClaim> {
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
export function lacksClaimRecord({ inventory }: Host): boolean {
  return recordedClaim(inventory) === undefined;
}

/** The host runs what its record says, or is on its way there. */
export function isInstalled({ claim, outcome, node }: Host): boolean {
  if (claim.plan?.type !== "reprovision" || !claim.recipe) return false;
  return claim.joined ? node !== undefined : outcome !== "undelivered";
}

/** A host that was never given a plan is as clean as it was. */
export function needsCleaning(host: Host): boolean {
  return host.claim.plan !== undefined || host.node !== undefined || lacksClaimRecord(host);
}

/** An administrator's Unavailable has no fault of ours beside it, and outlasts whatever the machine does. */
export function isRetired(inventory: Inventory): boolean {
  const { state, fault } = allocationOf(inventory);
  return state === "Unavailable" && !fault;
}

/** The inventory's status repeats a plan's result, and until there is one goes on showing that of the plan before. */
async function inspectHostWithoutSecret(kube: Kube, inventory: Inventory): Promise<Host> {
  const claim = await readClaim(kube, inventory);
  const node = await kube.get<Node>(NODE, { name: claim.hostname });
  const isOwnNode = node?.spec?.providerID === providerIdOf(inventory);
  const { state, checksum } = inventory.status?.plan ?? {};
  const reported = state === "Applied" ? "applied" : state === "Failed" ? "failed" : "unknown";
  const outcome = checksum === claim.plan?.checksum ? reported : "unknown";
  return { name: inventory.metadata.name, inventory, claim, node: isOwnNode ? node : undefined, outcome };
}

/** The Secret is read first, so that the Node is never older than the plan's result. */
export async function inspectHost(kube: Kube, inventory: Inventory): Promise<Host> {
  const secretRef = planSecretOf(inventory);
  const secret = secretRef && (await kube.get<Secret>(SECRET, secretRef));
  const host = await inspectHostWithoutSecret(kube, inventory);
  return { ...host, secret, outcome: planOutcomeOf(secret, host.claim.plan?.checksum) };
}

async function readClaimedInventories(kube: Kube, machine: ObjectRef, listed?: Inventory[]): Promise<Inventory[]> {
  const all = listed ?? (await listInventoryMetadata(kube, machine.namespace));
  const claimed = all.filter((inventory) => allocationOf(inventory).machine === machine.name);
  const inventories = await Promise.all(claimed.map(({ metadata }) => kube.get<Inventory>(INVENTORY, metadata)));
  return inventories.filter((inventory) => isHeldBy(inventory, machine));
}

/** The hosts that are claimed under a machine's name: one at most, but for those that an operator has set aside. */
export async function readHosts(kube: Kube, machine: ObjectRef): Promise<Host[]> {
  return Promise.all((await readClaimedInventories(kube, machine)).map((inventory) => inspectHost(kube, inventory)));
}

/** Like `readHosts`, for a preview. `listed` is the namespace's inventories, if they have been listed already. */
export async function readHostsWithoutSecrets(kube: Kube, machine: ObjectRef, listed?: Inventory[]): Promise<Host[]> {
  return Promise.all(
    (await readClaimedInventories(kube, machine, listed)).map((inventory) => inspectHostWithoutSecret(kube, inventory)),
  );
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

/** Changes the annotations of a host by compare-and-swap, if the machine still holds it. */
export function annotateHost(
  kube: Kube,
  machine: ObjectRef,
  host: Host,
  changes: HostAnnotations,
): Promise<Inventory | undefined> {
  return kube.update<Inventory>(INVENTORY, host.inventory.metadata, (current) => {
    if (!isHeldBy(current, machine)) return undefined;
    const kept = isRetired(current) ? { state: "Unavailable", fault: undefined } : {};
    const annotated = withAllocation(current, { ...changes, ...kept });
    return sameJson(annotated.metadata, current.metadata) ? undefined : annotated;
  });
}

/** The annotations that make a host a machine's. */
export function allocationFor(
  machine: ObjectRef,
  pool: { name: string; cluster?: string },
  claim: HostClaim,
): HostAnnotations {
  return {
    pool: pool.name,
    state: "Allocated",
    cluster: pool.cluster,
    clusterApiMachine: machine.name,
    machine: machine.name,
    claim: JSON.stringify(claim),
    fault: undefined,
  };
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
