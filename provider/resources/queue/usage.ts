import type { Kube } from "../../clients/kubernetes/client";
import { Cache, cacheKey } from "../../framework/cache";
import { type Amounts, amountsOf, exceeds, perResource } from "./amounts";
import { nameOf } from "./hierarchy";
import type { LiveQueue } from "./schema";
import { hasOperator, QueueSnapshot } from "./snapshot";
import { POD_GROUP, type PodGroup, sumUsage, type Usage } from "./status";

type PodGroupsByQueue = ReadonlyMap<string | undefined, PodGroup[]>;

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
    return this.cache.get(POD_GROUPS, async () => {
      const byQueue = new Map<string | undefined, PodGroup[]>();
      for (const group of await this.listPodGroups()) {
        const others = byQueue.get(group.spec?.queue) ?? [];
        byQueue.set(group.spec?.queue, others);
        others.push(group);
      }
      return byQueue;
    });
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
  async ownUsageOf(queue: LiveQueue, field: keyof Usage): Promise<Amounts> {
    if (!this.trustsStatus(queue)) {
      const groups = await this.podGroupsOf(nameOf(queue));
      return amountsOf(sumUsage(groups.map((group) => group.status?.resourcesStatus))[field]);
    }
    const whole = amountsOf(queue.status?.[field]);
    const below = amountsOf(sumUsage(this.snapshot.childrenOf(nameOf(queue)).map((child) => child.status))[field]);
    return perResource((resource) =>
      exceeds(whole[resource], below[resource]) ? whole[resource] - below[resource] : 0,
    );
  }
}
