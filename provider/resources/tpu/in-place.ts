// What can change in a node that exists.
import { sameJson } from "../../common/json";
import type { TpuApiVersion, NodeSettings } from "../../clients/gcp/nodes";
import { CREATION_LABEL } from "./manifest";
import type { ObservedNode } from "./observed-node";
import type { DesiredNode, OwnKeys } from "./types";

export interface NodeEdit {
  /** As the API's field mask names them. */
  paths: string[];
  settings: NodeSettings;
}

type Entries = Record<string, string> | undefined;

/** The API replaces a map whole, so what others have put in it is sent back. */
function mergeEntries(actual: Entries, wanted: Entries, ownKeys: string[] = []): Entries {
  const theirs = Object.entries(actual ?? {}).filter(([key]) => !ownKeys.includes(key));
  return { ...Object.fromEntries(theirs), ...wanted };
}

const sortUnique = (items: string[] = []): string[] => [...new Set(items)].sort();

/** What turns `actual` into `wanted`. In v1 that is a reimage, and in v2 an update. */
export function computeEdit(
  api: TpuApiVersion,
  wanted: NodeSettings,
  actual: NodeSettings,
  ownKeys?: OwnKeys,
): NodeEdit {
  if (api === "v1") {
    const { runtimeVersion } = wanted;
    return {
      paths: runtimeVersion === actual.runtimeVersion ? [] : ["tensorflow_version"],
      settings: { runtimeVersion },
    };
  }
  const enableExternalIps = wanted.networkConfig?.enableExternalIps;
  const settings = {
    description: wanted.description ?? "",
    labels: mergeEntries(actual.labels, wanted.labels, ownKeys?.labels),
    metadata: mergeEntries(actual.metadata, wanted.metadata, ownKeys?.metadata),
    tags: wanted.tags ?? actual.tags,
    networkConfig: { enableExternalIps },
  };
  const differs = {
    description: settings.description !== (actual.description ?? ""),
    labels: !sameJson(settings.labels, actual.labels ?? {}),
    metadata: !sameJson(settings.metadata, actual.metadata ?? {}),
    tags: !sameJson(sortUnique(settings.tags), sortUnique(actual.tags)),
    "network_config.enable_external_ips":
      enableExternalIps !== undefined && enableExternalIps !== Boolean(actual.networkConfig?.enableExternalIps),
  };
  return { paths: Object.entries(differs).flatMap(([path, changed]) => (changed ? [path] : [])), settings };
}

/** The fields in which the node differs from `desired`, or until there is one, the node that is queued for. */
export function findChangedPaths(
  { api, settings }: DesiredNode,
  { node, queued }: ObservedNode,
  ownKeys?: OwnKeys,
): string[] {
  // An adopted queued resource cannot be given the creation label. Its node gets it later.
  const labels = { ...queued?.labels, [CREATION_LABEL]: settings.labels?.[CREATION_LABEL] ?? "" };
  const actual = node ?? (queued?.settings && { ...queued.settings, labels });
  return actual ? computeEdit(api, settings, actual, ownKeys).paths : [];
}

export function ownKeysOf({ labels = {}, metadata = {} }: NodeSettings): OwnKeys {
  return { labels: Object.keys(labels), metadata: Object.keys(metadata) };
}
