// The checks of both kinds that need nothing but the program.
import { isOwnCidrBlock } from "../../clients/gcp/nodes";
import { formatPath, isPlainObject, leafPaths, type Path, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";
import type { Check, CheckInput } from "../../framework/resource-type";
import { SECRET_PLACEHOLDER } from "../../framework/schema/secrets";
import type { Program } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { nodeIdOf, nodeIdPath, possibleIdsOf, PROJECT_PATH, projectOf, zoneOf } from "./desired-node";
import { CLOUD_NAME, CLOUD_NAME_RULE } from "./fields";
import { CONNECTOR_LABEL, CREATION_LABEL, DELETION_POLICY, TPU_CLASSES } from "./manifest";
import type { Reference, TpuArgs, TpuTypes } from "./types";

/** Google takes 64, and this package may add two. */
const MAX_LABELS = 62;

export function* checkReference(path: Path, reference: Reference | undefined, args: TpuArgs): Iterable<Diagnostic> {
  if (!isPlainObject(reference)) return;
  const field = formatPath(path);
  if ("external" in reference && ("name" in reference || "namespace" in reference)) {
    yield error(path, `${field} has external together with name or namespace. Keep external, or name and namespace.`);
  } else if (!("external" in reference || "name" in reference)) {
    yield error(path, `${field} has neither external nor name. Set one of them.`);
  } else if ("name" in reference && ifKnown(() => args.mode === "direct" && args.cluster?.renderYamlToDirectory)) {
    yield error(
      [...path, "name"],
      `${field}.name cannot be looked up while cluster.renderYamlToDirectory is set. Set ${field}.external.`,
    );
  }
}

function* checkProject(args: TpuArgs): Iterable<Diagnostic> {
  if (args.spec.projectRef === undefined) {
    yield error(
      PROJECT_PATH,
      'spec.projectRef is missing. Set it, as in { external: "my-project" }, or set the gcp:project stack config or GOOGLE_PROJECT.',
    );
  }
  yield* checkReference(PROJECT_PATH, args.spec.projectRef, args);
}

function* checkOneLogin({ gcp }: TpuArgs): Iterable<Diagnostic> {
  if (!gcp?.accessToken || !gcp.credentials) return;
  yield error(
    ["gcp", "accessToken"],
    "gcp.accessToken and gcp.credentials are both set, here or in the stack config. Remove one of them.",
  );
}

function* checkNameIsNodeId({ metadata, spec }: TpuArgs): Iterable<Diagnostic> {
  if (spec.resourceID !== undefined || CLOUD_NAME.test(metadata.name)) return;
  yield error(
    ["metadata", "name"],
    `metadata.name is ${quote(metadata.name)}, which is not a node id. Use ${CLOUD_NAME_RULE}, or set spec.resourceID.`,
  );
}

function* checkCloudLabels({ metadata: { labels = {} } }: TpuArgs): Iterable<Diagnostic> {
  const keys = Object.keys(labels).filter((key) => !key.includes("/"));
  const keepOff = 'or give its key a prefix, such as "example.com/", to keep it off the node';
  for (const key of keys) {
    const value = ifKnown(() => labels[key]) ?? "";
    const label = `metadata.labels has ${quote(key)}: ${quote(value)}`;
    if (key === CREATION_LABEL || key === CONNECTOR_LABEL) {
      yield error(["metadata", "labels", key], `${label}, but that key is set for you. Remove it.`);
    } else if (!/^[a-z][-a-z0-9_]*$/.test(key) || !/^[-a-z0-9_]*$/.test(value)) {
      yield error(
        ["metadata", "labels", key],
        `${label}, which is not a Google Cloud label. Use lowercase letters, digits, "-" and "_" and begin the key with a letter, ${keepOff}.`,
      );
    }
  }
  if (keys.length > MAX_LABELS) {
    yield error(
      ["metadata", "labels"],
      `metadata.labels has ${keys.length} labels for the node, which takes ${MAX_LABELS}. Remove some.`,
    );
  }
}

function* checkDeletionPolicy({ metadata }: TpuArgs): Iterable<Diagnostic> {
  const policy = metadata.annotations?.[DELETION_POLICY];
  if (policy === undefined || ["abandon", "delete", "none"].includes(policy)) return;
  yield error(
    ["metadata", "annotations", DELETION_POLICY],
    `metadata.annotations[${quote(DELETION_POLICY)}] is ${quote(policy)}, which would not keep the node. Write "abandon" to keep it, or "delete".`,
  );
}

/** A spec that was copied from an object has a placeholder wherever a secret was. */
function* checkNoPlaceholders(args: TpuArgs): Iterable<Diagnostic> {
  for (const key of Object.keys(args.spec)) {
    for (const path of ifKnown(() => leafPaths(args, ["spec", key])) ?? []) {
      if (valueAt(args, path) !== SECRET_PLACEHOLDER) continue;
      yield error(
        path,
        `${formatPath(path)} is ${quote(SECRET_PLACEHOLDER)}, which stands for a secret in an object. Give the value, with pulumi.secret.`,
      );
    }
  }
}

const zonesOf = (args: TpuArgs): string[] => [zoneOf(args), ...(args.fallbackZones ?? [])];

/** The program's other TPUs in the same project for which `clashes` is known to hold. */
function findConflictingTpus(args: TpuArgs, program: Program, clashes: (other: TpuArgs) => boolean): string[] {
  const own = projectOf(args);
  return TPU_CLASSES.flatMap((className) =>
    program
      .all<TpuArgs>(className)
      .flatMap(
        (other) =>
          ifKnown(() => projectOf(other) === own && clashes(other) && `${className} ${quote(other.metadata.name)}`) ||
          [],
      ),
  );
}

function* checkCidrUniqueInProgram(args: TpuArgs, { program }: CheckInput): Iterable<Diagnostic> {
  const { cidrBlock } = args.spec;
  if (!isOwnCidrBlock(cidrBlock)) return;
  for (const conflicting of findConflictingTpus(args, program, (other) => other.spec.cidrBlock === cidrBlock)) {
    yield error(
      ["spec", "cidrBlock"],
      `spec.cidrBlock is ${quote(cidrBlock)}, which ${conflicting} of this program has too. Choose another /29, or leave it out.`,
    );
  }
}

function* checkNodeUniqueInProgram(args: TpuArgs, { program }: CheckInput): Iterable<Diagnostic> {
  const [ids, zones] = [new Set(possibleIdsOf(args)), zonesOf(args)];
  const isSameNode = (other: TpuArgs): boolean =>
    possibleIdsOf(other).some((id) => ids.has(id)) && zonesOf(other).some((zone) => zones.includes(zone));
  for (const conflicting of findConflictingTpus(args, program, isSameNode)) {
    yield error(
      nodeIdPath(args),
      `spec.resourceID comes to ${quote(nodeIdOf(args))}, ${ids.size > 1 ? "which leads to a" : "the"} node of ${conflicting} of this program. Choose another id.`,
    );
  }
}

export const tpuChecks: Check<TpuTypes>[] = [
  checkOneLogin,
  checkProject,
  checkNameIsNodeId,
  checkCloudLabels,
  checkDeletionPolicy,
  checkNoPlaceholders,
  checkCidrUniqueInProgram,
  checkNodeUniqueInProgram,
];
