// A Node's taints go with it, so a Lease keeps them until its host has joined again, whichever run or stack does that.
import { z } from "zod";
import { KEY_PREFIX } from "../annotations";
import type { Kube } from "../client";
import { ignoring } from "../errors";
import { jsonAnnotation } from "../json-annotation";
import { KUBE_SYSTEM, type LiveObject } from "../objects";
import { LEASE } from "./names";
import type { Node, Taint } from "./node";

/** A host is known by either. */
export interface TaintedHost {
  node: string;
  machineId: string;
}

export interface KeptTaints {
  taints: Taint[];
  leases: LiveObject[];
}

const LABEL = `${KEY_PREFIX}kept-taints`;
const KEPT = jsonAnnotation(
  LABEL,
  z.object({
    node: z.string(),
    machineId: z.string(),
    taints: z.array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string() })),
  }),
  () => "Delete that Lease.",
);

/** Call it before `from` is deleted. */
export async function keepTaints(
  kube: Kube,
  from: Node,
  { node, machineId }: TaintedHost,
  taints: Taint[],
): Promise<void> {
  if (taints.length === 0) return;
  const ref = { name: `compute-fleet.taints.${from.metadata.uid}`, namespace: KUBE_SYSTEM };
  const annotations = { [KEPT.key]: JSON.stringify({ node, machineId, taints }) };
  // An earlier attempt may have left one. The Node still has all that it held.
  await kube.delete(LEASE, ref);
  await kube.create(LEASE, { metadata: { ...ref, labels: { [LABEL]: "true" }, annotations } }).catch(ignoring(409));
}

export async function readKeptTaints(kube: Kube, host: TaintedHost): Promise<KeptTaints> {
  const all = await kube.list(LEASE, { namespace: KUBE_SYSTEM, labelSelector: LABEL, metadataOnly: true });
  const leases = all.filter((lease) => {
    const kept = KEPT.read(lease);
    return kept?.machineId === host.machineId || kept?.node === host.node;
  });
  return { leases, taints: leases.flatMap((lease) => KEPT.read(lease)?.taints ?? []) };
}

export async function dropKeptTaints(kube: Kube, { leases }: KeptTaints): Promise<void> {
  await Promise.all(leases.map(({ metadata }) => kube.delete(LEASE, metadata)));
}
