// What an update reads when it replaces the node itself, or follows one that began to.
import { parseResourceName } from "../../../clients/gcp/names";
import type { DeployRequest } from "../../../framework/hooks";
import { alternateIdOf } from "../desired-node";
import { fingerprintOf, isOutdated, isReplacedInUpdate } from "../diff";
import { readOwnNode } from "../google";
import { hasLostSlice, isBeingDeleted, isLive, type ObservedNode, phaseOf } from "../observed-node";
import { findNode, type FoundNode, type NodeSearch } from "../ownership";
import type { TpuKind, TpuTypes } from "../types";

export interface Replacement {
  /** The node that the program has used so far. */
  old?: FoundNode;
  /** The old node runs until the new one is ready. */
  createsFirst: boolean;
  /** The new node's id. */
  id: string;
  /** Someone else's node under that id. */
  obstacle?: FoundNode;
}

export interface ReplacementObservation {
  /** What an earlier run has made or asked for, and has never put in the outputs. */
  successor?: ObservedNode & { name: string; isWanted: boolean };
  /** Absent if the node stays, or is only made again. */
  replacement?: Replacement;
}

const isGoing = (observed: ObservedNode): boolean =>
  ["absent", "lost"].includes(phaseOf(observed)) || isBeingDeleted(observed);

export async function observeReplacement(
  kind: TpuKind,
  request: DeployRequest<TpuTypes>,
  search: NodeSearch,
  found: FoundNode | undefined,
): Promise<ReplacementObservation> {
  const { args, prior } = request;
  const { api, desired, recorded } = search;
  const old = found?.creationId === recorded.creationId ? found : undefined;
  const made = await readOwnNode(api, recorded.successor ?? {});
  const isUsable = !isGoing(made) && recorded.successor?.fingerprint === fingerprintOf(kind, args);
  const wantsCreateFirst = prior !== undefined && isReplacedInUpdate(args, { ...prior, privateState: {} });

  const replaces =
    isOutdated(kind, request, recorded) ||
    (hasLostSlice(old ?? {}) && wantsCreateFirst) ||
    (isUsable && isGoing(old ?? {}));

  const name = recorded.successor?.node;
  const successor = name && phaseOf(made) !== "absent" ? { ...made, name, isWanted: replaces && isUsable } : undefined;
  if (!replaces) return { successor };

  const createsFirst = args.replacement === "createFirst" && old !== undefined && isLive(old);
  if (successor?.isWanted)
    return { successor, replacement: { old, createsFirst, id: parseResourceName(successor.name).id } };
  const id = createsFirst && parseResourceName(old.name).id === desired.id ? alternateIdOf(desired.id) : desired.id;
  const other = await findNode(
    { ...search, desired: { ...desired, id, alternateId: undefined }, recorded: {} },
    old?.name,
  );
  const obstacle = other?.creationId === recorded.successor?.creationId ? undefined : other;
  return { successor, replacement: { old, createsFirst, id, obstacle } };
}
