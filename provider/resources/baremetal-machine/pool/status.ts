import { listOf } from "../../../common/text";
import { stamped } from "../../../clients/kubernetes/conditions";
import { condition } from "../conditions";
import { countInState, allocationOf } from "../inventory";
import { inventoryStatesOf, type InventorySnapshot } from "../snapshot";
import { membersOf } from "./manifest";
import type { LivePool, Status } from "./schema";

export function poolStatusOf(pool: LivePool, snapshot: InventorySnapshot): Status {
  const members = membersOf(pool);
  const states = inventoryStatesOf(pool.metadata.name, members, snapshot);
  const invalid = members.flatMap(({ name }) => {
    const inventory = snapshot.inventories.get(name);
    if (!inventory) return [`${name} does not exist`];
    const stamp = allocationOf(inventory).pool ?? pool.metadata.name;
    return stamp === pool.metadata.name ? [] : [`${name} belongs to the pool ${stamp}`];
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
    conditions: stamped(conditions, pool.status?.conditions),
  };
}
