interface Entry<Item> {
  item?: Item;
  resolve(): void;
  reject(error: unknown): void;
}

/** Enough to keep the writes far below the number of namespaces, and few enough to hold nobody up. */
const FULL_BATCH = 16;
const LARGEST_BATCH = 100;
const QUIET_MS = 150;

/**
 * Gathers the items of tasks that run side by side, and hands them over together, one batch at a time. It waits for
 * no more tasks than it has seen at once, so that a lone task is never delayed.
 */
export class Batcher<Item> {
  private readonly queue: Entry<Item>[] = [];
  /** How many queued items have a task waiting for them. */
  private awaited = 0;
  private running = 0;
  private mostAtOnce = 0;
  private busy = false;
  private timer?: NodeJS.Timeout;

  constructor(private readonly handle: (items: Item[]) => Promise<void>) {}

  /** Begins a task. Each must end with `leave`. */
  enter(): void {
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.running);
  }

  /** Resolves once the item has been handled. */
  submit(item: Item): Promise<void> {
    this.awaited++;
    return this.enqueue(item);
  }

  /** Ends a task. Its last item travels with the next batch, for which only the last task to leave waits. */
  async leave(item?: Item): Promise<void> {
    const isLast = --this.running === 0;
    if (item === undefined && (!isLast || (this.queue.length === 0 && !this.busy))) return;
    const handled = this.enqueue(item);
    if (isLast) await handled;
    else handled.catch(() => undefined);
  }

  private enqueue(item: Item | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      this.queue.push({ item, resolve, reject });
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.busy || this.queue.length === 0) return;
    const isDue = this.running === 0 || this.awaited >= Math.min(FULL_BATCH, this.mostAtOnce);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.flush(), isDue ? 0 : QUIET_MS);
  }

  private async flush(): Promise<void> {
    const batch = this.queue.splice(0, LARGEST_BATCH);
    this.busy = true;
    if (this.queue.length === 0) this.awaited = 0;
    try {
      const items = batch.flatMap(({ item }) => (item === undefined ? [] : [item]));
      if (items.length > 0) await this.handle(items);
      for (const entry of batch) entry.resolve();
    } catch (error) {
      for (const entry of batch) entry.reject(error);
    }
    this.busy = false;
    this.schedule();
  }
}
