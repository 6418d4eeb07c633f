import { Kube, type ListOptions } from "../../provider/clients/kubernetes/client";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import type { Kind, LiveObject, ObjectRef } from "../../provider/clients/kubernetes/objects";
import type { ApiRequest } from "../../provider/clients/kubernetes/transport";
import { groupBy } from "../../provider/common/group";

/** Beyond this many namespaces, one list of the whole cluster is cheaper than one for each. */
const LISTS_BEFORE_LISTING_ALL = 5;

/** A client that cannot write. */
export class ReadOnlyKube extends Kube {
  constructor(protected readonly source: Kube) {
    super(source.target);
  }

  override request<T>(request: ApiRequest): Promise<T> {
    if (request.method !== "GET")
      throw new TypeError(`A review only reads, and was to ${request.method} ${request.path}.`);
    return this.source.request(request);
  }

  override clusterId(): Promise<string> {
    return this.source.clusterId();
  }
}

/** Asks each question once, so that a thousand deletes share their lists. A refusal is an answer too. */
export class CachedKube extends ReadOnlyKube {
  private readonly answers = new Map<string, Promise<unknown>>();
  private readonly namespacesAsked = new Map<string, Set<string>>();

  override get<T = LiveObject>(kind: Kind, ref: ObjectRef): Promise<T | undefined> {
    return this.once(["get", kind, ref.namespace, ref.name], () => this.source.get<T>(kind, ref));
  }

  override async list<T = LiveObject>(kind: Kind, { namespace, ...options }: ListOptions = {}): Promise<T[]> {
    const listIn = (namespace?: string): Promise<T[]> =>
      this.once(["list", kind, namespace, options], () => this.source.list<T>(kind, { ...options, namespace }));
    if (!namespace || !kind.namespaced) return listIn();

    const key = JSON.stringify([kind, options]);
    const asked = (this.namespacesAsked.get(key) ?? new Set<string>()).add(namespace);
    this.namespacesAsked.set(key, asked);
    if (asked.size <= LISTS_BEFORE_LISTING_ALL) return listIn(namespace);
    const byNamespace = await this.once(["by namespace", key], async () => {
      const all = await listIn().catch(ignoring(403));
      return all && groupBy(all, (object) => (object as LiveObject).metadata.namespace);
    });
    return byNamespace ? (byNamespace.get(namespace) ?? []) : listIn(namespace);
  }

  private once<T>(question: unknown[], ask: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(question);
    if (!this.answers.has(key)) this.answers.set(key, ask());
    return this.answers.get(key) as Promise<T>;
  }
}
