// What a pool writes on its Nodes. The SDK imports this file, so it stays light.
import { sameJson } from "../../common/json";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { ObjectRef } from "../../clients/kubernetes/objects";
import type { Node, Taint } from "../../clients/kubernetes/nodes/node";
import type { HostSoftware, PoolArgs } from "./schema";
import type { Host } from "./spec";

const POOL_LABEL = `${KEY_PREFIX}pool`;
const NAMESPACE_LABEL = `${KEY_PREFIX}pool-namespace`;
/** The keys that the pool has set, which tells one that was dropped from one of another writer. */
const APPLIED_ANNOTATION = `${KEY_PREFIX}applied`;
/** Written last, so a Node that has it is complete. */
const SOFTWARE_ANNOTATION = `${KEY_PREFIX}software`;
const MASTER_ROLE = "node-role.kubernetes.io/control-plane";

interface Applied {
  labels?: string[];
  annotations?: string[];
  taints?: string[];
}

export function poolLabels({ name, namespace = "default" }: ObjectRef): Record<string, string> {
  return { [POOL_LABEL]: name, [NAMESPACE_LABEL]: namespace };
}

/** `namespace/name` of the pool that a Node is labelled with. */
export function poolOf({ metadata: { labels } }: Node): string | undefined {
  return labels?.[POOL_LABEL] && labels[NAMESPACE_LABEL] && `${labels[NAMESPACE_LABEL]}/${labels[POOL_LABEL]}`;
}

export function isMasterNode(node: Node): boolean {
  return node.metadata.labels?.[MASTER_ROLE] !== undefined;
}

export function taintsOf(role: string | undefined, host: { taints?: Taint[] }): Taint[] {
  return host.taints ?? (role === "master" ? [{ key: MASTER_ROLE, effect: "NoSchedule" }] : []);
}

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

const satisfies = (taint: Taint, wish: Taint): boolean =>
  taintId(taint) === taintId(wish) && (taint.value ?? "") === (wish.value ?? "");

/** Those of `wanted` that would evict pods from a Node that has the taints `present`. */
export function findEvictingTaints(wanted: Taint[] = [], present: Taint[] = []): Taint[] {
  return wanted.filter((wish) => wish.effect === "NoExecute" && !present.some((taint) => satisfies(taint, wish)));
}

/** A record that cannot be read counts as missing, so the step that writes it is run again. */
export function parseJsonOrAbsent<T>(text: string | undefined): T | undefined {
  try {
    return (JSON.parse(text ?? "") as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

export function recordedSoftwareOf(node: Node): HostSoftware | undefined {
  return parseJsonOrAbsent(node.metadata.annotations?.[SOFTWARE_ANNOTATION]);
}

export function withSoftware(node: Node, software: HostSoftware | undefined): Node {
  const { [SOFTWARE_ANNOTATION]: _, ...others } = node.metadata.annotations ?? {};
  const annotations = software ? { ...others, [SOFTWARE_ANNOTATION]: JSON.stringify(software) } : others;
  return { ...node, metadata: { ...node.metadata, annotations } };
}

function mergeEntries(
  live: Record<string, string> = {},
  dropped: string[] = [],
  wanted: Record<string, string> = {},
): Record<string, string> {
  return { ...Object.fromEntries(Object.entries(live).filter(([key]) => !dropped.includes(key))), ...wanted };
}

function mergedTaints(live: Taint[], ours: string[], wanted: Taint[]): Taint[] {
  const kept = live.filter((taint) => !ours.includes(taintId(taint)) || wanted.some((wish) => satisfies(taint, wish)));
  return [...kept, ...wanted.filter((wish) => !kept.some((taint) => satisfies(taint, wish)))];
}

/** The Node with a host's labels, annotations and taints and everyone else's, or `undefined` if it is so already. */
export function withHostMetadata(node: Node, { metadata, spec }: PoolArgs, host: Host): Node | undefined {
  const before = parseJsonOrAbsent<Applied>(node.metadata.annotations?.[APPLIED_ANNOTATION]) ?? {};
  const wantedTaints = taintsOf(spec.role, host);
  const applied: Required<Applied> = {
    labels: Object.keys(host.labels ?? {}).sort(),
    annotations: Object.keys(host.annotations ?? {}).sort(),
    taints: wantedTaints.map(taintId).sort(),
  };
  const own = { ...poolLabels(metadata), ...(spec.role === "master" && { [MASTER_ROLE]: "" }) };
  const labels = mergeEntries(node.metadata.labels, before.labels, { ...own, ...host.labels });
  const annotations = mergeEntries(node.metadata.annotations, before.annotations, {
    ...host.annotations,
    [APPLIED_ANNOTATION]: JSON.stringify(applied),
  });
  const liveTaints = node.spec?.taints ?? [];
  const taints = mergedTaints(liveTaints, [...(before.taints ?? []), ...applied.taints], wantedTaints);

  if (sameJson([labels, annotations, taints], [node.metadata.labels, node.metadata.annotations, liveTaints]))
    return undefined;
  return { ...node, metadata: { ...node.metadata, labels, annotations }, spec: { ...node.spec, taints } };
}
