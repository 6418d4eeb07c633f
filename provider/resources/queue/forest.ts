export interface ForestNode<T> {
  name: string;
  queue: T;
  parent?: ForestNode<T>;
  children: ForestNode<T>[];
  depth: number;
}

interface Forest<T> {
  /** In the order given. */
  all: ForestNode<T>[];
  roots: ForestNode<T>[];
  /** All that hangs from a root, depth first and in the order given, so a parent comes before its children. */
  rooted: ForestNode<T>[];
  /** Queues whose parent is missing. The scheduler drops them, with their descendants. */
  orphans: ForestNode<T>[];
  /** Each from child to parent. */
  cycles: ForestNode<T>[][];
}

/** Links queues with distinct names to their parents. Nothing here recurses, so any depth will do. */
export function buildForest<T>(
  queues: readonly T[],
  namesOf: (queue: T) => [name: string, parent: string | undefined],
): Forest<T> {
  const unlinked = queues.map((queue) => {
    const [name, parentName] = namesOf(queue);
    const node: ForestNode<T> = { name, queue, children: [], depth: 0 };
    return { node, parentName };
  });
  const byName = new Map(unlinked.map(({ node }) => [node.name, node]));
  const roots: ForestNode<T>[] = [];
  const orphans: ForestNode<T>[] = [];
  for (const { node, parentName } of unlinked) {
    node.parent = parentName ? byName.get(parentName) : undefined;
    (node.parent?.children ?? (parentName ? orphans : roots)).push(node);
  }
  const all = [...byName.values()];
  return { all, roots, rooted: listDepthFirst(roots), orphans, cycles: findCycles(all) };
}

/** The given nodes and all below them, depth first. Sets each one's `depth`, counted from the given ones. */
export function listDepthFirst<T>(tops: readonly ForestNode<T>[]): ForestNode<T>[] {
  const visited = new Set<ForestNode<T>>();
  const pending = tops.toReversed();
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (visited.has(node)) continue;
    node.depth = node.parent && visited.has(node.parent) ? node.parent.depth + 1 : 0;
    visited.add(node);
    for (const child of node.children.toReversed()) pending.push(child);
  }
  return [...visited];
}

function findCycles<T>(nodes: Iterable<ForestNode<T>>): ForestNode<T>[][] {
  const cycles: ForestNode<T>[][] = [];
  const seen = new Set<ForestNode<T>>();
  for (const start of nodes) {
    const path: ForestNode<T>[] = [];
    let next: ForestNode<T> | undefined = start;
    for (; next && !seen.has(next); next = next.parent) {
      seen.add(next);
      path.push(next);
    }
    if (next && path.includes(next)) cycles.push(path.slice(path.indexOf(next)));
  }
  return cycles;
}
