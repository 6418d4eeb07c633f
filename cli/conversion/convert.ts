// Turns Kubernetes objects into the resources of a program. Nothing here reads a file or a cluster.
import { distance } from "fastest-levenshtein";
import { ownerOf } from "../../provider/clients/kubernetes/annotations";
import { type Metadata, qualifiedName } from "../../provider/clients/kubernetes/objects";
import { formatPath, isPlainObject, type JsonObject, valueAt, withValueAt } from "../../provider/common/json";
import { quote } from "../../provider/common/text";
import {
  type ConversionContext,
  type ConversionSeverity,
  type Draft,
  type KubernetesObject,
  omitKeys,
  type SourceObject,
} from "../../provider/framework/commands/convert";
import type { Diagnostic } from "../../provider/framework/diagnostics";
import { previewOffline } from "../../provider/framework/operations/preview-offline";
import { Registrations } from "../../provider/framework/operations/program";
import type { Args } from "../../provider/framework/resource";
import { type AnyResourceType, emitsCustomResource } from "../../provider/framework/resource-type";
import { memberOf } from "../../provider/framework/schema/fields";
import { ifKnown, UNKNOWN } from "../../provider/framework/unknown";
import { resourceTypes } from "../../provider/resources";
import { converterOf, converters } from "./converters";
import { findKeysWithoutValue, normalizeValue, withoutServerFields } from "./normalize";
import { assignSecretKeys } from "./placeholders";

export interface ConversionMessage {
  severity: ConversionSeverity;
  /** `file:line`, or a live object's name. */
  place: string;
  message: string;
}

export interface ConvertOptions {
  /** The objects exist, so the program takes them over. */
  adopt?: boolean;
  /** Objects that are looked at but not converted. */
  related?: readonly KubernetesObject[];
  /** For live objects: the classes whose CRD in the cluster is this package's. */
  ownCrds?: ReadonlySet<string>;
}

export async function convert(
  sources: readonly SourceObject[],
  options: ConvertOptions,
): Promise<{ drafts: Draft[]; messages: ConversionMessage[] }> {
  const messages: ConversionMessage[] = [];
  const drafts = new Map<string, Draft>();
  const configKeys = new Set<string>();
  const byKind = new Map<string, KubernetesObject[]>();
  for (const object of [...sources.map(({ object }) => object), ...(options.related ?? [])]) {
    if (!byKind.has(object.kind)) byKind.set(object.kind, []);
    if (isPlainObject(object.metadata)) byKind.get(object.kind)?.push(object);
  }
  const objectsOf = (kind: string): KubernetesObject[] => byKind.get(kind) ?? [];

  for (const source of sources) {
    const report = reporterFor(source, messages);
    const type = findType(source, report);
    const hasOwnCrd = type && options.ownCrds?.has(type.className);
    const draft = type && makeDraft(type, source, { objectsOf, hasOwnCrd, report }, options);
    if (!draft) continue;
    assignSecretKeys(draft, configKeys, report);

    const key = resourceKey(draft.type.className, draft.args.metadata);
    const first = drafts.get(key);
    if (first) report("error", [], `It is also defined at ${first.source.placeOf([])}. Remove one of them.`);
    else drafts.set(key, draft);
  }
  messages.push(...(await previewDrafts([...drafts.values()])));
  return { drafts: [...drafts.values()], messages };
}

/** Tells a resource from all others of the program. */
export function resourceKey(className: string, metadata: Pick<Metadata, "name" | "namespace">): string {
  return `${className} ${qualifiedName(metadata)}`;
}

function reporterFor({ object, placeOf }: SourceObject, messages: ConversionMessage[]): ConversionContext["report"] {
  const name = valueAt(object, ["metadata", "name"]);
  const title = typeof name === "string" ? `${object.kind} ${quote(name)}` : object.kind;
  return (severity, path, message) =>
    void messages.push({ severity, place: placeOf(path), message: `${title}: ${message}` });
}

/** Reports an object that no class emits, and one whose kind or apiVersion is nearly that of a class. */
function findType({ object }: SourceObject, report: ConversionContext["report"]): AnyResourceType | undefined {
  const groupOf = (apiVersion: string): string => apiVersion.replace(/[^/]*$/, "");
  const type = resourceTypes.find(
    ({ kind }) => kind.kind === object.kind && groupOf(kind.apiVersion) === groupOf(object.apiVersion),
  );
  const misspelt = resourceTypes.find(
    ({ kind }) =>
      distance(kind.kind.toLowerCase(), object.kind.normalize("NFKC").trim().toLowerCase()) <= 1 &&
      distance(groupOf(kind.apiVersion), groupOf(object.apiVersion)) <= 2,
  )?.kind;
  if (!type && misspelt) {
    report(
      "error",
      [misspelt.kind === object.kind ? "apiVersion" : "kind"],
      `there is no such kind of ${object.apiVersion}. Write apiVersion: ${misspelt.apiVersion} and kind: ${misspelt.kind}.`,
    );
  } else if (!type) {
    report("skipped", [], `this package has no resource for that kind of ${object.apiVersion}.`);
  } else if (type.kind.apiVersion !== object.apiVersion) {
    report(
      "error",
      ["apiVersion"],
      `apiVersion is ${quote(object.apiVersion)}, but only ${type.kind.apiVersion} is known. Correct it.`,
    );
  }
  return type;
}

function makeDraft(
  type: AnyResourceType,
  source: SourceObject,
  context: ConversionContext,
  { adopt, ownCrds }: ConvertOptions,
): Draft | undefined {
  const { apiVersion, kind, status, metadata, spec, ...unknown } = source.object;
  const { report } = context;
  if (!isPlainObject(metadata) || ["", null, undefined].includes(metadata.name as string)) {
    return void report("error", ["metadata"], "metadata.name is missing. Set it.");
  }
  if (metadata.deletionTimestamp) return void report("skipped", [], "it is being deleted.");

  // What the class cannot write stays on a live object, but a new object would lack it.
  const metadataSchema = memberOf(type.schema, "metadata");
  const unwritable = ["finalizers", "ownerReferences", "namespace"].filter(
    (key) => metadataSchema && !memberOf(metadataSchema, key),
  );
  const given = {
    metadata: omitKeys(withoutServerFields(metadata), (key) => unwritable.includes(key)),
    spec: emitsCustomResource(type) ? spec : undefined,
  };
  const normalize = (args: JsonObject): Draft["args"] => normalizeValue(type.schema, args, source) as Draft["args"];
  const draft: Draft = { type, source, args: normalize(given) };
  if (typeof draft.args.metadata.name !== "string")
    return void report("error", ["metadata", "name"], "metadata.name is not text. Correct it.");

  // A part that is no object is refused by the preview, and would be taken apart by a converter.
  const parts = [metadata.labels, metadata.annotations, given.spec];
  const isWellFormed = parts.every((part) => isPlainObject(part || {}));
  const skipped = isWellFormed && converterOf(type)?.complete(draft, context);
  if (skipped) return void report("skipped", [], skipped);
  draft.args = normalize(draft.args);

  for (const { path, problem } of findKeysWithoutValue(type.schema, given))
    report("error", path, `${formatPath(path)} ${problem}`);
  for (const key of Object.keys(unknown))
    report("error", [key], `${key} is not a field of a ${kind}. Correct or remove it.`);
  for (const key of unwritable.filter((key) => key !== "namespace" && metadata[key] && !ownCrds && !adopt)) {
    report("warning", ["metadata", key], `metadata.${key} is left out, since a ${type.className} does not take it.`);
  }
  const owner = ownerOf({ metadata: metadata as unknown as Metadata });
  if (adopt) draft.args.adopt = owner ?? true;
  if (adopt && owner) {
    report(
      "warning",
      [],
      `It belongs to ${owner}, and the program takes it from there. Copy that resource's arguments beside spec: the object does not hold them.`,
    );
  }
  return draft;
}

/** What a preview of the program would say if it could not ask the cluster. */
async function previewDrafts(drafts: readonly Draft[]): Promise<ConversionMessage[]> {
  const messages: ConversionMessage[] = [];
  const report = (draft: Draft | undefined, { severity, path, message }: Diagnostic): void => {
    if (draft && severity !== "info") reporterFor(draft.source, messages)(severity, path, message);
  };

  const registrations = new Registrations();
  const named: { draft: Draft; args: Args }[] = [];
  for (const [index, draft] of drafts.entries()) {
    const given = (draft.secrets ?? []).reduce((args, { path }) => withValueAt(args, path, UNKNOWN), draft.args);
    const { args, diagnostics } = await previewOffline({ type: draft.type, urn: String(index), given }, registrations);
    for (const diagnostic of diagnostics) report(draft, diagnostic);
    if (ifKnown(() => args.metadata.name)) named.push({ draft, args });
  }
  for (const converter of converters) {
    const ofClass = named.filter(({ draft }) => draft.type.className === converter.className);
    const byName = new Map(ofClass.map(({ draft, args }) => [args.metadata.name, draft]));
    for (const diagnostic of converter.checkTogether?.(ofClass.map(({ args }) => args)) ?? [])
      report(byName.get(diagnostic.name), diagnostic);
  }
  return messages;
}
