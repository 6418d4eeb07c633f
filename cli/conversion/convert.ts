// From objects to the resources of a program. Nothing here reads a file or a cluster.
import { distance } from "fastest-levenshtein";
import {
  formatPath,
  isPlainObject,
  type JsonObject,
  type Path,
  valueAt,
  withValueAt,
} from "../../provider/common/json";
import { quote } from "../../provider/common/text";
import { ownerOf } from "../../provider/clients/kubernetes/annotations";
import { type Metadata, qualifiedName } from "../../provider/clients/kubernetes/objects";
import type { AnyDefinition, AnyShape, Definition, Finding } from "../../provider/framework/definition";
import { memberOf } from "../../provider/framework/schema/fields";
import type { Args } from "../../provider/framework/resource";
import { collect } from "../../provider/framework/definition";
import { Registrations } from "../../provider/framework/operations/program";
import { emitsCustomResource } from "../../provider/framework/resource-type";
import { throwOnUnknown, ifKnown, UNKNOWN } from "../../provider/framework/unknown";
import { validate } from "../../provider/framework/validate";
import { auditHierarchy } from "../../provider/resources/queue/audit";
import type { QueueLike } from "../../provider/resources/queue/hierarchy";
import { definitions } from "../../provider/resources";
import type { Draft, Original, Remark, Surroundings } from "./draft";
import { CONVERSIONS } from "./kinds";
import { askForSecrets } from "./placeholders";
import { findKeysWithoutValue, tidy, without, withoutServerFields } from "./tidy";

export interface ConvertOptions {
  /** The objects exist, so the program takes them over. */
  adopt?: boolean;
  /** Objects that are looked at but not converted. */
  context?: readonly Original["object"][];
  /** For live objects: the classes whose CRD in the cluster is this package's. */
  ownCrds?: ReadonlySet<string>;
}

export function convert(
  originals: readonly Original[],
  options: ConvertOptions,
): { drafts: Draft[]; remarks: Remark[] } {
  const remarks: Remark[] = [];
  const drafts = new Map<string, Draft>();
  const configKeys = new Set<string>();
  const byKind = new Map<string, Original["object"][]>();
  const everything = [...originals.map(({ object }) => object), ...(options.context ?? [])];
  const objects = (kind: string): Original["object"][] =>
    byKind.get(kind) ??
    byKind
      .set(
        kind,
        everything.filter((object) => object.kind === kind && isPlainObject(object.metadata)),
      )
      .get(kind) ??
    [];

  for (const original of originals) {
    const say = sayAbout(original, remarks);
    const definition = definitionFor(original, say);
    const isOurCrd = definition && options.ownCrds?.has(definition.className);
    const draft = definition && draftOf(definition, original, { objects, isOurCrd, say }, options);
    if (!draft) continue;
    askForSecrets(draft, configKeys, say);

    const key = keyOf(draft.definition.className, draft.args.metadata);
    const first = drafts.get(key);
    if (first) say("error", [], `It is also defined at ${first.original.placeOf([])}. Remove one of them.`);
    else drafts.set(key, draft);
  }
  remarks.push(...check([...drafts.values()]));
  return { drafts: [...drafts.values()], remarks };
}

export function keyOf(className: string, metadata: Pick<Metadata, "name" | "namespace">): string {
  return `${className} ${qualifiedName(metadata)}`;
}

function sayAbout({ object, placeOf }: Original, remarks: Remark[]): Surroundings["say"] {
  const name = valueAt(object, ["metadata", "name"]);
  const title = typeof name === "string" ? `${object.kind} ${quote(name)}` : object.kind;
  return (severity, path, message) =>
    void remarks.push({ severity, place: placeOf(path), message: `${title}: ${message}` });
}

function definitionFor({ object }: Original, say: Surroundings["say"]): AnyDefinition | undefined {
  const groupOf = (apiVersion: string): string => apiVersion.replace(/[^/]*$/, "");
  const definition = definitions.find(
    ({ kind }) => kind.kind === object.kind && groupOf(kind.apiVersion) === groupOf(object.apiVersion),
  );
  const misspelt = definitions.find(
    ({ kind }) =>
      distance(kind.kind.toLowerCase(), object.kind.normalize("NFKC").trim().toLowerCase()) <= 1 &&
      distance(groupOf(kind.apiVersion), groupOf(object.apiVersion)) <= 2,
  )?.kind;
  if (!definition && misspelt) {
    say(
      "error",
      [misspelt.kind === object.kind ? "apiVersion" : "kind"],
      `there is no such kind of ${object.apiVersion}. Write apiVersion: ${misspelt.apiVersion} and kind: ${misspelt.kind}.`,
    );
  } else if (!definition) {
    say("skipped", [], `this package has no resource for that kind of ${object.apiVersion}.`);
  } else if (definition.kind.apiVersion !== object.apiVersion) {
    say(
      "error",
      ["apiVersion"],
      `apiVersion is ${quote(object.apiVersion)}, but only ${definition.kind.apiVersion} is known. Correct it.`,
    );
  }
  return definition;
}

function draftOf(
  definition: AnyDefinition,
  original: Original,
  around: Surroundings,
  { adopt, ownCrds }: ConvertOptions,
): Draft | undefined {
  const { apiVersion, kind, status, metadata, spec, ...unknown } = original.object;
  const { say } = around;
  if (!isPlainObject(metadata) || ["", null, undefined].includes(metadata.name as string)) {
    return void say("error", ["metadata"], "metadata.name is missing. Set it.");
  }
  if (metadata.deletionTimestamp) return void say("skipped", [], "it is being deleted.");

  // What we cannot write stays on a live object, but a new object would lack it.
  const metadataSchema = memberOf(definition.schema, "metadata");
  const unwritable = ["finalizers", "ownerReferences", "namespace"].filter(
    (key) => metadataSchema && !memberOf(metadataSchema, key),
  );
  const given = {
    metadata: without(withoutServerFields(metadata), (key) => unwritable.includes(key)),
    spec: emitsCustomResource(definition) ? spec : undefined,
  };
  const tidied = (args: JsonObject): Draft["args"] => tidy(definition.schema, args, original) as Draft["args"];
  const draft: Draft = { definition, original, args: tidied(given) };
  if (typeof draft.args.metadata.name !== "string")
    return void say("error", ["metadata", "name"], "metadata.name is not text. Correct it.");

  // A part that is no object is refused by the check, and would be taken apart by a conversion.
  const parts = [metadata.labels, metadata.annotations, given.spec];
  const isWellFormed = parts.every((part) => isPlainObject(part || {}));
  const skipped = isWellFormed && CONVERSIONS[definition.className]?.(draft, around);
  if (skipped) return void say("skipped", [], skipped);
  draft.args = tidied(draft.args);

  for (const { path, problem } of findKeysWithoutValue(definition.schema, given))
    say("error", path, `${formatPath(path)} ${problem}`);
  for (const key of Object.keys(unknown))
    say("error", [key], `${key} is not a field of a ${kind}. Correct or remove it.`);
  for (const key of unwritable.filter((key) => key !== "namespace" && metadata[key] && !ownCrds && !adopt)) {
    say("warning", ["metadata", key], `metadata.${key} is left out, since a ${definition.className} does not take it.`);
  }
  const owner = ownerOf({ metadata: metadata as unknown as Metadata });
  if (adopt) draft.args.adopt = owner ?? true;
  if (adopt && owner) {
    say(
      "warning",
      [],
      `It belongs to ${owner}, and the program takes it from there. Copy that resource's arguments beside spec: the object does not hold them.`,
    );
  }
  return draft;
}

/** What a preview would say without asking a cluster. */
function check(drafts: readonly Draft[]): Remark[] {
  const remarks: Remark[] = [];
  const report = (draft: Draft | undefined, { severity, message }: Finding): void => {
    if (!draft || severity === "info") return;
    sayAbout(draft.original, remarks)(severity === "error" ? "error" : "warning", fieldNamedBy(message), message);
  };

  const queues = new Map<string, { draft: Draft; parsed: QueueLike }>();
  const registrations = new Registrations();
  for (const [index, draft] of drafts.entries()) {
    const { definition } = draft;
    const resource = { type: definition, urn: String(index), args: draft.args as Args };
    const program = registrations.programOf({ desired: resource, hints: {} });
    const given = (draft.secrets ?? []).reduce((args, { path }) => withValueAt(args, path, UNKNOWN), draft.args);
    const { args, diagnostics: findings } = validate(definition, given, draft.args.metadata.name, program);
    for (const rule of (definition as unknown as Definition<AnyShape>).planRules ?? [])
      collect(() => rule(throwOnUnknown(args), { owner: resource.urn, program }), findings);
    registrations.add({ desired: { ...resource, args }, given: draft.args, hints: {} });
    for (const finding of findings) report(draft, finding);
    const parsed = throwOnUnknown(args) as unknown as QueueLike;
    const name = ifKnown(() => parsed.metadata.name);
    if (draft.definition.className === "Queue" && name) queues.set(name, { draft, parsed });
  }
  const hierarchy = [...queues.values()].map(({ parsed }) => parsed);
  for (const finding of auditHierarchy(hierarchy, { closed: false })) report(queues.get(finding.queue)?.draft, finding);
  return remarks;
}

/** A message about a field begins with its path. */
function fieldNamedBy(message: string): Path {
  const [path = ""] = /^(spec|metadata)(\.[\w-]+|\[\d+\]|\["[^"]*"\])*/.exec(message) ?? [];
  const keys = path.match(/"[^"]*"|\[\d+\]|[\w-]+/g) ?? [];
  return keys.map((key) => (key.startsWith("[") ? Number(key.slice(1, -1)) : key.replaceAll('"', "")));
}
