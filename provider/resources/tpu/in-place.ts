// What can change in a node that exists.
import { createHash } from "node:crypto";
import { withoutHost } from "../../clients/gcp/names";
import { sameJson } from "../../common/json";
import type { TpuApiVersion, NodeSettings } from "../../clients/gcp/nodes";
import { CREATION_LABEL } from "./manifest";
import { nodesOf, type ObservedNode } from "./observed-node";
import type { DesiredNode, OwnKeys } from "./types";

interface NodeEdit {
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

export const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

/** The key of the metadata that holds one SSH key a line. `gcloud` appends to it. */
export const SSH_KEYS = "ssh-keys";

function sshKeysIn(metadata: Entries): string[] {
  return (metadata?.[SSH_KEYS] ?? "").split("\n").flatMap((line) => line.trim() || []);
}

function mergeMetadata(actual: Entries, wanted: Entries, ownKeys?: OwnKeys): Entries {
  const merged = { ...mergeEntries(actual, wanted, ownKeys?.metadata) };
  delete merged[SSH_KEYS];
  const present = sshKeysIn(actual);
  const lines = [...present.filter((line) => !ownKeys?.sshKeys?.includes(digest(line))), ...sshKeysIn(wanted)];
  const isSame = sameJson(sortUnique(lines), sortUnique(present));
  const text = isSame ? actual?.[SSH_KEYS] : [...new Set(lines)].join("\n") || undefined;
  return text === undefined ? merged : { ...merged, [SSH_KEYS]: text };
}

type Disks = NonNullable<NodeSettings["dataDisks"]>;

const idOfDisk = ({ sourceDisk }: Disks[number]): string => digest(withoutHost(sourceDisk));

function describeDisks(disks: Disks = []): string[] {
  return sortUnique(disks.map((disk) => `${idOfDisk(disk)} ${disk.mode === "READ_ONLY"}`));
}

/** The API replaces the list whole. Disks that stay keep their order, and those that others attached stay. */
function mergeDisks(actual: Disks = [], wanted: Disks = [], ownIds: string[] = []): Disks {
  const byId = new Map([...actual, ...wanted].map((disk) => [idOfDisk(disk), disk]));
  return [...byId].flatMap(([id, disk]) => (wanted.includes(disk) || !ownIds.includes(id) ? disk : []));
}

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
    description: wanted.description ?? actual.description ?? "",
    labels: mergeEntries(actual.labels, wanted.labels, ownKeys?.labels),
    metadata: mergeMetadata(actual.metadata, wanted.metadata, ownKeys),
    dataDisks: mergeDisks(actual.dataDisks, wanted.dataDisks, ownKeys?.disks),
    tags: wanted.tags ?? actual.tags,
    networkConfig: { enableExternalIps },
  };
  const differs = {
    description: settings.description !== (actual.description ?? ""),
    labels: !sameJson(settings.labels, actual.labels ?? {}),
    metadata: !sameJson(settings.metadata, actual.metadata ?? {}),
    tags: !sameJson(sortUnique(settings.tags), sortUnique(actual.tags)),
    data_disks: !sameJson(describeDisks(settings.dataDisks), describeDisks(actual.dataDisks)),
    "network_config.enable_external_ips":
      enableExternalIps !== undefined && enableExternalIps !== Boolean(actual.networkConfig?.enableExternalIps),
  };
  return { paths: Object.entries(differs).flatMap(([path, changed]) => (changed ? [path] : [])), settings };
}

/** The fields in which the node differs from `desired`, or until there is one, the node that is queued for. */
export function findChangedPaths({ api, settings }: DesiredNode, observed: ObservedNode, ownKeys?: OwnKeys): string[] {
  const { node, queued } = observed;
  // An adopted queued resource cannot be given the creation label. Its node gets it later.
  const labels = { ...queued?.labels, [CREATION_LABEL]: settings.labels?.[CREATION_LABEL] ?? "" };
  const actual = node || !queued?.settings ? nodesOf(observed) : [{ ...queued.settings, labels }];
  return [...new Set(actual.flatMap((one) => computeEdit(api, settings, one, ownKeys).paths))];
}

export function ownKeysOf({ labels = {}, metadata = {}, dataDisks = [] }: NodeSettings): OwnKeys {
  return {
    labels: Object.keys(labels),
    metadata: Object.keys(metadata),
    disks: dataDisks.map(idOfDisk),
    sshKeys: sshKeysIn(metadata).map(digest),
  };
}
