import { z } from "zod";
import { isPlainObject, type Path, valueAt } from "../../common/json";
import { isKubeconfigPath } from "../../clients/kubernetes/connection";
import { fieldsOf, memberOf, traitsOf, unwrap } from "./fields";

const patternsBySchema = new WeakMap<z.core.$ZodType, string[][]>();

/** Where a schema has secret fields. `*` stands for any member of a list or map. */
export function secretPatterns(schema: z.core.$ZodType): string[][] {
  const patterns = patternsBySchema.get(schema) ?? findSecretPatterns(schema);
  patternsBySchema.set(schema, patterns);
  return patterns;
}

function findSecretPatterns(schema: z.core.$ZodType): string[][] {
  if (traitsOf(schema).secret) return [[]];
  const container = unwrap(schema);
  const keys =
    container instanceof z.ZodArray || container instanceof z.ZodRecord ? ["*"] : Object.keys(fieldsOf(schema) ?? {});
  return keys.flatMap((key) => {
    const member = memberOf(schema, key);
    return member ? secretPatterns(member).map((rest) => [key, ...rest]) : [];
  });
}

/** Whether one path leads into the other. */
export function overlaps(path: Path, pattern: Path): boolean {
  return path.every(
    (key, depth) => depth >= pattern.length || pattern[depth] === "*" || String(pattern[depth]) === String(key),
  );
}

/** Whether the path is the pattern's, or lies below it. */
export function startsWith(path: Path, pattern: Path): boolean {
  return path.length >= pattern.length && overlaps(path, pattern);
}

/** Every piece of text at or below the patterns. A kubeconfig's path is no secret. */
export function secretTexts(args: unknown, patterns: readonly Path[]): string[] {
  const kubeconfig = valueAt(args, ["cluster", "kubeconfig"]);
  const texts = patterns.flatMap((pattern) => textsAt(args, pattern));
  return texts.filter((text) => text !== kubeconfig || !isKubeconfigPath(text));
}

function textsAt(value: unknown, [key = "*", ...rest]: Path): string[] {
  if (typeof value === "string") return [value];
  if (typeof value !== "object" || value === null) return [];
  const members: unknown[] = key === "*" ? Object.values(value) : [valueAt(value, [key])];
  return members.flatMap((member) => textsAt(member, rest));
}

/** Whether any key or text in `value` holds one of the secrets. */
export function repeatsSecret(value: unknown, secrets: readonly string[]): boolean {
  if (typeof value === "string")
    return secrets.some((secret) => secret.length >= SHORTEST_SECRET && value.includes(secret));
  const members: unknown[] = isPlainObject(value) ? Object.entries(value) : Array.isArray(value) ? value : [];
  return secrets.length > 0 && members.some((member) => repeatsSecret(member, secrets));
}

/** What stands in for a secret, in a message and in an object. */
export const SECRET_PLACEHOLDER = "[secret]";

/** Anything shorter occurs by chance in too many texts to be hidden there. */
export const SHORTEST_SECRET = 4;
