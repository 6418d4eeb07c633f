import { listOf } from "../../common/text";
import { cacheKey } from "../../framework/cache";
import type { ReadContext, Refreshed, ResourceRequest } from "../../framework/hooks";
import { findAccessDrift } from "./access/observe";
import { findStalePolicyFiles } from "./admission/files";
import { findStalePolicies } from "./admission/install";
import type { PolicyObject } from "./admission/policies";
import { getNamespaceSnapshot } from "./cached";
import { readAllocation } from "./ids/allocation";
import { makeOverlapCheck } from "./ids/namespace-ids";
import { enforcementOf, EXEMPT_ANNOTATION } from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";

type Context = ReadContext<ResourceRequest<NamespaceSecurityTypes>>;

export async function refresh(context: Context): Promise<Refreshed<NamespaceSecurityTypes>> {
  const { store, object } = context.request;
  if (!object) return store === "cluster" ? refreshMissing(context) : {};
  const drift = [await findEnforcementDrift(context), await findAccessDrift(context)];
  return {
    status: store === "cluster" ? readAllocation(object) : undefined,
    drift: drift.filter(Boolean).join(" ") || undefined,
  };
}

/** A namespace that is gone stays in the state, so that `up` makes it again with its block, unless a pin has taken that. */
async function refreshMissing(context: Context): Promise<Refreshed<NamespaceSecurityTypes>> {
  const { args, mode, privateState } = context.request;
  const { allocation } = privateState;
  if (mode !== "direct" || !allocation) return {};
  const namespaces = await getNamespaceSnapshot(context);
  if ([...namespaces.values()].some(makeOverlapCheck(allocation, allocation, args.spec.sharedGroups))) return {};
  return { gone: false, drift: `The namespace is gone, and its block ${allocation.uidRange} is still set aside.` };
}

async function findEnforcementDrift(context: Context): Promise<string | undefined> {
  const { args, mode, object } = context.request;
  const directory = args.cluster?.renderYamlToDirectory;
  if (enforcementOf(args.spec) === "off" || (!directory && mode !== "direct")) return undefined;
  if (!directory && object?.metadata.annotations?.[EXEMPT_ANNOTATION] && !args.spec.exemptServiceAccounts?.length) {
    return "Service accounts were exempted outside Pulumi.";
  }
  const stale = await context.cache.get(cacheKey<PolicyObject[]>(`stale policies ${directory ?? ""}`), () =>
    directory ? findStalePolicyFiles(directory) : findStalePolicies(context.kube),
  );
  const names = stale.map(({ manifest }) => manifest.metadata.name);
  return names.length > 0 ? `Admission policies are missing, edited or outdated: ${listOf(names)}.` : undefined;
}
