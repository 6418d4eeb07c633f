export type JsonObject = Record<string, unknown>;
export type Path = readonly (string | number)[];

/** True for `{…}` but not for arrays, promises, Outputs or other instances. */
export function isPlainObject(value: unknown): value is JsonObject {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A deep copy without `undefined`, which the engine's wire format cannot carry. */
export function toJson<T>(value: T): T {
  return value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T);
}

/** Deep equality, whatever the order of keys. A key that holds `undefined` counts as absent. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  }
  if (isPlainObject(a) && isPlainObject(b)) return Object.keys({ ...a, ...b }).every((key) => sameJson(a[key], b[key]));
  return a === b;
}

/** `undefined` for a text that is not a JSON object. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isPlainObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** True for `undefined`, `[]` and `{}`. */
export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === undefined || (isPlainObject(value) && Object.keys(value).length === 0);
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>(
    (value, key) => (typeof value === "object" && value !== null ? (value as JsonObject)[key] : undefined),
    root,
  );
}

/** A copy of `root` with `value` at `path`. */
export function withValueAt<T>(root: T, [key, ...rest]: Path, value: unknown): T {
  if (key === undefined) return value as T;
  const child = withValueAt(valueAt(root, [key]), rest, value);
  return (Array.isArray(root) ? root.with(Number(key), child) : { ...root, [key]: child }) as T;
}

/** The path of each string, number and boolean at or below `path`. */
export function leafPaths(root: unknown, path: Path): Path[] {
  const value = valueAt(root, path);
  if (value === undefined || value === null) return [];
  if (typeof value !== "object") return [path];
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  return keys.flatMap((key) => leafPaths(root, [...path, key]));
}

/** A copy with `change` applied to each string. `key` is that of the member or list that holds it. */
export function mapTexts<T>(value: T, change: (text: string, key: string) => string, key = ""): T {
  if (typeof value === "string") return change(value, key) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => mapTexts(item, change, key)) as T;
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, mapTexts(member, change, name)])) as T;
}

/** A path as a message shows it: `spec.pool[0].labels["a.b/c"]`. */
export function formatPath(path: Path): string {
  return path
    .map((key) => (typeof key === "string" && /^[A-Za-z_][\w-]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`))
    .join("")
    .replace(/^\./, "");
}
