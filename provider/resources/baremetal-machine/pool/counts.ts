import { Coalescer } from "../../../common/coalesce";
import { sameJson } from "../../../common/json";
import type { Kube } from "../../../clients/kubernetes/connect";
import { ignoring } from "../../../clients/kubernetes/errors";
import { MODE_ANNOTATION } from "../../../clients/kubernetes/annotations";
import { type ObjectRef, qualifiedName } from "../../../clients/kubernetes/objects";
import { cacheKey } from "../../../framework/cache";
import type { ReadContext } from "../../../framework/hooks";
import { readInventorySnapshotWithSecrets } from "../snapshot";
import { type LivePool, POOL } from "./schema";
import { poolStatusOf } from "./status";

/** The most recounts in one call. Whoever changes a host afterwards recounts too. */
const MAX_ROUNDS = 10;

const RECOUNTS = cacheKey<Coalescer>("inventory pool recounts");

/** The hosts may change between a count and its write, so it ends only on a count that the status agrees with. */
async function recount(kube: Kube, ref: ObjectRef): Promise<void> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const pool = await kube.get<LivePool>(POOL, ref);
    if (pool?.metadata.annotations?.[MODE_ANNOTATION] !== "direct") return;
    const status = poolStatusOf(pool, await readInventorySnapshotWithSecrets(kube, ref.namespace));
    if (sameJson(status, pool.status)) return;
    await kube.replace(POOL, { ...pool, status }, { subresource: "status" }).catch(ignoring(404, 409));
  }
}

/** Brings a pool's status up to date, unless it is an operator's to write. Callers that queue up share one count. */
export async function updateCounts({ kube, cache }: ReadContext<unknown>, ref: ObjectRef): Promise<void> {
  const recounts = await cache.get(RECOUNTS, () => new Coalescer());
  await recounts.coalesce(qualifiedName(ref), () => recount(kube, ref));
}
