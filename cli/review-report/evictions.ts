// The pods that a plan stops, and the disruption budgets that would hold up its drains.
import { type Condition, findCondition } from "../../provider/clients/kubernetes/conditions";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import {
  DISRUPTION_BUDGET,
  type LabelSelector,
  needsEviction,
  type Pod,
  selects,
} from "../../provider/clients/kubernetes/nodes/drain";
import type { Node } from "../../provider/clients/kubernetes/nodes/node";
import { type LiveObject, POD, POD_NOT_ENDED, qualifiedName } from "../../provider/clients/kubernetes/objects";
import { groupBy } from "../../provider/common/group";
import { requestsOf } from "../../provider/resources/queue/cli";
import { sumOf } from "./amounts";
import { findDeletedNamespace } from "./losses";
import type { BlockingBudget, Evictions } from "./report";
import { type Cluster, isRefused, type Row } from "./rows";

type Budget = LiveObject<
  { selector?: LabelSelector; unhealthyPodEvictionPolicy?: string },
  { disruptionsAllowed?: number; currentHealthy?: number; desiredHealthy?: number }
>;

interface Stop {
  /** `namespace/name` */
  id: string;
  row: Row;
  pod?: Pod;
  possible?: boolean;
  /** It goes through the Eviction API, and so a budget can hold it. */
  isEvicted?: boolean;
}

/** Resolves to `undefined`, and notes why, if the cluster cannot answer. */
export type TryRead = <T>(what: string, read: (kube: Kube) => Promise<T>) => Promise<T | undefined>;

/** `leaving` holds the Nodes that leave the cluster, each with the resource that takes it out. */
export async function listEvictions(
  cluster: Cluster,
  leaving: ReadonlyMap<Node, Row>,
  tryRead: TryRead,
): Promise<Evictions[]> {
  const rows = cluster.rows.filter((row) => !isRefused(row));
  const evicted = rows.flatMap((row) =>
    row.plan.effects
      .filter(({ verb, target }) => verb === "evict" && target.kind === POD.kind)
      .map(({ target, possible }): Stop => ({
        id: target.name,
        row,
        possible: possible || undefined,
        isEvicted: true,
      })),
  );
  const byNamespace = new Map(rows.map((row) => [findDeletedNamespace(row), row]));
  byNamespace.delete(undefined);
  const byNode = new Map(
    [...leaving].filter(([, row]) => !isRefused(row)).map(([node, row]) => [node.metadata.name, row]),
  );
  if (evicted.length + byNamespace.size + byNode.size === 0) return [];

  const pods =
    (await tryRead("the pods that stop", (kube) => kube.list<Pod>(POD, { fieldSelector: POD_NOT_ENDED }))) ?? [];
  const stops = new Map(evicted.map((stop) => [stop.id, stop]));
  for (const pod of pods) {
    const id = qualifiedName(pod.metadata);
    const row =
      byNamespace.get(pod.metadata.namespace) ??
      (needsEviction(pod) ? byNode.get(pod.spec?.nodeName ?? "") : undefined);
    const stop = stops.get(id) ?? (row && !pod.metadata.deletionTimestamp ? { id, row } : undefined);
    if (stop) stops.set(id, { ...stop, pod });
  }

  const sections: Evictions[] = [];
  const sorted = [...stops.values()].sort((a, b) => a.id.localeCompare(b.id));
  for (const [namespace, members] of groupBy(sorted, ({ id }) => id.slice(0, id.indexOf("/")))) {
    const stopped = members.map(({ id, row, pod, possible }) => ({
      name: id.slice(namespace.length + 1),
      urn: row.urn,
      node: pod?.spec?.nodeName,
      gpus: pod && countHeldGpus(pod),
      possible,
    }));
    const drained = members.filter(({ isEvicted }) => isEvicted);
    const budgets =
      drained[0] &&
      (await tryRead("the disruption budgets", (kube) =>
        (drained[0]?.row.view ?? kube).list<Budget>(DISRUPTION_BUDGET, { namespace }),
      ));
    sections.push({
      cluster: cluster.name,
      namespace,
      pods: stopped,
      gpus: members.some(({ pod }) => pod) ? sumOf(stopped, ({ gpus = 0 }) => gpus) : undefined,
      budgets: findBlockingBudgets(
        budgets ?? [],
        drained.flatMap(({ pod }) => pod ?? []),
      ),
    });
  }
  return sections;
}

/** A pod that has no Node yet holds none. KAI takes a part of a GPU from annotations, and not from the requests. */
function countHeldGpus(pod: Pod): number {
  if (!pod.spec?.nodeName) return 0;
  const { "gpu-fraction": fraction, "gpu-fraction-num-devices": devices = 1 } = pod.metadata.annotations ?? {};
  return Number(fraction) * Number(devices) || requestsOf(pod as Parameters<typeof requestsOf>[0]).gpu;
}

const isReady = ({ status }: Pod): boolean =>
  findCondition((status as { conditions?: Condition[] } | undefined)?.conditions, "Ready")?.status === "True";

/** As the Eviction API decides. A budget that allows some disruptions lets a drain go on as the pods start elsewhere. */
export function findBlockingBudgets(budgets: readonly Budget[], pods: readonly Pod[]): BlockingBudget[] {
  const covers = ({ spec }: Budget, pod: Pod): boolean =>
    pod.status?.phase !== "Pending" && spec?.selector !== undefined && selects(spec.selector, pod.metadata.labels);
  return budgets.flatMap((budget) => {
    const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = budget.status ?? {};
    const allowsUnready =
      budget.spec?.unhealthyPodEvictionPolicy === "AlwaysAllow" ||
      (desiredHealthy > 0 && currentHealthy >= desiredHealthy);
    const selected = pods.filter((pod) => covers(budget, pod));
    const counted = selected.filter((pod) => isReady(pod) || !allowsUnready);
    const neverReturn = counted.filter(
      ({ metadata }) => !metadata.ownerReferences?.some(({ controller }) => controller),
    );
    const isExhausted =
      counted.length > Math.min(disruptionsAllowed, neverReturn.length) && neverReturn.length >= disruptionsAllowed;
    // The API refuses to evict a pod that two budgets select.
    const held = isExhausted
      ? counted
      : selected.filter((pod) => budgets.some((other) => other !== budget && covers(other, pod)));
    return held.length > 0
      ? [{ name: budget.metadata.name, disruptionsAllowed, pods: held.map(({ metadata }) => metadata.name) }]
      : [];
  });
}
