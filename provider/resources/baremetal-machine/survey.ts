import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { type Kind, NODE, SECRET } from "../../clients/kubernetes/objects";
import { INVENTORY, type Inventory, type Member, type Standing, standingOf, type Surroundings } from "./inventory";

/** The hosts of one namespace, as they were a moment ago. */
export interface Survey extends Omit<Surroundings, "pool"> {
  inventories: ReadonlyMap<string, Inventory>;
}

const namesOf = (objects: { metadata: { name: string } }[]): Set<string> =>
  new Set(objects.map(({ metadata }) => metadata.name));

/** Reads no Secret, so a preview may call it. */
export async function surveyHosts(kube: Kube, namespace: string | undefined): Promise<Survey> {
  // In this order, a host that has just been released is not seen together with its last Node.
  const inventories = await kube.list<Inventory>(INVENTORY, { namespace });
  const nodes = await kube.list(NODE, { metadataOnly: true });
  return { inventories: new Map(inventories.map((host) => [host.metadata.name, host])), nodes: namesOf(nodes) };
}

export async function surveyHostsAndSecrets(kube: Kube, namespace: string | undefined): Promise<Survey> {
  const survey = await surveyHosts(kube, namespace);
  const fieldSelector = "type=elemental.cattle.io/plan";
  return { ...survey, planSecrets: namesOf(await kube.list(SECRET, { namespace, fieldSelector, metadataOnly: true })) };
}

/** The objects of all namespaces or, for credentials that may not list those, of one. */
export async function listEverywhere<T>(
  kube: Kube,
  kind: Kind,
  namespace: string | undefined,
  options: { metadataOnly?: boolean } = {},
): Promise<T[]> {
  return (await kube.list<T>(kind, options).catch(ignoring(403))) ?? kube.list<T>(kind, { ...options, namespace });
}

export function standingsOf(pool: string, members: readonly Member[], survey: Survey): Standing[] {
  return members.map((member) => standingOf(member, survey.inventories.get(member.name), { ...survey, pool }));
}
