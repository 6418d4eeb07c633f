// The guard that every delete meets: by default, nothing goes while something uses it.
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import { notYet } from "../../common/wait";
import { hasStatus } from "../../clients/kubernetes/errors";
import { type Finding, note, refusal } from "../definition";
import type { Operation } from "./operation";
import type { Args } from "../resource";
import { conclude } from "../rules";

/** The engine deletes workloads of the same stack at the same time, unless they depend on this resource. */
const SIBLING_DELETES_MS = 10_000;

/** Pure: what `onDelete` makes of the things that use a resource. */
export function checkInUse(users: readonly string[], { onDelete }: Args, replacing: boolean): Finding[] {
  if (users.length === 0) return [];
  if (onDelete === "delete") return [note(`It is deleted although it is in use by ${listOf(users)}.`)];
  const ways = replacing
    ? 'Remove them first, set onDelete to "delete" to lose them, or to "release" to keep the old one beside a new one of another name.'
    : 'Remove them first, or run `pulumi up` with onDelete: "delete" to lose them, or with onDelete: "release" to leave it working, and delete it then.';
  return [
    refusal(`It cannot be ${replacing ? "replaced" : "deleted"} while it is in use by ${listOf(users)}. ${ways}`),
  ];
}

/** Asks the resource what uses it. The resource's own refusals are thrown. */
export async function findUsers(operation: Operation): Promise<string[]> {
  const hooks = await operation.state.definition.hooks();
  return (await hooks.guardDelete?.(operation)) ?? [];
}

export async function assertDeletable(operation: Operation): Promise<void> {
  const { switches, replacing, deadline, log } = operation;
  const grace = deadline.within(replacing || switches.onDelete === "delete" ? 0 : SIBLING_DELETES_MS);
  try {
    const users = await operation.waitFor("it to be idle", async () => {
      const found = await findUsers(operation);
      return found.length > 0 && grace.remainingMs > 0 ? notYet(`it is in use by ${listOf(found)}`) : found;
    });
    conclude(checkInUse(users, switches, replacing), log);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const unknown = `Whether it is in use cannot be told. ${error.message}`;
    if (switches.onDelete !== "delete") throw new FleetError(`${unknown} The roles in rbac/ have what is needed.`);
    log.warn(unknown);
  }
}
