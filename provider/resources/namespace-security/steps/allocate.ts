// How a namespace gets its IDs, and how they are retired.
import { retryOnConflict } from "../../../clients/kubernetes/conflicts";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { withRollback } from "../../../common/rollback";
import { listOf } from "../../../common/text";
import { notYet } from "../../../common/wait";
import { getAllocator } from "../cached";
import { ALLOCATION_ANNOTATIONS, readAllocation, isCompleteAllocation, isSameValue } from "../ids/allocation";
import type { AllocatorSettings } from "../ids/settings";
import type { Retirement } from "../ledger/allocation-table";
import type { ReservedBlock } from "../ledger/allocator";
import { writeReservedBlock } from "../ledger/annotate";
import { buildAllocationRequest } from "../ledger/request";
import { POLICY_REVISION } from "../manifest";
import type { AllocateStep } from "../plan";
import type { StepContext } from "./context";

async function reserveBlock(context: StepContext, { ids, settings }: AllocateStep): Promise<ReservedBlock> {
  const request = buildAllocationRequest(ids, context.object.current);
  return (await getAllocator(context)).reserve(request, settings, context.deadline);
}

/** The namespace is created with its annotations, so no pod ever sees it without them. */
export async function createNamespace(context: StepContext, step: AllocateStep): Promise<void> {
  const { object, privateState, log } = context;
  const hadAllocation = privateState.allocation !== undefined;

  const block = await reserveBlock(context, step);
  Object.assign(privateState, { allocation: block.allocation, policyRevision: POLICY_REVISION });
  const rollBack = async (error: unknown): Promise<void> => {
    // The write also fails when mutating admission has changed what was stored, and the namespace has the block then.
    if (object.written) return block.settle();
    if (!(await block.abandon(error)) || hadAllocation) return;
    delete privateState.allocation;
    delete privateState.policyRevision;
  };
  await withRollback(() => object.write(), rollBack, log);
  context.status = block.allocation;
  await block.settle();
}

/** Gives a namespace that exists the values that it lacks, and records those that it has in the ledger. */
export async function annotateNamespace(context: StepContext, step: AllocateStep): Promise<void> {
  const { kube, object, privateState, log } = context;
  const allocation = await retryOnConflict(async () => {
    const namespace = await object.read();
    if (!namespace) throw new FleetError("The namespace was deleted meanwhile. Run pulumi refresh, and try again.");
    const block = await reserveBlock(context, step);
    await writeReservedBlock(kube, namespace, block, log);
    return block.allocation;
  });
  Object.assign(privateState, { allocation, policyRevision: POLICY_REVISION });
  context.status = allocation;
  await object.read();
}

/** `recordsValues` keeps pinned values in the manifest after the program has dropped its pins. */
export async function waitForOpenShift(context: StepContext, recordsValues: boolean): Promise<void> {
  const values = await context.waitFor("OpenShift's allocator to annotate the namespace", async () => {
    const annotated = readAllocation(await context.object.read());
    const missing = (["uidRange", "mcs"] as const)
      .filter((part) => !annotated[part])
      .map((part) => ALLOCATION_ANNOTATIONS[part]);
    if (missing.length === 0) return annotated;
    return notYet(`it lacks ${listOf(missing)}. Without OpenShift, set mode to "direct"`);
  });
  context.status = values;
  if (recordsValues && isCompleteAllocation(values)) context.privateState.allocation = values;
}

/** Leaves the block alone while a namespace of that name has it, such as a copy from a backup. */
export async function retireBlock(
  context: StepContext,
  retirement: Retirement,
  settings: AllocatorSettings,
): Promise<void> {
  const namespace = await context.kube.get(NAMESPACE, { name: retirement.name });
  if (isSameValue("uidRange", readAllocation(namespace).uidRange, retirement.values.uidRange)) return;
  await (await getAllocator(context)).retire(retirement, settings);
}
