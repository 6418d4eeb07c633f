// The steps that the plan of a create or an update is made of.
import type { Step } from "../../../framework/hooks";
import type { ClaimingObject } from "../ownership";
import type { DesiredNode, TpuPrivateState } from "../types";

export type ReplacementStep =
  | (Step & { action: "createSuccessor"; desired: DesiredNode })
  | (Step & { action: "deleteSuccessor" | "deleteOldNode" | "promoteSuccessor" });

/** A step that Google carries out. `desired` has the node's labels. */
export interface NodeStep extends Step {
  action: "awaitNode" | "deleteLostNode" | "createNode" | "updateNode";
  desired: DesiredNode;
  /** The node is still being made for a create that has not returned, so nothing uses it by the time of an update. */
  resumesCreate?: boolean;
}

export type DeployStep =
  | NodeStep
  | ReplacementStep
  | (Step & { action: "detachFormerOwner"; claimedBy: ClaimingObject })
  | (Step & { action: "recordIdentity"; privateState: TpuPrivateState })
  | (Step & { action: "writeObject" | "writeStatus" | "awaitController" });
