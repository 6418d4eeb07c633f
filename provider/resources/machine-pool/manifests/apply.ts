// Applies `controlPlane.manifests`, and then deletes what they have dropped.
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError, ignoring } from "../../../clients/kubernetes/errors";
import type { Kind } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { notYet } from "../../../common/wait";
import { type Effect, findUnplanned } from "../../../framework/effects";
import type { PoolApplyContext } from "../context";
import type { ManifestRef } from "../schema";
import { type DroppedObject, findDropped } from "./dropped";
import { mergeRefs, readInventory, writeInventory } from "./inventory";
import { resolveRef, ServedKinds } from "./kinds";
import { applyObject, CREATED, readMetadata } from "./objects";
import type { ObservedManifests } from "./observe";
import { type DeclaredObject, describeRef, isNamespace, keyOf, parseManifests, rankOf, refOf } from "./parse";
import { describeUnserved, dropEffect, isBuiltIn } from "./plan";

/** Long enough for an operator's image to be pulled, and for it to add its CRDs or clean up after an object. */
const OPERATOR_TIMEOUT_MS = 3 * 60_000;

async function awaitKind(context: PoolApplyContext, kube: Kube, ref: ManifestRef): Promise<Kind> {
  if (isBuiltIn(ref)) throw new FleetError(`${describeUnserved(ref)} Correct its apiVersion and kind.`);
  const hint = "Add its CRD to controlPlane.manifests, or correct its apiVersion and kind.";
  return context.waitFor(
    `the kind of ${describeRef(ref)}`,
    async () => (await new ServedKinds(kube).find(ref)) ?? notYet(`${ref.apiVersion} has no ${ref.kind}`),
    { deadline: context.deadline.within(OPERATOR_TIMEOUT_MS, hint) },
  );
}

/** Returns where the object is. */
async function applyDeclared(
  context: PoolApplyContext,
  kube: Kube,
  served: ServedKinds,
  object: DeclaredObject,
): Promise<ManifestRef> {
  const kind = (await served.find(refOf(object))) ?? (await awaitKind(context, kube, refOf(object)));
  const ref = resolveRef(refOf(object), kind);
  const attempt = async (): Promise<unknown> => {
    const live = await readMetadata(kube, { kind, ref });
    if (live?.metadata.deletionTimestamp) return notYet("one of that name is still being deleted");
    return applyObject(kube, { kind, ref }, object, { live }).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      // A new namespace gets its ServiceAccount a moment later.
      if (/serviceaccount "default" not found/.test(error.message)) return notYet(error.message);
      throw new FleetError(`controlPlane.manifests has ${describeRef(ref)}, which is refused. ${error.message}`);
    });
  };
  await context.waitFor(describeRef(ref), attempt, { deadline: context.deadline.within(OPERATOR_TIMEOUT_MS) });
  return ref;
}

/** It waits for each object to go, so that an operator is not deleted before it has seen to its finalizers. */
async function drop(context: PoolApplyContext, kube: Kube, dropped: DroppedObject): Promise<void> {
  const { kind, ref, uid, isDeleted } = dropped;
  if (!isDeleted) {
    await kube.patch(kind, ref, { metadata: { annotations: { [CREATED]: null } } }).catch(ignoring(404));
    return;
  }
  if (!(await kube.delete(kind, { ...ref, uid })) || isNamespace(ref)) return;
  await context.waitFor(
    `${describeRef(ref)} to be deleted`,
    async () => {
      const live = await readMetadata(kube, dropped);
      return live?.metadata.uid !== uid || notYet(`it has the finalizers [${live.metadata.finalizers?.join() ?? ""}]`);
    },
    { deadline: context.deadline.within(OPERATOR_TIMEOUT_MS, "Run it again once that is gone.") },
  );
}

/** Without `observed`, every object is applied. Nothing is deleted that `planned` does not name. */
export async function applyManifests(
  context: PoolApplyContext,
  kube: Kube,
  planned: Effect[],
  observed: ObservedManifests | undefined,
): Promise<void> {
  const { objects } = parseManifests(context.request.args);
  let stored = await readInventory(kube);
  const save = async (refs: ManifestRef[]): Promise<void> => {
    context.privateState.manifests = refs.length > 0 ? refs : undefined;
    if (refs.map(keyOf).join() !== stored.map(keyOf).join()) await writeInventory(kube, refs);
    stored = refs;
  };
  const expected = observed?.objects.map(({ ref }) => ref) ?? objects.map(refOf);
  const inventory = mergeRefs(stored, context.privateState.manifests ?? [], expected);
  await save(inventory);

  const served = new ServedKinds(kube);
  const declared: ManifestRef[] = [];
  for (const [index, object] of objects.entries()) {
    const seen = observed?.objects[index];
    if (seen?.state !== "same") context.log.progress(`Applying ${describeRef(refOf(object))}`);
    declared.push(seen?.state === "same" ? seen.ref : await applyDeclared(context, kube, served, object));
  }

  const dropped = await findDropped(kube, new ServedKinds(kube), inventory, declared);
  const unnamed = dropped.filter((object) => findUnplanned([dropEffect(object)], planned).length > 0);
  const due = dropped.filter((object) => !unnamed.includes(object));
  context.assertPlanned(due.map(dropEffect));
  for (const object of due.reverse().sort((a, b) => rankOf(b.ref) - rankOf(a.ref))) await drop(context, kube, object);
  const left = unnamed.map(({ ref }) => ref);
  await save(mergeRefs(declared, left));
  if (left.length === 0) return;
  context.log.warn(
    `controlPlane.manifests no longer has ${listOf(left.map(describeRef))}, which the preview could not see. Run "pulumi up --refresh" to delete that.`,
  );
}
