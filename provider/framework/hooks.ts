// What a resource class implements: for each operation it observes, plans and applies.
import type { Kube } from "../clients/kubernetes/client";
import type { LiveObject } from "../clients/kubernetes/objects";
import type { JsonObject, Path } from "../common/json";
import type { Deadline, NotYet, WaitOptions } from "../common/wait";
import type { Cache } from "./cache";
import type { Diagnostic } from "./diagnostics";
import type { Effect } from "./effects";
import type { Guard } from "./guards";
import type { Redactor } from "./redactor";
import type { Mode } from "./schema/arguments";
import type { StoreKind } from "./stores/store";
import type { Live, Log, Prior, Program, Types } from "./types";

/** The resource that an operation is about, as it stood when the operation was planned. */
export interface ResourceRequest<T extends Types> {
  urn: string;
  /** Tells this stack from others with the same URNs. A resource that release 0.1 deployed has none. */
  stackId?: string;
  /** The id that the stack's new objects get. A refresh and a destroy do not know it. */
  runningStackId?: string;
  /** In a delete or a refresh, those last applied. In a preview, reading an unknown value throws. */
  args: T["args"];
  /** Where the program passed secrets, beyond the fields that always are. */
  secretPaths: readonly Path[];
  /** Where a preview cannot ask the cluster, and neither the program nor the state has a mode, this is `direct`. */
  mode: Mode;
  store: StoreKind;
  /**
   * Its own object, or the one that it is about to adopt. Absent before that is made, when someone deleted it, and in
   * a plan with no `observed`. Until a replacement's delete has run, it may be the old resource's.
   */
  object?: Live<T>;
  /** The cluster was restored from a backup, and `object` is not yet written again. Its records yield to the state's. */
  isRestored?: boolean;
  status?: T["status"];
  privateState: Readonly<Partial<T["privateState"]>>;
  /** What its constructor says of the whole program. A refresh and a plain delete have none. */
  outline?: string;
}

export interface DeployRequest<T extends Types> extends ResourceRequest<T> {
  /** Set in an update. After a failure or a kill it is not the whole truth, so prefer what is observed. */
  prior?: Prior<T>;
  /** In the create of a replacement, the resource that is deleted first. */
  replaces?: Prior<T>;
  /** `object` has another owner or none, and is about to be taken over. */
  adopting: boolean;
  /** The arguments as written, before defaults and units. */
  given: JsonObject;
  /** It depends on another resource, which may yet bring what the cluster lacks. */
  dependent: boolean;
  program: Program;
  /** Whether an object of this kind, under any name, belongs to this very resource. */
  isOwn(object: LiveObject): boolean;
}

export interface DeleteRequest<T extends Types> extends ResourceRequest<T> {
  /** In a replacement, the arguments of what is created next. Their switches count, and not those of `args`. */
  successor?: T["args"];
  /** The replacement was asked for by name, as with `up --replace`. */
  forced: boolean;
  /** Empty in a destroy. */
  program: Program;
  /** In a review, what the plan's creates and updates will have done to the cluster by then. */
  earlierEffects?: readonly Effect[];
}

/**
 * - `preview`: no Secret may be read and no host dialled.
 * - `beforeDelete`: the create of a replacement is tried out in the deployment, while the old resource is still whole.
 */
export type Stage = "preview" | "beforeDelete" | "deployment";

export interface ReadContext<Request> {
  readonly request: Request;
  readonly stage: Stage;
  /** The cluster that holds the object. Reading it throws unless there is one. */
  readonly kube: Kube;
  /** Shared by the resources of this run that are in the same cluster. */
  readonly cache: Cache;
  /** Kept in the state like `privateState`, but encrypted and hidden in messages. */
  readonly secrets: Record<string, string>;
  readonly redactor: Pick<Redactor, "add" | "redactOutput">;
  readonly deadline: Deadline;
  readonly log: Log;
  /** `waitFor`, with this operation's deadline and progress line. */
  waitFor<Result>(goal: string, probe: () => Promise<Result | NotYet>, options?: Partial<WaitOptions>): Promise<Result>;
}

/** A resource's own object, in whichever store keeps it. */
export interface OwnObject<T extends Types> {
  /** As last read or written. */
  readonly current: Live<T> | undefined;
  /** Whether this operation has written it. */
  readonly written: boolean;
  read(): Promise<Live<T> | undefined>;
  /** Applies the manifest with this resource as its owner. Call it again when `privateState` changes the manifest. */
  write(): Promise<void>;
  /** Sets the whole status, of the object and of the output. It writes nothing if the object has it already. */
  writeStatus(status: T["status"]): Promise<void>;
  /** Returns once the object is gone. */
  delete(): Promise<void>;
  /** Leaves the object with no owner. `removeFields` also takes off all that only this package had set. */
  disown(options?: { removeFields?: boolean }): Promise<void>;
}

export interface ApplyContext<T extends Types, Request> extends ReadContext<Request> {
  readonly object: OwnObject<T>;
  /** Saved in the state, also when a create or an update fails. Not encrypted. */
  readonly privateState: Partial<T["privateState"]>;
  /** The `status` output. It follows the object's unless it is set here. */
  status?: T["status"];
  /** For effects that only the work itself discovers. Throws if a guard refuses them, or the plan destroys less. */
  assertPlanned(effects: Effect[]): void;
}

/** A resource's steps add their own `action` and data. */
export interface Step {
  action: string;
  effects?: Effect[];
}

export interface Plan<S extends Step = Step> {
  steps: S[];
  diagnostics?: Diagnostic[];
  /**
   * Why something could not be observed. That stops a delete, unless `onDelete` is `"delete"`. In a create or an update
   * it is only a warning, so outside a preview `observe` throws if it cannot see what a guard needs.
   */
  notChecked?: string[];
  /** The object is someone else's and has no owner, so writing our fields to it needs no `adopt`. */
  borrowsObject?: boolean;
  /** It takes over something other than its object, such as a machine that exists, so it is judged as an adoption. */
  adopts?: boolean;
  /** The steps are safe although an operator writes the object's status too. */
  toleratesOperator?: boolean;
  /** The id of a cluster that it restores from a backup. The resources in that cluster are then deployed again. */
  restoresCluster?: string;
}

export interface Action<T extends Types, Request, Observed = unknown, S extends Step = Step> {
  /** Changes nothing in the world. It may fill the run's cache and keep `secrets`. */
  observe(context: ReadContext<Request>): Promise<Observed>;
  /**
   * Pure, and may be called more than once. The preview prints it and the deployment runs it. `observed` is absent
   * where a preview could ask nothing, and when the framework only wants to know `borrowsObject`.
   */
  plan(request: Request, observed: Observed | undefined): Plan<S>;
  /** Runs the steps. Each does only what is missing, so that a run can be repeated after a kill at any point. */
  apply(steps: S[], context: ApplyContext<T, Request>, observed: Observed): Promise<void>;
}

export interface Refreshed<T extends Types> {
  status?: T["status"];
  privateState?: Partial<T["privateState"]>;
  /** Drops the resource from the state. The default is true exactly when its object is gone. */
  gone?: boolean;
  /** Why the next `up` has work to do, beyond edits to the object, which are noticed anyway. */
  drift?: string;
}

/** Credentials change by an update of the state alone, which has no plan to find that they do not work. */
export interface CredentialHooks<T extends Types> {
  /** Pure, for the preview of such an update. */
  check: (args: T["args"]) => Iterable<Diagnostic>;
  haveChanged(args: T["args"], prior: Prior<T>): boolean;
  /** Runs first in any update in which they have. If it throws, the state stays as it was. It may have no cluster. */
  verify(context: ReadContext<ResourceRequest<T> & { prior: Prior<T> }>): Promise<void>;
}

/** They are called in both modes and for every store. */
export interface Hooks<T extends Types> {
  /** Create, update and resume. It has to write the object. */
  deploy: Action<T, DeployRequest<T>>;
  /** The default deletes the object. */
  delete?: Action<T, DeleteRequest<T>>;
  /** In place of `delete` under `onDelete: "release"`. The default disowns the object. */
  release?: Action<T, DeleteRequest<T>>;
  /** Only reads. */
  refresh?(context: ReadContext<ResourceRequest<T>>): Promise<Refreshed<T>>;
  /**
   * Only reads, and has no cluster. An `up` that has no work to do on a resource that `isUnconfirmed` calls it, and a
   * preview never does. It logs what has gone wrong since.
   */
  confirm?(context: ReadContext<ResourceRequest<T> & { given: JsonObject }>): Promise<void>;
  /** For switches that only this class has. They run beside the common guards, on the effects of every plan. */
  guards?: Guard<T>[];
  credentials?: CredentialHooks<T>;
}

export function effectsOf({ steps }: Plan): Effect[] {
  return steps.flatMap(({ effects = [] }) => effects);
}
