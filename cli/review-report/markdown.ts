// A review in GitHub's Markdown, short enough for a comment on a pull request.
import { printable } from "../../provider/common/text";
import type { Item, Outline, Section, SectionKey, Table } from "./outline";

/** GitHub takes 65,536 characters. Bytes are counted, which are never fewer, and a workflow may add a line of its own. */
const MAX_BYTES = 65_000;
const MAX_LINE = 1000;
const MAX_DETAILS = 20;
/** A longer list of changes is folded. */
const CHANGES_SHOWN = 15;

const ICONS: Partial<Record<SectionKey, string>> = {
  refusals: "⛔ ",
  losses: "🔥 ",
  evictions: "⚠️ ",
  overcommit: "⚠️ ",
};

/** Text between spaces, where what is in quotes, backticks or square brackets counts as no space. */
const WORD = /(?:"(?:[^"\\]|\\.)*"|`[^`]*`|\[[^[\]]*\]|\S)+/g;
const PLAIN_WORD = /^(?!www\.|gh-\d)(?:[\p{L}\p{N}][\p{L}\p{M}\p{N}.'/%-]*|[+-]\d[\d.]*|[→…])$/iu;

function toCode(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, gap] = ["`".repeat(longest + 1), longest > 0 ? " " : ""];
  return fence + gap + text + gap + fence;
}

/**
 * Any word but a plain one becomes a code span. Backslashes would not do, since GitHub makes mentions, references,
 * links and emoji of the text that is left after them.
 */
export function toInline(line: string): string {
  const text = printable(line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}…` : line)
    .replace(/\s+/g, " ")
    .trim();
  return text.replace(WORD, (word: string, offset: number) => {
    const [, opening = "", core = "", closing = ""] = /^(\(?)(.*?)([).,:;]{0,3})$/.exec(word) ?? [];
    const startsList = offset === 0 && /^\d+[.)]$/.test(word);
    if (!startsList && (core === "" || PLAIN_WORD.test(core))) return word;
    return opening + toCode(/^"[^"]+"$|^`[^`]+`$/.test(core) ? core.slice(1, -1) : core) + closing;
  });
}

function drawItem({ label, text, details = [] }: Item): string[] {
  const rest = details.length > MAX_DETAILS ? [`and ${details.length - MAX_DETAILS} more`] : [];
  return [
    `- ${label ? `**${toInline(label)}**: ` : ""}${toInline(text)}`,
    ...[...details.slice(0, MAX_DETAILS), ...rest].map((detail) => `  - ${toInline(detail)}`),
  ];
}

function drawTable({ header, rows, numeric }: Table, limit: number): string[] {
  const toRow = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  return [
    toRow(header),
    toRow(header.map((_, column) => (numeric.includes(column) ? "--:" : "---"))),
    ...rows.slice(0, limit).map((row) => toRow(row.map((cell) => toInline(cell).replaceAll("|", "\\|")))),
  ];
}

function drawSection({ key, title, items, table, note }: Section, limit: number): string {
  const sayRest = (count: number): string[] =>
    count > limit ? [`_And ${count - limit} more, which \`--json\` lists._`] : [];
  const list = [items.slice(0, limit).flatMap(drawItem).join("\n"), ...sayRest(items.length)];
  const isFolded = key === "changes" && items.length > CHANGES_SHOWN;
  return [
    `### ${ICONS[key] ?? ""}${title}`,
    ...(table ? [drawTable(table, limit).join("\n"), ...sayRest(table.rows.length)] : []),
    note,
    ...(isFolded ? [`<details><summary>${items.length} lines</summary>`, ...list, "</details>"] : list),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** While it is too long, its longest section gives up a third of its lines. */
export function drawMarkdown({ headline, sections }: Outline): string {
  const parts = sections.map((section) => {
    const limit = Math.max(section.items.length, section.table?.rows.length ?? 0);
    return { section, limit, text: drawSection(section, limit) };
  });
  for (;;) {
    const markdown = ["## Fleet review", `**${headline}**`, ...parts.map(({ text }) => text)].join("\n\n");
    const [longest] = parts.toSorted((a, b) => Buffer.byteLength(b.text) - Buffer.byteLength(a.text));
    if (!longest || Buffer.byteLength(markdown) <= MAX_BYTES) return markdown;
    longest.limit = Math.floor((longest.limit * 2) / 3);
    longest.text = drawSection(longest.section, longest.limit);
  }
}
