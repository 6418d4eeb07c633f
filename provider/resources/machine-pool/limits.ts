import { isPlainObject, type JsonObject } from "../../common/json";
import { type Diagnostic, error } from "../../framework/diagnostics";

/** The membership of this many hosts still fits an annotation. */
const MAX_HOSTS = 500;

export function* checkLimits({ spec }: JsonObject): Iterable<Diagnostic> {
  const hosts = isPlainObject(spec) && Array.isArray(spec.pool) ? spec.pool.length : 0;
  if (hosts <= MAX_HOSTS) return;
  yield error(
    ["spec", "pool"],
    `spec.pool has ${hosts} hosts, above the limit of ${MAX_HOSTS}. Split it into several pools.`,
  );
}
