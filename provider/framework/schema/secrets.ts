import { z } from "zod";
import { isPlainObject, type Path, valueAt } from "../../common/json";
import { isKubeconfigPath } from "../../clients/kubernetes/source";
import { fieldsOf, memberOf, traitsOf, unwrap } from "./fields";

/** Where a schema has secret fields. `*` stands for any member of a list or map. */
export function secretPatterns(schema: z.core.$ZodType): string[][] {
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

const SHORTEST_SECRET = 4;
const SHORTEST_LINE = 16;

/** The last line of defence, for secrets that another program's message repeats. */
export class Concealer {
  private readonly secrets = new Set<string>();

  add(secret: string): void {
    if (secret.length < SHORTEST_SECRET || this.secrets.has(secret)) return;
    const lines = secret.split("\n").map((line) => line.trim());
    const escaped = JSON.stringify(secret).slice(1, -1);
    // A message cuts a long value short, so its beginning is a secret too.
    for (const form of [
      secret,
      escaped,
      escaped.slice(0, 98),
      ...lines.filter((line) => line.length >= SHORTEST_LINE),
    ]) {
      this.secrets.add(form);
    }
  }

  apply(message: string): string {
    return [...this.secrets]
      .filter((secret) => message.includes(secret))
      .sort((a, b) => b.length - a.length)
      .reduce((text, secret) => text.replaceAll(secret, SECRET_PLACEHOLDER), message);
  }
}
