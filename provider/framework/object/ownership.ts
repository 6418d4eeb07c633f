// Whose an object is. A URN alone cannot say, since stacks in two backends may share every name.
import {
  MODE_ANNOTATION,
  OWNER_ANNOTATION,
  ownerOf,
  STACK_ANNOTATION,
  stackIdOf,
} from "../../clients/kubernetes/annotations";
import { type LiveObject, type Manifest, type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import { quote } from "../../common/text";
import type { Desired, State } from "../resource";
import { parseUrn, stackNameOf, titleOf } from "../urn";
import { acceptedWritesAnnotation } from "./operator";

export interface Claimant {
  urn: string;
  /** The id of the stack that is running. A refresh and a destroy do not know it. */
  stackId?: string;
  /** What the state says was written, which is another URN after an alias or a stack rename. */
  recorded?: Pick<State, "urn" | "stackId" | "uid" | "clusterId" | "restoredAt">;
}

export function isOwnedBy(object: LiveObject, { urn, stackId, recorded }: Claimant): boolean {
  const [owner, ownerStack] = [ownerOf(object), stackIdOf(object)];
  const isFile = object.metadata.uid === "";
  if (isFile) return owner !== undefined && (owner === urn || owner === recorded?.urn);
  // This is how a create that was killed finds its object again.
  if (owner === urn && ownerStack !== undefined && ownerStack === stackId) return true;
  if (!recorded) return false;
  if (owner === recorded.urn && ownerStack === recorded.stackId) return true;
  // The UID still tells our object when someone has removed its annotations.
  return object.metadata.uid === recorded.uid && (owner ?? recorded.urn) === recorded.urn && ownerStack === undefined;
}

/** The owner of an object that is not the resource's own, as a message names it. */
export function describeOwner({ urn }: Pick<Desired, "urn">, object: LiveObject): string | undefined {
  const [owner, ownerStack] = [ownerOf(object), stackIdOf(object)];
  if (!owner?.startsWith("urn:pulumi:")) return owner;
  const resource = titleOf(owner) === titleOf(urn) ? "its namesake" : titleOf(owner);
  if (owner !== urn) return `${resource} of the stack ${stackNameOf(owner)}`;
  return `${resource} of another stack with the same name${ownerStack ? ` (its id is ${ownerStack})` : ""}`;
}

/** `Queue "vision"`, or `the Queue` where that is the resource's own name too, which opens the line already. */
export function describeObject({ type, urn }: Desired, { metadata }: { metadata: ObjectRef }): string {
  if (metadata.name !== parseUrn(urn).name) return `${type.kind.kind} ${quote(qualifiedName(metadata))}`;
  return `the ${type.kind.kind}${inNamespace(metadata)}`;
}

/** The start of a sentence about an object that has the name which a resource wants. */
export function describeTakenName({ type, urn }: Desired, { metadata }: { metadata: ObjectRef }): string {
  const object = `${type.kind.kind} of that name${inNamespace(metadata)} already exists`;
  return metadata.name === parseUrn(urn).name
    ? `A ${object}`
    : `metadata.name is ${quote(metadata.name)}, but a ${object}`;
}

function inNamespace({ namespace }: ObjectRef): string {
  return namespace ? ` in the namespace ${quote(namespace)}` : "";
}

/** The manifest with the annotations that say whose it is and who drives it. */
export function withOwner(
  manifest: Manifest,
  owner: Pick<State, "urn" | "stackId" | "mode" | "acceptedWrites">,
): Manifest {
  const { urn, stackId, mode, acceptedWrites = [] } = owner;
  const annotations = {
    ...manifest.metadata.annotations,
    [OWNER_ANNOTATION]: urn,
    ...(stackId && { [STACK_ANNOTATION]: stackId }),
    [MODE_ANNOTATION]: mode,
    ...(mode === "direct" &&
      acceptedWrites.length > 0 && { [acceptedWritesAnnotation.key]: JSON.stringify(acceptedWrites) }),
  };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** As a merge patch of an object's annotations, it removes those of `withOwner`. */
export const NO_OWNER = {
  [OWNER_ANNOTATION]: null,
  [STACK_ANNOTATION]: null,
  [MODE_ANNOTATION]: null,
  [acceptedWritesAnnotation.key]: null,
};
