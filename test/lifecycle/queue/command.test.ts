import { succeeded } from "../../support/driver";
import { useSandbox } from "../../support/world";
import { gpus, installQueueCrds, outsider, podGroup, queue, running } from "./support";

const world = useSandbox();

async function addNode(name: string, ready: string, spec: object = {}) {
  await world.apply({ apiVersion: "v1", kind: "Node", metadata: { name }, spec });
  const allocatable = { "nvidia.com/gpu": "8", cpu: "64", memory: "500G" };
  const status = { allocatable, capacity: allocatable, conditions: [{ type: "Ready", status: ready }] };
  await world.patch("node", name, { status }, { subresource: "status" });
}

const pod = (name: string, schedulerName: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "default" },
  spec: {
    schedulerName,
    nodeName: "one",
    containers: [{ name, image: "none", resources: { limits: { "nvidia.com/gpu": 2, cpu: 4 } } }],
  },
});

test("the queues command draws the live tree with the Nodes' capacity, and exits by what it finds", async () => {
  expect(await world.cli(["queues"])).toMatchObject({ code: 0, stdout: "The cluster has no queues.\n" });

  await installQueueCrds(world);
  const teams = ["vision", "speech"].map((name) => queue(name, { parentQueue: "research", ...gpus(4) }));
  succeeded(await world.driver().up([queue("research", gpus(8)), ...teams]));
  await Promise.all([
    addNode("one", "True"),
    addNode("two", "True"),
    addNode("down", "False"),
    addNode("cordoned", "True", { unschedulable: true }),
  ]);
  await world.apply(
    pod("other", "default-scheduler"),
    pod("own", "kai-scheduler"),
    podGroup("job", "vision", running(6, 20)),
  );

  const report = JSON.parse((await world.cli(["queues", "--json"])).stdout);
  expect(report).toMatchObject({ capacity: { gpu: 14, cpu: 124_000, memory: 1e6 }, assume: "current", findings: [] });
  expect(report.queues).toMatchObject([
    { name: "research", allocated: { gpu: 6 }, share: { gpu: 14 } },
    { name: "speech", allocated: { gpu: 0 }, share: { gpu: 0 } },
    { name: "vision", allocated: { gpu: 6 }, demand: { gpu: 20 }, share: { gpu: 14 } },
  ]);

  const whatIf = await world.cli(["queues", "--demand", "speech=32"]);
  expect(whatIf).toMatchObject({ code: 0, stdout: expect.stringMatching(/└─ vision .* 14 → 7 .* -7\n/) });
  expect(whatIf.stdout).not.toContain("\x1b");
  const piped = await world.cli(["queues", "-f", "-", "--json"], {
    input: await world.kubectl(["get", "queues,podgroups", "-o", "yaml"]),
  });
  expect(JSON.parse(piped.stdout).queues).toEqual(report.queues);

  await world.apply(outsider("lost", { parentQueue: "gone" }));
  expect(await world.cli(["queues"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('error: Queue "lost"'),
  });
  expect(await world.cli(["queues", "--set", "nobody.priority=1"])).toMatchObject({ code: 2, stdout: "" });
});
