// What an adopted node came with stays as it is, until the program names it. All of it is pure.
import type { NodeSettings } from "../../clients/gcp/nodes";
import { type Path, valueAt } from "../../common/json";
import type { DeployRequest } from "../../framework/hooks";
import type { TpuArgs, TpuPrivateState, TpuTypes } from "./types";

interface Found {
  found?: { node?: NodeSettings; queued?: { settings?: NodeSettings }; foreign: boolean };
  recorded: TpuPrivateState;
}

/** By their names in the API's field mask, the values that an update resets when the program leaves them out. */
const RESETTABLE: Record<string, { path: Path; has(node: NodeSettings): unknown; unset: NodeSettings }> = {
  description: { path: ["spec", "description"], has: (node) => node.description, unset: { description: undefined } },
  tags: { path: ["spec", "tags"], has: (node) => node.tags?.length, unset: { tags: undefined } },
  "network_config.enable_external_ips": {
    path: ["spec", "networkConfig", "enableExternalIPs"],
    has: (node) => node.networkConfig?.enableExternalIps,
    unset: { networkConfig: { enableExternalIps: undefined } },
  },
};

function findResettable(node: NodeSettings): string[] {
  return Object.entries(RESETTABLE).flatMap(([mask, field]) => (field.has(node) ? mask : []));
}

export function filterUnnamed(masks: string[], args: TpuArgs): string[] {
  return masks.filter((mask) => valueAt(args, RESETTABLE[mask]?.path ?? []) === undefined);
}

/** With no state, this may be the run after a kill, which has already made the adopted node this resource's. */
export function findKept(
  { args, prior, adopting }: DeployRequest<TpuTypes>,
  { found, recorded }: Found,
): string[] | undefined {
  const adopts = found && (found.foreign || adopting || (!prior && args.adopt));
  const masks = adopts ? findResettable(found.node ?? found.queued?.settings ?? {}) : (recorded.kept ?? []);
  const kept = filterUnnamed(masks, args);
  return kept.length > 0 ? kept : undefined;
}

/** The settings without the kept values, which are then left to others. */
export function withoutKept(settings: NodeSettings, kept: string[] = []): NodeSettings {
  return kept.reduce((soFar, mask) => {
    const { networkConfig, ...unset } = RESETTABLE[mask]?.unset ?? {};
    return { ...soFar, ...unset, networkConfig: soFar.networkConfig && { ...soFar.networkConfig, ...networkConfig } };
  }, settings);
}
