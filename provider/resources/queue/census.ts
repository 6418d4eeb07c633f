import type { Kube } from "../../clients/kubernetes/connect";
import { FIELD_MANAGER, ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import { type Amounts, amountsOf, exceeds, perResource } from "./amounts";
import { parentOf } from "./hierarchy";
import { type LiveQueue, QUEUE } from "./schema";
import { POD_GROUP, type PodGroup, sumUsage, type Usage } from "./status";

/** Whether someone else writes the queue's status, which is then the truth about it. */
export function hasOperator({ metadata }: LiveQueue): boolean {
  const writers = metadata.managedFields ?? [];
  return writers.some(({ manager, subresource }) => subresource === "status" && manager !== FIELD_MANAGER);
}

/** Whether the queue belongs to the stack of the resource with this URN, which has written one of these ids, or none. */
export function sharesStack(queue: LiveQueue, urn: string, stackIds: readonly (string | undefined)[]): boolean {
  const stackOf = (owner: string): string => owner.split("::", 2).join("::");
  return stackOf(ownerOf(queue) ?? "") === stackOf(urn) && stackIds.includes(stackIdOf(queue));
}

/** A cluster's queues at one moment, by name and by parent, with the work in them. */
export class Census {
  private readonly byName = new Map<string, LiveQueue>();
  private readonly byParent = new Map<string | undefined, Map<string, LiveQueue>>();
  private work?: Promise<Map<string | undefined, PodGroup[]>>;

  /** PodGroups are listed only if someone asks about them. `isReported` says whose status to believe instead. */
  constructor(
    queues: Iterable<LiveQueue>,
    private readonly listPodGroups: () => Promise<PodGroup[]>,
    private readonly isReported: (queue: LiveQueue) => boolean = hasOperator,
  ) {
    for (const queue of queues) this.set(queue.metadata.name, queue);
  }

  static async take(kube: Kube): Promise<Census> {
    return new Census(await kube.list<LiveQueue>(QUEUE), () => kube.list<PodGroup>(POD_GROUP));
  }

  all(): LiveQueue[] {
    return [...this.byName.values()];
  }

  get(name: string | undefined): LiveQueue | undefined {
    return name === undefined ? undefined : this.byName.get(name);
  }

  childrenOf(name: string): LiveQueue[] {
    return [...(this.byParent.get(name)?.values() ?? [])];
  }

  /** The name of a queue, and those of all below it. */
  subtreeOf(top: string): string[] {
    const names = new Set([top]);
    for (const name of names) for (const child of this.childrenOf(name)) names.add(child.metadata.name);
    return [...names];
  }

  /** `undefined` says that the queue is gone. */
  set(name: string, queue: LiveQueue | undefined): void {
    this.byParent.get(parentOf(this.get(name)))?.delete(name);
    this.byName.delete(name);
    if (!queue) return;
    const siblings = this.byParent.get(parentOf(queue)) ?? new Map<string, LiveQueue>();
    this.byParent.set(parentOf(queue), siblings.set(name, queue));
    this.byName.set(name, queue);
  }

  async podGroupsOf(name: string): Promise<PodGroup[]> {
    return (await this.podGroupsByQueue()).get(name) ?? [];
  }

  podGroupsByQueue(): Promise<ReadonlyMap<string | undefined, PodGroup[]>> {
    return (this.work ??= this.listPodGroups().then((groups) => {
      const byQueue = new Map<string | undefined, PodGroup[]>();
      for (const group of groups) {
        const others = byQueue.get(group.spec?.queue) ?? [];
        byQueue.set(group.spec?.queue, others);
        others.push(group);
      }
      return byQueue;
    }));
  }

  /** What a queue and its descendants use now. A status that we keep is only as new as the last change. */
  async usageOf(top: LiveQueue): Promise<Usage> {
    const parts: (Usage | undefined)[] = [];
    const subtree = new Set([top]);
    for (const queue of subtree) {
      if (this.isReported(queue)) {
        parts.push(queue.status);
        continue;
      }
      for (const group of await this.podGroupsOf(queue.metadata.name)) parts.push(group.status?.resourcesStatus);
      for (const child of this.childrenOf(queue.metadata.name)) subtree.add(child);
    }
    return sumUsage(parts);
  }

  /** What the queue's own work holds or asks for now, without its children's. */
  async ownUsageOf(queue: LiveQueue, list: keyof Usage): Promise<Amounts> {
    const { name } = queue.metadata;
    if (!this.isReported(queue)) {
      const groups = await this.podGroupsOf(name);
      return amountsOf(sumUsage(groups.map((group) => group.status?.resourcesStatus))[list]);
    }
    const whole = amountsOf(queue.status?.[list]);
    const below = amountsOf(sumUsage(this.childrenOf(name).map((child) => child.status))[list]);
    return perResource((resource) =>
      exceeds(whole[resource], below[resource]) ? whole[resource] - below[resource] : 0,
    );
  }
}
