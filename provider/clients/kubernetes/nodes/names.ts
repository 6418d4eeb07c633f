// A Node's name is anyone's until its kubelet has registered, so a Lease holds it for the time of the join.
import type { Kube } from "../client";
import { ignoring } from "../errors";
import { KEY_PREFIX } from "../annotations";
import { type Kind, KUBE_SYSTEM, type LiveObject } from "../objects";
import { holderLabelOf } from "./tokens";

type Lease = LiveObject<{ holderIdentity?: string }>;

export const LEASE: Kind = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases", namespaced: true };
const PREFIX = "compute-fleet.node.";
const HOLDER_LABEL = `${KEY_PREFIX}lease-for`;

/** Returns `undefined` once the name is `holder`'s. Otherwise returns who has it, and the Lease as `namespace/name`. */
export async function claimNodeName(
  kube: Kube,
  name: string,
  holder: string,
): Promise<{ holder: string; lease: string } | undefined> {
  const metadata = {
    name: PREFIX + name,
    namespace: KUBE_SYSTEM,
    labels: { [HOLDER_LABEL]: holderLabelOf(holder) },
  };
  const create = (): Promise<Lease> => kube.create(LEASE, { metadata, spec: { holderIdentity: holder } });
  const lease = (await create().catch(ignoring(409))) ?? (await kube.get<Lease>(LEASE, metadata)) ?? (await create());
  const found = lease.spec?.holderIdentity ?? "";
  return found === holder ? undefined : { holder: found, lease: `${KUBE_SYSTEM}/${metadata.name}` };
}

/** Gives up a holder's names, those of a killed run included, but for `kept`. */
export async function releaseNodeNames(kube: Kube, holder: string, kept: string[] = []): Promise<void> {
  const selection = {
    namespace: KUBE_SYSTEM,
    labelSelector: `${HOLDER_LABEL}=${holderLabelOf(holder)}`,
    metadataOnly: true,
  };
  // A role that may not list Leases has made none.
  const leases = (await kube.list(LEASE, selection).catch(ignoring(403))) ?? [];
  const released = leases.filter(({ metadata }) => !kept.includes(metadata.name.slice(PREFIX.length)));
  await Promise.all(released.map((lease) => kube.delete(LEASE, lease.metadata)));
}
