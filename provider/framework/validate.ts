import { isEmpty, isPlainObject, type JsonObject, valueAt } from "../common/json";
import { quote } from "../common/text";
import { KEY_PREFIX } from "../clients/kubernetes/annotations";
import { type AnyDefinition, type Finding, type Program, refusal } from "./definition";
import { parse } from "./schema/parse";
import type { Args } from "./resource";
import { collect } from "./rules";
import { throwOnUnknown, ifKnown, UNKNOWN } from "./unknown";

/** Below etcd's limit of 1.5 MiB, which also has to hold the status and the record of managed fields. */
const MAX_OBJECT_BYTES = 768 * 1024;
const MAX_ANNOTATION_BYTES = 255 * 1024;

const NO_PROGRAM: Program = { all: () => [], anywhere: () => [], find: () => undefined, findReplaced: () => undefined };

/** The checks that need nothing but the arguments. */
export function validate(
  definition: AnyDefinition,
  { apiVersion, kind, status, ...input }: JsonObject,
  defaultName: string,
  program: Program = NO_PROGRAM,
): { args: Args; findings: Finding[] } {
  const metadata = isPlainObject(input.metadata) || !input.metadata ? { ...(input.metadata as JsonObject) } : undefined;
  const named = metadata ? { ...input, metadata: { ...metadata, name: metadata.name || defaultName } } : input;
  const { value, problems } = parse(definition.schema, !status || isEmpty(status) ? named : { ...named, status });
  const surroundings = { program, given: throwOnUnknown({ apiVersion, kind, ...input }) };
  const args = definition.fillDefaults?.(value, surroundings.given) ?? value;

  const findings = problems.map(({ message }) => refusal(message));
  for (const [key, given] of [
    ["apiVersion", apiVersion],
    ["kind", kind],
  ] as const) {
    const expected = definition.kind[key];
    if (given && given !== UNKNOWN && given !== expected) {
      findings.push(
        refusal(`${key} is ${quote(given)}, but this resource emits ${quote(expected)}. Correct it, or leave it out.`),
      );
    }
  }
  const readable = throwOnUnknown(args);
  collect(() => reservedKeys(readable), findings);
  collect(() => sizeLimits(args), findings);
  collect(() => renderedMode(readable, definition), findings);
  for (const rule of definition.rules ?? []) collect(() => rule(readable, surroundings), findings);
  return { args, findings };
}

function* reservedKeys({ metadata }: Args): Iterable<Finding> {
  for (const section of ["labels", "annotations"] as const) {
    for (const key of Object.keys(ifKnown(() => metadata[section]) ?? {}).filter((key) => key.startsWith(KEY_PREFIX))) {
      yield refusal(
        `metadata.${section} has the key ${quote(key)}, but keys under ${KEY_PREFIX} are this package's own. Remove it.`,
      );
    }
  }
}

function* sizeLimits({ metadata, spec }: Args): Iterable<Finding> {
  const limits = [
    ["metadata.annotations", valueAt(metadata, ["annotations"]), MAX_ANNOTATION_BYTES],
    ["spec", [metadata, spec], MAX_OBJECT_BYTES],
  ] as const;
  for (const [field, value, limit] of limits) {
    const bytes = Buffer.byteLength(JSON.stringify(value ?? ""));
    if (bytes > limit) {
      yield refusal(
        `${field} takes ${Math.ceil(bytes / 1024)} KiB, above the limit of ${limit / 1024} KiB. Split the resource, or keep large text elsewhere.`,
      );
    }
  }
}

function* renderedMode(args: Args, definition: AnyDefinition): Iterable<Finding> {
  if (args.cluster?.renderYamlToDirectory && args.mode === "direct" && !definition.directWithoutCluster) {
    yield refusal(
      'mode is "direct", which needs a cluster, but cluster.renderYamlToDirectory is set. Remove one of them.',
    );
  }
}
