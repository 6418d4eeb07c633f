// What a create or an update asks for, worked out from the request alone. Both `observe` and `plan` need it.
import { sameJson } from "../../common/json";
import type { Metadata } from "../../clients/kubernetes/objects";
import type { DeployRequest } from "../../framework/hooks";
import { type Restrictions, restrictionsOf } from "./admission/restrictions";
import { type Allocation, readAllocation, pinsOf } from "./ids/allocation";
import type { DesiredIds } from "./ledger/request";
import { manifest, pinnedValues, POLICY_REVISION } from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";

export type TenantRequest = DeployRequest<NamespaceSecurityTypes>;

interface AdmissionChange {
  before: Restrictions;
  after: Restrictions;
  /** The program is as it was, and the namespace was edited outside Pulumi. */
  revertsDrift: boolean;
}

/** A state with no status is of a create that never made its namespace, and its block may have gone to another since. */
function recordedValuesOf({ prior }: TenantRequest): Allocation | undefined {
  return prior?.status && prior.privateState.allocation;
}

export function desiredIdsOf(request: TenantRequest): DesiredIds {
  const { args, prior, stackId } = request;
  return {
    name: args.metadata.name,
    pins: pinsOf(args.spec),
    sharedGroups: args.spec.sharedGroups,
    recorded: recordedValuesOf(request),
    stack: stackId,
    adopt: Boolean(args.adopt),
    keepsSettings: sameJson(prior?.args.spec.allocator, args.spec.allocator),
  };
}

/** Stands for the values that a namespace is yet to get. No pod has them. */
const UNALLOCATED: Allocation = { uidRange: "2147483648/1", supplementalGroups: "2147483648/1", mcs: "none:c0" };

/** The namespace's labels and annotations after a deployment in direct mode. */
export function desiredMetadataOf(request: TenantRequest): Metadata {
  const { args, mode, object } = request;
  const known = { ...pinnedValues(args.spec), ...readAllocation(object), ...recordedValuesOf(request) };
  const privateState = { allocation: { ...UNALLOCATED, ...known }, policyRevision: POLICY_REVISION };
  return manifest(args, { mode, privateState }).metadata;
}

/** How the rules for pods change in a namespace that exists, if the new ones could deny or alter any. */
export function findAdmissionChange(request: TenantRequest): AdmissionChange | undefined {
  const { mode, store, object, prior } = request;
  if (store !== "cluster" || mode !== "direct" || !object) return undefined;
  const after = restrictionsOf({ metadata: desiredMetadataOf(request) });
  const before = restrictionsOf(object);
  if (sameJson(before, after) || !(after.level ?? after.policy ?? after.injected ?? before.injected)) return undefined;
  const revertsDrift = prior?.unfinished === false && sameJson(after, restrictionsOf(manifest(prior.args, prior)));
  return { before, after, revertsDrift };
}
