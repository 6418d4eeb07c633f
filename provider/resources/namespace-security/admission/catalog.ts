// The admission policies and their bindings. Each serves the whole cluster, and selects namespaces by their labels.
import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Kind, LiveObject, Manifest } from "../../../clients/kubernetes/objects";
import { TENANT_LABEL } from "../access/label";
import { ISOLATION_POLICY, isolationPolicy } from "../access/network-admission";
import { mutatingKinds, POLICY, POLICY_BINDING } from "../kinds";
import type { Labels } from "../labels";
import { DEFAULT_QUEUE_LABEL, ENFORCE_LABEL, INJECT_LABEL, POLICY_REVISION } from "../manifest";
import { WHERE_KAI_RUNS } from "./cel";
import { DEFAULTS_POLICY, defaultsPolicy, SCHEDULER_POLICY, schedulerPolicy } from "./injection-policies";
import { NAMESPACE_POLICY, namespacePolicy, POD_POLICY, podPolicy } from "./policies";
import { GPU_POLICY, gpuPolicy, QUEUE_POLICY, queuePolicy } from "./queue-policies";

const POLICY_REVISION_ANNOTATION = `${KEY_PREFIX}revision`;

export interface PolicyObject {
  kind: Kind;
  manifest: Manifest;
}

export const nameOf = ({ kind, manifest }: PolicyObject): string => `${kind.kind} ${manifest.metadata.name}`;

function makePolicyObject(kind: Kind, name: string, spec: object): PolicyObject {
  return {
    kind,
    manifest: { metadata: { name, annotations: { [POLICY_REVISION_ANNOTATION]: String(POLICY_REVISION) } }, spec },
  };
}

const bindingOf = (policyName: string, spec: object): object => ({
  policyName,
  ...("paramKind" in spec && WHERE_KAI_RUNS.binding),
});

function validating(name: string, spec: object, selector = "namespaceSelector"): PolicyObject[] {
  const bindings = Object.entries({ warn: "Warn", deny: "Deny" }).map(([enforce, action]) =>
    makePolicyObject(POLICY_BINDING, `${name}-${enforce}`, {
      ...bindingOf(name, spec),
      validationActions: [action],
      matchResources: { [selector]: { matchLabels: { [ENFORCE_LABEL]: enforce } } },
    }),
  );
  return [makePolicyObject(POLICY, name, spec), ...bindings];
}

function mutating(name: string, spec: object, version: string): PolicyObject[] {
  const { policy, binding } = mutatingKinds(version);
  return [makePolicyObject(policy, name, spec), makePolicyObject(binding, name, bindingOf(name, spec))];
}

/**
 * What a namespace with these labels needs, in the order of installation. Those that are probed come after the others
 * of their kind, which the probe then proves too. Without `mutatingVersion`, nothing is injected.
 */
export function listNeededPolicies(labels: Labels, mutatingVersion: string | undefined): PolicyObject[] {
  if (!labels[ENFORCE_LABEL]) return [];
  const hasQueues = DEFAULT_QUEUE_LABEL in labels;
  const version = INJECT_LABEL in labels ? mutatingVersion : undefined;
  return [
    ...(version && hasQueues ? mutating(SCHEDULER_POLICY, schedulerPolicy, version) : []),
    ...(version ? mutating(DEFAULTS_POLICY, defaultsPolicy, version) : []),
    ...(labels[TENANT_LABEL] === "isolated" ? validating(ISOLATION_POLICY, isolationPolicy) : []),
    ...(hasQueues ? [...validating(GPU_POLICY, gpuPolicy), ...validating(QUEUE_POLICY, queuePolicy)] : []),
    ...validating(POD_POLICY, podPolicy),
    // An object selector also matches the old object, so removing the label is no way out.
    ...validating(NAMESPACE_POLICY, namespacePolicy, "objectSelector"),
  ];
}

export const ALL_POLICIES = listNeededPolicies(
  { [ENFORCE_LABEL]: "deny", [DEFAULT_QUEUE_LABEL]: "any", [INJECT_LABEL]: "true", [TENANT_LABEL]: "isolated" },
  "v1",
);

export function isOfLaterRevision(policy: LiveObject | undefined): boolean {
  return Number(policy?.metadata.annotations?.[POLICY_REVISION_ANNOTATION]) > POLICY_REVISION;
}
