import { closest, distance } from "fastest-levenshtein";
import { homedir } from "node:os";

/** A file's text as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) {
    return new TextDecoder("utf-16le").decode(bytes);
  }
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) {
    return new TextDecoder("utf-16be").decode(bytes);
  }
  return new TextDecoder().decode(bytes);
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, () => homedir());
}

/** A value as a message shows it: strings in quotes, and long values cut short. */
export function quote(value: unknown): string {
  const text = typeof value === "number" ? String(value) : (JSON.stringify(value) ?? "absent");
  return text.length > 100 ? `${text.slice(0, 99)}…` : text;
}

/** Text from a file or a cluster, made unable to move the cursor or start a new line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The plural of a noun, or the third person of a verb. */
export function addS(word: string): string {
  if (word.endsWith("s")) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

/** `1 host`, `2 hosts`. */
export function countOf(count: number, noun: string): string {
  return `${count} ${count === 1 ? noun : addS(noun)}`;
}

/** `a, b and c`. A list above `limit` ends in a count: `a, b and 5 more`. */
export function listOf(items: readonly string[], conjunction: "and" | "or" = "and", limit = 12): string {
  const shown = items.length > limit ? [...items.slice(0, limit - 1), `${items.length - limit + 1} more`] : items;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} ${conjunction} ${shown.at(-1)}`;
}

/** The candidate that `word` is probably a misspelling of. */
export function findNearest(word: string, candidates: readonly string[]): string | undefined {
  if (candidates.length === 0) return undefined;
  const lowered = candidates.map((candidate) => candidate.toLowerCase());
  const wanted = word.toLowerCase();
  const best = closest(wanted, lowered);
  const isTypo = distance(wanted, best) <= Math.max(2, wanted.length / 3);
  const match = isTypo ? best : lowered.find((name) => wanted.length > 3 && name.includes(wanted));
  return match === undefined ? undefined : candidates[lowered.indexOf(match)];
}
