// A node that runs is not replaced or reimaged without `allowWipe`: its work ends, and its capacity may not come back.
import { quote } from "../../common/text";
import { findCondition } from "../../clients/kubernetes/conditions";
import { type Finding, refusal, type Replacement } from "../../framework/definition";
import type { Order, TpuArgs, TpuShape, TpuStatus } from "./flavor";
import { describeHolding, type Holding, isLeaving, isLost } from "./holding";
import { abandons } from "./manifest";

const LOST_REASONS = ["Preempted", "Terminated"];

/** A clause about a node that may have work or files on it. One that is lost, on its way or going has none. */
export function describeLiveNode(holding: Holding): string | undefined {
  const { node } = holding;
  if (!node || isLost(node) || isLeaving(holding) || node.state === "CREATING") return undefined;
  return describeHolding({ node });
}

/** Like `describeLiveNode`, where Google cannot be asked. */
export function describeReportedNode(status: TpuStatus | undefined): string | undefined {
  const { status: ready, reason = "" } = findCondition(status?.conditions, "Ready") ?? {};
  const endpoints = status?.networkEndpoints ?? status?.observedState?.networkEndpoints ?? [];
  const isLive = ready === "True" || reason === "Stopped" || (endpoints.length > 0 && !LOST_REASONS.includes(reason));
  return isLive ? "its status shows a node" : undefined;
}

export function checkWipe(live: string | undefined, args: TpuArgs): Finding[] {
  if (!live || args.allowWipe) return [];
  return [
    refusal(
      `This change replaces it, but ${live}. That would end its work and erase its boot disks, and the zone may have ` +
        "no room for the new one. Set allowWipe: true, or undo the change.",
    ),
  ];
}

export function checkReimage(
  live: string | undefined,
  args: TpuArgs,
  { wanted, actual }: { wanted?: string; actual?: string },
): Finding[] {
  if (!live || wanted === actual || args.allowWipe) return [];
  return [
    refusal(
      `spec.tensorflowVersion is ${quote(wanted)}, but ${live}, with ${quote(actual)}. A reimage would end its work. ` +
        "Set allowWipe: true, or write the node's version.",
    ),
  ];
}

export function checkNodeReimage(args: TpuArgs, { api, settings }: Order, holding: Holding): Finding[] {
  const versions = { wanted: settings.runtimeVersion, actual: holding.node?.runtimeVersion };
  return api === "v1" ? checkReimage(describeLiveNode(holding), args, versions) : [];
}

/** Without a cluster a preview asks nothing, so the state has to tell. */
export function checkWipeWithoutCluster(args: TpuArgs, { previous, forced }: Replacement<TpuShape>): Finding[] {
  if (forced || !previous.args.cluster?.renderYamlToDirectory || abandons(previous.args.metadata)) return [];
  return checkWipe(describeReportedNode(previous.status), args);
}
