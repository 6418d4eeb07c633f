import { setTimeout as sleep } from "node:timers/promises";
import type { Kube } from "../../clients/kubernetes/client";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { hasStatus, ignoring } from "../../clients/kubernetes/errors";
import { POD_GROUP, QUEUE } from "../../clients/kubernetes/kai";
import { Coalescer } from "../../common/coalesce";
import { sameJson } from "../../common/json";
import { cacheKey } from "../../framework/cache";
import type { ReadContext } from "../../framework/hooks";
import { nameOf, parentOf } from "./hierarchy";
import type { LiveQueue, Status } from "./schema";
import { hasDirectStatus, QueueSnapshot } from "./snapshot";
import { IDLE_STATUS, isIdle, type PodGroup, statusOf, sumUsage } from "./status";
import { UsageReader } from "./usage";

/** How long one list of all queues is used. A write that relies on a stale one fails its precondition. */
const LIST_LIFETIME_MS = 20_000;
/** The time between two writes of a parent, by how many children shared the first. Each write lists all children. */
const PARENT_WRITE_INTERVAL_MS = { perChild: 25, most: 500 };

const WRITER = cacheKey<QueueStatusWriter>("queue status writer");

export function statusWriterOf({ cache, kube, log }: ReadContext<unknown>): Promise<QueueStatusWriter> {
  return cache.get(WRITER, () => new QueueStatusWriter(kube, (message) => log.warn(message)));
}

export function removeConditions(kube: Kube, queue: LiveQueue): Promise<LiveQueue | undefined> {
  return kube.patchLatest(QUEUE, queue, () => ({ status: { conditions: null } }), { subresource: "status" });
}

/**
 * Does the work of KAI's queue controller for one run on one cluster. It lists the queues once and follows its own
 * changes, and children that change together share one write of their parent, so the cost of a queue does not grow
 * with their number.
 */
export class QueueStatusWriter {
  private listing?: Promise<UsageReader>;
  private listedAt = 0;
  /** This run's changes since the latest list was asked for, which that list may have missed. `undefined` is a delete. */
  private readonly recent = new Map<string, LiveQueue | undefined>();
  /** The UID of each queue that this run deletes, by name. */
  private readonly deleting = new Map<string, string>();
  /** The queues whose descendants this run has brought up to date. */
  private readonly visited = new Set<string>();
  private readonly writes = new Coalescer<boolean>();
  private readonly nextWriteAt = new Map<string, number>();
  /** For each parent whose next write has not begun, the number of children that share it. */
  private readonly sharing = new Map<string, number>();

  constructor(
    private readonly kube: Kube,
    private readonly warn: (message: string) => void,
  ) {}

  /** The cluster's queues, with this run's changes. */
  async snapshot(): Promise<QueueSnapshot> {
    return (await this.list()).snapshot;
  }

  /** The children that this run does not delete. Any that the snapshot or the status names are confirmed by a new list. */
  async findRemainingChildren(queue: LiveQueue): Promise<LiveQueue[]> {
    const remainingIn = ({ snapshot }: UsageReader): LiveQueue[] =>
      snapshot.childrenOf(nameOf(queue)).filter(({ metadata }) => this.deleting.get(metadata.name) !== metadata.uid);
    const isNamedInStatus = queue.status?.childQueues?.some((child) => !this.deleting.has(child));
    return isNamedInStatus || remainingIn(await this.list()).length > 0 ? remainingIn(await this.listAgain()) : [];
  }

  noteDeleting({ metadata }: LiveQueue): void {
    this.deleting.set(metadata.name, metadata.uid);
  }

  /** Updates the status of a queue that was just written, and those below and above it. Returns its own. */
  async updateAfterWrite(queue: LiveQueue): Promise<Status> {
    const [name, parent] = [nameOf(queue), parentOf(queue)];
    const snapshot = await this.snapshot();
    const isStale = !sameJson(queue.status, snapshot.get(name)?.status) || (parent && !snapshot.get(parent));
    await (isStale ? this.listAgain() : this.record(name, queue));
    await this.updateDescendants(name);
    await this.write(name);
    await this.updateUpFrom(parent);
    return (await this.snapshot()).get(name)?.status ?? IDLE_STATUS;
  }

  /** Marks the children of a deleted queue as orphans, and takes it out of the status of each parent that it had. */
  async updateAfterDelete(name: string, parents: readonly string[]): Promise<void> {
    const listedParent = parentOf((await this.snapshot()).get(name));
    await this.record(name, undefined);
    for (const orphan of (await this.snapshot()).childrenOf(name)) await this.write(nameOf(orphan));
    for (const parent of new Set([listedParent, ...parents])) await this.updateUpFrom(parent);
  }

  /** Goes up from a queue whose children have changed, for as long as the sums change. */
  async updateUpFrom(parent: string | undefined): Promise<void> {
    const seen = new Set<string>();
    for (let name = parent; name !== undefined && !seen.has(name);) {
      seen.add(name);
      name = (await this.writeParent(name)) ? parentOf((await this.snapshot()).get(name)) : undefined;
    }
  }

  /** Jobs start and end with no change to a queue, so a sum is right only if those below it are updated first. */
  private async updateDescendants(top: string): Promise<void> {
    const snapshot = await this.snapshot();
    const below = new Set([top]);
    for (const name of below) {
      if (name !== top && this.visited.has(name)) continue;
      this.visited.add(name);
      for (const child of snapshot.childrenOf(name)) below.add(nameOf(child));
    }
    for (const name of [...below].slice(1).reverse()) await this.write(name);
  }

  /**
   * Only the first child waits for the next write, and goes on upwards for all. Its operation is pending until then, so
   * after a kill or a failure the next run makes up for the write.
   */
  private async writeParent(name: string): Promise<boolean> {
    const earlier = this.sharing.get(name) ?? 0;
    this.sharing.set(name, earlier + 1);
    if (earlier > 0) return false;
    const pause = (this.nextWriteAt.get(name) ?? 0) - performance.now();
    if (pause > 0) await sleep(pause);
    const { perChild, most } = PARENT_WRITE_INTERVAL_MS;
    this.nextWriteAt.set(name, performance.now() + Math.min(perChild * (this.sharing.get(name) ?? 1), most));
    this.sharing.delete(name);
    return this.write(name);
  }

  /** Writes a queue's status unless it is right, or not this package's to write. Says whether its sums changed. */
  private write(name: string): Promise<boolean> {
    return this.writes.coalesce(name, () => retryOnConflict(() => this.compareAndSwap(name)));
  }

  private async compareAndSwap(name: string): Promise<boolean> {
    const listing = this.list();
    const reader = await listing;
    const { snapshot } = reader;
    const queue = snapshot.get(name);
    if (!queue || !hasDirectStatus(queue)) return false;
    const podGroups = await reader.podGroupsOf(name);
    const parentExists = snapshot.get(parentOf(queue)) !== undefined;
    const status = statusOf(queue, { parentExists, children: snapshot.childrenOf(name), podGroups });
    if (queue.status ? sameJson(status, queue.status) : isIdle(status)) return false;

    const changed = { ...queue, metadata: { ...queue.metadata, managedFields: undefined }, status };
    try {
      await this.record(name, await this.kube.replace(QUEUE, changed, { subresource: "status" }).catch(ignoring(404)));
    } catch (error) {
      if (hasStatus(error, 409) && this.listing === listing) this.listing = undefined;
      throw error;
    }
    return !sameJson(sumUsage([status]), sumUsage([queue.status]));
  }

  private async record(name: string, queue: LiveQueue | undefined): Promise<void> {
    this.recent.set(name, queue);
    putInSnapshot(await this.snapshot(), name, queue);
  }

  private list(): Promise<UsageReader> {
    return this.listing && performance.now() - this.listedAt < LIST_LIFETIME_MS ? this.listing : this.listAgain();
  }

  private listAgain(): Promise<UsageReader> {
    this.listedAt = performance.now();
    this.recent.clear();
    const listing = QueueSnapshot.take(this.kube).then((snapshot) => {
      for (const [name, queue] of this.recent) putInSnapshot(snapshot, name, queue);
      return new UsageReader(snapshot, () => this.listPodGroups());
    });
    listing.catch(() => {
      if (this.listing === listing) this.listing = undefined;
    });
    return (this.listing = listing);
  }

  private listPodGroups(): Promise<PodGroup[]> {
    return this.kube.list<PodGroup>(POD_GROUP).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      this.warn(`The status leaves out running work, since PodGroups cannot be listed. ${error.message}`);
      return [];
    });
  }
}

function putInSnapshot(snapshot: QueueSnapshot, name: string, queue: LiveQueue | undefined): void {
  if (queue) snapshot.add(queue);
  else snapshot.delete(name);
}
