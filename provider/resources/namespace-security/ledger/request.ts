// What a namespace asks of the allocator.
import type { LiveObject } from "../../../clients/kubernetes/objects";
import { quote } from "../../../common/text";
import { type Diagnostic, error, throwErrors } from "../../../framework/diagnostics";
import {
  type Allocation,
  ALLOCATION_ANNOTATIONS,
  buildAllocation,
  readAllocation,
  FORMAT_HINTS,
  isCompleteAllocation,
  isSameValue,
  isWellFormed,
  type AllocationPart,
  ALLOCATION_PARTS,
} from "../ids/allocation";

export interface AllocationRequest {
  name: string;
  /** Values that it must get, which nobody else may hold. */
  pins: Partial<Allocation>;
  /** Values that are on it already. They stay, whoever else has them. */
  kept: Partial<Allocation>;
  /** Groups among its pins that others may hold too. */
  sharedGroups?: readonly number[];
  /** The id of the stack that asks. */
  stack?: string;
  /** It may take over the reservation that another stack has made for this name. */
  adopt?: boolean;
  /** It has all its values and the settings that it got them by, which may be older than the cluster's. */
  keepsSettings?: boolean;
}

/** What the program and the state ask for, whatever the namespace has. */
export interface DesiredIds extends Omit<AllocationRequest, "kept"> {
  /** The values that the state records. They come back where someone has edited or removed them. */
  recorded?: Allocation;
}

export function refuseValueChange(part: AllocationPart, pinned: string, present: string): Diagnostic {
  return error(
    ["spec", part],
    `spec.${part} is ${quote(pinned)}, but the namespace has ${quote(present)}, and its files belong to that. Pin that value or none, or make a new namespace.`,
  );
}

/** Refuses a value that the namespace would keep, if it is malformed or a pin contradicts it. */
export function checkKeptValues({ pins, recorded }: DesiredIds, namespace: LiveObject | undefined): Diagnostic[] {
  const values = recorded ?? readAllocation(namespace);
  return ALLOCATION_PARTS.flatMap((part) => {
    const [value, pin] = [values[part], pins[part]];
    if (value === undefined) return [];
    if (isWellFormed(part, value))
      return pin && !isSameValue(part, pin, value) ? refuseValueChange(part, pin, value) : [];
    return error(
      ["metadata", "name"],
      `The namespace's annotation ${ALLOCATION_ANNOTATIONS[part]} is ${quote(value)}, ${FORMAT_HINTS[part]} Correct it or remove it.`,
    );
  });
}

/** Throws what `checkKeptValues` refuses. */
export function buildAllocationRequest(desired: DesiredIds, namespace?: LiveObject): AllocationRequest {
  throwErrors(checkKeptValues(desired, namespace));
  const { recorded, ...request } = desired;
  const annotated = readAllocation(namespace);
  const kept = buildAllocation((part) =>
    !recorded || isSameValue(part, annotated[part], recorded[part]) ? annotated[part] : undefined,
  );
  return {
    ...request,
    pins: recorded ?? request.pins,
    kept,
    keepsSettings: request.keepsSettings && isCompleteAllocation(kept),
  };
}
