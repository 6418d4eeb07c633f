import { useSandbox } from "../../support/world";

const world = useSandbox();
const diagnostics = (text: string) => text.slice(text.indexOf("Diagnostics:"));
const names = async () => (await world.list("queues")).map(({ metadata }) => metadata.name).sort();
const parents = async () =>
  Object.fromEntries((await world.list("queues")).map(({ metadata, spec }) => [metadata.name, spec.parentQueue]));

test("the example shows its shares, deploys, stays the same and is destroyed", async () => {
  const stack = world.example("queues");
  const preview = await stack.preview();
  expect(preview.text).toMatch(/shares of gpu 64 when every queue is busy/);
  expect(preview.text).toMatch(/research +32 +40\n\s*· vision +16 +28\n\s*· speech +8 +12\n\s*serving +16 +24/);
  expect(preview.text).not.toMatch(/warning: Queue/);

  await stack.up();
  expect((await world.get("queue", "speech")).spec).toEqual({
    parentQueue: "research",
    resources: {
      gpu: { quota: 8, limit: 12, overQuotaWeight: 1 },
      cpu: { quota: 64_000, limit: -1, overQuotaWeight: 1 },
      memory: { quota: 549_755.813888, limit: -1, overQuotaWeight: 1 },
    },
  });
  expect((await world.get("queue", "research")).status.childQueues).toEqual(["interns", "speech", "vision"]);
  expect(await stack.outputs()).toEqual({
    podLabels: { "kai.scheduler/queue": "vision" },
    schedulerName: "kai-scheduler",
  });
  await stack.preview("--refresh", "--expect-no-changes");

  await stack.destroy();
  expect(await names()).toEqual([]);
});

test("children declared first, with parents as plain strings, deploy and go at --parallel 1", async () => {
  const stack = world.stack(`
    const cluster = { installCrds: true };
    new fleet.Queue("leaf", { cluster, spec: { parentQueue: "middle" } });
    new fleet.Queue("middle", { cluster, spec: { parentQueue: "top" } });
    new fleet.Queue("top", { cluster });`);
  await stack.up("--parallel", "1");
  expect(await parents()).toEqual({ leaf: "middle", middle: "top", top: undefined });
  await stack.destroy("--parallel", "1");
  expect(await names()).toEqual([]);
});

test("a move in a tree is an update, also when it turns a parent into a child and drops another", async () => {
  const tree = (queues: object) =>
    `new fleet.QueueTree("org", { cluster: { installCrds: true }, queues: ${JSON.stringify(queues)} });`;
  const stack = world.stack(tree({ a: { children: { b: {} } }, old: { children: { c: {} } } }));
  await stack.up();
  const { uid } = (await world.get("queue", "c")).metadata;

  stack.write(tree({ b: { children: { a: { children: { c: {} } } } } }));
  expect(await stack.plan()).toEqual({ "org-a": "update", "org-b": "update", "org-c": "update", "org-old": "delete" });
  await stack.up();
  expect(await parents()).toEqual({ a: "b", b: undefined, c: "a" });
  expect((await world.get("queue", "c")).metadata.uid).toBe(uid);
  expect((await world.get("queue", "a")).status.childQueues).toEqual(["c"]);
  await stack.destroy();
  expect(await names()).toEqual([]);
});

test("a tree takes the queues of another stack's tree by that tree's URN", async () => {
  const tree = (name: string, adopt?: string) =>
    `new fleet.QueueTree("${name}", ${JSON.stringify({ cluster: { installCrds: true }, adopt, queues: { a: {}, b: {} } })})`;
  const former = world.stack(`exports.urn = ${tree("org")}.urn;`);
  await former.up();
  const taker = world.stack(tree("teams", (await former.outputs()).urn));
  await taker.up();
  expect((await world.list("queues")).map(({ metadata }) => metadata.annotations["compute-fleet/owner"])).toEqual([
    expect.stringMatching(/::teams-a$/),
    expect.stringMatching(/::teams-b$/),
  ]);
  await taker.destroy();
  expect(await names()).toEqual([]);
});

test("a mistake in a leaf stops the whole tree before anything is written, even without a preview", async () => {
  const program = (limit: string) => `
    new fleet.QueueTree("org", { cluster: { installCrds: true }, queues: {
      fine: {},
      top: { children: { leaf: { resources: { gpu: { quota: 8, limit: ${limit} } } } } },
    } });`;
  const stack = world.stack();
  for (const limit of ["4", "pulumi.output(new Promise((resolve) => setTimeout(resolve, 1000, 4)))"]) {
    const { code, text } = await stack.write(program(limit)).tryUp();
    expect(code).not.toBe(0);
    expect(
      diagnostics(text).match(/QueueTree "org": Queue "leaf": spec.resources.gpu.limit is 4, below its quota of 8/g),
    ).toHaveLength(1);
    expect(text).not.toMatch(/^\s+at /m);
    expect(await names()).toEqual([]);
  }
});

test("a tree previews with unknown values and a secret name for show, and refuses a secret quota", async () => {
  const stack = world.stack(`
    const cluster = { installCrds: true };
    const first = new fleet.Queue("first", { cluster });
    new fleet.QueueTree("late", { cluster, capacity: { gpu: 8 }, queues: {
      one: { parentQueue: first.metadata.name, priority: first.status.apply((status) => status.conditions.length) },
    } });
    new fleet.QueueTree("quiet", { cluster, capacity: { gpu: 8 }, queues: {
      two: { displayName: pulumi.secret("project-73195") },
    } });`);
  const { text } = await stack.preview();
  expect(diagnostics(text).match(/The shares are not shown/g)).toHaveLength(1);
  expect(text).not.toContain("73195");

  const refused = await stack
    .write(
      `new fleet.QueueTree("quiet", { cluster: { installCrds: true }, queues: {
        fine: {},
        top: { children: { two: { resources: { cpu: { quota: pulumi.secret(73195) } } } } },
      } });`,
    )
    .tryUp();
  expect(diagnostics(refused.text)).toContain('Queue "two": spec.resources.cpu.quota is a secret');
  expect(refused.text).not.toMatch(/73[.,]?195/);
  expect(await names()).toEqual([]);
});

test("a cycle of plain strings is refused, and does not hang", async () => {
  const stack = world.stack(`
    const cluster = { installCrds: true };
    new fleet.Queue("hen", { cluster, spec: { parentQueue: "egg" } });
    new fleet.Queue("egg", { cluster, spec: { parentQueue: "hen" } });`);
  const { code, text } = await stack.tryPreview();
  expect(code).not.toBe(0);
  expect(text).toMatch(/cycle: (hen → egg → hen|egg → hen → egg)/);
});
