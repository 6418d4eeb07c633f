import { z } from "zod";
import { commonFields } from "../provider/framework/schema/arguments";
import { fieldsOf, type OnChange, traitsOf, unwrap } from "../provider/framework/schema/fields";
import { defaultOf, leafType, needsValue } from "./sdk-types";

type Schema = z.core.$ZodType;

const ON_CHANGE_TEXT: Record<OnChange, string> = {
  update: "updates",
  replace: "replaces",
  refuse: "is refused",
  state: "state only",
};

/** The reference table of some arguments, in Markdown. */
export function printFieldTable(fields: Record<string, Schema>): string {
  const rows = Object.entries(fields).flatMap(([key, schema]) => rowsOf(key, schema, "update"));
  const header = [
    ["Field", "Type", "Default", "A change", "Meaning"],
    ["-", "-", "-", "-", "-"],
  ];
  return [...header, ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

/** The arguments that a resource's own page lists. */
export function ownFields(schema: Schema): Record<string, Schema> {
  const shared: Record<string, Schema> = commonFields;
  return Object.fromEntries(Object.entries(fieldsOf(schema) ?? {}).filter(([key, member]) => shared[key] !== member));
}

/** A row for the field and for each below it. A field with an empty description is not public, and has none. */
function rowsOf(path: string, schema: Schema, inherited: OnChange): string[][] {
  const { description, onChange = inherited, secret } = traitsOf(schema);
  if (description === "") return [];

  const inner = unwrap(schema);
  const [suffix, item] =
    inner instanceof z.ZodArray
      ? ["[]", inner.element]
      : inner instanceof z.ZodRecord
        ? [".*", inner.valueType]
        : ["", inner];
  const options = item instanceof z.ZodUnion ? item.options : [item];
  const members = options.flatMap((option) => Object.entries(fieldsOf(option) ?? {}));
  const itemType = fieldsOf(item) && members.length > 0 ? "object" : leafType(unwrap(item), "input");
  const type = suffix === "[]" ? `list of ${itemType}` : suffix ? `map of ${itemType}` : itemType;

  const fallback = defaultOf(schema);
  const row = [
    `\`${path}\``,
    secret ? `${type}, secret` : type,
    fallback === undefined ? (needsValue(schema) ? "required" : "") : `\`${JSON.stringify(fallback)}\``,
    itemType === "object" && members.length > 0 && !suffix ? "" : ON_CHANGE_TEXT[onChange],
    description ?? "",
  ];
  return [row, ...members.flatMap(([name, member]) => rowsOf(`${path}${suffix}.${name}`, member, onChange))];
}
