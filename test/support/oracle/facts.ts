// Destructive effects as sentences, once from two snapshots and once from a review, so that the two can be compared.
import type { Review } from "../../../cli/review-report/report";
import { nameOf, ofKind, type Snapshot } from "./observer";

const ownerOf = ({ metadata }: any): string | undefined => metadata.annotations?.["compute-fleet/owner"];
const nodePoolOf = ({ metadata }: any): string | undefined => metadata.labels?.["kai.scheduler/node-pool"];
const placeOf = (queue: any) => `${queue.metadata.uid} ${nodePoolOf(queue)}`;
const inPool = (queue: string, nodePool = "no node pool") => `${queue} in ${nodePool}`;
const quotaOf = (queue: any): number => queue?.spec.resources?.gpu?.quota ?? 0;

/** A review, with the steps of the preview that it is of. */
export type Reviewed = Review & { steps: any[] };

const OBJECT_KINDS = { NamespaceSecurity: "Namespace", MachinePool: "UserProvisionedMachinePool" };

function objectInState({ steps }: Reviewed, urn: string): string {
  const { type, outputs } = steps.find((step) => step.urn === urn && step.oldState).oldState;
  const className = type.split(":").at(-1);
  return `${OBJECT_KINDS[className] ?? className} ${nameOf(outputs)}`;
}

export function listHappened(before: Snapshot, after: Snapshot): Set<string> {
  const facts = new Set<string>();
  const staying = new Set(after.objects.map(({ metadata }) => metadata.uid));
  const isGone = ({ metadata }: any) => !staying.has(metadata.uid);

  for (const object of before.objects.filter(isGone)) {
    const { kind } = object;
    if (kind === "Pod") facts.add(`stops Pod ${nameOf(object)}`);
    if (["Namespace", "PersistentVolumeClaim", "ConfigMap"].includes(kind))
      facts.add(`loses ${kind} ${nameOf(object)}`);
    if (ownerOf(object)) facts.add(`deletes ${kind} ${nameOf(object)}`);
  }

  // A scheduler sees only the queues of its own node pool.
  const places = new Set(ofKind(after, "Queue").map(placeOf));
  const goneQueues = ofKind(before, "Queue")
    .filter((queue) => !places.has(placeOf(queue)))
    .map(nameOf);
  const goneNamespaces = ofKind(before, "Namespace").filter(isGone).map(nameOf);
  for (const pod of ofKind(before, "Pod")) {
    const { uid, labels, namespace } = pod.metadata;
    if (goneNamespaces.includes(namespace)) facts.add(`loses Pod ${nameOf(pod)}`);
    if (isGone(pod)) continue;
    if (goneQueues.includes(labels?.["kai.scheduler/queue"])) facts.add(`orphans Pod ${nameOf(pod)}`);
    if (before.admitted.has(uid) && !after.admitted.has(uid)) facts.add(`denies Pod ${pod.metadata.name}`);
  }

  const titleOf = (queue: any) => inPool(nameOf(queue), nodePoolOf(queue));
  for (const queue of ofKind(before, "Queue")) {
    const [from, to] = [queue, ofKind(after, "Queue").find((other) => titleOf(other) === titleOf(queue))].map(quotaOf);
    if (to! < from!) facts.add(`cuts the guarantee of ${titleOf(queue)} from ${from} to ${to}`);
  }

  const identify = ({ name, createTime, tensorflowVersion }: any) =>
    JSON.stringify([name, createTime, tensorflowVersion]);
  for (const tpu of before.tpus.filter((old) => !after.tpus.map(identify).includes(identify(old))))
    facts.add(`${tpu.state === "PREEMPTED" ? "removes the dead" : "wipes the"} TPU ${tpu.name.split("/").at(-1)}`);

  for (const [name, { runs, isServing }] of Object.entries(before.machines))
    if (isServing && after.machines[name]!.runs > runs) facts.add(`wipes host ${name}`);

  const hasNode = (snapshot: Snapshot, name: string) => ofKind(snapshot, "Node").some((node) => nameOf(node) === name);
  for (const [address, { name, joined, kubelet }] of Object.entries(before.hosts).filter(([, host]) => host.joined)) {
    if (after.hosts[address]!.joined !== joined) facts.add(`resets host ${address}`);
    else if (after.hosts[address]!.kubelet !== kubelet) facts.add(`restarts host ${address}`);
    else if (hasNode(before, name) && !hasNode(after, name)) facts.add(`forgets host ${address}`);
  }
  return facts;
}

/** Each with whether it is only possible. What cannot be brought back counts only in the section where a reviewer looks for it. */
export function listAnnounced(review: Reviewed, before: Snapshot): Map<string, boolean> {
  const facts = new Map<string, boolean>();
  const add = (fact: string, possible = false) => facts.set(fact, possible && facts.get(fact) !== false);

  for (const { verb, kind, name, namespace, possible } of review.losses) {
    if (kind === "Namespace") add(`loses Namespace ${name}`, possible);
    else if (namespace) add(`loses ${kind} ${namespace}/${name}`, possible);
    else if (kind === "TPU" && verb === "wipe") add(`wipes the TPU ${name}`, possible);
    // A host that has lost its Node shows no difference between a wipe and a first installation.
    else if (verb === "wipe") add(`wipes host ${name}`, possible || !before.machines[name]?.isServing);
    else if (verb === "reset") add(`resets host ${name}`, possible);
  }
  for (const { namespace, pods } of review.evictions)
    for (const { name, possible } of pods) add(`stops Pod ${namespace}/${name}`, possible);
  for (const { queue, nodePool, guarantee } of review.shares) {
    const [from, to] = [guarantee.before ?? 0, guarantee.after ?? 0];
    if (to < from) add(`cuts the guarantee of ${inPool(queue, nodePool)} from ${from} to ${to}`);
  }

  const owned = before.objects.filter(ownerOf).map((object) => `${object.kind} ${nameOf(object)}`);
  for (const { urn, summary, effects } of review.changes) {
    const deleted = summary.startsWith("Deleted") && objectInState(review, urn);
    if (deleted && owned.includes(deleted)) add(`deletes ${deleted}`);
    for (const { verb, target, possible } of effects) {
      const what = `${verb} ${target.kind}`;
      if (what === "orphan Pod") add(`orphans Pod ${target.name}`, possible);
      if (what === "deny Pod") add(`denies Pod ${target.name}`, possible);
      if (what === "delete TPU") add(`removes the dead TPU ${target.name}`, possible);
      if (what === "restart host") add(`restarts host ${target.name}`, possible);
      if (what === "forget host") add(`forgets host ${target.name}`, possible);
    }
  }
  return facts;
}

/** A deployment that stopped half-way need not have done all that was announced. */
export function compareFacts(announced: Map<string, boolean>, happened: Set<string>, isComplete: boolean): string[] {
  // A pod that loses its queue, and then stops in the same deployment, leaves no trace of the first.
  const hasHappened = (fact: string) => happened.has(fact) || happened.has(fact.replace(/^orphans/, "stops"));
  return [
    ...[...happened].filter((fact) => !announced.has(fact)).map((fact) => `It happened unannounced: ${fact}`),
    ...[...announced]
      .filter(([fact, possible]) => isComplete && !possible && !hasHappened(fact))
      .map(([fact]) => `It was announced and did not happen: ${fact}`),
  ];
}
