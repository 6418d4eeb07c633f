// The form in which resources are stored in Pulumi's state. Every later release must read what this file writes.
import { FleetError } from "../common/errors";
import { isEmpty, type JsonObject, type Path, toJson, valueAt, withValueAt } from "../common/json";
import type { Mode } from "./arguments";
import type { AnyDefinition } from "./definition";
import type { Args, Resource, Saved } from "./resource";
import { parseUrn } from "./urn";

export const STATE_FORMAT = 1;

/** The arguments, at the keys where the program put them: only there does the engine keep a secret encrypted. */
interface Inputs extends JsonObject {
  owner: string;
  namespaceFromContext?: boolean;
  nameFromAlias?: boolean;
  secretPaths?: Path[];
}

interface Outputs extends Inputs {
  mode: Mode;
  status?: object;
  secrets?: Record<string, string>;
  record: Pick<Saved, "uid" | "clusterId" | "ownCluster" | "ownCrd" | "statusWriters" | "drift"> & {
    format: number;
    modeGiven?: boolean;
    unfinished?: boolean;
    memory?: JsonObject;
    /** The arguments' own values, wherever a refresh has put a live one in their place. */
    applied?: { at: Path; value?: unknown }[];
  };
}

export function definitionOf(owner: string, definitions: readonly AnyDefinition[]): AnyDefinition {
  const { className } = parseUrn(owner);
  const definition = definitions.find((candidate) => candidate.className === className);
  if (definition) return definition;
  throw new FleetError(`This release of pulumi-compute-fleet has no ${className}. Upgrade the package.`);
}

export function encodeInputs({ args, owner, namespaceFromContext, nameFromAlias, secretPaths }: Resource): JsonObject {
  return toJson({ ...args, owner, namespaceFromContext, nameFromAlias, secretPaths: orAbsent(secretPaths) });
}

export function decodeInputs(inputs: JsonObject, definition: AnyDefinition): Resource {
  const { owner, namespaceFromContext, nameFromAlias, secretPaths, ...args } = inputs as Inputs;
  return { definition, owner, args: args as Args, namespaceFromContext, nameFromAlias, secretPaths };
}

/** The arguments with the cluster's edits in them, which is what lets a preview name the drifted fields. */
export function withEdits(saved: Saved): Saved {
  return {
    ...saved,
    args: (saved.edits ?? []).reduce((args, { at, live }) => withValueAt(args, at, live), saved.args),
  };
}

export function encodeOutputs(saved: Saved): JsonObject {
  const { uid, clusterId, drift } = saved;
  const record: Outputs["record"] = {
    format: STATE_FORMAT,
    uid,
    clusterId,
    ownCluster: saved.ownCluster || undefined,
    ownCrd: saved.ownCrd || undefined,
    modeGiven: saved.args.mode !== undefined || undefined,
    statusWriters: orAbsent(saved.statusWriters),
    unfinished: saved.unfinished || undefined,
    memory: orAbsent(toJson(saved.memory)),
    drift,
    applied: saved.edits?.map(({ at }) => {
      // An edit may have added a whole object, which then has to go as a whole.
      const absent = at.findIndex((_, depth) => valueAt(saved.args, at.slice(0, depth + 1)) === undefined);
      return { at: absent < 0 ? at : at.slice(0, absent + 1), value: valueAt(saved.args, at) };
    }),
  };
  return toJson({
    ...encodeInputs(withEdits(saved)),
    mode: saved.mode,
    status: saved.status,
    secrets: orAbsent(saved.secrets),
    record,
  });
}

export function decodeOutputs(outputs: JsonObject, definition: AnyDefinition): Saved {
  const { mode, status, secrets = {}, record, ...inputs } = outputs as Outputs;
  const { format, modeGiven, unfinished = false, memory = {}, applied, ...rest } = record;
  if (format > STATE_FORMAT) {
    throw new FleetError(
      `Its state has format ${format}, from a newer pulumi-compute-fleet; this one reads up to ${STATE_FORMAT}. ` +
        "Upgrade the package. Nothing was changed.",
    );
  }
  const resource = decodeInputs(modeGiven ? { ...inputs, mode } : inputs, definition);
  const edits = applied?.map(({ at }) => ({ at, live: valueAt(resource.args, at) }));
  const args = (applied ?? []).reduce((restored, { at, value }) => withValueAt(restored, at, value), resource.args);
  return { ...resource, ...rest, args: toJson(args), mode, status, secrets, memory, unfinished, edits };
}

function orAbsent<T>(value: T): T | undefined {
  return isEmpty(value) ? undefined : value;
}
