// A machine that goes down on purpose holds a slot in its pool until it is back. The slots are one annotation of the pool.
import { listOf, quote } from "../../common/text";
import { MARK_PREFIX } from "../../kubernetes/marks";
import { maxUnavailableOf } from "../pool/manifest";
import type { LivePool } from "../pool/schema";

export interface Slot {
  machine: string;
  /** The resource's URN, by which a replacement under another name inherits the slot. */
  owner: string;
  /** `failed` stops the others. `retrying` makes them wait, so that no more hosts are risked until it succeeds. */
  state: "working" | "failed" | "retrying";
}

export const ROLLOUT_MARK = `${MARK_PREFIX}rollout`;

export function slotsOf({ metadata }: Pick<LivePool, "metadata">): Slot[] {
  try {
    return (JSON.parse(metadata.annotations?.[ROLLOUT_MARK] ?? "[]") as Slot[]).filter((slot) => slot.machine);
  } catch {
    return [];
  }
}

export function withSlots(pool: LivePool, slots: readonly Slot[]): LivePool {
  const { [ROLLOUT_MARK]: former, ...annotations } = pool.metadata.annotations ?? {};
  if (slots.length > 0) annotations[ROLLOUT_MARK] = JSON.stringify(slots);
  return { ...pool, metadata: { ...pool.metadata, annotations } };
}

export function hasRoom(pool: LivePool): boolean {
  const slots = slotsOf(pool);
  return slots.length < maxUnavailableOf(pool) && slots.every(({ state }) => state === "working");
}

export function namesOf(slots: readonly Slot[]): string {
  return listOf(slots.map(({ machine }) => quote(machine)));
}

export function howToClear({ name, namespace }: { name: string; namespace?: string }): string {
  return `If it is gone for good, run: kubectl annotate machineinventorypool ${name} -n ${namespace} ${ROLLOUT_MARK}-`;
}
