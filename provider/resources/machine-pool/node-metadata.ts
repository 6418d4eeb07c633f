// What a pool writes on its Nodes.
import { z } from "zod";
import { sameJson } from "../../common/json";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { DamagedAnnotation, type JsonAnnotation, jsonAnnotation } from "../../clients/kubernetes/json-annotation";
import { MASTER_ROLE, type Node, type Taint } from "../../clients/kubernetes/nodes/node";
import { findVersionIn } from "../../clients/kubernetes/nodes/versions";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { poolLabels, taintsOf } from "./node-labels";
import type { HostSoftware, PoolArgs } from "./schema";
import type { Host } from "./spec";

const names = z.array(z.string()).optional();
/** The keys that the pool has set, which tells one that was dropped from one of another writer. */
const APPLIED = jsonAnnotation(`${KEY_PREFIX}applied`, z.object({ labels: names, annotations: names, taints: names }));
/**
 * Written last, so a Node that has it is complete. With `criFromNode`, the Node's own word on its containerd counts.
 * Release 0.1 let a host's updates change that, and such a host is not drained for it.
 */
const SOFTWARE = jsonAnnotation<HostSoftware & { criFromNode?: boolean }>(
  `${KEY_PREFIX}software`,
  z.object({
    version: z.string(),
    cri: z.string(),
    settings: z.string(),
    flags: names,
    criFromNode: z.boolean().optional(),
  }),
);

/** The reason for a host's maintenance, once it is drained. */
const MAINTENANCE = `${KEY_PREFIX}maintenance`;

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

const satisfies = (taint: Taint, wish: Taint): boolean =>
  taintId(taint) === taintId(wish) && (taint.value ?? "") === (wish.value ?? "");

/** Those of `wanted` that would evict pods from a Node that has the taints `present`. */
export function findEvictingTaints(wanted: Taint[] = [], present: Taint[] = []): Taint[] {
  return wanted.filter((wish) => wish.effect === "NoExecute" && !present.some((taint) => satisfies(taint, wish)));
}

/** A damaged annotation counts as missing, so the plan has the step that writes it, with what that may do to the host. */
export function readUnlessDamaged<T>(annotation: JsonAnnotation<T>, object: LiveObject): T | undefined {
  try {
    return annotation.read(object);
  } catch (error) {
    if (error instanceof DamagedAnnotation) return undefined;
    throw error;
  }
}

export function recordedSoftwareOf(node: Node): HostSoftware | undefined {
  const recorded = readUnlessDamaged(SOFTWARE, node);
  if (!recorded) return undefined;
  const { criFromNode, ...software } = recorded;
  const reported = criFromNode ? findVersionIn(node.status?.nodeInfo?.containerRuntimeVersion) : undefined;
  return { ...software, cri: reported ?? software.cri };
}

export function withSoftware(node: Node, software: HostSoftware | undefined): Node {
  const { [SOFTWARE.key]: _, ...others } = node.metadata.annotations ?? {};
  const annotations = software
    ? { ...others, [SOFTWARE.key]: JSON.stringify({ ...software, criFromNode: true }) }
    : others;
  return { ...node, metadata: { ...node.metadata, annotations } };
}

/** The ids of the taints that a pool has set, once it has labelled the Node. */
export function appliedTaintsOf(node: Node): string[] | undefined {
  return readUnlessDamaged(APPLIED, node)?.taints;
}

export function maintenanceOf(node: Node | undefined): string | undefined {
  return node?.metadata.annotations?.[MAINTENANCE];
}

/** The Node with this reason or with none, or `undefined` if it is so already. */
export function withMaintenance(node: Node, reason: string | undefined): Node | undefined {
  const { [MAINTENANCE]: present, ...others } = node.metadata.annotations ?? {};
  if (present === reason) return undefined;
  const annotations = reason === undefined ? others : { ...others, [MAINTENANCE]: reason };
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
  const before = readUnlessDamaged(APPLIED, node) ?? {};
  const wantedTaints = taintsOf(spec.role, host);
  const applied = {
    labels: Object.keys(host.labels ?? {}).sort(),
    annotations: Object.keys(host.annotations ?? {}).sort(),
    taints: wantedTaints.map(taintId).sort(),
  };
  const own = { ...poolLabels(metadata), ...(spec.role === "master" && { [MASTER_ROLE]: "" }) };
  const labels = mergeEntries(node.metadata.labels, before.labels, { ...own, ...host.labels });
  const annotations = mergeEntries(node.metadata.annotations, before.annotations, {
    ...host.annotations,
    [APPLIED.key]: JSON.stringify(applied),
  });
  const liveTaints = node.spec?.taints ?? [];
  const taints = mergedTaints(liveTaints, [...(before.taints ?? []), ...applied.taints], wantedTaints);

  if (sameJson([labels, annotations, taints], [node.metadata.labels, node.metadata.annotations, liveTaints]))
    return undefined;
  return { ...node, metadata: { ...node.metadata, labels, annotations }, spec: { ...node.spec, taints } };
}
