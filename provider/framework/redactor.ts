import type { Path } from "../common/json";
import { overlaps, SECRET_PLACEHOLDER, SHORTEST_SECRET } from "./schema/secrets";

/** A secret of this length cannot be mistaken for a word of one of our own sentences. */
const UNMISTAKABLE = 12;
const SHORTEST_LINE = 16;

/** Keeps one resource's secrets out of what is said about it. */
export class Redactor {
  private readonly secrets: { text: string; field?: Path }[] = [];
  private readonly watched: Record<string, string>[] = [];
  /** A secret may be megabytes of manifests, and is looked for in every message. */
  private readonly spellings = new Map<string, string[]>();

  /** `field` is given for a secret that our own sentences quote only where they are about that field. */
  add(text: string, field?: Path): void {
    this.secrets.push({ text, field });
  }

  /** Hides whatever the record holds, now or later. */
  watch(secrets: Record<string, string>): void {
    this.watched.push(secrets);
  }

  /** For what another program wrote, which may repeat any secret. */
  redactOutput(output: string): string {
    return this.redact(output, () => true);
  }

  /** For a sentence of ours about the argument at `path`. A short secret such as "true" elsewhere leaves it alone. */
  redactMessage(message: string, path: Path = []): string {
    return this.redact(
      message,
      (text, field) => text.length >= UNMISTAKABLE || (path.length > 0 && overlaps(path, field)),
    );
  }

  private spell(secret: string): string[] {
    const spellings = this.spellings.get(secret) ?? [...new Set(spellingsOf(secret))];
    this.spellings.set(secret, spellings);
    return spellings;
  }

  private redact(message: string, applies: (text: string, field: Path) => boolean): string {
    const texts = this.secrets.filter(({ text, field }) => !field || applies(text, field)).map(({ text }) => text);
    return [...new Set([...texts, ...this.watched.flatMap((secrets) => Object.values(secrets))])]
      .flatMap((secret) => this.spell(secret))
      .filter((spelling) => message.includes(spelling))
      .sort((a, b) => b.length - a.length)
      .reduce((text, spelling) => text.replaceAll(spelling, SECRET_PLACEHOLDER), message);
  }
}

/** A message may escape a value, cut it short, or hold one line of it. */
function spellingsOf(secret: string): string[] {
  if (secret.length < SHORTEST_SECRET) return [];
  const escaped = JSON.stringify(secret).slice(1, -1);
  const lines = secret.split("\n").map((line) => line.trim());
  return [secret, escaped, escaped.slice(0, 98), ...lines.filter((line) => line.length >= SHORTEST_LINE)];
}
