import type { Kube } from "../../provider/clients/kubernetes/connect";
import { CRD, crdName, type Kind, type LiveObject, qualifiedName } from "../../provider/clients/kubernetes/objects";
import type { KubernetesObject, SourceObject } from "../../provider/framework/commands/convert";
import { isOurCrd, type LiveCrd } from "../../provider/framework/schema/crd";
import { resourceTypes } from "../../provider/resources";
import type { ConvertOptions } from "./convert";
import { converters } from "./converters";

/** The cluster's objects of every class, and those that their converters look at. It reads no Secret. */
export async function readCluster(kube: Kube): Promise<{ sources: SourceObject[] } & ConvertOptions> {
  const list = async (kind: Kind): Promise<(LiveObject & KubernetesObject)[]> =>
    (await kube.list(kind)).map((object) => ({ ...object, apiVersion: kind.apiVersion, kind: kind.kind }));

  const objects = (await Promise.all(resourceTypes.map(({ kind }) => list(kind)))).flat();
  const relatedKinds = new Set(converters.flatMap((converter) => converter.relatedKinds ?? []));
  const related = (await Promise.all([...relatedKinds].map(list))).flat();
  const ownCrds = new Set<string>();
  for (const { className, crd } of resourceTypes) {
    const installed = await kube.get<LiveCrd>(CRD, { name: crdName(crd.kind) });
    if (installed && isOurCrd(installed)) ownCrds.add(className);
  }
  const sources = objects.map((object) => ({
    object,
    placeOf: () => qualifiedName(object.metadata),
    textOf: () => undefined,
  }));
  return { sources, related, ownCrds, adopt: true };
}
