// Taking over an object that exists. It has to be asked for, and changes nothing that the program does not name.
import type { z } from "zod";
import { FIELD_MANAGER, KEY_PREFIX, ownerOf } from "../../clients/kubernetes/annotations";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { formatPath, type JsonObject, type Path, valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error } from "../diagnostics";
import { type Desired, manifestOf } from "../resource";
import { emitsCustomResource } from "../resource-type";
import { isImmutable } from "../schema/changes";
import { memberOf } from "../schema/fields";
import { parse } from "../schema/parse";
import { overlaps, SECRET_PLACEHOLDER } from "../schema/secrets";
import { ifKnown, throwOnUnknown, UNKNOWN } from "../unknown";
import { namesOwner, stackNameOf, suggestAlias } from "../urn";
import { findSpecEdits } from "./drift";
import { describeObject, describeOwner, describeTakenName } from "./ownership";
import { placeholderPaths } from "./placeholders";

/** Why the resource may not take an object that is not its own, or would lose something by it. */
export function checkAdoption(
  resource: Desired,
  given: JsonObject,
  object: LiveObject,
  borrowed: boolean,
): Diagnostic[] {
  const forbidden = checkMayAdopt(resource, object, borrowed);
  if (forbidden.length > 0) return forbidden;
  return [...checkSameImmutables(resource, object), ...checkNothingDropped(resource, given, object)];
}

/** `borrowed` stands for `adopt: true`. */
export function checkMayAdopt(resource: Desired, object: LiveObject, borrowed: boolean): Diagnostic[] {
  const { adopt } = resource.args;
  const owner = ownerOf(object);
  if (adopt === UNKNOWN || (owner === undefined ? adopt || borrowed : namesOwner(adopt, owner))) return [];

  const exists = describeTakenName(resource, object);
  const message =
    owner === undefined
      ? `${exists} and has no owner. Set adopt: true to take it over, or choose another name.`
      : `${exists} and belongs to ${describeOwner(resource, object)}. ${suggestAlternative(resource.urn, owner)} ` +
        `set adopt: ${JSON.stringify(owner)} to take it from that owner.${suggestStack(resource.urn, owner)}`;
  return [error(["metadata", "name"], message)];
}

function suggestStack(urn: string, owner: string): string {
  const stack = stackNameOf(owner);
  return stack === stackNameOf(urn) ? "" : ` adopt: ${JSON.stringify(stack)} takes it from any resource of that stack.`;
}

function suggestAlternative(urn: string, owner: string): string {
  const advice = urn === owner ? "Check that this is the backend that you meant." : suggestAlias(urn, owner);
  return advice ? `${advice} Otherwise choose another name, or` : "Choose another name, or";
}

/** Taking over an object must not change what is immutable in it: what runs behind it would be lost or replaced. */
export function checkSameImmutables(
  resource: Desired,
  object: LiveObject,
  hint = "Deploy with the existing values first, and change them afterwards to replace it.",
): Diagnostic[] {
  // What the object leaves out has its default.
  const completed = parse(memberOf(resource.type.schema, "spec") as z.ZodType, object.spec ?? {});
  const spec = completed.problems.length === 0 ? completed.value : object.spec;
  const isKeptOut = (path: Path): boolean =>
    (valueAt(object, path) ?? SECRET_PLACEHOLDER) === SECRET_PLACEHOLDER &&
    placeholderPaths(resource).some((hidden) => overlaps(path, hidden));
  const differences = findSpecEdits(resource, resource.args.spec, { ...object, spec })
    .filter((change) => isImmutable(change) && !change.unknown && !isKeptOut(change.path))
    .map(({ path, before, after }) => `${formatPath(path)} is ${quote(after)} here and ${quote(before)} there`);
  if (differences.length === 0) return [];
  return [
    error(
      ["spec"],
      `${describeTakenName(resource, object)} with other immutable values: ${listOf(differences)}. ${hint}`,
    ),
  ];
}

/** Refuses an adoption that would drop a live value, or put a default in its place. `given` is the arguments as written. */
function checkNothingDropped(resource: Desired, given: JsonObject, object: LiveObject): Diagnostic[] {
  const isAbsent = (value: unknown): boolean => (value ?? "") === "";
  const inSpec = findSpecEdits(resource, resource.args.spec, object)
    .filter(({ path, before, unknown }) => !unknown && !isAbsent(before) && isAbsent(valueAt(given, path)))
    .map(({ path }) => path);
  const dropped = [...inSpec, ...(ifKnown(() => findDroppedMetadata(resource, object)) ?? [])];
  if (dropped.length === 0) return [];
  const values = dropped.map((path) => `${formatPath(path)} is ${quote(valueAt(object, path))}`);
  return [
    error(
      dropped[0] ?? [],
      `Adopting ${describeObject(resource, object)} would drop values that the program does not name: ` +
        `${listOf(values, "and", 30)}. Declare them, adopt it as it is, and edit it afterwards.`,
    ),
  ];
}

/** Every owner applies as the same field manager, so an apply removes the labels and annotations of the one before. */
function findDroppedMetadata(resource: Desired, object: LiveObject): Path[] {
  const applied = object.metadata.managedFields?.find(
    ({ manager, operation, subresource }) => manager === FIELD_MANAGER && operation === "Apply" && !subresource,
  );
  const { metadata } = manifestOf(
    { ...resource, args: throwOnUnknown(resource.args) },
    { mode: "direct", privateState: {} },
  );
  // An object that is not the resource's CR carries what was allocated in annotations, which the hooks keep.
  const sections = !emitsCustomResource(resource.type) ? (["labels"] as const) : (["labels", "annotations"] as const);
  return sections.flatMap((section) =>
    Object.keys(object.metadata[section] ?? {})
      .filter((key) => valueAt(applied?.fieldsV1, ["f:metadata", `f:${section}`, `f:${key}`]) !== undefined)
      .filter(
        (key) =>
          !key.startsWith(KEY_PREFIX) &&
          !resource.type.generatedLabels?.includes(key) &&
          metadata[section]?.[key] === undefined,
      )
      .map((key) => ["metadata", section, key]),
  );
}
