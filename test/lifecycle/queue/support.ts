import type { World } from "../../support/world";

export const queue = (name: string, spec: object = {}, more: object = {}) => ({
  className: "Queue",
  name,
  args: { cluster: { installCrds: true }, spec, ...more },
});

const open = { quota: -1, limit: -1, overQuotaWeight: 1 };

/** A GPU quota with enough else to draw no warning. */
export const gpus = (quota: number, limit = -1) => ({
  resources: { gpu: { quota, limit }, cpu: open, memory: open },
});

/** A queue that is not this package's. */
export const outsider = (name: string, spec: object = {}, labels?: object) => ({
  apiVersion: "scheduling.run.ai/v2",
  kind: "Queue",
  metadata: { name, labels },
  spec: { resources: { gpu: open, cpu: open, memory: open }, ...spec },
});

/** Stands in for KAI's own, of which only `spec.queue` and `status.resourcesStatus` are read. */
export const podGroupCrd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "podgroups.scheduling.run.ai" },
  spec: {
    group: "scheduling.run.ai",
    scope: "Namespaced",
    names: { kind: "PodGroup", plural: "podgroups" },
    versions: [
      {
        name: "v2alpha2",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
};

export const podGroup = (name: string, queue: string, resourcesStatus: object) => ({
  apiVersion: "scheduling.run.ai/v2alpha2",
  kind: "PodGroup",
  metadata: { name, namespace: "default" },
  spec: { queue },
  status: { resourcesStatus },
});

export const running = (count: number, asked = count) => ({
  allocated: { "nvidia.com/gpu": String(count) },
  requested: { "nvidia.com/gpu": String(asked) },
});

export async function installQueueCrds(world: World) {
  const driver = world.driver();
  await driver.resource("Queue", "first").up({ cluster: { installCrds: true } });
  await driver.destroy();
  await world.apply(podGroupCrd);
  await world.kubectl(["wait", "--for", "condition=Established", "crd", podGroupCrd.metadata.name]);
}

export const conditionOf = (object: any, type: string) =>
  object.status.conditions.find((one: any) => one.type === type);

export const pod = (name: string, queue: string, metadata: object = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "default", labels: { "kai.scheduler/queue": queue }, ...metadata },
  spec: { schedulerName: "kai-scheduler", containers: [{ name: "main", image: "none" }] },
});
