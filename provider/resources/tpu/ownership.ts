// Finding the node that a create or an update would use, and telling whose it is. It only reads.
import type { TpuApi } from "../../clients/gcp/connect";
import { ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import type { Kube } from "../../clients/kubernetes/client";
import { ignoring } from "../../clients/kubernetes/errors";
import type { Kind, LiveObject } from "../../clients/kubernetes/objects";
import type { ResourceRequest } from "../../framework/hooks";
import { candidateNames } from "./desired-node";
import { readNode } from "./google";
import {
  CREATION_ANNOTATION,
  FINGERPRINT_ANNOTATION,
  NODE_ANNOTATION,
  SUCCESSOR_CREATION_ANNOTATION,
  SUCCESSOR_FINGERPRINT_ANNOTATION,
  SUCCESSOR_NODE_ANNOTATION,
} from "./manifest";
import { TPU_NODE } from "./node/schema";
import { creationIdOf, filterByIdentity, findCreationLabel, type ObservedNode, phaseOf } from "./observed-node";
import { restoreNodeName } from "./secrets";
import type { DesiredNode, TpuArgs, TpuPrivateState, TpuTypes } from "./types";
import { TPU_VIRTUAL_MACHINE } from "./virtual-machine/schema";

/**
 * The private state, corrected by the object, which is written before the node and so survives a kill. `args` are
 * those last applied. A rendered file may be an old copy, or that of another stack with the same URNs, so it is ignored.
 */
export function recoverPrivateState(
  request: Pick<ResourceRequest<TpuTypes>, "privateState" | "object" | "store" | "isRestored">,
  args: TpuArgs,
): TpuPrivateState {
  const { privateState, object, store, isRestored } = request;
  const annotations = object?.metadata.annotations ?? {};
  const { [CREATION_ANNOTATION]: creationId, [NODE_ANNOTATION]: written } = annotations;
  if (store !== "cluster" || isRestored || !creationId || !written) return privateState;
  const recovered = withIdentity(privateState, creationId, restoreNodeName(written, args));
  const { [SUCCESSOR_CREATION_ANNOTATION]: successorId, [SUCCESSOR_NODE_ANNOTATION]: successorNode = "" } = annotations;
  const successor = !successorId
    ? undefined
    : {
        ...withIdentity(privateState.successor ?? {}, successorId, restoreNodeName(successorNode, args)),
        fingerprint: annotations[SUCCESSOR_FINGERPRINT_ANNOTATION],
      };
  // A replacement may have been killed after its last write, which leaves the state with the old node's arguments.
  const fingerprint = annotations[FINGERPRINT_ANNOTATION];
  const wasReplaced = fingerprint !== undefined && (privateState.creationId ?? creationId) !== creationId;
  return { ...recovered, successor, ...((successor || wasReplaced) && { replacing: true, fingerprint }) };
}

function withIdentity(recorded: TpuPrivateState, creationId: string, node = recorded.node): TpuPrivateState {
  if (creationId === recorded.creationId && node === recorded.node) return recorded;
  return { ...recorded, creationId, node, adoptedId: undefined, createdAt: undefined, request: undefined };
}

/** A TPUNode or a TPUVirtualMachine in the cluster that records a node's creation id. */
export interface ClaimingObject {
  kind: Kind;
  object: LiveObject;
}

async function findClaimingObject(kube: Kube, creationId: string): Promise<ClaimingObject | undefined> {
  for (const kind of [TPU_NODE, TPU_VIRTUAL_MACHINE]) {
    const objects = await kube.list(kind, { metadataOnly: true }).catch(ignoring(403));
    const object = objects?.find(({ metadata }) => metadata.annotations?.[CREATION_ANNOTATION] === creationId);
    if (object) return { kind, object };
  }
  return undefined;
}

export interface NodeSearch {
  api: TpuApi;
  kube?: Kube;
  urn: string;
  stackId?: string;
  desired: DesiredNode;
  recorded: TpuPrivateState;
  /** The id that a killed run of this resource would have used, with no object to record it. */
  derivedId: string;
  /** Config Connector has run the node for this resource until now. */
  wasControlled: boolean;
}

export interface FoundNode extends ObservedNode {
  name: string;
  creationId: string;
  /** It is neither this resource's nor about to pass to it from Config Connector. */
  foreign: boolean;
  /** Only of a foreign node. */
  claimedBy?: ClaimingObject;
}

/** Reads every name that the node may have, but for `except`. The resource's own node comes before any other. */
export async function findNode(search: NodeSearch, except?: string): Promise<FoundNode | undefined> {
  const { api, kube, recorded, derivedId, wasControlled } = search;
  const candidates = candidateNames(search.desired);
  let other: Omit<FoundNode, "foreign"> | undefined;
  for (const name of new Set([recorded.node ?? [], candidates].flat())) {
    if (name === except) continue;
    const observed = await readNode(api, name, name === recorded.node ? recorded : undefined);
    const own = filterByIdentity(observed, recorded);
    if (recorded.creationId && phaseOf(own) !== "absent") {
      return { ...own, name, creationId: recorded.creationId, foreign: false };
    }
    const creationId = creationIdOf(observed);
    if (!creationId || !candidates.includes(name)) continue;
    if (!other || creationId === derivedId) other = { ...filterByIdentity(observed, { creationId }), name, creationId };
  }
  if (!other) return undefined;
  const claimedBy = kube && (await findClaimingObject(kube, other.creationId));
  // Config Connector adds no creation label, so a node that has one is another resource's.
  const isOwn = claimedBy
    ? ownerOf(claimedBy.object) === search.urn && stackIdOf(claimedBy.object) === search.stackId
    : other.creationId === derivedId || (wasControlled && !findCreationLabel(other));
  return { ...other, foreign: !isOwn, claimedBy: isOwn ? undefined : claimedBy };
}
