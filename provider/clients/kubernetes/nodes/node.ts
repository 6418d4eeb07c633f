import type { Kube } from "../client";
import { type Condition, findCondition } from "../conditions";
import { KEY_PREFIX } from "../annotations";
import { type LiveObject, NODE } from "../objects";

export interface Taint {
  key: string;
  value?: string;
  effect: string;
  timeAdded?: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export type Node = LiveObject<
  { unschedulable?: boolean; taints?: Taint[]; providerID?: string },
  {
    conditions?: Condition[];
    addresses?: { type: string; address: string }[];
    nodeInfo?: { kubeletVersion?: string; containerRuntimeVersion?: string; machineID?: string; bootID?: string };
  }
>;

/** Set with our own cordon, so that one left by a killed run is lifted, and an administrator's is not. */
const CORDONED_ANNOTATION = `${KEY_PREFIX}cordoned`;

export const MASTER_ROLE = "node-role.kubernetes.io/control-plane";

export function isMasterNode(node: Node): boolean {
  return node.metadata.labels?.[MASTER_ROLE] !== undefined;
}

export function isReady(node: Node): boolean {
  return findCondition(node.status?.conditions, "Ready")?.status === "True";
}

/** The kubelet has stopped reporting, so nothing will confirm that a pod on it has ended. */
export function isSilent(node: Node): boolean {
  return (findCondition(node.status?.conditions, "Ready")?.status ?? "Unknown") === "Unknown";
}

/** Nothing but a network plugin is missing. */
export function lacksOnlyNetwork(node: Node): boolean {
  const ready = findCondition(node.status?.conditions, "Ready");
  return ready?.status === "False" && /^container runtime network not ready/.test(ready.message ?? "");
}

/** A clause for `notYet`, or `undefined` for a Ready Node. */
export function whyNotReady(name: string, node: Node | undefined): string | undefined {
  if (!node) return `the Node ${name} has not registered`;
  if (isReady(node)) return undefined;
  const message = findCondition(node.status?.conditions, "Ready")?.message;
  return `the Node ${name} is not Ready${message ? ` (${message.replace(/\.$/, "")})` : ""}`;
}

export function isCordonedByUs(node: Node): boolean {
  return node.metadata.annotations?.[CORDONED_ANNOTATION] !== undefined;
}

export async function cordon(kube: Kube, name: string): Promise<void> {
  await kube.update<Node>(NODE, { name }, (node) => {
    if (node.spec?.unschedulable) return undefined;
    const annotations = { ...node.metadata.annotations, [CORDONED_ANNOTATION]: "true" };
    return { ...node, metadata: { ...node.metadata, annotations }, spec: { ...node.spec, unschedulable: true } };
  });
}

/** The Node with a cordon that `uncordon` does not lift. */
export function withForeignCordon(node: Node): Node {
  const { [CORDONED_ANNOTATION]: _, ...annotations } = node.metadata.annotations ?? {};
  return { ...node, metadata: { ...node.metadata, annotations }, spec: { ...node.spec, unschedulable: true } };
}

/** Undoes `cordon`. A Node that someone else had cordoned stays so. */
export async function uncordon(kube: Kube, name: string): Promise<void> {
  await kube.update<Node>(NODE, { name }, (node) => {
    const { [CORDONED_ANNOTATION]: ours, ...annotations } = node.metadata.annotations ?? {};
    if (ours === undefined) return undefined;
    return { ...node, metadata: { ...node.metadata, annotations }, spec: { ...node.spec, unschedulable: false } };
  });
}
