import { z } from "zod";
import type { Path } from "../../common/json";

/**
 * What a change to a field does.
 * - `update`: in place.
 * - `replace`: the field is immutable, so the resource is deleted and made again.
 * - `refuse`: immutable, and a replacement would destroy data.
 * - `state`: credentials, time-outs and guards. Only the state changes, with no connection.
 */
export type OnChange = "update" | "replace" | "refuse" | "state";

export interface FieldTraits<Value = unknown> {
  /** Holds for everything below the field too, unless that says otherwise. The default is `update`. */
  onChange?: OnChange;
  /** Encrypted in the state, and never shown in a message. */
  secret?: boolean;
  /**
   * In direct mode nothing reads this field from the object, so a secret in it or below it is allowed, and the object
   * holds a placeholder instead.
   */
  placeholder?: boolean;
  /** Whether two present, known values are spellings of one. */
  same?(before: Value, after: Value): boolean;
  /** A value as a preview shows it, where the stored one is not in the units that people write. */
  show?(value: Value): string;
  /** `{}`, `[]` or `false` means something here. Elsewhere it counts as absent. */
  keepEmpty?: boolean;
  /** A controller or a hook may write this field of the CR, which is then not drift. */
  filledIn?: boolean;
  /** The name of the SDK's type for this object. */
  typeName?: string;
}

type Described = FieldTraits & { description: string };

const traits = new WeakMap<z.core.$ZodType, Described>();

/** Says what a field means and what changing it does. It wraps the finished field: `field(z.int().optional(), "…")`. */
export function field<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  own: FieldTraits<NonNullable<z.output<Schema>>> = {},
): Schema {
  const copy = schema.clone();
  traits.set(copy, { ...traitsOf(schema), ...own, description });
  return copy;
}

function innerOf(schema: z.core.$ZodType): z.core.$ZodType | undefined {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  return def.type === "optional" || def.type === "default" || def.type === "prefault" ? def.innerType : undefined;
}

export function traitsOf(schema: z.core.$ZodType): Partial<Described> {
  const inner = innerOf(schema);
  return traits.get(schema) ?? (inner ? traitsOf(inner) : {});
}

/** The traits of the field at `path` itself. */
export function traitsAt(schema: z.core.$ZodType | undefined, [key, ...rest]: Path): Partial<Described> {
  if (!schema) return {};
  return key === undefined ? traitsOf(schema) : traitsAt(memberOf(schema, key), rest);
}

/** The schema without its `optional` and default wrappers. */
export function unwrap(schema: z.core.$ZodType): z.core.$ZodType {
  const inner = innerOf(schema);
  return inner ? unwrap(inner) : schema;
}

/** The schema of one member of an object, list or map. */
export function memberOf(schema: z.core.$ZodType, key: string | number): z.core.$ZodType | undefined {
  const container = unwrap(schema);
  if (container instanceof z.ZodArray) return container.element;
  if (container instanceof z.ZodRecord) return container.valueType;
  const shape = fieldsOf(container);
  return shape && Object.hasOwn(shape, key) ? shape[key] : undefined;
}

/** Whether `path` leads through a key that its object does not declare. */
export function isUnknownField(schema: z.core.$ZodType, [key, ...rest]: Path): boolean {
  if (key === undefined) return false;
  const member = memberOf(schema, key);
  return member ? isUnknownField(member, rest) : fieldsOf(schema) !== undefined;
}

/** Whether the field at `path`, or one that contains it, has the trait. */
export function inheritsTrait(
  schema: z.core.$ZodType | undefined,
  [key, ...rest]: Path,
  trait: "filledIn" | "placeholder",
): boolean {
  if (!schema) return false;
  return traitsOf(schema)[trait] === true || (key !== undefined && inheritsTrait(memberOf(schema, key), rest, trait));
}

/** An object's fields, or `undefined` for any other schema. */
export function fieldsOf(schema: z.core.$ZodType): Record<string, z.core.$ZodType> | undefined {
  const container = unwrap(schema);
  return container instanceof z.ZodObject ? container.shape : undefined;
}

export function isRequired(schema: z.core.$ZodType): boolean {
  return innerOf(schema) === undefined;
}
