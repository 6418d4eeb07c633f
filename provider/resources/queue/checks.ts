// The checks that need no cluster: of one queue, and against the other queues of the program.
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import { type Check, checkDirectModeHasCluster, type CheckInput } from "../../framework/resource-type";
import { ifKnown } from "../../framework/unknown";
import { exceeds, formatAmount, type ResourceName, RESOURCES } from "./amounts";
import { checkDefaultQuotas, checkPastedManifest, findUnitMistakes } from "./defaults";
import {
  allowancePath,
  checkChildQuotas,
  checkSameNodePool,
  drawsOnParent,
  NAME_PATH,
  nameOf,
  PARENT_PATH,
  parentOf,
} from "./hierarchy";
import { addQuota, declaredQueues } from "./queue-index";
import type { Args, QueueTypes } from "./schema";

const MAX_LABEL_LENGTH = 63;

function* checkNameFitsLabel({ metadata: { name } }: Args): Iterable<Diagnostic> {
  if (name.length <= MAX_LABEL_LENGTH) return;
  yield error(
    NAME_PATH,
    `metadata.name has ${name.length} characters, too long for the label by which a workload names its queue. ` +
      `Use at most ${MAX_LABEL_LENGTH}.`,
  );
}

function* checkNotOwnParent({ metadata, spec }: Args): Iterable<Diagnostic> {
  if (spec.parentQueue !== metadata.name) return;
  yield error(
    PARENT_PATH,
    `spec.parentQueue is "${metadata.name}", but a queue cannot be its own parent. Name another queue, or leave it out.`,
  );
}

function checkLimitCoversQuota(resource: ResourceName): Check<QueueTypes> {
  return function* ({ spec }) {
    const { quota, limit } = spec.resources[resource];
    if (!exceeds(quota, limit)) return;
    yield error(
      allowancePath(resource, "limit"),
      `spec.resources.${resource}.limit is ${formatAmount(resource, limit)}, below its quota of ` +
        `${formatAmount(resource, quota)}. Raise the limit, or use -1 for no limit.`,
    );
  };
}

function* checkGpuQuotaIsUsable({ spec: { resources } }: Args): Iterable<Diagnostic> {
  const lacking = (["cpu", "memory"] as const).filter((resource) => resources[resource].quota === 0);
  if (resources.gpu.quota === 0 || lacking.length === 0) return;
  yield warning(
    allowancePath("gpu", "quota"),
    `spec.resources.gpu.quota is ${formatAmount("gpu", resources.gpu.quota)}, but there is no ${lacking.join(" or ")} ` +
      `quota, so the scheduler refuses non-preemptible jobs that request any. ` +
      `Set ${lacking.map((resource) => `spec.resources.${resource}.quota`).join(" and ")}.`,
  );
}

function checkLimitAdmitsPods(resource: "cpu" | "memory"): Check<QueueTypes> {
  return function* ({ spec }) {
    const { quota, limit } = spec.resources[resource];
    if (limit !== 0 || quota !== 0) return;
    yield warning(
      allowancePath(resource, "limit"),
      `spec.resources.${resource}.limit is 0, which blocks every pod that requests any, here and in all queues ` +
        "below. Use -1 for no limit.",
    );
  };
}

/** KAI counts a pod's fraction in hundredths and adds them as floats, so 0.1 and 0.2 come to more than 0.3. */
function checkGpuFractionHasMargin(key: "quota" | "limit"): Check<QueueTypes> {
  return function* ({ spec }) {
    const value = spec.resources.gpu[key];
    const hundredths = Number((value * 100).toFixed(6));
    if (!Number.isInteger(hundredths) || hundredths % 100 === 0) return;
    yield warning(
      allowancePath("gpu", key),
      `spec.resources.gpu.${key} is ${formatAmount("gpu", value)}. The scheduler adds fractions inexactly, so it may ` +
        `refuse ${key === "quota" ? "non-preemptible " : ""}jobs that come to exactly that. ` +
        `Write ${formatAmount("gpu", value + 0.001)}, or a whole number.`,
    );
  };
}

function* checkUnits(_: Args, { given }: CheckInput): Iterable<Diagnostic> {
  for (const { path, message } of findUnitMistakes(given)) yield error(path, message);
}

function findDeclaredParent(args: Args, { program }: CheckInput): Args | undefined {
  const name = parentOf(args);
  return name === undefined ? undefined : program.find<Args>("Queue", { name });
}

/** If the child is checked before its parent, the parent's plan finds this instead. */
function* checkParentNotRenamed(args: Args, input: CheckInput): Iterable<Diagnostic> {
  const name = parentOf(args);
  if (name === undefined || findDeclaredParent(args, input)) return;
  const parent = input.program.findReplaced<Args>("Queue", { name });
  if (!parent || parent.onDelete === "release") return;
  yield error(
    PARENT_PATH,
    `spec.parentQueue is "${name}", which this program renames to "${nameOf(parent)}", so this queue would ` +
      "be an orphan. Use the new name.",
  );
}

function checkParentNodePool(args: Args, input: CheckInput): Iterable<Diagnostic> {
  const parent = findDeclaredParent(args, input);
  return parent ? checkSameNodePool(args, parent) : [];
}

function checkDefaultQuotasFitParent(args: Args, input: CheckInput): Iterable<Diagnostic> {
  const parent = findDeclaredParent(args, input);
  return parent ? checkDefaultQuotas(args, input.given, parent) : [];
}

/** Of many children, only the one that takes their sum past the parent's quota says so. */
function* checkQuotasFitParent(args: Args, input: CheckInput): Iterable<Diagnostic> {
  const parent = findDeclaredParent(args, input);
  if (!parent) return;
  for (const resource of RESOURCES.filter((resource) => ifKnown(() => drawsOnParent(args, parent, resource)))) {
    const siblings = declaredQueues(input.program).sumChildQuotas(nameOf(parent), resource, nameOf(args));
    if (exceeds(siblings.sum, parent.spec.resources[resource].quota)) continue;
    yield* checkChildQuotas(parent, addQuota(siblings, args, resource), resource);
  }
}

export const checks: Check<QueueTypes>[] = [
  checkDirectModeHasCluster,
  checkNameFitsLabel,
  checkNotOwnParent,
  ...RESOURCES.map(checkLimitCoversQuota),
  checkParentNotRenamed,
  checkParentNodePool,
  checkGpuQuotaIsUsable,
  checkGpuFractionHasMargin("quota"),
  checkGpuFractionHasMargin("limit"),
  checkLimitAdmitsPods("cpu"),
  checkLimitAdmitsPods("memory"),
  checkUnits,
  (_, { given }) => checkPastedManifest(given),
  checkDefaultQuotasFitParent,
  checkQuotasFitParent,
];
