// Whether a node that exists may be used. The preview and the deployment ask the same question.
import { listOf } from "../../common/text";
import type { TpuApi } from "../../clients/gcp/connect";
import { nodeName, placeOf, requestName } from "../../clients/gcp/names";
import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import type { Kind, LiveObject } from "../../clients/kubernetes/objects";
import type { Memory, Order, TpuArgs } from "./flavor";
import { type Claim, claimed, creationIdOf, findCreationLabel, type Holding, phaseOf } from "./holding";
import { CREATION_MARK, NODE_MARK } from "./manifest";
import { TPU_NODE } from "./node/schema";
import { restoreNodeName } from "./secrets";
import { mismatches, traitsOf } from "./traits";
import { TPU_VIRTUAL_MACHINE } from "./virtual-machine/schema";

/** What is under a node's name, whoever it belongs to. */
export async function lookAt(api: TpuApi, name: string, knownRequest?: string): Promise<Holding> {
  const node = await api.getNode(name);
  if (api.version === "v1") return { node };
  return { node, request: await api.getRequest(node?.queuedResource || knownRequest || requestName(placeOf(name))) };
}

/** The memory, corrected by the object, which is written first and so survives a kill. `args` are those last applied. */
export function recall(memory: Partial<Memory>, object: LiveObject | undefined, args: TpuArgs): Partial<Memory> {
  const { [CREATION_MARK]: creationId, [NODE_MARK]: written } = object?.metadata.annotations ?? {};
  if (!creationId || !written) return memory;
  const node = restoreNodeName(written, args) ?? memory.node;
  if (creationId === memory.creationId && node === memory.node) return memory;
  return { ...memory, creationId, node, createdAt: undefined, request: undefined };
}

export interface Holder {
  kind: Kind;
  object: LiveObject;
}

async function findHolder(kube: Kube, creationId: string): Promise<Holder | undefined> {
  for (const kind of [TPU_NODE, TPU_VIRTUAL_MACHINE]) {
    const objects = await kube.list(kind, { metadataOnly: true }).catch(ignoring(403));
    const object = objects?.find(({ metadata }) => metadata.annotations?.[CREATION_MARK] === creationId);
    if (object) return { kind, object };
  }
  return undefined;
}

export interface Inquiry {
  api: TpuApi;
  kube?: Kube;
  owner: string;
  stackId?: string;
  args: TpuArgs;
  order: Order;
  memory: Partial<Memory>;
  /** The id that a killed run of this resource would have used, with no object to record it. */
  derivedId: string;
  /** A controller has run the node for this resource until now. */
  inherited: boolean;
  /** The resource is taking over its object, and with it the node that the object names. */
  adopting: boolean;
  /** The creation id of the resource that this one replaces. */
  formerId?: string;
}

export interface Discovery extends Holding {
  name: string;
  creationId: string;
  /** It is neither this resource's nor about to pass to it from its controller. */
  foreign: boolean;
  /** The object that claims a foreign node. */
  holder?: Holder;
}

/** Looks wherever the node may be, but for `except`. One of our own comes before any other. */
export async function discover(inquiry: Inquiry, except?: string): Promise<Discovery | undefined> {
  const { api, kube, order, memory, derivedId, inherited } = inquiry;
  const candidates = [order.zone, ...order.fallbackZones].map((zone) => nodeName({ ...order, zone }));
  const claim: Claim = memory;
  let other: Omit<Discovery, "foreign"> | undefined;
  for (const name of new Set([memory.node ?? [], candidates].flat())) {
    if (name === except) continue;
    const found = await lookAt(api, name, name === memory.node ? memory.request : undefined);
    const own = claimed(found, claim);
    if (claim.creationId && phaseOf(own) !== "absent") {
      return { ...own, name, creationId: claim.creationId, foreign: false };
    }
    const made = (found.node?.queuedResource && found.request) || (found.node ?? found.request);
    if (!made || !candidates.includes(name)) continue;
    const creationId = creationIdOf(made);
    if (!other || creationId === derivedId) other = { ...claimed(found, { creationId }), name, creationId };
  }
  if (!other) return undefined;
  const holder = kube && (await findHolder(kube, other.creationId));
  // A controller adds no label, so a node that has one is another resource's.
  const isOwn = holder
    ? ownerOf(holder.object) === inquiry.owner && stackIdOf(holder.object) === inquiry.stackId
    : other.creationId === derivedId || (inherited && !findCreationLabel(other));
  return { ...other, foreign: !isOwn, holder: isOwn ? undefined : holder };
}

/** How the node is not what the order asks for, as a clause. */
export function unlike(order: Order, { name, node, request }: Discovery): string | undefined {
  const place = placeOf(name);
  const isInPlace = place.project === order.project && place.id === order.id;
  if (!isInPlace) return `it is not ${nodeName(order)}`;
  const settings = node ?? request?.settings;
  if (!settings) return undefined;
  const wanted = traitsOf(order.settings, order.api, order.project);
  return listOf(mismatches(wanted, traitsOf(settings, node?.api ?? "v2", order.project))) || undefined;
}
