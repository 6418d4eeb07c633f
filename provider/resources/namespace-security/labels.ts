// Labels of other managers that this resource overwrites, and their way back.
import { isPlainObject, valueAt } from "../../common/json";
import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import { type LiveObject, NAMESPACE } from "../../clients/kubernetes/objects";
import { ENFORCE_LABEL, OVERWRITTEN_ANNOTATION } from "./manifest";

export type Labels = Record<string, string>;

/** Who holds a label: this package's apply, another manager, or both when they agree on its value. */
function holdersOf({ metadata }: LiveObject, key: string): { us: boolean; others: boolean } {
  const holders = (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, ["f:metadata", "f:labels", `f:${key}`]) !== undefined)
    .map(({ manager, operation }) => manager === FIELD_MANAGER && operation === "Apply");
  return { us: holders.includes(true), others: holders.length === 0 || holders.includes(false) };
}

/** The copy on the namespace, which outlasts a kill and a change of owner. */
function readOverwritten({ metadata }: LiveObject): Labels {
  try {
    const value: unknown = JSON.parse(metadata.annotations?.[OVERWRITTEN_ANNOTATION] ?? "{}");
    const entries = Object.entries(isPlainObject(value) ? value : {});
    return Object.fromEntries(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
  } catch {
    return {};
  }
}

/**
 * Pure: the values to put back later, once `wanted` is applied. `earlier` has the keys that the resource set before,
 * so that an edit of one of its own labels is mended and not remembered.
 */
export function findOverwritten(namespace: LiveObject, wanted: Labels, earlier: string[], remembered?: Labels): Labels {
  const theirs = Object.entries(namespace.metadata.labels ?? {}).filter(([key, value]) => {
    if (!Object.hasOwn(wanted, key) || wanted[key] === value || key === ENFORCE_LABEL) return false;
    const { us, others } = holdersOf(namespace, key);
    return others && (us || !earlier.includes(key));
  });
  return { ...(remembered ?? readOverwritten(namespace)), ...Object.fromEntries(theirs) };
}

/** Pure: a merge patch of the labels that removes `ours` and puts back `overwritten`, but for those that others hold. */
export function planLabelRestore(
  namespace: LiveObject,
  overwritten: Labels,
  ours: string[] = [],
): Record<string, string | null> {
  const live = namespace.metadata.labels ?? {};
  const wanted = { ...Object.fromEntries(ours.map((key) => [key, null])), ...overwritten };
  return Object.fromEntries(
    Object.entries(wanted).filter(
      ([key, value]) => (live[key] ?? null) !== value && (live[key] === undefined || !holdersOf(namespace, key).others),
    ),
  );
}

/**
 * Puts labels back, and says whether it wrote. Call it before the apply that drops them, so that the namespace is never
 * without its level, and after it too: a label that had its old value already is still ours, and goes with that apply.
 */
export async function restoreLabels(kube: Kube, namespace: LiveObject | undefined, labels: Labels): Promise<boolean> {
  const patch = namespace ? planLabelRestore(namespace, labels) : {};
  if (!namespace || Object.keys(patch).length === 0) return false;
  const metadata = { uid: namespace.metadata.uid, labels: patch };
  await kube.patch(NAMESPACE, namespace.metadata, { metadata }).catch(ignoring(404));
  return true;
}
