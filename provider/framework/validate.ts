import { KEY_PREFIX } from "../clients/kubernetes/annotations";
import { formatPath, isEmpty, isPlainObject, type JsonObject, valueAt, withValueAt } from "../common/json";
import { countOf, quote } from "../common/text";
import { type Diagnostic, error, runChecks } from "./diagnostics";
import type { Args } from "./resource";
import type { AnyResourceType } from "./resource-type";
import { parse } from "./schema/parse";
import type { Program } from "./types";
import { ifKnown, throwOnUnknown, UNKNOWN } from "./unknown";

/** Below etcd's limit of 1.5 MiB, which also has to hold the status and the record of managed fields. */
const MAX_OBJECT_BYTES = 768 * 1024;
const MAX_ANNOTATION_BYTES = 255 * 1024;
/** One mistake in a loop can be in every entry of a long list. */
const MAX_PROBLEMS = 30;

const NO_PROGRAM: Program = {
  all: () => [],
  anywhere: () => [],
  outlines: () => [],
  find: () => undefined,
  isUnchanged: () => false,
  findReplaced: () => undefined,
  summarize: (_, summary) => summary.create(),
};

/** The checks that need nothing but the arguments. */
export function validate(
  type: AnyResourceType,
  { apiVersion, kind, status, ...whole }: JsonObject,
  defaultName: string,
  program: Program = NO_PROGRAM,
): { args: Args; diagnostics: Diagnostic[] } {
  // What is past a limit counts as unknown from here on, so no more work is done on it.
  const pastLimits = runChecks([type.checkLimits ?? (() => [])], throwOnUnknown(whole));
  const excesses = pastLimits.length > 0 ? pastLimits : [...checkSizes(whole)];
  const input = excesses.reduce((rest, { path }) => withValueAt(rest, path, UNKNOWN), whole);
  const metadata = isPlainObject(input.metadata) || !input.metadata ? { ...(input.metadata as JsonObject) } : undefined;
  const named = metadata ? { ...input, metadata: { ...metadata, name: metadata.name || defaultName } } : input;
  const { value, problems } = parse(type.schema, !status || isEmpty(status) ? named : { ...named, status });
  const checkInput = { program, given: throwOnUnknown({ apiVersion, kind, ...input }) };
  const args = type.fillDefaults?.(value, checkInput.given) ?? value;

  const diagnostics = [...excesses, ...problems.slice(0, MAX_PROBLEMS)];
  if (problems.length > MAX_PROBLEMS) {
    diagnostics.push(error([], `It has ${countOf(problems.length - MAX_PROBLEMS, "more invalid value")}.`));
  }
  for (const [key, given] of [
    ["apiVersion", apiVersion],
    ["kind", kind],
  ] as const) {
    const expected = type.kind[key];
    if (given && given !== UNKNOWN && given !== expected) {
      diagnostics.push(
        error(
          [key],
          `${key} is ${quote(given)}, but this resource emits ${quote(expected)}. Correct it, or leave it out.`,
        ),
      );
    }
  }
  const readable = throwOnUnknown(args);
  diagnostics.push(
    ...runChecks([checkReservedKeys], readable),
    ...(excesses.length > 0 ? [] : checkSizes(args)),
    ...runChecks(type.checks ?? [], readable, checkInput),
  );
  return { args, diagnostics };
}

function* checkReservedKeys({ metadata }: Args): Iterable<Diagnostic> {
  for (const section of ["labels", "annotations"] as const) {
    for (const key of Object.keys(ifKnown(() => metadata[section]) ?? {}).filter((key) => key.startsWith(KEY_PREFIX))) {
      yield error(
        ["metadata", section, key],
        `metadata.${section} has the key ${quote(key)}, but keys under ${KEY_PREFIX} are this package's own. Remove it.`,
      );
    }
  }
}

function* checkSizes({ metadata, spec }: JsonObject): Iterable<Diagnostic> {
  const limits = [
    [["metadata", "annotations"], valueAt(metadata, ["annotations"]), MAX_ANNOTATION_BYTES],
    [["spec"], [metadata, spec], MAX_OBJECT_BYTES],
  ] as const;
  for (const [path, value, limit] of limits) {
    const bytes = Buffer.byteLength(JSON.stringify(value ?? ""));
    if (bytes > limit) {
      yield error(
        path,
        `${formatPath(path)} takes ${Math.ceil(bytes / 1024)} KiB, above the limit of ${limit / 1024} KiB. Split the resource, or keep large text elsewhere.`,
      );
    }
  }
}
