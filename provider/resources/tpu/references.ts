import { FleetError } from "../../common/errors";
import { formatPath, type Path, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/client";
import type { Kind, LiveObject } from "../../clients/kubernetes/objects";
import type { TpuKind, DesiredNode, ReferenceKind, TpuArgs } from "./types";

/** The object that a reference names is missing, or Config Connector has not finished it. */
export class UnresolvedReference extends FleetError {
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
  path: Path;
  name: string;
  namespace?: string;
}

async function lookUpReference(kube: Kube | undefined, { kind, path, name, namespace }: Lookup): Promise<string> {
  const field = formatPath(path);
  const given = `${field}.name is ${quote(name)}`;
  if (!kube) {
    throw new UnresolvedReference(
      `${given}, which cannot be looked up without a cluster. Set ${field}.external.`,
      false,
    );
  }
  const { group, names } = REFERENTS[kind];
  const apiVersion = `${group}.cnrm.cloud.google.com/v1beta1`;
  const served: Kind = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
  const object = await kube.get<LiveObject<unknown, { conditions?: Condition[] }>>(served, { name, namespace });
  if (!object) {
    const missing = `the namespace ${quote(namespace)} has no such ${kind}`;
    throw new UnresolvedReference(`${given}, but ${missing}. Create it, or set ${field}.external.`, false);
  }
  const ready = findCondition(object.status?.conditions, "Ready");
  const found = names.map((dotted) => valueAt(object, dotted.split("."))).find(Boolean);
  if (typeof found === "string" && ready?.status !== "False") return found;
  throw new UnresolvedReference(
    `${given}, but that ${kind} is not ready (${ready?.reason ?? "it has no status"}).`,
    true,
  );
}

/** The desired node, with each Config Connector object that the arguments name looked up. */
export async function resolveDesiredNode(
  tpuKind: TpuKind,
  args: TpuArgs,
  kube: Kube | undefined,
): Promise<DesiredNode> {
  // The first pass only collects the references.
  const lookups: Lookup[] = [];
  tpuKind.toDesiredNode(args, (kind, path, { name, namespace = args.metadata.namespace } = {}) => {
    if (name) lookups.push({ kind, path, name, namespace });
    return undefined;
  });
  const found = new Map<string, string>();
  for (const lookup of lookups) found.set(formatPath(lookup.path), await lookUpReference(kube, lookup));
  return tpuKind.toDesiredNode(args, (_, path, reference) => found.get(formatPath(path)) ?? reference?.external);
}
