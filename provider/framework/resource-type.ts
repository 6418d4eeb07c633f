import type { z } from "zod";
import type { Kind, Manifest } from "../clients/kubernetes/objects";
import type { JsonObject } from "../common/json";
import { type Diagnostic, error } from "./diagnostics";
import type { Hooks } from "./hooks";
import type { CommonArgs } from "./schema/arguments";
import type { Change } from "./schema/changes";
import type { CrdSource } from "./schema/crd";
import type { AnyTypes, Prior, Program, Types } from "./types";

export interface CheckInput {
  program: Program;
  /** The arguments as written, before defaults and units. */
  given: JsonObject;
}

/** Pure, and run on every preview. See `runChecks` for unknown values. */
export type Check<T extends Types> = (args: T["args"], input: CheckInput) => Iterable<Diagnostic>;

/** Everything that the framework knows about one resource class. */
export interface ResourceType<T extends Types> {
  className: string;
  /** The kind of the object that it emits. */
  kind: Kind;
  /** Installed by `installCrds`. Whose it is in the cluster decides the default mode. */
  crd: CrdSource;
  /** A strict object of `metadata`, `spec`, `commonFields` and the rest. Parsing its own result must change nothing. */
  schema: z.ZodType<T["args"]>;
  statusSchema: z.ZodType<T["status"]>;
  /** The bound of an operation that has no `customTimeouts`. The default is ten minutes. */
  timeoutMs?: number;
  /** Pure. The defaults that depend on other fields. `args` may hold `UNKNOWN`. */
  fillDefaults?(args: T["args"], given: JsonObject): T["args"];
  /** Pure, and run on the arguments as written, before all else. What it refuses is not looked at any further. */
  checkLimits?(this: void, given: JsonObject): Iterable<Diagnostic>;
  checks?: Check<T>[];
  /** Corrects the changes that the schema finds, where several fields or the state decide. It contacts nothing. */
  diff?(changes: Change[], args: T["args"], prior: Prior<T>, outline?: string): Change[];
  /** Pure. Whether the last deployment began something and did not wait for its outcome. See `Hooks.confirm`. */
  isUnconfirmed?(prior: Prior<T>): boolean;
  /** Pure. The object to emit, if that is not simply `metadata` and `spec`. */
  manifest?(args: T["args"], state: Pick<Prior<T>, "mode" | "privateState">): Manifest;
  /** Labels outside `compute-fleet/` that `manifest` adds by itself, and that an adoption may therefore replace. */
  generatedLabels?: string[];
  /** Whether a new resource creates the cluster that will hold its object. See `SelfHostedStore`. */
  isSelfHosted?(args: T["args"]): boolean;
  /** Pure. Whether the deployment restores the cluster that it created, which then need not answer a preview. */
  restoresOwnCluster?(args: T["args"], prior: Prior<T> | undefined): boolean;
  /** Loaded on first use, so that an unchanged preview loads no client. */
  hooks(): Promise<Hooks<T>>;
}

export type AnyResourceType = ResourceType<AnyTypes>;

export function defineResourceType<T extends Types>(type: ResourceType<T>): AnyResourceType {
  return type as unknown as AnyResourceType;
}

/** False where the object is of a built-in kind. The resource's `spec` and `status` are then not the object's. */
export function emitsCustomResource({ kind, crd }: AnyResourceType): boolean {
  return kind.kind === crd.kind.kind;
}

/** The check of a class whose direct mode needs a cluster. */
export function* checkDirectModeHasCluster({ cluster, mode }: CommonArgs): Iterable<Diagnostic> {
  if (cluster?.renderYamlToDirectory && mode === "direct") {
    yield error(
      ["mode"],
      'mode is "direct", which needs a cluster, but cluster.renderYamlToDirectory is set. Remove one of them.',
    );
  }
}
