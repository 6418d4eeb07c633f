import { listOf, quote } from "../../../common/text";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { type Finding, type Plan, refusal, type Rule } from "../../../framework/definition";
import { ifKnown } from "../../../framework/unknown";
import { holderOf, type Inventory, allocationOf, type PoolMember } from "../inventory";
import { type Args, POOL, type InventoryPoolTypes } from "./schema";

interface Members {
  spec: { machineInventories: PoolMember[] };
}

const MAX_HOSTNAME = 63;

export const memberField = (index: number): string => `spec.machineInventories[${index}]`;

/** What `read` gives for each member, by index. A value that is not known yet is left out. */
export function knownOfMembers(args: Members, read: (member: PoolMember) => string): [number, string][] {
  const members = ifKnown(() => args.spec.machineInventories) ?? [];
  return [...members.keys()].flatMap((index) => {
    const value = ifKnown(() => read(members[index] as PoolMember));
    return value === undefined ? [] : [[index, value]];
  });
}

function* repeats(values: [number, string][]): Iterable<{ value: string; first: number; again: number }> {
  const seen = new Map<string, number>();
  for (const [index, value] of values) {
    const first = seen.get(value);
    if (first === undefined) seen.set(value, index);
    else yield { value, first, again: index };
  }
}

function* distinctMembers(args: Args): Iterable<Finding> {
  const repeated = new Set<number>();
  for (const { value, first, again } of repeats(knownOfMembers(args, ({ name }) => name))) {
    repeated.add(again);
    yield refusal(`${memberField(again)}.name is ${quote(value)}, as in ${memberField(first)}. List each host once.`);
  }
  const hostnames = knownOfMembers(args, ({ name, hostname }) => hostname ?? name);
  for (const { value, first, again } of repeats(hostnames.filter(([index]) => !repeated.has(index)))) {
    yield refusal(
      `${memberField(again)} has the hostname ${quote(value)}, as ${memberField(first)} has, so both would be one Node. Give each its own hostname.`,
    );
  }
  for (const [index, hostname] of hostnames.filter(([, { length }]) => length > MAX_HOSTNAME)) {
    yield refusal(
      `${memberField(index)} has the hostname ${quote(hostname)}, which is too long for a Node. Set hostname to at most ${MAX_HOSTNAME} characters.`,
    );
  }
}

/** Hosts in direct mode all join one cluster, whatever their pool and namespace. `others` may have unknown values. */
export function* sharedHostnames(args: Args, others: (Members & Pick<Args, "metadata">)[]): Iterable<Finding> {
  const hostnameOf = ({ name, hostname }: PoolMember): string => hostname ?? name;
  const own = new Map(knownOfMembers(args, hostnameOf).map(([index, hostname]) => [hostname, index]));
  for (const other of others) {
    for (const [theirs, hostname] of knownOfMembers(other, hostnameOf)) {
      const index = own.get(hostname);
      if (index === undefined) continue;
      const isSameHost =
        other.metadata.namespace === args.metadata.namespace &&
        other.spec.machineInventories[theirs]?.name === args.spec.machineInventories[index]?.name;
      if (isSameHost) continue;
      yield refusal(
        `${memberField(index)} has the hostname ${quote(hostname)}, as a host of the pool ${qualifiedName(other.metadata)} has, so both would be one Node. Give each its own hostname.`,
      );
    }
  }
}

const MOVE_HINT = "Remove it there first. To move it in one deployment, make this pool depend on that one.";

/** `others` are the other pools of the same namespace, with their members' names. */
export function* sharedMembers(args: Args, others: [string, string[]][], hint = MOVE_HINT): Iterable<Finding> {
  const poolOf = new Map(others.flatMap(([pool, names]) => names.map((name) => [name, pool])));
  for (const [index, name] of knownOfMembers(args, (member) => member.name)) {
    const rival = poolOf.get(name);
    if (rival === undefined) continue;
    yield refusal(
      `${memberField(index)}.name is ${quote(name)}, which is a member of the pool ${quote(rival)}. ${hint}`,
    );
  }
}

function noMemberOfAnotherPool(args: Args, { program }: Plan<InventoryPoolTypes>): Iterable<Finding> {
  const { namespace } = args.metadata;
  const others = program
    .all<Args>(POOL.kind)
    .filter((other) => ifKnown(() => other.metadata.name && other.metadata.namespace === namespace));
  const namesIn = (pool: Args): string[] => knownOfMembers(pool, ({ name }) => name).map(([, name]) => name);
  return sharedMembers(
    args,
    others.map((other) => [other.metadata.name, namesIn(other)]),
  );
}

/** The pool's hosts that someone holds. */
export function hostsInUse(pool: string, inventories: readonly Inventory[]): Inventory[] {
  return inventories.filter((inventory) => allocationOf(inventory).pool === pool && holderOf(inventory));
}

function describeUse(inventories: readonly Inventory[]): string {
  return listOf(inventories.map((inventory) => `${inventory.metadata.name} is held by ${holderOf(inventory)}`));
}

export function* removedMembers({ metadata, spec }: Args, inventories: readonly Inventory[]): Iterable<Finding> {
  const kept = new Set(spec.machineInventories.map(({ name }) => name));
  const lost = hostsInUse(metadata.name, inventories).filter((inventory) => !kept.has(inventory.metadata.name));
  if (lost.length === 0) return;
  yield refusal(
    `spec.machineInventories leaves out hosts that are in use: ${describeUse(lost)}. Delete those machines first, in a deployment of its own.`,
  );
}

export const rules: Rule<InventoryPoolTypes>[] = [distinctMembers];
export const planRules: Rule<InventoryPoolTypes, Plan<InventoryPoolTypes>>[] = [noMemberOfAnotherPool];
