import { type Finding, refusal, type Rule, warning } from "../lifecycle/definition";
import { exceeds, formatAmount, type Resource, RESOURCES } from "./amounts";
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

export const rules: Rule<QueueShape>[] = [
  nameFitsLabel,
  notItsOwnParent,
  ...RESOURCES.map(limitCoversQuota),
  gpuQuotaIsUsable,
];
