// The form in which resources are stored in Pulumi's state. Every later release must read what this file writes.
import { FleetError } from "../common/errors";
import { isEmpty, type JsonObject, type Path, toJson, valueAt, withValueAt } from "../common/json";
import type { Mode } from "../framework/schema/arguments";
import type { AnyResourceType } from "../framework/resource-type";
import { placeholderPaths } from "../framework/object/placeholders";
import type { Args, Desired, State } from "../framework/resource";
import { repeatsSecret, secretTexts } from "../framework/schema/secrets";
import { parseUrn } from "../framework/urn";

/** Format 2 adds `record.stackId`, `onDelete` and the encrypted status and record. Format 1 reads as one that has none. */
const STATE_FORMAT = 2;

/** Stands in the place of an output that has gone into `secrets`, where the SDK then looks for it. */
const ENCRYPTED = { encrypted: true };

/** The arguments, at the keys where the program put them: only there does the engine keep a secret encrypted. */
interface Inputs extends JsonObject {
  /** The URN of the resource itself. The engine drops an input named `urn`. */
  owner: string;
  namespaceFromContext?: boolean;
  nameFromAlias?: boolean;
  secretPaths?: Path[];
}

interface Outputs extends Inputs {
  mode: Mode;
  status?: object;
  /** Always encrypted. Beside the hooks' secrets it holds a `status` or `record` that repeats a secret argument. */
  secrets?: Partial<Pick<Outputs, "status" | "record">>;
  record: Pick<State, "uid" | "stackId" | "clusterId" | "restoredAt" | "ownCrd" | "drift"> & {
    /** `State.selfHosted` */
    ownCluster?: boolean;
    /** `State.acceptedWrites` */
    statusWriters?: string[];
    format: number;
    modeGiven?: boolean;
    unfinished?: boolean;
    /** `State.privateState` */
    memory?: JsonObject;
    /** The arguments' own values, wherever a refresh has put a live one in their place. */
    applied?: { at: Path; value?: unknown }[];
  };
}

export function findType(urn: string, types: readonly AnyResourceType[]): AnyResourceType {
  const { className } = parseUrn(urn);
  const type = types.find((candidate) => candidate.className === className);
  if (type) return type;
  throw new FleetError(`This release of pulumi-compute-fleet has no ${className}. Upgrade the package.`);
}

export function encodeInputs({ args, urn, namespaceFromContext, nameFromAlias, secretPaths }: Desired): JsonObject {
  return toJson({ ...args, owner: urn, namespaceFromContext, nameFromAlias, secretPaths: orAbsent(secretPaths) });
}

export function decodeInputs(inputs: JsonObject, type: AnyResourceType): Desired {
  const { owner, namespaceFromContext, nameFromAlias, secretPaths, ...args } = inputs as Inputs;
  return { type, urn: owner, args: args as Args, namespaceFromContext, nameFromAlias, secretPaths };
}

/** The arguments with the cluster's edits in them, which is what lets a preview name the drifted fields. */
export function withEdits(state: State): State {
  return {
    ...state,
    args: (state.edits ?? []).reduce((args, { path, live }) => withValueAt(args, path, live), state.args),
  };
}

export function encodeOutputs(state: State): JsonObject {
  const { uid, stackId, clusterId, restoredAt, drift, status } = state;
  const record: Outputs["record"] = {
    format: STATE_FORMAT,
    uid,
    stackId,
    clusterId,
    restoredAt,
    ownCluster: state.selfHosted || undefined,
    ownCrd: state.ownCrd || undefined,
    modeGiven: state.args.mode !== undefined || undefined,
    statusWriters: orAbsent(state.acceptedWrites),
    unfinished: state.unfinished || undefined,
    memory: orAbsent(toJson(state.privateState)),
    drift,
    applied: state.edits?.map(({ path: at }) => {
      // An edit may have added a whole object, which then has to go as a whole.
      const absent = at.findIndex((_, depth) => valueAt(state.args, at.slice(0, depth + 1)) === undefined);
      return { at: absent < 0 ? at : at.slice(0, absent + 1), value: valueAt(state.args, at) };
    }),
  };
  const encrypted = findRepeatedSecrets(state, { status, record });
  return toJson({
    ...encodeInputs(withEdits(state)),
    mode: state.mode,
    status: encrypted.status ? ENCRYPTED : status,
    secrets: orAbsent({ ...state.secrets, ...encrypted }),
    record: encrypted.record ? { format: STATE_FORMAT, ...ENCRYPTED } : record,
  });
}

export function decodeOutputs(outputs: JsonObject, type: AnyResourceType): State {
  const { mode, status: plainStatus, record: plainRecord, secrets: encrypted = {}, ...inputs } = outputs as Outputs;
  const { status = plainStatus, record = plainRecord, ...secrets } = encrypted;
  const { format, modeGiven, unfinished = false, memory = {}, applied, ownCluster, statusWriters, ...rest } = record;
  if (format > STATE_FORMAT) {
    throw new FleetError(
      `Its state has format ${format}, from a newer pulumi-compute-fleet; this one reads up to ${STATE_FORMAT}. ` +
        "Upgrade the package. Nothing was changed.",
    );
  }
  const resource = decodeInputs(modeGiven ? { ...inputs, mode } : inputs, type);
  const edits = applied?.map(({ at }) => ({ path: at, live: valueAt(resource.args, at) }));
  const args = (applied ?? []).reduce((restored, { at, value }) => withValueAt(restored, at, value), resource.args);
  if (format === 1 && mode === "direct" && placeholderPaths(resource).length > 0)
    rest.drift ??= "Its object holds a secret in plain text, which is taken out. Rotate that secret.";
  const exposesSecret = !isEmpty(findRepeatedSecrets(resource, { status: plainStatus, record: plainRecord }));
  return {
    ...resource,
    ...rest,
    args: toJson(args),
    mode,
    status,
    secrets,
    privateState: memory,
    selfHosted: ownCluster,
    acceptedWrites: statusWriters,
    unfinished,
    edits,
    exposesSecret,
  };
}

/** The outputs that repeat something that the program passed as a secret. */
function findRepeatedSecrets(
  { args, secretPaths = [] }: Desired,
  outputs: Pick<Outputs, "status" | "record">,
): NonNullable<Outputs["secrets"]> {
  const secrets = secretTexts(args, secretPaths);
  return Object.fromEntries(Object.entries(outputs).filter(([, value]) => repeatsSecret(value, secrets)));
}

function orAbsent<T>(value: T): T | undefined {
  return isEmpty(value) ? undefined : value;
}
