// The data that the framework and the resources share.
import type { LiveObject, ObjectRef } from "../clients/kubernetes/objects";
import type { JsonObject, Path } from "../common/json";
import type { CommonArgs, Mode } from "./schema/arguments";

/** The types of one resource class. `privateState` is what its hooks keep in Pulumi's state, as plain JSON. */
export interface Types {
  args: CommonArgs;
  status: object;
  privateState: object;
}

/** A resource of which only what all classes share is known. */
export interface AnyTypes extends Types {
  args: CommonArgs & JsonObject;
  privateState: JsonObject;
}

/** A resource's own object, as the API server returns it. */
export type Live<T extends Types> = LiveObject<T["args"]["spec"], T["status"]>;

/** What Pulumi's state holds of a deployed resource. */
export interface Prior<T extends Types> {
  /** The arguments last applied. Edits made in the cluster never show here. */
  args: T["args"];
  mode: Mode;
  status?: T["status"];
  privateState: Partial<T["privateState"]>;
  /** The stack id that was written on its object. Release 0.1 wrote none. */
  stackId?: string;
  /** Where the program passed secrets, beyond the fields that always are. */
  secretPaths?: Path[];
  /** The last create or update failed half-way, so the world may be behind `args`. */
  unfinished: boolean;
}

/** A value that is kept up to date as resources are checked, so that no check has to visit them all. */
export interface Summary<Args, Value> {
  create(): Value;
  /** A resource that is checked twice, as a replacement is, is added twice. */
  add(value: Value, args: Args): void;
}

/**
 * The other resources of the program that the engine has checked so far, which includes all that this one depends on.
 * Reading an unknown value of their arguments throws, as it does for a check's own.
 */
export interface Program {
  /** Those in the same cluster. */
  all<Args extends CommonArgs>(className: string): Args[];
  /** Those in any cluster. */
  anywhere<Args extends CommonArgs>(className: string): Args[];
  /** The `outline` of each, in any cluster. */
  outlines(className: string): string[];
  find<Args extends CommonArgs>(className: string, ref: ObjectRef): Args | undefined;
  /** Whether the program declares it and this run does not write its object, so that a missing one stays missing. */
  isUnchanged(className: string, ref: ObjectRef): boolean;
  /** The resource whose object was `ref`, if its replacement is planned. It may have another name now. */
  findReplaced<Args extends CommonArgs>(className: string, ref: ObjectRef): Args | undefined;
  /** A summary of those in the same cluster. It may hold an earlier check of this very resource. */
  summarize<Args extends CommonArgs, Value>(className: string, summary: Summary<Args, Value>): Value;
}

export interface Log {
  /** A passing line on the resource's row. */
  progress(message: string): void;
  info(message: string): void;
  /** `brief` is shown in the place of `message` where another resource has had the same. */
  warn(message: string, brief?: string): void;
}
