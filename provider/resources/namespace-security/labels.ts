// Labels of other managers that this resource overwrites, and their way back.
import { z } from "zod";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import { jsonAnnotation } from "../../clients/kubernetes/json-annotation";
import type { LiveObject, Metadata } from "../../clients/kubernetes/objects";
import { valueAt } from "../../common/json";
import { ENFORCE_LABEL, OVERWRITTEN_ANNOTATION, RULE_ANNOTATIONS, RULE_LABELS } from "./manifest";

export type Labels = Record<string, string>;

/** The namespace's own record of them, which outlasts a kill and a change of owner. */
export const overwrittenLabelsAnnotation = jsonAnnotation(
  OVERWRITTEN_ANNOTATION,
  z.record(z.string(), z.string()),
  () => `Restore it or remove it, with kubectl's --field-manager=${FIELD_MANAGER}.`,
);

/** Who manages a label: this package's apply, another manager, or both when they agree on its value. */
function managersOf({ metadata }: LiveObject, key: string): { us: boolean; others: boolean } {
  const managers = (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, ["f:metadata", "f:labels", `f:${key}`]) !== undefined)
    .map(({ manager, operation }) => manager === FIELD_MANAGER && operation === "Apply");
  return { us: managers.includes(true), others: managers.length === 0 || managers.includes(false) };
}

/**
 * Pure: the values to put back later, once `wanted` is applied. `earlier` has the keys that the resource set before,
 * so that an edit of one of its own labels is reverted and not recorded.
 */
export function findOverwrittenLabels(namespace: LiveObject, wanted: Labels, earlier: string[]): Labels {
  const theirs = Object.entries(namespace.metadata.labels ?? {}).filter(([key, value]) => {
    if (!Object.hasOwn(wanted, key) || wanted[key] === value || key === ENFORCE_LABEL) return false;
    const { us, others } = managersOf(namespace, key);
    return others && (us || !earlier.includes(key));
  });
  return Object.fromEntries(theirs);
}

/** A merge patch of labels or annotations. */
export function planRemoval(keys: string[]): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}

/** The keys that the policies would honour although `wanted` lacks them. An apply leaves what another manager wrote. */
export function findForeignRules(live: Metadata, wanted: Metadata): { labels: string[]; annotations: string[] } {
  const among = (section: "labels" | "annotations", keys: string[]): string[] =>
    keys.filter((key) => live[section]?.[key] !== undefined && wanted[section]?.[key] === undefined);
  return { labels: among("labels", RULE_LABELS), annotations: among("annotations", RULE_ANNOTATIONS) };
}

/** Pure: a merge patch of the labels that removes `ours` and puts back `overwritten`, but for those that others hold. */
export function planLabelRestore(
  namespace: LiveObject,
  overwritten: Labels,
  ours: string[] = [],
): Record<string, string | null> {
  const live = namespace.metadata.labels ?? {};
  const wanted = { ...planRemoval(ours), ...overwritten };
  return Object.fromEntries(
    Object.entries(wanted).filter(
      ([key, value]) =>
        (live[key] ?? null) !== value && (live[key] === undefined || !managersOf(namespace, key).others),
    ),
  );
}
