// The checks that need only the arguments.
import { formatPath, valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import { ifKnown } from "../../../framework/unknown";
import { ALLOCATION_ANNOTATIONS } from "../ids/allocation";
import { checkSettingsUsable, parseSettings } from "../ids/settings";
import { blocksMentioned, HIGHEST_POD_ID } from "../ids/uids";
import { ENFORCE_LABEL, enforcementLabels, enforcementOf, EXEMPT_ANNOTATION, pinnedValues } from "../manifest";
import type { Args, NamespaceSecurityTypes, Spec } from "../schema";

const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];
const ID_FIELDS = [["allocator", "uidRange"], ["uidRange"], ["supplementalGroups"]];

function* checkSystemNamespace({ metadata: { name }, spec }: Args): Iterable<Diagnostic> {
  if (SYSTEM_NAMESPACES.includes(name) && spec.createNamespace) {
    yield error(
      ["metadata", "name"],
      `metadata.name is ${quote(name)}, which belongs to the cluster and cannot be deleted. Set spec.createNamespace to false to borrow it.`,
    );
  }
  const enforce = enforcementOf(spec);
  const denies = enforce === "deny" || (enforce === "off" && (spec.podSecurity ?? "privileged") !== "privileged");
  if (name.startsWith("kube-") && denies) {
    yield error(
      ["metadata", "name"],
      `metadata.name is ${quote(name)}, and enforcing on a kube-* namespace would deny the cluster's own pods. Choose another name, or set spec.enforce to "off" with no spec.podSecurity.`,
    );
  }
}

function checkAllocator({ spec }: Args): Diagnostic[] {
  return checkSettingsUsable(parseSettings(spec.allocator));
}

function* checkIdBounds(args: Args): Iterable<Diagnostic> {
  for (const path of ID_FIELDS.map((field) => ["spec", ...field])) {
    const text = ifKnown(() => valueAt(args, path)) as string | undefined;
    const blocks = blocksMentioned(text);
    const subject = `${formatPath(path)} is ${quote(text)}`;
    if (blocks.some(({ start }) => start === 0)) {
      yield warning(path, `${subject}, which includes root's ID, 0. Start higher.`);
    }
    if (blocks.some(({ end }) => end > HIGHEST_POD_ID)) {
      yield warning(path, `${subject}, but no pod can use an ID above ${HIGHEST_POD_ID}. End lower.`);
    }
  }
}

function* checkReservedAnnotations({ metadata }: Args): Iterable<Diagnostic> {
  const fields = { ...ALLOCATION_ANNOTATIONS, exemptServiceAccounts: EXEMPT_ANNOTATION };
  for (const [name, key] of Object.entries(fields)) {
    if (!Object.hasOwn(metadata.annotations ?? {}, key)) continue;
    const path = ["metadata", "annotations", key];
    yield error(path, `${formatPath(path)} is written by this resource. Move its value to spec.${name}.`);
  }
}

function* checkReservedLabels({ metadata, spec, mode, cluster }: Args): Iterable<Diagnostic> {
  const ours = mode === "controller" && !cluster?.renderYamlToDirectory ? {} : enforcementLabels(spec);
  for (const key of new Set([ENFORCE_LABEL, ...Object.keys(ours)])) {
    const value = metadata.labels?.[key];
    if (value === undefined || value === ours[key]) continue;
    const path = ["metadata", "labels", key];
    const name = key === ENFORCE_LABEL ? "enforce" : "podSecurity";
    yield error(path, `${formatPath(path)} is ${quote(value)}, but spec.${name} decides that label. Set it there.`);
  }
}

function* checkExemptions({ spec }: Args): Iterable<Diagnostic> {
  if (!spec.exemptServiceAccounts?.length || enforcementOf(spec) !== "deny" || spec.podSecurity) return;
  yield warning(
    ["spec", "exemptServiceAccounts"],
    'spec.exemptServiceAccounts frees pods from the IDs, but Pod Security "restricted" still refuses root, hostPath and privileges. Set spec.podSecurity to "privileged" to allow those, or to "restricted" if that is meant.',
  );
}

function* checkRenderedIsPinned({ spec, cluster }: Args): Iterable<Diagnostic> {
  if (!cluster?.renderYamlToDirectory) return;
  if (spec.uidRange) {
    yield* checkPinsComplete(spec);
    return;
  }
  yield error(
    ["spec", "uidRange"],
    'spec.uidRange is missing, and cluster.renderYamlToDirectory has no cluster to allocate from. Pin a block, as in "1000680000/10000".',
  );
}

function checkControllerMode({ mode, spec, cluster }: Args): Iterable<Diagnostic> {
  return mode === "controller" && !cluster?.renderYamlToDirectory ? checkSpecForOpenShift(spec) : [];
}

/** Where this package does not allocate, nothing fills in what the pins leave open. */
function* checkPinsComplete(spec: Spec): Iterable<Diagnostic> {
  if (spec.uidRange && !pinnedValues(spec).mcs) {
    yield error(
      ["spec", "uidRange"],
      `spec.uidRange is ${quote(spec.uidRange)}, which is no block of ${quote(spec.allocator.uidRange)}, so no label follows from it. Pin spec.mcs too.`,
    );
  }
  if (spec.supplementalGroups && !spec.uidRange) {
    yield error(
      ["spec", "supplementalGroups"],
      `spec.supplementalGroups is ${quote(spec.supplementalGroups)}, which OpenShift's allocator would overwrite. Pin spec.uidRange too.`,
    );
  }
}

/** In controller mode this package neither allocates nor enforces. */
export function* checkSpecForOpenShift(spec: Spec): Iterable<Diagnostic> {
  yield* checkPinsComplete(spec);
  for (const name of ["enforce", "exemptServiceAccounts"] as const) {
    if (spec[name] === undefined || spec[name] === "off") continue;
    yield warning(
      ["spec", name],
      `spec.${name} has no effect in controller mode, where the cluster's own admission decides. Remove it.`,
    );
  }
}

export const argumentChecks: Check<NamespaceSecurityTypes>[] = [
  checkSystemNamespace,
  checkAllocator,
  checkIdBounds,
  checkReservedAnnotations,
  checkReservedLabels,
  checkExemptions,
  checkRenderedIsPinned,
  checkControllerMode,
];
