// Taking over an object that exists. It has to be asked for, and changes nothing that the program does not name.
import type { z } from "zod";
import { FleetError } from "../../common/errors";
import { formatPath, type JsonObject, type Path, valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { CREATION_LABEL, FIELD_MANAGER, KEY_PREFIX, ownerOf } from "../../clients/kubernetes/annotations";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { isImmutable } from "../schema/changes";
import { specEdits } from "./drift";
import { memberOf } from "../schema/fields";
import { describeObject, describeOwner } from "./ownership";
import { parse } from "../schema/parse";
import { placeholderPaths } from "./placeholders";
import { manifestOf, type Resource } from "../resource";
import { overlaps, SECRET_PLACEHOLDER } from "../schema/secrets";
import { throwOnUnknown, ifKnown } from "../unknown";
import { parseUrn } from "../urn";

/** Throws unless the resource may take an object that is not its own. */
export function assertAdoptable(resource: Resource, object: LiveObject): void {
  const args = throwOnUnknown(resource.args);
  const mark = ownerOf(object);
  if (mark === undefined ? args.adopt || resource.definition.borrowsObject?.(args) : args.adopt === mark) return;

  const exists = `metadata.name is ${quote(args.metadata.name)}, but ${describeObject(resource, object)} already exists`;
  if (mark === undefined) {
    throw new FleetError(`${exists} and has no owner. Set adopt: true to take it over, or choose another name.`);
  }
  throw new FleetError(
    `${exists} and belongs to ${describeOwner(resource, object)}. ${aliasHint(resource.owner, mark)} ` +
      `set adopt: ${JSON.stringify(mark)} to take it from that owner.`,
  );
}

function aliasHint(owner: string, mark: string): string {
  const [ours, theirs] = [parseUrn(owner), parseUrn(mark)];
  if (owner === mark) return "Check that this is the backend that you meant. Otherwise choose another name, or";
  if (ours.stack !== theirs.stack || ours.project !== theirs.project) return "Choose another name, or";
  const alias = ours.type === theirs.type ? `{ name: ${JSON.stringify(theirs.name)} }` : JSON.stringify(mark);
  return `If you renamed or moved that resource, add the option aliases: [${alias}]. Otherwise choose another name, or`;
}

/** Taking over an object must not change what is immutable in it: what runs behind it would be lost or replaced. */
export function assertSameImmutables(resource: Resource, object: LiveObject, hint: string): void {
  // What the object leaves out has its default.
  const completed = parse(memberOf(resource.definition.schema, "spec") as z.ZodType, object.spec ?? {});
  const spec = completed.problems.length === 0 ? completed.value : object.spec;
  const isKeptOut = (at: Path): boolean =>
    (valueAt(object, at) ?? SECRET_PLACEHOLDER) === SECRET_PLACEHOLDER &&
    placeholderPaths(resource).some((path) => overlaps(at, path));
  const differences = specEdits(resource, resource.args.spec, { ...object, spec })
    .filter((change) => isImmutable(change) && !change.unknown && !isKeptOut(change.at))
    .map(({ path, before, after }) => `${path} is ${quote(after)} here and ${quote(before)} there`);
  if (differences.length === 0) return;
  throw new FleetError(
    `${describeObject(resource, object)} already exists with other immutable values: ${listOf(differences)}. ${hint}`,
  );
}

/** Throws if adopting would drop a live value, or put a default in its place. `given` is the arguments as written. */
export function assertNothingDropped(resource: Resource, given: JsonObject, object: LiveObject): void {
  const isAbsent = (value: unknown): boolean => (value ?? "") === "";
  const inSpec = specEdits(resource, resource.args.spec, object)
    .filter(({ at, before, unknown }) => !unknown && !isAbsent(before) && isAbsent(valueAt(given, at)))
    .map(({ at }) => at);
  const dropped = [...inSpec, ...(ifKnown(() => findDroppedMetadata(resource, object)) ?? [])];
  if (dropped.length === 0) return;
  const values = dropped.map((at) => `${formatPath(at)} is ${quote(valueAt(object, at))}`);
  throw new FleetError(
    `Adopting ${describeObject(resource, object)} would drop values that the program does not name: ` +
      `${listOf(values, "and", 30)}. Declare them, adopt it as it is, and edit it afterwards.`,
  );
}

/** Every owner applies as the same field manager, so an apply removes the labels and annotations of the one before. */
function findDroppedMetadata(resource: Resource, object: LiveObject): Path[] {
  const applied = object.metadata.managedFields?.find(
    ({ manager, operation, subresource }) => manager === FIELD_MANAGER && operation === "Apply" && !subresource,
  );
  const { metadata } = manifestOf({ ...resource, args: throwOnUnknown(resource.args) }, { mode: "direct", memory: {} });
  // An object that is not the resource's CR carries what was allocated in annotations, which the hooks keep.
  const sections = resource.definition.hasOwnSpec ? (["labels"] as const) : (["labels", "annotations"] as const);
  return sections.flatMap((section) =>
    Object.keys(object.metadata[section] ?? {})
      .filter((key) => valueAt(applied?.fieldsV1, ["f:metadata", `f:${section}`, `f:${key}`]) !== undefined)
      .filter((key) => !key.startsWith(KEY_PREFIX) && key !== CREATION_LABEL && metadata[section]?.[key] === undefined)
      .map((key) => ["metadata", section, key]),
  );
}

/** Throws unless the resource may take an object in a cluster that is not its own, and loses nothing by it. */
export function assertClaimable(resource: Resource, given: JsonObject, object: LiveObject): void {
  assertAdoptable(resource, object);
  assertSameImmutables(
    resource,
    object,
    "Deploy with the existing values first, and change them afterwards to replace it.",
  );
  assertNothingDropped(resource, given, object);
}
