// A cluster as it will be part of the way through a plan. The plans of deletes observe this in place of the real one.
import type { Kube, ListOptions } from "../../provider/clients/kubernetes/client";
import {
  type Kind,
  type LiveObject,
  type Manifest,
  NAMESPACE,
  type ObjectRef,
} from "../../provider/clients/kubernetes/objects";
import { ReadOnlyKube } from "./cached-kube";

/**
 * The engine creates, updates and replaces first. Then it deletes in rounds, which count down to 0: a resource's round
 * is the length of its longest chain of dependencies that are deleted too.
 */
export const BEFORE_DELETES = Infinity;
export const AFTER_DELETES = -1;

/** Another object, as it will be once those for which `isDeleted` holds are gone: the deletes of earlier rounds. */
export type Rewrite = (
  kind: Kind,
  object: LiveObject,
  isDeleted: (kind: string, ref: ObjectRef) => boolean,
) => LiveObject;

const keyOf = (kind: string, { namespace = "", name }: ObjectRef): string => `${kind} ${namespace}/${name}`;

/** What a plan writes to one cluster, and in which round it deletes what. */
export class Timeline {
  private readonly deletes = new Map<string, { round: number; uid?: string }>();
  private readonly writes = new Map<string, Map<string, Manifest>>();

  /** With a `uid`, an object that only has the same name stays. */
  recordDelete(kind: string, ref: ObjectRef & { uid?: string }, round: number): void {
    if (round > this.roundOf(kind, ref)) this.deletes.set(keyOf(kind, ref), { round, uid: ref.uid });
  }

  /** Its labels and its `spec`, if it has one, replace the object's. Its annotations are added. */
  recordWrite(kind: string, manifest: Manifest): void {
    const key = keyOf(kind, manifest.metadata);
    this.writes.set(kind, this.writesOf(kind).set(key, manifest));
    this.deletes.delete(key);
  }

  writesOf(kind: string): Map<string, Manifest> {
    return this.writes.get(kind) ?? new Map<string, Manifest>();
  }

  /** `-Infinity` for an object that stays. */
  roundOf(kind: string, ref: ObjectRef & { uid?: string }): number {
    const found = this.deletes.get(keyOf(kind, ref));
    return found && (found.uid ?? ref.uid) === (ref.uid ?? found.uid) ? found.round : -Infinity;
  }

  /** The round in which the last of its owners goes, and takes it along. */
  roundOfOwners({ metadata: { namespace, ownerReferences = [] } }: LiveObject): number {
    const rounds = ownerReferences.map(({ kind, name, uid }) => this.roundOf(kind, { namespace, name, uid }));
    return rounds.length > 0 ? Math.min(...rounds) : -Infinity;
  }
}

export class ClusterView extends ReadOnlyKube {
  private readonly now = new Date().toISOString();

  constructor(
    source: Kube,
    private readonly timeline: Timeline,
    private readonly round: number,
    private readonly rewrite: Rewrite = (_, object) => object,
  ) {
    super(source);
  }

  /** What goes in this very round is still there, since that is how a delete reads its own object. */
  override async get<T = LiveObject>(kind: Kind, ref: ObjectRef): Promise<T | undefined> {
    const live = await this.source.get(kind, ref);
    const object = this.withWrite(kind, live, this.timeline.writesOf(kind.kind).get(keyOf(kind.kind, ref)));
    return (object && this.timeline.roundOf(kind.kind, object.metadata) <= this.round ? object : undefined) as
      T | undefined;
  }

  /** What goes in this very round is left out, since a delete waits a while for what is deleted beside it. */
  override async list<T = LiveObject>(kind: Kind, options: ListOptions = {}): Promise<T[]> {
    const { timeline, round } = this;
    const live = await this.source.list(kind, options);
    const writes = timeline.writesOf(kind.kind);
    const keys = new Set(live.map(({ metadata }) => keyOf(kind.kind, metadata)));
    const isListed = ({ metadata }: Manifest): boolean =>
      !options.labelSelector &&
      !options.fieldSelector &&
      (options.namespace ?? metadata.namespace) === metadata.namespace;
    const created = [...writes].filter(([key, manifest]) => !keys.has(key) && isListed(manifest));

    const stays = (object: LiveObject): boolean => {
      const { namespace } = object.metadata;
      const ofNamespace = namespace ? timeline.roundOf(NAMESPACE.kind, { name: namespace }) : -Infinity;
      // A namespace's own delete has to see what it holds.
      const isEmptied = options.namespace ? ofNamespace > round : ofNamespace >= round;
      return (
        !isEmptied && Math.max(timeline.roundOf(kind.kind, object.metadata), timeline.roundOfOwners(object)) < round
      );
    };
    return [
      ...live.map((object) => this.withWrite(kind, object, writes.get(keyOf(kind.kind, object.metadata)))),
      ...created.map(([, manifest]) => this.withWrite(kind, undefined, manifest)),
    ]
      .filter((object) => object !== undefined)
      .filter(stays)
      .map((object) => this.rewrite(kind, object, (kind, ref) => timeline.roundOf(kind, ref) > round)) as T[];
  }

  private withWrite(
    { apiVersion, kind }: Kind,
    live: LiveObject | undefined,
    write: Manifest | undefined,
  ): LiveObject | undefined {
    if (!write) return live;
    const annotations = { ...live?.metadata.annotations, ...write.metadata.annotations };
    const made = { uid: keyOf(kind, write.metadata), resourceVersion: "0", creationTimestamp: this.now };
    const metadata = { ...made, ...live?.metadata, ...write.metadata, annotations };
    return { apiVersion, kind, ...live, metadata, spec: write.spec ?? live?.spec };
  }
}
