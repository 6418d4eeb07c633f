// What a resource gives to `compute-fleet status`: a row for each of its objects.
import { ownerOf } from "../../clients/kubernetes/annotations";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import { type Kind, type LiveObject, qualifiedName } from "../../clients/kubernetes/objects";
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

/** Reads the cluster. What the credentials may not read is reported as not checked, and fails nothing. */
export interface StatusReader {
  /** Each kind is listed once. The list is empty if it is forbidden. */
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
export function statusRow(
  kind: string,
  object: LiveObject,
  facts: Pick<StatusRow, "state" | "detail" | "problem">,
): StatusRow {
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
