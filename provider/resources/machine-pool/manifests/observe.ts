// How the cluster differs from `controlPlane.manifests`, found by dry runs.
import pLimit from "p-limit";
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError } from "../../../clients/kubernetes/errors";
import { sameJson } from "../../../common/json";
import { ifKnown } from "../../../framework/unknown";
import type { PoolReadContext, PoolRequest } from "../context";
import type { ManifestRef } from "../schema";
import { type DroppedObject, findDropped, REQUESTS_AT_ONCE } from "./dropped";
import { mergeRefs, readInventory } from "./inventory";
import { resolveRef, ServedKinds } from "./kinds";
import { applyObject, isUnchanged, type Located, readMetadata } from "./objects";
import { type DeclaredObject, isSecret, keyOf, parseManifests, refOf } from "./parse";

export interface ObservedObject {
  ref: ManifestRef;
  /** `unserved`: the cluster has no such kind in that version yet. `unknown`: it exists, and could not be compared. */
  state: "same" | "changed" | "missing" | "unserved" | "unknown";
  /** Why the cluster would not take it. */
  refusal?: string;
  lacksNamespace?: boolean;
}

export interface ObservedManifests {
  /** In the order of `parseManifests`. */
  objects: ObservedObject[];
  dropped: DroppedObject[];
  /** The cluster's list and the state's, together. */
  inventory: ManifestRef[];
}

async function compare(kube: Kube, located: Located, object: DeclaredObject): Promise<ObservedObject> {
  const { kind, ref } = located;
  const live = await kube.get(kind, ref);
  try {
    const applied = await applyObject(kube, located, object, { live, dryRun: true });
    if (!live || live.metadata.deletionTimestamp) return { ref, state: "missing" };
    return { ref, state: isUnchanged(live, applied) ? "same" : "changed" };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // Any other refusal is one of admission, which the other objects may lift.
    const isInvalid = [400, 413, 422].includes(error.status);
    return {
      ref,
      state: live ? (isInvalid ? "changed" : "unknown") : "missing",
      refusal: isInvalid ? error.message : undefined,
      lacksNamespace: error.missingKind === "namespaces",
    };
  }
}

/** The last deployment ended, and had the object as it is declared now. */
function wasApplied({ prior }: PoolRequest, object: DeclaredObject): boolean {
  return !!prior && !prior.unfinished && parseManifests(prior.args).objects.some((former) => sameJson(former, object));
}

/** A preview reads no Secret, so it goes by what was last applied. */
async function compareSecret(
  request: PoolRequest,
  kube: Kube,
  located: Located,
  object: DeclaredObject,
): Promise<ObservedObject> {
  const { ref } = located;
  if (!(await readMetadata(kube, located))) return { ref, state: "missing" };
  if (!request.prior || request.prior.unfinished) return { ref, state: "unknown" };
  const isEdited = request.privateState.manifests?.some((other) => other.edited && keyOf(other) === keyOf(ref));
  return { ref, state: wasApplied(request, object) && !isEdited ? "same" : "changed" };
}

/** `undefined` while the manifests are not known, or cannot be read. */
export async function observeManifests(context: PoolReadContext, kube: Kube): Promise<ObservedManifests | undefined> {
  const { args, privateState } = context.request;
  const parsed = ifKnown(() => parseManifests(args));
  if (!parsed || parsed.diagnostics.length > 0) return undefined;
  const served = new ServedKinds(kube);
  const observe = async (object: DeclaredObject): Promise<ObservedObject> => {
    const kind = await served.find(refOf(object));
    if (!kind) return { ref: refOf(object), state: "unserved" };
    const located = { kind, ref: resolveRef(refOf(object), kind) };
    if (context.stage === "preview" && isSecret(located.ref))
      return compareSecret(context.request, kube, located, object);
    const seen = await compare(kube, located, object);
    // A webhook that is down must not hold up the repair of a master.
    return seen.state === "unknown" && wasApplied(context.request, object) ? { ...seen, state: "same" } : seen;
  };
  const limit = pLimit(REQUESTS_AT_ONCE);
  const objects = await Promise.all(parsed.objects.map((object) => limit(observe, object)));
  const inventory = mergeRefs(await readInventory(kube), privateState.manifests ?? []);
  const declared = objects.map(({ ref }) => ref);
  return { objects, inventory, dropped: await findDropped(kube, served, inventory, declared) };
}
