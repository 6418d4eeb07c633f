import { type Finding, refusal, type Rule, type Surroundings, warning } from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { exceeds, formatAmount, type Resource, RESOURCES } from "./amounts";
import { checkDefaultQuotas, checkPastedManifest, findUnitMistakes } from "./defaults";
import { drawsOn, nodePoolMismatch, oversubscription, parentOf, totalQuota } from "./hierarchy";
import type { Args, QueueShape } from "./schema";

const LABEL_LENGTH = 63;

function* nameFitsLabel({ metadata: { name } }: Args): Iterable<Finding> {
  if (name.length <= LABEL_LENGTH) return;
  yield refusal(
    `metadata.name has ${name.length} characters, too long for the label by which a workload names its queue. ` +
      `Use at most ${LABEL_LENGTH}.`,
  );
}

function* notItsOwnParent({ metadata, spec }: Args): Iterable<Finding> {
  if (spec.parentQueue !== metadata.name) return;
  yield refusal(
    `spec.parentQueue is "${metadata.name}", but a queue cannot be its own parent. Name another queue, or leave it out.`,
  );
}

function limitCoversQuota(resource: Resource): Rule<QueueShape> {
  return function* ({ spec }) {
    const { quota, limit } = spec.resources[resource];
    if (!exceeds(quota, limit)) return;
    yield refusal(
      `spec.resources.${resource}.limit is ${formatAmount(resource, limit)}, below its quota of ` +
        `${formatAmount(resource, quota)}. Raise the limit, or use -1 for no limit.`,
    );
  };
}

function* gpuQuotaIsUsable({ spec: { resources } }: Args): Iterable<Finding> {
  const lacking = (["cpu", "memory"] as const).filter((resource) => resources[resource].quota === 0);
  if (resources.gpu.quota === 0 || lacking.length === 0) return;
  yield warning(
    `spec.resources.gpu.quota is ${formatAmount("gpu", resources.gpu.quota)}, but there is no ${lacking.join(" or ")} ` +
      `quota, so the scheduler refuses non-preemptible jobs that request any. ` +
      `Set ${lacking.map((resource) => `spec.resources.${resource}.quota`).join(" and ")}.`,
  );
}

function letsPodsThrough(resource: "cpu" | "memory"): Rule<QueueShape> {
  return function* ({ spec }) {
    const { quota, limit } = spec.resources[resource];
    if (limit !== 0 || quota !== 0) return;
    yield warning(
      `spec.resources.${resource}.limit is 0, which blocks every pod that requests any, here and in all queues ` +
        "below. Use -1 for no limit.",
    );
  };
}

function* numbersHaveLikelyUnits(_: Args, { given }: Surroundings): Iterable<Finding> {
  for (const { message } of findUnitMistakes(given)) yield refusal(message);
}

function declaredParent(args: Args, { program }: Surroundings): Args | undefined {
  const name = parentOf(args);
  return name === undefined ? undefined : program.find<Args>("Queue", { name });
}

/** A child that is checked before its parent is noticed by the parent's live rule instead. */
function* followsRenamedParent(args: Args, surroundings: Surroundings): Iterable<Finding> {
  const name = parentOf(args);
  if (name === undefined || declaredParent(args, surroundings)) return;
  const parent = surroundings.program.findReplaced<Args>("Queue", { name });
  if (!parent || parent.onDelete === "release") return;
  yield refusal(
    `spec.parentQueue is "${name}", which this program renames to "${parent.metadata.name}", so this queue would ` +
      "be an orphan. Use the new name.",
  );
}

function* sharesParentsNodePool(args: Args, surroundings: Surroundings): Iterable<Finding> {
  const parent = declaredParent(args, surroundings);
  const mismatch = parent && nodePoolMismatch(args, parent);
  if (mismatch) yield refusal(mismatch);
}

function* defaultQuotasFitParent(args: Args, surroundings: Surroundings): Iterable<Finding> {
  const parent = declaredParent(args, surroundings);
  if (parent) yield* checkDefaultQuotas(args, surroundings.given, parent);
}

/** Of many children, the one that takes their sum past the parent's quota says so. */
function* fitsParentsQuota(args: Args, surroundings: Surroundings): Iterable<Finding> {
  const parent = declaredParent(args, surroundings);
  const atStake = parent ? RESOURCES.filter((resource) => ifKnown(() => drawsOn(args, parent, resource))) : [];
  if (!parent || atStake.length === 0) return;
  const siblings = surroundings.program
    .all<Args>("Queue")
    .filter((other) => ifKnown(() => parentOf(other)) === parentOf(args));
  for (const resource of atStake) {
    const elders = siblings.filter((sibling) => ifKnown(() => drawsOn(sibling, parent, resource)));
    if (exceeds(totalQuota(elders, resource), parent.spec.resources[resource].quota)) continue;
    const excess = oversubscription(parent, [...elders, args], resource);
    if (excess) yield warning(excess);
  }
}

export const rules: Rule<QueueShape>[] = [
  nameFitsLabel,
  notItsOwnParent,
  ...RESOURCES.map(limitCoversQuota),
  followsRenamedParent,
  sharesParentsNodePool,
  gpuQuotaIsUsable,
  letsPodsThrough("cpu"),
  letsPodsThrough("memory"),
  numbersHaveLikelyUnits,
  (_, { given }) => checkPastedManifest(given),
  defaultQuotasFitParent,
  fitsParentsQuota,
];
