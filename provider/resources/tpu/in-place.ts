// What can change in a node that exists.
import { sameJson } from "../../common/json";
import type { Api, NodeSettings } from "../../clients/gcp/nodes";
import type { Memory } from "./flavor";

export interface Edit {
  /** As the API's field mask names them. */
  paths: string[];
  settings: NodeSettings;
}

type Entries = Record<string, string> | undefined;

/** The API replaces a map whole, so what others have put in it is sent back. */
function merged(actual: Entries, wanted: Entries, ownKeys: string[] = []): Entries {
  const theirs = Object.entries(actual ?? {}).filter(([key]) => !ownKeys.includes(key));
  return { ...Object.fromEntries(theirs), ...wanted };
}

const asSet = (items: string[] = []): string[] => [...new Set(items)].sort();

/** What turns `actual` into `wanted`. In v1 that is a reimage, and in v2 an update. */
export function editFor(api: Api, wanted: NodeSettings, actual: NodeSettings, ownKeys?: Memory["ownKeys"]): Edit {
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
    labels: merged(actual.labels, wanted.labels, ownKeys?.labels),
    metadata: merged(actual.metadata, wanted.metadata, ownKeys?.metadata),
    tags: wanted.tags ?? actual.tags,
    networkConfig: { enableExternalIps },
  };
  const differs = {
    description: settings.description !== (actual.description ?? ""),
    labels: !sameJson(settings.labels, actual.labels ?? {}),
    metadata: !sameJson(settings.metadata, actual.metadata ?? {}),
    tags: !sameJson(asSet(settings.tags), asSet(actual.tags)),
    "network_config.enable_external_ips":
      enableExternalIps !== undefined && enableExternalIps !== Boolean(actual.networkConfig?.enableExternalIps),
  };
  return { paths: Object.entries(differs).flatMap(([path, changed]) => (changed ? [path] : [])), settings };
}

export function keysOf({ labels = {}, metadata = {} }: NodeSettings): Memory["ownKeys"] {
  return { labels: Object.keys(labels), metadata: Object.keys(metadata) };
}
