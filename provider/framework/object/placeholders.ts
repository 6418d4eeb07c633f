// Whoever may read an object reads its `metadata` and `spec`, so a secret is kept out of it or refused.
import { formatPath, leafPaths, mapTexts, type Path, toJson, valueAt, withValueAt } from "../../common/json";
import type { Manifest } from "../../clients/kubernetes/objects";
import type { Mode } from "../schema/arguments";
import { type Diagnostic, error } from "../diagnostics";
import { Redactor } from "../redactor";
import { inheritsTrait } from "../schema/fields";
import type { Desired } from "../resource";
import { SECRET_PLACEHOLDER, secretTexts } from "../schema/secrets";

function secretPathsInObject({ secretPaths = [] }: Desired): Path[] {
  return secretPaths.filter(([key]) => key === "metadata" || key === "spec");
}

/** The secret values that direct mode leaves out of the object. */
export function placeholderPaths(resource: Desired): Path[] {
  return secretPathsInObject(resource)
    .flatMap((path) => leafPaths(resource.args, path))
    .filter((leaf) => inheritsTrait(resource.type.schema, leaf, "placeholder"));
}

/** Refuses each secret that the object would hold in plain text. A rendered object is in controller mode. */
export function checkSecretsInObject(resource: Desired, mode: Mode): Diagnostic[] {
  const { args, type } = resource;
  const isKeptOut = (leaf: Path): boolean => mode === "direct" && inheritsTrait(type.schema, leaf, "placeholder");
  const withIndices = (path: Path): Path =>
    path.map((key, depth) => (Array.isArray(valueAt(args, path.slice(0, depth))) ? Number(key) : key));
  return secretPathsInObject(resource)
    .filter((path) => !leafPaths(args, path).every(isKeptOut))
    .map(withIndices)
    .map((path) =>
      error(
        path,
        `${formatPath(path)} is a secret, but the ${type.kind.kind} object has to hold it in plain text, for ` +
          "all who may read that. Take the secret out or, if plain text is meant, wrap it in pulumi.unsecret.",
      ),
    );
}

/** A number or a boolean cannot take a placeholder, and is left out. */
export function withPlaceholders(manifest: Manifest, resource: Desired): Manifest {
  const hide = (hidden: Manifest, path: Path): Manifest => {
    const value = valueAt(hidden, path);
    if (value === undefined) return hidden;
    return withValueAt(hidden, path, typeof value === "string" ? SECRET_PLACEHOLDER : undefined);
  };
  return toJson(placeholderPaths(resource).reduce(hide, manifest));
}

/** A status whose messages have been through `redact`. */
export function redactMessages<T>(status: T, redact: (text: string) => string): T {
  return mapTexts(status, (text, key) => (/message$/i.test(key) ? redact(text) : text));
}

/** A status without what it repeats of the secrets that the object's spec leaves out. */
export function redactForObject<T>(status: T, resource: Desired): T {
  const redactor = new Redactor();
  for (const text of secretTexts(resource.args, placeholderPaths(resource))) redactor.add(text);
  return mapTexts(status, (text) => redactor.redactOutput(text));
}
