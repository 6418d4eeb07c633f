// Turns Kubernetes objects into the resources of a program. Nothing here reads a file or a cluster.
import { ownerOf } from "../../provider/clients/kubernetes/annotations";
import { type Metadata, qualifiedName } from "../../provider/clients/kubernetes/objects";
import { groupBy } from "../../provider/common/group";
import { isPlainObject, type JsonObject, valueAt, withValueAt } from "../../provider/common/json";
import { quote } from "../../provider/common/text";
import {
  type ConversionContext,
  type ConversionSeverity,
  type Draft,
  type KubernetesObject,
  type ObjectSummary,
  type Report,
  type SourceObject,
} from "../../provider/framework/commands/convert";
import type { Diagnostic } from "../../provider/framework/diagnostics";
import { previewOffline } from "../../provider/framework/operations/preview-offline";
import { Registrations } from "../../provider/framework/operations/program";
import type { Args } from "../../provider/framework/resource";
import type { AnyResourceType } from "../../provider/framework/resource-type";
import { ifKnown, UNKNOWN } from "../../provider/framework/unknown";
import { resourceTypes } from "../../provider/resources";
import { converterOf, converters } from "./converters";
import { isMeantAs, listUnwritableMetadata, readDraft } from "./drafts";
import { normalizeValue } from "./normalize";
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
  /** Namespaces that have no UID block become tenants too. */
  namespaces?: boolean;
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
  const objects = [...sources.map(({ object }) => object), ...(options.related ?? [])];
  const summarize = summarizerOf(objects.filter(({ metadata }) => isPlainObject(metadata)));
  const { ownCrds, namespaces } = options;

  for (const source of sources) {
    const report = reporterFor(source, messages);
    const type = resourceTypes.find((type) => isMeantAs(type, source.object));
    if (!type) report("skipped", [], `this package has no resource for that kind of ${source.object.apiVersion}.`);
    const hasOwnCrd = type && ownCrds?.has(type.className);
    const draft = type && makeDraft(type, source, { summarize, hasOwnCrd, namespaces, report }, options);
    if (!draft) continue;
    assignSecretKeys(draft, configKeys, report);

    const key = resourceKey(draft.type.className, draft.args.metadata);
    const first = drafts.get(key);
    if (first) report("error", [], `It is also defined at ${first.source.placeOf([])}. Remove one of them.`);
    else drafts.set(key, draft);
  }
  return { drafts: [...drafts.values()], messages: messages.concat(await previewDrafts([...drafts.values()])) };
}

function summarizerOf(objects: KubernetesObject[]): ConversionContext["summarize"] {
  const byKind = groupBy(objects, ({ kind }) => kind);
  const summaries = new Map<ObjectSummary<unknown>, unknown>();
  return <Value>(summary: ObjectSummary<Value>): Value => {
    if (!summaries.has(summary))
      summaries.set(
        summary,
        summary((kind) => byKind.get(kind) ?? []),
      );
    return summaries.get(summary) as Value;
  };
}

/** Tells a resource from all others of the program. */
export function resourceKey(className: string, metadata: Pick<Metadata, "name" | "namespace">): string {
  return `${className} ${qualifiedName(metadata)}`;
}

function reporterFor({ object, placeOf }: SourceObject, messages: ConversionMessage[]): Report {
  const name = valueAt(object, ["metadata", "name"]);
  const title = typeof name === "string" ? `${object.kind} ${quote(name)}` : object.kind;
  return (severity, path, message) =>
    void messages.push({ severity, place: placeOf(path), message: `${title}: ${message}` });
}

function makeDraft(
  type: AnyResourceType,
  source: SourceObject,
  context: ConversionContext,
  { adopt, ownCrds }: ConvertOptions,
): Draft | undefined {
  const { report } = context;
  const draft = readDraft(type, source, report);
  if (!draft) return undefined;

  // A part that is no object is refused by the preview, and would be taken apart by a converter.
  const metadata = source.object.metadata as JsonObject;
  const isWellFormed = [metadata.labels, metadata.annotations, draft.args.spec].every((part) =>
    isPlainObject(part || {}),
  );
  const skipped = isWellFormed && converterOf(type)?.complete(draft, context);
  if (skipped) return void report("skipped", [], skipped);
  draft.args = normalizeValue(type.schema, draft.args, source) as Draft["args"];

  // What the class cannot write stays on a live object, but a new object would lack it.
  for (const key of listUnwritableMetadata(type).filter(
    (key) => key !== "namespace" && metadata[key] && !ownCrds && !adopt,
  )) {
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
