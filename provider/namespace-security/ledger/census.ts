// Who holds what, going by the namespaces and volumes themselves.
import { listOf, quote } from "../../common/text";
import type { Kube } from "../../kubernetes/connect";
import { type LiveObject, NAMESPACE } from "../../kubernetes/objects";
import { carriedBy } from "../ids/allocation";
import { type Holder, holder } from "../ids/holder";
import { PERSISTENT_VOLUME } from "../kinds";
import { fingerprint } from "./format";

export interface Volume {
  name: string;
  /** Where its claim is, or was. */
  namespace: string;
  createdAt: string;
  released: boolean;
  /** Its provisioner is expected to delete it, files and all. */
  expiring: boolean;
}

export interface Census {
  /** Every namespace, also those that hold nothing. */
  namespaces: Map<string, Holder>;
  volumes: Volume[];
}

type PersistentVolume = LiveObject<
  { claimRef?: { namespace?: string }; persistentVolumeReclaimPolicy?: string },
  { phase?: string }
>;

/** The volumes that have outlived their namespace or their claim, by the fingerprint of that namespace's name. */
export function leftovers({ namespaces, volumes }: Census): Map<string, Volume[]> {
  const byOwner = new Map<string, Volume[]>();
  for (const volume of volumes) {
    const born = namespaces.get(volume.namespace)?.createdAt;
    if (born !== undefined && born < volume.createdAt && !volume.released) continue;
    const owner = fingerprint(volume.namespace);
    byOwner.set(owner, [...(byOwner.get(owner) ?? []), volume]);
  }
  return byOwner;
}

export function describeVolumes(volumes: readonly Volume[]): string {
  const names = listOf(
    volumes.map((volume) => quote(volume.name)),
    "and",
    4,
  );
  const namespaces = listOf([...new Set(volumes.map((volume) => quote(volume.namespace)))]);
  return `PersistentVolume ${names}, left from namespace ${namespaces}`;
}

export async function listHolders(kube: Kube): Promise<Map<string, Holder>> {
  const namespaces = await kube.list(NAMESPACE, { metadataOnly: true });
  return new Map(
    namespaces.map(({ metadata }) => [
      metadata.name,
      holder(metadata.name, carriedBy({ metadata }), metadata.creationTimestamp),
    ]),
  );
}

export async function listVolumes(kube: Kube): Promise<Volume[]> {
  const volumes = await kube.list<PersistentVolume>(PERSISTENT_VOLUME);
  return volumes.flatMap(({ metadata, spec, status }) => {
    const namespace = spec?.claimRef?.namespace;
    if (!namespace) return [];
    const failed = status?.phase === "Failed";
    const expiring = spec.persistentVolumeReclaimPolicy === "Delete" && !failed;
    const released = failed || status?.phase === "Released";
    return [{ name: metadata.name, namespace, createdAt: metadata.creationTimestamp, released, expiring }];
  });
}

export async function takeCensus(kube: Kube): Promise<Census> {
  return { namespaces: await listHolders(kube), volumes: await listVolumes(kube) };
}
