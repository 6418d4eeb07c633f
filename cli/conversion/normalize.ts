// Turns the fields of an object into arguments: without what a server adds, and without what counts as absent.
import { z } from "zod";
import { isEmpty, isPlainObject, type JsonObject, type Path } from "../../provider/common/json";
import { KEY_PREFIX } from "../../provider/clients/kubernetes/annotations";
import { type ConversionSeverity, omitKeys, type SourceObject } from "../../provider/framework/commands/convert";
import { fieldsOf, isRequired, memberOf, traitsOf, unwrap } from "../../provider/framework/schema/fields";

const SERVER_FIELDS = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "generateName",
  "managedFields",
  "selfLink",
];

/** Labels and annotations that a server or a tool keeps. */
const SERVER_KEYS = [
  "kubectl.kubernetes.io/last-applied-configuration",
  "kubernetes.io/metadata.name",
  "cnrm.cloud.google.com/mutable-but-unreadable-fields",
  "cnrm.cloud.google.com/observed-secret-versions",
];

export function withoutServerFields(metadata: JsonObject): JsonObject {
  const kept = omitKeys(metadata, (key) => SERVER_FIELDS.includes(key));
  for (const section of ["labels", "annotations"]) {
    const entries = kept[section];
    if (isPlainObject(entries))
      kept[section] = omitKeys(entries, (key) => SERVER_KEYS.includes(key) || key.startsWith(KEY_PREFIX));
  }
  return kept;
}

/** Leaves out what counts as absent, and makes text of an unquoted `2.10` or `true` where the field is text. */
export function normalizeValue(
  schema: z.core.$ZodType | undefined,
  value: unknown,
  source: SourceObject,
  path: Path = [],
): unknown {
  const member = (key: string | number, child: unknown): unknown =>
    normalizeValue(schema && memberOf(schema, key), child, source, [...path, key]);
  if (Array.isArray(value))
    return value.flatMap((item: unknown, index) => (item === null ? [] : [member(index, item)]));
  if (isPlainObject(value)) {
    const fields = schema && fieldsOf(schema);
    const isAbsent = (key: string, child: unknown): boolean => {
      if (child === null || child === undefined) return true;
      const field = schema && fields && memberOf(schema, key);
      return (
        field !== undefined && (child === "" || (isEmpty(child) && !isRequired(field) && !traitsOf(field).keepEmpty))
      );
    };
    const entries = Object.entries(value).map(([key, child]) => [key, member(key, child)] as const);
    return Object.fromEntries(entries.filter(([key, child]) => !isAbsent(key, child)));
  }
  const isScalar = typeof value === "number" || typeof value === "boolean";
  return isScalar && schema && unwrap(schema) instanceof z.ZodString ? (source.textOf(path) ?? String(value)) : value;
}

/** Keys with no value, which `normalizeValue` and a preview would silently take as absent. */
export function findKeysWithoutValue(
  schema: z.core.$ZodType | undefined,
  value: unknown,
  outer: Path = [],
): { severity: ConversionSeverity; path: Path; problem: string }[] {
  if (!schema || (!isPlainObject(value) && !Array.isArray(value))) return [];
  return Object.entries(value).flatMap(([name, child]: [string, unknown]) => {
    const key = Array.isArray(value) ? Number(name) : name;
    const [member, path] = [memberOf(schema, key), [...outer, key]];
    if (fieldsOf(schema) && !member && (child === null || child === ""))
      return [
        { severity: "error" as const, path, problem: "is not a known field, and has no value. Correct or remove it." },
      ];
    if (unwrap(schema) instanceof z.ZodRecord && child === null)
      return [{ severity: "error" as const, path, problem: 'has no value. Give it one, such as "", or remove it.' }];
    // As a template leaves a value that it was not given. Go writes null for an empty list or object, which says nothing.
    const isContainer = member && [z.ZodObject, z.ZodRecord, z.ZodArray].some((type) => unwrap(member) instanceof type);
    if (member && !isContainer && child === null)
      return [{ severity: "warning" as const, path, problem: "has no value, so it counts as left out." }];
    return findKeysWithoutValue(member, child, path);
  });
}
