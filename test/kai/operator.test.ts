import { succeeded } from "../support/driver";
import { eventually } from "../support/world";
import { deleteWork, deleteWorkAndQueues, expectSoon, GPU, gpus, pod, queue, useKai } from "./support";

const world = useKai();
afterEach(() => deleteWorkAndQueues(world));

const only = (pattern: RegExp) => [expect.stringMatching(pattern)];
const statusOf = async (name: string) => (await world.get("queue", name)).status;
const heldBy = async (name: string) => (await statusOf(name))?.allocated?.[GPU];
const childrenOf = async (name: string) => (await statusOf(name))?.childQueues?.sort();
const nonPreemptible = { spec: { priorityClassName: "build" } };

test("in controller mode, the default, KAI accepts a queue, runs its pods in it and writes its status", async () => {
  const stack = world.driver();
  const resources = { gpu: { quota: 4, limit: 6 }, cpu: { quota: "8 cores" }, memory: { quota: "1Gi" } };
  const spec = { displayName: "Équipe", priority: 7, preemptMinRuntime: "90m", reclaimMinRuntime: "0s", resources };
  const program = (limit: number) => [
    queue("top", gpus(8)),
    queue("leaf", { ...spec, parentQueue: "top", resources: { ...resources, gpu: { quota: 4, limit } } }),
  ];
  expect(succeeded(await stack.preview(program(6))).warnings).toEqual([]);
  succeeded(await stack.up(program(6)));
  expect([stack.outputs("leaf").mode, await statusOf("leaf")]).toEqual(["controller", undefined]);
  await world.expectAccepted(await world.get("queue", "leaf"));

  await world.apply(pod("first", "leaf", { [GPU]: 4 }), pod("second", "leaf", { [GPU]: 4 }));
  await expectSoon(
    () => statusOf("top"),
    expect.objectContaining({ childQueues: ["leaf"], allocated: { [GPU]: "4" }, requested: { [GPU]: "8" } }),
  );
  succeeded(await stack.up(program(8)));
  await expectSoon(() => heldBy("top"), "8");
  expect((await stack.refresh()).steps).toEqual({ top: "same", leaf: "same" });
  expect(stack.outputs("top").status.allocated).toEqual({ [GPU]: "8" });

  const cut = succeeded(await stack.preview(program(5)));
  expect(cut.warnings).toEqual(only(/limit is cut to 5, below the 8 allocated now\. Nothing is evicted/));
  expect((await stack.destroy()).errors).toEqual(only(/in use by Pod "default\/first" and Pod "default\/second"/));
  await deleteWork(world);
  succeeded(await stack.destroy());
  expect(await world.list("queues")).toEqual([]);
});

test.each([
  [{}, "resources must be specified"],
  [{ resources: {}, preemptMinRuntime: "1d" }, 'unknown unit "d"'],
])("the webhook refuses the spec %j, which is never sent", async (spec, message) => {
  const object = { apiVersion: "scheduling.run.ai/v2", kind: "Queue", metadata: { name: "q" }, spec };
  await expect(world.apply(object)).rejects.toThrow(message);
  const { errors } = await world.driver().up([queue("q", spec)]);
  expect(errors).toEqual("preemptMinRuntime" in spec ? only(/Write "24h"/) : []);
});

test("a quota that is cut below non-preemptible work frees nothing, as the preview warns", async () => {
  const stack = world.driver();
  succeeded(await stack.up([queue("holder", gpus(3))]));
  await world.apply(pod("holder", "holder", { [GPU]: 3 }, nonPreemptible));
  await expectSoon(async () => (await statusOf("holder"))?.allocatedNonPreemptible, { [GPU]: "3" });

  const { warnings } = succeeded(await stack.up([queue("holder", gpus(1)), queue("owed", gpus(15))]));
  expect(warnings).toEqual(only(/hold 3 of that, which is never reclaimed.* up to 2 less than they are guaranteed/));
  await world.apply(...Array.from({ length: 15 }, (_, index) => pod(`owed-${index}`, "owed", { [GPU]: 1 })));
  await expectSoon(async () => {
    const pods = await world.list("pods");
    const count = (isOne: (status: any) => boolean) => pods.filter(({ status }) => isOne(status)).length;
    const refused = count(({ conditions }) => conditions?.some(({ reason }: any) => reason === "Unschedulable"));
    return [await heldBy("holder"), await heldBy("owed"), refused];
  }, ["3", "13", 2]);
});

test("fractions that come to exactly a quota are refused, and fit the quota that the warning names", async () => {
  const stack = world.driver();
  expect(succeeded(await stack.up([queue("shared", gpus(0.3))])).warnings).toEqual(only(/Write 0\.301/));
  const part = (fraction: string) => {
    const annotations = { "gpu-fraction": fraction, "pod-group-name": "parts" };
    return pod(`part-${fraction}`, "shared", {}, { metadata: { annotations } });
  };
  const group = {
    apiVersion: "scheduling.run.ai/v2alpha2",
    kind: "PodGroup",
    metadata: { name: "parts", namespace: "default" },
    spec: { queue: "shared", minMember: 2, priorityClassName: "build" },
  };
  await world.apply(group, part("0.1"), part("0.2"));
  await eventually(async () =>
    expect(JSON.stringify((await world.get("podgroup", "parts")).status)).toContain("NonPreemptibleOverQuota"),
  );
  expect(succeeded(await stack.up([queue("shared", gpus(0.301))])).warnings).toEqual([]);
  await expectSoon(
    async () => (await world.list("bindrequests")).map(({ spec }) => spec.podName).sort(),
    ["part-0.1", "part-0.2"],
  );
});

test("queues that began without KAI are handed over to it, and taken back", async () => {
  const { kai } = world.sandbox;
  await kai.stop();
  await expect(kai.fairShares()).rejects.toThrow("KAI's scheduler does not answer");
  await world.kubectl(["delete", "crd", "queues.scheduling.run.ai"]);
  const stack = world.driver();
  const family = (children: string[], mode?: string, quota = 1) => {
    const more = { cluster: { installCrds: true }, mode };
    const below = children.map((name) => queue(name, { parentQueue: "top", ...gpus(quota) }, more));
    return [queue("top", gpus(8), more), ...below];
  };
  succeeded(await stack.up(family(["a", "b"])));
  expect([stack.outputs("top").mode, await childrenOf("top")]).toEqual(["direct", ["a", "b"]]);
  const { uid } = (await world.get("queue", "a")).metadata;

  await kai.start();
  await world.apply(pod("work", "a", { [GPU]: 2 }));
  await expectSoon(() => heldBy("top"), "2");
  expect((await stack.up(family(["a", "b"], undefined, 2))).errors).toEqual(only(/someone has replaced the CRD/));
  expect((await statusOf("top")).conditions).toHaveLength(2);

  succeeded(await stack.up(family(["a", "b", "c"], "controller")));
  await expectSoon(() => childrenOf("top"), ["a", "b", "c"]);
  expect((await world.list("queues")).filter(({ status }) => status?.conditions)).toEqual([]);
  expect(stack.outputs("a").status).toEqual({ allocated: { [GPU]: "2" }, requested: { [GPU]: "2" } });

  await kai.stop();
  succeeded(await stack.up(family(["a", "b", "c"], "direct")));
  expect((await statusOf("a")).conditions).toContainEqual(
    expect.objectContaining({ type: "OverQuota", status: "True" }),
  );
  succeeded(await stack.up(family(["a", "c", "d"], "direct")));
  expect(await childrenOf("top")).toEqual(["a", "c", "d"]);
  const other = world.driver();
  succeeded(await other.up([queue("e", { parentQueue: "top" }, { mode: "direct" })]));
  expect(await childrenOf("top")).toEqual(["a", "c", "d", "e"]);
  succeeded(await other.destroy());
  await deleteWork(world);
  const report = JSON.parse((await world.cli(["queues", "--json"])).stdout);
  expect(report.queues.map(({ allocated }: any) => allocated.gpu)).toEqual([0, 0, 0, 0]);
  await world.kubectl(["delete", "queue", "c"]);
  expect((await stack.refresh()).steps).toMatchObject({ top: "update", c: "delete" });

  await kai.start();
  await expectSoon(() => childrenOf("top"), ["a", "d"]);
  expect((await stack.up(family(["a", "d"], "direct"))).errors).toEqual(only(/has written its status/));
  succeeded(await stack.up(family(["a", "d"], "controller")));
  await expectSoon(async () => (await statusOf("a")) ?? {}, {});
  expect((await world.get("queue", "a")).metadata.uid).toBe(uid);
});
