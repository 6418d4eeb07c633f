// Parses YAML as kubectl does, and keeps the line of every field.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  type Scalar,
  type ScalarTag,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf } from "./errors";
import { type Path, toJson } from "./json";

export interface YamlProblem {
  line: number;
  message: string;
}

export interface ParsedDocument {
  /** Plain JSON, with anchors and merge keys resolved. */
  value: unknown;
  /** The line of a field, or of the nearest one around it that exists. */
  lineOf(path: Path): number;
  /** A scalar as it was written, without quotes: `2.10`, where the value is 2.1. */
  textOf(path: Path): string | undefined;
}

/** Enough for an anchor that every queue of a large file uses, and too few for aliases that multiply each other. */
const MAX_ALIAS_USES = 50_000;
const HELM_ACTION = /\{\{[^}]*(?:\.(?:Values|Release|Chart|Capabilities)\b|\b(?:include|tpl|toYaml) )/;
const TEMPLATE_MESSAGE =
  "this is a template, not a manifest. Render it first, as in `helm template CHART`, and pass the result.";

const scalarTag = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

/** What kubectl keeps of YAML 1.1. It leaves dates and numbers such as `1:30` as text. */
const KUBECTL_TAGS = [
  scalarTag("bool", /^(?:y|Y|yes|Yes|YES|on|On|ON)$/, () => true),
  scalarTag("bool", /^(?:n|N|no|No|NO|off|Off|OFF)$/, () => false),
  scalarTag("int", /^[-+]?0[0-7]+$/, (text) => parseInt(text, 8)),
  scalarTag("int", /^[-+]?[1-9]\d*(?:_\d+)+$/, (text) => Number(text.replaceAll("_", ""))),
];

const CAUSES: Partial<Record<YAMLError["code"], string>> = {
  DUPLICATE_KEY: "this key appears twice. Remove one, or put a line of `---` between two objects.",
  TAB_AS_INDENT: "a tab indents this line. YAML takes spaces only.",
};

const NO_ANCHOR_MESSAGE = "this alias has no anchor before it in its own document. If it is text, put it in quotes.";
const LONE_KEY_MESSAGE =
  "something between these braces is read as a key with no value. A comma ends a value there, so write numbers as in " +
  "0.5 and 1000, and quote text that has a comma. A colon needs a space after it.";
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
    merge: true,
    stringKeys: true,
    lineCounter: lines,
    // A pretty error quotes the source, which may be a Secret's.
    prettyErrors: false,
    logLevel: "silent",
  });

  return documents.flatMap((document): (ParsedDocument | YamlProblem)[] => {
    const [offset, message] = findSyntaxProblem(document, text) ?? findValueProblem(document) ?? [];
    if (message !== undefined) return [{ line: lineAt(offset), message }];
    try {
      const value = toJson<unknown>(document.toJS({ maxAliasCount: MAX_ALIAS_USES }));
      const lineOf = (path: Path): number => lineAt(locate(document, path).offset);
      const textOf = (path: Path): string | undefined => {
        const { node } = locate(document, path);
        return isScalar(node) && node.value !== null ? node.source : undefined;
      };
      return value === null ? [] : [{ value, lineOf, textOf }];
    } catch (error) {
      const cause = messageOf(error).split("\n")[0];
      return [{ line: lineAt(document.contents?.range[0]), message: `its anchors cannot be resolved: ${cause}.` }];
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

function findValueProblem(document: Document): ProblemAt | undefined {
  let problem: ProblemAt | undefined;
  const anchors = new Set<string | undefined>();
  visit(document, {
    Pair(_, { key, value }, ancestors) {
      const map = ancestors.at(-1);
      if (value === null && isMap(map) && map.flow)
        problem = [isNode(key) ? key.range?.[0] : undefined, LONE_KEY_MESSAGE];
      return problem && visit.BREAK;
    },
    Node(_, node) {
      if (isAlias(node) && !anchors.has(node.source)) {
        problem = [node.range?.[0], NO_ANCHOR_MESSAGE];
      }
      if (!isAlias(node)) anchors.add(node.anchor);
      const message = isScalar(node) && findScalarProblem(node);
      if (message) problem = [node.range?.[0], message];
      return problem && visit.BREAK;
    },
  });
  return problem;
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

interface Place {
  node?: Node;
  offset?: number;
}

/** The node at `path`, through aliases and merge keys. If it is absent, the offset is that of its nearest ancestor. */
function locate(document: Document, path: Path): Place {
  const resolve = (node: unknown): Node | undefined => {
    return isAlias(node) ? node.resolve(document) : isNode(node) ? node : undefined;
  };

  function member(container: Node | undefined, key: string | number): Place | undefined {
    if (isSeq(container)) {
      const item = container.items[Number(key)];
      return isNode(item) ? { node: resolve(item), offset: item.range?.[0] } : undefined;
    }
    if (!isMap(container)) return undefined;
    const named = (name: string): typeof container.items => {
      return container.items.filter((pair) => isScalar(pair.key) && pair.key.source === name);
    };
    const [own] = named(String(key));
    if (own) return { node: resolve(own.value), offset: resolve(own.key)?.range?.[0] };
    const merged = named("<<").map((pair) => resolve(pair.value));
    const sources = merged.flatMap((node) => (isSeq(node) ? node.items.map(resolve) : [node]));
    return sources.map((source) => member(source, key)).find((place) => place !== undefined);
  }

  let place: Place = { node: resolve(document.contents), offset: document.contents?.range?.[0] };
  for (const key of path) place = member(place.node, key) ?? { offset: place.offset };
  return place;
}
