// The checks that need only the arguments.
import { formatPath, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import { ifKnown } from "../../../framework/unknown";
import { POD_SECURITY_LEVELS } from "../admission/pod-security";
import { ALLOCATION_ANNOTATIONS } from "../ids/allocation";
import { checkSettingsUsable, parseSettings } from "../ids/settings";
import { blocksMentioned, HIGHEST_POD_ID } from "../ids/uids";
import {
  ENFORCE_LABEL,
  enforcementLabels,
  enforcementOf,
  EXEMPT_ANNOTATION,
  pinnedValues,
  POD_SECURITY,
} from "../manifest";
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

/** The API server refuses a bad value of Pod Security's labels, and overwrites the label that holds the name. */
function* checkServerLabels({ metadata }: Args): Iterable<Diagnostic> {
  for (const key of Object.keys(metadata.labels ?? {})) {
    const path = ["metadata", "labels", key];
    const value = ifKnown(() => metadata.labels?.[key]);
    const problem = value === undefined ? undefined : findLabelProblem(key, value, metadata);
    if (problem) yield error(path, `${formatPath(path)} is ${quote(value)}, ${problem}`);
  }
}

function findLabelProblem(key: string, value: string, metadata: Args["metadata"]): string | undefined {
  if (key === "kubernetes.io/metadata.name" && value !== metadata.name) {
    return "but the cluster sets that label to the namespace's name. Remove it.";
  }
  const setting = key.startsWith(POD_SECURITY) ? key.slice(POD_SECURITY.length) : "";
  if (/^(enforce|warn|audit)$/.test(setting) && !POD_SECURITY_LEVELS.includes(value)) {
    return `which is no Pod Security level. Use ${listOf(POD_SECURITY_LEVELS.map(quote), "or")}.`;
  }
  if (/^(enforce|warn|audit)-version$/.test(setting) && !/^(latest|v1\.(0|[1-9]\d*))$/.test(value)) {
    return 'which is no Pod Security version. Use "latest", or a minor version such as "v1.34".';
  }
  return undefined;
}

function* checkRulesAreEnforced({ spec }: Args): Iterable<Diagnostic> {
  if (enforcementOf(spec) !== "off") return;
  if (spec.injectDefaults) {
    yield error(
      ["spec", "injectDefaults"],
      'spec.injectDefaults is true, but no policy acts on a namespace whose spec.enforce is "off". Set that to "warn", or remove this.',
    );
  }
  if (spec.queues) {
    yield warning(
      ["spec", "queues"],
      'spec.queues has no effect while spec.enforce is "off", so workloads may use any queue. Set that to "warn" or "deny", or spec.queues to null.',
    );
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
  for (const name of ["enforce", "exemptServiceAccounts", "queues", "injectDefaults"] as const) {
    if (!spec[name] || spec[name] === "off") continue;
    // A Team supplies its queues unless they are null.
    const hint = name === "queues" ? "Workloads may use any queue. Set it to null." : "Remove it.";
    yield warning(
      ["spec", name],
      `spec.${name} has no effect in controller mode, where the cluster's own admission decides. ${hint}`,
    );
  }
}

export const argumentChecks: Check<NamespaceSecurityTypes>[] = [
  checkSystemNamespace,
  checkAllocator,
  checkIdBounds,
  checkReservedAnnotations,
  checkReservedLabels,
  checkServerLabels,
  checkRulesAreEnforced,
  checkExemptions,
  checkRenderedIsPinned,
  checkControllerMode,
];
