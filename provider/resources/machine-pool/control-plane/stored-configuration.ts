// kubeadm's two ConfigMaps, and the records of what has reached them and each Node.
import { parse, stringify } from "yaml";
import { z } from "zod";
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Kube } from "../../../clients/kubernetes/client";
import { ignoring } from "../../../clients/kubernetes/errors";
import { jsonAnnotation } from "../../../clients/kubernetes/json-annotation";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { CONFIG_MAP, type ConfigMap, KUBE_SYSTEM, NODE } from "../../../clients/kubernetes/objects";
import { FleetError, messageOf } from "../../../common/errors";
import { isPlainObject, type JsonObject, sameJson } from "../../../common/json";
import type { PoolReadContext } from "../context";
import { initializesCluster } from "../hosts";
import { readUnlessDamaged } from "../node-metadata";
import {
  type Configuration,
  isKubeletPart,
  listDeclaredSettings,
  type Part,
  PARTS,
  type Setting,
  withSettings,
} from "./settings";

/** A digest for each part that has changed since the cluster was created. */
export type Revisions = Partial<Record<Part, string>>;

/** Kept on `kubeadm-config`, so that one write changes both, and a backup holds both. kubeadm's upgrades leave it. */
export interface SettingsRecord {
  /** What the program last put there. Any other difference from the program is someone's edit. */
  applied: Setting[];
  revisions: Revisions;
  /** The name of each setting that the program has ever changed. A host that is behind may still have it. */
  changed: string[];
}

export interface StoredConfiguration extends Configuration, Omit<SettingsRecord, "applied"> {
  /** Absent where neither the cluster nor the state tells it. */
  applied?: Setting[];
  isRecorded: boolean;
}

/** Equals no digest, so that a host whose change was cut short is looked at again. */
export const UNFINISHED = "half-done";

const revisions = z.record(z.string(), z.string());
const RECORD = jsonAnnotation<SettingsRecord>(
  `${KEY_PREFIX}settings`,
  z.object({
    applied: z.array(z.object({ path: z.array(z.string()), value: z.unknown() })),
    revisions,
    changed: z.array(z.string()),
  }),
);
const NODE_REVISIONS = jsonAnnotation<Revisions>(`${KEY_PREFIX}revisions`, revisions);

const KUBEADM_CONFIG = { namespace: KUBE_SYSTEM, name: "kubeadm-config" };
const KUBELET_CONFIG = { namespace: KUBE_SYSTEM, name: "kubelet-config" };

/** kubeadm reads YAML 1.1, where a bare `on` is a boolean. */
const GO_YAML = { version: "1.1" } as const;

function parseDocument(configMap: ConfigMap | undefined, key: string): JsonObject {
  try {
    const document: unknown = parse(configMap?.data?.[key] ?? "", { ...GO_YAML, prettyErrors: false });
    return isPlainObject(document) ? document : {};
  } catch (error) {
    const name = `${KUBE_SYSTEM}/${configMap?.metadata.name}`;
    throw new FleetError(`The ConfigMap ${name} holds no valid YAML. Correct it. ${messageOf(error)}`);
  }
}

/** What each Node should have. Absent where the role may not read that, or it cannot be read. */
export async function readRevisions(kube: Kube): Promise<Revisions | undefined> {
  const kubeadm = await kube.get<ConfigMap>(CONFIG_MAP, KUBEADM_CONFIG).catch(ignoring(403));
  return kubeadm && readUnlessDamaged(RECORD, kubeadm)?.revisions;
}

/** Absent in a cluster that kubeadm did not make, and where the role may not read it. `kubelet` is empty unless asked for. */
async function findStoredConfiguration(
  kube: Kube,
  { withKubelet }: { withKubelet: boolean },
): Promise<StoredConfiguration | undefined> {
  const [kubeadm, kubelet] = await Promise.all([
    kube.get<ConfigMap>(CONFIG_MAP, KUBEADM_CONFIG).catch(ignoring(403)),
    withKubelet ? kube.get<ConfigMap>(CONFIG_MAP, KUBELET_CONFIG) : undefined,
  ]);
  if (!kubeadm) return undefined;
  const record = RECORD.read(kubeadm);
  return {
    cluster: parseDocument(kubeadm, "ClusterConfiguration"),
    kubelet: parseDocument(kubelet, "kubelet"),
    ...(record ?? { revisions: {}, changed: [] }),
    isRecorded: record !== undefined,
  };
}

/** The state stands in for a record that the cluster lacks, as one that release 0.1 created does. */
export async function observeConfiguration(
  { request: { args, prior }, secrets }: PoolReadContext,
  kube: Kube,
  { withKubelet = false } = {},
): Promise<StoredConfiguration | undefined> {
  const isOwner = initializesCluster(args);
  const stored = await findStoredConfiguration(kube, { withKubelet: withKubelet || isOwner });
  if (stored?.isRecorded) delete secrets.appliedSettings;
  if (!stored || stored.applied || !isOwner) return stored;
  if (secrets.appliedSettings) return { ...stored, applied: JSON.parse(secrets.appliedSettings) as Setting[] };
  return prior?.privateState.kubeconfigExpiry ? { ...stored, applied: listDeclaredSettings(prior.args) } : stored;
}

/** Keeps what the cluster was given until `kubeadm-config` records it. A failed update leaves the new arguments in the state. */
export function keepAppliedSettings({ request: { args, prior }, secrets }: PoolReadContext): void {
  if (!prior?.privateState.kubeconfigExpiry) return;
  const applied = listDeclaredSettings(prior.args);
  if (!sameJson(applied, listDeclaredSettings(args))) secrets.appliedSettings ??= JSON.stringify(applied);
}

/** Writes `edits` into the ConfigMaps as they are now, and the record last. */
export async function storeConfiguration(kube: Kube, edits: Setting[], record: SettingsRecord): Promise<void> {
  const edit = (configMap: ConfigMap, key: string, section: keyof Configuration): ConfigMap["data"] => {
    const before = parseDocument(configMap, key);
    const after = withSettings({ cluster: {}, kubelet: {}, [section]: before }, edits)[section];
    const options = { ...GO_YAML, lineWidth: 0, aliasDuplicateObjects: false };
    return sameJson(before, after) ? configMap.data : { ...configMap.data, [key]: stringify(after, options) };
  };
  const unlessSame = (before: ConfigMap, after: ConfigMap): ConfigMap | undefined =>
    sameJson(before, after) ? undefined : after;

  await kube.update<ConfigMap>(CONFIG_MAP, KUBELET_CONFIG, (current) =>
    unlessSame(current, { ...current, data: edit(current, "kubelet", "kubelet") }),
  );
  await kube.update<ConfigMap>(CONFIG_MAP, KUBEADM_CONFIG, (current) => {
    const annotations = { ...current.metadata.annotations, [RECORD.key]: JSON.stringify(record) };
    const data = edit(current, "ClusterConfiguration", "cluster");
    return unlessSame(current, { ...current, metadata: { ...current.metadata, annotations }, data });
  });
}

export function revisionsOn(node: Node): Revisions {
  return readUnlessDamaged(NODE_REVISIONS, node) ?? {};
}

export function listPartsBehind(recorded: Revisions, wanted: Revisions, isMaster: boolean): Part[] {
  return PARTS.filter((part) => (isMaster || isKubeletPart(part)) && recorded[part] !== wanted[part]);
}

export async function recordRevisions(kube: Kube, name: string, wanted: Revisions): Promise<void> {
  await kube.update<Node>(NODE, { name }, (node) => {
    if (sameJson(revisionsOn(node), wanted)) return undefined;
    const annotations = { ...node.metadata.annotations, [NODE_REVISIONS.key]: JSON.stringify(wanted) };
    return { ...node, metadata: { ...node.metadata, annotations } };
  });
}
