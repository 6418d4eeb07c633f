// What `allocate` and `repair` have in common: they run outside a stack, beside whoever else uses the ledger.
import { setTimeout as sleep } from "node:timers/promises";
import { FleetError } from "../../../common/errors";
import type { Kube } from "../../../clients/kubernetes/client";
import { CRD, crdName } from "../../../clients/kubernetes/objects";
import { findOperatorEvidence } from "../../../framework/object/operator";
import type { LiveCrd } from "../../../framework/schema/crd";
import {
  formatSettings,
  parseSettings,
  type SettingNames,
  type AllocatorSettings,
  type SettingsText,
} from "../ids/settings";
import { RANGE_ALLOCATION } from "../kinds";
import { type RangeAllocation, wasWrittenByUs } from "../ledger/format";

export function overrideSettings(
  base: AllocatorSettings,
  given: Partial<SettingsText> = {},
  names?: SettingNames,
): AllocatorSettings {
  const text = formatSettings(base);
  const { uidRange = text.uidRange, mcsRange = text.mcsRange, mcsLabelsPerProject = text.mcsLabelsPerProject } = given;
  return parseSettings({ uidRange, mcsRange, mcsLabelsPerProject }, names);
}

/** Throws where the CRD is someone else's, unless this package keeps the ledger and OpenShift's controller never wrote it. */
export async function assertSoleAllocator(kube: Kube, ledger: RangeAllocation | undefined): Promise<void> {
  const crd = await kube.get<LiveCrd>(CRD, { name: crdName(RANGE_ALLOCATION) });
  if (!findOperatorEvidence(crd, undefined).foreignCrd) return;
  const hasController = ledger?.metadata.managedFields?.some(({ manager }) => manager === "cluster-policy-controller");
  if (ledger && wasWrittenByUs(ledger) && !hasController) return;
  throw new FleetError(
    'Someone else installed the RangeAllocation CRD, as OpenShift does, and a second allocator would fight theirs. Leave the ledger to it, or choose the mode "direct" (--mode direct) if there is none.',
  );
}

export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  // A timer cannot be set further ahead than this.
  await sleep(Math.min(ms, 2 ** 31 - 1), undefined, { signal }).catch(() => undefined);
}
