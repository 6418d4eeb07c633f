import { z } from "zod";
import { isEmpty, isPlainObject, type JsonObject, type Path } from "../../provider/common/json";
import { KEY_PREFIX } from "../../provider/clients/kubernetes/annotations";
import { fieldsOf, isRequired, memberOf, traitsOf, unwrap } from "../../provider/framework/schema/fields";
import type { Original } from "./draft";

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

export function without<T>(record: Record<string, T> | undefined, drop: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => !drop(key)));
}

export function withoutServerFields(metadata: JsonObject): JsonObject {
  const kept = without(metadata, (key) => SERVER_FIELDS.includes(key));
  for (const section of ["labels", "annotations"]) {
    const entries = kept[section];
    if (isPlainObject(entries))
      kept[section] = without(entries, (key) => SERVER_KEYS.includes(key) || key.startsWith(KEY_PREFIX));
  }
  return kept;
}

/** Leaves out what counts as absent, and makes text of an unquoted `2.10` or `true` where the field is text. */
export function tidy(
  schema: z.core.$ZodType | undefined,
  value: unknown,
  original: Original,
  path: Path = [],
): unknown {
  const member = (key: string | number, child: unknown): unknown =>
    tidy(schema && memberOf(schema, key), child, original, [...path, key]);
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
  return isScalar && schema && unwrap(schema) instanceof z.ZodString ? (original.textOf(path) ?? String(value)) : value;
}

/** The keys with no value that `tidy` and a preview would pass over, although they are no field that may be left out. */
export function findKeysWithoutValue(
  schema: z.core.$ZodType | undefined,
  value: unknown,
  outer: Path = [],
): { path: Path; problem: string }[] {
  if (!schema || (!isPlainObject(value) && !Array.isArray(value))) return [];
  return Object.entries(value).flatMap(([name, child]: [string, unknown]) => {
    const key = Array.isArray(value) ? Number(name) : name;
    const [member, path] = [memberOf(schema, key), [...outer, key]];
    if (fieldsOf(schema) && !member && (child === null || child === ""))
      return [{ path, problem: "is not a known field, and has no value. Correct or remove it." }];
    if (unwrap(schema) instanceof z.ZodRecord && child === null)
      return [{ path, problem: 'has no value. Give it one, such as "", or remove it.' }];
    return findKeysWithoutValue(member, child, path);
  });
}
