// What a pod needs in order to run on a pool.
import type { ObjectRef } from "../../clients/kubernetes/objects";
import type { Taint } from "../../clients/kubernetes/nodes/node";
import { poolLabels, taintsOf } from "./node-labels";

interface Spec {
  role?: string;
  pool?: { labels?: Record<string, string>; taints?: Taint[] }[];
}

interface Toleration {
  key: string;
  operator: string;
  value?: string;
  effect: string;
}

/** An operator does not set the pool's own labels. */
export function nodeSelectorOf(
  mode: string | undefined,
  metadata: ObjectRef,
  { pool = [] }: Spec,
): Record<string, string> {
  if (mode !== "controller") return poolLabels(metadata);
  const labels = Object.entries(pool[0]?.labels ?? {});
  return Object.fromEntries(labels.filter(([key, value]) => pool.every((host) => host.labels?.[key] === value)));
}

/**
 * Only for the taints that every host has: one that a single host has is there to keep work off it. Sorted, so that
 * another order restarts no workload.
 */
export function tolerationsOf({ role, pool = [] }: Spec): Toleration[] {
  const [first = [], ...others] = pool.map((host) =>
    taintsOf(role, host).map(({ key, value, effect }) =>
      JSON.stringify(value ? { key, operator: "Equal", value, effect } : { key, operator: "Exists", effect }),
    ),
  );
  return first
    .filter((toleration) => others.every((host) => host.includes(toleration)))
    .sort()
    .map((text) => JSON.parse(text) as Toleration);
}
