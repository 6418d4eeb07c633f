// The program's pools, as the constructor sees them. The engine checks them one by one and in no fixed order, so this
// is how a pool knows that a host which it drops is listed by another.

/** What has settled of one pool's arguments. */
export interface DeclaredPool {
  /** The logical name. */
  name: string;
  addresses: string[];
  forgetHosts: string[];
  /** It may have more addresses: they are unknown in a preview, or still `pending`. */
  missing?: "unknown" | "pending";
  isMaster?: boolean;
  /** It names the mode `controller`, or is rendered to a file. */
  isForOperator?: boolean;
  /** Pools that share a key keep their objects in one cluster. */
  clusterKeys: string[];
  clusterName?: string;
  /** It has a bastion or a `publicIp`, so its addresses may be those of another network. */
  isRouted?: boolean;
  /** The option `ignoreChanges` may keep hosts in it that the program no longer lists. */
  ignoresHosts?: boolean;
  /** It is deployed before or after the pool whose outline this is. */
  order?: "before" | "after";
  /** It was sent to the engine before the pool whose outline this is was declared. */
  isUnaware?: boolean;
}

export interface Outline {
  /** In the order of their declaration. */
  pools: DeclaredPool[];
  /** The index of the pool whose outline this is. */
  self: number;
}

export interface ProgramPools {
  own: DeclaredPool;
  others: DeclaredPool[];
}

/** `later` are the outlines of other pools, each of which has all of its own pool's addresses. */
export function readOutline(text: string | undefined, later: () => string[] = () => []): ProgramPools | undefined {
  if (text === undefined) return undefined;
  const { pools, self } = JSON.parse(text) as Outline;
  const isPending = (pool: DeclaredPool | undefined): pool is DeclaredPool => pool?.missing === "pending";
  for (const other of pools.some(isPending) ? later() : []) {
    const outline = JSON.parse(other) as Outline;
    const [pending, settled] = [pools[outline.self], outline.pools[outline.self]];
    if (isPending(pending) && settled) pools[outline.self] = { ...settled, order: pending.order };
  }
  return { own: pools[self] as DeclaredPool, others: pools.filter((_, index) => index !== self) };
}

export function sharesStore(a: DeclaredPool, b: DeclaredPool): boolean {
  return a.clusterKeys.some((key) => b.clusterKeys.includes(key));
}

/** A pool without `spec.clusterName` may be in the named cluster, which only the Nodes tell. */
export function sharesCluster(a: DeclaredPool, b: DeclaredPool): boolean {
  return sharesStore(a, b) && (a.clusterName ?? b.clusterName) === (b.clusterName ?? a.clusterName);
}

/** Why a host cannot go from one pool to the other without a reset, as a clause. Both pools go by this. */
export function explainReset(from: DeclaredPool, to: DeclaredPool, address: string): string | undefined {
  if (from.isMaster || to.isMaster) return from.isMaster && to.isMaster ? "it is a master" : "its role changes";
  if (from.isForOperator || to.isForOperator) return "an operator runs one of the pools";
  if (!sharesCluster(from, to)) return "the pools differ in cluster or spec.clusterName";
  if (from.forgetHosts.includes(address)) return "the first pool has it in forgetHosts";
  return from.isUnaware ? "the program declares the second pool only after an await or in an apply" : undefined;
}
