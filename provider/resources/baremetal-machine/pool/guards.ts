import { listOf } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { GuardInput } from "../../../framework/guards";
import { MEMBERS_PATH } from "./checks";
import type { InventoryPoolTypes } from "./schema";

/** No switch lifts this one: a host that is in no pool could be listed by another while its machine runs. */
export function* guardHeldHosts({ effects }: GuardInput<InventoryPoolTypes>): Iterable<Diagnostic> {
  const held = effects.filter(({ verb, loss }) => verb === "orphan" && loss);
  if (held.length === 0) return;
  const holders = listOf(held.map(({ target }) => `${target.name} is ${target.detail}`));
  yield error(
    MEMBERS_PATH,
    `spec.machineInventories leaves out hosts that are in use: ${holders}. Delete those machines first, in a deployment of its own.`,
  );
}
