import type { Action, DeleteRequest, DeployRequest, Hooks, ResourceRequest } from "../../framework/hooks";
import { applyDeploy } from "./apply";
import { applyDelete, type DeleteObservation, type DeleteStep, observeDelete, planDelete, planRelease } from "./delete";
import { withDefaultApi } from "./default-api";
import { type DeployObservation, observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { confirmCreate, refreshTpu } from "./refresh";
import type { DeployStep } from "./steps/types";
import type { TpuKind, TpuTypes } from "./types";

export function createTpuHooks(kind: TpuKind): Hooks<TpuTypes> {
  const kindOf = (request: ResourceRequest<TpuTypes>): TpuKind => withDefaultApi(kind, request);
  const deploy: Action<TpuTypes, DeployRequest<TpuTypes>, DeployObservation, DeployStep> = {
    observe: (context) => observeDeploy(kindOf(context.request), context),
    plan: (request, observed) => planDeploy(kindOf(request), request, observed),
    apply: (steps, context, observed) => applyDeploy(kindOf(context.request), steps, context, observed),
  };
  const remove: Action<TpuTypes, DeleteRequest<TpuTypes>, DeleteObservation, DeleteStep> = {
    observe: (context) => observeDelete(kindOf(context.request), context),
    plan: (request, observed) => planDelete(kindOf(request), request, observed),
    apply: (steps, context) => applyDelete(kindOf(context.request), steps, context),
  };
  const release: typeof remove = {
    ...remove,
    plan: (request, observed) => planRelease(kindOf(request), request, observed),
  };
  return {
    deploy,
    delete: remove,
    release,
    refresh: (context) => refreshTpu(kindOf(context.request), context),
    confirm: (context) => confirmCreate(kindOf(context.request), context),
  };
}
