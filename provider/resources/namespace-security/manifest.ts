import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { Manifest } from "../../clients/kubernetes/objects";
import type { Mode } from "../../framework/schema/arguments";
import { ifKnown } from "../../framework/unknown";
import { tenantLabels } from "./access/label";
import { type Allocation, annotationsFor, pinsOf, withDerivedValues } from "./ids/allocation";
import { OPENSHIFT_DEFAULTS, parseSettings, type SettingsText } from "./ids/settings";
import { SHARED_GROUPS_ANNOTATION, sharedGroupsAnnotations } from "./ids/shared-groups";
import type { Args, PrivateState, Spec } from "./schema";

export type Enforcement = NonNullable<Spec["enforce"]>;

/** The label that puts a namespace under the policies: `deny` or `warn`. */
export const ENFORCE_LABEL = `${KEY_PREFIX}enforce`;
export const EXEMPT_ANNOTATION = `${KEY_PREFIX}exempt-service-accounts`;
/** The label that holds a namespace to its queues, and names the default one. */
export const DEFAULT_QUEUE_LABEL = `${KEY_PREFIX}default-queue`;
/** The namespace's other queues, joined by commas. */
export const ALLOWED_QUEUES_ANNOTATION = `${KEY_PREFIX}allowed-queues`;
export const INJECT_LABEL = `${KEY_PREFIX}inject-defaults`;
/** The keys that a namespace has only under some arguments, and that the policies honour whoever wrote them. */
export const RULE_LABELS = [DEFAULT_QUEUE_LABEL, INJECT_LABEL];
export const RULE_ANNOTATIONS = [EXEMPT_ANNOTATION, ALLOWED_QUEUES_ANNOTATION, SHARED_GROUPS_ANNOTATION];
/** The revision of the policies whose rules hold for a namespace. Without it, those of revision 1 do. */
export const REVISION_ANNOTATION = `${KEY_PREFIX}policy-revision`;
/** JSON: the values of other managers' labels that were overwritten. */
export const OVERWRITTEN_ANNOTATION = `${KEY_PREFIX}overwritten-labels`;
export const POD_SECURITY = "pod-security.kubernetes.io/";

/**
 * Raise it with every release that changes the policies, so that a stack on an older version does not undo the change. They are
 * shared, so a stricter rule must ask for the new number in the namespace's `REVISION_ANNOTATION`.
 */
export const POLICY_REVISION = 2;

const ARGO_OPTIONS = "argocd.argoproj.io/sync-options";
const FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune";

export function enforcementOf(spec: Spec): Enforcement {
  return spec.enforce ?? "deny";
}

export function enforcementLabels(spec: Spec): Record<string, string> {
  const enforce = enforcementOf(spec);
  if (enforce === "off") return spec.podSecurity ? { [`${POD_SECURITY}enforce`]: spec.podSecurity } : {};
  const levelLabel = POD_SECURITY + (enforce === "deny" ? "enforce" : "warn");
  return { [ENFORCE_LABEL]: enforce, [levelLabel]: spec.podSecurity ?? "restricted" };
}

const isRendered = (args: Args): boolean => Boolean(ifKnown(() => args.cluster?.renderYamlToDirectory));

/** A file may be applied to a cluster that would refuse the mutating policies, so it gets them only if it asks. */
export function injectsDefaults(args: Args): boolean {
  const enforce = enforcementOf(args.spec);
  return enforce !== "off" && (args.spec.injectDefaults ?? (enforce === "deny" && !isRendered(args)));
}

function ruleLabels(args: Args): Record<string, string> {
  const { queues } = args.spec;
  return {
    ...(queues && { [DEFAULT_QUEUE_LABEL]: queues.default }),
    ...(injectsDefaults(args) && { [INJECT_LABEL]: "true" }),
  };
}

/** The labels by which the policies will select a namespace once it is deployed with these arguments. */
export function policyLabels(args: Args): Record<string, string> {
  const { spec } = args;
  return enforcementOf(spec) === "off"
    ? {}
    : { ...enforcementLabels(spec), ...ruleLabels(args), ...tenantLabels(spec) };
}

/** What the arguments alone say of the three values. OpenShift adds nothing to a namespace that has a UID block. */
export function pinnedValues(
  spec: Partial<Allocation> & { allocator?: Partial<SettingsText> } = {},
): Partial<Allocation> {
  return withDerivedValues(pinsOf(spec), parseSettings({ ...OPENSHIFT_DEFAULTS, ...spec.allocator }));
}

/** Adds what keeps Argo CD and Flux from deleting an object whose file is gone, unless the annotations say otherwise. */
export function withoutPruning(annotations: Record<string, string> = {}): Record<string, string> {
  const given = annotations[ARGO_OPTIONS]?.split(",") ?? [];
  const added = ["Prune=", "Delete="].filter((key) => !given.some((option) => option.trim().startsWith(key)));
  const options = [...given, ...added.map((key) => `${key}false`)];
  return { [FLUX_PRUNE]: "disabled", ...annotations, [ARGO_OPTIONS]: options.join(",") };
}

/** Release 0.1 recorded no revision, and by default only warned in a namespace that it borrowed. */
export function deployedSpec(spec: Spec, { allocation, policyRevision }: Partial<PrivateState>): Spec {
  return allocation && !policyRevision && !spec.createNamespace ? { ...spec, enforce: spec.enforce ?? "warn" } : spec;
}

export function manifest(
  args: Args,
  { mode, privateState }: { mode: Mode; privateState: Partial<PrivateState> },
): Manifest {
  const { metadata, spec } = args;
  const isFile = isRendered(args);
  const isEnforced = isFile || mode === "direct";
  const labels = isEnforced ? enforcementLabels(isFile ? spec : deployedSpec(spec, privateState)) : {};
  const exempt = labels[ENFORCE_LABEL] && spec.exemptServiceAccounts?.toSorted().join(",");
  const revision = labels[ENFORCE_LABEL] && (isFile ? POLICY_REVISION : privateState.policyRevision);
  const allowed = revision && [...new Set(spec.queues?.allowed)].sort().join(",");
  const overwritten = Object.entries(privateState.overwrittenLabels ?? {}).sort();
  return {
    metadata: {
      name: metadata.name,
      labels: { ...metadata.labels, ...labels, ...(revision && ruleLabels(args)), ...tenantLabels(spec) },
      annotations: {
        ...(isFile ? withoutPruning(metadata.annotations) : metadata.annotations),
        ...annotationsFor(privateState.allocation ?? pinnedValues(spec)),
        ...sharedGroupsAnnotations(spec.sharedGroups),
        ...(exempt && { [EXEMPT_ANNOTATION]: exempt }),
        ...(allowed && { [ALLOWED_QUEUES_ANNOTATION]: allowed }),
        ...(revision && { [REVISION_ANNOTATION]: String(revision) }),
        ...(overwritten.length > 0 && { [OVERWRITTEN_ANNOTATION]: JSON.stringify(Object.fromEntries(overwritten)) }),
      },
    },
  };
}
