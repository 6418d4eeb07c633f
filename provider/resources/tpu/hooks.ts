import type { Action, DeleteRequest, DeployRequest, Hooks } from "../../framework/hooks";
import { applyDeploy } from "./apply";
import { applyDelete, type DeleteObservation, type DeleteStep, observeDelete, planDelete, planRelease } from "./delete";
import { type DeployObservation, observeDeploy } from "./observe";
import { type DeployStep, planDeploy } from "./plan";
import { refreshTpu } from "./refresh";
import type { TpuKind, TpuTypes } from "./types";

export function createTpuHooks(kind: TpuKind): Hooks<TpuTypes> {
  const deploy: Action<TpuTypes, DeployRequest<TpuTypes>, DeployObservation, DeployStep> = {
    observe: (context) => observeDeploy(kind, context),
    plan: (request, observed) => planDeploy(kind, request, observed),
    apply: (steps, context, observed) => applyDeploy(kind, steps, context, observed),
  };
  const remove: Action<TpuTypes, DeleteRequest<TpuTypes>, DeleteObservation, DeleteStep> = {
    observe: (context) => observeDelete(kind, context),
    plan: (request, observed) => planDelete(kind, request, observed),
    apply: (steps, context) => applyDelete(kind, steps, context),
  };
  const release: typeof remove = { ...remove, plan: (request, observed) => planRelease(kind, request, observed) };
  return { deploy, delete: remove, release, refresh: (context) => refreshTpu(kind, context) };
}
