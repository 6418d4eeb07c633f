// The manifests' part of a pool's plan.
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { sameJson, valueAt } from "../../../common/json";
import { listOf } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import { type Effect, listTargets, type Verb } from "../../../framework/effects";
import type { GuardInput } from "../../../framework/guards";
import type { PlanInput } from "../plan/input";
import type { ManifestRef, PoolTypes } from "../schema";
import type { DroppedObject } from "./dropped";
import type { ObservedManifests, ObservedObject } from "./observe";
import {
  type DeclaredObject,
  describeRef,
  groupOf,
  isCrd,
  isNamespace,
  keyOf,
  MANIFESTS,
  ON_DELETE,
  parseManifests,
  refOf,
} from "./parse";

export interface ManifestsStep {
  action: "applyManifests";
  effects: Effect[];
}

function effectOn(verb: Verb, ref: ManifestRef, possible?: boolean): Effect {
  return { verb, target: { kind: ref.kind, name: qualifiedName(ref) }, possible };
}

export function dropEffect({ ref, isDeleted, holds }: DroppedObject): Effect {
  const effect = effectOn(isDeleted ? "delete" : "release", ref);
  if (!holds) return effect;
  const cause = { path: MANIFESTS, message: "controlPlane.manifests drops it" };
  return { ...effect, target: { ...effect.target, detail: `which holds ${holds}` }, loss: true, cause };
}

function listObservedEffects({ objects, dropped }: ObservedManifests): Effect[] {
  const changing = objects.filter(({ state }) => state !== "same");
  return [
    ...changing.map(({ ref, state }) =>
      effectOn(
        state === "missing" || state === "unserved" ? "create" : "update",
        ref,
        state === "unknown" || undefined,
      ),
    ),
    ...dropped.map(dropEffect),
  ];
}

/** For a cluster that does not exist yet, or cannot be asked. */
function listEffectsFromState({ args, request: { prior, privateState } }: PlanInput): Effect[] {
  const { objects } = parseManifests(args);
  const applied = privateState.manifests ?? [];
  const former = new Map((prior ? parseManifests(prior.args).objects : []).map((each) => [keyOf(refOf(each)), each]));
  const [known, declared] = [applied, objects.map(refOf)].map((refs) => new Set(refs.map(keyOf)));
  return [
    ...objects.flatMap((object) => {
      const ref = refOf(object);
      if (!known?.has(keyOf(ref))) return effectOn("create", ref, Boolean(args.adopt) || undefined);
      return sameJson(former.get(keyOf(ref)), object) ? [] : effectOn("update", ref);
    }),
    ...applied.filter((ref) => !declared?.has(keyOf(ref))).map((ref) => effectOn("delete", ref, true)),
  ];
}

export function planManifests(input: PlanInput): ManifestsStep[] {
  const { args, request, observed } = input;
  const recorded = observed.manifests?.inventory ?? request.privateState.manifests ?? [];
  const { objects, diagnostics } = parseManifests(args);
  if (diagnostics.length > 0 || objects.length + recorded.length === 0) return [];
  const effects = observed.manifests ? listObservedEffects(observed.manifests) : listEffectsFromState(input);
  return [{ action: "applyManifests", effects }];
}

function findDeclaredCrd(objects: DeclaredObject[], ref: ManifestRef): DeclaredObject | undefined {
  return objects.find(
    (object) =>
      isCrd(refOf(object)) &&
      valueAt(object, ["spec", "group"]) === groupOf(ref) &&
      valueAt(object, ["spec", "names", "kind"]) === ref.kind,
  );
}

/** Only Kubernetes itself has groups without a dot, so no operator can bring such a kind. */
export const isBuiltIn = (ref: ManifestRef): boolean => !groupOf(ref).includes(".");

export function describeUnserved(ref: ManifestRef): string {
  return `controlPlane.manifests has ${describeRef(ref)}, but the cluster has no such kind in ${ref.apiVersion}.`;
}

export function* checkManifests({ args, observed }: PlanInput): Iterable<Diagnostic> {
  const { objects, diagnostics } = parseManifests(args);
  yield* diagnostics;
  const seen: ObservedObject[] = observed.manifests?.objects ?? [];
  const isPending = (test: (ref: ManifestRef) => boolean): boolean =>
    seen.some(({ ref, state }) => state !== "same" && test(ref));
  for (const { ref, state, refusal, lacksNamespace } of seen) {
    const crd = findDeclaredCrd(objects, ref);
    if (crd && isPending((other) => isCrd(other) && other.name === crd.metadata.name)) continue;
    if (refusal) yield error(MANIFESTS, `controlPlane.manifests has ${describeRef(ref)}, which is refused. ${refusal}`);
    if (lacksNamespace && !isPending((other) => isNamespace(other) && other.name === ref.namespace))
      yield error(MANIFESTS, `controlPlane.manifests has ${describeRef(ref)}, but not its Namespace. Add that.`);
    if (state !== "unserved") continue;
    yield isBuiltIn(ref) || crd
      ? error(MANIFESTS, `${describeUnserved(ref)} Correct its apiVersion and kind.`)
      : warning(MANIFESTS, `${describeUnserved(ref)} The deployment fails unless an operator adds its CRD.`);
  }
}

/** A cluster is adopted as it is, and its network plugin with it. */
export function checkAdoptedManifests(manifests: ObservedManifests | undefined): Diagnostic[] {
  const lost = (manifests?.dropped ?? []).filter(({ isDeleted }) => isDeleted).map(({ ref }) => describeRef(ref));
  if (lost.length === 0) return [];
  const message = `Adopting it would delete ${listOf(lost)}, which controlPlane.manifests lacks. Adopt it as it is, and edit it afterwards.`;
  return [error(MANIFESTS, message)];
}

export function checkManifestsStay({ request, observed }: PlanInput): Diagnostic[] {
  return request.adopting ? checkAdoptedManifests(observed.manifests) : [];
}

export const isManifestLoss = ({ loss, cause }: Effect): boolean => loss === true && sameJson(cause?.path, MANIFESTS);

export function* guardManifests({ effects }: GuardInput<PoolTypes>): Iterable<Diagnostic> {
  const lost = effects.filter(isManifestLoss);
  if (lost.length === 0) return;
  yield error(
    MANIFESTS,
    `controlPlane.manifests drops ${listTargets(lost)}. Remove what is in it first, or deploy it once more with the ` +
      `annotation ${ON_DELETE}: "release" to leave it in the cluster, or "delete" to lose that, and drop it then.`,
  );
}
