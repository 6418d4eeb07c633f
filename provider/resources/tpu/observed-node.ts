// What exists under a node's name, whose it is and how it is doing. All of it is pure.
import { createHash } from "node:crypto";
import type { CloudNode, QueuedResource, TpuApiVersion } from "../../clients/gcp/nodes";
import { listOf } from "../../common/text";
import { CREATION_LABEL } from "./manifest";
import type { TpuPrivateState } from "./types";

/** A node, the queued resource that asks for it, both or neither. */
export interface ObservedNode {
  node?: CloudNode;
  queued?: QueuedResource;
  /** Of a Multislice group, each slice that was asked for, if it exists. `node` is then the first that does. */
  slices?: (CloudNode | undefined)[];
}

/** The node's full name. For a group, and until there is a node, the queued resource's. */
export const nameOf = ({ node, queued, slices }: ObservedNode): string =>
  (slices ? queued : (node ?? queued))?.name ?? "";

export const nodesOf = ({ node, slices = [node] }: ObservedNode): CloudNode[] =>
  slices.filter((one) => one !== undefined);

/** What tells a resource's node from any other of its name. */
type TpuIdentity = Pick<TpuPrivateState, "creationId" | "adoptedId" | "createdAt">;

/**
 * - `lost`: it holds its name and quota, and will never run again.
 * - `changing`: on its way to another state.
 * - `unusable`: stopped, hidden or under repair. It may come back, so it is kept.
 */
type NodePhase = "absent" | "lost" | "changing" | "unusable" | "ready";

const LOST = ["PREEMPTED", "TERMINATED", "FAILED", "SUSPENDED"];
const CHANGING = ["CREATING", "RESTARTING", "REIMAGING", "STOPPING", "STARTING", "DELETING"];

export const isWaiting = ({ state }: QueuedResource): boolean =>
  state === "ACCEPTED" || state === "WAITING_FOR_RESOURCES";
export const isLost = ({ state }: CloudNode | QueuedResource): boolean => LOST.includes(state);
export const isChanging = ({ state }: CloudNode): boolean => CHANGING.includes(state);

export function isBeingDeleted({ node, queued, slices }: ObservedNode): boolean {
  return [!slices && node?.state, queued?.state].some((state) => state === "DELETING" || state === "SUSPENDING");
}

/** Whether there may be work or files to lose. A node that is lost, being made or being deleted has none. */
export function isLive(observed: ObservedNode): boolean {
  return (
    !isBeingDeleted(observed) &&
    nodesOf(observed).some((node) => !isLost(node) && node.state !== "CREATING" && node.state !== "DELETING")
  );
}

/** A group is as well as its worst slice. Google never makes one slice of it again. */
function phaseOfGroup(slices: (CloudNode | undefined)[], queued: QueuedResource | undefined): NodePhase {
  const isGone = (node?: CloudNode): boolean => queued?.state === "ACTIVE" && (!node || node.state === "DELETING");
  const phases = slices.map((node) => (isGone(node) ? "lost" : phaseOf({ node, queued })));
  return (["lost", "changing", "unusable"] as const).find((phase) => phases.includes(phase)) ?? "ready";
}

/** Some slices of a group are lost, and others still run. */
export const hasLostSlice = (observed: ObservedNode): boolean => phaseOf(observed) === "lost" && isLive(observed);

export function phaseOf({ node, queued, slices }: ObservedNode): NodePhase {
  if (slices) return phaseOfGroup(slices, queued);
  if (!node) return !queued ? "absent" : isLost(queued) ? "lost" : "changing";
  if (isLost(node)) return "lost";
  if (isChanging(node) || (queued && queued.state !== "ACTIVE" && !isLost(queued))) return "changing";
  return node.state === "READY" ? "ready" : "unusable";
}

/** A clause such as `the node is REPAIRING (a host has failed)`. */
export function describeNode({ node, queued, slices }: ObservedNode): string {
  const because = (reason: string | undefined): string => (reason ? ` (${reason})` : "");
  const unready = (slices ?? []).flatMap((slice, index) => {
    if (slice?.state === "READY") return [];
    return `slice ${index} ${slice ? `is ${slice.state}${because(slice.healthDescription)}` : "does not exist"}`;
  });
  const clauses = [
    queued && `the queued resource is ${queued.state}${because(queued.error?.message)}`,
    node &&
      (slices
        ? listOf(unready) || "every slice is READY"
        : `the node is ${node.state}${because(node.healthDescription)}`),
  ];
  return clauses.filter(Boolean).join(" and ") || "the node does not exist";
}

/** Why a node that has settled takes no edit, if it does not. A stopped one can be updated, and cannot be reimaged. */
export function whyNotEditable(name: string, observed: ObservedNode, api: TpuApiVersion): string | undefined {
  const isStopped = observed.node?.state === "STOPPED";
  if (phaseOf(observed) === "ready" || (isStopped && api === "v2")) return undefined;
  const hint = isStopped ? "Start it, and run this again." : "Run this again later.";
  return `${name} cannot be changed now: ${describeNode(observed)}. ${hint}`;
}

/** The moment of creation, written so that it can serve as a creation id. */
export function createdAt({ createTime }: CloudNode | QueuedResource): string {
  return `at-${createTime?.seconds ?? 0}-${createTime?.nanos ?? 0}`;
}

/** The creation label of the node or, until there is a node, of its queued resource. */
export function findCreationLabel({ node, queued }: ObservedNode): string | undefined {
  return (node ?? queued)?.labels?.[CREATION_LABEL];
}

/** What this package made has a label. Anything else, which v1 cannot label, is told by the moment of its creation. */
export function creationIdOf({ node, queued }: ObservedNode): string | undefined {
  const first = (node?.queuedResource && queued) || (node ?? queued);
  return first && (node?.labels?.[CREATION_LABEL] ?? first.labels?.[CREATION_LABEL] ?? createdAt(first));
}

/** What a creation id begins with if an object in this cluster records it before the node is made. It never changes. */
export function clusterMarkOf(clusterId: string): string {
  return `${createHash("sha256").update(clusterId).digest("hex").slice(0, 16)}-`;
}

/**
 * The creation id of a node that is made before any object can record one. The next run derives it again, and another
 * stack with the same URNs does not.
 */
export function deriveCreationId({ urn, stackId }: { urn: string; stackId?: string }, clusterId: string = ""): string {
  const identity = [clusterId, urn, ...(stackId ? [stackId] : [])].join(" ");
  return createHash("sha256").update(identity).digest("hex").slice(0, 32);
}

/**
 * The part of what was found that has this identity. A node and the queued resource that made it go together. A node
 * with another creation label is never included, since a resource elsewhere has adopted it.
 */
export function filterByIdentity({ node, queued, slices }: ObservedNode, identity: TpuIdentity): ObservedNode {
  const matches = (made: CloudNode | QueuedResource | undefined): boolean => {
    const label = made?.labels?.[CREATION_LABEL];
    if (label) return label === identity.creationId || label === identity.adoptedId;
    return made !== undefined && [identity.creationId, identity.createdAt].includes(createdAt(made));
  };
  if (queued && node?.queuedResource) {
    return matches(node) || (!findCreationLabel({ node }) && matches(queued)) ? { node, queued, slices } : {};
  }
  if (slices) return matches(queued) ? { node, queued, slices } : {};
  return { node: matches(node) ? node : undefined, queued: matches(queued) ? queued : undefined };
}
