import { listOf, quote } from "../../common/text";
import { type NotYet, notYet, waitFor, type WaitOptions } from "../../common/wait";
import type { Condition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { hasStatus } from "../../clients/kubernetes/errors";
import { FIELD_MANAGER } from "../../clients/kubernetes/annotations";
import { type LiveObject, type Manifest, type ObjectRef, pathOf } from "../../clients/kubernetes/objects";
import { patchForAdditions } from "../object/drift";
import { describeObject } from "../object/ownership";
import type { Desired } from "../resource";
import { PREREQUISITE_TIMEOUT_MS } from "./crds";
import type { Store } from "./store";

export class ClusterStore implements Store {
  readonly kind = "cluster";

  constructor(
    readonly kube: Kube,
    private readonly resource: Desired,
    private readonly waiting: WaitOptions,
  ) {}

  get installsCrds(): boolean {
    return this.resource.args.cluster?.installCrds === true;
  }

  get(ref: ObjectRef): Promise<LiveObject | undefined> {
    return this.kube.get(this.resource.type.kind, ref);
  }

  async put(manifest: Manifest, existing: LiveObject | undefined): Promise<LiveObject> {
    if (!existing) return this.create(manifest);
    const { kind } = this.resource.type;
    const { uid, resourceVersion } = existing.metadata;
    const object = await this.kube.apply(kind, {
      ...manifest,
      metadata: { ...manifest.metadata, uid, resourceVersion },
    });
    const patch = patchForAdditions(this.resource, manifest, object);
    const metadata = { uid, resourceVersion: object.metadata.resourceVersion };
    return patch ? this.kube.patch(kind, object.metadata, { ...patch, metadata }) : object;
  }

  private create(manifest: Manifest): Promise<LiveObject> {
    const { namespace } = manifest.metadata;
    const hint = namespace ? "Create the namespace first, or set metadata.namespace to one that exists." : "";
    const attempt = (): Promise<LiveObject | NotYet> =>
      this.kube.applyNew(this.resource.type.kind, manifest).catch((error: unknown) => {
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

  /** A write whose reply was lost is sent again, so each names the version that it is meant for. */
  putStatus(object: LiveObject, status: object): Promise<LiveObject> {
    let isFirst = true;
    return retryOnConflict(async () => {
      const current = isFirst ? object : ((await this.get(object.metadata)) ?? object);
      isFirst = false;
      return this.kube.request<LiveObject>({
        method: "PATCH",
        path: pathOf(this.resource.type.kind, object.metadata, "status"),
        query: { fieldManager: FIELD_MANAGER },
        contentType: "application/json-patch+json",
        body: [
          { op: "test", path: "/metadata/uid", value: object.metadata.uid },
          { op: "replace", path: "/metadata/resourceVersion", value: current.metadata.resourceVersion },
          { op: "add", path: "/status", value: status },
        ],
      });
    });
  }

  async delete(object: LiveObject): Promise<void> {
    const { metadata } = object;
    if (!metadata.deletionTimestamp && !(await this.kube.delete(this.resource.type.kind, metadata))) return;
    const probe = async (): Promise<true | NotYet> => {
      const current = await this.get(metadata);
      return current?.metadata.uid === metadata.uid ? notYet(describeFinalizers(current)) : true;
    };
    await waitFor(`${describeObject(this.resource, object)} to be deleted`, probe, this.waiting);
  }
}

function describeFinalizers(object: LiveObject): string {
  // A namespace has finalizers in its spec too, and conditions that name what is left in it or cannot be asked.
  const { spec, status } = object as LiveObject<{ finalizers?: string[] }, { conditions?: Condition[] }>;
  const finalizers = [...(object.metadata.finalizers ?? []), ...(spec?.finalizers ?? [])];
  if (finalizers.length === 0) return "it is still there";
  const remaining = (status?.conditions ?? []).filter(
    ({ type, status }) => /^Namespace.*(Remaining|Failure)$/.test(type) && status === "True",
  );
  const held = `it is held by the finalizer${finalizers.length > 1 ? "s" : ""} ${listOf(finalizers.map(quote))}`;
  return [held, ...remaining.map(({ message }) => message)].join("; ");
}
