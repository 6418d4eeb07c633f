import type { ReadContext, Stage } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { type ObservedAccess, observeAccess } from "./access/observe";
import { type ObservedAdmission, observeAdmission } from "./admission/observe";
import { getAllocationForecast, getNamespaceSnapshot } from "./cached";
import { desiredIdsOf, type TenantRequest } from "./desired";
import { readAllocation, pinsOf } from "./ids/allocation";
import { parseSettings } from "./ids/settings";
import { type Labels, overwrittenLabelsAnnotation } from "./labels";
import type { ForecastResult } from "./ledger/forecast";
import { buildAllocationRequest, checkKeptValues } from "./ledger/request";
import type { NamespaceSnapshot } from "./ledger/snapshot";

/** Each member is absent where the plan has no use for it, or an argument that it takes is not known yet. */
export interface ObservedTenant extends ObservedAdmission {
  stage: Stage;
  forecast?: ForecastResult;
  namespaces?: NamespaceSnapshot;
  /** What the namespace records of the labels that were overwritten. */
  overwrittenLabels?: Labels;
  access?: ObservedAccess;
}

type Context = ReadContext<TenantRequest>;

export async function observeDeploy(context: Context): Promise<ObservedTenant> {
  const { stage, request } = context;
  if (request.store !== "cluster") return { stage };
  const needsRecord = request.mode === "direct" && !request.privateState.overwrittenLabels;
  return {
    stage,
    ...(await observeAdmission(context)),
    forecast: await forecastAllocation(context),
    namespaces: await observeNamespaces(context),
    access: await observeAccess(context),
    overwrittenLabels: needsRecord ? overwrittenLabelsAnnotation.read(request.object) : undefined,
  };
}

/** The deployment needs no forecast: its reservation fails in the same cases, and goes by a newer ledger. */
async function forecastAllocation(context: Context): Promise<ForecastResult | undefined> {
  const { request, stage } = context;
  if (request.mode !== "direct" || stage === "deployment") return undefined;
  const desired = ifKnown(() => desiredIdsOf(request));
  const settings = ifKnown(() => parseSettings(request.args.spec.allocator));
  if (!desired || !settings || checkKeptValues(desired, request.object).length > 0) return undefined;
  return (await getAllocationForecast(context)).add(buildAllocationRequest(desired, request.object), settings);
}

/** The other namespaces matter for values that no allocator has checked: those taken over, shared groups, and pins on OpenShift. */
async function observeNamespaces(context: Context): Promise<NamespaceSnapshot | undefined> {
  const { args, mode, object, prior } = context.request;
  const pins = mode === "controller" ? ifKnown(() => pinsOf(args.spec)) : undefined;
  const unchecked = { ...pins, ...(!prior && readAllocation(object)) };
  const sharesGroups = ifKnown(() => args.spec.sharedGroups) !== undefined;
  return sharesGroups || Object.keys(unchecked).length > 0 ? await getNamespaceSnapshot(context) : undefined;
}
