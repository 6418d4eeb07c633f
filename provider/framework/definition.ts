// Runs resource classes that are written as rules and hooks on the contract of `hooks.ts`, until each is converted.
import type { z } from "zod";
import type { Kube } from "../clients/kubernetes/client";
import { hasStatus } from "../clients/kubernetes/errors";
import type { Kind, LiveObject, Manifest } from "../clients/kubernetes/objects";
import { FleetError } from "../common/errors";
import { formatPath, type JsonObject, type Path, valueAt } from "../common/json";
import { listOf } from "../common/text";
import type { Deadline, NotYet, WaitOptions } from "../common/wait";
import { cacheKey } from "./cache";
import { type Diagnostic, error, info, isError, runChecks, throwErrors, warning as warn } from "./diagnostics";
import type * as contract from "./hooks";
import { type AnyResourceType, checkDirectModeHasCluster, type CheckInput } from "./resource-type";
import type { CommonArgs, Mode } from "./schema/arguments";
import type { Change as PathChange } from "./schema/changes";
import type { CrdSource } from "./schema/crd";
import type { OnChange } from "./schema/fields";
import type { AnyTypes, Log, Prior, Program } from "./types";
import { ifKnown, isUnknownValue } from "./unknown";

export type { CrdSource, Log, Program };
export type { PrinterColumn } from "./schema/crd";
export type Finding = Diagnostic;
export type Surroundings = CheckInput;
export type AnyDefinition = AnyResourceType;
export const refusal = (message: string): Finding => error([], message);
export const warning = (message: string): Finding => warn([], message);
export const note = (message: string): Finding => info([], message);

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

export interface Plan<R extends Shape> {
  /** The resource's URN. */
  owner: string;
  /** As `Context.stackId`. In a stack's first preview it matches nothing. */
  stackId?: string;
  /** Absent for a new resource. A replacement is planned twice: with it, and then as a new resource. */
  previous?: Deployed<R>;
  program: Program;
  namespaceFromContext?: boolean;
}

export interface LivePlan<R extends Shape> extends Plan<R> {
  kube: Kube;
  mode: Mode;
  given: JsonObject;
  runningStackId?: string;
  dependent?: boolean;
  /** The resource's own object, if it exists and is ours or about to be adopted. */
  object?: Live<R>;
  /** `object` has another owner or none, and is about to be taken over. */
  adopting: boolean;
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
 * what it has yielded; `known()` reads one without ending it. So keep rules small, one concern each.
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

export type Live<R extends Pick<Shape, "args" | "status">> = LiveObject<R["args"]["spec"], R["status"]>;

/** What a hook works with. */
export interface Context<R extends Shape> {
  readonly owner: string;
  /**
   * Tells this stack from others with the same URNs. It is the present stack's id in a create, an adoption and a move,
   * and otherwise the one recorded then, if any.
   */
  readonly stackId?: string;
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

type Read = contract.ReadContext<
  contract.ResourceRequest<AnyTypes> & Partial<contract.DeployRequest<AnyTypes> & contract.DeleteRequest<AnyTypes>>
>;
type Old = Definition<AnyShape>;

const asDeployed = (prior?: Prior<AnyTypes>): Deployed<AnyShape> | undefined =>
  prior && { ...prior, memory: prior.privateState };
const sharedValues = new WeakMap<object, Map<string, unknown>>();

function asContext(read: Read): Context<AnyShape> {
  const { request } = read;
  const apply = "object" in read ? (read as contract.ApplyContext<AnyTypes, unknown> & Read) : undefined;
  const holder = apply ?? { status: request.status };
  const hasCluster = (): boolean => {
    try {
      return Boolean(read.kube);
    } catch {
      return false;
    }
  };
  return {
    ...request,
    owner: request.urn,
    previous: asDeployed(request.prior),
    replaces: asDeployed(request.replaces),
    memory: request.privateState,
    secrets: read.secrets,
    adopting: request.adopting === true,
    replacing: request.successor !== undefined,
    forced: request.forced === true,
    switches: request.successor ?? request.args,
    preview: read.stage === "preview",
    deadline: read.deadline,
    log: read.log,
    get rendering() {
      return !hasCluster();
    },
    get kube() {
      return read.kube;
    },
    get object() {
      return apply ? apply.object.current : request.object;
    },
    get status() {
      return holder.status;
    },
    set status(status) {
      holder.status = status;
    },
    waitFor: (goal, probe, options) => read.waitFor(goal, probe, options),
    reload: async () => (apply ? apply.object.read() : request.object),
    apply: async () => apply?.object.write(),
    writeStatus: async (status) => apply?.object.writeStatus(status),
    conceal: (secret) => read.redactor.add(secret),
    redact: (text) => read.redactor.redactOutput(text),
    shared<T>(key: string, make: () => T): T {
      const values = sharedValues.get(read.cache) ?? new Map<string, unknown>();
      sharedValues.set(read.cache, values);
      if (!values.has(key)) values.set(key, make());
      return values.get(key) as T;
    },
  };
}

function deployAction(
  old: Old,
  hooks: Hooks<AnyShape>,
): contract.Action<AnyTypes, contract.DeployRequest<AnyTypes>, Finding[]> {
  const planOf = (request: contract.DeployRequest<AnyTypes>): Plan<AnyShape> => ({
    ...request,
    owner: request.urn,
    previous: asDeployed(request.prior),
    namespaceFromContext: ifKnown(
      () => !valueAt(request.given, ["metadata", "namespace"]) && !request.args.cluster?.namespace,
    ),
  });
  return {
    async observe(read) {
      const { request, stage } = read;
      const findings: Finding[] = [];
      for (const rule of request.store === "cluster" ? (old.liveRules ?? []) : []) {
        const once = <T>(key: string, load: () => Promise<T>): Promise<T> => read.cache.get(cacheKey<T>(key), load);
        const plan = { ...request, ...planOf(request), replaces: asDeployed(request.replaces), kube: read.kube, once };
        try {
          for await (const finding of rule(request.args, plan)) findings.push(finding);
        } catch (cause) {
          if (!isUnknownValue(cause)) throw cause;
        }
      }
      if (stage === "beforeDelete") await hooks.checkCreate?.(asContext(read));
      return stage === "preview" ? findings : findings.filter(isError);
    },
    plan: (request, observed = []) => ({
      steps: [],
      diagnostics: [...runChecks(old.planRules ?? [], request.args, planOf(request)), ...observed],
      borrowsObject: ifKnown(() => old.borrowsObject?.(request.args)),
      toleratesOperator: old.toleratesOperator && ifKnown(() => request.args.mode) !== undefined,
    }),
    async apply(_steps, apply) {
      const context = asContext(apply);
      const direct = context.mode === "direct";
      if (direct) await hooks.prepare?.(context);
      await apply.object.write().catch(async (cause: unknown) => {
        if (direct && !apply.object.written) await hooks.abandon?.(context, cause).catch(() => undefined);
        throw cause;
      });
      if (apply.request.store === "directory") {
        await hooks.render?.(context);
        if (context.previous) await hooks.render?.(Object.assign(asContext(apply), { args: context.previous.args }));
      }
      if (direct) await hooks.provision?.(context);
      else if (context.args.wait && !context.rendering) await hooks.awaitController?.(context);
    },
  };
}

function isGivenUp(old: Old, { store, mode, args }: contract.ResourceRequest<AnyTypes>): boolean {
  return store === "none" && !old.bringsCluster?.(args) && !(mode === "direct" && old.directWithoutCluster);
}

function deleteAction(
  old: Old,
  hooks: Hooks<AnyShape>,
): contract.Action<AnyTypes, contract.DeleteRequest<AnyTypes>, Pick<contract.Plan, "diagnostics" | "notChecked">> {
  return {
    async observe(read) {
      if (isGivenUp(old, read.request)) return {};
      try {
        const users = (await hooks.guardDelete?.(asContext(read))) ?? [];
        const verb = read.request.successor ? "replaced" : "deleted";
        const goesOn = (read.request.successor ?? read.request.args).onDelete === "delete";
        const message = `It ${goesOn ? "is deleted although" : `cannot be ${verb} while`} it is in use by ${listOf(users)}.`;
        return { diagnostics: users.length > 0 ? [(goesOn ? info : error)(["onDelete"], message)] : [] };
      } catch (cause) {
        if (hasStatus(cause, 403)) return { notChecked: [cause.message] };
        if (!(cause instanceof FleetError) || read.stage !== "preview") throw cause;
        return { diagnostics: [refusal(cause.message)] };
      }
    },
    plan: ({ args }, observed) => ({
      steps: [],
      ...observed,
      toleratesOperator: old.toleratesOperator && args.mode !== undefined,
    }),
    async apply(_steps, apply) {
      if (isGivenUp(old, apply.request)) return;
      const context = asContext(apply);
      if (context.mode === "direct") await hooks.teardown?.(context);
      const isBorrowed = !context.rendering && old.borrowsObject?.(context.args);
      await (isBorrowed ? apply.object.disown({ removeFields: true }) : apply.object.delete());
      if (apply.request.store === "directory") await hooks.render?.(context);
      if (context.mode === "direct") await hooks.finalize?.(context);
    },
  };
}

function adaptHooks(old: Old, hooks: Hooks<AnyShape>): contract.Hooks<AnyTypes> {
  return {
    deploy: deployAction(old, hooks),
    delete: deleteAction(old, hooks),
    release: {
      observe: () => Promise.resolve({}),
      plan: () => ({ steps: [] }),
      async apply(_steps, apply) {
        if (!isGivenUp(old, apply.request)) await hooks.release?.(asContext(apply));
        await apply.object.disown();
      },
    },
    async refresh(read) {
      if (isGivenUp(old, read.request)) return {};
      const context = asContext(read);
      return { ...(await hooks.observe?.(context)), status: context.status };
    },
    guards: [
      ({ trigger, args, prior }) => {
        const previous = asDeployed(prior);
        if (!previous || !/replacement/i.test(trigger) || args.onDelete === "release") return [];
        return runChecks(old.replaceRules ?? [], args, { previous, forced: trigger === "forcedReplacement" });
      },
    ],
  };
}

function adaptDiff(old: Old, changes: PathChange[], args: AnyTypes["args"], prior: Prior<AnyTypes>): PathChange[] {
  const previous = { ...prior, memory: prior.privateState };
  const found = changes.map((change) => ({
    ...change,
    at: change.path,
    path: formatPath(change.path),
    effect: change.onChange,
  }));
  const revised: (Change & { at?: Path })[] = ifKnown(() => old.reviseChanges?.(found, args, previous)) ?? found;
  const [reason, pending] = [
    ifKnown(() => old.irreplaceable?.(previous, args)),
    ifKnown(() => old.pendingWork?.(previous, args)),
  ];
  return [
    ...revised.map(({ at, path, effect, ...rest }): PathChange => {
      const refused = reason && (effect === "replace" || effect === "refuse");
      return {
        ...rest,
        path: at ?? path.split("."),
        ...(refused ? { onChange: "refuse", reason } : { onChange: effect }),
      };
    }),
    ...(pending ? [{ path: [], onChange: "update" as const, reason: pending }] : []),
  ];
}

export function defineResource<R extends Shape>(definition: Definition<R>): AnyDefinition {
  const old = definition as unknown as Old;
  return {
    ...old,
    crd: old.defaultMode ? { ...old.crd, hasOperator: false } : old.crd,
    checks: [...(old.directWithoutCluster ? [] : [checkDirectModeHasCluster]), ...(old.rules ?? [])],
    diff: (changes, args, prior) => adaptDiff(old, changes, args, prior),
    manifest:
      old.manifest &&
      ((args, { mode, privateState }) => old.manifest?.(args, { mode, memory: privateState }) as Manifest),
    isSelfHosted: (args) => old.bringsCluster?.(args) === true,
    hooks: async () => adaptHooks(old, await old.hooks()),
  };
}

export function checkInUse(users: readonly string[], { onDelete }: CommonArgs): Finding[] {
  return users.length === 0 || onDelete === "delete"
    ? []
    : [refusal(`It cannot be replaced while it is in use by ${listOf(users)}.`)];
}

export function collect(rule: () => Iterable<Finding>, into: Finding[]): void {
  into.push(...runChecks([rule]));
}

export function conclude(findings: readonly Finding[], log: Log): void {
  for (const { severity, message } of findings)
    if (severity !== "error") log[severity === "info" ? "info" : "warn"](message);
  throwErrors(findings);
}
