// What the namespaces of one cluster share during a run.
import { cacheKey } from "../../framework/cache";
import type { ReadContext } from "../../framework/hooks";
import { Allocator } from "./ledger/allocator";
import { AllocationForecast } from "./ledger/forecast";
import { type NamespaceSnapshot, snapshotNamespaces } from "./ledger/snapshot";
import { readLedger } from "./ledger/store";

type Cluster = Pick<ReadContext<unknown>, "kube" | "cache">;

/** One allocator, so that namespaces that are made side by side share their writes to the ledger. */
export function getAllocator({ kube, cache }: Cluster): Promise<Allocator> {
  return cache.get(cacheKey<Allocator>("UID allocator"), () => new Allocator(kube));
}

/** The namespaces as they were when first asked for. It is good for checks, and nothing is allocated by it. */
export function getNamespaceSnapshot({ kube, cache }: Cluster): Promise<NamespaceSnapshot> {
  return cache.get(cacheKey<NamespaceSnapshot>("namespace IDs"), () => snapshotNamespaces(kube));
}

export function getAllocationForecast(cluster: Cluster): Promise<AllocationForecast> {
  return cluster.cache.get(
    cacheKey<AllocationForecast>("UID forecast"),
    async () =>
      new AllocationForecast(
        await readLedger(cluster.kube),
        await getNamespaceSnapshot(cluster),
        await cluster.kube.lastRestore(),
      ),
  );
}
