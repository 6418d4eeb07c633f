import { INVENTORY } from "../../provider/resources/baremetal-machine/inventory";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import {
  CRD,
  crdName,
  type Kind,
  type LiveObject,
  NODE,
  qualifiedName,
} from "../../provider/clients/kubernetes/objects";
import { isOurCrd, type LiveCrd } from "../../provider/framework/schema/crd";
import { RANGE_ALLOCATION } from "../../provider/resources/namespace-security/kinds";
import { definitions } from "../../provider/resources";
import type { ConvertOptions } from "./convert";
import type { Original } from "./draft";

/** The cluster's objects of all our kinds, and what else their conversion looks at. It reads no Secret. */
export async function readCluster(kube: Kube): Promise<{ originals: Original[] } & ConvertOptions> {
  const list = async (kind: Kind): Promise<(LiveObject & Original["object"])[]> =>
    (await kube.list(kind)).map((object) => ({ ...object, apiVersion: kind.apiVersion, kind: kind.kind }));

  const objects = (await Promise.all(definitions.map(({ kind }) => list(kind)))).flat();
  const context = (await Promise.all([INVENTORY, NODE, RANGE_ALLOCATION].map(list))).flat();
  const ownCrds = new Set<string>();
  for (const { className, crd } of definitions) {
    const installed = await kube.get<LiveCrd>(CRD, { name: crdName(crd.kind) });
    if (installed && isOurCrd(installed)) ownCrds.add(className);
  }
  const originals = objects.map((object) => ({
    object,
    placeOf: () => qualifiedName(object.metadata),
    textOf: () => undefined,
  }));
  return { originals, context, ownCrds, adopt: true };
}
