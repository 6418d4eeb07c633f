import { listOf } from "../../../common/text";
import { stamped } from "../../../clients/kubernetes/conditions";
import { condition } from "../conditions";
import { countOf, marksOf } from "../inventory";
import { standingsOf, type Survey } from "../survey";
import { membersOf } from "./manifest";
import type { LivePool, Status } from "./schema";

export function statusOf(pool: LivePool, survey: Survey): Status {
  const members = membersOf(pool);
  const standings = standingsOf(pool.metadata.name, members, survey);
  const invalid = members.flatMap(({ name }) => {
    const inventory = survey.inventories.get(name);
    if (!inventory) return [`${name} does not exist`];
    const stamp = marksOf(inventory).pool ?? pool.metadata.name;
    return stamp === pool.metadata.name ? [] : [`${name} belongs to the pool ${stamp}`];
  });
  const conditions = ["Ready", "MembersValid"].map((type) =>
    condition(type, invalid.length === 0, invalid.length === 0 ? "MembersValid" : "MembersInvalid", listOf(invalid)),
  );
  return {
    total: standings.length,
    available: countOf(standings, "available"),
    allocated: countOf(standings, "allocated"),
    reprovisioning: countOf(standings, "reprovisioning"),
    preparing: countOf(standings, "preparing"),
    unavailable: countOf(standings, "unavailable"),
    conditions: stamped(conditions, pool.status?.conditions),
  };
}
