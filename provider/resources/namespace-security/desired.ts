// What a create or an update asks for, worked out from the request alone. Both `observe` and `plan` need it.
import { sameJson } from "../../common/json";
import type { DeployRequest } from "../../framework/hooks";
import { type Restrictions, restrictionsOf } from "./admission/denials";
import { type Allocation, readAllocation, pinsOf } from "./ids/allocation";
import type { DesiredIds } from "./ledger/request";
import { manifest, pinnedValues, POLICY_REVISION } from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";

export type TenantRequest = DeployRequest<NamespaceSecurityTypes>;

export interface AdmissionChange {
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

/** How the rules for pods change in a namespace that exists, if the new ones could deny any. */
export function findAdmissionChange(request: TenantRequest): AdmissionChange | undefined {
  const { args, mode, store, object, prior } = request;
  if (store !== "cluster" || mode !== "direct" || !object) return undefined;
  const allocation = {
    ...pinnedValues(args.spec),
    ...readAllocation(object),
    ...recordedValuesOf(request),
  } as Allocation;
  const after = restrictionsOf(manifest(args, { mode, privateState: { allocation, policyRevision: POLICY_REVISION } }));
  const before = restrictionsOf(object);
  if (sameJson(before, after) || !(after.level ?? after.policy)) return undefined;
  const revertsDrift = prior?.unfinished === false && sameJson(after, restrictionsOf(manifest(prior.args, prior)));
  return { before, after, revertsDrift };
}
