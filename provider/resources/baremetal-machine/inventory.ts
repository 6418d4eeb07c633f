// A MachineInventory is one host. Its annotations say which pool it is in, and who holds it.
import { listOf, quote } from "../../common/text";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { Kind, LiveObject, ObjectRef } from "../../clients/kubernetes/objects";

export const INVENTORY: Kind = {
  apiVersion: "elemental.cattle.io/v1beta1",
  kind: "MachineInventory",
  plural: "machineinventories",
  namespaced: true,
};

export interface ObservedNetwork {
  interfaces?: { name: string; mac?: string; mtu?: number; addresses?: string[] }[];
  routes?: { destination: string; gateway?: string; interface?: string; metric?: number }[];
  dnsServers?: string[];
  searchDomains?: string[];
}

export interface InventoryVolume {
  mountPath: string;
  filesystemType: string;
  filesystemUUID?: string;
  mountOptions?: string[];
  effectiveRequired: boolean;
}

export type Inventory = LiveObject<
  { network?: { configurator?: string }; observedNetwork?: ObservedNetwork; storage?: { volumes?: object[] } },
  {
    conditions?: Condition[];
    plan?: { secretRef?: ObjectRef; checksum?: string; state?: string };
    storage?: { phase?: string; conditions?: Condition[]; appliedVolumes?: InventoryVolume[] };
  }
>;

export const CLAIM_KEY = `${KEY_PREFIX}claim`;

/** All but the last two are Alauda's own, so that its controller and this package read each other's claims. */
const ANNOTATIONS = {
  pool: "baremetal.alauda.io/pool",
  state: "baremetal.alauda.io/allocation-state",
  cluster: "baremetal.alauda.io/owner-cluster",
  clusterApiMachine: "baremetal.alauda.io/owner-machine",
  machine: "baremetal.alauda.io/owner-baremetalmachine",
  claim: CLAIM_KEY,
  fault: `${KEY_PREFIX}fault`,
};

/** The values of those annotations on one host. */
export type HostAnnotations = { [Name in keyof typeof ANNOTATIONS]?: string };

export const UNCLAIMED: HostAnnotations = {
  cluster: undefined,
  clusterApiMachine: undefined,
  machine: undefined,
  claim: undefined,
};

export function allocationOf({ metadata }: Pick<Inventory, "metadata">): HostAnnotations {
  return Object.fromEntries(
    Object.entries(ANNOTATIONS).map(([name, key]) => [name, metadata.annotations?.[key] || undefined]),
  );
}

/** A copy with these annotations set, and those given as `undefined` removed. */
export function withAllocation(inventory: Inventory, changes: HostAnnotations): Inventory {
  const annotations = { ...inventory.metadata.annotations };
  for (const [name, value] of Object.entries(changes)) {
    const key = ANNOTATIONS[name as keyof HostAnnotations];
    if (value === undefined) delete annotations[key];
    else annotations[key] = value;
  }
  return { ...inventory, metadata: { ...inventory.metadata, annotations } };
}

/** The Secret need not have the inventory's name. */
export function planSecretOf({ metadata, status }: Inventory): ObjectRef | undefined {
  const { name, namespace = metadata.namespace } = status?.plan?.secretRef ?? {};
  return name ? { name, namespace } : undefined;
}

export function providerIdOf(inventory: { metadata: ObjectRef }): string {
  return `baremetal:///${inventory.metadata.name}`;
}

export function volumesOf(inventory: Inventory): InventoryVolume[] {
  return inventory.status?.storage?.appliedVolumes ?? [];
}

function findHolder(inventory: Inventory): { kind: string; name: string } | undefined {
  const { machine, clusterApiMachine, cluster } = allocationOf(inventory);
  const selector = inventory.metadata.ownerReferences?.find(({ kind }) => kind === "MachineInventorySelector");
  if (machine) return { kind: "BaremetalMachine", name: machine };
  if (clusterApiMachine) return { kind: "Machine", name: clusterApiMachine };
  if (selector) return { kind: selector.kind, name: selector.name };
  return cluster ? { kind: "Cluster", name: cluster } : undefined;
}

/** Who has the host, as in `BaremetalMachine "worker-0"`. */
export function holderOf(inventory: Inventory): string | undefined {
  const holder = findHolder(inventory);
  return holder && `${holder.kind} ${quote(holder.name)}`;
}

/** Whether a BaremetalMachine has the host. Any other holder needs no pool and cannot keep one. */
export function isHeldByMachine(inventory: Inventory): boolean {
  return allocationOf(inventory).machine !== undefined;
}

const STATES = ["available", "allocated", "reprovisioning", "preparing", "unavailable"] as const;

export interface InventoryMember {
  name: string;
  hostname?: string;
}

export const hostnameOf = ({ name, hostname }: InventoryMember): string => hostname ?? name;

export interface InventoryState extends InventoryMember {
  state: (typeof STATES)[number];
  /** Why the host is not free. It follows the host's name. */
  why?: string;
}

/** What decides, beside its own inventory, whether a host is free. */
export interface AvailabilityInput {
  pool: string;
  /** The names of the plan Secrets. Left out where Secrets may not be read. */
  planSecrets?: ReadonlySet<string>;
  nodes: ReadonlySet<string>;
}

export function inventoryStateOf(
  member: InventoryMember,
  inventory: Inventory | undefined,
  input: AvailabilityInput,
): InventoryState {
  if (!inventory) return { ...member, state: "unavailable", why: "does not exist" };
  const { state = "Available", fault } = allocationOf(inventory);
  const holder = holderOf(inventory);
  const forWhom = holder ? ` for ${holder}` : "";
  if (state === "Reprovisioning") return { ...member, state: "reprovisioning", why: `is being installed${forWhom}` };
  if (state === "Preparing") return { ...member, state: "preparing", why: `is being cleaned${forWhom}` };
  if (state === "Allocated" || (state === "Available" && holder)) {
    return { ...member, state: "allocated", why: `is held by ${holder ?? "an unnamed owner"}` };
  }
  const why =
    state === "Available"
      ? explainUnavailable(member, inventory, input)
      : `is marked ${state}${fault ? ` (${fault})` : ""}`;
  return { ...member, state: why ? "unavailable" : "available", why };
}

/** An installation makes each observed interface a plain Ethernet one, which would cut off a host that has another kind. */
function findVirtualInterface({ spec }: Inventory): string | undefined {
  if ((spec?.network?.configurator ?? "none") !== "none") return undefined;
  const { interfaces = [] } = spec?.observedNetwork ?? {};
  const isVirtual = (name: string): boolean =>
    /^(bond|team|vlan|br)\d/.test(name) || interfaces.some((parent) => name.startsWith(`${parent.name}.`));
  return interfaces.find(({ name, addresses }) => addresses?.length && isVirtual(name))?.name;
}

function explainUnavailable(
  member: InventoryMember,
  inventory: Inventory,
  input: AvailabilityInput,
): string | undefined {
  const { metadata, spec, status } = inventory;
  const { pool = input.pool } = allocationOf(inventory);
  const secret = planSecretOf(inventory);
  const ready = findCondition(status?.conditions, "Ready");
  const prepared = findCondition(status?.storage?.conditions ?? status?.conditions, "StoragePrepared");
  const hostname = hostnameOf(member);

  if (metadata.deletionTimestamp) return "is being deleted";
  if (pool !== input.pool) return `belongs to the pool ${quote(pool)}`;
  if (!secret || input.planSecrets?.has(secret.name) === false) return "has no plan Secret";
  if (status?.plan?.state === "Failed") return "has a failed plan";
  if (ready?.status !== "True") return `is not Ready${ready?.reason ? ` (${ready.reason})` : ""}`;
  if (spec?.storage?.volumes?.length && (status?.storage?.phase !== "Prepared" || prepared?.status !== "True")) {
    return "has volumes that are not prepared";
  }
  const virtual = findVirtualInterface(inventory);
  if (virtual)
    return `has an address on the bond, bridge or VLAN ${virtual}, which needs a configurator in spec.network`;
  if (input.nodes.has(hostname)) return `would take the name of the Node ${quote(hostname)}, which exists`;
  return undefined;
}

export function countInState(states: readonly InventoryState[], state: InventoryState["state"]): number {
  return states.filter((host) => host.state === state).length;
}

/** `Of its 3 hosts, 2 are allocated and 1 is unavailable: inventory-1 is held by …` */
export function describeInventoryStates(states: readonly InventoryState[]): string {
  if (states.length === 0) return "It has no members.";
  const counts = STATES.map((state) => [countInState(states, state), state] as const)
    .filter(([count]) => count > 0)
    .map(([count, state]) => `${count} ${count === 1 ? "is" : "are"} ${state}`);
  // What can be mended comes first, so that a long list does not cut it off.
  const reasons = STATES.toReversed()
    .flatMap((state) => states.filter((host) => host.state === state && host.why))
    .map(({ name, why }) => `${name} ${why}`);
  const hosts = `${states.length} ${states.length === 1 ? "host" : "hosts"}`;
  return `Of its ${hosts}, ${listOf(counts)}${reasons.length > 0 ? `: ${listOf(reasons, "and", 40)}` : ""}.`;
}
