// What a resource gives to `compute-fleet status`: a row for each of its objects.
import { ownerOf } from "../../clients/kubernetes/annotations";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import { isCordonedByUs, type Node, whyNotReady } from "../../clients/kubernetes/nodes/node";
import { type Kind, type LiveObject, qualifiedName } from "../../clients/kubernetes/objects";
import { DAY_MS } from "../../common/duration";
import { parseUrn } from "../urn";

export interface StatusRow {
  kind: string;
  name: string;
  /** `project/stack` of the owner, if it has one. */
  stack?: string;
  state: string;
  detail: string;
  /** Set when it is unhealthy. */
  problem?: string;
}

export type RowFacts = Pick<StatusRow, "state" | "detail" | "problem">;

export interface StatusSection {
  rows: StatusRow[];
  /** The problems that belong to no one object. */
  faults?: StatusRow[];
  /** What this cluster cannot show. */
  notes?: string[];
}

/** Reads the cluster. What the credentials may not read is reported as not checked, and fails nothing. */
export interface StatusReader {
  /** In milliseconds since 1970. */
  now: number;
  /** Each kind is listed once. The result is `undefined` if it is forbidden. */
  tryList<T>(kind: Kind): Promise<T[] | undefined>;
  /** The same, but empty if it is forbidden. Nothing may be called missing on its word. */
  list<T>(kind: Kind): Promise<T[]>;
  /** For any other read. The result is `undefined` if it is forbidden. */
  tryRead<T>(read: (kube: Kube) => Promise<T>): Promise<T | undefined>;
}

export const NO_STATUS = "nothing has written its status";

/** `project/stack` of the object's owner. */
export function stackOf(object: LiveObject | undefined): string | undefined {
  const owner = object && ownerOf(object);
  return owner && `${parseUrn(owner).project}/${parseUrn(owner).stack}`;
}

/** An object that is being deleted is unhealthy, whatever `facts` say. */
export function statusRow(kind: string, object: LiveObject, facts: RowFacts): StatusRow {
  const terminating = object.metadata.deletionTimestamp && {
    state: "Terminating",
    problem: facts.problem ?? "it is being deleted",
  };
  return { kind, name: qualifiedName(object.metadata), stack: stackOf(object), ...facts, ...terminating };
}

/** The message of a `Ready` condition that is present and not true. */
export function whyConditionNotReady(conditions: readonly Condition[] | undefined): string | undefined {
  const ready = findCondition(conditions, "Ready");
  return ready && ready.status !== "True" ? ready.message || ready.reason || "it is not ready" : undefined;
}

/** Whether a Node that should be there takes pods. */
export function judgeNode(name: string, node: Node | undefined): Omit<RowFacts, "detail"> {
  if (!node) return { state: "Missing", problem: `the Node ${name} is gone. Run "pulumi up --refresh"` };
  const unready = whyNotReady(name, node);
  if (unready) return { state: "NotReady", problem: unready };
  if (!node.spec?.unschedulable) return { state: "Ready" };
  const hint = isCordonedByUs(node)
    ? 'A deployment is under way, or "pulumi up --refresh" finishes it'
    : `"kubectl uncordon ${name}" puts it back in service`;
  return { state: "Cordoned", problem: `the Node ${name} is cordoned. ${hint}` };
}

const EXPIRY_NOTICE_DAYS = 30;

/** A clause, for a time that is near or past. */
export function describeExpiry(subject: string, time: string | undefined, now: number): string | undefined {
  const days = Math.floor((Date.parse(time ?? "") - now) / DAY_MS);
  if (!time || !(days < EXPIRY_NOTICE_DAYS)) return undefined;
  return `${subject} ${days < 0 ? "expired" : "will expire"} on ${time.slice(0, 10)}`;
}
