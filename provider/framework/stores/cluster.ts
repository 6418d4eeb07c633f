import { listOf, quote } from "../../common/text";
import { type NotYet, notYet, waitFor, type WaitOptions } from "../../common/wait";
import type { Condition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus } from "../../clients/kubernetes/errors";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import { type LiveObject, type Manifest, type ObjectRef, pathOf } from "../../clients/kubernetes/objects";
import { patchForAdditions } from "../object/drift";
import { describeObject } from "../object/ownership";
import type { Resource } from "../resource";
import type { Store } from "./store";

/** How long a namespace or a kind that is being created beside this resource is waited for. */
export const PREREQUISITE_TIMEOUT_MS = 20_000;

export class ClusterStore implements Store {
  constructor(
    private readonly kube: Kube,
    private readonly resource: Resource,
    private readonly waiting: WaitOptions,
  ) {}

  get(ref: ObjectRef): Promise<LiveObject | undefined> {
    return this.kube.get(this.resource.definition.kind, ref);
  }

  async put(manifest: Manifest, existing: LiveObject | undefined): Promise<LiveObject> {
    if (!existing) return this.create(manifest);
    const { kind } = this.resource.definition;
    const { uid, resourceVersion } = existing.metadata;
    const object = await this.kube.apply(kind, {
      ...manifest,
      metadata: { ...manifest.metadata, uid, resourceVersion },
    });
    const patch = patchForAdditions(this.resource, manifest, object);
    return patch ? this.kube.patch(kind, object.metadata, { ...patch, metadata: { uid } }) : object;
  }

  private create(manifest: Manifest): Promise<LiveObject> {
    const { namespace } = manifest.metadata;
    const hint = namespace ? "Create the namespace first, or set metadata.namespace to one that exists." : "";
    const attempt = (): Promise<LiveObject | NotYet> =>
      this.kube.applyNew(this.resource.definition.kind, manifest).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
        const lacksNamespace = error.missingKind === "namespaces";
        return notYet(lacksNamespace ? `the namespace ${quote(namespace)} does not exist` : "the kind is not served");
      });
    const deadline = this.waiting.deadline.within(PREREQUISITE_TIMEOUT_MS, hint);
    return waitFor(`the cluster to take ${describeObject(this.resource, manifest)}`, attempt, {
      ...this.waiting,
      deadline,
    });
  }

  putStatus(object: LiveObject, status: object): Promise<LiveObject> {
    return this.kube.request({
      method: "PATCH",
      path: pathOf(this.resource.definition.kind, object.metadata, "status"),
      query: { fieldManager: FIELD_MANAGER },
      contentType: "application/json-patch+json",
      body: [
        { op: "test", path: "/metadata/uid", value: object.metadata.uid },
        { op: "add", path: "/status", value: status },
      ],
    });
  }

  async remove(object: LiveObject): Promise<void> {
    const { metadata } = object;
    if (!metadata.deletionTimestamp && !(await this.kube.delete(this.resource.definition.kind, metadata))) return;
    const probe = async (): Promise<true | NotYet> => {
      const current = await this.get(metadata);
      return current?.metadata.uid === metadata.uid ? notYet(whatHolds(current)) : true;
    };
    await waitFor(`${describeObject(this.resource, object)} to be deleted`, probe, this.waiting);
  }
}

function whatHolds(object: LiveObject): string {
  // A namespace has finalizers in its spec too, and conditions that name what is left in it.
  const { spec, status } = object as LiveObject<{ finalizers?: string[] }, { conditions?: Condition[] }>;
  const finalizers = [...(object.metadata.finalizers ?? []), ...(spec?.finalizers ?? [])];
  if (finalizers.length === 0) return "it is still there";
  const remaining = (status?.conditions ?? []).filter(
    (condition) => /Remaining$/.test(condition.type) && condition.status === "True",
  );
  const held = `it is held by the finalizer${finalizers.length > 1 ? "s" : ""} ${listOf(finalizers.map(quote))}`;
  return [held, ...remaining.map(({ message }) => message)].join("; ");
}
