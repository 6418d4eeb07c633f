// The rules of both kinds.
import { parseDuration } from "../../common/duration";
import { formatPath, isPlainObject, leafPaths, valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { bareProject } from "../../clients/gcp/names";
import { qualifiedName } from "../../clients/kubernetes/objects";
import {
  type Finding,
  type Plan,
  type Program,
  refusal,
  type Rule,
  type Surroundings,
  warning,
} from "../../framework/definition";
import { SECRET_PLACEHOLDER } from "../../framework/schema/secrets";
import { ifKnown } from "../../framework/unknown";
import { isKnownType, typesLike } from "./accelerators";
import { judge } from "./changes";
import { CLOUD_NAME, CLOUD_NAME_RULE } from "./fields";
import { type Flavor, nodeIdOf, type Reference, resolveOffline, type TpuArgs, type TpuShape } from "./flavor";
import { abandons, CONNECTOR_LABEL, CREATION_LABEL, DELETION_POLICY } from "./manifest";

/** Google takes 64, and two may be ours. */
const MAX_LABELS = 62;
const CLASSES = ["TPUNode", "TPUVirtualMachine"];

export function* checkReference(field: string, reference: Reference | undefined, args: TpuArgs): Iterable<Finding> {
  if (!isPlainObject(reference)) return;
  if ("external" in reference && ("name" in reference || "namespace" in reference)) {
    yield refusal(`${field} has external together with name or namespace. Keep external, or name and namespace.`);
  } else if (!("external" in reference || "name" in reference)) {
    yield refusal(`${field} has neither external nor name. Set one of them.`);
  } else if ("name" in reference && ifKnown(() => args.mode === "direct" && args.cluster?.renderYamlToDirectory)) {
    yield refusal(
      `${field}.name cannot be looked up while cluster.renderYamlToDirectory is set. Set ${field}.external.`,
    );
  }
}

export function expiryProblem(validUntil: string): string | undefined {
  if (parseDuration(validUntil) !== undefined || Date.parse(validUntil) > Date.now()) return undefined;
  return `queued.validUntil is ${quote(validUntil)}, which has passed. Give a later time, or a duration.`;
}

function* project(args: TpuArgs): Iterable<Finding> {
  if (args.spec.projectRef === undefined) {
    yield refusal(
      'spec.projectRef is missing. Set it, as in { external: "my-project" }, or set the gcp:project stack config.',
    );
  }
  yield* checkReference("spec.projectRef", args.spec.projectRef, args);
}

function* nameAsNodeId({ metadata, spec }: TpuArgs): Iterable<Finding> {
  if (spec.resourceID !== undefined || CLOUD_NAME.test(metadata.name)) return;
  yield refusal(
    `metadata.name is ${quote(metadata.name)}, which is not a node id. Use ${CLOUD_NAME_RULE}, or set spec.resourceID.`,
  );
}

function* cloudLabels({ metadata: { labels = {} } }: TpuArgs): Iterable<Finding> {
  const keys = Object.keys(labels).filter((key) => !key.includes("/"));
  const keepOff = 'or give its key a prefix, such as "example.com/", to keep it off the node';
  for (const key of keys) {
    const value = ifKnown(() => labels[key]) ?? "";
    const label = `metadata.labels has ${quote(key)}: ${quote(value)}`;
    if (key === CREATION_LABEL || key === CONNECTOR_LABEL) {
      yield refusal(`${label}, but that key is set for you. Remove it.`);
    } else if (!/^[a-z][-a-z0-9_]*$/.test(key) || !/^[-a-z0-9_]*$/.test(value)) {
      yield refusal(
        `${label}, which is not a Google Cloud label. Use lowercase letters, digits, "-" and "_" and begin the key with a letter, ${keepOff}.`,
      );
    }
  }
  if (keys.length > MAX_LABELS) {
    yield refusal(`metadata.labels has ${keys.length} labels for the node, which takes ${MAX_LABELS}. Remove some.`);
  }
}

function* deletionPolicy({ metadata }: TpuArgs): Iterable<Finding> {
  const policy = metadata.annotations?.[DELETION_POLICY];
  if (policy === undefined || ["abandon", "delete", "none"].includes(policy)) return;
  yield refusal(
    `metadata.annotations[${quote(DELETION_POLICY)}] is ${quote(policy)}, which would not keep the node. Write "abandon" to keep it, or "delete".`,
  );
}

/** A spec that was copied from an object has this in each place where a secret was. */
function* copiedPlaceholders(args: TpuArgs): Iterable<Finding> {
  for (const key of Object.keys(args.spec)) {
    for (const path of ifKnown(() => leafPaths(args, ["spec", key])) ?? []) {
      if (valueAt(args, path) !== SECRET_PLACEHOLDER) continue;
      yield refusal(
        `${formatPath(path)} is ${quote(SECRET_PLACEHOLDER)}, which stands for a secret in an object. Give the value, with pulumi.secret.`,
      );
    }
  }
}

const projectOf = (args: TpuArgs): string =>
  bareProject(resolveOffline(args)("Project", "", args.spec.projectRef) ?? "");

function zonesOf(args: TpuArgs): unknown[] {
  const fallbacks = valueAt(args, ["fallbackZones"]) ?? [];
  return [valueAt(args.spec, ["zone"]) ?? valueAt(args.spec, ["location"]), fallbacks].flat();
}

/** The program's other TPUs in the same project for which `clashes` is known to hold. */
function rivals(args: TpuArgs, program: Program, clashes: (other: TpuArgs) => boolean): string[] {
  const own = projectOf(args);
  return CLASSES.flatMap((className) =>
    program
      .all<TpuArgs>(className)
      .flatMap(
        (other) =>
          ifKnown(() => projectOf(other) === own && clashes(other) && `${className} ${quote(other.metadata.name)}`) ||
          [],
      ),
  );
}

function* cidrInProgram(args: TpuArgs, { program }: Surroundings): Iterable<Finding> {
  const { cidrBlock } = args.spec;
  if (!cidrBlock) return;
  for (const rival of rivals(args, program, (other) => other.spec.cidrBlock === cidrBlock)) {
    yield refusal(
      `spec.cidrBlock is ${quote(cidrBlock)}, which ${rival} of this program has too. Choose another /29, or leave it out.`,
    );
  }
}

function* nodeInProgram(args: TpuArgs, { program }: Surroundings): Iterable<Finding> {
  const [id, zones] = [nodeIdOf(args), zonesOf(args)];
  const isSameNode = (other: TpuArgs): boolean =>
    nodeIdOf(other) === id && zonesOf(other).some((zone) => zones.includes(zone));
  for (const rival of rivals(args, program, isSameNode)) {
    yield refusal(`spec.resourceID comes to ${quote(id)}, the node of ${rival} of this program. Choose another id.`);
  }
}

export const rules: Rule<TpuShape>[] = [
  project,
  nameAsNodeId,
  cloudLabels,
  deletionPolicy,
  copiedPlaceholders,
  cidrInProgram,
  nodeInProgram,
];

function* unknownType({ spec: { acceleratorType: type } }: TpuArgs, { previous }: Plan<TpuShape>): Iterable<Finding> {
  if (!type || isKnownType(type) || type === previous?.args.spec.acceleratorType) return;
  const examples = listOf(typesLike(type).slice(0, 8), "and");
  yield warning(
    `spec.acceleratorType is ${quote(type)}, which this package does not know, so Google decides. Known types include ${examples}.`,
  );
}

/** An abandoned or released node outlasts a replacement, and so stands in the way of a successor with its name. */
function keptName(flavor: Flavor): Rule<TpuShape, Plan<TpuShape>> {
  const nodeOf = (args: TpuArgs): string => [projectOf(args), zonesOf(args)[0], nodeIdOf(args)].join();
  return function* (args, { previous }) {
    if (!previous || nodeOf(previous.args) !== nodeOf(args)) return;
    if (previous.mode === "direct" && !previous.memory.createdAt) return;
    const isRenamed = qualifiedName(previous.args.metadata) !== qualifiedName(args.metadata);
    const abandoned = abandons(previous.args.metadata);
    if (!abandoned && !(isRenamed && args.onDelete === "release")) return;
    const cause = abandoned ? `metadata.annotations has ${DELETION_POLICY}: abandon` : 'onDelete is "release"';
    const keeps = `${cause}, so this replacement keeps the node ${quote(nodeIdOf(args))}`;
    if (judge(flavor, args, previous) === "replace") {
      const undo = abandoned ? "deploy without the annotation first" : "remove onDelete";
      yield refusal(`${keeps} and could not make another of its name. Choose another spec.resourceID, or ${undo}.`);
    } else if (previous.mode === "direct" && isRenamed && !args.adopt) {
      yield refusal(`${keeps}, which the new object then has to adopt. Set adopt: true.`);
    }
  };
}

export const planRules = (flavor: Flavor): Rule<TpuShape, Plan<TpuShape>>[] => [unknownType, keptName(flavor)];
