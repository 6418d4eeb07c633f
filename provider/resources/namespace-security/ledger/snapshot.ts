// Which IDs are in use, going by the namespaces themselves and not by the ledger.
import type { Kube } from "../../../clients/kubernetes/client";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { readAllocation } from "../ids/allocation";
import { type NamespaceIds, parseNamespaceIds } from "../ids/namespace-ids";
import { readSharedGroups } from "../ids/shared-groups";

/** Every namespace by its name, also those that hold nothing. */
export type NamespaceSnapshot = Map<string, NamespaceIds>;

export async function snapshotNamespaces(kube: Kube): Promise<NamespaceSnapshot> {
  const namespaces = await kube.list(NAMESPACE, { metadataOnly: true });
  return new Map(
    namespaces.map(({ metadata }) => [
      metadata.name,
      parseNamespaceIds(metadata.name, readAllocation({ metadata }), readSharedGroups({ metadata })),
    ]),
  );
}
