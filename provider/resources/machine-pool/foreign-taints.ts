// The taints and the cordon that others have put on a Node, which its host gets back when it joins again.
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import {
  isCordonedByUs,
  MASTER_ROLE,
  type Node,
  type Taint,
  withForeignCordon,
} from "../../clients/kubernetes/nodes/node";
import { listOf, quote } from "../../common/text";
import { hostsOf } from "./hosts";
import { nodeOf, type Nodes } from "./members";
import { appliedTaintsOf, taintId } from "./node-metadata";
import type { PoolArgs, PoolMembership, PoolTypes } from "./schema";

type TaintsByHost = PoolTypes["privateState"]["foreignTaints"];

/** In a list of taints this one stands for a cordon, as it does for the scheduler. */
const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
/** A kubelet cannot register a Node as cordoned. This keeps pods off it until it has the others' cordon and taints. */
export const JOINING: Taint = { key: `${KEY_PREFIX}joining`, effect: "NoSchedule" };
/** These tell of the state of one Node, and are wrong for the next. */
const TRANSIENT = /^node\.(cloudprovider\.)?kubernetes\.io\//;

const isJoining = (node: Node): boolean => node.spec?.taints?.some(({ key }) => key === JOINING.key) ?? false;

/** A Node whose join was cut short has no record of which taints are its pool's, so those of `declared` count. */
export function findForeignTaints(node: Node, declared: PoolArgs[]): Taint[] {
  const ours = appliedTaintsOf(node) ?? declared.flatMap(hostsOf).flatMap(({ taints = [] }) => taints.map(taintId));
  const taints = (node.spec?.taints ?? [])
    .filter((taint) => !ours.includes(taintId(taint)) && !TRANSIENT.test(taint.key))
    .filter(({ key }) => key !== JOINING.key && key !== MASTER_ROLE)
    .map(({ key, value, effect }) => ({ key, ...(value && { value }), effect }));
  return node.spec?.unschedulable && !isCordonedByUs(node) ? [CORDON, ...taints] : taints;
}

/** For the state, in case someone deletes a Node. A host that has none, or one that it has just registered, keeps its entry. */
export function listForeignTaints(
  args: PoolArgs,
  { hosts }: PoolMembership,
  nodes: Nodes,
  earlier: TaintsByHost = {},
): TaintsByHost | undefined {
  const entries = Object.entries(hosts).flatMap(([address, member]) => {
    const node = nodeOf(args, member, nodes);
    const taints = node && appliedTaintsOf(node) && !isJoining(node) ? findForeignTaints(node, []) : earlier[address];
    return taints?.length ? [[address, taints] as const] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The Node with these taints in the place of `JOINING`, or `undefined` if it is so already. */
export function withForeignTaints(node: Node, foreign: Taint[]): Node | undefined {
  const isHeld = isJoining(node);
  if (!isHeld && foreign.length === 0) return undefined;
  const present = (node.spec?.taints ?? []).filter(({ key }) => key !== JOINING.key);
  const added = foreign
    .filter((taint) => taint.key !== CORDON.key && !present.some((other) => taintId(other) === taintId(taint)))
    // A Node that has registered by itself may have pods, which no plan has judged.
    .map((taint) => (taint.effect === "NoExecute" && !isHeld ? { ...taint, effect: "NoSchedule" } : taint));
  const taints = [...new Map([...added, ...present].map((taint) => [taintId(taint), taint])).values()];
  const tainted = { ...node, spec: { ...node.spec, taints } };
  return foreign.some(({ key }) => key === CORDON.key) ? withForeignCordon(tainted) : tainted;
}

export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ""}:${effect}`;
}

/** Such as `the cordon and the taint "bad-gpu:NoSchedule"`. */
export function describeForeignTaints(taints: Taint[]): string {
  const names = taints.map((taint) =>
    taint.key === CORDON.key ? "the cordon" : `the taint ${quote(formatTaint(taint))}`,
  );
  return listOf([...new Set(names)]);
}
