import { FleetError } from "../../common/errors";
import { Deadline, type NotYet, notYet, waitFor } from "../../common/wait";
import { retryOnConflict } from "./conflicts";
import { hasStatus, ignoring, NoAnswer } from "./errors";
import type { KubeTarget } from "./kubeconfig";
import { FIELD_MANAGER } from "./annotations";
import {
  CRD,
  crdName,
  type Kind,
  KUBE_SYSTEM,
  type LiveObject,
  type Manifest,
  NAMESPACE,
  type ObjectRef,
  pathOf,
} from "./objects";
import { type Restore, restoreOn } from "./restore";
import { type ApiRequest, Transport } from "./transport";

export interface ListOptions {
  /** Left out, all namespaces. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Leaves out everything but `metadata`, which is much cheaper for long lists. */
  metadataOnly?: boolean;
}

export interface WriteOptions {
  subresource?: string;
  /** Another field manager, for fields that come and go apart from the rest of the object. */
  manager?: string;
  /** The server validates and admits the write, and stores nothing. */
  dryRun?: boolean;
}

const PAGE_SIZE = 500;
const NOT_SERVED_TIMEOUT_MS = 20_000;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/** A thin client for any kind. Objects pass through as plain JSON. */
export class Kube {
  private readonly transport: Transport;
  private kubeSystem?: Promise<LiveObject>;

  constructor(readonly target: KubeTarget) {
    this.transport = new Transport(target);
  }

  request<T>(request: ApiRequest): Promise<T> {
    return this.transport.send(request);
  }

  /** What tells this cluster from any other, however it is reached: the UID of `kube-system`. */
  async clusterId(): Promise<string> {
    return (await this.readKubeSystem()).metadata.uid;
  }

  /** Absent if the cluster was never restored from a backup. */
  async lastRestore(): Promise<Restore | undefined> {
    return restoreOn(await this.readKubeSystem());
  }

  private readKubeSystem(): Promise<LiveObject> {
    this.kubeSystem ??= this.request<LiveObject>({
      method: "GET",
      path: pathOf(NAMESPACE, { name: KUBE_SYSTEM }),
    }).catch((error: unknown) => {
      const forget = (): void => (this.kubeSystem = undefined);
      // Silence takes seconds to tell, so resources that follow soon share it instead of each waiting for its own.
      if (error instanceof NoAnswer || hasStatus(error, 502, 503, 504)) setTimeout(forget, 2000).unref();
      else forget();
      // Every cluster has this namespace, so these come from a gateway that has lost its cluster.
      if (!hasStatus(error, 404, 502, 503, 504)) throw error;
      throw new NoAnswer(`Cannot reach the cluster at ${this.target.server}: its gateway answers ${error.status}.`);
    });
    return this.kubeSystem;
  }

  get<T = LiveObject>(kind: Kind, ref: ObjectRef): Promise<T | undefined> {
    return this.unlessAbsent(kind, () => this.request<T>({ method: "GET", path: pathOf(kind, ref) }));
  }

  /** Every page of a list. A kind that has no CRD has no objects. */
  async list<T = LiveObject>(kind: Kind, options: ListOptions = {}): Promise<T[]> {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = options;
    let items: T[] = [];
    let next: string | undefined;
    for (let restarts = 0; ;) {
      try {
        const page = await this.unlessAbsent(kind, () =>
          this.request<{ items: T[] | null; metadata: { continue?: string } }>({
            method: "GET",
            path: pathOf(kind, { namespace }),
            query: { labelSelector, fieldSelector, limit: String(PAGE_SIZE), continue: next },
            accept: metadataOnly ? METADATA_ONLY : undefined,
          }),
        );
        if (!page) return [];
        items.push(...(page.items ?? []));
        next = page.metadata.continue;
        if (!next) return items;
      } catch (error) {
        const snapshotExpired = hasStatus(error, 410) && restarts++ < 3;
        if (!snapshotExpired) throw error;
        [items, next] = [[], undefined];
      }
    }
  }

  create<T = LiveObject>(kind: Kind, manifest: Manifest, options: WriteOptions = {}): Promise<T> {
    return this.write("POST", kind, { namespace: manifest.metadata.namespace }, withTypeMeta(kind, manifest), options);
  }

  /** Server-side apply, taking over conflicting fields. Fields that an earlier apply set and this one omits go. */
  apply<T = LiveObject>(kind: Kind, manifest: Manifest, options: WriteOptions = {}): Promise<T> {
    return this.write("PATCH", kind, manifest.metadata, withTypeMeta(kind, manifest), options, "apply-patch+yaml");
  }

  /** Like `apply`, but fails with 409 if the object exists. It asks for `resourceVersion` 1, which no real object has. */
  applyNew<T = LiveObject>(kind: Kind, manifest: Manifest, options: WriteOptions = {}): Promise<T> {
    return this.apply(kind, { ...manifest, metadata: { ...manifest.metadata, resourceVersion: "1" } }, options);
  }

  /** A JSON merge patch: `null` removes a key, and `metadata.resourceVersion` is a precondition. */
  patch<T = LiveObject>(kind: Kind, ref: ObjectRef, patch: object, options: WriteOptions = {}): Promise<T> {
    return this.write("PATCH", kind, ref, patch, options, "merge-patch+json");
  }

  /**
   * A merge patch with a `resourceVersion`, so that a copy that arrives late changes nothing. It starts from `seen`, and
   * reads the object again after a conflict. `makePatch` returns `undefined` to write nothing. An object that is gone
   * gives `undefined`.
   */
  patchLatest<T extends LiveObject>(
    kind: Kind,
    seen: T,
    makePatch: (current: T) => { metadata?: object; spec?: object; status?: object } | undefined,
    options: WriteOptions = {},
  ): Promise<T | undefined> {
    const { name, namespace, uid } = seen.metadata;
    let attempts = 0;
    return retryOnConflict(async () => {
      const current = attempts++ === 0 ? seen : await this.get<T>(kind, { name, namespace });
      if (!current) return undefined;
      if (current.metadata.uid !== uid) {
        throw new FleetError(`The ${kind.kind} "${name}" was deleted and made again meanwhile. Run this again.`);
      }
      const patch = makePatch(current);
      if (!patch) return current;
      const metadata = { ...patch.metadata, uid, resourceVersion: current.metadata.resourceVersion };
      return this.patch<T>(kind, { name, namespace }, { ...patch, metadata }, options).catch(ignoring(404));
    });
  }

  /** Writes a whole object back. It fails with 409 unless its `resourceVersion` is current. */
  replace<T extends LiveObject>(kind: Kind, object: T, options: WriteOptions = {}): Promise<T> {
    return this.write("PUT", kind, object.metadata, withTypeMeta(kind, object), options);
  }

  /**
   * Compare-and-swap: reads the object, writes what `change` makes of it, and starts again after a conflict.
   * `change` returns `undefined` to write nothing, and must recognise its own earlier result. An absent object gives
   * `undefined`.
   */
  update<T extends LiveObject>(
    kind: Kind,
    ref: ObjectRef,
    change: (current: T) => T | undefined | Promise<T | undefined>,
    options: WriteOptions = {},
  ): Promise<T | undefined> {
    return retryOnConflict(async () => {
      const current = await this.get<T>(kind, ref);
      const changed = current && (await change(current));
      return changed ? this.unlessAbsent(kind, () => this.replace(kind, changed, options)) : current;
    });
  }

  /** Starts a delete, with `ref.uid` as a precondition if given. Returns true if the object may still be there. */
  async delete(kind: Kind, ref: ObjectRef & { uid?: string }): Promise<boolean> {
    const body = { propagationPolicy: "Background", preconditions: ref.uid ? { uid: ref.uid } : undefined };
    const send = (): Promise<{ kind?: string }> => this.request({ method: "DELETE", path: pathOf(kind, ref), body });
    const reply = await this.unlessAbsent(kind, send).catch(async (error: unknown) => {
      const replaced = hasStatus(error, 409) && (await this.get(kind, ref))?.metadata.uid !== ref.uid;
      if (!replaced) throw error;
      return undefined;
    });
    return reply !== undefined && reply.kind !== "Status";
  }

  /**
   * Gives `undefined` for a 404 that names the object, or for a kind that has no CRD. Any other 404 is waited out: a
   * server that has just started may not serve a kind yet, and its objects are not gone.
   */
  private unlessAbsent<T>(kind: Kind, send: () => Promise<T>): Promise<T | undefined> {
    const attempt = (): Promise<T | undefined | NotYet> =>
      send().catch(async (error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
        if (error.missingKind !== undefined || kind.optional || kind === CRD) return undefined;
        const crd = await this.get(CRD, { name: crdName(kind) });
        return crd && notYet("its CRD exists, but that version of it is not served");
      });
    return waitFor(`${kind.kind} of ${kind.apiVersion}`, attempt, { deadline: new Deadline(NOT_SERVED_TIMEOUT_MS) });
  }

  private write<T>(
    method: ApiRequest["method"],
    kind: Kind,
    ref: Partial<ObjectRef>,
    body: object,
    { subresource, manager = FIELD_MANAGER, dryRun }: WriteOptions,
    format = "json",
  ): Promise<T> {
    return this.request({
      method,
      path: pathOf(kind, ref, subresource),
      query: {
        fieldManager: manager,
        force: format === "apply-patch+yaml" ? "true" : undefined,
        dryRun: dryRun ? "All" : undefined,
      },
      // A webhook that is down gives a 500, and a preview should not wait a minute for it.
      noRetryOn: dryRun ? [500] : undefined,
      body,
      contentType: `application/${format}`,
    });
  }
}

function withTypeMeta({ apiVersion, kind }: Kind, object: object): object {
  return { apiVersion, kind, ...object };
}
