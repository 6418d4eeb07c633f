import { z } from "zod";
import { formatPath, isEmpty, isPlainObject, type JsonObject, type Path, valueAt } from "../../common/json";
import { countOf, listOf, findNearest, quote } from "../../common/text";
import { type Diagnostic, error } from "../diagnostics";
import { fieldsOf, isRequired, memberOf, traitsOf, unwrap } from "./fields";
import { secretPatterns } from "./secrets";
import { containsUnknown, UNKNOWN } from "../unknown";

export interface Parsed<T> {
  /** With defaults filled in. Whatever is invalid counts as unknown, so that checks can still run on the rest. */
  value: T;
  problems: Diagnostic[];
}

/** Validates member by member, where zod alone would stop at an unknown and return nothing after a mistake. */
export function parse<T>(schema: z.ZodType<T>, input: unknown): Parsed<T> {
  // Most input is valid as it stands, and zod takes that several times faster in one piece.
  const whole = isFilledIn(input) ? schema.safeParse(input) : undefined;
  if (whole?.success) return { value: whole.data, problems: [] };
  const problems: Diagnostic[] = [];
  return { value: visit(schema, input, { path: [], secret: false, problems }) as T, problems };
}

/** Holds nothing that is unknown or that counts as absent. */
function isFilledIn(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return value !== UNKNOWN && (value ?? "") !== "";
  const members = Object.values(value);
  return members.length > 0 && members.every(isFilledIn);
}

interface Position {
  path: Path;
  secret: boolean;
  problems: Diagnostic[];
}

function visit(schema: z.core.$ZodType, input: unknown, outer: Position): unknown {
  if (input === UNKNOWN) return UNKNOWN;
  const position = traitsOf(schema).secret ? { ...outer, secret: true } : outer;
  const { path, secret, problems } = position;
  const container = unwrap(schema);
  const member = (key: string | number, value: unknown): unknown =>
    visit(memberOf(container, key) ?? z.unknown(), value, { path: [...path, key], secret, problems });

  let members: unknown;
  if (container instanceof z.ZodObject && isPlainObject(input)) {
    members = visitFields(container.shape, input, position, member);
  } else if (container instanceof z.ZodRecord && isPlainObject(input)) {
    const entries = Object.entries(input).filter(([, value]) => value !== null);
    for (const [key] of entries) checkKey(container.keyType, key, position);
    members = Object.fromEntries(entries.map(([key, value]) => [key, member(key, value)]));
  } else if (container instanceof z.ZodArray && Array.isArray(input)) {
    members = input.flatMap((item: unknown, index) => (item === null ? [] : [member(index, item)]));
  } else {
    return containsUnknown(input) ? UNKNOWN : parseWhole(schema, input, position);
  }

  // What a container asks of itself, such as a length. A refinement is run only if every member is valid.
  if (container._zod.def.checks?.length) {
    const issues = z.safeParse(container, members, { error: describeIssue }).error?.issues ?? [];
    const own = issues.filter(
      (issue) =>
        (issue.code === "custom" && !containsUnknown(members)) || (issue.code !== "custom" && issue.path.length === 0),
    );
    for (const issue of own) report(schema, members, issue, position);
  }
  return members;
}

function visitFields(
  fields: Record<string, z.core.$ZodType>,
  input: JsonObject,
  position: Position,
  member: (key: string, value: unknown) => unknown,
): JsonObject {
  const isAbsent = (value: unknown): boolean => value === undefined || value === null || value === "";
  for (const key of Object.keys(input)) {
    if (!Object.hasOwn(fields, key) && !isAbsent(input[key])) refuseKey(key, fields, position);
  }

  const result: JsonObject = {};
  for (const [key, schema] of Object.entries(fields)) {
    const emptyIsAbsent = !isRequired(schema) && !traitsOf(schema).keepEmpty;
    const given = isAbsent(input[key]) || (emptyIsAbsent && holdsNothing(schema, input[key])) ? undefined : input[key];
    // A required object may be left out when nothing in it is required; otherwise its fields are what is missing.
    const value = member(key, given ?? (isRequired(schema) && fieldsOf(schema) ? {} : undefined));
    if (value !== undefined) result[key] = value;
  }
  return result;
}

function holdsNothing(schema: z.core.$ZodType, value: unknown): boolean {
  if (!isPlainObject(value)) return isEmpty(value);
  return Object.values(value).every((member) => member === null || (member === "" && fieldsOf(schema) !== undefined));
}

function parseWhole(schema: z.core.$ZodType, input: unknown, position: Position): unknown {
  // Options make zod several times slower, and only a failure needs them.
  const result = z.safeParse(schema, input);
  if (result.success) return result.data;
  for (const issue of z.safeParse(schema, input, { error: describeIssue }).error?.issues ?? [])
    report(schema, input, issue, position);
  return UNKNOWN;
}

function report(schema: z.core.$ZodType, input: unknown, issue: z.core.$ZodIssue, position: Position): void {
  const path = [...position.path, ...(issue.path as Path)];
  const value = valueAt(input, issue.path as Path);
  const hidden = position.secret || secretPatterns(schema).length > 0;
  const message =
    value === undefined && issue.path.length === 0
      ? `is missing. Set it. ${traitsOf(schema).description ?? ""}`.trim()
      : `is ${hidden ? "[secret]" : quote(value)}, ${issue.message}`;
  position.problems.push(error(path, `${formatPath(path)} ${message}`));
}

function checkKey(schema: z.core.$ZodType, key: string, { path, problems }: Position): void {
  for (const issue of z.safeParse(schema, key, { error: describeIssue }).error?.issues ?? []) {
    problems.push(error([...path, key], `${formatPath(path)} has the key ${quote(key)}, ${issue.message}`));
  }
}

const SET_BY_SERVER = [
  "status",
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
];

function refuseKey(key: string, fields: Record<string, z.core.$ZodType>, { path, problems }: Position): void {
  const names = Object.keys(fields).filter((name) => traitsOf(fields[name] ?? z.unknown()).description !== "");
  const home = names.find((name) => fieldsOf(fields[name] ?? z.unknown())?.[key]);
  const guess = findNearest(key, names);

  let hint = `The fields here are ${listOf(names, "and", 30)}.`;
  if (SET_BY_SERVER.includes(key)) hint = "The cluster sets it, so remove it.";
  else if (key === "namespace" && path.join() === "metadata") hint = "This kind is in no namespace, so remove it.";
  else if (home) hint = `Did you mean ${formatPath([...path, home, key])}?`;
  else if (guess) hint = `Did you mean ${quote(guess)}?`;
  problems.push(error([...path, key], `${formatPath([...path, key])} is not a known field. ${hint}`));
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  object: "an object",
  record: "an object",
  array: "a list",
};

/** What follows `<field> is <value>, ` where the schema has no message of its own. */
function describeIssue(issue: z.core.$ZodRawIssue): string {
  const unit = issue.origin === "array" ? "entry" : issue.origin === "string" ? "character" : undefined;
  const amount = (bound: number | bigint): string => (unit ? countOf(Number(bound), unit) : String(bound));
  const must = unit ? "but it must have" : "but it must be";
  switch (issue.code) {
    case "invalid_type": {
      const isScalar = ["number", "boolean"].includes(typeof issue.input);
      const isQuoted = typeof issue.input === "string" && /^(-?[\d.]+|true|false)$/.test(issue.input);
      const hint =
        issue.expected === "string" && isScalar ? " Put it in quotes." : isQuoted ? " Remove the quotes." : "";
      return `but it must be ${TYPE_NAMES[issue.expected] ?? issue.expected}.${hint}`;
    }
    case "invalid_value":
      return `but it must be ${listOf(issue.values.map(quote), "or")}.`;
    case "too_small":
      return `${must} ${issue.inclusive === false ? "more than" : "at least"} ${amount(issue.minimum)}.`;
    case "too_big":
      return `${must} ${issue.inclusive === false ? "less than" : "at most"} ${amount(issue.maximum)}.`;
    case "invalid_format":
      return `but it must ${issue.pattern && issue.format === "regex" ? `match ${issue.pattern}` : `be a valid ${issue.format}`}.`;
    default:
      return "which is not valid here. The field's description gives its forms.";
  }
}
