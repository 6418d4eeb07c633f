import { FleetError } from "../../../common/errors";
import { withRollback } from "../../../common/rollback";
import { listOf, quote } from "../../../common/text";
import { notYet, waitFor, type WaitOptions } from "../../../common/wait";
import type { Kube } from "../client";
import { type ApiError, hasStatus, ignoring } from "../errors";
import { type Kind, type LiveObject, NODE, pathOf, POD, qualifiedName } from "../objects";
import { cordon, isSilent, type Node, type Taint, type Toleration, uncordon } from "./node";

export type Pod = LiveObject<{ nodeName?: string; tolerations?: Toleration[] }, { phase?: string }>;

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export const DISRUPTION_BUDGET: Kind = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  plural: "poddisruptionbudgets",
  namespaced: true,
};

/** Static pods and those of a DaemonSet would come straight back, and a finished pod has nothing to lose. */
export function needsEviction({ metadata, status }: Pod): boolean {
  const isStatic = metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
  const isDaemon = metadata.ownerReferences?.some((owner) => owner.controller && owner.kind === "DaemonSet");
  const isFinished = status?.phase === "Succeeded" || status?.phase === "Failed";
  // An evicted pod is finished before the kubelet has unmounted its volumes and deleted it.
  const isBeingCleared = metadata.deletionTimestamp !== undefined && !metadata.finalizers?.length;
  return !isStatic && !isDaemon && (!isFinished || isBeingCleared);
}

/** Whether a pod may stay for good on a Node with these taints. */
export function tolerates({ spec }: Pod, taints: Taint[]): boolean {
  const covers = ({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean =>
    (!effect || effect === taint.effect) &&
    (!key || key === taint.key) &&
    (operator === "Exists" || value === (taint.value ?? ""));
  // As for Kubernetes' taint manager, the first toleration that matches decides.
  return taints.every((taint) => {
    const toleration = spec?.tolerations?.find((candidate) => covers(candidate, taint));
    return toleration !== undefined && toleration.tolerationSeconds === undefined;
  });
}

/** Whether a drain evicts a pod. With `taints`, which are about to be added, one that tolerates them stays. */
export function isDrained(pod: Pod, taints?: Taint[]): boolean {
  return needsEviction(pod) && !(taints && tolerates(pod, taints));
}

export function selects(selector: LabelSelector, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const matches = Object.hasOwn(labels, key) && (!values?.length || values.includes(labels[key] ?? ""));
      return operator === "In" || operator === "Exists" ? matches : !matches;
    })
  );
}

export interface DrainOptions extends WaitOptions {
  log: { warn(message: string): void };
  /** Taints that are about to be added. Pods that tolerate them stay. */
  taints?: Taint[];
  /** The Node was out of service before, so it stays cordoned if the drain fails. */
  keepCordoned?: boolean;
  /** On a Node that has stopped reporting, pods that cannot be evicted are left with a warning, and not waited for. */
  leavesHeldIfSilent?: boolean;
}

/** Drains a Node, and puts it back in service if that fails. */
export function drainNode(kube: Kube, name: string, options: DrainOptions): Promise<void> {
  const restore = (): Promise<void> => (options.keepCordoned ? Promise.resolve() : uncordon(kube, name));
  return withRollback(() => evictAll(kube, name, options), restore, options.log);
}

/** Why an eviction was refused, and the time before which the server does not want it again. */
interface Refusal {
  reason: string;
  retryAt: number;
}

/**
 * Cordons a Node, evicts the pods that it has then, and waits until they are gone. On expiry the error names each pod
 * that is left and the PodDisruptionBudget that holds it; the Node is then still cordoned. An absent Node is drained.
 */
async function evictAll(kube: Kube, name: string, options: DrainOptions): Promise<void> {
  const { taints, leavesHeldIfSilent, log } = options;
  await cordon(kube, name);
  // As for kubectl, later pods do not count: one that tolerates the cordon would come back for ever.
  let uids: Set<string | undefined> | undefined;
  const refusals = new Map<string | undefined, Refusal | undefined>();
  const evictWhenDue = async (pod: Pod): Promise<string | undefined> => {
    const { uid } = pod.metadata;
    if ((refusals.get(uid)?.retryAt ?? 0) <= performance.now()) refusals.set(uid, await evict(kube, pod));
    return refusals.get(uid)?.reason;
  };
  const probe = async (): Promise<unknown> => {
    const node = await kube.get<Node>(NODE, { name });
    if (!node) return;
    const listed = await kube.list<Pod>(POD, { fieldSelector: `spec.nodeName=${name}` });
    uids ??= new Set(listed.map((pod) => pod.metadata.uid));
    const pods = listed.filter((pod) => uids?.has(pod.metadata.uid) && isDrained(pod, taints));
    const left = isSilent(node) ? pods.filter((pod) => !pod.metadata.deletionTimestamp) : pods;
    if (left.length === 0) return;
    const held = (await Promise.all(left.map(evictWhenDue))).filter((reason) => reason !== undefined);
    if (leavesHeldIfSilent && isSilent(node) && held.length === left.length) {
      return log.warn(
        `The Node ${name} has stopped reporting, so it is not waited for, although ${listOf(held, "and", 4)}.`,
      );
    }
    const ending = left.map((pod) => `the pod ${qualifiedName(pod.metadata)} is still ending`);
    return notYet(listOf(held.length > 0 ? held : ending, "and", 4));
  };
  await waitFor(`the Node ${name} to drain`, probe, options);
}

async function evict(kube: Kube, pod: Pod): Promise<Refusal | undefined> {
  const { name, namespace, uid, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) return undefined;
  const body = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await kube.request({ method: "POST", path: pathOf(POD, pod.metadata, "eviction"), body, noRetryOn: [429, 500] });
    return undefined;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return undefined;
    // A namespace that is being deleted refuses evictions, and removes its pods by itself.
    if (hasStatus(error, 403) && error.causes.some(({ reason }) => reason === "NamespaceTerminating")) return undefined;
    if (!hasStatus(error, 429, 500)) throw error;
    return { reason: await explainRefusal(kube, pod, error), retryAt: performance.now() + error.retryAfterMs };
  }
}

/** Throws if no wait would help. */
async function explainRefusal(kube: Kube, pod: Pod, error: ApiError): Promise<string> {
  const name = qualifiedName(pod.metadata);
  const budget = error.causes.find(({ reason }) => reason === "DisruptionBudget");
  // This answer has no cause to tell it from a passing 500.
  const hasSeveralBudgets = error.message.includes("more than one PodDisruptionBudget");
  if (!budget && !hasSeveralBudgets) return `the pod ${name} cannot be evicted (${error.message})`;
  const budgets = listOf((await listBudgetsOf(kube, pod)).map(quote));
  if (budget) {
    return `the pod ${name} is held by ${budgets ? `the PodDisruptionBudget ${budgets}` : `a budget (${budget.message})`}`;
  }
  throw new FleetError(
    `The pod ${name} is under more than one PodDisruptionBudget${budgets && ` (${budgets})`}, so Kubernetes never evicts it. ` +
      "Change their selectors so that only one covers it.",
  );
}

async function listBudgetsOf(kube: Kube, { metadata }: Pod): Promise<string[]> {
  const budgets = await kube
    .list<LiveObject<{ selector?: LabelSelector }>>(DISRUPTION_BUDGET, { namespace: metadata.namespace })
    .catch(ignoring(403));
  return (budgets ?? [])
    .filter(({ spec }) => spec?.selector && selects(spec.selector, metadata.labels))
    .map((budget) => budget.metadata.name);
}
