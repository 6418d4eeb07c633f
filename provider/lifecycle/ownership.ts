import type { z } from "zod";
import { FleetError } from "../common/errors";
import { listOf, quote } from "../common/text";
import { ownerOf } from "../kubernetes/marks";
import { type LiveObject, type ObjectRef, qualifiedName } from "../kubernetes/objects";
import { isImmutable } from "./changes";
import { specEdits } from "./drift";
import { memberOf } from "./fields";
import { parse } from "./parse";
import type { Resource } from "./resource";
import { parseUrn } from "./urn";

export interface Claimant {
  owner: string;
  /** The URN before an alias or a stack rename. */
  formerOwner?: string;
  /** The UID in the state, which still tells our object when someone has removed its mark. */
  uid?: string;
}

export function isOwnedBy(object: LiveObject, { owner, formerOwner, uid }: Claimant): boolean {
  const mark = ownerOf(object);
  return mark === undefined ? Boolean(uid) && object.metadata.uid === uid : mark === owner || mark === formerOwner;
}

export function describeObject({ definition }: Resource, object: { metadata: ObjectRef }): string {
  return `${definition.kind.kind} ${quote(qualifiedName(object.metadata))}`;
}

/** Throws unless the resource may take an object that is not its own. */
export function assertAdoptable(resource: Resource, object: LiveObject): void {
  const { args, definition } = resource;
  const mark = ownerOf(object);
  if (mark === undefined ? args.adopt || definition.borrowsObject?.(args) : args.adopt === mark) return;

  const exists = `metadata.name is ${quote(args.metadata.name)}, but ${describeObject(resource, object)} already exists`;
  if (mark === undefined) {
    throw new FleetError(`${exists} and has no owner. Set adopt: true to take it over, or choose another name.`);
  }
  const adopt = `set adopt: ${JSON.stringify(mark)} to take it from that owner`;
  throw new FleetError(`${exists} and belongs to ${mark}. ${aliasHint(resource.owner, mark)} ${adopt}.`);
}

function aliasHint(owner: string, mark: string): string {
  const [ours, theirs] = [parseUrn(owner), parseUrn(mark)];
  if (ours.stack !== theirs.stack || ours.project !== theirs.project) return "Choose another name, or";
  const alias = ours.type === theirs.type ? `{ name: ${JSON.stringify(theirs.name)} }` : JSON.stringify(mark);
  return `If you renamed or moved that resource, add the option aliases: [${alias}]. Otherwise choose another name, or`;
}

/** Taking over an object must not change what is immutable in it: what runs behind it would be lost or replaced. */
export function assertSameImmutables(resource: Resource, wanted: unknown, object: LiveObject): void {
  // What the object leaves out has its default.
  const completed = parse(memberOf(resource.definition.schema, "spec") as z.ZodType, object.spec ?? {});
  const spec = completed.problems.length === 0 ? completed.value : object.spec;
  const differences = specEdits(resource, wanted, { ...object, spec })
    .filter((change) => isImmutable(change) && !change.unknown)
    .map(({ path, before, after }) => `${path} is ${quote(after)} here and ${quote(before)} there`);
  if (differences.length === 0) return;
  throw new FleetError(
    `${describeObject(resource, object)} already exists with other immutable values: ${listOf(differences)}. ` +
      "Deploy with the existing values first, and change them afterwards to replace it.",
  );
}
