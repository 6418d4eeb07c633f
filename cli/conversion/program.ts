// Prints drafts as TypeScript. Whatever came from a manifest goes out as a string literal, never as code or a comment.
import { isEmpty, isPlainObject, type JsonObject, withValueAt } from "../../provider/common/json";
import type { Draft } from "../../provider/framework/commands/convert";
import { resourceKey } from "./convert";

const WIDTH = 120;

/** An expression that is printed as it is. */
class Code {
  constructor(readonly text: string) {}
}

export function printProgram(drafts: readonly Draft[], cluster: JsonObject, protect: boolean): string {
  const byKey = new Map(drafts.map((draft) => [resourceKey(draft.type.className, draft.args.metadata), draft]));
  const targetOf = ({ reference, args }: Draft): Draft | undefined =>
    reference &&
    byKey.get(resourceKey(reference.className, { name: reference.name, namespace: args.metadata.namespace }));
  const referenced = new Set(drafts.map(targetOf));
  const logicalName = createNamer("-");
  const variableName = createNamer("");
  const variables = new Map<Draft, string>();

  const statements = sortByReference(drafts, targetOf).map((draft) => {
    const { className } = draft.type;
    const { name, ...metadata } = draft.args.metadata;
    const logical = logicalName(className, name, metadata.namespace && `${metadata.namespace}-${name}`);
    const named = logical === name ? metadata : { name, ...metadata };
    let args: JsonObject = {
      cluster: new Code("cluster"),
      ...draft.args,
      metadata: isEmpty(named) ? undefined : named,
    };

    for (const { path, key } of draft.secrets ?? [])
      args = withValueAt(args, path, new Code(`config.requireSecret(${toLiteral(key)})`));

    const target = targetOf(draft);
    const variable = target && variables.get(target);
    if (variable && draft.reference)
      args = withValueAt(args, draft.reference.path, new Code(`${variable}.metadata.name`));
    if (referenced.has(draft)) variables.set(draft, variableName("", toIdentifier(name, className)));

    const opening = `${variables.has(draft) ? `const ${variables.get(draft)} = ` : ""}new fleet.${className}(${toLiteral(logical)}, `;
    const closing = `${protect && draft.protect ? ", { protect: true }" : ""});`;
    return opening + printValue(args, "", opening.length + closing.length) + closing;
  });
  const fleet = 'import * as fleet from "pulumi-compute-fleet";';
  const opening = drafts.some(({ secrets }) => secrets?.length)
    ? [`import * as pulumi from "@pulumi/pulumi";\n${fleet}`, "const config = new pulumi.Config();"]
    : [fleet];
  return `${[...opening, `const cluster = ${printValue(cluster, "", 0)};`, ...statements].join("\n\n")}\n`;
}

/** The given order, except that each draft follows the one it refers to. A cycle is cut where it closes. */
function sortByReference(drafts: readonly Draft[], targetOf: (draft: Draft) => Draft | undefined): Draft[] {
  const ordered = new Set<Draft>();
  for (const draft of drafts) {
    const chain = new Set<Draft>();
    for (let next: Draft | undefined = draft; next && !ordered.has(next) && !chain.has(next); next = targetOf(next))
      chain.add(next);
    for (const link of [...chain].reverse()) ordered.add(link);
  }
  return [...ordered];
}

/** Returns a function that hands out each name once in a scope: `wanted`, then `fallback`, then that with a number. */
function createNamer(separator: string): (scope: string, wanted: string, fallback?: string) => string {
  const taken = new Set<string>();
  const lastCounts = new Map<string, number>();
  return (scope, wanted, fallback = wanted) => {
    let name = taken.has(`${scope} ${wanted}`) ? fallback : wanted;
    let count = lastCounts.get(`${scope} ${fallback}`) ?? 1;
    while (taken.has(`${scope} ${name}`)) name = `${fallback}${separator}${++count}`;
    lastCounts.set(`${scope} ${fallback}`, count);
    taken.add(`${scope} ${name}`);
    return name;
  };
}

/** A variable's name, such as `researchQueue`. The class's last word keeps it from being a keyword. */
function toIdentifier(name: string, className: string): string {
  const words = (name.toLowerCase().match(/[a-z0-9]+/g) ?? []).map((word, index) =>
    index > 0 ? word.replace(/^./, (first) => first.toUpperCase()) : word,
  );
  return `${words.join("")}${className.replace(/.*(?=[A-Z])/, "")}`.replace(/^(?=[^a-z])/, "_");
}

function toLiteral(text: string): string {
  // Characters that are invisible, or that reorder what a reviewer sees, are spelled out.
  return JSON.stringify(text).replace(
    /[\p{Cc}\p{Cf}\u2028\u2029]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** On one line if it fits beside `used` other characters, and otherwise one member to a line. */
function printValue(value: unknown, indent: string, used: number): string {
  if (value instanceof Code) return value.text;
  if (typeof value === "string") return toLiteral(value);
  if (!Array.isArray(value) && !isPlainObject(value)) return String(value);

  const inner = `${indent}  `;
  const members = Array.isArray(value)
    ? value.map((item) => printValue(item, inner, inner.length + 1))
    : Object.entries(value).flatMap(([key, member]) => {
        if (member instanceof Code && member.text === key) return [key];
        const label = `${propertyName(key)}: `;
        return member === undefined ? [] : [label + printValue(member, inner, inner.length + label.length + 1)];
      });
  const [open, close] = Array.isArray(value) ? ["[", "]"] : ["{", "}"];
  const gap = Array.isArray(value) || members.length === 0 ? "" : " ";
  const oneLine = open + gap + members.join(", ") + gap + close;
  if (!oneLine.includes("\n") && used + oneLine.length <= WIDTH) return oneLine;
  return `${open}\n${members.map((member) => `${inner}${member},\n`).join("")}${indent}${close}`;
}

function propertyName(key: string): string {
  if (key === "__proto__") return `[${toLiteral(key)}]`;
  return /^[A-Za-z_]\w*$/.test(key) ? key : toLiteral(key);
}
