import { FleetError } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError, hasStatus } from "../../../clients/kubernetes/errors";
import { RANGE_ALLOCATION } from "../kinds";
import { encodeLedger, LEDGER, type UidLedger, type RangeAllocation } from "./format";

export function readLedger(kube: Kube): Promise<RangeAllocation | undefined> {
  return kube.get<RangeAllocation>(RANGE_ALLOCATION, LEDGER);
}

export function isLedgerChanged(ledger: UidLedger, current: RangeAllocation | undefined): boolean {
  const { metadata, range, data } = encodeLedger(ledger, current);
  return (
    !current ||
    !sameJson([metadata.annotations, range, data], [current.metadata.annotations, current.range, current.data ?? ""])
  );
}

/** Fails with 409 unless the object is still `current`. Writes nothing if it says the same already. */
export async function writeLedger(
  kube: Kube,
  ledger: UidLedger,
  current: RangeAllocation | undefined,
): Promise<RangeAllocation> {
  if (current && !isLedgerChanged(ledger, current)) return current;
  const manifest = encodeLedger(ledger, current);
  try {
    // The server holds a POST for two seconds while its CRD is new, and an apply not at all.
    return await (current
      ? kube.replace(RANGE_ALLOCATION, manifest as unknown as RangeAllocation)
      : kube.applyNew<RangeAllocation>(RANGE_ALLOCATION, manifest));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    if (current) throw new ApiError('The RangeAllocation "scc-uid" was deleted meanwhile. Try again.', 409);
    throw new FleetError(
      'The cluster has no RangeAllocation CRD. Set cluster.installCrds in a stack, or run "compute-fleet crds | kubectl apply -f -".',
    );
  }
}
