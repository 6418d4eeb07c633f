// Finds the namespaces that may clash with another, so that thousands of them are not each compared with all the rest.
import type { NamespaceIds } from "./namespace-ids";
import type { Block } from "./uids";

type Entry = Block & { name: string };

/** The index of the first entry that starts at `id` or later. */
function findFirstFrom(sorted: readonly Entry[], id: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as Entry).start < id) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Blocks are kept by their size, rounded up to a power of two, which bounds how early one that reaches an ID can start. */
class BlockIndex {
  private readonly bySize = new Map<number, Entry[]>();

  add(name: string, { start, end }: Block): void {
    const size = 2 ** Math.ceil(Math.log2(Math.max(1, end - start + 1)));
    const sorted = this.bySize.get(size) ?? [];
    sorted.splice(findFirstFrom(sorted, start + 1), 0, { name, start, end });
    this.bySize.set(size, sorted);
  }

  findNames({ start, end }: Block): string[] {
    return [...this.bySize]
      .flatMap(([size, sorted]) => sorted.slice(findFirstFrom(sorted, start - size), findFirstFrom(sorted, end + 1)))
      .flatMap((entry) => (entry.end >= start ? [entry.name] : []));
  }
}

/** A namespace that is added again takes its own place. It may still be found by its old values, so check what is found. */
export class NamespaceIndex {
  private readonly byName = new Map<string, NamespaceIds>();
  private readonly byLabel = new Map<string | undefined, Set<string>>();
  private readonly unshared = new BlockIndex();
  private readonly shared = new BlockIndex();

  add(ids: NamespaceIds): void {
    const { name, label } = ids;
    this.byName.set(name, ids);
    if (label) this.byLabel.set(label, (this.byLabel.get(label) ?? new Set<string>()).add(name));
    for (const block of ids.unshared) this.unshared.add(name, block);
    for (const id of ids.sharedGroups) this.shared.add(name, { start: id, end: id });
  }

  has(name: string): boolean {
    return this.byName.has(name);
  }

  /** Those that have the ID and do not share it. */
  findOwners(id: number): NamespaceIds[] {
    return this.lookUp(this.unshared.findNames({ start: id, end: id }));
  }

  /** Those that have its label, or an ID that it does not share. */
  findRivals({ unshared, label }: NamespaceIds): NamespaceIds[] {
    const holders = unshared.flatMap((block) =>
      [this.unshared, this.shared].flatMap((index) => index.findNames(block)),
    );
    return this.lookUp([...holders, ...(this.byLabel.get(label) ?? [])]);
  }

  private lookUp(names: string[]): NamespaceIds[] {
    return [...new Set(names)].flatMap((name) => this.byName.get(name) ?? []);
  }
}
