// What people do to the world between deployments, and tell Pulumi nothing of.
import { nameOf, type Observer, ofKind, type Snapshot } from "./observer";
import { declare, gpus, type Group } from "./program";
import type { Random } from "./random";

interface Scene {
  random: Random;
  group: Group;
  world: Snapshot;
  observer: Observer;
}

const objectsOf = ({ group, world }: Scene, ...kinds: string[]) =>
  world.objects.filter(({ kind, metadata }) => kinds.includes(kind) && metadata.name.startsWith(`${group.id}-`));

function nodesOf(scene: Scene) {
  const names = scene.group.hosts.map((host) => scene.world.hosts[host]?.name ?? host);
  return ofKind(scene.world, "Node").filter((node) => names.includes(nameOf(node)));
}

const podsOn = ({ world }: Scene, node: any) =>
  ofKind(world, "Pod").filter(({ spec }) => spec.nodeName === nameOf(node));

function pod({ random, group }: Scene, metadata: object, spec: object = {}) {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  return {
    kind: "Pod",
    metadata: { name: `${group.id}-${random.tag()}`, namespace: "default", ...metadata },
    spec: {
      containers: [{ name: "main", image: "none", imagePullPolicy: "Never", securityContext }],
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      schedulerName: "kai-scheduler",
      ...spec,
    },
  };
}

/** A pod that keeps to the namespace's IDs, or one that does not. The namespace may deny it. */
function tenantPod(scene: Scene, { metadata: { name, annotations = {} } }: any) {
  const user = scene.random.chance(0.6) ? parseInt(annotations["openshift.io/sa.scc.uid-range"]) : 1000;
  const securityContext = {
    runAsNonRoot: true,
    runAsUser: user,
    fsGroup: user,
    seLinuxOptions: { level: annotations["openshift.io/sa.scc.mcs"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  return pod(scene, { namespace: name }, { securityContext });
}

/** Starts and ends work, so that a change has something to lose. These are no edits. */
export async function changeWorkloads(scene: Scene): Promise<string[]> {
  const { random, observer, world } = scene;
  const done: string[] = [];
  const create = async (object: any) =>
    (await observer.create(object)) && done.push(`start ${object.kind} ${nameOf(object)}`);

  for (const work of objectsOf(scene, "Pod", "PersistentVolumeClaim", "ConfigMap").filter(() => random.chance(0.35))) {
    await observer.delete(work);
    done.push(`end ${work.kind} ${nameOf(work)}`);
  }
  const parents = ofKind(world, "Queue").map(({ spec }) => spec.parentQueue);
  for (const queue of objectsOf(scene, "Queue").filter((one) => !parents.includes(nameOf(one)) && random.chance(0.3)))
    await create(pod(scene, { labels: { "kai.scheduler/queue": nameOf(queue) } }));
  for (const namespace of objectsOf(scene, "Namespace").filter(() => random.chance(0.7))) {
    const metadata = { name: `${scene.group.id}-${random.tag()}`, namespace: nameOf(namespace) };
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const others = [
      { kind: "PersistentVolumeClaim", metadata, spec },
      { kind: "ConfigMap", metadata },
    ];
    await create(random.chance(0.3) ? random.pick(others) : tenantPod(scene, namespace));
  }
  // A ConfigMap stands for a controller that would make the pod again, and never does.
  const { uid } = (
    await observer.send("GET", { kind: "ConfigMap", metadata: { name: "controller", namespace: "default" } })
  ).metadata;
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "controller", uid, controller: true }];
  for (const node of nodesOf(scene).filter(({ spec }) => !spec.taints?.length && random.chance(0.6)))
    await create(pod(scene, random.chance(0.7) ? { ownerReferences } : {}, { nodeName: nameOf(node) }));
  return done;
}

const FLEET_KINDS = [
  "Queue",
  "TPUNode",
  "TPUVirtualMachine",
  "BaremetalMachine",
  "MachineInventoryPool",
  "UserProvisionedMachinePool",
];

/** Each finds what it could be done to, and does it to one of them. */
const EDITS: Record<string, [find: (scene: Scene) => any[], edit: (scene: Scene, target: any) => Promise<unknown>]> = {
  "change the quota of": [
    (scene) => objectsOf(scene, "Queue"),
    ({ observer, random }, queue) => observer.patch(queue, { spec: gpus(random.below(16)) }),
  ],
  relabel: [
    (scene) => objectsOf(scene, "Namespace", ...FLEET_KINDS),
    ({ observer }, object) => observer.patch(object, { metadata: { labels: { tier: "by-hand" } } }),
  ],
  "lift Pod Security from": [
    (scene) => objectsOf(scene, "Namespace"),
    ({ observer }, namespace) =>
      observer.patch(namespace, { metadata: { labels: { "pod-security.kubernetes.io/enforce": null } } }),
  ],
  "delete the object": [(scene) => objectsOf(scene, ...FLEET_KINDS), ({ observer }, object) => observer.delete(object)],
  "delete the namespace": [
    (scene) => objectsOf(scene, "Namespace"),
    ({ observer }, namespace) => observer.world.kubectl(["delete", "namespace", nameOf(namespace)]),
  ],
  "delete the TPU": [tpusOf, ({ observer }, { name }) => observer.world.sandbox.tpu.removeNode(name)],
  preempt: [tpusOf, ({ observer }, { name }) => observer.world.sandbox.tpu.preempt(name)],
  stop: [tpusOf, ({ observer }, { name }) => observer.world.sandbox.tpu.editNode(name, { state: "STOPPED" })],
  cordon: [
    nodesOf,
    ({ observer }, node) => observer.patch(node, { spec: { unschedulable: !node.spec.unschedulable } }),
  ],
  "delete the Node": [
    nodesOf,
    async (scene, node) => {
      for (const one of [...podsOn(scene, node), node]) await scene.observer.delete(one);
    },
  ],
};

function tpusOf({ group, world }: Scene) {
  return world.tpus.filter(({ name, state }) => name.includes(`/${group.id}-`) && state === "READY");
}

/** Returns what it did, if the group has anything to edit. */
export async function editByHand(scene: Scene): Promise<string | undefined> {
  const possible = Object.entries(EDITS).filter(([, [find]]) => find(scene).length > 0);
  if (possible.length === 0) return undefined;
  const [name, [find, edit]] = scene.random.pick(possible);
  const target = scene.random.pick(find(scene));
  await edit(scene, target);
  return `by hand: ${name} ${target.kind ? `${target.kind} ${nameOf(target)}` : target.name}`;
}

/** Makes a queue or a namespace by hand, and puts a resource that adopts it in the place of the group's last. */
export async function adoptStranger({ random, group, observer }: Scene): Promise<string | undefined> {
  const { type } = group.resources.at(-1)!;
  const name = `${group.id}-${random.tag()}`;
  if (type === "Queue") {
    const open = { quota: -1, limit: -1, overQuotaWeight: 1 };
    const spec = { resources: { gpu: { ...open, quota: 6 }, cpu: open, memory: open } };
    await observer.create({ kind: "Queue", metadata: { name }, spec });
    group.resources.splice(-1, 1, declare(type, name, { adopt: true, spec: gpus(random.pick([6, 2])) }));
  } else if (type === "NamespaceSecurity") {
    await observer.create({ kind: "Namespace", metadata: { name } });
    group.resources.splice(-1, 1, declare(type, name, { adopt: true, spec: {} }));
  } else return undefined;
  return `${type} ${name}: adopt one that was made by hand, in the place of another`;
}
