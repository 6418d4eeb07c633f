// How a plan names a TPU and what happens to it.
import { parseResourceName } from "../../clients/gcp/names";
import { formatPath } from "../../common/json";
import { countOf, quote } from "../../common/text";
import type { Effect, Target } from "../../framework/effects";
import { ifKnown } from "../../framework/unknown";
import { type Hardware, sizeOf } from "./accelerators";
import { nodeIdOf, zoneOf } from "./desired-node";
import type { ObservedNode } from "./observed-node";
import type { TpuArgs, TpuKind } from "./types";

function describeSize(hardware: Hardware, zone: string): string {
  const chips = sizeOf(hardware)?.chips;
  return `${chips ? countOf(chips, "chip") : hardware.acceleratorType} in ${zone}`;
}

/** `TPU "slice" (16 chips in us-west4-a)`, as far as the arguments are known. */
export function declaredTarget(args: TpuArgs): Target {
  return { kind: "TPU", name: nodeIdOf(args), detail: ifKnown(() => describeSize(args.spec, zoneOf(args))) };
}

/** `TPU "slice" (READY, 16 chips in us-west4-a)`, from the node's full name and what is there. */
export function observedTarget(name: string, { node, queued }: ObservedNode): Target {
  const { id, zone } = parseResourceName(name);
  const detail = `${(node ?? queued)?.state}, ${describeSize(node ?? queued?.settings ?? {}, zone)}`;
  return { kind: "TPU", name: id, detail };
}

export function explainReplacement(successor: TpuArgs): string {
  const size = ifKnown(() => ` (${describeSize(successor.spec, zoneOf(successor))})`) ?? "";
  return `It is deleted first, and Google may have no capacity for the new one${size}.`;
}

/** The `cause` of a v1 node's reimage. */
export function explainReimage({ runtimePath }: TpuKind, from: unknown, to: unknown): Effect["cause"] {
  return {
    path: runtimePath,
    message: `${formatPath(runtimePath)} asks for a reimage from ${quote(from)} to ${quote(to)}`,
  };
}
