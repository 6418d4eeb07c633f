// The checks of the arguments against what was deployed before.
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import type { TenantRequest } from "../desired";
import { deployedValuesOf } from "../diff";
import { isSameValue, ALLOCATION_PARTS } from "../ids/allocation";
import { refuseValueChange } from "../ledger/request";
import { pinnedValues } from "../manifest";

/** The state of the same namespace. A move into or out of a directory is a replacement, and its files live on too. */
function findEarlierState({ args, prior, replaces }: TenantRequest): TenantRequest["prior"] {
  const isMoved = (): boolean =>
    !replaces?.args.cluster?.renderYamlToDirectory !== !args.cluster?.renderYamlToDirectory;
  const earlier = prior ?? (isMoved() ? replaces : undefined);
  return earlier?.args.metadata.name === args.metadata.name ? earlier : undefined;
}

function* checkPinsMatchState(request: TenantRequest): Iterable<Diagnostic> {
  const earlier = findEarlierState(request);
  if (!earlier) return;
  const present = deployedValuesOf(earlier);
  for (const part of ALLOCATION_PARTS) {
    const [pinned, value] = [ifKnown(() => request.args.spec[part]), present[part]];
    if (pinned && value && !isSameValue(part, pinned, value)) yield refuseValueChange(part, pinned, value);
  }
}

/** Where nothing was allocated or read back, as in a directory, the arguments alone keep the values in place. */
function* checkNoPinDropped(request: TenantRequest): Iterable<Diagnostic> {
  const earlier = findEarlierState(request);
  if (!earlier || earlier.privateState.allocation || earlier.mode === "direct") return;
  const { spec } = request.args;
  const [before, after] = [pinnedValues(earlier.args.spec), pinnedValues(spec)];
  for (const part of ALLOCATION_PARTS) {
    if (spec[part] || !before[part] || isSameValue(part, before[part], after[part])) continue;
    yield error(
      ["spec", part],
      `spec.${part} is missing, which would take ${quote(before[part])} from the namespace. Pin that value.`,
    );
  }
}

function* checkBorrowedIsAdopted(request: TenantRequest): Iterable<Diagnostic> {
  const { args } = request;
  const wasBorrowed = findEarlierState(request)?.args.spec.createNamespace === false;
  if (!wasBorrowed || !args.spec.createNamespace || args.adopt) return;
  yield error(
    ["spec", "createNamespace"],
    "spec.createNamespace is now true, so deleting this resource would delete a namespace that something else made. Set adopt to true if that is meant.",
  );
}

export const stateChecks = [checkPinsMatchState, checkNoPinDropped, checkBorrowedIsAdopted];
