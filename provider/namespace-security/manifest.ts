import { MARK_PREFIX } from "../kubernetes/marks";
import type { Manifest } from "../kubernetes/objects";
import type { Mode } from "../lifecycle/arguments";
import { type Allocation, annotationsFor, pinsOf, withDerived } from "./ids/allocation";
import { OPENSHIFT_DEFAULTS, parseSettings, type SettingsText } from "./ids/settings";
import type { Args, Spec } from "./schema";

export type Enforcement = NonNullable<Spec["enforce"]>;

/** The label that puts a namespace under the policies: `deny` or `warn`. */
export const ENFORCE_LABEL = `${MARK_PREFIX}enforce`;
export const EXEMPT_ANNOTATION = `${MARK_PREFIX}exempt-service-accounts`;
export const POD_SECURITY = "pod-security.kubernetes.io/";

export function enforcementOf(spec: Spec): Enforcement {
  return spec.enforce ?? (spec.createNamespace ? "deny" : "warn");
}

export function enforcementLabels(spec: Spec): Record<string, string> {
  const enforce = enforcementOf(spec);
  if (enforce === "off") return spec.podSecurity ? { [`${POD_SECURITY}enforce`]: spec.podSecurity } : {};
  const levelLabel = POD_SECURITY + (enforce === "deny" ? "enforce" : "warn");
  return { [ENFORCE_LABEL]: enforce, [levelLabel]: spec.podSecurity ?? "restricted" };
}

/** What the arguments alone say of the three values. OpenShift adds nothing to a namespace that has a UID block. */
export function pinnedValues(
  spec: Partial<Allocation> & { allocator?: Partial<SettingsText> } = {},
): Partial<Allocation> {
  return withDerived(pinsOf(spec), parseSettings({ ...OPENSHIFT_DEFAULTS, ...spec.allocator }));
}

export function manifest(
  { metadata, spec }: Args,
  state: { mode: Mode; memory: { allocation?: Allocation } },
): Manifest {
  const labels = state.mode === "direct" ? enforcementLabels(spec) : {};
  const exempt = labels[ENFORCE_LABEL] && spec.exemptServiceAccounts?.toSorted().join(",");
  return {
    metadata: {
      name: metadata.name,
      labels: { ...metadata.labels, ...labels },
      annotations: {
        ...metadata.annotations,
        ...annotationsFor(state.memory.allocation ?? pinnedValues(spec)),
        ...(exempt && { [EXEMPT_ANNOTATION]: exempt }),
      },
    },
  };
}
