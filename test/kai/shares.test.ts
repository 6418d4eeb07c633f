import fc from "fast-check";
import { fairShare } from "../../provider/resources/queue/sdk";
import { succeeded } from "../support/driver";
import { deleteWorkAndQueues, expectSoon, GPU, gpus, pod, queue, useKai } from "./support";

const world = useKai();
afterEach(() => deleteWorkAndQueues(world));

/** It asks for GPUs and fits no Node, so its demand stands still. */
const waiting = (name: string, queue: string, limits: object, metadata: object = {}) =>
  pod(name, queue, limits, { metadata, spec: { nodeSelector: { nowhere: "true" } } });
const closeTo = (shares: [string, number][]) =>
  Object.fromEntries(shares.map(([name, share]) => [name, expect.closeTo(share, 6)]));

const member = fc.record({
  place: fc.nat(),
  quota: fc.constantFrom(0, 0, 0.5, 1, 1, 2, 2.5, 3, 5, -1),
  headroom: fc.constantFrom(undefined, undefined, undefined, 0, 1, 4),
  overQuotaWeight: fc.constantFrom(0, 0.5, 1, 1, 1, 2, 3),
  priority: fc.constantFrom(undefined, undefined, undefined, 50, 200),
  demand: fc.integer({ min: 0, max: 12 }),
});
const trees = fc.sample(fc.array(member, { minLength: 5, maxLength: 10 }), { seed: 16, numRuns: 12, unbiased: true });

test.each(trees.map((members, tree) => ({ members, tree })))(
  "fairShare is the scheduler's own metric on random tree $tree",
  async ({ members, tree }) => {
    const nameOf = (index: number) => `t${tree}-q${index}`;
    const queues = members.map(({ place, quota, headroom, overQuotaWeight, priority }, index) => {
      const parent = (place % (index + 2)) - 2;
      const limit = quota < 0 || headroom === undefined ? -1 : quota + headroom;
      const resources = { gpu: { quota, limit, overQuotaWeight }, cpu: { quota: -1 }, memory: { quota: -1 } };
      return queue(nameOf(index), { parentQueue: parent < 0 ? undefined : nameOf(parent), priority, resources });
    });
    succeeded(await world.driver().up(queues));

    const stored = await world.list("queues");
    const inputs = queues.map(({ name, args: { spec } }, index) => ({
      name,
      spec,
      demand: { gpu: stored.some((other) => other.spec.parentQueue === name) ? 0 : members[index].demand },
      created: Date.parse(stored.find(({ metadata }) => metadata.name === name).metadata.creationTimestamp),
    }));
    const busy = inputs.filter(({ demand }) => demand.gpu > 0);
    await world.apply(...busy.map(({ name, demand }) => waiting(name, name, { [GPU]: demand.gpu })));

    const shares = fairShare({ capacity: { gpu: 16 }, queues: inputs });
    const expected = closeTo(Object.entries(shares).map(([name, { gpu }]) => [name, gpu]));
    await expectSoon(() => world.sandbox.kai.fairShares(), expected);
  },
);

test("the queues command counts Nodes under pressure, MIG slices, claimable GPUs and GPU memory as the scheduler does", async () => {
  const { kai } = world.sandbox;
  await kai.addNode("pressed");
  const conditions = ["Ready", "DiskPressure"].map((type) => ({ type, status: "True" }));
  await world.patch("node", "pressed", { status: { conditions } }, { subresource: "status" });
  await kai.addNode("sliced", { allocatable: { [GPU]: 0, "nvidia.com/mig-1g.10gb": 4, "nvidia.com/mig-3g.40gb": 1 } });
  await kai.addNode("claimable", { allocatable: { [GPU]: 0 } });
  await expect(kai.addNode("sliced")).rejects.toThrow('There is a Node "sliced" already');

  const names = ["greedy", "memory", "slice"];
  succeeded(await world.driver().up(names.map((name) => queue(name, gpus(4)))));
  await world.apply(
    {
      apiVersion: "resource.k8s.io/v1",
      kind: "ResourceSlice",
      metadata: { name: "claimable" },
      spec: {
        driver: "gpu.nvidia.com",
        nodeName: "claimable",
        pool: { name: "claimable", generation: 1, resourceSliceCount: 1 },
        devices: [{ name: "a" }, { name: "b" }],
      },
    },
    pod("foreign", "none", { [GPU]: 1 }, { spec: { schedulerName: "default-scheduler", nodeName: "gpu-1" } }),
    waiting("greedy", "greedy", { [GPU]: 100 }),
    waiting("slice", "slice", { "nvidia.com/mig-3g.40gb": 1 }),
    waiting("memory", "memory", {}, { annotations: { "gpu-memory": "20000" } }),
  );

  const expected = { greedy: 20.5, memory: 0.5, slice: 3 };
  await expectSoon(() => kai.fairShares(), expected);
  await expectSoon(async () => {
    const { capacity, queues } = JSON.parse((await world.cli(["queues", "--json"])).stdout);
    return [capacity.gpu, Object.fromEntries(queues.map(({ name, share }: any) => [name, share.gpu]))];
  }, [16 + 7 + 2 - 1, expected]);
});
