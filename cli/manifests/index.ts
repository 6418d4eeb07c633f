import type { Readable } from "node:stream";
import { isPlainObject, type JsonObject, type Path } from "../../provider/common/json";
import { readSources, type Source } from "./sources";
import { type ParsedDocument, parseYaml } from "../../provider/common/parse-yaml";

export { UnreadableSource } from "./sources";

/** One Kubernetes object of a file. Paths start at the object, also when it is an item of a list. */
export interface ManifestEntry extends Omit<ParsedDocument, "value"> {
  file: string;
  object: JsonObject & { apiVersion: string; kind: string };
}

export interface FileMessage {
  file: string;
  line: number;
  message: string;
}

export interface Manifests {
  entries: ManifestEntry[];
  /** What could not be read. The rest of its file is read all the same. */
  problems: FileMessage[];
  /** Other YAML and JSON that a folder holds, such as `Chart.yaml`. */
  skipped: FileMessage[];
}

/** Reads files, folders and `-` for standard input. Throws `UnreadableSource` for a path that cannot be opened. */
export async function readManifests(paths: readonly string[], stdin?: Readable): Promise<Manifests> {
  const manifests: Manifests = { entries: [], problems: [], skipped: [] };
  for await (const source of readSources(paths, stdin)) addSource(manifests, source);
  return manifests;
}

function addSource({ entries, problems, skipped }: Manifests, { file, text, inFolder }: Source): void {
  if (inFolder && !/\bkind["']?\s*:/.test(text)) {
    skipped.push({ file, line: 1, message: "it holds no Kubernetes object." });
    return;
  }

  /** The items of a list that the API server returns have no kind of their own. */
  function add(document: ParsedDocument, value: unknown, at: Path, inherited: JsonObject = {}): void {
    const lineOf = (path: Path): number => document.lineOf([...at, ...path]);
    const textOf = (path: Path): string | undefined => document.textOf([...at, ...path]);
    if (value === null) return;
    if (Array.isArray(value) && at.length === 0) return value.forEach((item, index) => add(document, item, [index]));

    const object = isPlainObject(value) ? { ...inherited, ...value } : {};
    const { apiVersion, kind, items } = object;
    if (typeof kind === "string" && kind.endsWith("List") && (Array.isArray(items) || items === null)) {
      const itemType = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
      (items as unknown[] | null)?.forEach((item, index) => add(document, item, [...at, "items", index], itemType));
    } else if (typeof apiVersion === "string" && typeof kind === "string") {
      entries.push({ file, object: { ...object, apiVersion, kind }, lineOf, textOf });
    } else {
      const lacking = ["apiVersion", "kind"].filter((key) => typeof object[key] !== "string");
      const message = `this is not a Kubernetes object: it has no ${lacking.join(" and no ")}.`;
      const isOtherData = inFolder && lacking.length === 2 && !("metadata" in object || "spec" in object);
      (isOtherData ? skipped : problems).push({ file, line: lineOf([]), message });
    }
  }

  for (const parsed of parseYaml(text)) {
    if ("message" in parsed) problems.push({ file, ...parsed });
    else add(parsed, parsed.value, []);
  }
}
