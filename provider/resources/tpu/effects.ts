// How a plan names a TPU and what happens to it.
import { parseResourceName } from "../../clients/gcp/names";
import { formatPath } from "../../common/json";
import { countOf, quote } from "../../common/text";
import type { Effect, Target } from "../../framework/effects";
import { ifKnown } from "../../framework/unknown";
import { type Hardware, sizeOf } from "./accelerators";
import { nodeIdOf, zoneOf } from "./desired-node";
import { describeNode, isLive, type ObservedNode } from "./observed-node";
import type { TpuArgs, TpuKind } from "./types";

/** The `cause` of the loss of a node that is replaced. */
export const REPLACES: Effect["cause"] = { path: ["allowWipe"], message: "This change replaces it" };

function describeSize(hardware: Hardware, zone: string, slices: number = 1): string {
  const chips = sizeOf(hardware)?.chips;
  const group = slices > 1 ? `${slices} slices of ` : "";
  return `${group}${chips ? countOf(chips, "chip") : hardware.acceleratorType} in ${zone}`;
}

/** `TPU "slice" (16 chips in us-west4-a)`, as far as the arguments are known. */
export function declaredTarget(args: TpuArgs): Target {
  return {
    kind: "TPU",
    name: nodeIdOf(args),
    detail: ifKnown(() => describeSize(args.spec, zoneOf(args), args.slices)),
  };
}

/** `TPU "slice" (READY, 16 chips in us-west4-a)`, from the node's full name and what is there. */
export function observedTarget(name: string, { node, queued, slices }: ObservedNode): Target {
  const { id, zone } = parseResourceName(name);
  const detail = `${(node ?? queued)?.state}, ${describeSize(node ?? queued?.settings ?? {}, zone, slices?.length)}`;
  return { kind: "TPU", name: id, detail };
}

export function explainReplacement(successor: TpuArgs): string {
  const size = ifKnown(() => ` (${describeSize(successor.spec, zoneOf(successor), successor.slices)})`) ?? "";
  return `It is deleted first, and Google may have no capacity for the new one${size}.`;
}

/** The `cause` of a v1 node's reimage. */
export function explainReimage({ runtimePath }: TpuKind, from: unknown, to: unknown): Effect["cause"] {
  return {
    path: runtimePath,
    message: `${formatPath(runtimePath)} asks for a reimage from ${quote(from)} to ${quote(to)}`,
  };
}

/** What deleting a node that is lost comes to. The slices of its group that still run go with it. */
export function lostNodeEffect(name: string, observed: ObservedNode): Effect {
  const target = observedTarget(name, observed);
  if (!isLive(observed)) return { verb: "delete", target };
  const message = `A group is only made again whole, and ${describeNode(observed)}`;
  return { verb: "wipe", target, loss: true, cause: { path: ["allowWipe"], message } };
}
