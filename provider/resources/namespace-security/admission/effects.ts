// What a create or an update does to the cluster's policies, and to the workloads of a namespace that exists.
import { listOf, quote } from "../../../common/text";
import type { Effect } from "../../../framework/effects";
import type { Summary } from "../../../framework/types";
import { ifKnown } from "../../../framework/unknown";
import { findAdmissionChange, type TenantRequest } from "../desired";
import { enforcementOf, policyLabels } from "../manifest";
import { type Args, CLASS_NAME } from "../schema";
import { ALL_POLICIES, type PolicyObject } from "./catalog";
import { judgeWorkloads, type Verdict } from "./denials";
import type { ObservedAdmission } from "./observe";
import type { Admission } from "./pod-rules";
import { listStricterRules, type Restrictions } from "./restrictions";

const firstEnforced: Summary<Args, { name?: string }> = {
  create: () => ({}),
  add(first, { metadata, spec }) {
    if (enforcementOf(spec) !== "off") first.name ??= metadata.name;
  },
};

const targetOf = ({ kind, manifest }: PolicyObject): Effect["target"] => ({
  kind: kind.kind,
  name: manifest.metadata.name,
});

export function listInstallEffects(request: TenantRequest, observed: ObservedAdmission | undefined): Effect[] {
  const { args, mode, store, program } = request;
  if (store === "directory" || mode !== "direct" || enforcementOf(args.spec) === "off") return [];
  if (observed && ifKnown(() => policyLabels(args))) {
    const stale = observed.stalePolicies ?? [];
    return stale.map((policy) => ({ verb: policy.live ? "update" : "create", target: targetOf(policy) }));
  }
  // What is missing cannot be told yet, so the program's first namespace speaks for all.
  const { name = args.metadata.name } = program.summarize(CLASS_NAME, firstEnforced);
  if (name !== args.metadata.name) return [];
  return ALL_POLICIES.map((policy) => ({ verb: "create", target: targetOf(policy), possible: true }));
}

function findCause({ policy, level }: Restrictions, { denied }: Verdict): Effect["cause"] {
  if (!policy) return { path: ["spec", "podSecurity"], message: `spec.podSecurity is ${quote(level)}` };
  const isOfQueue = denied.every((field) => /^(its |schedulerName|nodeName|pod-group-name)/.test(field));
  return isOfQueue
    ? { path: ["spec", "queues"], message: `spec.queues allows only ${listOf(policy.queues?.map(quote) ?? [])}` }
    : { path: ["spec", "enforce"], message: 'spec.enforce is "deny"' };
}

/** Enforcement that was switched off outside Pulumi is put back whatever has started meanwhile, so that is no loss. */
export function listRuleEffects(request: TenantRequest, observed: ObservedAdmission | undefined): Effect[] {
  const change = findAdmissionChange(request);
  if (!change || !observed?.workloads) return [];
  const { mutatingVersion, hasKai, workloads } = observed;
  const [before, after] = [change.before, change.after].map((restrictions) => ({
    ...restrictions,
    injected: mutatingVersion ? restrictions.injected : undefined,
    hasKai,
  })) as [Admission, Admission];
  const { metadata, spec } = request.args;

  const describe = (verdict: Verdict): Effect[] => {
    const { kind, name, denied, filled, unfilled, queue } = verdict;
    if (denied.length > 0) {
      const target = { kind, name, detail: `for ${listOf(denied, "and", 5)}` };
      return [{ verb: "deny", target, loss: !change.revertsDrift, cause: findCause(after, verdict) }];
    }
    const given = [...(queue?.to ? [`queue ${quote(queue.to)}`] : []), ...filled];
    const taken = [...(queue?.from && !queue.to ? [`queue ${quote(queue.from)}`] : []), ...unfilled];
    const [verb, fields] = given.length > 0 ? ["gets", given] : ["goes without", taken];
    const target = { kind, name, detail: `its next start ${verb} ${listOf(fields, "and", 5)}` };
    const loss = filled.length + unfilled.length > 0 && !change.revertsDrift && spec.injectDefaults === undefined;
    return fields.length > 0 ? [{ verb: "update", target, loss }] : [];
  };
  const rules = listStricterRules(before, after);
  const target = { kind: "Namespace", name: metadata.name, detail: `new pods are held to ${rules.join("; ")}` };
  return [
    ...(rules.length > 0 ? [{ verb: "update" as const, target }] : []),
    ...judgeWorkloads(workloads, before, after).flatMap(describe),
  ];
}
