import { ignoring } from "../../../clients/kubernetes/errors";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf } from "../../../common/text";
import { cacheKey } from "../../../framework/cache";
import type { ReadContext, ResourceRequest } from "../../../framework/hooks";
import { DirectoryStore } from "../../../framework/stores/directory";
import { listIfMany } from "../../../framework/stores/lists";
import { ifKnown } from "../../../framework/unknown";
import type { TenantRequest } from "../desired";
import type { NamespaceSecurityTypes } from "../schema";
import { TENANT_LABEL } from "./label";
import {
  type AccessObject,
  asksForAccess,
  CLUSTER_ROLE,
  isSameAccess,
  ISOLATION_NAME,
  listAccessObjects,
  NETWORK_POLICY,
  type StoredAccess,
  titleOf,
} from "./objects";

type Request = ResourceRequest<NamespaceSecurityTypes>;

export interface ObservedAccess {
  /** This package's objects that exist, by their titles. */
  stored: Record<string, StoredAccess | undefined>;
  /** Other NetworkPolicies that restrict what gets in, where the namespace is about to be isolated. */
  otherPolicies?: string[];
  /** The cluster has no ClusterRole `spec.members.role`. */
  lacksRole?: boolean;
}

/** A namespace that never had such objects costs no request, and needs no permission for them. */
export function mayHaveAccessObjects({ args, object, privateState }: Request): boolean {
  const isLabelled = object?.metadata.labels?.[TENANT_LABEL] !== undefined;
  return isLabelled || privateState.hasAccessObjects === true || ifKnown(() => asksForAccess(args.spec)) !== false;
}

/** `mayList` is for a refresh, which reads every tenant's and writes nothing. */
async function readAccessObjects(
  context: ReadContext<Request>,
  { mayList = false } = {},
): Promise<ObservedAccess["stored"]> {
  const { args, object } = context.request;
  if (!object) return {};
  const directory = args.cluster?.renderYamlToDirectory;
  const read = async (one: AccessObject): Promise<object | undefined> => {
    const { kind, ref } = one;
    if (directory) return new DirectoryStore(directory, kind).get(ref);
    const listed = mayList ? await listIfMany(context, kind, ref, {}) : undefined;
    if (listed && (listed.has(qualifiedName(ref)) || !one.build(args.spec))) return listed.get(qualifiedName(ref));
    return context.kube.get(kind, ref);
  };
  const entries = listAccessObjects(args.metadata.name).map(async (one) => [titleOf(one), await read(one)]);
  return Object.fromEntries(await Promise.all(entries)) as ObservedAccess["stored"];
}

export async function observeAccess(context: ReadContext<TenantRequest>): Promise<ObservedAccess | undefined> {
  if (!mayHaveAccessObjects(context.request)) return undefined;
  return {
    stored: await readAccessObjects(context),
    otherPolicies: await listOtherPolicies(context),
    lacksRole: await isRoleMissing(context),
  };
}

async function listOtherPolicies({ kube, request }: ReadContext<TenantRequest>): Promise<string[] | undefined> {
  const { args, object, prior, replaces } = request;
  const wasIsolated = (prior ?? replaces)?.args.spec.isolateNetwork;
  if (!object || wasIsolated || !ifKnown(() => args.spec.isolateNetwork)) return undefined;
  const policies = await kube.list<StoredAccess>(NETWORK_POLICY, { namespace: args.metadata.name });
  if (policies.some(({ metadata }) => metadata.name === ISOLATION_NAME)) return undefined;
  return policies.filter(({ spec }) => spec?.policyTypes?.includes("Ingress")).map(({ metadata }) => metadata.name);
}

/** A role that may not be read is left to the API server, which takes a binding to any name. */
async function isRoleMissing({ kube, cache, request }: ReadContext<TenantRequest>): Promise<boolean> {
  const name = ifKnown(() => request.args.spec.members?.role);
  if (!name) return false;
  const key = cacheKey<boolean | undefined>(`lacks ClusterRole ${name}`);
  const isMissing = await cache.get(key, () => kube.get(CLUSTER_ROLE, { name }).then((role) => !role, ignoring(403)));
  // Another resource of the program may yet make it.
  if (isMissing) cache.forget(key);
  return isMissing === true;
}

export async function findAccessDrift(context: ReadContext<Request>): Promise<string | undefined> {
  const { metadata, spec } = context.request.args;
  if (!asksForAccess(spec)) return undefined;
  const stored = await readAccessObjects(context, { mayList: true });
  const changed = listAccessObjects(metadata.name)
    .filter((one) => !isSameAccess(stored[titleOf(one)], one.build(spec)))
    .map(titleOf);
  return changed.length > 0 ? `${listOf(changed)} changed outside Pulumi.` : undefined;
}
