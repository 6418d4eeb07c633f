// The objects that say who may reach a namespace: its members through the API, and other namespaces over the network.
import { KAI_GROUP, QUEUE } from "../../../clients/kubernetes/kai";
import { type Kind, type Metadata, type ObjectRef, qualifiedName } from "../../../clients/kubernetes/objects";
import { type Path, sameJson, valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import { ENFORCE_LABEL } from "../manifest";
import type { Spec } from "../schema";
import { TENANT_LABEL, tenantLabels } from "./label";

const RBAC = "rbac.authorization.k8s.io";
const NAME_LABEL = "kubernetes.io/metadata.name";

const rbacKind = (kind: string, namespaced: boolean): Kind => ({
  apiVersion: `${RBAC}/v1`,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

const ROLE = rbacKind("Role", true);
export const ROLE_BINDING = rbacKind("RoleBinding", true);
export const CLUSTER_ROLE = rbacKind("ClusterRole", false);
const CLUSTER_ROLE_BINDING = rbacKind("ClusterRoleBinding", false);
export const NETWORK_POLICY: Kind = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  namespaced: true,
};

export const MEMBERS_NAME = "compute-fleet-members";
const DEBUG_NAME = "compute-fleet-debug";
export const ISOLATION_NAME = "compute-fleet-isolation";

interface Peer {
  podSelector?: object;
  namespaceSelector?: { matchExpressions?: { key: string; operator: string; values?: string[] }[] };
  ipBlock?: { cidr: string };
}

/** What an object of these kinds says, without its metadata. */
export interface AccessBody {
  roleRef?: { apiGroup: string; kind: string; name: string };
  subjects?: { apiGroup?: string; kind: string; name: string }[];
  rules?: { apiGroups?: string[]; resources?: string[]; resourceNames?: string[]; verbs: string[] }[];
  spec?: { podSelector: object; policyTypes?: string[]; ingress?: { from?: Peer[] }[] };
}

export type StoredAccess = AccessBody & { metadata: Metadata };

/** One of the objects that a namespace may have. */
export interface AccessObject {
  kind: Kind;
  ref: ObjectRef;
  /** The field of `spec` that it stands for. An object with none follows from the others. */
  field?: "members" | "isolateNetwork";
  /** `undefined` where the spec asks for no such object. */
  build(spec: Spec): AccessBody | undefined;
}

const sortedSet = (names: readonly string[] = []): string[] => [...new Set(names)].sort();

function bindMembers({ members }: Spec, kind: Kind, role: string | undefined): AccessBody | undefined {
  const subjects = [
    ...sortedSet(members?.groups).map((name) => ({ apiGroup: RBAC, kind: "Group", name })),
    ...sortedSet(members?.users).map((name) => ({ apiGroup: RBAC, kind: "User", name })),
  ];
  if (!role || subjects.length === 0) return undefined;
  return { roleRef: { apiGroup: RBAC, kind: kind.kind, name: role }, subjects };
}

function buildMembers(spec: Spec): AccessBody | undefined {
  return bindMembers(spec, CLUSTER_ROLE, spec.members?.role);
}

/** These two roles may create pods and run commands in them, but lack what `kubectl debug` needs. */
function buildDebugger(spec: Spec): AccessBody | undefined {
  if (!["edit", "admin"].includes(buildMembers(spec)?.roleRef?.name ?? "")) return undefined;
  return { rules: [{ apiGroups: [""], resources: ["pods/ephemeralcontainers"], verbs: ["patch"] }] };
}

function buildQueueReader(spec: Spec): AccessBody | undefined {
  if (!buildMembers(spec) || !spec.queues) return undefined;
  const resourceNames = sortedSet([spec.queues.default, ...(spec.queues.allowed ?? [])]);
  return { rules: [{ apiGroups: [KAI_GROUP], resources: [QUEUE.plural], resourceNames, verbs: ["get"] }] };
}

/** A NetworkPolicy can only allow, so this one allows the namespace itself, all that are no tenants, and those listed. */
function buildIsolation({ isolateNetwork }: Spec): AccessBody | undefined {
  if (!isolateNetwork) return undefined;
  const { allowFrom, allowCidrs } = isolateNetwork === true ? { allowFrom: [], allowCidrs: [] } : isolateNetwork;
  const noTenant = [ENFORCE_LABEL, TENANT_LABEL].map((key) => ({ key, operator: "DoesNotExist" }));
  const listed = [{ key: NAME_LABEL, operator: "In", values: sortedSet(allowFrom) }];
  const from: Peer[] = [
    { podSelector: {} },
    { namespaceSelector: { matchExpressions: noTenant } },
    ...(allowFrom?.length ? [{ namespaceSelector: { matchExpressions: listed } }] : []),
    ...sortedSet(allowCidrs).map((cidr) => ({ ipBlock: { cidr } })),
  ];
  return { spec: { podSelector: {}, policyTypes: ["Ingress"], ingress: [{ from }] } };
}

/** In the order of writing: the namespace is closed before its members get in, and a role exists before its binding. */
export function listAccessObjects(namespace: string): AccessObject[] {
  const withBinding = (role: AccessObject, kind: Kind): AccessObject[] => [
    role,
    { kind, ref: role.ref, build: (spec) => role.build(spec) && bindMembers(spec, role.kind, role.ref.name) },
  ];
  // Queues are in no namespace, so a RoleBinding cannot reach them.
  const reader = { name: `compute-fleet-queue-reader-${namespace}` };
  return [
    { kind: NETWORK_POLICY, ref: { name: ISOLATION_NAME, namespace }, field: "isolateNetwork", build: buildIsolation },
    { kind: ROLE_BINDING, ref: { name: MEMBERS_NAME, namespace }, field: "members", build: buildMembers },
    ...withBinding({ kind: ROLE, ref: { name: DEBUG_NAME, namespace }, build: buildDebugger }, ROLE_BINDING),
    ...withBinding({ kind: CLUSTER_ROLE, ref: reader, build: buildQueueReader }, CLUSTER_ROLE_BINDING),
  ];
}

/** `Kind "namespace/name"`, which tells it from the namespace's others. */
export function titleOf({ kind, ref }: AccessObject): string {
  return `${kind.kind} ${JSON.stringify(qualifiedName(ref))}`;
}

export function asksForAccess(spec: Spec): boolean {
  return TENANT_LABEL in tenantLabels(spec);
}

export function isSameAccess(a: AccessBody | undefined, b: AccessBody | undefined): boolean {
  const partsOf = (body?: AccessBody): unknown => body && [body.roleRef, body.subjects, body.rules, body.spec];
  return sameJson(partsOf(a), partsOf(b));
}

/** The list at `path` of an object that may hold anything, as one from a file may. */
export function listAt(object: unknown, path: Path): unknown[] {
  const value = valueAt(object, path);
  return Array.isArray(value) ? value : [];
}

/** The namespaces and address ranges that a NetworkPolicy lets in by name. */
export function readPeers(policy: unknown): { allowFrom: string[]; allowCidrs: string[] } {
  const peers = listAt(policy, ["spec", "ingress"]).flatMap((rule) => listAt(rule, ["from"]));
  const isText = (value: unknown): value is string => typeof value === "string";
  return {
    allowFrom: peers
      .flatMap((peer) => listAt(peer, ["namespaceSelector", "matchExpressions"]))
      .filter((match) => valueAt(match, ["key"]) === NAME_LABEL && valueAt(match, ["operator"]) === "In")
      .flatMap((match) => listAt(match, ["values"]).filter(isText)),
    allowCidrs: peers.map((peer) => valueAt(peer, ["ipBlock", "cidr"])).filter(isText),
  };
}

/** All that an object names, such as `group "vision"`, for a message. */
export function listNamed(body: AccessBody = {}): string[] {
  const { allowFrom, allowCidrs } = readPeers(body);
  return [
    ...(body.roleRef ? [`role ${quote(body.roleRef.name)}`] : []),
    ...(body.subjects ?? []).map(({ kind, name }) => `${kind.toLowerCase()} ${quote(name)}`),
    ...(body.rules ?? []).flatMap(({ resourceNames = [] }) => resourceNames.map((name) => `queue ${quote(name)}`)),
    ...allowFrom.map((name) => `namespace ${quote(name)}`),
    ...allowCidrs.map((cidr) => `addresses ${cidr}`),
  ];
}
