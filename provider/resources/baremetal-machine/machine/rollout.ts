// A machine that goes down on purpose holds a slot in its pool until it is back. The slots are one annotation of the pool.
import { z } from "zod";
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import { DamagedAnnotation, jsonAnnotation } from "../../../clients/kubernetes/json-annotation";
import type { ObjectRef } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import type { DeployRequest, ReadContext, ResourceRequest } from "../../../framework/hooks";
import { maxUnavailableOf } from "../pool/manifest";
import { type LivePool, POOL } from "../pool/schema";
import { listEverywhere } from "../snapshot";
import { MACHINE, type MachineTypes } from "./schema";

const slotSchema = z.looseObject({
  machine: z.string(),
  /** The resource's URN, by which a replacement under another name inherits the slot. */
  owner: z.string(),
  /** Tells the owner from a resource with its URN in another stack. Release 0.1 wrote none. */
  stackId: z.string().optional(),
  /** `failed` stops the others. `retrying` makes them wait, so that no more hosts are risked until it succeeds. */
  state: z.enum(["working", "failed", "retrying"]),
});

export type RolloutSlot = z.output<typeof slotSchema>;

/** Where a machine counts against `maxUnavailable`, and under which name: its own, or that of the one it replaces. */
export interface HeldSlot {
  pool: ObjectRef;
  machine: string;
}

type Context = ReadContext<ResourceRequest<MachineTypes> & Pick<DeployRequest<MachineTypes>, "replaces">>;

const ROLLOUT_KEY = `${KEY_PREFIX}rollout`;

const rolloutAnnotation = jsonAnnotation(
  ROLLOUT_KEY,
  z.array(slotSchema),
  (pool) => `Another machine may be down. Once none is, run: ${commandToClearSlots(pool)}`,
);

/** Throws if the annotation is damaged, since no machine may go down on a guess. */
export function slotsOf(pool: Pick<LivePool, "metadata">): RolloutSlot[] {
  return rolloutAnnotation.read(pool) ?? [];
}

/** For finding and giving back a machine's own slots, which a damaged annotation must not hold up. */
export function readableSlotsOf(pool: Pick<LivePool, "metadata">): RolloutSlot[] {
  try {
    return slotsOf(pool);
  } catch (error) {
    if (error instanceof DamagedAnnotation) return [];
    throw error;
  }
}

export function withSlots(pool: LivePool, slots: readonly RolloutSlot[]): LivePool {
  const { [ROLLOUT_KEY]: former, ...annotations } = pool.metadata.annotations ?? {};
  if (slots.length > 0) annotations[ROLLOUT_KEY] = JSON.stringify(slots);
  return { ...pool, metadata: { ...pool.metadata, annotations } };
}

export function hasFreeSlot(pool: LivePool): boolean {
  const slots = slotsOf(pool);
  return slots.length < maxUnavailableOf(pool) && slots.every(({ state }) => state === "working");
}

export function listSlotHolders(slots: readonly RolloutSlot[]): string {
  return listOf(slots.map(({ machine }) => quote(machine)));
}

export function commandToClearSlots({ name, namespace }: ObjectRef): string {
  return `kubectl annotate machineinventorypool ${name} -n ${namespace} ${ROLLOUT_KEY}-`;
}

/** A slot is the machine's by its name, or by its URN if a machine that it replaces left it behind. */
async function isOwnSlot({ kube, request }: Context, { namespace }: ObjectRef, slot: RolloutSlot): Promise<boolean> {
  const { metadata } = request.args;
  if (slot.machine === metadata.name && namespace === metadata.namespace) return true;
  if (slot.owner !== request.urn) return false;
  if (slot.stackId !== undefined) return [request.stackId, request.replaces?.stackId].includes(slot.stackId);
  return (await kube.get(MACHINE, { name: slot.machine, namespace })) === undefined;
}

export async function findHeldSlots(context: Context, pools: LivePool[]): Promise<HeldSlot[]> {
  const held: HeldSlot[] = [];
  for (const pool of pools) {
    for (const slot of readableSlotsOf(pool)) {
      if (await isOwnSlot(context, pool.metadata, slot)) held.push({ pool: pool.metadata, machine: slot.machine });
    }
  }
  return held;
}

/** Looks in every pool, since the machine that this one replaces may have been in another. */
export async function readHeldSlots(context: Context): Promise<HeldSlot[]> {
  const { namespace } = context.request.args.metadata;
  return findHeldSlots(context, await listEverywhere<LivePool>(context.kube, POOL, namespace, { metadataOnly: true }));
}
