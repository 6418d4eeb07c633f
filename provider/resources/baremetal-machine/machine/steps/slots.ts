import { FleetError } from "../../../../common/errors";
import { sameJson } from "../../../../common/json";
import { quote } from "../../../../common/text";
import { notYet } from "../../../../common/wait";
import { type ObjectRef, qualifiedName } from "../../../../clients/kubernetes/objects";
import { maxUnavailableOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import { listEverywhere } from "../../snapshot";
import type { MachineOperation } from "../operation";
import { hasRoom, commandToClearSlots, namesOf, readSlots, type Slot, slotsOf, withSlots } from "../rollout";
import { MACHINE } from "../schema";

/** Long enough for a failed machine of the same deployment to start its retry. */
const RETRY_GRACE_MS = 5000;

/** A slot is the machine's by its name, or by its URN if a machine that it replaces left it behind. */
async function isOwn(
  { kube, context, machine }: MachineOperation,
  { namespace }: ObjectRef,
  slot: Slot,
): Promise<boolean> {
  if (slot.machine === machine.name && namespace === machine.namespace) return true;
  if (slot.owner !== context.owner) return false;
  if (slot.stackId !== undefined) return [context.stackId, context.replaces?.stackId].includes(slot.stackId);
  return (await kube.get(MACHINE, { name: slot.machine, namespace })) === undefined;
}

async function findOwnSlots(operation: MachineOperation, pools: LivePool[]): Promise<MachineOperation["slots"]> {
  const own: MachineOperation["slots"] = [];
  for (const pool of pools) {
    for (const slot of readSlots(pool) ?? []) {
      if (await isOwn(operation, pool.metadata, slot)) own.push({ pool: pool.metadata, machine: slot.machine });
    }
  }
  return own;
}

/** Changes the machine's slots. `undefined` gives one back. A damaged annotation is left as it is. */
async function changeSlots(operation: MachineOperation, edit: (slot: Slot) => Slot | undefined): Promise<void> {
  for (const held of operation.slots) {
    await operation.kube.update<LivePool>(POOL, held.pool, (pool) => {
      const before = readSlots(pool) ?? [];
      const slots = before.flatMap((slot) => (slot.machine === held.machine ? (edit(slot) ?? []) : slot));
      return sameJson(slots, before) ? undefined : withSlots(pool, slots);
    });
  }
}

/** Picks up the slots that a failed or killed run holds, or the machine that this one replaces. */
export async function resumeSlots(operation: MachineOperation): Promise<void> {
  const pools = await listEverywhere<LivePool>(operation.kube, POOL, operation.machine.namespace, {
    metadataOnly: true,
  });
  operation.slots = await findOwnSlots(operation, pools);
  await changeSlots(operation, (slot) => (slot.state === "failed" ? { ...slot, state: "retrying" } : slot));
}

/**
 * Waits until the machine may go down. `guard` is asked before the wait and again after it, since work may have
 * arrived meanwhile. A machine that it refuses has not gone down, and so does not stop the others.
 */
export async function takeSlot(operation: MachineOperation, guard: () => Promise<void>): Promise<void> {
  const wasDown = operation.slots.length > 0;
  await guard();
  await awaitSlot(operation);
  try {
    await guard();
  } catch (error) {
    if (!wasDown) await releaseSlots(operation);
    throw error;
  }
}

/** The wait is bounded by how long the others stand still. */
async function awaitSlot(operation: MachineOperation): Promise<void> {
  const { kube, context, pool: ref } = operation;
  const inherited = operation.slots.find(({ pool }) => qualifiedName(pool) === qualifiedName(ref));
  const machine = inherited?.machine ?? operation.machine.name;
  const own: Slot = { machine, owner: context.owner, stackId: context.stackId, state: "working" };
  const holds = (pool: LivePool): boolean => slotsOf(pool).some((slot) => slot.machine === machine);
  const attempt = (): Promise<LivePool | undefined> =>
    kube.update<LivePool>(POOL, ref, (pool) =>
      !holds(pool) && hasRoom(pool) ? withSlots(pool, [...slotsOf(pool), own]) : undefined,
    );

  const graceEnds = performance.now() + Math.min(RETRY_GRACE_MS, operation.deadline.remainingMs / 2);
  let pool = await attempt();
  const atFirst = pool && slotsOf(pool);
  while (pool && !holds(pool)) {
    const ahead = slotsOf(pool);
    pool = await context.waitFor(
      `its turn in the pool ${quote(ref.name)}`,
      async () => {
        const current = await attempt();
        if (!current || !sameJson(slotsOf(current), ahead)) return current;
        const failed = ahead.filter(({ state }) => state === "failed");
        const mayYetRetry = performance.now() < graceEnds && sameJson(ahead, atFirst);
        if (failed.length > 0 && !mayYetRetry) throw rolloutStoppedError(ref, failed);
        return notYet(`maxUnavailable is ${maxUnavailableOf(current)}, and ${namesOf(ahead)} must be Ready first`);
      },
      operation.waiting(
        `A machine whose run was killed keeps its turn until it is deployed again. If it is gone for good, run: ${commandToClearSlots(ref)}`,
      ),
    );
    operation.restartClock();
  }
  if (pool && !inherited) operation.slots.push({ pool: ref, machine });
}

function rolloutStoppedError(pool: ObjectRef, failed: Slot[]): FleetError {
  return new FleetError(
    `Not started, because ${namesOf(failed)} of the pool ${quote(pool.name)} failed to come back. This host is ` +
      `untouched. Mend or delete that machine first: pulumi up --refresh --target '${failed[0]?.owner}'. If it is gone for good, run: ${commandToClearSlots(pool)}`,
  );
}

/** A run that was killed or has failed may have left the machine as it was, but holding up the others. */
export async function slotDrift(operation: MachineOperation): Promise<string | undefined> {
  const pool = await operation.kube.get<LivePool>(POOL, operation.pool);
  const holds = pool && (await findOwnSlots(operation, [pool])).length > 0;
  return holds ? "It still counts against its pool's maxUnavailable." : undefined;
}

export function failSlots(operation: MachineOperation): Promise<void> {
  return changeSlots(operation, (slot) => ({ ...slot, state: "failed" }));
}

export async function releaseSlots(operation: MachineOperation): Promise<void> {
  await changeSlots(operation, () => undefined);
  operation.slots = [];
}
