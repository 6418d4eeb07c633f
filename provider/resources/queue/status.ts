import { isEmpty } from "../../common/json";
import { type Condition, withTransitionTimes } from "../../clients/kubernetes/conditions";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { sumResourceLists } from "../../clients/kubernetes/quantity";
import { amountsOf, exceeds, formatAmount, RESOURCES } from "./amounts";
import { allowanceOf, parentOf, type QueueLike } from "./hierarchy";
import type { Status } from "./schema";

const USAGE_FIELDS = ["allocated", "allocatedNonPreemptible", "requested"] as const;
export type Usage = Pick<Status, (typeof USAGE_FIELDS)[number]>;
export type PodGroup = LiveObject<{ queue?: string }, { resourcesStatus?: Usage }>;
type QueueWithStatus = QueueLike & { status?: Status };

export function sumUsage(parts: readonly (Usage | undefined)[]): Usage {
  const sums = USAGE_FIELDS.map((list) => [list, sumResourceLists(parts.map((part) => part?.[list]))] as const);
  return Object.fromEntries(sums.filter(([, sum]) => !isEmpty(sum)));
}

function orphanCondition(queue: QueueLike, parentExists: boolean): Condition {
  const parent = parentOf(queue);
  return parent === undefined || parentExists
    ? { type: "Orphan", status: "False" }
    : { type: "Orphan", status: "True", reason: "ParentNotFound", message: `The parent "${parent}" does not exist.` };
}

function overQuotaCondition(queue: QueueLike, usage: Usage): Condition {
  const allocated = amountsOf(usage.allocated);
  const excesses = RESOURCES.flatMap((resource) => {
    const [held, quota] = [allocated[resource], allowanceOf(queue, resource, "quota")];
    return exceeds(held, quota)
      ? [`${resource}: ${formatAmount(resource, held)} allocated, quota ${formatAmount(resource, quota)}`]
      : [];
  });
  return excesses.length === 0
    ? { type: "OverQuota", status: "False" }
    : { type: "OverQuota", status: "True", reason: "AllocatedAboveQuota", message: excesses.join("; ") };
}

export interface StatusInput {
  parentExists: boolean;
  children: readonly QueueWithStatus[];
  podGroups: readonly PodGroup[];
}

/** What a queue controller would write, with the two conditions that KAI declares and never sets. */
export function statusOf(queue: QueueWithStatus, { parentExists, children, podGroups }: StatusInput): Status {
  const usage = sumUsage([
    ...children.map((child) => child.status),
    ...podGroups.map((group) => group.status?.resourcesStatus),
  ]);
  return {
    ...(children.length > 0 && { childQueues: children.map((child) => child.metadata.name).sort() }),
    ...usage,
    conditions: withTransitionTimes(
      [orphanCondition(queue, parentExists), overQuotaCondition(queue, usage)],
      queue.status?.conditions,
    ),
  };
}

/** The `status` output of an idle leaf. Its object needs none, as under KAI, which saves a write for most queues. */
export const IDLE_STATUS: Status = { conditions: ["Orphan", "OverQuota"].map((type) => ({ type, status: "False" })) };

export function isIdle({ conditions = [], ...rest }: Status): boolean {
  return isEmpty(rest) && conditions.every(({ status }) => status === "False");
}
