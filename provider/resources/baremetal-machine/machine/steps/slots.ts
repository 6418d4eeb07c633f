import { FleetError } from "../../../../common/errors";
import { sameJson } from "../../../../common/json";
import { withRollback } from "../../../../common/rollback";
import { quote } from "../../../../common/text";
import { notYet } from "../../../../common/wait";
import { type ObjectRef, qualifiedName } from "../../../../clients/kubernetes/objects";
import { maxUnavailableOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import { ConditionError } from "../condition-error";
import type { MachineOperation } from "../operation";
import {
  hasFreeSlot,
  commandToClearSlots,
  listSlotHolders,
  type HeldSlot,
  readableSlotsOf,
  type RolloutSlot,
  slotsOf,
  withSlots,
} from "../rollout";

/** Long enough for a failed machine of the same deployment to start its retry. */
const RETRY_GRACE_MS = 5000;

/** Runs a plan's steps. A failure goes into the status, and stops the other machines of a rollout. */
export function runSteps<Step>(
  operation: MachineOperation,
  steps: Step[],
  runStep: (step: Step) => Promise<void>,
): Promise<void> {
  const { log } = operation.context;
  const run = async (): Promise<void> => {
    for (const step of steps) await runStep(step);
  };
  const reportFailure = async (error: unknown): Promise<void> => {
    const failure = error instanceof ConditionError ? error : undefined;
    const host = failure?.reason === "HostLost" ? undefined : operation.host;
    if (host ?? failure) await operation.reportHost(host, failure);
  };
  return withRollback(() => withRollback(run, () => failSlots(operation), log), reportFailure, log);
}

/** Changes the machine's slots. `undefined` gives one back. A damaged annotation is left as it is. */
async function changeSlots(
  operation: MachineOperation,
  edit: (slot: RolloutSlot) => RolloutSlot | undefined,
): Promise<void> {
  for (const held of operation.slots) {
    await operation.kube.update<LivePool>(POOL, held.pool, (pool) => {
      const before = readableSlotsOf(pool);
      const slots = before.flatMap((slot) => (slot.machine === held.machine ? (edit(slot) ?? []) : slot));
      return sameJson(slots, before) ? undefined : withSlots(pool, slots);
    });
  }
}

export async function resumeSlots(operation: MachineOperation, slots: HeldSlot[]): Promise<void> {
  operation.slots = [...slots];
  await changeSlots(operation, (slot) => (slot.state === "failed" ? { ...slot, state: "retrying" } : slot));
}

/**
 * Waits until the machine may go down, and then asks `guard`, since work may have arrived after the plan was judged.
 * A machine that it refuses has not gone down, and so does not stop the others.
 */
export async function takeSlot(operation: MachineOperation, guard: () => Promise<void>): Promise<void> {
  const wasDown = operation.slots.length > 0;
  await awaitSlot(operation);
  await withRollback(guard, () => (wasDown ? Promise.resolve() : releaseSlots(operation)), operation.context.log);
}

/** Waits for a rollout slot. The time-out restarts whenever the slots change. */
async function awaitSlot(operation: MachineOperation): Promise<void> {
  const { kube, context, pool: ref } = operation;
  const inherited = operation.slots.find(({ pool }) => qualifiedName(pool) === qualifiedName(ref));
  const machine = inherited?.machine ?? operation.machine.name;
  const own: RolloutSlot = { machine, owner: context.request.urn, stackId: context.request.stackId, state: "working" };
  const holds = (pool: LivePool): boolean => slotsOf(pool).some((slot) => slot.machine === machine);
  const attempt = (): Promise<LivePool | undefined> =>
    kube.update<LivePool>(POOL, ref, (pool) =>
      !holds(pool) && hasFreeSlot(pool) ? withSlots(pool, [...slotsOf(pool), own]) : undefined,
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
        return notYet(
          `maxUnavailable is ${maxUnavailableOf(current)}, and ${listSlotHolders(ahead)} must be Ready first`,
        );
      },
      operation.waitOptions(
        `A machine whose run was killed keeps its turn until it is deployed again. If it is gone for good, run: ${commandToClearSlots(ref)}`,
      ),
    );
    operation.restartDeadline();
  }
  if (pool && !inherited) operation.slots.push({ pool: ref, machine });
}

function rolloutStoppedError(pool: ObjectRef, failed: RolloutSlot[]): FleetError {
  return new FleetError(
    `Not started, because ${listSlotHolders(failed)} of the pool ${quote(pool.name)} failed to come back. This host is ` +
      `untouched. Mend or delete that machine first: pulumi up --refresh --target '${failed[0]?.owner}'. If it is gone for good, run: ${commandToClearSlots(pool)}`,
  );
}

export function failSlots(operation: MachineOperation): Promise<void> {
  return changeSlots(operation, (slot) => ({ ...slot, state: "failed" }));
}

export async function releaseSlots(operation: MachineOperation): Promise<void> {
  await changeSlots(operation, () => undefined);
  operation.slots = [];
}
