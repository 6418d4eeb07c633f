import type { Metadata } from "../../clients/kubernetes/objects";
import { runChecks } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { Plan } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { type AccessStep, planAccess } from "./access/plan";
import { listInstallEffects, listRuleEffects } from "./admission/effects";
import type { ExpectedAdmission } from "./admission/probes";
import { admissionChecks } from "./checks/admission";
import { clusterChecks } from "./checks/cluster";
import { programChecks } from "./checks/program";
import { sharedGroupChecks } from "./checks/shared-groups";
import { stateChecks } from "./checks/state";
import { desiredIdsOf, desiredMetadataOf, type TenantRequest } from "./desired";
import { pinsOf } from "./ids/allocation";
import { parseSettings, type AllocatorSettings } from "./ids/settings";
import { findOverwrittenLabels, type Labels } from "./labels";
import type { DesiredIds } from "./ledger/request";
import {
  ENFORCE_LABEL,
  enforcementLabels,
  enforcementOf,
  INJECT_LABEL,
  manifest,
  policyLabels,
  RULE_LABELS,
} from "./manifest";
import type { ObservedTenant } from "./observe";

export interface AllocateStep {
  action: "createNamespace" | "annotateNamespace";
  ids: DesiredIds;
  settings: AllocatorSettings;
}

export interface WaitForPoliciesStep {
  action: "waitForPolicies";
  expected: ExpectedAdmission;
  /** The namespace was created with its labels, so it is covered as soon as any other one is. */
  isShared: boolean;
}

export type DeployStep = { effects?: Effect[] } & (
  | { action: "installPolicies"; labels: Labels }
  | AllocateStep
  | AccessStep
  | { action: "restoreLabels"; labels: Labels }
  | { action: "writeNamespace"; overwrittenLabels?: Labels }
  | { action: "removeForeignRules"; wanted: Metadata }
  | WaitForPoliciesStep
  | { action: "waitForOpenShift"; recordsValues: boolean }
  | { action: "syncPolicyFiles"; directory: string }
);

export function planDeploy(request: TenantRequest, observed: ObservedTenant | undefined): Plan<DeployStep> {
  const access = planAccess(request, observed);
  const diagnostics = [
    ...access.diagnostics,
    ...runChecks([...stateChecks, ...programChecks, ...sharedGroupChecks], request, observed),
    ...(observed && request.store === "cluster"
      ? runChecks([...clusterChecks, ...admissionChecks], request, observed)
      : []),
  ];
  const installs = ifKnown(() => listInstallEffects(request, observed)) ?? [];
  const rules = ifKnown(() => listRuleEffects(request, observed)) ?? [];
  return {
    // An unknown argument hides the other steps of a preview, but not what they are known to do.
    steps: [
      ...(ifKnown(() => planSteps(request, observed, { installs, rules })) ?? [
        { action: "writeNamespace", effects: [...installs, ...rules] },
      ]),
      ...access.steps,
    ],
    // The state, the program and the cluster can each reveal the same mistake.
    diagnostics: [...new Map(diagnostics.map((diagnostic) => [diagnostic.message, diagnostic])).values()],
    borrowsObject: ifKnown(() => request.args.spec.createNamespace) !== true,
  };
}

function planSteps(
  request: TenantRequest,
  observed: ObservedTenant | undefined,
  effects: Record<"installs" | "rules", Effect[]>,
): DeployStep[] {
  if (request.store === "directory") return planFiles(request);
  if (request.mode === "controller") return planForOpenShift(request);

  const { args, object } = request;
  const { spec } = args;
  const enforce = enforcementOf(spec);
  const labels = policyLabels(args);
  const allocation = { ids: desiredIdsOf(request), settings: parseSettings(spec.allocator) };
  const steps: DeployStep[] = [];

  if (enforce !== "off") steps.push({ action: "installPolicies", labels, effects: effects.installs });
  if (spec.createNamespace && !object) steps.push({ action: "createNamespace", ...allocation });
  else steps.push({ action: "annotateNamespace", ...allocation }, ...planLabels(request, observed, effects.rules));
  if (enforce !== "off") steps.push({ action: "removeForeignRules", wanted: desiredMetadataOf(request) });

  const isRelabelled =
    object !== undefined &&
    [ENFORCE_LABEL, ...RULE_LABELS].some((key) => object.metadata.labels?.[key] !== labels[key]);
  if (args.wait !== false && (isRelabelled || enforce !== "off")) {
    const skipPods = spec.exemptServiceAccounts?.includes("default") ?? false;
    const hasQueues = enforce !== "off" && spec.queues !== undefined;
    const injects = INJECT_LABEL in labels && observed?.mutatingVersion !== undefined;
    const expected = { namespace: args.metadata.name, enforce, skipPods, hasQueues, injects };
    steps.push({ action: "waitForPolicies", expected, isShared: !isRelabelled });
  }
  return steps;
}

/** Writes a namespace that exists. Other managers' labels are recorded when overwritten, and put back when dropped. */
function planLabels(request: TenantRequest, observed: ObservedTenant | undefined, effects: Effect[]): DeployStep[] {
  const { args, object, prior, privateState } = request;
  const wanted = { ...args.metadata.labels, ...enforcementLabels(args.spec) };
  const earlier = prior?.unfinished === false ? Object.keys(manifest(prior.args, prior).metadata.labels ?? {}) : [];
  const overwritten = {
    ...(privateState.overwrittenLabels ?? observed?.overwrittenLabels),
    ...(object && findOverwrittenLabels(object, wanted, earlier)),
  };
  const write: DeployStep = { action: "writeNamespace", overwrittenLabels: overwritten, effects };
  const entries = Object.entries(overwritten);
  const dropped = entries.filter(([key]) => !Object.hasOwn(wanted, key));
  if (dropped.length === 0) return [write];

  const restore: DeployStep = { action: "restoreLabels", labels: Object.fromEntries(dropped) };
  const remaining = Object.fromEntries(entries.filter(([key]) => Object.hasOwn(wanted, key)));
  return [restore, write, restore, { action: "writeNamespace", overwrittenLabels: remaining }];
}

function planForOpenShift({ args }: TenantRequest): DeployStep[] {
  const recordsValues = Object.keys(pinsOf(args.spec)).length > 0;
  return [{ action: "writeNamespace" }, ...(args.wait ? [{ action: "waitForOpenShift" as const, recordsValues }] : [])];
}

/** A directory that the file moves out of may no longer need the policies. */
function planFiles({ args, prior }: TenantRequest): DeployStep[] {
  const directories = new Set([args, prior?.args].flatMap((one) => one?.cluster?.renderYamlToDirectory ?? []));
  return [
    { action: "writeNamespace" },
    ...[...directories].map((directory): DeployStep => ({ action: "syncPolicyFiles", directory })),
  ];
}
