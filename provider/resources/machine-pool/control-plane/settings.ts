// The part of kubeadm's configuration that can change in a running cluster, as single settings.
import { durationInMs } from "../../../common/duration";
import { groupBy } from "../../../common/group";
import { formatPath, isEmpty, isPlainObject, type JsonObject, sameJson, toJson, valueAt } from "../../../common/json";
import { listCertSANs } from "../kubeadm";
import type { PoolArgs } from "../schema";

export const COMPONENTS = ["apiServer", "controllerManager", "scheduler"] as const;
export type Component = (typeof COMPONENTS)[number];

/** What a host takes up as one, in the order that it does. `kubeletResources` decide which pods the kubelet admits. */
export const PARTS = ["certSANs", ...COMPONENTS, "kubelet", "kubeletResources"] as const;
export type Part = (typeof PARTS)[number];

export const isKubeletPart = (part: Part): boolean => part === "kubelet" || part === "kubeletResources";

/** The lists of the ClusterConfiguration whose entries can change. */
export const LISTS = [
  ["apiServer", "certSANs"],
  ...COMPONENTS.flatMap((component) => ["extraArgs", "extraEnvs", "extraVolumes"].map((list) => [component, list])),
];

/** A kubelet that restarts admits its pods anew, and ends those that these no longer allow. */
const KUBELET_RESOURCES =
  /^(maxPods|podsPerCore|(kube|system)Reserved.*|reserved.*|enforceNodeAllocatable|eviction(Hard|Soft)|mergeDefaultEvictionSettings|(cpu|memory|topology)Manager(Policy.*|Scope)|allowedUnsafeSysctls|featureGates)$/;

/** The ClusterConfiguration and the KubeletConfiguration. */
export interface Configuration {
  cluster: JsonObject;
  kubelet: JsonObject;
}

/** A flag, a variable, a volume, a name in the certificate, or a field of the kubelet's. With no `value`, its removal. */
export interface Setting {
  /** Such as `["apiServer", "extraArgs", "v"]` or `["kubelet", "maxPods"]`. */
  path: string[];
  /** In one of `LISTS`, all the entries of that name. */
  value?: unknown;
}

export const nameOf = ({ path }: Setting): string => formatPath(path);

export function indexByName(settings: readonly Setting[]): Map<string, unknown> {
  return new Map(settings.map((setting) => [nameOf(setting), setting.value]));
}

export function partOf({ path: [section, field = ""] }: Setting): Part {
  if (section === "kubelet") return KUBELET_RESOURCES.test(field) ? "kubeletResources" : "kubelet";
  return field === "certSANs" ? "certSANs" : (section as Component);
}

/** Up to v1beta3, `extraArgs` is a map. */
export function entriesOf(list: unknown): unknown[] {
  if (isPlainObject(list)) return Object.entries(list).map(([name, value]) => ({ name, value }));
  return Array.isArray(list) ? list : [];
}

export const entryName = (entry: unknown): string => String(valueAt(entry, ["name"]) ?? entry);

function listLeaves(value: unknown, path: string[]): Setting[] {
  if (isPlainObject(value)) return Object.entries(value).flatMap(([key, member]) => listLeaves(member, [...path, key]));
  return value === undefined || value === null ? [] : [{ path, value }];
}

/** Sorted by name, so that two spellings of one configuration give the same list. */
export function listSettings({ cluster = {}, kubelet = {} }: Partial<Configuration>): Setting[] {
  const ofLists = LISTS.flatMap((list) =>
    [...groupBy(entriesOf(valueAt(cluster, list)), entryName)].map(([name, entries]) => ({
      path: [...list, name],
      value: list[1] === "certSANs" ? [name] : entries,
    })),
  );
  const ofKubelet = listLeaves({ ...kubelet, apiVersion: undefined, kind: undefined }, ["kubelet"]);
  return [...ofLists, ...ofKubelet].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
}

export function listDeclaredSettings(args: PoolArgs): Setting[] {
  const { kubeadm } = args;
  const cluster = kubeadm?.clusterConfiguration ?? {};
  const certSANs = [...(listCertSANs(args) ?? []), ...entriesOf(valueAt(cluster, ["apiServer", "certSANs"]))];
  const apiServer = { ...(isPlainObject(cluster.apiServer) && cluster.apiServer), certSANs };
  const { controllerManager, scheduler } = cluster;
  const kubelet = kubeadm?.kubeletConfiguration;
  return toJson(listSettings({ cluster: { apiServer, controllerManager, scheduler }, kubelet }));
}

/** Whether kubeadm would have stored `declared` as `stored`. It leaves out zero values, and spells durations out. */
export function isStoredAs(declared: unknown, stored: unknown): boolean {
  if (stored === undefined) return !declared || isEmpty(declared);
  if (typeof declared === "string" && typeof stored === "string")
    return (durationInMs(declared) ?? declared) === (durationInMs(stored) ?? stored);
  if (typeof declared !== "object" || typeof stored !== "object") return sameJson(declared, stored);
  return Object.keys({ ...declared, ...stored }).every((key) =>
    isStoredAs(valueAt(declared, [key]), valueAt(stored, [key])),
  );
}

/** A map that loses its last key goes too: to the kubelet, an empty `evictionHard` is not the default one. */
function withField(root: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const changed = toJson({ ...(isPlainObject(root) && root), [key]: withField(valueAt(root, [key]), rest, value) });
  return isEmpty(changed) ? undefined : changed;
}

function withEntries(cluster: JsonObject, { path, value }: Setting): JsonObject {
  const [list, name] = [path.slice(0, 2), path[2]];
  const present = entriesOf(valueAt(cluster, list));
  const others = present.filter((entry) => entryName(entry) !== name);
  const place = present.findIndex((entry) => entryName(entry) === name);
  const entries = others.toSpliced(place < 0 ? others.length : place, 0, ...entriesOf(value));
  const isMap = list[1] === "extraArgs" && String(cluster.apiVersion).endsWith("v1beta3");
  const written = isMap
    ? Object.fromEntries(entries.map((entry) => [entryName(entry), valueAt(entry, ["value"])]))
    : entries;
  return (withField(cluster, list, isEmpty(written) ? undefined : written) ?? {}) as JsonObject;
}

/** Leaves all else as it is, and writes in the configuration's own API version. */
export function withSettings(configuration: Configuration, settings: readonly Setting[]): Configuration {
  return settings.reduce(
    ({ cluster, kubelet }, setting) =>
      setting.path[0] === "kubelet"
        ? { cluster, kubelet: (withField(kubelet, setting.path.slice(1), setting.value) ?? {}) as JsonObject }
        : { cluster: withEntries(cluster, setting), kubelet },
    configuration,
  );
}
