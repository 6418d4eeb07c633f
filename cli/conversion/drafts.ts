// Reads an object's own fields as arguments. `convert` and `queues -f` both start here, so a file means the same to them.
import { distance } from "fastest-levenshtein";
import { formatPath, isPlainObject, type JsonObject } from "../../provider/common/json";
import { quote } from "../../provider/common/text";
import {
  type Draft,
  type KubernetesObject,
  omitKeys,
  type Report,
  type SourceObject,
} from "../../provider/framework/commands/convert";
import { type AnyResourceType, emitsCustomResource } from "../../provider/framework/resource-type";
import { memberOf } from "../../provider/framework/schema/fields";
import { findKeysWithoutValue, normalizeValue, withoutServerFields } from "./normalize";

const groupOf = (apiVersion: string): string => apiVersion.replace(/[^/]*$/, "");
const fold = (text: string): string => text.normalize("NFKC").trim().toLowerCase();

/** Whether the object is of the class's kind, or nearly so, as with a typo or with the API group left out. */
export function isMeantAs({ kind }: AnyResourceType, object: KubernetesObject): boolean {
  const [wanted, given] = [groupOf(kind.apiVersion), groupOf(fold(object.apiVersion))];
  const isNearGroup = distance(wanted, given) <= 2 || given === "" || wanted.endsWith(`.${given}`);
  return isNearGroup && distance(fold(kind.kind), fold(object.kind)) <= 1;
}

/** Reports a kind or an apiVersion that is only nearly the class's. Returns whether the kind and its group are right. */
function checkKind({ kind }: AnyResourceType, object: KubernetesObject, report: Report): boolean {
  if (kind.kind !== object.kind || groupOf(kind.apiVersion) !== groupOf(object.apiVersion)) {
    report(
      "error",
      [kind.kind === object.kind ? "apiVersion" : "kind"],
      `there is no such kind of ${object.apiVersion}. Write apiVersion: ${kind.apiVersion} and kind: ${kind.kind}.`,
    );
    return false;
  }
  if (kind.apiVersion !== object.apiVersion) {
    const message = `apiVersion is ${quote(object.apiVersion)}, but only ${kind.apiVersion} is known. Correct it.`;
    report("error", ["apiVersion"], message);
  }
  return true;
}

/** The fields of `metadata` that an object may have and the class cannot write. */
export function listUnwritableMetadata(type: AnyResourceType): string[] {
  const schema = memberOf(type.schema, "metadata");
  return ["finalizers", "ownerReferences", "namespace"].filter((key) => schema && !memberOf(schema, key));
}

/** For an object that is meant as one of this class. Reports whatever the arguments would lack without a word. */
export function readDraft(type: AnyResourceType, source: SourceObject, report: Report): Draft | undefined {
  if (!checkKind(type, source.object, report)) return undefined;
  const { apiVersion, kind, status, metadata, spec, ...unknown } = source.object;
  if (!isPlainObject(metadata) || ["", null, undefined].includes(metadata.name as string)) {
    return void report("error", ["metadata"], "metadata.name is missing. Set it.");
  }
  if (metadata.deletionTimestamp) return void report("skipped", [], "it is being deleted.");

  const unwritable = listUnwritableMetadata(type);
  const given: JsonObject = {
    metadata: omitKeys(withoutServerFields(metadata), (key) => unwritable.includes(key)),
    spec: emitsCustomResource(type) ? spec : undefined,
  };
  const args = normalizeValue(type.schema, given, source) as Draft["args"];
  if (typeof args.metadata.name !== "string") {
    return void report("error", ["metadata", "name"], "metadata.name is not text. Correct it.");
  }
  for (const { severity, path, problem } of findKeysWithoutValue(type.schema, given))
    report(severity, path, `${formatPath(path)} ${problem}`);
  for (const key of Object.keys(unknown))
    report("error", [key], `${key} is not a field of a ${kind}. Correct or remove it.`);
  return { type, source, args };
}
