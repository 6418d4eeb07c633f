// Whose an object is. A URN alone cannot say, since stacks in two backends may share every name.
import { quote } from "../../common/text";
import {
  MODE_ANNOTATION,
  OWNER_ANNOTATION,
  ownerOf,
  STACK_ANNOTATION,
  stackIdOf,
} from "../../clients/kubernetes/annotations";
import { type LiveObject, type Manifest, type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import type { Resource } from "../resource";

export interface Claimant {
  owner: string;
  /** The id of the stack that is running. A refresh and a destroy do not know it. */
  stackId?: string;
  /** What the state says was written, which is another URN after an alias or a stack rename. */
  recorded?: { owner: string; stackId?: string; uid?: string };
}

export function isOwnedBy(object: LiveObject, { owner, stackId, recorded }: Claimant): boolean {
  const [mark, stamp] = [ownerOf(object), stackIdOf(object)];
  const isFile = object.metadata.uid === "";
  if (isFile) return mark !== undefined && (mark === owner || mark === recorded?.owner);
  // This is how a create that was killed finds its object again.
  if (mark === owner && stamp !== undefined && stamp === stackId) return true;
  if (!recorded) return false;
  if (mark === recorded.owner && stamp === recorded.stackId) return true;
  // The UID still tells our object when someone has removed its annotations.
  return object.metadata.uid === recorded.uid && (mark ?? recorded.owner) === recorded.owner && stamp === undefined;
}

/** The owner of an object that is not the resource's own, as a message names it. */
export function describeOwner({ owner }: Pick<Resource, "owner">, object: LiveObject): string | undefined {
  const [mark, stamp] = [ownerOf(object), stackIdOf(object)];
  return mark === owner ? `${mark} of another stack with the same name${stamp ? ` (its id is ${stamp})` : ""}` : mark;
}

export function describeObject({ definition }: Resource, object: { metadata: ObjectRef }): string {
  return `${definition.kind.kind} ${quote(qualifiedName(object.metadata))}`;
}

export function withMarks(manifest: Manifest, marks: { owner: string; stackId?: string; mode: string }): Manifest {
  const annotations = {
    ...manifest.metadata.annotations,
    [OWNER_ANNOTATION]: marks.owner,
    ...(marks.stackId && { [STACK_ANNOTATION]: marks.stackId }),
    [MODE_ANNOTATION]: marks.mode,
  };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** As a merge patch of an object's annotations, it removes the marks. */
export const NO_MARKS = { [OWNER_ANNOTATION]: null, [STACK_ANNOTATION]: null, [MODE_ANNOTATION]: null };
