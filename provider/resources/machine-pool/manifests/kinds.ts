// Which kinds a cluster serves, from its discovery API.
import type { Kube } from "../../../clients/kubernetes/client";
import { ignoring } from "../../../clients/kubernetes/errors";
import type { Kind } from "../../../clients/kubernetes/objects";
import type { ManifestRef } from "../schema";
import { groupOf } from "./parse";

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

interface GroupList {
  groups: { versions: { groupVersion: string }[] }[];
}

/** Asks once for each API version. Make a new one to see what has been added since. */
export class ServedKinds {
  private readonly kinds = new Map<string, Promise<Kind[]>>();
  private versions?: Promise<string[]>;

  constructor(private readonly kube: Kube) {}

  async find({ apiVersion, kind }: ManifestRef): Promise<Kind | undefined> {
    return (await this.listIn(apiVersion)).find((served) => served.kind === kind);
  }

  /** For an object that was applied in a version which may have gone since. */
  async findInAnyVersion(ref: ManifestRef): Promise<Kind | undefined> {
    return (await this.list(groupOf(ref))).find(({ kind }) => kind === ref.kind);
  }

  /** Each kind of one group, or of all, in its preferred version. */
  async list(group?: string): Promise<Kind[]> {
    this.versions ??= this.kube
      .request<GroupList>({ method: "GET", path: "/apis" })
      .then(({ groups }) => ["v1", ...groups.flatMap(({ versions }) => versions.map((each) => each.groupVersion))]);
    const versions = (await this.versions).filter(
      (apiVersion) => (group ?? groupOf({ apiVersion })) === groupOf({ apiVersion }),
    );
    const kinds = (await Promise.all(versions.map((apiVersion) => this.listIn(apiVersion)))).flat();
    return [...new Map(kinds.reverse().map((kind) => [`${groupOf(kind)}/${kind.kind}`, kind])).values()];
  }

  /** An API whose pod does not run answers 503. */
  private listIn(apiVersion: string): Promise<Kind[]> {
    const path = `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;
    const read = async (): Promise<Kind[]> => {
      const list = await this.kube
        .request<ResourceList>({ method: "GET", path, noRetryOn: [503] })
        .catch(ignoring(404, 503));
      return (list?.resources ?? [])
        .filter(({ name, verbs = [] }) => !name.includes("/") && verbs.includes("list") && verbs.includes("delete"))
        .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    };
    const kinds = this.kinds.get(apiVersion) ?? read();
    this.kinds.set(apiVersion, kinds);
    return kinds;
  }
}

/** Where an object of this kind is, whatever its manifest says of a namespace. */
export function resolveRef(ref: ManifestRef, { namespaced }: Pick<Kind, "namespaced">): ManifestRef {
  return { ...ref, namespace: namespaced ? (ref.namespace ?? "default") : undefined };
}
