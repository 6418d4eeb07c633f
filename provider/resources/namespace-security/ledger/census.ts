// Who holds what, going by the namespaces themselves.
import type { Kube } from "../../../clients/kubernetes/connect";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { carriedBy } from "../ids/allocation";
import { type Holder, holder } from "../ids/holder";

/** Every namespace by its name, also those that hold nothing. */
export type Census = Map<string, Holder>;

export async function takeCensus(kube: Kube): Promise<Census> {
  const namespaces = await kube.list(NAMESPACE, { metadataOnly: true });
  return new Map(namespaces.map(({ metadata }) => [metadata.name, holder(metadata.name, carriedBy({ metadata }))]));
}
