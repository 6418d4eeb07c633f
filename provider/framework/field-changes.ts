// The changed fields of a resource, as its row shows them. No secret's value gets in here.
import { formatPath, isPlainObject, type Path, sameJson, valueAt } from "../common/json";
import { listOf, quote } from "../common/text";
import type { Desired } from "./resource";
import type { FieldChange } from "./row-plan";
import { type Change, isImmutable } from "./schema/changes";
import { traitsAt } from "./schema/fields";
import { overlaps, secretPatterns } from "./schema/secrets";
import { UNKNOWN } from "./unknown";

/** `live` marks a `before` that was read from the cluster. */
export type ShownChange = Change & { live?: boolean };

const MAX_LINES = 12;
const MAX_VALUE_LENGTH = 80;
const SHARED_CONTEXT = 20;
/** The members by which the entries of a list are told apart, in the order tried. */
const IDENTITIES = ["name", "ip", "ipv6", "key"];

/** `secretPaths` are those of the old and the new arguments together. */
export function listFieldChanges(
  { type, args }: Desired,
  changes: readonly ShownChange[],
  secretPaths: readonly Path[],
): FieldChange[] {
  const secrets = [...secretPatterns(type.schema), ...secretPaths];
  const fields = changes
    .filter(({ path }) => path.length > 0)
    .flatMap((change): FieldChange[] => {
      const { path, before, after } = change;
      const marks = { replaces: isImmutable(change) || undefined, live: change.live };
      // The keys inside a secret are part of it.
      const depths = secrets.filter((secret) => overlaps(path, secret)).map(({ length }) => length);
      const secret = change.secret === true || depths.length > 0 || undefined;
      const unknownAt = path.findIndex((_, depth) => valueAt(args, path.slice(0, depth + 1)) === UNKNOWN);
      const shown = path.slice(0, Math.min(path.length, ...depths, unknownAt < 0 ? Infinity : unknownAt + 1));
      if (secret || change.unknown) {
        const old = !secret && shown.length === path.length && typeof before !== "object" ? show(before) : undefined;
        return [{ field: formatPath(shown), before: old, secret, unknown: change.unknown || undefined, ...marks }];
      }
      return split(path, before, after, traitsAt(type.schema, path).show).map((part) => ({ ...part, ...marks }));
    });
  const byField = new Map<string, FieldChange>();
  for (const change of fields) if (!byField.get(change.field)?.replaces) byField.set(change.field, change);
  return [...byField.values()];
}

/** The smallest parts in which two values differ. */
function split(path: Path, before: unknown, after: unknown, format?: (value: unknown) => string): FieldChange[] {
  if (sameJson(before, after)) return [];
  const [old, now] = [before ?? (Array.isArray(after) ? [] : {}), after ?? (Array.isArray(before) ? [] : {})];
  let parts: FieldChange[] = [];
  if (Array.isArray(old) && Array.isArray(now)) parts = splitList(path, old, now);
  else if (isPlainObject(old) && isPlainObject(now))
    parts = Object.keys({ ...old, ...now }).flatMap((key) => split([...path, key], old[key], now[key]));
  if (parts.length > 0) return parts;

  const formatted = [before, after].map((value) => (value === undefined ? undefined : format?.(value)));
  // A format may round two values to one.
  const [from, to] = formatted[0] === formatted[1] ? withoutSharedStart(before, after).map(show) : formatted;
  return [{ field: formatPath(path), before: from, after: to }];
}

function splitList(path: Path, before: unknown[], after: unknown[]): FieldChange[] {
  const nameOf = (item: unknown): string =>
    show(IDENTITIES.map((key) => valueAt(item, [key])).find((name) => name !== undefined) ?? item) ?? "";
  const [old, now] = [before, after].map((items) => new Map(items.map((item) => [nameOf(item), item])));
  if (old?.size !== before.length || now?.size !== after.length) {
    const longer = before.length > after.length ? before : after;
    return [...longer.keys()].flatMap((index) => split([...path, index], before[index], after[index]));
  }
  const added = listOf([...now.keys()].filter((name) => !old.has(name))) || undefined;
  const removed = listOf([...old.keys()].filter((name) => !now.has(name))) || undefined;
  return [
    ...(added || removed ? [{ field: formatPath(path), added, removed }] : []),
    ...[...now].flatMap(([name, item], index) => (old.has(name) ? split([...path, index], old.get(name), item) : [])),
  ];
}

/** Long texts are cut at the end, so each has to start near the place where they part. */
function withoutSharedStart(before: unknown, after: unknown): unknown[] {
  if (typeof before !== "string" || typeof after !== "string") return [before, after];
  let shared = 0;
  while (shared < before.length && before[shared] === after[shared]) shared++;
  if (shared < MAX_VALUE_LENGTH - SHARED_CONTEXT) return [before, after];
  return [before, after].map((text) => `…${text.slice(shared - SHARED_CONTEXT)}`);
}

function show(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const isWord = typeof value === "string" && value.length <= MAX_VALUE_LENGTH && /^[\w.:/@+-]*\w$/.test(value);
  return isWord ? value : quote(value);
}

/** Such as `spec.zone a → b forces a replacement.` */
export function describeChange(change: FieldChange): string {
  const { field, before, after, added, removed, secret, unknown, replaces, live } = change;
  if (unknown) {
    const state = before === undefined ? `${field} is not known yet` : `${field} ${before} → (not known yet)`;
    return `${state}${replaces ? ", and may force a replacement" : ""}.`;
  }
  const entries = [added && `gains ${added}`, removed && `loses ${removed}`].filter(Boolean).join(", and ");
  if (secret || entries) {
    const where = live ? " (compared with the cluster)" : "";
    return `${field} ${entries || "changes (secret)"}${where}${replaces ? ", which forces a replacement" : ""}.`;
  }
  const old = live ? `${before ?? "unset"} (in the cluster)` : (before ?? "(unset)");
  return `${field} ${old} → ${after ?? "(unset)"}${replaces ? " forces a replacement" : ""}.`;
}

/** One line for each field, with those that force a replacement first. A long list ends in a count. */
export function describeChanges(changes: readonly FieldChange[]): string[] {
  const sorted = changes.toSorted((a, b) => Number(b.replaces === true) - Number(a.replaces === true));
  const shown = sorted.length > MAX_LINES ? sorted.slice(0, MAX_LINES - 1) : sorted;
  const rest = sorted.length - shown.length;
  return [...shown.map(describeChange), ...(rest > 0 ? [`${rest} more fields change. --diff shows them.`] : [])];
}
