// What a resource class gives to `compute-fleet convert`, which turns Kubernetes objects into a program.
import { type Kind, type Metadata, type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import { type JsonObject, type Path, valueAt } from "../../common/json";
import type { Diagnostic } from "../diagnostics";
import type { Args } from "../resource";
import type { AnyResourceType } from "../resource-type";

export type KubernetesObject = JsonObject & { apiVersion: string; kind: string };

/** An object from a file or from the cluster. One from a file may hold anything. */
export interface SourceObject {
  object: KubernetesObject;
  /** Where a field is, for a message: `file:line`, or the live object's name. */
  placeOf: (path: Path) => string;
  /** A scalar as it was written, such as `2.10`. */
  textOf: (path: Path) => string | undefined;
}

/** One resource of the program to be printed. */
export interface Draft {
  type: AnyResourceType;
  source: SourceObject;
  args: JsonObject & { metadata: Metadata; spec?: JsonObject };
  /** An argument that names another object, which becomes a dependency if that is converted too. */
  reference?: { path: Path; className: string; name: string };
  /** The arguments whose value the object keeps secret, each with the config key that the program reads instead. */
  secrets?: { path: Path; key: string }[];
  /** Deleting it would lose data or hardware, so a program that adopts it sets the option `protect`. */
  protect?: boolean;
}

export type ConversionSeverity = "error" | "warning" | "skipped";

/** Tells the user something about the field at `path` of the object. */
export type Report = (severity: ConversionSeverity, path: Path, message: string) => void;

/** Works something out from all objects that were read, converted or not, such as an index of them. */
export type ObjectSummary<Value> = (objectsOf: (kind: string) => KubernetesObject[]) => Value;

export interface ConversionContext {
  /** Each summary is worked out once for all objects, so that no converter searches them. */
  summarize: <Value>(summary: ObjectSummary<Value>) => Value;
  /** Whether the cluster's CRD of the kind is this package's. Unknown for files. */
  hasOwnCrd?: boolean;
  /** `--namespaces`: those that have no UID block become tenants too. */
  namespaces?: boolean;
  report: Report;
}

/** The objects of a kind by `namespace/name`, or by name alone if they are in none. */
export function indexByName(kind: string): ObjectSummary<Map<string, KubernetesObject>> {
  return (objectsOf) => new Map(objectsOf(kind).map((object) => [qualifiedName(refOfObject(object)), object]));
}

/** A file may have a number, or anything else, for a name. */
export function refOfObject(object: JsonObject): ObjectRef {
  const [name = "", namespace] = ["name", "namespace"].map((key) => {
    const value = valueAt(object, ["metadata", key]);
    return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
  });
  return { name, namespace };
}

/** What a class needs beyond a copy of `metadata` and `spec`, so that the program means what the object meant. */
export interface Converter {
  className: string;
  /** The other kinds that `complete` looks at. `--from-cluster` lists them too. */
  relatedKinds?: Kind[];
  /** Edits the draft, or returns why the object is skipped. */
  complete(draft: Draft, context: ConversionContext): string | void;
  /** Whether the object holds this text in place of a secret, beyond the placeholder that all classes use. */
  isPlaceholder?(text: string): boolean;
  /** Checks all resources of the class against each other. `name` is the `metadata.name` of the one concerned. */
  checkTogether?(resources: Args[]): (Diagnostic & { name: string })[];
}

/** Records that the argument at `path`, if it is set, names an object of `className`. */
export function addReference(draft: Draft, className: string, path: Path): void {
  const name = valueAt(draft.args, path);
  if (typeof name === "string") draft.reference = { path, className, name };
}

/** A label or an annotation of the source object, also one that YAML read as a number or a boolean. */
export function metadataText({ source }: Draft, section: "labels" | "annotations", key: string): string | undefined {
  const path = ["metadata", section, key];
  const value = valueAt(source.object, path) ?? undefined;
  return value === undefined || typeof value === "string" ? value : (source.textOf(path) ?? JSON.stringify(value));
}

export function omitKeys<T>(record: Record<string, T> | undefined, omit: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => !omit(key)));
}
