// What a resource class gives to `compute-fleet review`, which reads the whole plan of a preview.
import type { Node } from "../../clients/kubernetes/nodes/node";
import type { Kind, LiveObject, ObjectRef } from "../../clients/kubernetes/objects";
import type { Target } from "../effects";
import type { Args } from "../resource";

/** What cannot be told from the class's plans. Reading an unknown or a secret value of `args` throws. */
export interface Reviewer {
  className: string;
  countHosts?(args: Args): number;
  /** `undefined` for hardware that this release does not know. */
  countTpuChips?(args: Args): number | undefined;
  /** The Node of a host that one of the class's effects names. */
  findNode?(host: Target, nodes: ReadonlyMap<string, Node>): Node | undefined;
  /** Whether the arguments name a host, which then stays in the cluster although it may be reset on the way. */
  hasHost?(args: Args, host: Target): boolean;
  /** Whether its delete leaves its object, and all that is in it. */
  borrowsObject?(args: Args): boolean;
  /** In a deployment its delete observes more than in a preview, but of a Secret only the metadata. So a review tries that. */
  observesOnlyMetadata?: boolean;
  /** Another object, as it will be once the resources of this class for which `isDeleted` holds are gone. */
  afterDeletes?(kind: Kind, object: LiveObject, isDeleted: (ref: ObjectRef) => boolean): LiveObject;
}
