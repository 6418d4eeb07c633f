import { FleetError } from "../../common/errors";
import { valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import type { Kind, LiveObject } from "../../clients/kubernetes/objects";
import type { Flavor, Order, ReferenceKind, TpuArgs } from "./flavor";

/** The object that a reference names is missing, or Config Connector has not finished it. */
export class Unresolved extends FleetError {
  constructor(
    message: string,
    readonly exists: boolean,
  ) {
    super(message);
  }
}

/** Each kind's API group, and where its objects hold the name that Google knows. */
const REFERENTS: Record<ReferenceKind, { group: string; names: string[] }> = {
  Project: { group: "resourcemanager", names: ["spec.resourceID", "metadata.name"] },
  ComputeNetwork: { group: "compute", names: ["status.externalRef", "status.selfLink"] },
  ComputeSubnetwork: { group: "compute", names: ["status.externalRef", "status.selfLink"] },
  IAMServiceAccount: { group: "iam", names: ["status.email"] },
};

interface Lookup {
  kind: ReferenceKind;
  field: string;
  name: string;
  namespace?: string;
}

async function lookUp(kube: Kube | undefined, { kind, field, name, namespace }: Lookup): Promise<string> {
  const given = `${field}.name is ${quote(name)}`;
  if (!kube) throw new FleetError(`${given}, which cannot be looked up without a cluster. Set ${field}.external.`);
  const { group, names } = REFERENTS[kind];
  const apiVersion = `${group}.cnrm.cloud.google.com/v1beta1`;
  const served: Kind = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
  const object = await kube.get<LiveObject<unknown, { conditions?: Condition[] }>>(served, { name, namespace });
  if (!object) {
    const missing = `the namespace ${quote(namespace)} has no such ${kind}`;
    throw new Unresolved(`${given}, but ${missing}. Create it, or set ${field}.external.`, false);
  }
  const ready = findCondition(object.status?.conditions, "Ready");
  const found = names.map((path) => valueAt(object, path.split("."))).find(Boolean);
  if (typeof found === "string" && ready?.status !== "False") return found;
  throw new Unresolved(`${given}, but that ${kind} is not ready (${ready?.reason ?? "it has no status"}).`, true);
}

/** The order, with each Config Connector object that it names looked up. */
export async function resolveOrder(flavor: Flavor, args: TpuArgs, kube: Kube | undefined): Promise<Order> {
  const lookups: Lookup[] = [];
  flavor.orderOf(args, (kind, field, { name, namespace = args.metadata.namespace } = {}) => {
    if (name) lookups.push({ kind, field, name, namespace });
    return undefined;
  });
  const found = new Map<string, string>();
  for (const lookup of lookups) found.set(lookup.field, await lookUp(kube, lookup));
  return flavor.orderOf(args, (_, field, reference) => found.get(field) ?? reference?.external);
}
