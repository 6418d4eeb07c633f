// Completes the arguments that `compute-fleet convert` copies from a Namespace.
import { formatPath, isPlainObject, type JsonObject, sameJson, valueAt } from "../../common/json";
import { listOf } from "../../common/text";
import {
  type ConversionContext,
  type Converter,
  type Draft,
  metadataText,
  omitKeys,
} from "../../framework/commands/convert";
import { ACCESS_KINDS, readAccess } from "./access/convert";
import { ALLOCATION_ANNOTATIONS, readAllocation } from "./ids/allocation";
import { formatSettings, OPENSHIFT_DEFAULTS, parseSettings } from "./ids/settings";
import { readSharedGroups, SHARED_GROUPS_ANNOTATION } from "./ids/shared-groups";
import { type Block, blocksMentioned, overlap } from "./ids/uids";
import { RANGE_ALLOCATION } from "./kinds";
import { type RangeAllocation, salvageLedger } from "./ledger/format";
import {
  ALLOWED_QUEUES_ANNOTATION,
  DEFAULT_QUEUE_LABEL,
  ENFORCE_LABEL,
  EXEMPT_ANNOTATION,
  INJECT_LABEL,
  POD_SECURITY,
  REVISION_ANNOTATION,
} from "./manifest";

const SYNCED_BY_OPENSHIFT = "security.openshift.io/MinimallySufficientPodSecurityStandard";

/** The ledger's reader expects what a server stores, and a file may hold anything. */
function withTextValues({ range, data, metadata }: JsonObject): RangeAllocation {
  const text = (value: unknown): unknown => (typeof value === "string" ? value : JSON.stringify(value ?? undefined));
  const annotations = Object.entries(valueAt(metadata, ["annotations"]) ?? {}).map(
    ([key, value]) => [key, text(value)] as const,
  );
  return {
    range: text(range),
    data: text(data),
    metadata: { annotations: Object.fromEntries(annotations) },
  } as RangeAllocation;
}

/** Those that it declares, and each single group after its first block that another namespace has there too. */
function findSharedGroups(draft: Draft, { objectsOf, report }: ConversionContext, range: Block): number[] {
  const extraGroupsOf = (object: JsonObject): number[] => {
    const text = valueAt(object, ["metadata", "annotations", ALLOCATION_ANNOTATIONS.supplementalGroups]);
    const [, ...extra] = blocksMentioned(typeof text === "string" ? text : "");
    return extra.filter((block) => block.start === block.end && !overlap(block, range)).map(({ start }) => start);
  };
  const annotations = {
    [SHARED_GROUPS_ANNOTATION]: metadataText(draft, "annotations", SHARED_GROUPS_ANNOTATION) ?? "",
  };
  const declared = readSharedGroups({ metadata: { name: "", annotations } });
  const { object } = draft.source;
  const found = extraGroupsOf(object).filter(
    (id) =>
      !declared.includes(id) &&
      objectsOf("Namespace").some((other) => other !== object && extraGroupsOf(other).includes(id)),
  );
  if (found.length > 0) {
    report(
      "warning",
      [],
      `Other namespaces have the group ${listOf(found.map(String))} too, so the program lists it in spec.sharedGroups. Check that this is meant.`,
    );
  }
  return [...declared, ...found];
}

/** A namespace of release 0.1 has no revision and says nothing of injection, so it gets the default. */
function readRules(draft: Draft, enforce: string): JsonObject {
  const queue = metadataText(draft, "labels", DEFAULT_QUEUE_LABEL);
  const allowed = metadataText(draft, "annotations", ALLOWED_QUEUES_ANNOTATION)?.split(",");
  const injects = metadataText(draft, "labels", INJECT_LABEL) !== undefined;
  const isDefault = injects === (enforce === "deny") || !metadataText(draft, "annotations", REVISION_ANNOTATION);
  return {
    queues: queue === undefined ? undefined : { default: queue, allowed },
    injectDefaults: isDefault ? undefined : injects,
  };
}

/** Moves the namespace's IDs and policy from its annotations and labels into `spec`, or returns why it is no tenant. */
function completeTenant(draft: Draft, context: ConversionContext): string | undefined {
  const { objectsOf, report } = context;
  const { metadata } = draft.args;
  const pins = readAllocation({ metadata });
  if (pins.uidRange === undefined) return `it has no annotation ${ALLOCATION_ANNOTATIONS.uidRange}.`;
  if (/^(default|openshift|(kube|openshift)-.*)$/.test(metadata.name)) return "it belongs to the cluster itself.";

  const { spec } = draft.source.object;
  for (const key of Object.keys(isPlainObject(spec) ? spec : {}).filter((key) => key !== "finalizers"))
    report("error", ["spec", key], `${formatPath(["spec", key])} is not a field of a Namespace. Correct or remove it.`);

  const enforce = metadataText(draft, "labels", ENFORCE_LABEL) ?? "off";
  const levelLabel = POD_SECURITY + (enforce === "warn" ? "warn" : "enforce");
  const stored = objectsOf("RangeAllocation").find((object) => valueAt(object, ["metadata", "name"]) === "scc-uid");
  const { ledger, damage } = salvageLedger(stored && withTextValues(stored), parseSettings(OPENSHIFT_DEFAULTS));
  const allocator = formatSettings(ledger.settings);
  if (damage.length > 0) {
    const cause = `spec.allocator may be wrong, since the RangeAllocation "scc-uid" is damaged: ${listOf(damage)}.`;
    report("error", [], `${cause} Run \`compute-fleet repair\` first.`);
  }

  draft.args.spec = {
    ...pins,
    allocator: sameJson(allocator, OPENSHIFT_DEFAULTS) ? undefined : allocator,
    enforce,
    podSecurity: metadata.labels?.[levelLabel],
    exemptServiceAccounts: metadataText(draft, "annotations", EXEMPT_ANNOTATION)?.split(","),
    ...(enforce !== "off" && readRules(draft, enforce)),
    sharedGroups: findSharedGroups(draft, context, ledger.settings.uids),
    ...readAccess(draft, context),
  };
  metadata.labels = omitKeys(metadata.labels, (key) => key === levelLabel);
  metadata.annotations = omitKeys(metadata.annotations, (key) =>
    [...Object.values<string>({ ...ALLOCATION_ANNOTATIONS }), SYNCED_BY_OPENSHIFT].includes(key),
  );
  draft.protect = true;
  if (enforce === "off") {
    report(
      "warning",
      [],
      'No policy of this package holds its pods to these IDs, so the program says enforce: "off". Try "warn", then "deny".',
    );
  }
}

export const converters: Converter[] = [
  { className: "NamespaceSecurity", relatedKinds: [RANGE_ALLOCATION, ...ACCESS_KINDS], complete: completeTenant },
];
