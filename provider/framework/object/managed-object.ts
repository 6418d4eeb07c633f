import { OWNER_ANNOTATION, STACK_ANNOTATION, stackIdOf } from "../../clients/kubernetes/annotations";
import type { Kube } from "../../clients/kubernetes/client";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { hasStatus, ignoring } from "../../clients/kubernetes/errors";
import { type LiveObject, type Manifest, qualifiedName } from "../../clients/kubernetes/objects";
import { RESTORED_AT_ANNOTATION } from "../../clients/kubernetes/restore";
import { type JsonObject, sameJson, toJson, valueAt, withValueAt } from "../../common/json";
import type { Cache } from "../cache";
import { type Diagnostic, throwErrors } from "../diagnostics";
import type { OwnObject } from "../hooks";
import type { Redactor } from "../redactor";
import { manifestOf, refOf, type State } from "../resource";
import { emitsCustomResource } from "../resource-type";
import { listIfMany } from "../stores/lists";
import { noStore, type Store } from "../stores/store";
import type { AnyTypes, Live } from "../types";
import { checkAdoption, checkMayAdopt } from "./adoption";
import { checkStoredAsSent } from "./drift";
import { type Claimant, isOwnedBy, NO_OWNER, withOwner } from "./ownership";
import { redactForObject, redactMessages, withPlaceholders } from "./placeholders";

const RESTORED_AT_PATH = ["metadata", "annotations", RESTORED_AT_ANNOTATION];

/** A resource's own object during one operation. It keeps the operation's `state` in step with what it sees. */
export class ManagedObject implements OwnObject<AnyTypes> {
  store: Store = noStore;
  /** Where the object was kept before this update. It is deleted there once it has been written here. */
  formerStore?: Store;
  current: Live<AnyTypes> | undefined;
  written = false;
  adopting = false;
  /** The plan takes an object that has no owner without `adopt`. */
  borrowed = false;

  constructor(
    private readonly state: State,
    private readonly claimant: Claimant,
    private readonly given: JsonObject,
    private readonly redactor: Redactor,
    /** The time of a restore of the cluster that the state does not record. */
    private readonly findNewRestore: () => string | undefined,
  ) {}

  /** See `ResourceRequest.isRestored`. */
  get isRestored(): boolean {
    const restoredAt = this.written ? undefined : this.findNewRestore();
    // A run that was killed may have written the object, and has saved no state.
    return restoredAt !== undefined && valueAt(this.current, RESTORED_AT_PATH) !== restoredAt;
  }

  isOwn(object: LiveObject): boolean {
    if (isOwnedBy(object, this.claimant)) return true;
    // A backup from before an alias names the former URN.
    const stackId = this.claimant.recorded?.stackId;
    return object === this.current && this.isRestored && stackId !== undefined && stackIdOf(object) === stackId;
  }

  /** `lists` is for work that writes nothing, and lets a list that the run's resources share answer. */
  async read(lists?: { kube: Kube; cache: Cache }): Promise<Live<AnyTypes> | undefined> {
    const ref = refOf(this.state);
    const listed = lists && (await listIfMany(lists, this.state.type.kind, ref, { namespace: ref.namespace }));
    this.recordObject(listed?.get(qualifiedName(ref)) ?? (await this.store.get(ref)));
    return this.current;
  }

  /** Reads the object, after waiting out one that is being deleted. */
  async readSettled(): Promise<void> {
    const object = await this.read();
    if (!object?.metadata.deletionTimestamp) return;
    await this.store.delete(object);
    await this.read();
  }

  /** Notes whether the object as last read is being adopted, and returns why it may not be. */
  recordAdoption(): Diagnostic[] {
    const { current, state, claimant } = this;
    if (!current) return [];
    const isForeign = !this.isOwn(current);
    if (isForeign || stackIdOf(current) === claimant.stackId) state.stackId = claimant.stackId;
    if (!isForeign) return [];
    this.adopting = true;
    return this.store.kind === "directory"
      ? checkMayAdopt(state, current, this.borrowed)
      : checkAdoption(state, this.given, current, this.borrowed);
  }

  manifest(): Manifest {
    const { state } = this;
    const manifest = toJson(manifestOf(state, state));
    // Whoever applies a file is not this stack, so a file gets no stack id.
    if (this.store.kind === "directory") return withOwner(manifest, { urn: state.urn, mode: state.mode });
    return withOwner(state.mode === "direct" ? withPlaceholders(manifest, state) : manifest, state);
  }

  write(): Promise<void> {
    return retryOnConflict(async () => {
      const manifest = this.manifest();
      const restoredAt = (await this.store.kube?.lastRestore())?.at;
      const marked = restoredAt ? withValueAt(manifest, RESTORED_AT_PATH, restoredAt) : manifest;
      try {
        this.recordObject(await this.store.put(marked, this.current));
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
        await this.readSettled();
        throwErrors(this.recordAdoption());
        throw error;
      }
      this.written = true;
      this.state.uid = this.current?.metadata.uid || undefined;
      this.state.clusterId ??= await this.store.kube?.clusterId();
      this.state.restoredAt = (await this.store.kube?.lastRestore())?.at;
      const former = await this.formerStore?.get(refOf(this.state));
      if (former && this.isOwn(former)) await this.formerStore?.delete(former);
      if (this.current && this.store.kind === "cluster")
        throwErrors(checkStoredAsSent(this.state, manifest, this.current));
    });
  }

  async writeStatus(status: object): Promise<void> {
    const wanted = redactMessages(toJson(status), (text) => this.redactor.redactOutput(text));
    const published = redactForObject(wanted, this.state);
    if (this.current && emitsCustomResource(this.state.type) && !sameJson(this.current.status, published)) {
      this.current = (await this.store.putStatus(this.current, published)) as Live<AnyTypes>;
    }
    this.state.status = wanted;
  }

  async delete(): Promise<void> {
    if (this.current) await this.store.delete(this.current);
    this.current = undefined;
  }

  async disown({ removeFields = false } = {}): Promise<void> {
    const { current, state, store } = this;
    if (!current) return;
    if (!store.kube) {
      await store.put(toJson(manifestOf(state, state)), current);
      return;
    }
    // Applying nothing removes the fields that only this field manager had set.
    if (removeFields) await this.changeIfOwn((kube, metadata) => kube.apply(state.type.kind, { metadata }));
    await this.patchAnnotations(NO_OWNER);
  }

  /** Names the present URN and stack id as the owner, and leaves all else as it is, drift included. */
  async renameOwner(): Promise<void> {
    if (this.store.kube) {
      return this.patchAnnotations({ [OWNER_ANNOTATION]: this.state.urn, [STACK_ANNOTATION]: this.state.stackId });
    }
    await this.read();
    throwErrors(this.recordAdoption());
    await this.write();
  }

  private patchAnnotations(annotations: JsonObject): Promise<void> {
    const { kind } = this.state.type;
    return this.changeIfOwn((kube, metadata) => kube.patch(kind, metadata, { metadata: { ...metadata, annotations } }));
  }

  /** Compare-and-swap. `change` gets the metadata that names the version just read. */
  private changeIfOwn(change: (kube: Kube, metadata: Manifest["metadata"]) => Promise<unknown>): Promise<void> {
    return retryOnConflict(async () => {
      const object = await this.read();
      if (!object || !this.store.kube || !this.isOwn(object)) return;
      const { uid, resourceVersion } = object.metadata;
      await change(this.store.kube, { ...refOf(this.state), uid, resourceVersion }).catch(ignoring(404));
    });
  }

  private recordObject(object: LiveObject | undefined): void {
    this.current = object as Live<AnyTypes> | undefined;
    const hasStatusOutput = this.store.kind === "cluster" && emitsCustomResource(this.state.type);
    if (!this.current || !hasStatusOutput || this.isRestored) return;
    // The output keeps the secrets that were taken out of the object's copy.
    const { status } = this.state;
    const isCopy = status !== undefined && sameJson(this.current.status, redactForObject(status, this.state));
    if (!isCopy) this.state.status = this.current.status;
  }
}
