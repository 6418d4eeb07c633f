// What exists under a node's name, whose it is and how it is doing.
import { createHash } from "node:crypto";
import type { CloudNode, CloudRequest } from "../../clients/gcp/nodes";
import type { Memory } from "./flavor";
import { CREATION_LABEL } from "./manifest";

/** A node, the request for it, both or neither. */
export interface Holding {
  node?: CloudNode;
  request?: CloudRequest;
}

export type Claim = Partial<Pick<Memory, "creationId" | "createdAt">>;

/**
 * - `lost`: it holds its name and quota, and will never run again.
 * - `changing`: on its way to another state.
 * - `unusable`: stopped, hidden or under repair. It may come back, so it is kept.
 */
export type Phase = "absent" | "lost" | "changing" | "unusable" | "ready";

const LOST = ["PREEMPTED", "TERMINATED", "FAILED", "SUSPENDED"];
const CHANGING = ["CREATING", "RESTARTING", "REIMAGING", "STOPPING", "STARTING", "DELETING"];

export const isWaiting = ({ state }: CloudRequest): boolean =>
  state === "ACCEPTED" || state === "WAITING_FOR_RESOURCES";
export const isLost = ({ state }: CloudNode | CloudRequest): boolean => LOST.includes(state);
export const isChanging = ({ state }: CloudNode): boolean => CHANGING.includes(state);

export function isLeaving({ node, request }: Holding): boolean {
  return [node?.state, request?.state].some((state) => state === "DELETING" || state === "SUSPENDING");
}

export function phaseOf({ node, request }: Holding): Phase {
  if (!node) return !request ? "absent" : isLost(request) ? "lost" : "changing";
  if (isLost(node)) return "lost";
  if (isChanging(node) || (request && request.state !== "ACTIVE" && !isLost(request))) return "changing";
  return node.state === "READY" ? "ready" : "unusable";
}

/** A clause such as `the node is REPAIRING (a host has failed)`. */
export function describeHolding({ node, request }: Holding): string {
  const because = (reason: string | undefined): string => (reason ? ` (${reason})` : "");
  const clauses = [
    request && `the queued resource is ${request.state}${because(request.error?.message)}`,
    node && `the node is ${node.state}${because(node.healthDescription)}`,
  ];
  return clauses.filter(Boolean).join(" and ") || "the node does not exist";
}

export function createdAt({ createTime }: CloudNode | CloudRequest): string {
  return `at-${createTime?.seconds ?? 0}-${createTime?.nanos ?? 0}`;
}

/** What we made has a label. What we did not, and cannot label in v1, is told by the moment of its creation. */
export function creationIdOf(made: CloudNode | CloudRequest): string {
  return made.labels?.[CREATION_LABEL] ?? createdAt(made);
}

/**
 * The creation id of a node that is made before any object can record one. The next run derives it again, and another
 * stack with the same URNs does not.
 */
export function derivedId({ owner, stackId }: { owner: string; stackId?: string }, clusterId: string = ""): string {
  const identity = [clusterId, owner, ...(stackId ? [stackId] : [])].join(" ");
  return createHash("sha256").update(identity).digest("hex").slice(0, 32);
}

/** The id that the node, or until there is one its request, has been labelled with. */
export function findCreationLabel({ node, request }: Holding): string | undefined {
  return (node ?? request)?.labels?.[CREATION_LABEL];
}

/** The part of what was found that a claim covers. A node and the request that made it go together. */
export function claimed({ node, request }: Holding, claim: Claim): Holding {
  const covers = (made: CloudNode | CloudRequest | undefined): boolean =>
    made !== undefined &&
    (creationIdOf(made) === claim.creationId || [claim.creationId, claim.createdAt].includes(createdAt(made)));
  if (request && node?.queuedResource) return covers(node) || covers(request) ? { node, request } : {};
  return { node: covers(node) ? node : undefined, request: covers(request) ? request : undefined };
}
