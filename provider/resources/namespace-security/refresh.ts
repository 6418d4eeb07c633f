import { listOf } from "../../common/text";
import type { ReadContext, Refreshed, ResourceRequest } from "../../framework/hooks";
import { findAccessDrift } from "./access/observe";
import { findStalePolicyFiles } from "./admission/files";
import { findStalePolicies } from "./admission/install";
import { getNamespaceSnapshot } from "./cached";
import { readAllocation } from "./ids/allocation";
import { makeOverlapCheck } from "./ids/namespace-ids";
import { findForeignRules } from "./labels";
import { enforcementOf, manifest } from "./manifest";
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
  const wanted = manifest(args, context.request).metadata;
  const foreign = !directory && object ? Object.values(findForeignRules(object.metadata, wanted)).flat() : [];
  if (foreign.length > 0) return `The namespace was given ${listOf(foreign)} outside Pulumi.`;
  const stale = directory
    ? await findStalePolicyFiles(directory, wanted.labels)
    : await findStalePolicies(context, wanted.labels);
  const names = [...new Set(stale.map((policy) => policy.manifest.metadata.name))];
  return names.length > 0 ? `Admission policies are missing, edited or outdated: ${listOf(names)}.` : undefined;
}
