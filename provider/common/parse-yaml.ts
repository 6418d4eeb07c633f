// Parses YAML as kubectl does, and keeps the line of every field.
import { type Document, LineCounter, parseAllDocuments, type Scalar, type ScalarTag, type YAMLError } from "yaml";
import type { Path } from "./json";
import { InvalidValue, locate, ValueReader } from "./yaml-values";

export interface YamlProblem {
  line: number;
  message: string;
}

export interface ParsedDocument {
  /** Plain JSON, with anchors and merge keys resolved. An alias is the same object as its anchor, so change none. */
  value: unknown;
  /** The line of a field, or of the nearest one around it that exists. */
  lineOf(path: Path): number;
  /** A scalar as it was written, without quotes: `2.10`, where the value is 2.1. */
  textOf(path: Path): string | undefined;
}

const HELM_ACTION = /\{\{[^}]{0,200}(?:\.(?:Values|Release|Chart|Capabilities)\b|\b(?:include|tpl|toYaml) )/;
const TEMPLATE_MESSAGE =
  "this is a template, not a manifest. Render it first, as in `helm template CHART`, and pass the result.";

const scalarTag = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

const readNumber = (text: string): number => (text.startsWith("-") ? -1 : 1) * Number(text.replace(/[-+_]/g, ""));

/** What kubectl keeps of YAML 1.1. It leaves dates and numbers such as `1:30` as text. */
const KUBECTL_TAGS = [
  scalarTag("bool", /^(?:y|Y|yes|Yes|YES|on|On|ON)$/, () => true),
  scalarTag("bool", /^(?:n|N|no|No|NO|off|Off|OFF)$/, () => false),
  scalarTag("int", /^[-+]?0[0-7_]+$/, (text) => parseInt(text.replaceAll("_", ""), 8)),
  scalarTag("int", /^[-+]?0(?:b[01][01_]*|o[0-7][0-7_]*|x[\da-f][\da-f_]*)$/i, readNumber),
  scalarTag("float", /^(?=.*_)[-+]?\d[\d_]*(?:\.[\d_]*)?$/, readNumber),
];

const CAUSES: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "a tab indents this line. YAML takes spaces only.",
};

const SLASH_COMMENT_MESSAGE = "JSON has no comments, and those of YAML begin with #. Remove this one.";
const NO_BREAK_SPACE_MESSAGE = "a no-break space stands where YAML needs an ordinary one. Type it again.";

/** What comes along when text is copied from a web page or a chat, and explains a syntax error at or after it. */
const PASTE_ARTIFACTS: [RegExp, string][] = [
  [/^```/m, "this is a Markdown fence. Remove it, and the one that closes it."],
  [/^[ \t]*\/[/*]/m, SLASH_COMMENT_MESSAGE],
  [/^ *\u00a0|:\u00a0/m, NO_BREAK_SPACE_MESSAGE],
];

/** Removes carriage returns and byte order marks, and separates a stream of JSON objects. No line moves. */
function normalizeText(text: string): string {
  const lines = text.replace(/\r\n?/g, "\n").replace(/^\ufeff/gm, "");
  return /^\s*\{/.test(lines) ? lines.replace(/(\}[ \t]*\n\s*)^\{/gm, "$1--- {") : lines;
}

/** Each document that is not empty, or its first problem. */
export function parseYaml(source: string): (ParsedDocument | YamlProblem)[] {
  const text = normalizeText(source);
  const lines = new LineCounter();
  const lineAt = (offset: number = 0): number => Math.max(1, lines.linePos(offset).line);
  if (text.includes("\0")) return [{ line: 1, message: "this is not a text file. Save it as UTF-8." }];
  const documents = parseAllDocuments(text, {
    schema: "core",
    customTags: (tags) => [...KUBECTL_TAGS, ...tags],
    resolveKnownTags: false,
    // `ValueReader` finds repeated keys, for which the library compares each key with all before it.
    uniqueKeys: false,
    stringKeys: true,
    lineCounter: lines,
    // A pretty error quotes the source, which may be a Secret's.
    prettyErrors: false,
    logLevel: "silent",
  });

  const reader = new ValueReader(findScalarProblem);
  return documents.flatMap((document): (ParsedDocument | YamlProblem)[] => {
    const [offset, message] = findSyntaxProblem(document, text) ?? [];
    if (message !== undefined) return [{ line: lineAt(offset), message }];
    try {
      const root = reader.readDocument(document.contents);
      const value = root.located?.value;
      const lineOf = (path: Path): number => lineAt(locate(root, path).offset);
      const textOf = (path: Path): string | undefined => locate(root, path).located?.text;
      return value === null ? [] : [{ value, lineOf, textOf }];
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      return [{ line: lineAt(error.offset), message: error.message }];
    }
  });
}

type ProblemAt = [offset: number | undefined, message: string];

function findSyntaxProblem(document: Document.Parsed, text: string): ProblemAt | undefined {
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (!error) return undefined;
  const [start, , end] = document.range;
  const lineEnd = text.indexOf("\n", error.pos[0]);
  const upToError = text.slice(start, lineEnd < 0 ? end : lineEnd);
  const action = /^(?:[^#\n"']*[:-] )?[ \t]*\{\{/m.exec(upToError) ?? HELM_ACTION.exec(text.slice(start, end));
  if (action) return [start + action.index, TEMPLATE_MESSAGE];
  const [pattern, cause] = PASTE_ARTIFACTS.find(([suspect]) => suspect.test(upToError)) ?? [];
  if (pattern && cause) return [start + upToError.search(pattern), cause];
  // Where the library quotes the source, it does so after a colon. Only a tag is sure to be no secret.
  const message = error.code === "TAG_RESOLVE_FAILED" ? error.message : error.message.replace(/: .*/s, "");
  return [error.pos[0], CAUSES[error.code] ?? `this is not valid YAML or JSON: ${message}.`];
}

function findScalarProblem({ value, source, type }: Scalar): string | undefined {
  if (typeof value === "number" && !Number.isFinite(value)) return `${source} is no number that Kubernetes can store.`;
  if (typeof value !== "string") return undefined;
  if (value.includes("\ufffd")) return "this text is neither UTF-8 nor UTF-16. Save the file as UTF-8.";
  if (type === "PLAIN" && /^\u00a0|^[\w./-]+:\u00a0/.test(value)) return NO_BREAK_SPACE_MESSAGE;
  // Between braces, YAML joins such a comment and the quoted key after it into one key.
  if (type === "PLAIN" && /^\/[/*].*"$/s.test(value)) return SLASH_COMMENT_MESSAGE;
  // A block of text, such as a ConfigMap's, may well hold a template for some other program.
  return !type?.startsWith("BLOCK") && HELM_ACTION.test(value) ? TEMPLATE_MESSAGE : undefined;
}
