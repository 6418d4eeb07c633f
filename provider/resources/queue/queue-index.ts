// Queues by name and by parent. Each change keeps the children's quotas summed, so no check has to visit all siblings.
import type { Program, Summary } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { perResource, type ResourceName, RESOURCES, sumAmounts, UNLIMITED } from "./amounts";
import { allowanceOf, NAMES_SHOWN, nameOf, parentOf, type QueueLike, type QuotaTotal } from "./hierarchy";
import type { Args } from "./schema";

/** The quotas of one resource among the children of one parent. */
class RunningSum {
  private readonly quotas = new Map<string, number>();
  private finiteSum = 0;
  private unlimitedCount = 0;

  set(name: string, quota: number): void {
    this.count(this.quotas.get(name) ?? 0, -1);
    this.count(quota, 1);
    if (quota === 0) this.quotas.delete(name);
    else this.quotas.set(name, quota);
  }

  totalWithout(name: string): QuotaTotal {
    const own = this.quotas.get(name) ?? 0;
    const names: string[] = [];
    for (const other of this.quotas.keys()) {
      if (names.length === NAMES_SHOWN) break;
      if (other !== name) names.push(other);
    }
    const isUnlimited = this.unlimitedCount > (own === UNLIMITED ? 1 : 0);
    const sum = isUnlimited ? UNLIMITED : Math.max(0, this.finiteSum - Math.max(0, own));
    return { sum, count: this.quotas.size - (own === 0 ? 0 : 1), names };
  }

  private count(quota: number, sign: 1 | -1): void {
    if (quota === UNLIMITED) this.unlimitedCount += sign;
    else this.finiteSum += sign * quota;
  }
}

interface Siblings<Queue> {
  byName: Map<string, Queue>;
  quotas: Record<ResourceName, RunningSum>;
}

/** A parent that is not known yet counts as none, and such a quota as 0. */
export class QueueIndex<Queue extends QueueLike> {
  /** A queue was left out, since its name is not known yet. */
  hasUnknownName = false;
  private readonly byName = new Map<string, Queue>();
  private readonly byParent = new Map<string | undefined, Siblings<Queue>>();

  constructor(queues: Iterable<Queue> = []) {
    for (const queue of queues) this.add(queue);
  }

  all(): Queue[] {
    return [...this.byName.values()];
  }

  get(name: string | undefined): Queue | undefined {
    return name === undefined ? undefined : this.byName.get(name);
  }

  childrenOf(name: string): Queue[] {
    return [...(this.byParent.get(name)?.byName.values() ?? [])];
  }

  hasChildren(name: string): boolean {
    return Boolean(this.byParent.get(name)?.byName.size);
  }

  /** The name of a queue, and those of all below it. */
  subtreeOf(top: string): string[] {
    const names = new Set([top]);
    for (const name of names) for (const child of this.childrenOf(name)) names.add(nameOf(child));
    return [...names];
  }

  /** The quotas of the children of `parent`, except for the one named `without`. It takes constant time. */
  sumChildQuotas(parent: string, resource: ResourceName, without: string): QuotaTotal {
    return (this.byParent.get(parent)?.quotas[resource] ?? new RunningSum()).totalWithout(without);
  }

  /** Takes the place of any queue of the same name. */
  add(queue: Queue): void {
    const name = ifKnown(() => nameOf(queue));
    this.hasUnknownName ||= name === undefined;
    if (name === undefined) return;
    this.delete(name);
    const { byName, quotas } = this.siblingsOf(queue);
    this.byName.set(name, queue);
    byName.set(name, queue);
    for (const resource of RESOURCES)
      quotas[resource].set(name, ifKnown(() => allowanceOf(queue, resource, "quota")) ?? 0);
  }

  delete(name: string): void {
    const queue = this.byName.get(name);
    if (!queue) return;
    const { byName, quotas } = this.siblingsOf(queue);
    this.byName.delete(name);
    byName.delete(name);
    for (const resource of RESOURCES) quotas[resource].set(name, 0);
  }

  private siblingsOf(queue: Queue): Siblings<Queue> {
    const parent = ifKnown(() => parentOf(queue));
    const siblings = this.byParent.get(parent) ?? { byName: new Map(), quotas: perResource(() => new RunningSum()) };
    this.byParent.set(parent, siblings);
    return siblings;
  }
}

export function addQuota(total: QuotaTotal, queue: QueueLike, resource: ResourceName): QuotaTotal {
  const sum = sumAmounts([total.sum, allowanceOf(queue, resource, "quota")]);
  return { sum, count: total.count + 1, names: [...total.names, nameOf(queue)] };
}

const DECLARED: Summary<Args, QueueIndex<Args>> = {
  create: () => new QueueIndex(),
  add: (index, args) => index.add(args),
};

/** The program's queues that were checked so far. An earlier check of the queue that asks may be among them. */
export function declaredQueues(program: Program): QueueIndex<Args> {
  return program.summarize("Queue", DECLARED);
}
