import type { Kube } from "../../clients/kubernetes/client";
import { POD_GROUP } from "../../clients/kubernetes/kai";
import { parseQuantity } from "../../clients/kubernetes/quantity";
import { groupBy } from "../../common/group";
import { Cache, cacheKey } from "../../framework/cache";
import { type Amounts, amountsOf, exceeds, perResource } from "./amounts";
import { nameOf } from "./hierarchy";
import type { LiveQueue } from "./schema";
import { hasOperator, QueueSnapshot } from "./snapshot";
import { type PodGroup, sumUsage, type Usage } from "./status";

type PodGroupsByQueue = ReadonlyMap<string | undefined, PodGroup[]>;

export interface OwnUsage {
  allocated: Amounts;
  requested: Amounts;
  /** Asked for with the annotation `gpu-memory`. It is never in `requested`, and in `allocated` once the pod runs. */
  gpuMemoryMiB: number;
}

const GPU_MEMORY = "run.ai/gpu.memory";
const POD_GROUPS = cacheKey<PodGroupsByQueue>("PodGroups by queue");

/**
 * Tells what the queues of a snapshot use now. An operator's status is believed. One that this package wrote is only as
 * new as the last change, so the PodGroups are summed instead. They are listed once, and only if that is needed.
 */
export class UsageReader {
  private readonly cache = new Cache();

  constructor(
    readonly snapshot: QueueSnapshot,
    private readonly listPodGroups: () => Promise<PodGroup[]>,
    private readonly trustsStatus: (queue: LiveQueue) => boolean = hasOperator,
  ) {}

  static async ofCluster(kube: Kube): Promise<UsageReader> {
    return new UsageReader(await QueueSnapshot.take(kube), () => kube.list<PodGroup>(POD_GROUP));
  }

  podGroupsByQueue(): Promise<PodGroupsByQueue> {
    return this.cache.get(POD_GROUPS, async () => groupBy(await this.listPodGroups(), ({ spec }) => spec?.queue));
  }

  async podGroupsOf(name: string): Promise<PodGroup[]> {
    return (await this.podGroupsByQueue()).get(name) ?? [];
  }

  /** Of a queue and its descendants. */
  async usageOf(top: LiveQueue): Promise<Usage> {
    const parts: (Usage | undefined)[] = [];
    const subtree = new Set([top]);
    for (const queue of subtree) {
      if (this.trustsStatus(queue)) {
        parts.push(queue.status);
        continue;
      }
      for (const group of await this.podGroupsOf(nameOf(queue))) parts.push(group.status?.resourcesStatus);
      for (const child of this.snapshot.childrenOf(nameOf(queue))) subtree.add(child);
    }
    return sumUsage(parts);
  }

  /** Of the queue's own pods, without its children's. */
  async ownUsageOf(queue: LiveQueue): Promise<OwnUsage> {
    if (!this.trustsStatus(queue)) {
      const groups = await this.podGroupsOf(nameOf(queue));
      return subtractUsage(sumUsage(groups.map((group) => group.status?.resourcesStatus)), {});
    }
    const children = this.snapshot.childrenOf(nameOf(queue));
    return subtractUsage(queue.status ?? {}, sumUsage(children.map((child) => child.status)));
  }
}

function subtractUsage(whole: Usage, part: Usage): OwnUsage {
  const rest = (read: (usage: Usage) => number): number =>
    exceeds(read(whole), read(part)) ? read(whole) - read(part) : 0;
  return {
    allocated: perResource((resource) => rest(({ allocated }) => amountsOf(allocated)[resource])),
    requested: perResource((resource) => rest(({ requested }) => amountsOf(requested)[resource])),
    gpuMemoryMiB: rest(({ requested }) => parseQuantity(requested?.[GPU_MEMORY] ?? 0) ?? 0),
  };
}
