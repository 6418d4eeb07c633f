import { z } from "zod";
import type { JsonObject } from "../../common/json";
import { CRD, crdName, type Kind, type LiveObject, type Manifest } from "../../clients/kubernetes/objects";
import type { Condition } from "../../clients/kubernetes/conditions";
import { isRequired, traitsOf, unwrap } from "./fields";

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  /** 1 shows it under `-o wide` only. */
  priority?: number;
}

/** What this package's CRD for a kind is generated from. */
export interface CrdSource {
  kind: Kind;
  description: string;
  shortNames?: string[];
  /** The top-level fields beside `metadata`. One named `status` becomes a subresource. */
  fields: Record<string, z.ZodType>;
  /** `Age` is added. */
  columns: PrinterColumn[];
  /** False for a kind that no operator drives, so that direct mode is the default whoever installed the CRD. */
  hasOperator?: boolean;
}

export type LiveCrd = LiveObject<
  { versions: { name: string; served: boolean; schema?: { openAPIV3Schema?: { description?: string } } }[] },
  { conditions?: Condition[] }
>;

/**
 * Closes the description of each CRD of ours. A label would survive an operator's `kubectl apply` of its own CRD, but
 * the schema does not. Stored in users' clusters, so it never changes.
 */
const SIGNATURE = "Defined by pulumi-compute-fleet.";

export function isOurCrd(crd: LiveCrd): boolean {
  return crd.spec?.versions.every(({ schema }) => schema?.openAPIV3Schema?.description?.endsWith(SIGNATURE)) === true;
}

export function generateCrd({ kind, description, shortNames, fields, columns }: CrdSource): Manifest {
  const [group, version] = kind.apiVersion.split("/");
  const header = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  return {
    apiVersion: CRD.apiVersion,
    kind: CRD.kind,
    metadata: { name: crdName(kind) },
    spec: {
      group,
      scope: kind.namespaced ? "Namespaced" : "Cluster",
      names: { kind: kind.kind, plural: kind.plural, singular: kind.kind.toLowerCase(), shortNames },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: "status" in fields ? { status: {} } : undefined,
          additionalPrinterColumns: [
            ...columns,
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
          ],
          schema: {
            openAPIV3Schema: {
              type: "object",
              description: `${description} ${SIGNATURE}`,
              properties: { ...header, ...propertiesOf(fields) },
            },
          },
        },
      ],
    },
  };
}

function propertiesOf(fields: Record<string, z.core.$ZodType>): JsonObject {
  return Object.fromEntries(Object.entries(fields).map(([name, schema]) => [name, openApi(schema)]));
}

/** Types alone, with no defaults or bounds: the CRD must take whatever upstream's does, from any writer. */
function openApi(schema: z.core.$ZodType): JsonObject {
  return { description: traitsOf(schema).description, ...structureOf(unwrap(schema)) };
}

function structureOf(schema: z.core.$ZodType): JsonObject {
  if (schema instanceof z.ZodPipe) return structureOf(unwrap(schema.out));
  if (schema instanceof z.ZodArray) return { type: "array", items: openApi(schema.element) };
  if (schema instanceof z.ZodRecord) return { type: "object", additionalProperties: openApi(schema.valueType) };
  if (schema instanceof z.ZodObject) {
    const fields: Record<string, z.core.$ZodType> = schema.shape;
    const required = Object.entries(fields).flatMap(([name, member]) => (isRequired(member) ? [name] : []));
    return { type: "object", properties: propertiesOf(fields), required: required.length > 0 ? required : undefined };
  }
  const { type, anyOf } = z.toJSONSchema(schema, { unrepresentable: "any" });
  const types = new Set([anyOf?.map((option) => option.type) ?? type].flat());
  if (types.size === 2 && types.has("string") && (types.has("integer") || types.has("number"))) {
    return { "x-kubernetes-int-or-string": true };
  }
  const [only] = types;
  return types.size === 1 && only ? { type: only } : { "x-kubernetes-preserve-unknown-fields": true };
}
