import { sameJson } from "../../../common/json";
import { retryOnConflict } from "../../../clients/kubernetes/conflicts";
import type { Kube } from "../../../clients/kubernetes/client";
import { countOf } from "../../../common/text";
import { throwErrors } from "../../../framework/diagnostics";
import {
  checkSettingsUsable,
  formatSettings,
  OPENSHIFT_DEFAULTS,
  parseSettings,
  type SettingNames,
  type SettingsText,
} from "../ids/settings";
import { blockCount } from "../ids/uids";
import { type NamespaceSnapshot, snapshotNamespaces } from "../ledger/snapshot";
import { type UidLedger, type RangeAllocation, salvageLedger } from "../ledger/format";
import { isLedgerChanged, readLedger, writeLedger } from "../ledger/store";
import { auditLedger, type Audit, makeFinding } from "./audit";
import { isLedgerFault, type RepairReport } from "./report";
import { assertSoleAllocator, overrideSettings } from "./shared";

export interface RepairRequest {
  apply?: boolean;
  freeRetired?: boolean;
  mode?: "direct";
  allocator?: Partial<SettingsText>;
  names?: SettingNames;
}

/** One pass. It writes the ledger alone, by compare-and-swap, and starts again if a deployment comes between. */
export function repair(kube: Kube, request: RepairRequest): Promise<RepairReport> {
  return retryOnConflict(async () => {
    // The ledger is read first: a reservation leaves it only once its namespace can be listed.
    const current = await readLedger(kube);
    if (request.apply && request.mode !== "direct") await assertSoleAllocator(kube, current);
    const snapshot = await snapshotNamespaces(kube);
    const result = auditStoredLedger(current, snapshot, request);
    // That also frees the blocks that the next allocation would have retired for a restore.
    if (request.freeRetired) result.rebuilt.restores = (await kube.lastRestore())?.count;

    const latest = await readLedger(kube);
    const isLedgerUnchanged = latest?.metadata.resourceVersion === current?.metadata.resourceVersion;
    if (!isLedgerUnchanged) {
      // What deployments did during the snapshot looks like a fault against one of the two readings, but not against both.
      const lasting = new Set(auditStoredLedger(latest, snapshot, request).findings.map(({ message }) => message));
      result.findings = result.findings.filter(({ message }) => lasting.has(message));
    }

    const faults = result.findings.filter(isLedgerFault);
    const written =
      Boolean(request.apply) && (isLedgerUnchanged ? isLedgerChanged(result.rebuilt, current) : faults.length > 0);
    if (written) {
      await writeLedger(kube, { ...result.rebuilt, epoch: result.rebuilt.epoch + 1 }, current);
      for (const fault of faults) fault.fixed = true;
    }
    return buildReport(result, snapshot, written);
  });
}

function auditStoredLedger(
  object: RangeAllocation | undefined,
  snapshot: NamespaceSnapshot,
  { allocator, names, apply, freeRetired }: RepairRequest,
): Audit {
  const { ledger, damage } = salvageLedger(
    object,
    overrideSettings(parseSettings(OPENSHIFT_DEFAULTS), allocator, names),
  );
  const settings = overrideSettings(ledger.settings, allocator, names);
  const isChanged = !sameJson(settings, ledger.settings);
  if (isChanged || (apply && !object)) throwErrors(checkSettingsUsable(settings, names));

  const result = auditLedger(ledger, snapshot, settings, { freeRetired });
  const faults = [
    ...damage.map((clause) => `the ledger is damaged: ${clause}.`),
    ...(isChanged
      ? [`the ledger allocates by ${describeSettings(ledger)}, not by ${describeSettings(result.rebuilt)}.`]
      : []),
  ];
  result.findings.unshift(...faults.map((message) => makeFinding("ledger", object?.range ?? "", [], message)));
  return result;
}

function describeSettings({ settings }: UidLedger): string {
  const { uidRange, mcsRange, mcsLabelsPerProject } = formatSettings(settings);
  return `${uidRange} and ${mcsRange} at ${countOf(mcsLabelsPerProject, "label")} per project`;
}

function buildReport(
  { rebuilt, findings, held, free }: Audit,
  namespaces: NamespaceSnapshot,
  written: boolean,
): RepairReport {
  const total = blockCount(rebuilt.settings.uids);
  return {
    ok: findings.every(({ fixed }) => fixed),
    written,
    allocator: formatSettings(rebuilt.settings),
    namespaces: [...namespaces.values()].filter(({ values }) => values.uidRange !== undefined).length,
    capacity: { total, used: total - free, free },
    findings,
    held,
  };
}
