// The labels and taints that mark a Node as a pool's. The SDK imports this file, so it stays light.
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { MASTER_ROLE, type Node, type Taint } from "../../clients/kubernetes/nodes/node";
import type { ObjectRef } from "../../clients/kubernetes/objects";

const POOL_LABEL = `${KEY_PREFIX}pool`;
const NAMESPACE_LABEL = `${KEY_PREFIX}pool-namespace`;

export function poolLabels({ name, namespace = "default" }: ObjectRef): Record<string, string> {
  return { [POOL_LABEL]: name, [NAMESPACE_LABEL]: namespace };
}

/** `namespace/name` of the pool that a Node is labelled with. */
export function poolOf({ metadata: { labels } }: Node): string | undefined {
  return labels?.[POOL_LABEL] && labels[NAMESPACE_LABEL] && `${labels[NAMESPACE_LABEL]}/${labels[POOL_LABEL]}`;
}

export function taintsOf(role: string | undefined, host: { taints?: Taint[] }): Taint[] {
  return host.taints ?? (role === "master" ? [{ key: MASTER_ROLE, effect: "NoSchedule" }] : []);
}
