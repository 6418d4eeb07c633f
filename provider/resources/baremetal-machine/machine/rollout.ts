// A machine that goes down on purpose holds a slot in its pool until it is back. The slots are one annotation of the pool.
import { z } from "zod";
import { FleetError } from "../../../common/errors";
import { listOf, quote } from "../../../common/text";
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import { maxUnavailableOf } from "../pool/manifest";
import type { LivePool } from "../pool/schema";

const slotSchema = z.looseObject({
  machine: z.string(),
  /** The resource's URN, by which a replacement under another name inherits the slot. */
  owner: z.string(),
  /** Tells the owner from a resource with its URN in another stack. Release 0.1 wrote none. */
  stackId: z.string().optional(),
  /** `failed` stops the others. `retrying` makes them wait, so that no more hosts are risked until it succeeds. */
  state: z.enum(["working", "failed", "retrying"]),
});

export type Slot = z.output<typeof slotSchema>;

export const ROLLOUT_MARK = `${KEY_PREFIX}rollout`;

/** `undefined` if the annotation is damaged. */
export function readSlots({ metadata }: Pick<LivePool, "metadata">): Slot[] | undefined {
  try {
    return z.array(slotSchema).parse(JSON.parse(metadata.annotations?.[ROLLOUT_MARK] ?? "[]"));
  } catch {
    return undefined;
  }
}

export function describeDamage({ metadata }: Pick<LivePool, "metadata">): string {
  return (
    `The annotation ${ROLLOUT_MARK} of the pool ${quote(metadata.name)} is ${quote(metadata.annotations?.[ROLLOUT_MARK])}, ` +
    `which cannot be read, so another machine may be down. Once none is, run: ${commandToClearSlots(metadata)}`
  );
}

/** Throws if the annotation is damaged. */
export function slotsOf(pool: Pick<LivePool, "metadata">): Slot[] {
  const slots = readSlots(pool);
  if (!slots) throw new FleetError(describeDamage(pool));
  return slots;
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

export function commandToClearSlots({ name, namespace }: { name: string; namespace?: string }): string {
  return `kubectl annotate machineinventorypool ${name} -n ${namespace} ${ROLLOUT_MARK}-`;
}
