import type { Metadata } from "./objects";

// These names are stored in users' clusters, so they never change.
export const FIELD_MANAGER = "pulumi-compute-fleet";
/** The prefix of this package's annotations and labels. */
export const KEY_PREFIX = "compute-fleet/";
/** The URN of the resource that an object belongs to. */
export const OWNER_ANNOTATION = `${KEY_PREFIX}owner`;
/** The id of that resource's stack, since two stacks can have the same URNs. */
export const STACK_ANNOTATION = `${KEY_PREFIX}stack`;
/** Who does the work for an object: `direct` or `controller`. */
export const MODE_ANNOTATION = `${KEY_PREFIX}mode`;

export function ownerOf(object: { metadata: Metadata }): string | undefined {
  return object.metadata.annotations?.[OWNER_ANNOTATION];
}

export function stackIdOf(object: { metadata: Metadata }): string | undefined {
  return object.metadata.annotations?.[STACK_ANNOTATION];
}
