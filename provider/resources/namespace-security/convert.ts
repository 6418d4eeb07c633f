// Completes the arguments that `compute-fleet convert` copies from a Namespace.
import type { Metadata } from "../../clients/kubernetes/objects";
import { groupBy } from "../../common/group";
import { formatPath, isPlainObject, type JsonObject, sameJson, valueAt } from "../../common/json";
import { listOf } from "../../common/text";
import {
  type ConversionContext,
  type Converter,
  type Draft,
  metadataText,
  type ObjectSummary,
  omitKeys,
} from "../../framework/commands/convert";
import { ACCESS_KINDS, readAccess } from "./access/convert";
import { readQueues } from "./admission/restrictions";
import { ALLOCATION_ANNOTATIONS, readAllocation } from "./ids/allocation";
import { formatSettings, OPENSHIFT_DEFAULTS, parseSettings } from "./ids/settings";
import { readSharedGroups } from "./ids/shared-groups";
import { type Block, blocksMentioned, containsId } from "./ids/uids";
import { RANGE_ALLOCATION } from "./kinds";
import { type RangeAllocation, salvageLedger } from "./ledger/format";
import { ENFORCE_LABEL, EXEMPT_ANNOTATION, INJECT_LABEL, POD_SECURITY, REVISION_ANNOTATION } from "./manifest";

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

/** The allocator's settings by the ledger, and what is wrong with that. */
const storedAllocator: ObjectSummary<ReturnType<typeof salvageLedger>> = (objectsOf) => {
  const stored = objectsOf(RANGE_ALLOCATION.kind).find((object) => valueAt(object, ["metadata", "name"]) === "scc-uid");
  return salvageLedger(stored && withTextValues(stored), parseSettings(OPENSHIFT_DEFAULTS));
};

/** The single groups after a namespace's first block. */
function listExtraGroups(object: JsonObject): number[] {
  const text = valueAt(object, ["metadata", "annotations", ALLOCATION_ANNOTATIONS.supplementalGroups]);
  const [, ...extra] = blocksMentioned(typeof text === "string" ? text : "");
  return [...new Set(extra.filter(({ start, end }) => start === end).map(({ start }) => start))];
}

const holdersOfExtraGroups: ObjectSummary<Map<number, unknown[]>> = (objectsOf) =>
  groupBy(objectsOf("Namespace").flatMap(listExtraGroups), (id) => id);

/** The object's labels and annotations as the server would store them, with this package's own. */
function readMetadata(draft: Draft): Metadata {
  const read = (section: "labels" | "annotations"): Record<string, string> =>
    Object.fromEntries(
      Object.keys(valueAt(draft.source.object, ["metadata", section]) ?? {}).map((key) => [
        key,
        metadataText(draft, section, key) ?? "",
      ]),
    );
  return { name: draft.args.metadata.name, labels: read("labels"), annotations: read("annotations") };
}

/** Those that it declares, and each of its extra groups that another namespace has too. */
function findSharedGroups(draft: Draft, { summarize, report }: ConversionContext, range: Block): number[] {
  const declared = readSharedGroups({ metadata: readMetadata(draft) });
  const found = listExtraGroups(draft.source.object).filter(
    (id) =>
      !declared.includes(id) && !containsId(range, id) && (summarize(holdersOfExtraGroups).get(id)?.length ?? 0) > 1,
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
  const metadata = readMetadata(draft);
  const [queue, ...allowed] = readQueues(metadata) ?? [];
  const injects = metadata.labels?.[INJECT_LABEL] !== undefined;
  const isDefault = injects === (enforce === "deny") || !metadata.annotations?.[REVISION_ANNOTATION];
  return {
    queues: queue === undefined ? undefined : { default: queue, allowed },
    injectDefaults: isDefault || enforce === "off" ? undefined : injects,
  };
}

/** Moves the namespace's IDs and policy from its annotations and labels into `spec`, or returns why it is no tenant. */
function completeTenant(draft: Draft, context: ConversionContext): string | undefined {
  const { summarize, report } = context;
  const { metadata } = draft.args;
  const pins = readAllocation({ metadata });
  const isOrdinary = pins.uidRange === undefined;
  if (/^(default|openshift|(kube|openshift)-.*)$/.test(metadata.name)) return "it belongs to the cluster itself.";
  if (isOrdinary && !context.namespaces) {
    return `it has no annotation ${ALLOCATION_ANNOTATIONS.uidRange}. Add --namespaces to give it a UID block.`;
  }

  const { spec } = draft.source.object;
  for (const key of Object.keys(isPlainObject(spec) ? spec : {}).filter((key) => key !== "finalizers"))
    report("error", ["spec", key], `${formatPath(["spec", key])} is not a field of a Namespace. Correct or remove it.`);

  const enforce = metadataText(draft, "labels", ENFORCE_LABEL) ?? (isOrdinary ? "warn" : "off");
  const levelLabel = POD_SECURITY + (enforce === "warn" ? "warn" : "enforce");
  const { ledger, damage } = summarize(storedAllocator);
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
    ...readRules(draft, enforce),
    sharedGroups: findSharedGroups(draft, context, ledger.settings.uids),
    ...readAccess(draft, context),
  };
  metadata.labels = omitKeys(metadata.labels, (key) => key === levelLabel);
  metadata.annotations = omitKeys(metadata.annotations, (key) =>
    [...Object.values<string>({ ...ALLOCATION_ANNOTATIONS }), SYNCED_BY_OPENSHIFT].includes(key),
  );
  draft.protect = true;
  if (isOrdinary && enforce === "warn") {
    report("warning", [], 'It gets a UID block. The program says enforce: "warn", so pods with other IDs still run.');
  }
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
