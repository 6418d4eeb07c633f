import type { Kube } from "../../../clients/kubernetes/client";
import { type LiveObject, NAMESPACE, type OwnerReference } from "../../../clients/kubernetes/objects";
import { sameJson } from "../../../common/json";
import { DirectoryStore } from "../../../framework/stores/directory";
import type { StepContext } from "../steps/context";
import type { AccessBody } from "./objects";
import type { AccessStep, AccessWrite } from "./plan";

export async function writeAccess(context: StepContext, { writes, directory, leavesAny }: AccessStep): Promise<void> {
  const { object, privateState } = context;
  privateState.hasAccessObjects = true;
  for (const write of writes) {
    await (directory ? writeFile(directory, write) : writeObject(context.kube, write, object.current));
  }
  if (!leavesAny) delete privateState.hasAccessObjects;
}

async function writeFile(directory: string, { kind, ref, body }: AccessWrite): Promise<void> {
  const store = new DirectoryStore(directory, kind);
  if (body) return void (await store.put({ metadata: ref, ...body }));
  const file = await store.get(ref);
  if (file) await store.delete(file);
}

async function writeObject(kube: Kube, write: AccessWrite, namespace: LiveObject | undefined): Promise<void> {
  const { kind, ref, body, exists } = write;
  if (!body) return void (await kube.delete(kind, ref));
  // So a namespace that is deleted by hand takes its ClusterRole and that binding with it.
  const owners = kind.namespaced || !namespace ? {} : { ownerReferences: [referTo(namespace)] };

  // An apply would keep what someone has added, such as an egress rule. A binding's role cannot be changed at all.
  const hasSameRole = (live: AccessBody): boolean => sameJson(live.roleRef, body.roleRef);
  const restoreBody = (live: LiveObject): LiveObject | undefined =>
    hasSameRole(live as AccessBody)
      ? { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { ...live.metadata, ...owners }, ...body }
      : undefined;
  const updated = exists ? await kube.update(kind, ref, restoreBody) : undefined;
  if (updated && hasSameRole(updated as AccessBody)) return;
  if (updated) await kube.delete(kind, updated.metadata);
  await kube.apply(kind, { metadata: { ...ref, ...owners }, ...body });
}

function referTo({ metadata: { name, uid } }: LiveObject): OwnerReference {
  return { apiVersion: NAMESPACE.apiVersion, kind: NAMESPACE.kind, name, uid };
}
