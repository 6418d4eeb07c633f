// Fills a cluster's timeline with what the engine does apart from deleting this package's resources.
import { OWNER_ANNOTATION, STACK_ANNOTATION } from "../../provider/clients/kubernetes/annotations";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import {
  DEPLOYMENT,
  JOB,
  type ObjectRef,
  POD,
  REPLICA_SET,
  STATEFUL_SET,
} from "../../provider/clients/kubernetes/objects";
import { isPlainObject, type JsonObject, valueAt } from "../../provider/common/json";
import { directoryOf, refOf } from "../../provider/framework/resource";
import { emitsCustomResource } from "../../provider/framework/resource-type";
import { containsUnknown } from "../../provider/framework/unknown";
import { parseUrn } from "../../provider/framework/urn";
import { BEFORE_DELETES, type Timeline } from "./cluster-view";
import { isFleetUrn, type Step } from "./preview";
import { type Cluster, keepsOldObject, readArgs, type Row } from "./rows";

/** The kinds that stand between a workload and its pods, owners first. */
const MIDDLE_OWNERS = [DEPLOYMENT, STATEFUL_SET, REPLICA_SET, JOB];

/** The round of each delete, by URN. See `BEFORE_DELETES`. */
export function scheduleDeletes(steps: readonly Step[]): Map<string, number> {
  const waiting = new Map<string, string[]>();
  for (const { op, urn, oldState: { parent = "", provider = "", dependencies } = {} } of steps) {
    if (op === "delete") waiting.set(urn, [parent, provider.replace(/::[^:]*$/, ""), ...(dependencies ?? [])]);
  }
  const rounds = new Map<string, number>();
  for (let round = 0; waiting.size > 0; round++) {
    const free = [...waiting].filter(([, needs]) => !needs.some((urn) => waiting.has(urn)));
    for (const [urn] of free.length > 0 ? free : [...waiting]) {
      rounds.set(urn, round);
      waiting.delete(urn);
    }
  }
  return rounds;
}

/** Whether the engine drops the resource from the state, and asks no provider to delete it. */
export function isOnlyDropped({ oldState }: Step, rounds: ReadonlyMap<string, number>): boolean {
  return oldState?.retainOnDelete === true || rounds.has(oldState?.deletedWith ?? "");
}

/** The Kubernetes objects behind another provider's resource: itself, its `manifest`, or those of a Helm release. */
function listObjects({ urn, oldState }: Step): { kind: string; ref: ObjectRef & { uid?: string } }[] {
  const outputs: JsonObject = oldState?.outputs ?? {};
  // Deleting a patch takes only its fields off the object.
  if (isFleetUrn(urn) || parseUrn(urn).type.endsWith("Patch")) return [];
  if (isPlainObject(outputs.resourceNames)) {
    return Object.entries(outputs.resourceNames).flatMap(([type, names]) =>
      [names].flat().map((qualified) => {
        const [name = "", namespace] = String(qualified).split("/").reverse();
        return { kind: type.replace(/[./].*/, ""), ref: { name, namespace } };
      }),
    );
  }
  const object = isPlainObject(outputs.manifest) ? outputs.manifest : outputs;
  const [name, namespace, uid] = ["name", "namespace", "uid"].map((key) => {
    const value = valueAt(object, ["metadata", key]);
    return typeof value === "string" && value ? value : undefined;
  });
  return typeof object.kind === "string" && name ? [{ kind: object.kind, ref: { name, namespace, uid } }] : [];
}

export async function recordOtherDeletes(
  { kube, timeline }: Cluster,
  steps: readonly Step[],
  rounds: ReadonlyMap<string, number>,
): Promise<void> {
  const deletes = steps
    .filter((step) => step.op === "delete" && !step.oldState?.retainOnDelete)
    .flatMap((step) => listObjects(step).map((object) => ({ ...object, round: rounds.get(step.urn) ?? 0 })));
  for (const { kind, ref, round } of deletes) timeline.recordDelete(kind, ref, round);
  if (!kube || deletes.length === 0) return;
  for (const kind of MIDDLE_OWNERS) {
    for (const object of (await kube.list(kind, { metadataOnly: true }).catch(ignoring(403))) ?? []) {
      timeline.recordDelete(kind.kind, object.metadata, timeline.roundOfOwners(object));
    }
  }
}

/** The pods that a resource's change evicts and that nothing makes again. */
export function recordLostPods(timeline: Timeline, { plan }: Row, round: number): void {
  for (const { verb, target, loss, possible } of plan.effects) {
    const [namespace, name = ""] = target.name.split("/");
    if (verb === "evict" && loss && !possible) timeline.recordDelete(POD.kind, { namespace, name }, round);
  }
}

/** The objects that creates, updates and replacements write, each with its new owner. */
export function recordWrites({ rows, timeline }: Cluster, stackId = ""): void {
  const written = rows.filter(
    ({ op, plan }) => op !== "same" && op !== "delete" && !(op === "update" && plan.stateOnly),
  );
  for (const row of written) {
    const { op, prior } = row;
    if (op === "replace" && prior && !keepsOldObject(row))
      timeline.recordDelete(prior.type.kind.kind, refOf(prior), BEFORE_DELETES);
  }
  for (const row of written) {
    const { desired, urn } = row;
    recordLostPods(timeline, row, BEFORE_DELETES);
    const ref = desired && !directoryOf(desired) && readArgs(desired, (args) => refOf({ args }));
    if (!ref) continue;
    const { metadata, spec } = desired.args;
    const annotations = { [OWNER_ANNOTATION]: urn, [STACK_ANNOTATION]: stackId };
    timeline.recordWrite(desired.type.kind.kind, {
      metadata: { ...ref, annotations, ...(!containsUnknown(metadata.labels) && { labels: metadata.labels }) },
      spec: emitsCustomResource(desired.type) && !containsUnknown(spec) ? spec : undefined,
    });
  }
}
