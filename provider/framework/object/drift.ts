import { FleetError } from "../../common/errors";
import { formatPath, isPlainObject, valueAt, withValueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import type { LiveObject, Manifest } from "../../clients/kubernetes/objects";
import { findChanges, type LocatedChange } from "../schema/changes";
import { inheritsTrait, memberOf } from "../schema/fields";
import type { Edit, Resource } from "../resource";

/** How an object's spec (`before`) differs from the one wanted (`after`), leaving out what controllers fill in. */
export function specEdits({ definition }: Resource, wanted: unknown, object: LiveObject): LocatedChange[] {
  const schema = memberOf(definition.schema, "spec");
  if (!schema || definition.hasOwnSpec) return [];
  const live = withoutNulls(object.spec);
  return findChanges(schema, live, wanted, ["spec"]).filter(
    ({ at, after }) => after !== undefined || !inheritsTrait(definition.schema, at, "filledIn"),
  );
}

function withoutNulls(value: unknown): unknown {
  if (!isPlainObject(value)) return value;
  const entries = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutNulls(member)]));
}

/** What has been edited in an object since `manifest` was applied. Labels and annotations that others add are theirs. */
export function findEdits(resource: Resource, manifest: Manifest, object: LiveObject): Edit[] {
  const metadata = (["labels", "annotations"] as const).flatMap((section) =>
    Object.entries(manifest.metadata[section] ?? {})
      .filter(([key, value]) => object.metadata[section]?.[key] !== value)
      .map(([key]) => ({ at: ["metadata", section, key], live: object.metadata[section]?.[key] })),
  );
  return [...metadata, ...specEdits(resource, manifest.spec, object).map(({ at, before }) => ({ at, live: before }))];
}

/**
 * A merge patch that removes the spec fields that someone else added, which an apply leaves alone because they are
 * not ours. `undefined` if there are none.
 */
export function patchForAdditions(resource: Resource, manifest: Manifest, object: LiveObject): object | undefined {
  let patch: object | undefined;
  for (const { at } of specEdits(resource, manifest.spec, object)) {
    // A merge patch takes a list whole, and removing a field's last member must remove the field.
    const list = at.findIndex((key) => typeof key === "number");
    const absent = at.findIndex((_, depth) => valueAt(manifest, at.slice(0, depth + 1)) === undefined);
    const path = at.slice(0, Math.min(list < 0 ? at.length : list, absent < 0 ? at.length : absent + 1));
    patch = withValueAt(patch ?? {}, path, valueAt(manifest, path) ?? null);
  }
  return patch;
}

/** Throws if the server has changed a value that was sent. It may add fields, and drop a zero as Go programs do. */
export function assertStoredAsSent(resource: Resource, manifest: Manifest, object: LiveObject): void {
  const changed = findEdits(resource, manifest, object)
    .map(({ at, live }) => ({ at, live, sent: valueAt(manifest, at) }))
    .filter(({ live, sent }) => (live === undefined ? Boolean(sent) : sent !== undefined))
    .map(({ at, live, sent }) => `${formatPath(at)} as ${quote(live)} and not ${quote(sent)}`);
  if (changed.length === 0) return;
  throw new FleetError(
    `The cluster stored ${listOf(changed)}, so a mutating webhook or policy has changed it. Exempt this ` +
      `${resource.definition.kind.kind} from that, or declare the value that it sets.`,
  );
}
