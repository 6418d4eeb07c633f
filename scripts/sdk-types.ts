// Writes the SDK's types from the schemas, so that they cannot drift and users' compilers need not read zod's.
import { z } from "zod";
import { commonFields } from "../provider/framework/schema/arguments";
import type { AnyResourceType } from "../provider/framework/resource-type";
import { fieldsOf, isRequired, memberOf, type OnChange, traitsOf, unwrap } from "../provider/framework/schema/fields";
import { secretPatterns } from "../provider/framework/schema/secrets";
import { resourceTypes } from "../provider/resources";

type Side = "input" | "output";
type Schema = z.core.$ZodType;

const HEADER = "// Generated from the schema by `npm run generate`. Do not edit.\n";
const PULUMI = 'import type * as pulumi from "@pulumi/pulumi";\n';

const ON_CHANGE_TEXT: Partial<Record<OnChange, string>> = {
  replace: "Changing it replaces the resource.",
  refuse: "It cannot be changed.",
};

export function defaultOf(schema: Schema): unknown {
  const hasDefault = schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return hasDefault && !fieldsOf(schema) ? schema.def.defaultValue : undefined;
}

/** The TypeScript for a schema that is no object, list or map. */
export function leafType(schema: Schema, side: Side): string {
  const text = (json: z.core.JSONSchema._JSONSchema): string[] => {
    if (typeof json === "boolean") return ["unknown"];
    const options = json.anyOf ?? json.oneOf;
    if (options) return options.flatMap(text);
    const values = json.enum ?? (json.const === undefined ? undefined : [json.const]);
    if (values) return values.map((value) => JSON.stringify(value));
    return [json.type ?? "unknown"]
      .flat()
      .map((type) => (type === "integer" ? "number" : type === "array" ? "unknown[]" : type));
  };
  return [...new Set(text(z.toJSONSchema(schema, { io: side, unrepresentable: "any" })))].join(" | ");
}

/** The types of one file. Objects with a `typeName` are declared by that name. */
class TypeWriter {
  readonly declarations = new Map<string, string>();

  constructor(private readonly names = new Map<Schema, string>()) {}

  /** `more` is source text that goes before the members. Returns `name`. */
  declare(name: string, schema: Schema, side: Side, comment: string, more = ""): string {
    if (!this.declarations.has(name)) {
      // Keeps its place ahead of the types that its members declare.
      this.declarations.set(name, "");
      this.declarations.set(
        name,
        `${docComment(comment)}export interface ${name} {\n${more}${this.members(schema, side)}}\n`,
      );
    }
    return name;
  }

  private members(schema: Schema, side: Side): string {
    return Object.entries(fieldsOf(schema) ?? {})
      .filter(([, member]) => traitsOf(member).description !== "")
      .map(([key, member]) => {
        const optional = side === "input" ? !needsValue(member) : member instanceof z.ZodOptional;
        return `${docComment(describeField(member, side))}${JSON.stringify(key)}${optional ? "?" : ""}: ${this.type(member, side, optional)};\n`;
      })
      .join("");
  }

  private type(schema: Schema, side: Side, optional = false): string {
    const bare = this.bareType(schema, side);
    return side === "input" ? `pulumi.Input<${bare}${optional && !fieldsOf(schema) ? " | undefined" : ""}>` : bare;
  }

  private bareType(schema: Schema, side: Side): string {
    if (schema === commonFields.cluster) return "ClusterArgs";
    const inner = unwrap(schema);
    const { typeName = this.names.get(schema), description = "" } = traitsOf(schema);
    if (inner instanceof z.ZodArray) return `(${this.type(inner.element, side)})[]`;
    if (inner instanceof z.ZodRecord) return `Record<string, ${this.type(inner.valueType, side)}>`;
    if (inner instanceof z.ZodUnion && inner.options.some((option) => fieldsOf(option) ?? option instanceof z.ZodArray))
      return inner.options.map((option) => this.bareType(option, side)).join(" | ");
    if (!fieldsOf(inner)) return leafType(inner, side);
    if (!typeName) return `{\n${this.members(inner, side)}}`;
    return this.declare(side === "input" ? `${typeName}Args` : typeName, inner, side, description);
  }
}

/** The field `metadata.name` of each class. The schema requires it, but it defaults to the resource's own name. */
const NAME_FIELDS = new Set(
  resourceTypes.map(({ schema }) => memberOf(memberOf(schema, "metadata") ?? z.never(), "name")),
);

/** Whether a program has to give the field. A required object may be left out when nothing in it is required. */
export function needsValue(schema: Schema): boolean {
  if (NAME_FIELDS.has(schema)) return false;
  const fields = fieldsOf(schema);
  return isRequired(schema) && (!fields || Object.values(fields).some(needsValue));
}

function describeField(schema: Schema, side: Side): string {
  const { description, onChange, secret } = traitsOf(schema);
  if (side === "output") return description ?? "";
  const fallback = defaultOf(schema);
  return [
    description,
    fallback === undefined ? undefined : `Default: \`${JSON.stringify(fallback)}\`.`,
    onChange && ON_CHANGE_TEXT[onChange],
    secret && !description?.includes("secret") ? "Stored as a secret." : undefined,
  ]
    .filter(Boolean)
    .join(" ");
}

function docComment(text: string): string {
  const lines = text.replaceAll("*/", "*\\/").match(/\S.{0,104}(?=\s|$)|\S+/g) ?? [];
  if (lines.length < 2) return lines.length === 0 ? "" : `/** ${lines[0]} */\n`;
  return `/**\n${lines.map((line) => ` * ${line}\n`).join("")} */\n`;
}

export function printClusterTypes(): string {
  const writer = new TypeWriter();
  writer.declare(
    "ClusterArgs",
    commonFields.cluster,
    "input",
    "How to reach a cluster, or where to render its objects.",
  );
  return [HEADER + PULUMI, ...writer.declarations.values()].join("\n");
}

export function printResourceTypes({ className, kind, schema, statusSchema }: AnyResourceType): string {
  const fields = fieldsOf(schema) ?? {};
  const spec = fields.spec ?? z.strictObject({});

  const writer = new TypeWriter(new Map([[spec, `${className}Spec`]]));
  const header = (["apiVersion", "kind"] as const)
    .map((key) => `/** Optional, so that a manifest can be pasted in. */\n${key}?: pulumi.Input<"${kind[key]}">;\n`)
    .join("");
  writer.declare(`${className}Args`, schema, "input", `The arguments of a \`${className}\`.`, header);
  writer.declare(`${className}Spec`, spec, "output", `The \`spec\` output of a \`${className}\`.`);
  writer.declare(`${className}Status`, statusSchema, "output", `The \`status\` output of a \`${className}\`.`);

  const secrets = secretPatterns(schema).filter(([key]) => key !== "cluster");
  return [
    `${HEADER}${PULUMI}import type { ClusterArgs } from "./cluster";\n`,
    ...writer.declarations.values(),
    `/** @internal */\nexport const resourceClass = ${JSON.stringify({ className, secrets })};\n`,
  ].join("\n");
}
