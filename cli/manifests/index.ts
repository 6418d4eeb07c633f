import type { Readable } from "node:stream";
import { isPlainObject, type JsonObject, type Path } from "../../provider/common/json";
import type { SourceObject } from "../../provider/framework/commands/convert";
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
  const skip = (file: string): void => {
    manifests.skipped.push({
      file,
      line: 1,
      message: "its name does not end in .yaml, .yml or .json. Name it to have it read.",
    });
  };
  for await (const source of readSources(paths, skip, stdin)) addSource(manifests, source);
  return manifests;
}

export function toSourceObject({ object, file, lineOf, textOf }: ManifestEntry): SourceObject {
  return { object, textOf, placeOf: (path) => `${file}:${lineOf(path)}` };
}

/** The group `project.openshift.io` shows each Namespace as a Project. OpenShift 3 had that kind in the core group. */
function withStoredKind(object: ManifestEntry["object"]): ManifestEntry["object"] {
  const isProject = object.kind === "Project" && /^(project\.openshift\.io\/)?v1$/.test(object.apiVersion);
  return isProject ? { ...object, apiVersion: "v1", kind: "Namespace" } : object;
}

/** Why the objects in a container cannot be read. It would otherwise be skipped as just another kind. */
function findContainerProblem({ apiVersion, kind, items, objects }: JsonObject): string | undefined {
  if (kind === "Template" && /^(template\.openshift\.io\/)?v1$/.test(String(apiVersion)) && objects) {
    return "this is a template, not a manifest. Render it first, as in `oc process --local -f FILE`, and pass the result.";
  }
  if (kind === "List") return "this List has no list under `items`. Put its objects there, each after a dash.";
  return Array.isArray(items) && apiVersion === "v1"
    ? 'this has `items`, but its kind is not "List". Correct it.'
    : undefined;
}

function addSource({ entries, problems, skipped }: Manifests, { file, text, inFolder }: Source): void {
  // Chart.yaml has an apiVersion too, but none with a group.
  if (inFolder && !/\bkind["']?\s*:|\bapiVersion["']?\s*:\s*["']?[\w.-]+\//.test(text)) {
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
    const containerProblem = findContainerProblem(object);
    if (typeof kind === "string" && kind.endsWith("List") && (Array.isArray(items) || items === null)) {
      const itemType = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
      (items as unknown[] | null)?.forEach((item, index) => add(document, item, [...at, "items", index], itemType));
    } else if (containerProblem) {
      problems.push({ file, line: lineOf([]), message: containerProblem });
    } else if (typeof apiVersion === "string" && typeof kind === "string") {
      entries.push({ file, object: withStoredKind({ ...object, apiVersion, kind }), lineOf, textOf });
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
