// Compares objects, and this package's own CRDs, with the schema of the CRD that a cluster has.
import type { Kind, Manifest } from "../../clients/kubernetes/objects";
import { isPlainObject, type JsonObject, type Path, sameJson, valueAt, withValueAt } from "../../common/json";
import { type CrdSource, generateCrd, isOurCrd, type LiveCrd } from "./crd";

interface OpenApi {
  properties?: Record<string, OpenApi>;
  items?: OpenApi;
  additionalProperties?: OpenApi | boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
}

function schemaPathOf({ spec }: Pick<LiveCrd, "spec">, { apiVersion }: Kind): Path {
  const index = spec?.versions.findIndex(({ name }) => apiVersion.endsWith(`/${name}`)) ?? -1;
  return ["spec", "versions", index, "schema", "openAPIV3Schema"];
}

/** The fields of a manifest's spec that the CRD does not declare. An apply fails on any of them. */
export function findUndeclaredFields(crd: LiveCrd, kind: Kind, { spec }: Manifest): Path[] {
  return findUndeclared(valueAt(crd, schemaPathOf(crd, kind)) as OpenApi | undefined, { spec }, []);
}

function findUndeclared(schema: OpenApi | boolean | undefined, value: unknown, path: Path): Path[] {
  if (typeof schema !== "object") return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => findUndeclared(schema.items, item, [...path, index]));
  return Object.entries(isPlainObject(value) ? value : {}).flatMap(([key, member]) => {
    const { properties = {}, additionalProperties } = schema;
    const declared = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
    if (declared) return findUndeclared(declared, member, [...path, key]);
    return member === undefined || schema["x-kubernetes-preserve-unknown-fields"] ? [] : [[...path, key]];
  });
}

/**
 * A CRD of this package's with the fields that this release has and it lacks, or `undefined` if there are none. Fields
 * are only added, so a stack on an older release takes nothing away.
 */
export function withNewFields(crd: LiveCrd, source: CrdSource): LiveCrd | undefined {
  if (!isOurCrd(crd)) return undefined;
  const generated = generateCrd(source) as Pick<LiveCrd, "spec">;
  const path = schemaPathOf(crd, source.kind);
  const live = valueAt(crd, path) as OpenApi | undefined;
  const extended = live && addFields(live, valueAt(generated, schemaPathOf(generated, source.kind)) as OpenApi);
  return sameJson(live, extended) ? undefined : withValueAt(crd, path, extended);
}

function addFields(live: OpenApi, ours: OpenApi): OpenApi {
  const extended: OpenApi & JsonObject = { ...live };
  if (live.properties && ours.properties) {
    const members = Object.entries(ours.properties).map(([key, member]): [string, OpenApi] => {
      const present = live.properties?.[key];
      return [key, present ? addFields(present, member) : member];
    });
    extended.properties = { ...live.properties, ...Object.fromEntries(members) };
  }
  for (const key of ["items", "additionalProperties"] as const) {
    const [present, member] = [live[key], ours[key]];
    if (typeof present === "object" && typeof member === "object") extended[key] = addFields(present, member);
  }
  return extended;
}
