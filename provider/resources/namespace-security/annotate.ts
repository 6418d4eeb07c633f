import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { type LiveObject, NAMESPACE } from "../../clients/kubernetes/objects";
import { ALLOCATOR_MANAGER } from "./admission/policies";
import {
  type Allocation,
  ANNOTATIONS,
  annotationsFor,
  carriedBy,
  buildAllocation,
  FORMAT_HINTS,
  PARTS,
  pinsOf,
  isSameValue,
  isWellFormed,
} from "./ids/allocation";
import type { ReservedBlock } from "./ledger/allocator";
import type { AllocationRequest } from "./ledger/allocation-table";
import { changeRefused } from "./rules";

/**
 * What to ask the allocator for. Values that this resource has `remembered` come back where someone has edited or
 * removed them, and otherwise the namespace keeps what it has.
 */
export function requestFor(
  name: string,
  spec: Partial<Allocation>,
  namespace?: LiveObject,
  remembered?: Allocation,
): AllocationRequest {
  const carried = carriedBy(namespace);
  const kept = buildAllocation((part) =>
    !remembered || isSameValue(part, carried[part], remembered[part]) ? carried[part] : undefined,
  );
  const pins = pinsOf(spec);
  const problems = PARTS.flatMap((part) => {
    const [value, pin] = [remembered?.[part] ?? kept[part], pins[part]];
    if (value === undefined) return [];
    if (!isWellFormed(part, value)) {
      return `The namespace's annotation ${ANNOTATIONS[part]} is ${quote(value)}, ${FORMAT_HINTS[part]} Correct it or remove it.`;
    }
    return pin && !isSameValue(part, pin, value) ? changeRefused(part, pin, value) : [];
  });
  if (problems.length > 0) throw new FleetError(problems.join(" "));
  return { name, pins: remembered ?? pins, kept };
}

/**
 * Writes leased values on a namespace that exists, and fails with 409 if that has changed since it was read. They get
 * a field manager of their own, so that they stay for as long as the namespace does.
 */
export async function annotate(kube: Kube, namespace: LiveObject, lease: ReservedBlock): Promise<void> {
  const { name, uid, resourceVersion } = namespace.metadata;
  const metadata = { name, uid, resourceVersion, annotations: annotationsFor(lease.allocation) };
  try {
    await kube.apply(NAMESPACE, { metadata }, { manager: ALLOCATOR_MANAGER });
  } catch (error) {
    await lease.abandon(error).catch(() => undefined);
    throw error;
  }
  await lease.settle();
}
