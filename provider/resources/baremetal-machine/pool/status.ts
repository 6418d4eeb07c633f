import { listOf } from "../../../common/text";
import { withTransitionTimes } from "../../../clients/kubernetes/conditions";
import { condition } from "../conditions";
import { countInState, allocationOf, type Inventory } from "../inventory";
import { inventoryStatesOf, type InventorySnapshot } from "../snapshot";
import { membersOf } from "./manifest";
import type { LivePool, Status } from "./schema";

export function poolStatusOf(pool: LivePool, snapshot: InventorySnapshot): Status {
  const members = membersOf(pool);
  const states = inventoryStatesOf(pool.metadata.name, members, snapshot);
  const invalid = members.flatMap(({ name }) => {
    const inventory = snapshot.inventories.get(name);
    if (!inventory) return [`${name} does not exist`];
    const annotated = allocationOf(inventory).pool ?? pool.metadata.name;
    return annotated === pool.metadata.name ? [] : [`${name} belongs to the pool ${annotated}`];
  });
  const conditions = ["Ready", "MembersValid"].map((type) =>
    condition(type, invalid.length === 0, invalid.length === 0 ? "MembersValid" : "MembersInvalid", listOf(invalid)),
  );
  return {
    total: states.length,
    available: countInState(states, "available"),
    allocated: countInState(states, "allocated"),
    reprovisioning: countInState(states, "reprovisioning"),
    preparing: countInState(states, "preparing"),
    unavailable: countInState(states, "unavailable"),
    conditions: withTransitionTimes(conditions, pool.status?.conditions),
  };
}

/** The members that lack the pool's annotation, and the other hosts that have it. */
export function findMisannotatedHosts(
  pool: string,
  members: readonly string[],
  hosts: Iterable<Inventory>,
): Inventory[] {
  const listed = new Set(members);
  return [...hosts].filter((host) => listed.has(host.metadata.name) !== (allocationOf(host).pool === pool));
}
