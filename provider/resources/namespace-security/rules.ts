import { formatPath, sameJson } from "../../common/json";
import { quote } from "../../common/text";
import {
  type Change,
  type Deployed,
  type Finding,
  type Plan,
  refusal,
  type Replacement,
  type Rule,
  warning,
} from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { type Allocation, ANNOTATIONS, type Part, PARTS, pinsOf, isSameValue } from "./ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "./ids/namespace-ids";
import { checkSettingsAgree, describeInvalidSettings, parseSettings } from "./ids/settings";
import { blocksMentioned, HIGHEST_POD_ID } from "./ids/uids";
import {
  ENFORCE_LABEL,
  enforcementLabels,
  enforcementOf,
  EXEMPT_ANNOTATION,
  pinnedValues,
  POLICY_REVISION,
} from "./manifest";
import type { Args, NamespaceSecurityTypes as Shape, Spec } from "./schema";

const CLASS = "NamespaceSecurity";
const BUILT_IN = ["default", "kube-system", "kube-public", "kube-node-lease"];

function* clusterKeepsItsOwn({ metadata: { name }, spec }: Args): Iterable<Finding> {
  if (BUILT_IN.includes(name) && spec.createNamespace) {
    yield refusal(
      `metadata.name is ${quote(name)}, which belongs to the cluster and cannot be deleted. Set spec.createNamespace to false to borrow it.`,
    );
  }
  const enforce = enforcementOf(spec);
  const denies = enforce === "deny" || (enforce === "off" && (spec.podSecurity ?? "privileged") !== "privileged");
  if (name.startsWith("kube-") && denies) {
    yield refusal(
      `metadata.name is ${quote(name)}, and enforcing on a kube-* namespace would deny the cluster's own pods. Choose another name, or set spec.enforce to "off" with no spec.podSecurity.`,
    );
  }
}

function* soundSettings({ spec }: Args): Iterable<Finding> {
  const flaw = describeInvalidSettings(parseSettings(spec.allocator));
  if (flaw) yield refusal(flaw);
}

function* usableIds({ spec }: Args): Iterable<Finding> {
  const texts = {
    "spec.allocator.uidRange": ifKnown(() => spec.allocator.uidRange),
    "spec.uidRange": ifKnown(() => spec.uidRange),
    "spec.supplementalGroups": ifKnown(() => spec.supplementalGroups),
  };
  for (const [path, text] of Object.entries(texts)) {
    const blocks = blocksMentioned(text);
    if (blocks.some(({ start }) => start === 0)) {
      yield warning(`${path} is ${quote(text)}, which includes root's ID, 0. Start higher.`);
    }
    if (blocks.some(({ end }) => end > HIGHEST_POD_ID)) {
      yield warning(`${path} is ${quote(text)}, but no pod can use an ID above ${HIGHEST_POD_ID}. End lower.`);
    }
  }
}

function* reservedAnnotations({ metadata }: Args): Iterable<Finding> {
  const fields = { ...ANNOTATIONS, exemptServiceAccounts: EXEMPT_ANNOTATION };
  for (const [name, key] of Object.entries(fields)) {
    if (!Object.hasOwn(metadata.annotations ?? {}, key)) continue;
    yield refusal(
      `${formatPath(["metadata", "annotations", key])} is written by this resource. Move its value to spec.${name}.`,
    );
  }
}

function* reservedLabels({ metadata, spec, mode, cluster }: Args): Iterable<Finding> {
  const ours = mode === "controller" && !cluster?.renderYamlToDirectory ? {} : enforcementLabels(spec);
  for (const key of new Set([ENFORCE_LABEL, ...Object.keys(ours)])) {
    const value = metadata.labels?.[key];
    if (value === undefined || value === ours[key]) continue;
    const name = key === ENFORCE_LABEL ? "enforce" : "podSecurity";
    yield refusal(
      `${formatPath(["metadata", "labels", key])} is ${quote(value)}, but spec.${name} decides that label. Set it there.`,
    );
  }
}

function* exemptionsWork({ spec }: Args): Iterable<Finding> {
  if (!spec.exemptServiceAccounts?.length || enforcementOf(spec) !== "deny" || spec.podSecurity) return;
  yield warning(
    'spec.exemptServiceAccounts frees pods from the IDs, but Pod Security "restricted" still refuses root, hostPath and privileges. Set spec.podSecurity to "privileged" to allow those, or to "restricted" if that is meant.',
  );
}

function* renderingHasPin({ spec, cluster }: Args): Iterable<Finding> {
  if (!cluster?.renderYamlToDirectory) return;
  if (!spec.uidRange) {
    yield refusal(
      'spec.uidRange is missing, and cluster.renderYamlToDirectory has no cluster to allocate from. Pin a block, as in "1000680000/10000".',
    );
  } else yield* pinsAreWhole(spec);
}

function* controllerMode({ mode, spec, cluster }: Args): Iterable<Finding> {
  if (mode === "controller" && !cluster?.renderYamlToDirectory) yield* controllerRules(spec);
}

/** What holds where this package does not allocate. */
function* pinsAreWhole(spec: Spec): Iterable<Finding> {
  if (spec.uidRange && !pinnedValues(spec).mcs) {
    yield refusal(
      `spec.uidRange is ${quote(spec.uidRange)}, which is no block of ${quote(spec.allocator.uidRange)}, so no label follows from it. Pin spec.mcs too.`,
    );
  }
  if (spec.supplementalGroups && !spec.uidRange) {
    yield refusal(
      `spec.supplementalGroups is ${quote(spec.supplementalGroups)}, which OpenShift's allocator would overwrite. Pin spec.uidRange too.`,
    );
  }
}

/** What holds where this package neither allocates nor enforces. */
export function* controllerRules(spec: Spec): Iterable<Finding> {
  yield* pinsAreWhole(spec);
  for (const name of ["enforce", "exemptServiceAccounts"] as const) {
    if (spec[name] === undefined || spec[name] === "off") continue;
    yield warning(
      `spec.${name} has no effect in controller mode, where the cluster's own admission decides. Remove it.`,
    );
  }
}

export const rules: Rule<Shape>[] = [
  clusterKeepsItsOwn,
  soundSettings,
  usableIds,
  reservedAnnotations,
  reservedLabels,
  exemptionsWork,
  renderingHasPin,
  controllerMode,
];

/** The values that a deployed namespace was given. */
function valuesOf({ memory, status, args }: Deployed<Shape>): Partial<Allocation> {
  return memory.allocation ?? { ...pinnedValues(args.spec), ...status };
}

/** The values to put back on a namespace. Those of a create that never made it may have gone to another since. */
export function rememberedBy({ memory, status }: Pick<Deployed<Shape>, "memory" | "status">): Allocation | undefined {
  return status ? memory.allocation : undefined;
}

export function changeRefused(part: Part, pinned: string, present: string): string {
  return `spec.${part} is ${quote(pinned)}, but the namespace has ${quote(present)}, and its files belong to that. Pin that value or none, or make a new namespace.`;
}

function* allocationStays({ metadata, spec }: Args, { previous }: Plan<Shape>): Iterable<Finding> {
  if (previous?.args.metadata.name !== metadata.name) return;
  const present = valuesOf(previous);
  for (const part of PARTS) {
    const [pinned, value] = [ifKnown(() => spec[part]), present[part]];
    if (pinned && value && !isSameValue(part, pinned, value)) yield refusal(changeRefused(part, pinned, value));
  }
}

/** Where nothing was allocated or read back, as when rendering, the arguments alone keep the values in place. */
function* pinsStay({ metadata, spec }: Args, { previous }: Plan<Shape>): Iterable<Finding> {
  if (previous?.args.metadata.name !== metadata.name || previous.memory.allocation || previous.mode === "direct")
    return;
  const [before, after] = [pinnedValues(previous.args.spec), pinnedValues(spec)];
  for (const part of PARTS) {
    if (spec[part] || !before[part] || isSameValue(part, before[part], after[part])) continue;
    yield refusal(
      `spec.${part} is missing, which would take ${quote(before[part])} from the namespace. Pin that value.`,
    );
  }
}

function* ownershipIsAskedFor(args: Args, { previous }: Plan<Shape>): Iterable<Finding> {
  if (previous?.args.metadata.name !== args.metadata.name || previous.args.spec.createNamespace) return;
  if (!args.spec.createNamespace || args.adopt) return;
  yield refusal(
    "spec.createNamespace is now true, so deleting this resource would delete a namespace that something else made. Set adopt to true if that is meant.",
  );
}

function* programAgrees({ metadata, spec }: Args, { program, previous }: Plan<Shape>): Iterable<Finding> {
  if (previous) return;
  const other = program.all<Args>(CLASS).find((args) => ifKnown(() => args.metadata.name !== metadata.name));
  if (!other) return;
  const user = `namespace ${quote(other.metadata.name)} of this program`;
  yield* checkSettingsAgree(parseSettings(spec.allocator), parseSettings(other.spec.allocator), user).map(refusal);
}

function* pinsDiffer({ metadata, spec }: Args, { program }: Plan<Shape>): Iterable<Finding> {
  if (PARTS.every((part) => !spec[part])) return;
  const values = pinnedValues(spec);
  const clashes = makeOverlapCheck(pinsOf(spec), values);
  for (const args of program.all<Args>(CLASS)) {
    const clash = ifKnown(() => args.metadata.name !== metadata.name && clashes(pinsHeldBy(args)));
    if (clash) yield refusal(clash);
  }
}

const pinHolders = new WeakMap<Spec, NamespaceIds>();

/** Remembered, since every pinned namespace of a program is compared with every other. */
function pinsHeldBy({ metadata, spec }: Args): NamespaceIds {
  const held = pinHolders.get(spec) ?? parseNamespaceIds(metadata.name, pinnedValues(spec));
  pinHolders.set(spec, held);
  return held;
}

export const planRules: Rule<Shape, Plan<Shape>>[] = [
  allocationStays,
  pinsStay,
  ownershipIsAskedFor,
  programAgrees,
  pinsDiffer,
];

/** Pinning what the namespace has, dropping a pin and writing out a default are no changes. */
export function reviseChanges(changes: Change[], args: Args, previous: Deployed<Shape>): Change[] {
  const present = valuesOf(previous);
  const keepsValue = (part: Part): boolean =>
    isSameValue(
      part,
      args.spec[part] ?? previous.memory.allocation?.[part] ?? pinnedValues(args.spec)[part],
      present[part],
    );
  const keepsLabels = (): boolean => sameJson(enforcementLabels(args.spec), enforcementLabels(previous.args.spec));
  return changes.filter(({ path }) => {
    const part = PARTS.find((name) => path === `spec.${name}`);
    if (part) return !ifKnown(() => keepsValue(part));
    return !["spec.enforce", "spec.podSecurity"].includes(path) || !ifKnown(keepsLabels);
  });
}

export function pendingWork({ memory, mode }: Deployed<Shape>, { spec, cluster }: Args): string | undefined {
  if ((memory.policyRevision ?? 1) >= POLICY_REVISION) return undefined;
  if (cluster?.renderYamlToDirectory)
    return "Its files get the present enforcement, and are marked as not to be pruned.";
  const isEnforced = mode === "direct" && enforcementOf(spec) !== "off";
  return isEnforced ? `Its pods come under revision ${POLICY_REVISION} of the admission policies.` : undefined;
}

export function irreplaceable({ args, ...deployed }: Deployed<Shape>, { onDelete }: Args): string | undefined {
  if (!args.spec.createNamespace || onDelete === "release") return undefined;
  const { uidRange } = valuesOf({ args, ...deployed });
  const block = uidRange ? `, and give up its UID block ${uidRange}` : "";
  return `that would delete namespace ${quote(args.metadata.name)} with all that is in it${block}. Set onDelete to "release" to leave it working. Or add a second NamespaceSecurity, move the workloads, and then remove this one.`;
}

function* borrowedStillExists({ metadata, spec }: Args, { previous }: Replacement<Shape>): Iterable<Finding> {
  if (previous.args.metadata.name !== metadata.name || !previous.args.spec.createNamespace || spec.createNamespace)
    return;
  yield refusal(
    "spec.createNamespace is now false, so this replacement would delete the namespace and not make it again. Run `pulumi up` without replacing it.",
  );
}

export const replaceRules: Rule<Shape, Replacement<Shape>>[] = [borrowedStillExists];
