import { FleetError } from "../../../../common/errors";
import { sameJson } from "../../../../common/json";
import { quote } from "../../../../common/text";
import { notYet } from "../../../../common/wait";
import { type ObjectRef, qualifiedName } from "../../../../clients/kubernetes/objects";
import { maxUnavailableOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import { listEverywhere } from "../../survey";
import type { Job } from "../job";
import { hasRoom, howToClear, namesOf, readSlots, type Slot, slotsOf, withSlots } from "../rollout";
import { MACHINE } from "../schema";

/** Long enough for a failed machine of the same deployment to start its retry. */
const RETRY_GRACE_MS = 5000;

/** A slot is the machine's by its name, or by its URN if a machine that it replaces left it behind. */
async function isOwn({ kube, context, machine }: Job, { namespace }: ObjectRef, slot: Slot): Promise<boolean> {
  if (slot.machine === machine.name && namespace === machine.namespace) return true;
  if (slot.owner !== context.owner) return false;
  if (slot.stackId !== undefined) return [context.stackId, context.replaces?.stackId].includes(slot.stackId);
  return (await kube.get(MACHINE, { name: slot.machine, namespace })) === undefined;
}

async function findOwnSlots(job: Job, pools: LivePool[]): Promise<Job["slots"]> {
  const own: Job["slots"] = [];
  for (const pool of pools) {
    for (const slot of readSlots(pool) ?? []) {
      if (await isOwn(job, pool.metadata, slot)) own.push({ pool: pool.metadata, machine: slot.machine });
    }
  }
  return own;
}

/** Changes the machine's slots. `undefined` gives one back. A damaged annotation is left as it is. */
async function change(job: Job, edit: (slot: Slot) => Slot | undefined): Promise<void> {
  for (const held of job.slots) {
    await job.kube.update<LivePool>(POOL, held.pool, (pool) => {
      const before = readSlots(pool) ?? [];
      const slots = before.flatMap((slot) => (slot.machine === held.machine ? (edit(slot) ?? []) : slot));
      return sameJson(slots, before) ? undefined : withSlots(pool, slots);
    });
  }
}

/** Picks up the slots that a failed or killed run holds, or the machine that this one replaces. */
export async function resumeSlots(job: Job): Promise<void> {
  const pools = await listEverywhere<LivePool>(job.kube, POOL, job.machine.namespace, { metadataOnly: true });
  job.slots = await findOwnSlots(job, pools);
  await change(job, (slot) => (slot.state === "failed" ? { ...slot, state: "retrying" } : slot));
}

/**
 * Waits until the machine may go down. `guard` is asked before the wait and again after it, since work may have
 * arrived meanwhile. A machine that it refuses has not gone down, and so does not stop the others.
 */
export async function takeSlot(job: Job, guard: () => Promise<void>): Promise<void> {
  const wasDown = job.slots.length > 0;
  await guard();
  await awaitSlot(job);
  try {
    await guard();
  } catch (error) {
    if (!wasDown) await releaseSlots(job);
    throw error;
  }
}

/** The wait is bounded by how long the others stand still. */
async function awaitSlot(job: Job): Promise<void> {
  const { kube, context, pool: ref } = job;
  const inherited = job.slots.find(({ pool }) => qualifiedName(pool) === qualifiedName(ref));
  const machine = inherited?.machine ?? job.machine.name;
  const own: Slot = { machine, owner: context.owner, stackId: context.stackId, state: "working" };
  const holds = (pool: LivePool): boolean => slotsOf(pool).some((slot) => slot.machine === machine);
  const attempt = (): Promise<LivePool | undefined> =>
    kube.update<LivePool>(POOL, ref, (pool) =>
      !holds(pool) && hasRoom(pool) ? withSlots(pool, [...slotsOf(pool), own]) : undefined,
    );

  const graceEnds = performance.now() + Math.min(RETRY_GRACE_MS, job.deadline.remainingMs / 2);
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
        if (failed.length > 0 && !mayYetRetry) throw stopped(ref, failed);
        return notYet(`maxUnavailable is ${maxUnavailableOf(current)}, and ${namesOf(ahead)} must be Ready first`);
      },
      job.waiting(
        `A machine whose run was killed keeps its turn until it is deployed again. If it is gone for good, run: ${howToClear(ref)}`,
      ),
    );
    job.restartClock();
  }
  if (pool && !inherited) job.slots.push({ pool: ref, machine });
}

function stopped(pool: ObjectRef, failed: Slot[]): FleetError {
  return new FleetError(
    `Not started, because ${namesOf(failed)} of the pool ${quote(pool.name)} failed to come back. This host is ` +
      `untouched. Mend or delete that machine first: pulumi up --refresh --target '${failed[0]?.owner}'. If it is gone for good, run: ${howToClear(pool)}`,
  );
}

/** A run that was killed or has failed may have left the machine as it was, but holding up the others. */
export async function slotDrift(job: Job): Promise<string | undefined> {
  const pool = await job.kube.get<LivePool>(POOL, job.pool);
  const holds = pool && (await findOwnSlots(job, [pool])).length > 0;
  return holds ? "It still counts against its pool's maxUnavailable." : undefined;
}

export function failSlots(job: Job): Promise<void> {
  return change(job, (slot) => ({ ...slot, state: "failed" }));
}

export async function releaseSlots(job: Job): Promise<void> {
  await change(job, () => undefined);
  job.slots = [];
}
