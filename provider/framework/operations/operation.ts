import { durationInMs } from "../../common/duration";
import { FleetError } from "../../common/errors";
import { type Path, sameJson, toJson } from "../../common/json";
import { quote } from "../../common/text";
import { Deadline, type NotYet, waitFor, type WaitOptions } from "../../common/wait";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus } from "../../clients/kubernetes/errors";
import { stackIdOf } from "../../clients/kubernetes/annotations";
import type { Manifest } from "../../clients/kubernetes/objects";
import { assertAdoptable, assertClaimable, assertSameImmutables } from "../object/adoption";
import type { Mode } from "../schema/arguments";
import { ClusterStore } from "../stores/cluster";
import type { AnyShape, Context, Live, Log } from "../definition";
import { assertStoredAsSent } from "../object/drift";
import { isOwnedBy, withMarks } from "../object/ownership";
import { redactForObject, redactMessages, withPlaceholders } from "../object/placeholders";
import { type Args, directoryOf, manifestOf, refOf, type Saved } from "../resource";
import type { Run } from "./run";
import { nowhere, type Store } from "../stores/store";
import { throwOnUnknown } from "../unknown";

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

const RESUMED_HINT = "Deploy with the existing values first, and change them afterwards to replace it.";
const RETAINED_HINT =
  "The option retainOnDelete, perhaps a parent's, has kept it from being replaced. Deploy with the existing values and " +
  "without that option first.";

export type Verb = "create" | "update" | "refresh" | "delete";

/** One create, update, refresh or delete. It is the hooks' context, and `state` is what would be saved if it ended now. */
export class Operation implements Context<AnyShape> {
  readonly deadline: Deadline;
  readonly log: Log;
  readonly successor?: Args;
  object?: Live<AnyShape>;
  adopting = false;
  preview = false;
  replaces?: Saved;
  /** The object has been written with the new arguments. */
  applied = false;
  store: Store = nowhere;
  private cluster?: Kube;

  constructor(
    private readonly run: Run,
    readonly state: Saved,
    private readonly verb: Verb,
    readonly previous?: Saved,
  ) {
    const custom = verb === "refresh" ? undefined : state.args.customTimeouts?.[verb];
    const timeoutMs = durationInMs(custom ?? "") || (state.definition.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    this.deadline = new Deadline(
      timeoutMs,
      verb === "refresh" ? "" : `Run it again to go on, or raise customTimeouts.${verb}.`,
    );
    this.successor = verb === "delete" ? throwOnUnknown(run.successorOf(state.owner)?.args) : undefined;
    this.replaces = verb === "create" ? run.replaced.get(state.owner) : undefined;
    const log = run.logFor(state.owner);
    const concealing = (say: (message: string) => void) => (message: string) => {
      this.concealSecrets();
      say(message);
    };
    this.log = {
      progress: concealing((m) => log.progress(m)),
      info: concealing((m) => log.info(m)),
      warn: concealing((m) => log.warn(m)),
    };
  }

  get owner(): string {
    return this.state.owner;
  }
  get stackId(): string | undefined {
    return this.state.stackId;
  }
  get runningStackId(): string | undefined {
    return this.run.stackId;
  }
  get secretPaths(): readonly Path[] {
    return this.state.secretPaths ?? [];
  }
  get switches(): Args {
    return this.successor ?? this.args;
  }
  get args(): Args {
    return this.state.args;
  }
  get mode(): Mode {
    return this.state.mode;
  }
  get memory(): AnyShape["memory"] {
    return this.state.memory;
  }
  get secrets(): Record<string, string> {
    return this.state.secrets;
  }
  get status(): object | undefined {
    return this.state.status;
  }
  set status(status: object | undefined) {
    this.state.status = status;
  }
  get replacing(): boolean {
    return this.successor !== undefined;
  }
  get forced(): boolean {
    return this.replacing && !this.run.replaced.has(this.owner);
  }
  get rendering(): boolean {
    return this.cluster === undefined;
  }
  get kube(): Kube {
    if (!this.cluster) throw new Error("A hook asked for the cluster of a resource that has none.");
    return this.cluster;
  }

  async useCluster(kube: Kube): Promise<void> {
    this.cluster = kube;
    this.store = new ClusterStore(kube, this.state, this.waiting());
    this.state.clusterId = await kube.clusterId();
  }

  async useDirectory(directory: string): Promise<void> {
    const { DirectoryStore } = await import("../stores/directory");
    this.store = new DirectoryStore(directory, this.state.definition.kind);
  }

  waitFor<T>(goal: string, probe: () => Promise<T | NotYet>, options?: Partial<WaitOptions>): Promise<T> {
    return waitFor(goal, probe, { ...this.waiting(), ...options });
  }

  async reload(): Promise<Live<AnyShape> | undefined> {
    this.see((await this.store.get(refOf(this.state))) as Live<AnyShape> | undefined);
    return this.object;
  }

  isOwn(object: Live<AnyShape>): boolean {
    const recorded = this.verb === "create" ? this.replaces : (this.previous ?? this.state);
    return isOwnedBy(object, { owner: this.owner, stackId: this.run.stackId, recorded });
  }

  manifest(): Manifest {
    const { state, mode } = this;
    const manifest = toJson(manifestOf(state, state));
    // Whoever applies a file is not this stack, so a file gets no stack id.
    if (directoryOf(state)) return withMarks(manifest, { owner: state.owner, mode });
    return withMarks(mode === "direct" ? withPlaceholders(manifest, state) : manifest, state);
  }

  /** Looks at the object, and throws unless this resource may write it. */
  async claim(): Promise<void> {
    let object = await this.reload();
    if (object?.metadata.deletionTimestamp) {
      await this.store.remove(object);
      object = await this.reload();
    }
    const { definition, args } = this.state;
    if (!object && !this.rendering && definition.borrowsObject?.(args))
      throw new FleetError(missingBorrowed(this.state));
    if (!object) return;
    if (!this.isOwn(object)) {
      if (this.rendering) assertAdoptable(this.state, object);
      else assertClaimable(this.state, this.run.givenOf(this.state), object);
      this.adopting = true;
    } else if (!this.rendering && !this.applied && !this.previous) {
      assertSameImmutables(this.state, object, this.replaces ? RETAINED_HINT : RESUMED_HINT);
    }
    if (this.adopting || stackIdOf(object) === this.run.stackId) this.state.stackId = this.run.stackId;
  }

  apply(): Promise<void> {
    return retryOnConflict(async () => {
      const manifest = this.manifest();
      try {
        this.see((await this.store.put(manifest, this.object)) as Live<AnyShape> | undefined);
      } catch (error) {
        if (hasStatus(error, 409)) await this.claim();
        throw error;
      }
      this.state.uid = this.object?.metadata.uid || undefined;
      this.applied = true;
      if (this.object && !this.rendering) assertStoredAsSent(this.state, manifest, this.object);
    });
  }

  async writeStatus(status: object): Promise<void> {
    const wanted = redactMessages(toJson(status), (text) => this.redact(text));
    const published = redactForObject(wanted, this.state);
    if (this.object && !this.state.definition.hasOwnSpec && !sameJson(this.object.status, published)) {
      this.object = (await this.store.putStatus(this.object, published)) as Live<AnyShape>;
    }
    this.status = wanted;
  }

  conceal(secret: string): void {
    this.run.concealer.add(secret);
  }

  redact(text: string): string {
    this.concealSecrets();
    return this.run.concealer.apply(text);
  }

  concealSecrets(): void {
    for (const secret of Object.values(this.secrets)) this.conceal(secret);
  }

  shared<T>(key: string, make: () => T): T {
    return this.run.shared(`hook ${key}`, make);
  }

  private see(object: Live<AnyShape> | undefined): void {
    this.object = object;
    if (object && !this.rendering && !this.state.definition.hasOwnSpec) this.status = object.status;
  }

  private waiting(): WaitOptions {
    return { deadline: this.deadline, progress: (message) => this.log.progress(message) };
  }
}

export function missingBorrowed({ definition, args }: Pick<Saved, "definition" | "args">): string {
  return `metadata.name is ${quote(args.metadata.name)}, but there is no such ${definition.kind.kind}, and this resource is told not to create it. Create it first, or let this resource do so.`;
}
