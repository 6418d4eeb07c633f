import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import { notYet } from "../../../common/wait";
import { ignoring } from "../../../kubernetes/errors";
import type { ObjectRef } from "../../../kubernetes/objects";
import { maxUnavailableOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import type { Job } from "../job";
import { hasRoom, howToClear, namesOf, readSlots, type Slot, slotsOf, withSlots } from "../rollout";

/** Long enough for a failed machine of the same deployment to start its retry. */
const RETRY_GRACE_MS = 5000;

function isOwn({ context, machine }: Job, pool: ObjectRef, slot: Slot): boolean {
  return slot.owner === context.owner || (slot.machine === machine.name && pool.namespace === machine.namespace);
}

/** Changes the machine's slots. `undefined` gives one back. A damaged annotation is left as it is. */
async function change(job: Job, edit: (slot: Slot) => Slot | undefined): Promise<void> {
  for (const ref of job.slots) {
    await job.kube.update<LivePool>(POOL, ref, (pool) => {
      const before = readSlots(pool) ?? [];
      const slots = before.flatMap((slot) => (isOwn(job, ref, slot) ? (edit(slot) ?? []) : slot));
      return sameJson(slots, before) ? undefined : withSlots(pool, slots);
    });
  }
}

/** Picks up the slots that a failed or killed run holds, or the machine that this one replaces. */
export async function resumeSlots(job: Job): Promise<void> {
  const list = (namespace?: string): Promise<LivePool[]> => job.kube.list(POOL, { namespace, metadataOnly: true });
  const pools = (await list().catch(ignoring(403))) ?? (await list(job.machine.namespace));
  job.slots = pools
    .filter((pool) => readSlots(pool)?.some((slot) => isOwn(job, pool.metadata, slot)))
    .map(({ metadata }) => metadata);
  await change(job, (slot) => (slot.state === "failed" ? { ...slot, state: "retrying" } : slot));
}

/** Waits until the machine may go down. The wait is bounded by how long the others stand still. */
export async function takeSlot(job: Job): Promise<void> {
  const { kube, context, pool: ref } = job;
  const own: Slot = { machine: job.machine.name, owner: context.owner, state: "working" };
  const holds = (pool: LivePool): boolean => slotsOf(pool).some((slot) => isOwn(job, ref, slot));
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
  if (pool) job.slots.push(ref);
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
  const holds = pool && readSlots(pool)?.some((slot) => isOwn(job, job.pool, slot));
  return holds ? "It still counts against its pool's maxUnavailable." : undefined;
}

export function failSlots(job: Job): Promise<void> {
  return change(job, (slot) => ({ ...slot, state: "failed" }));
}

export function releaseSlots(job: Job): Promise<void> {
  return change(job, () => undefined);
}
