import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../common/errors";
import { sameJson } from "../../common/json";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus, ignoring } from "../../clients/kubernetes/errors";
import { MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { Census, hasOperator } from "./census";
import { parentOf } from "./hierarchy";
import { type LiveQueue, QUEUE, type Status } from "./schema";
import { POD_GROUP, type PodGroup, statusOf, sumUsage } from "./status";

/** How long one list of all queues serves a run. A write that relies on a stale one fails its precondition. */
const CENSUS_LIFETIME_MS = 20_000;
/** The pause between two writes of a parent, in which more children gather for the next. */
const GATHERING_MS = 75;

/** Only the status of a queue in direct mode is ours to keep, and only until an operator writes it. */
export function isKeptByUs(queue: LiveQueue): boolean {
  return queue.metadata.annotations?.[MODE_ANNOTATION] === "direct" && !hasOperator(queue);
}

/**
 * Stands in for the queue controller during one run on one cluster. It lists the queues once and follows its own
 * changes, and children that change together share one write of their parent, so the cost of a queue does not grow
 * with their number.
 */
export class Ledger {
  private census?: Promise<Census>;
  private takenAt = 0;
  /** This run's changes since the latest list was asked for, which that list may have missed. */
  private readonly recent = new Map<string, LiveQueue | undefined>();
  /** The UID of each queue that this run deletes, by name. */
  private readonly leaving = new Map<string, string>();
  private readonly refreshed = new Set<string>();
  private readonly writing = new Map<string, Promise<unknown>>();
  private readonly nextWriteAt = new Map<string, number>();
  private readonly waiting = new Map<string, Promise<boolean>>();

  constructor(
    private readonly kube: Kube,
    private readonly warn: (message: string) => void,
  ) {}

  current(): Promise<Census> {
    return this.census && performance.now() - this.takenAt < CENSUS_LIFETIME_MS ? this.census : this.retake();
  }

  /** The children that this run does not delete. The answer is "some" only if a new list says so too. */
  async childrenStaying({ metadata: { name }, status }: LiveQueue): Promise<LiveQueue[]> {
    const staying = (census: Census): LiveQueue[] =>
      census.childrenOf(name).filter(({ metadata }) => this.leaving.get(metadata.name) !== metadata.uid);
    const suspected =
      status?.childQueues?.some((child) => !this.leaving.has(child)) || staying(await this.current()).length > 0;
    return suspected ? staying(await this.retake()) : [];
  }

  noteLeaving({ metadata }: LiveQueue): void {
    this.leaving.set(metadata.name, metadata.uid);
  }

  /** Brings the status of a queue that was just applied up to date, and that of every queue that it bears on. */
  async settle(queue: LiveQueue): Promise<Status | undefined> {
    const { name } = queue.metadata;
    const census = await this.current();
    const parent = parentOf(queue);
    const othersWereHere = !sameJson(queue.status, census.get(name)?.status) || (parent && !census.get(parent));
    await (othersWereHere ? this.retake() : this.record(name, queue));
    await this.refreshBelow(name);
    await this.write(name, true);
    await this.settleUpFrom(parent);
    return (await this.current()).get(name)?.status;
  }

  /** Forgets a queue that is gone. Any children are orphans now. */
  async settleWithout(name: string): Promise<void> {
    await this.record(name, undefined);
    for (const orphan of (await this.current()).childrenOf(name)) await this.write(orphan.metadata.name);
  }

  /** Goes up from a queue whose children have changed, for as long as the sums change. */
  async settleUpFrom(parent: string | undefined): Promise<void> {
    const seen = new Set<string>();
    for (let name = parent; name !== undefined && !seen.has(name);) {
      seen.add(name);
      name = (await this.write(name)) ? parentOf((await this.current()).get(name)) : undefined;
    }
  }

  /** Work starts and ends with no change to a queue, so a sum is right only if those below are brought up to date. */
  private async refreshBelow(top: string): Promise<void> {
    const census = await this.current();
    const below = new Set([top]);
    for (const name of below) {
      if (name !== top && this.refreshed.has(name)) continue;
      this.refreshed.add(name);
      for (const child of census.childrenOf(name)) below.add(child.metadata.name);
    }
    for (const name of [...below].slice(1).reverse()) await this.write(name);
  }

  /** One write of a queue at a time, and all who ask meanwhile share the next. Says whether its sums changed. */
  private write(name: string, own: boolean = false): Promise<boolean> {
    const shared = this.waiting.get(name);
    if (shared && !own) return shared;
    const turn = (this.writing.get(name) ?? Promise.resolve()).then(async () => {
      const pause = (this.nextWriteAt.get(name) ?? 0) - performance.now();
      if (pause > 0) await sleep(pause);
      this.waiting.delete(name);
      return retryOnConflict(() => this.compareAndSwap(name, own));
    });
    this.waiting.set(name, turn);
    this.writing.set(name, Promise.allSettled([turn]));
    return turn;
  }

  private async compareAndSwap(name: string, own: boolean): Promise<boolean> {
    const taking = this.current();
    const census = await taking;
    const queue = census.get(name);
    if (!queue || !(own || isKeptByUs(queue))) return false;
    const podGroups = await census.podGroupsOf(name);
    const parentExists = census.get(parentOf(queue)) !== undefined;
    const status = statusOf(queue, { parentExists, children: census.childrenOf(name), podGroups });
    if (sameJson(status, queue.status)) return false;

    const changed = { ...queue, metadata: { ...queue.metadata, managedFields: undefined }, status };
    try {
      await this.record(name, await this.kube.replace(QUEUE, changed, { subresource: "status" }).catch(ignoring(404)));
    } catch (error) {
      if (hasStatus(error, 409) && this.census === taking) this.census = undefined;
      throw error;
    }
    if (!own) this.nextWriteAt.set(name, performance.now() + GATHERING_MS);
    return !sameJson(sumUsage([status]), sumUsage([queue.status]));
  }

  private async record(name: string, queue: LiveQueue | undefined): Promise<void> {
    this.recent.set(name, queue);
    (await this.current()).set(name, queue);
  }

  private retake(): Promise<Census> {
    this.takenAt = performance.now();
    this.recent.clear();
    const taking = this.kube.list<LiveQueue>(QUEUE).then((queues) => {
      const census = new Census(queues, () => this.listPodGroups());
      for (const [name, queue] of this.recent) census.set(name, queue);
      return census;
    });
    taking.catch(() => {
      if (this.census === taking) this.census = undefined;
    });
    return (this.census = taking);
  }

  private listPodGroups(): Promise<PodGroup[]> {
    return this.kube.list<PodGroup>(POD_GROUP).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      this.warn(`The status leaves out running work, since PodGroups cannot be listed. ${messageOf(error)}`);
      return [];
    });
  }
}
