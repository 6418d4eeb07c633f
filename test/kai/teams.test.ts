import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../support/world";
import { expectSoon, GPU, QUEUE_LABEL, useKai } from "./support";

const world = useKai();

const PROGRAM = `
  const cluster = { installCrds: true };
  new fleet.Team("vision", { cluster, members: { groups: ["vision"] }, queue: { resources: { gpu: { quota: 10 } } } });
  new fleet.Team("speech", { cluster, members: { groups: ["speech"] }, queue: { resources: { gpu: { quota: 6 } } } });`;
let stack: ReturnType<typeof world.stack>;
beforeAll(() => (stack = world.stack(PROGRAM)).up());

const as = (team: string, args: string[], object?: object) =>
  world.kubectl(["--as", "member", "--as-group", team, "--namespace", team, ...args], JSON.stringify(object));
const create = (object: object, team = "vision") => as(team, ["create", "-o", "json", "-f", "-"], object);

const podSpec = (more: object = {}) => ({
  restartPolicy: "Never",
  containers: [{ name: "main", image: "none", resources: { limits: { [GPU]: 1 } } }],
  ...more,
});
const pod = (name: string, metadata: object = {}, spec: object = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, ...metadata },
  spec: podSpec(spec),
});
/** It names no queue, no scheduler and no user. */
const job = (name: string, { parallelism = 1, metadata = {}, template = {} } = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, ...metadata },
  spec: { parallelism, backoffLimit: 1000, template: { metadata: template, spec: podSpec() } },
});

const podsOf = async (team: string) => (await world.list("pods")).filter(({ metadata }) => metadata.namespace === team);
const runningIn = async (team: string) => (await podsOf(team)).filter(({ status }) => status.phase === "Running");

/** For each team, its running pods and the GPUs that KAI charges to its queue. */
async function usage() {
  const of = async (team: string) => [
    (await runningIn(team)).length,
    Number((await world.get("queue", team)).status?.allocated?.[GPU] ?? 0),
  ];
  return { vision: await of("vision"), speech: await of("speech") };
}

async function endAllWork() {
  for (const team of ["vision", "speech"]) await as(team, ["delete", "jobs,deployments,pods", "--all"]);
  await expectSoon(usage, { vision: [0, 0], speech: [0, 0] });
}

test("plain Jobs borrow idle GPUs, and each team gets its guarantee when both want all 16", async () => {
  await create(job("train", { parallelism: 16 }), "speech");
  await expectSoon(usage, { vision: [0, 0], speech: [16, 16] });
  await create(job("train", { parallelism: 16 }), "vision");
  await expectSoon(usage, { vision: [10, 10], speech: [6, 6] });
  expect(await world.sandbox.kai.fairShares()).toEqual({ vision: 10, speech: 6 });

  const [[ours], [theirs]] = [await runningIn("vision"), await runningIn("speech")];
  expect(ours).toMatchObject({
    metadata: { labels: { [QUEUE_LABEL]: "vision" } },
    spec: { schedulerName: "kai-scheduler" },
  });
  expect(ours.spec.securityContext.runAsUser).not.toBe(theirs.spec.securityContext.runAsUser);
  expect(await as("vision", ["get", "queue", "vision", "-o", "jsonpath={.spec.resources.gpu.quota}"])).toBe("10");
  await endAllWork();
});

describe("a member of vision", () => {
  const speech = { labels: { [QUEUE_LABEL]: "speech" } };
  const otherQueue = /may use only these queues: vision/;
  const noQueue = /must go through a queue/;
  const noRight = /User "member" cannot/;
  let theirGroup: string;
  let ourPod: string;

  beforeAll(async () => {
    await Promise.all(["vision", "speech"].map((team) => create(job("own"), team)));
    await expectSoon(usage, { vision: [1, 1], speech: [1, 1] });
    theirGroup = (await runningIn("speech"))[0].metadata.annotations["pod-group-name"];
    ourPod = (await runningIn("vision"))[0].metadata.name;
  });

  const merge = (target: string, patch: object) =>
    as("vision", ["patch", target, "--type", "merge", "-p", JSON.stringify(patch)]);
  const cronJob = (metadata: object) => ({
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name: "nightly" },
    spec: { schedule: "* * * * *", jobTemplate: { metadata, spec: job("").spec } },
  });
  const podGroup = { apiVersion: "scheduling.run.ai/v2alpha2", kind: "PodGroup", metadata: { name: "group" } };
  const binding = { apiVersion: "v1", kind: "Binding", metadata: { name: "any" }, target: { name: "gpu-1" } };
  const asking = (limits: object) => [{ name: "main", image: "none", resources: { limits } }];

  test.each<[string, () => Promise<unknown>, RegExp]>([
    ["label a pod with the other queue", () => create(pod("p", speech)), otherQueue],
    ["label a Job", () => create(job("j", { metadata: speech })), otherQueue],
    ["label a Job's template", () => create(job("j", { template: speech })), otherQueue],
    ["label a CronJob's Jobs", () => create(cronJob(speech)), otherQueue],
    [
      "label some other object that could own a pod",
      () => create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "owner", ...speech } }),
      otherQueue,
    ],
    ["label a Job later", () => merge("job/own", { metadata: speech }), otherQueue],
    ["label a pod later", () => merge(`pod/${ourPod}`, { metadata: speech }), otherQueue],
    ["make a PodGroup in the other queue", () => create({ ...podGroup, spec: { queue: "speech" } }), noRight],
    [
      "join the other team's PodGroup",
      () => create(pod("p", { annotations: { "pod-group-name": theirGroup } })),
      /pod-group-name/,
    ],
    [
      "move a running pod to the other team's PodGroup",
      () => merge(`pod/${ourPod}`, { metadata: { annotations: { "pod-group-name": theirGroup } } }),
      /pod-group-name/,
    ],
    [
      "take a running pod out of its PodGroup",
      () => {
        const annotations = { "pod-group-name": null, "kai.scheduler/skip-podgrouper": "true" };
        return merge(`pod/${ourPod}`, { metadata: { annotations } });
      },
      /denied request/,
    ],
    [
      "free a running pod from the Job that owns its PodGroup",
      () => merge(`pod/${ourPod}`, { metadata: { ownerReferences: null } }),
      /denied request/,
    ],
    ["name a Node", () => create(pod("p", {}, { nodeName: "gpu-1" })), noQueue],
    ["name another scheduler", () => create(pod("p", {}, { schedulerName: "other" })), noQueue],
    [
      "name a Node for a MIG slice in an init container",
      () => {
        const initContainers = asking({ "nvidia.com/mig-1g.10gb": 1 });
        return create(pod("p", {}, { nodeName: "gpu-1", initContainers, containers: [{ name: "b", image: "none" }] }));
      },
      noQueue,
    ],
    ["bind a pod", () => create(binding), noRight],
    ["pass for a pod of KAI", () => create(pod("p", { labels: { app: "kai-resource-reservation" } })), /KAI itself/],
    ["submit to the other namespace", () => as("vision", ["create", "-n", "speech", "-f", "-"], job("j")), noRight],
    ["raise the quota", () => merge("queue/vision", { spec: { resources: { gpu: { quota: 16 } } } }), noRight],
    ["relabel the namespace", () => merge("namespace/vision", { metadata: { labels: null } }), noRight],
  ])("cannot %s", (_, attempt, refusal) => expect(attempt()).rejects.toThrow(refusal));

  test("stays in its own queue with a project label, the default scheduler, a Deployment or another owner", async () => {
    const project = { labels: { project: "speech" } };
    const owner = { apiVersion: "v1", kind: "ConfigMap" };
    const { name, uid } = JSON.parse(await create({ ...owner, metadata: { name: "owner", ...project } })).metadata;
    const labels = { app: "serve" };
    const template = { metadata: { labels }, spec: podSpec({ restartPolicy: "Always" }) };
    const deployment = {
      metadata: { name: "serve", ...project },
      spec: { selector: { matchLabels: labels }, template },
    };
    await Promise.all([
      create(job("project", { metadata: project, template: project })),
      create(pod("default", {}, { schedulerName: "default-scheduler" })),
      create(pod("owned", { ownerReferences: [{ ...owner, name, uid }] })),
      create({ apiVersion: "apps/v1", kind: "Deployment", ...deployment }),
    ]);
    await expectSoon(usage, { vision: [5, 5], speech: [1, 1] });
  });

  test("gets no PodGroup in the other queue by taking the label off a pod before KAI sees it", async () => {
    const skip = "kai.scheduler/skip-podgrouper";
    await create(pod("late", { labels: { project: "speech" }, annotations: { [skip]: "true" } }));
    await merge("pod/late", { metadata: { labels: { [QUEUE_LABEL]: null } } });
    await merge("pod/late", { metadata: { annotations: { [skip]: null } } });
    await eventually(async () => {
      const events = (await world.list("events.events.k8s.io")).filter(({ regarding }) => regarding.name === "late");
      expect(events.map(({ note }) => note).join()).toMatch(/spec.queue is "speech", but/);
    });
    expect(await usage()).toEqual({ vision: [5, 5], speech: [1, 1] });
  });

  test("is still charged for a pod that outlives its top owner", async () => {
    const configMap = async (name: string, ownerReferences: object[] = []) => {
      const kind = { apiVersion: "v1", kind: "ConfigMap" };
      const { metadata } = JSON.parse(await create({ ...kind, metadata: { name, ownerReferences } }));
      return { ...kind, name, uid: metadata.uid };
    };
    await create(pod("heir", { ownerReferences: [await configMap("middle", [await configMap("top")])] }));
    await expectSoon(usage, { vision: [6, 6], speech: [1, 1] });
    await merge("configmap/middle", { metadata: { ownerReferences: null } });
    await as("vision", ["delete", "configmap", "top"]);
    const log = join(world.sandbox.directory, "logs", "kube-controller-manager.log");
    await eventually(async () => expect(await readFile(log, "utf8")).toMatch(/pg-top-.*a PodGroup must stay/));
    expect(await usage()).toEqual({ vision: [6, 6], speech: [1, 1] });
  });
});

test("teams that are at work are not destroyed, and nothing holds up the end of their work", async () => {
  expect((await stack.tryDestroy()).text).toMatch(/in use by/);
  expect(await world.list("queues")).toHaveLength(2);
  await endAllWork();
  await as("vision", ["delete", "configmap", "owner", "middle"]);
  await expectSoon(() => world.list("podgroups"), []);
  await create(job("last"), "speech");
  await expectSoon(usage, { vision: [0, 0], speech: [1, 1] });
  await world.kubectl(["delete", "namespace", "speech", "--timeout=60s"]);
  await stack.destroy();
  expect(await world.list("queues")).toEqual([]);
});
