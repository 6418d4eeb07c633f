import type { LiveObject, Manifest } from "../../clients/kubernetes/objects";
import { formatPath, isPlainObject, valueAt, withValueAt } from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, error } from "../diagnostics";
import type { Desired, Edit } from "../resource";
import { emitsCustomResource } from "../resource-type";
import { type Change, findChanges } from "../schema/changes";
import { inheritsTrait, memberOf } from "../schema/fields";

export const RESTORED = "A backup is older than the state, so after its cluster's restore it is deployed again.";

/** How an object's spec (`before`) differs from the one wanted (`after`), leaving out what controllers fill in. */
export function findSpecEdits({ type }: Desired, wanted: unknown, object: LiveObject): Change[] {
  const schema = memberOf(type.schema, "spec");
  if (!schema || !emitsCustomResource(type)) return [];
  const live = withoutNulls(object.spec);
  return findChanges(schema, live, wanted, ["spec"]).filter(
    ({ path, after }) => after !== undefined || !inheritsTrait(type.schema, path, "filledIn"),
  );
}

function withoutNulls(value: unknown): unknown {
  if (!isPlainObject(value)) return value;
  const entries = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutNulls(member)]));
}

/** What has been edited in an object since `manifest` was applied. Labels and annotations that others add are theirs. */
export function findEdits(resource: Desired, manifest: Manifest, object: LiveObject): Edit[] {
  const metadata = (["labels", "annotations"] as const).flatMap((section) =>
    Object.entries(manifest.metadata[section] ?? {})
      .filter(([key, value]) => object.metadata[section]?.[key] !== value)
      .map(([key]) => ({ path: ["metadata", section, key], live: object.metadata[section]?.[key] })),
  );
  return [
    ...metadata,
    ...findSpecEdits(resource, manifest.spec, object).map(({ path, before }) => ({ path, live: before })),
  ];
}

/**
 * A merge patch that removes the spec fields that someone else added, which an apply leaves alone because they are
 * not ours. `undefined` if there are none.
 */
export function patchForAdditions(resource: Desired, manifest: Manifest, object: LiveObject): object | undefined {
  let patch: object | undefined;
  for (const { path } of findSpecEdits(resource, manifest.spec, object)) {
    // A merge patch takes a list whole, and removing a field's last member must remove the field.
    const list = path.findIndex((key) => typeof key === "number");
    const absent = path.findIndex((_, depth) => valueAt(manifest, path.slice(0, depth + 1)) === undefined);
    const whole = path.slice(0, Math.min(list < 0 ? path.length : list, absent < 0 ? path.length : absent + 1));
    patch = withValueAt(patch ?? {}, whole, valueAt(manifest, whole) ?? null);
  }
  return patch;
}

/** Refuses each value that the server has changed. It may add fields, and drop a zero as Go programs do. */
export function checkStoredAsSent(resource: Desired, manifest: Manifest, object: LiveObject): Diagnostic[] {
  return findEdits(resource, manifest, object)
    .map(({ path, live }) => ({ path, live, sent: valueAt(manifest, path) }))
    .filter(({ live, sent }) => (live === undefined ? Boolean(sent) : sent !== undefined))
    .map(({ path, live, sent }) =>
      error(
        path,
        `The cluster stored ${formatPath(path)} as ${quote(live)} and not ${quote(sent)}, so a mutating webhook or policy ` +
          `has changed it. Exempt this ${resource.type.kind.kind} from that, or declare the value that it sets.`,
      ),
    );
}
