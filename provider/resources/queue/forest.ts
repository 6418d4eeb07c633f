export interface Branch<T> {
  name: string;
  queue: T;
  parent?: Branch<T>;
  children: Branch<T>[];
  depth: number;
}

export interface Forest<T> {
  /** In the order given. */
  all: Branch<T>[];
  roots: Branch<T>[];
  /** All that hangs from a root, depth first and in the order given, so a parent comes before its children. */
  rooted: Branch<T>[];
  /** Queues whose parent is missing. The scheduler drops them, with their descendants. */
  orphans: Branch<T>[];
  /** Each from child to parent. */
  cycles: Branch<T>[][];
}

/** Links queues with distinct names to their parents. Nothing here recurses, so any depth will do. */
export function growForest<T>(
  queues: readonly T[],
  place: (queue: T) => [name: string, parent: string | undefined],
): Forest<T> {
  const placed = queues.map((queue) => {
    const [name, parentName] = place(queue);
    const branch: Branch<T> = { name, queue, children: [], depth: 0 };
    return { branch, parentName };
  });
  const byName = new Map(placed.map(({ branch }) => [branch.name, branch]));
  const roots: Branch<T>[] = [];
  const orphans: Branch<T>[] = [];
  for (const { branch, parentName } of placed) {
    branch.parent = parentName ? byName.get(parentName) : undefined;
    (branch.parent?.children ?? (parentName ? orphans : roots)).push(branch);
  }
  const all = [...byName.values()];
  return { all, roots, rooted: descend(roots), orphans, cycles: findCycles(all) };
}

/** The given branches and all below them, depth first. Sets each one's `depth`, counted from the given ones. */
export function descend<T>(tops: readonly Branch<T>[]): Branch<T>[] {
  const visited = new Set<Branch<T>>();
  const pending = tops.toReversed();
  for (let branch = pending.pop(); branch; branch = pending.pop()) {
    if (visited.has(branch)) continue;
    branch.depth = branch.parent && visited.has(branch.parent) ? branch.parent.depth + 1 : 0;
    visited.add(branch);
    for (const child of branch.children.toReversed()) pending.push(child);
  }
  return [...visited];
}

function findCycles<T>(branches: Iterable<Branch<T>>): Branch<T>[][] {
  const cycles: Branch<T>[][] = [];
  const seen = new Set<Branch<T>>();
  for (const start of branches) {
    const path: Branch<T>[] = [];
    let next: Branch<T> | undefined = start;
    for (; next && !seen.has(next); next = next.parent) {
      seen.add(next);
      path.push(next);
    }
    if (next && path.includes(next)) cycles.push(path.slice(path.indexOf(next)));
  }
  return cycles;
}
