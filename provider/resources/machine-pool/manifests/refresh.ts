import type { Kube } from "../../../clients/kubernetes/client";
import { listOf } from "../../../common/text";
import type { PoolReadContext } from "../context";
import type { ManifestRef } from "../schema";
import { mergeRefs } from "./inventory";
import { type ObservedObject, observeManifests } from "./observe";
import { describeRef } from "./parse";

/** `manifests` is for the state, from which a preview learns that a Secret was edited. */
export async function refreshManifests(
  context: PoolReadContext,
  kube: Kube,
): Promise<{ manifests?: ManifestRef[]; drift?: string }> {
  const observed = await observeManifests(context, kube);
  if (!observed) return { manifests: context.request.privateState.manifests };
  const inState = (...states: ObservedObject["state"][]): ManifestRef[] =>
    observed.objects.filter(({ state }) => states.includes(state)).map(({ ref }) => ref);
  const findings = [
    ["lacks", inState("missing", "unserved")],
    ["has edits to", inState("changed")],
    ["still has the dropped", observed.dropped.map(({ ref }) => ref)],
  ] as const;
  const clauses = findings.flatMap(([verb, refs]) =>
    refs.length > 0 ? `${verb} ${listOf(refs.map(describeRef))}` : [],
  );
  const manifests = mergeRefs(
    observed.inventory.map(({ edited: _, ...ref }) => ref),
    inState("changed").map((ref) => ({ ...ref, edited: true })),
  );
  return {
    manifests: manifests.length > 0 ? manifests : undefined,
    drift: clauses.length > 0 ? `Of controlPlane.manifests, the cluster ${clauses.join(", and ")}.` : undefined,
  };
}
