import type { z } from "zod";
import type { JsonObject, Path } from "../common/json";
import type { Deadline, NotYet, WaitOptions } from "../common/wait";
import type { Kube } from "../clients/kubernetes/connect";
import type { Kind, LiveObject, Manifest, ObjectRef } from "../clients/kubernetes/objects";
import type { CommonArgs, Mode } from "./schema/arguments";
import type { OnChange } from "./schema/fields";

/** The types of one resource. `memory` is what its hooks keep in the state, as plain JSON. */
export interface Shape {
  args: CommonArgs;
  status: object;
  memory: object;
}

/** What the state holds of a deployed resource. */
export interface Deployed<R extends Shape> {
  /** The arguments last applied. Edits made in the cluster never show here. */
  args: R["args"];
  mode: Mode;
  status?: R["status"];
  memory: Partial<R["memory"]>;
  /** The id of the stack as it was written beside the owner. Release 0.1 wrote none. */
  stackId?: string;
  /** Where the program passed secrets, beyond the fields that always are. */
  secretPaths?: Path[];
  /** The last create or update failed half-way, so the world may be behind `args`. */
  unfinished: boolean;
}

export interface Finding {
  severity: "refusal" | "warning" | "note";
  /** Names the field, the value and the way out. The resource's name is put in front of it. */
  message: string;
}

export const refusal = (message: string): Finding => ({ severity: "refusal", message });
export const warning = (message: string): Finding => ({ severity: "warning", message });
/** Tells what a change will do, where the diff alone cannot. */
export const note = (message: string): Finding => ({ severity: "note", message });

/**
 * The program's other resources in the same cluster that the engine has checked so far, which includes all that this
 * one depends on. Their arguments are guarded like a rule's own.
 */
export interface Program {
  all<Args extends CommonArgs>(className: string): Args[];
  /** Like `all`, in whatever cluster. */
  anywhere<Args extends CommonArgs>(className: string): Args[];
  find<Args extends CommonArgs>(className: string, ref: ObjectRef): Args | undefined;
  /** The resource whose object was `ref`, if its replacement is planned. It may have another name now. */
  findReplaced<Args extends CommonArgs>(className: string, ref: ObjectRef): Args | undefined;
}

export interface Surroundings {
  program: Program;
  /** The arguments as written, before defaults and units, and guarded. */
  given: JsonObject;
}

export interface Plan<R extends Shape> {
  /** The resource's URN. */
  owner: string;
  /** As `Context.stackId`. In a stack's first preview it matches nothing. */
  stackId?: string;
  /** Absent for a new resource. A replacement is planned twice: with it, and then as a new resource. */
  previous?: Deployed<R>;
  program: Program;
  /** Neither the program nor the stack's config names `metadata.namespace`. */
  namespaceFromContext?: boolean;
}

export interface LivePlan<R extends Shape> extends Plan<R> {
  kube: Kube;
  mode: Mode;
  /** As `Surroundings.given`. */
  given: JsonObject;
  /** As `Context.runningStackId`. */
  runningStackId?: string;
  /** The resource's own object, if it exists and is ours or about to be adopted. */
  object?: Live<R>;
  /** `object` has another owner or none, and is about to be taken over. */
  adopting: boolean;
  /** It waits for something else, which may yet bring what the cluster lacks. */
  dependent?: boolean;
  /** Whether an object of this kind, under any name, belongs to this very resource. */
  isOwn(object: LiveObject): boolean;
  /** In the second plan of a replacement, the resource that is deleted first. */
  replaces?: Deployed<R>;
  /** Shares one read, such as a list, among all resources of a run that ask for the same key. */
  once<T>(key: string, read: () => Promise<T>): Promise<T>;
}

export interface Replacement<R extends Shape> {
  /** The resource that is deleted first. */
  previous: Deployed<R>;
  /** The engine was told to replace it, as by `up --replace`, and asked for no diff. That stands for `allowWipe`. */
  forced: boolean;
}

/**
 * Rules are written as if every value were known and valid. Reading one that is not ends that rule quietly, and keeps
 * what it has yielded; `ifKnown()` reads one without ending it. So keep rules small, one concern each.
 */
export type Rule<R extends Shape, Extra = Surroundings> = (args: R["args"], extra: Extra) => Iterable<Finding>;
export type LiveRule<R extends Shape> = (
  args: R["args"],
  plan: LivePlan<R>,
) => AsyncIterable<Finding> | Iterable<Finding>;

export interface Change {
  /** As `formatPath` writes it, such as `spec.zone`. */
  path: string;
  effect: OnChange;
  before?: unknown;
  after?: unknown;
  /** The new value is not known yet. */
  unknown?: boolean;
  secret?: boolean;
}

export type Live<R extends Shape> = LiveObject<R["args"]["spec"], R["status"]>;

export interface Log {
  /** A passing line on the resource's row. */
  progress(message: string): void;
  info(message: string): void;
  warn(message: string): void;
}

/** What a hook works with. */
export interface Context<R extends Shape> {
  readonly owner: string;
  /**
   * Tells this stack from others with the same URNs. It is the present stack's id in a create, an adoption and a move,
   * and otherwise the one recorded then, if any.
   */
  readonly stackId?: string;
  /** The id that the stack's new objects get. A refresh and a destroy do not know it. */
  readonly runningStackId?: string;
  /** In a delete or a refresh, the arguments last applied. */
  readonly args: R["args"];
  /** Where the program passed secrets, beyond the fields that always are. */
  readonly secretPaths: readonly Path[];
  /** Set in an update. Prefer `memory` and the cluster: after a failure or a kill it is not the whole truth. */
  readonly previous?: Deployed<R>;
  readonly mode: Mode;
  /** Saved in the state, also when a create or update fails. Not encrypted. */
  readonly memory: Partial<R["memory"]>;
  /** Like `memory`, but encrypted and kept out of messages. */
  readonly secrets: Record<string, string>;
  /** There is no `kube`: the object goes to a file, or its cluster is yet to be founded or has been let go. */
  readonly rendering: boolean;
  readonly kube: Kube;
  /** The resource's own object as last seen. Absent before it is made, and when someone has deleted it. */
  readonly object?: Live<R>;
  /** The existing object had another owner or none, and `adopt` lets this resource take it. */
  readonly adopting: boolean;
  /** This delete is the first half of a replacement. */
  readonly replacing: boolean;
  /** As `Replacement.forced`, when `replacing`. */
  readonly forced: boolean;
  /** When `replacing`, the arguments of what comes next. */
  readonly successor?: R["args"];
  /** The arguments whose guards count: in a replacement the new ones, and otherwise `args`. */
  readonly switches: R["args"];
  /** In `checkCreate`, the resource that is about to be deleted. */
  readonly replaces?: Deployed<R>;
  /** The delete is only being planned, so no Secret and no SSH may be used. */
  readonly preview: boolean;
  /** The `status` output. It follows the object's unless a hook sets it. */
  status?: R["status"];
  readonly deadline: Deadline;
  readonly log: Log;
  /** `waitFor`, with this operation's deadline and progress line. */
  waitFor<T>(goal: string, probe: () => Promise<T | NotYet>, options?: Partial<WaitOptions>): Promise<T>;
  /** Reads the object again. */
  reload(): Promise<Live<R> | undefined>;
  /** Applies the manifest again, after `memory` has changed what is in it. */
  apply(): Promise<void>;
  /** Sets the whole status, of the object (if there is one) and of the output. Writes nothing if it is so already. */
  writeStatus(status: R["status"]): Promise<void>;
  /** Keeps a value out of every message of this run. */
  conceal(secret: string): void;
  /** Another program's output without the secrets that it may repeat. */
  redact(text: string): string;
  /** One value for the whole run, by key: a connection pool, a batch, a lock. */
  shared<T>(key: string, make: () => T): T;
}

export interface Observation {
  /** Drops the resource from the state. The default is true exactly when its object is gone. */
  gone?: boolean;
  /** Why the next `up` has work to do, beyond edits to the object, which are noticed anyway. */
  drift?: string;
}

/**
 * The work itself. Each hook looks at what is there and does what is missing, so that it can be run again after a
 * failure or a kill at any point. Throw a `FleetError` to fail.
 */
export interface Hooks<R extends Shape> {
  /** Direct mode, before the object is applied. */
  prepare?(context: Context<R>): Promise<void>;
  /** Direct mode, when the object cannot be applied: gives back what `prepare` took, and clears it from `memory`. */
  abandon?(context: Context<R>, cause: unknown): Promise<void>;
  /** Direct mode, after the object is applied: does the work and writes the status. */
  provision?(context: Context<R>): Promise<void>;
  /** Controller mode on a cluster, after the object is applied, unless `wait` is false. It only reads. */
  awaitController?(context: Context<R>): Promise<void>;
  /** After the object's file is written or removed: keeps the files that go with it in step. */
  render?(context: Context<R>): Promise<void>;
  /** Refresh, in both modes. It only reads, and may set `status` and `memory`. */
  observe?(context: Context<R>): Promise<Observation | undefined>;
  /**
   * Both modes, before a delete touches anything and in the preview of a replacement. It only reads. It returns what
   * uses the thing, such as `Deployment "web"`, and throws for a refusal that `onDelete` does not lift.
   */
  guardDelete?(context: Context<R>): Promise<string[] | void>;
  /** Both modes, before a replacement's delete, in the context of the new resource: throws if that cannot be made. */
  checkCreate?(context: Context<R>): Promise<void>;
  /** Direct mode, before the object is deleted. */
  teardown?(context: Context<R>): Promise<void>;
  /** Direct mode, once the object is gone. */
  finalize?(context: Context<R>): Promise<void>;
  /** Both modes, in place of a delete under `onDelete: "release"`, before the object loses its owner. */
  release?(context: Context<R>): Promise<void>;
}

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  /** 1 shows it under `-o wide` only. */
  priority?: number;
}

/** What this package's CRD for a kind is generated from. */
export interface CrdSource {
  kind: Kind;
  description: string;
  shortNames?: string[];
  /** The top-level fields beside `metadata`. One named `status` becomes a subresource. */
  fields: Record<string, z.ZodType>;
  /** `Age` is added. */
  columns: PrinterColumn[];
}

/** Everything that the lifecycle knows about one resource class. */
export interface Definition<R extends Shape> {
  className: string;
  /** The kind of the object that it emits. */
  kind: Kind;
  /** Installed by `installCrds`. Whose it is decides the default mode. */
  crd: CrdSource;
  /** A strict object of `metadata`, `spec`, `commonFields` and the rest. Parsing its own result must change nothing. */
  schema: z.ZodType<R["args"]>;
  statusSchema: z.ZodType<R["status"]>;
  /** The bound of an operation that has no `customTimeouts`. The default is ten minutes. */
  timeoutMs?: number;

  /** Pure: the defaults that depend on other fields. `args` may hold `UNKNOWN`, and `given` is guarded. */
  fillDefaults?(args: R["args"], given: JsonObject): R["args"];
  /** Pure, and run at every check. */
  rules?: Rule<R>[];
  /** Pure, and run for new or changed inputs: rules about a change, and between the resources of a program. */
  planRules?: Rule<R, Plan<R>>[];
  /** Run for new or changed inputs. They only read, and need no Secret and no SSH. */
  liveRules?: LiveRule<R>[];
  /** Pure, and run in the preview of a replacement and before its delete: the guards that its loss meets as an edit. */
  replaceRules?: Rule<R, Replacement<R>>[];
  /** Why `up` has work to do although the arguments are the same, such as something unsafe that an earlier release left. */
  pendingWork?(previous: Deployed<R>, args: R["args"]): string | undefined;
  /** Corrects the changes that the schema finds, where more than one field or the state decides. `args` is guarded. */
  reviseChanges?(changes: Change[], args: R["args"], previous: Deployed<R>): Change[];
  /** Why a replacement, for any cause, would destroy data. A clause that follows "but", then the way out. */
  irreplaceable?(previous: Deployed<R>, args: R["args"]): string | undefined;

  /** The object to emit, if not simply `metadata` and `spec`. The marks are added to it. Pure. */
  manifest?(args: R["args"], state: { mode: Mode; memory: Partial<R["memory"]> }): Manifest;
  /** For a resource whose `spec` and `status` are not its object's: only `metadata` is then watched for drift. */
  hasOwnSpec?: boolean;
  /** The object is someone else's. It must exist, it is marked without `adopt`, and a delete only removes our fields. */
  borrowsObject?(args: R["args"]): boolean;
  /** The default mode on a cluster, for a kind that has no operator. */
  defaultMode?: Mode;
  /** Direct mode needs no cluster: it may be asked for while rendering, and cleans up after `deleteUnreachable`. */
  directWithoutCluster?: boolean;
  /**
   * The resource founds the cluster that will hold its object. This is asked once, of a new resource. `prepare` then
   * runs with no `kube` and leaves that cluster's kubeconfig in `secrets.kubeconfig`. The object ends with the cluster,
   * and `guardDelete` and `teardown` run without `kube` if it does not answer.
   */
  bringsCluster?(args: R["args"]): boolean;
  /** Direct mode, when asked for by name, goes on although an operator writes the status too. */
  toleratesOperator?: boolean;

  /** Loaded on first use. */
  hooks(): Promise<Hooks<R>>;
}

/** A resource of which the lifecycle knows only what all have in common. */
export interface AnyShape extends Shape {
  args: CommonArgs & JsonObject;
  memory: JsonObject;
}
export type AnyDefinition = Definition<AnyShape>;

export function defineResource<R extends Shape>(definition: Definition<R>): AnyDefinition {
  return definition as unknown as AnyDefinition;
}
