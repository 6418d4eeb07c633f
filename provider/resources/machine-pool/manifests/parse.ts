// The objects in `controlPlane.manifests`. No message quotes a value, which may be a Secret's.
import { type Manifest, qualifiedName } from "../../../clients/kubernetes/objects";
import { formatPath, isPlainObject, type JsonObject, type Path, valueAt } from "../../../common/json";
import { parseYaml } from "../../../common/parse-yaml";
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { ManifestRef, PoolArgs } from "../schema";

export const MANIFESTS = ["controlPlane", "manifests"];
/** The annotation that says what dropping an object does, as `onDelete` does for a resource. */
export const ON_DELETE = "compute-fleet/on-delete";

export type DeclaredObject = Manifest & { apiVersion: string; kind: string };

export interface ParsedManifests {
  /** In the order in which they are applied. */
  objects: DeclaredObject[];
  diagnostics: Diagnostic[];
}

/** Their list still fits a ConfigMap. */
const MAX_OBJECTS = 2000;
const MAX_PROBLEMS = 10;
const API_VERSION = /^([a-z\d][a-z\d.-]*\/)?v\d[a-z\d]*$/;
const BASE64 = /^[A-Za-z\d+/\r\n]*={0,2}\s*$/;
/** What a file saved from `kubectl get` has, and an apply must not. */
const SERVER_FIELDS = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

export const groupOf = ({ apiVersion }: { apiVersion: string }): string => apiVersion.replace(/\/?[^/]*$/, "");

export function refOf({ apiVersion, kind, metadata: { name, namespace } }: DeclaredObject): ManifestRef {
  return { apiVersion, kind, name, namespace };
}

/** The same in every version of a kind, and whether or not `default` is written out. */
export function keyOf(ref: ManifestRef): string {
  return [groupOf(ref), ref.kind, ref.namespace ?? "default", ref.name].join("/");
}

export const describeRef = (ref: ManifestRef): string => `${ref.kind} ${quote(qualifiedName(ref))}`;
export const isSecret = (ref: ManifestRef): boolean => ref.kind === "Secret" && ref.apiVersion === "v1";
export const isNamespace = (ref: ManifestRef): boolean => ref.kind === "Namespace" && ref.apiVersion === "v1";
export const isCrd = (ref: ManifestRef): boolean => ref.kind === "CustomResourceDefinition";

/**
 * What others live in comes first. Custom objects follow the operator that may bring their CRD. What sends requests to a
 * pod comes last, since that pod may not run before there are workers.
 */
export function rankOf(ref: ManifestRef): number {
  if (isNamespace(ref) || isCrd(ref)) return 0;
  if (/^(APIService|(Mutating|Validating)WebhookConfiguration)$/.test(ref.kind)) return 3;
  return /^[^.]*$|\.k8s\.io$/.test(groupOf(ref)) ? 1 : 2;
}

function findProblem(value: unknown): [Path, string] | undefined {
  if (!isPlainObject(value))
    return [[], 'this is no Kubernetes object. Give YAML, and not a path or URL: fs.readFileSync(path, "utf8").'];
  if (typeof value.apiVersion !== "string" || !API_VERSION.test(value.apiVersion))
    return [["apiVersion"], 'apiVersion is missing or malformed. Write it like "apps/v1".'];
  if (typeof value.kind !== "string" || !/^[A-Za-z][\w-]*$/.test(value.kind))
    return [["kind"], 'kind is missing or malformed. Write it like "DaemonSet".'];
  if (groupOf({ apiVersion: value.apiVersion }) === "kustomize.config.k8s.io")
    return [["kind"], 'this is for Kustomize. Give what "kubectl kustomize" prints.'];
  const [name, namespace] = ["name", "namespace"].map((key) => valueAt(value, ["metadata", key]));
  if (typeof name !== "string" || !/^(?!\.\.?$)[^/%\s]{1,253}$/.test(name))
    return [["metadata", "name"], "metadata.name is missing or no name. Set it, in quotes if it is a number."];
  if (namespace && (typeof namespace !== "string" || !/^[a-z\d][a-z\d-]{0,62}$/.test(namespace)))
    return [["metadata", "namespace"], "metadata.namespace is no namespace's name. Use lower case, digits and dashes."];
  const onDelete = valueAt(value, ["metadata", "annotations", ON_DELETE]);
  if (onDelete !== undefined && onDelete !== "delete" && onDelete !== "release")
    return [["metadata", "annotations", ON_DELETE], `the annotation ${ON_DELETE} must be "delete" or "release".`];

  const sections = [
    ["metadata", "labels"],
    ["metadata", "annotations"],
  ];
  if (value.apiVersion === "v1" && /^(Secret|ConfigMap)$/.test(value.kind)) sections.push(["data"], ["stringData"]);
  for (const section of sections) {
    const map = valueAt(value, section) ?? {};
    if (!isPlainObject(map)) return [section, `${formatPath(section)} must be a map of texts.`];
    for (const [key, text] of Object.entries(map)) {
      const path = [...section, key];
      if (text !== null && typeof text !== "string")
        return [path, `${formatPath(path)} must be text. Put it in quotes.`];
      if (value.kind === "Secret" && section[0] === "data" && !BASE64.test(text ?? ""))
        return [path, `${formatPath(path)} is not base64. Encode it, or move it to stringData.`];
    }
  }
  return undefined;
}

/** A server-side apply never removes a key that it was given in `stringData`, so those go into `data`. */
function toDeclared({ status: _, ...value }: JsonObject): DeclaredObject {
  const given = Object.entries(value.metadata as JsonObject);
  const metadata = Object.fromEntries(given.filter(([key, member]) => member && !SERVER_FIELDS.includes(key)));
  const object = { ...value, metadata } as unknown as DeclaredObject;
  if (!isSecret(refOf(object)) || !object.stringData) return object;
  const { stringData, ...secret } = object;
  const encoded = Object.entries(stringData as Record<string, string | null>).map(
    ([key, text]) => [key, Buffer.from(text ?? "").toString("base64")] as const,
  );
  return { ...secret, data: { ...(object.data as JsonObject), ...Object.fromEntries(encoded) } };
}

/** The items of a typed list, as the API server prints one, have no kind of their own. */
function flatten(value: unknown, path: Path = []): [Path, unknown][] {
  if (Array.isArray(value)) return value.flatMap((item, index) => flatten(item, [...path, index]));
  const [, kind] = /^(.*)List$/.exec(String(valueAt(value, ["kind"]))) ?? [];
  if (!isPlainObject(value) || kind === undefined || !("items" in value)) return [[path, value]];
  const inherited = kind ? { apiVersion: value.apiVersion, kind } : {};
  return [value.items ?? []]
    .flat()
    .flatMap((item, index) =>
      flatten(isPlainObject(item) ? { ...inherited, ...item } : item, [...path, "items", index]),
    );
}

function parse(given: string | string[]): ParsedManifests {
  const objects: DeclaredObject[] = [];
  const diagnostics: Diagnostic[] = [];
  const places = new Map<string, string>();
  for (const [index, text] of [given].flat().entries()) {
    const path = Array.isArray(given) ? [...MANIFESTS, index] : MANIFESTS;
    const placeOf = (line: number): string => `${formatPath(path)}, line ${line}`;
    const refuse = (line: number, message: string): void =>
      void diagnostics.push(error(path, `${placeOf(line)}: ${message}`));
    const documents = parseYaml(text);
    // A download that failed must not read as the wish to delete everything.
    if (documents.length === 0) diagnostics.push(error(path, `${formatPath(path)} is empty. Give YAML, or remove it.`));
    for (const document of documents) {
      if ("message" in document) {
        refuse(document.line, document.message);
        continue;
      }
      for (const [at, value] of flatten(document.value)) {
        const problem = findProblem(value);
        if (problem) {
          refuse(document.lineOf([...at, ...problem[0]]), problem[1]);
          continue;
        }
        const object = toDeclared(value as JsonObject);
        const [ref, line] = [refOf(object), document.lineOf(at)];
        const earlier = places.get(keyOf(ref));
        if (earlier) refuse(line, `${describeRef(ref)} is at ${earlier} too. Keep one.`);
        else objects.push(object);
        places.set(keyOf(ref), placeOf(line));
      }
    }
  }
  if (objects.length > MAX_OBJECTS) {
    const message = `controlPlane.manifests has ${objects.length} objects, above the limit of ${MAX_OBJECTS}. Deploy the rest with a kubernetes.Provider.`;
    diagnostics.unshift(error(MANIFESTS, message));
  }
  objects.sort((a, b) => rankOf(refOf(a)) - rankOf(refOf(b)));
  return { objects, diagnostics: diagnostics.slice(0, MAX_PROBLEMS) };
}

/** A plan is made several times, and a megabyte of YAML takes a second to read. */
const parsed = new Map<string, ParsedManifests>();

export function parseManifests({ controlPlane }: PoolArgs): ParsedManifests {
  const given = controlPlane?.manifests ?? [];
  const key = JSON.stringify(given);
  const result = parsed.get(key) ?? parse(given);
  parsed.set(key, result);
  return result;
}
