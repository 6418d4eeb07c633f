import { succeeded, UNKNOWN } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";
import { conditionOf, gpus, installQueueCrds, outsider, pod, podGroup, queue, running } from "./support";

const world = useSandbox();
const POOL = "kai.scheduler/node-pool";
const inPool = (pool: string) => ({ metadata: { labels: { [POOL]: pool } } });
const only = (pattern: RegExp) => [expect.stringMatching(pattern)];
const statusOf = async (name: string) => (await world.get("queue", name)).status;

beforeAll(() => installQueueCrds(world));
afterEach(() => world.kubectl(["delete", "--raw", "/apis/scheduling.run.ai/v2/queues"]));

describe("the spec", () => {
  test("all of it updates in place, and another spelling is no change", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("p"), queue("q")]));
    const before = await world.get("queue", "q");
    const open = { quota: 0, limit: -1, overQuotaWeight: 1 };
    expect(before.spec).toEqual({ resources: { gpu: open, cpu: open, memory: open } });

    const spec = {
      displayName: "Équipe: vision",
      parentQueue: "p",
      priority: -5,
      preemptMinRuntime: "90m",
      reclaimMinRuntime: "0s",
      resources: {
        gpu: { quota: 0.5, limit: 2, overQuotaWeight: 0 },
        cpu: { quota: 8000, limit: -1, overQuotaWeight: 2 },
        memory: { quota: 1073.741824, limit: 64_000, overQuotaWeight: 0.25 },
      },
    };
    expect(succeeded(await stack.up([queue("p"), queue("q", spec)])).steps).toEqual({ p: "same", q: "update" });
    expect(await world.get("queue", "q")).toMatchObject({ metadata: { uid: before.metadata.uid }, spec });

    const resources = {
      gpu: { quota: "500m", limit: "2", overQuotaWeight: 0 },
      cpu: { quota: "8 cores", limit: "unlimited", overQuotaWeight: 2 },
      memory: { quota: "1Gi", limit: "64GB", overQuotaWeight: 0.25 },
    };
    const respelt = queue("q", { ...spec, preemptMinRuntime: "1h30m0s", reclaimMinRuntime: "0", resources });
    expect(succeeded(await stack.up([queue("p"), respelt])).steps).toEqual({ p: "same", q: "same" });
  });
});

describe("a preview refuses", () => {
  test("a missing parent, and guesses its name", async () => {
    await world.apply(outsider("research"));
    const { errors } = await world.driver().preview([queue("vision", { parentQueue: "reserch" })]);
    expect(errors).toEqual(
      only(/spec.parentQueue is "reserch", but there is no such queue.*Did you mean "research"\?/),
    );
  });

  test("no parent that may turn out to be a queue whose name is not known yet", async () => {
    const program = [queue("p", {}, { metadata: { name: UNKNOWN } }), queue("c", { parentQueue: "later" })];
    const { errors } = await world.driver().preview([...program, queue("d", { parentQueue: UNKNOWN })]);
    expect(errors).toEqual([]);
  });

  test("a cycle that closes through queues outside the stack", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("a")]));
    await world.apply(outsider("x", { parentQueue: "a" }), outsider("y", { parentQueue: "x" }));
    const { errors } = await stack.preview([queue("a", { parentQueue: "y" })]);
    expect(errors).toEqual(only(/cycle: a → y → x → a\./));
  });

  test("a parent without resources, whose children KAI's webhook would refuse", async () => {
    await world.apply({ ...outsider("bare"), spec: {} });
    const { errors } = await world.driver().preview([queue("c", { parentQueue: "bare" })]);
    expect(errors).toEqual(only(/"bare", which has no spec.resources/));
  });

  test("a node pool unlike that of a parent outside the stack", async () => {
    await world.apply(outsider("p", {}, { [POOL]: "a100" }));
    const stack = world.driver();
    const { errors } = await stack.preview([queue("c", { parentQueue: "p" })]);
    expect(errors).toEqual(only(/node-pool"\] is absent, but on its parent "p" it is "a100"/));
    expect((await stack.preview([queue("c", { parentQueue: "p" }, inPool("a100"))])).errors).toEqual([]);
  });

  test("a parent's change of node pool that its children do not follow", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("p"), queue("c", { parentQueue: "p" })]));
    const parent = queue("p", {}, inPool("h100"));
    expect((await stack.preview([parent, queue("c", { parentQueue: "p" })])).errors).toEqual(
      only(/^Queue "c".*"h100"/),
    );

    const both = [parent, queue("c", { parentQueue: "p" }, inPool("h100"))];
    expect((await stack.preview(both)).errors).toEqual([]);
    await world.apply(outsider("theirs", { parentQueue: "p" }));
    expect((await stack.preview(both)).errors).toEqual(only(/^Queue "p".*outside this stack: theirs/));
  });

  test("a change of node pool while the queue has pods", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("sharded")]));
    await world.apply(pod("sharded", "sharded"));
    expect((await stack.preview([queue("sharded", {}, inPool("h100"))])).errors).toEqual(
      only(/changes from absent while the queue is in use by Pod "default\/sharded"/),
    );
    const allowed = succeeded(await stack.preview([queue("sharded", {}, { ...inPool("h100"), onDelete: "delete" })]));
    expect(allowed.messages).toContainEqual(expect.stringMatching(/Orphans Pod "default\/sharded"\./));
  });

  test("the first child of a queue whose pending jobs would never start", async () => {
    await world.apply(outsider("waiting"), podGroup("waiting", "waiting", running(1, 4)));
    const { errors } = await world.driver().preview([queue("c", { parentQueue: "waiting" })]);
    expect(errors).toEqual(only(/"waiting", which has pending jobs of its own/));
  });

  test("a move under an orphan", async () => {
    await world.apply(outsider("p", { parentQueue: "gone" }));
    const stack = world.driver();
    succeeded(await stack.up([queue("c")]));
    expect((await stack.preview([queue("c", { parentQueue: "p" })])).errors).toEqual(only(/leads up to "gone"/));
  });

  test("a GPU quota alone under a finite quota of a parent outside the stack", async () => {
    await world.apply(outsider("p", { resources: { ...gpus(8).resources, cpu: { quota: 64_000, limit: -1 } } }));
    const { errors } = await world
      .driver()
      .preview([queue("c", { parentQueue: "p", resources: { gpu: { quota: 2 } } })]);
    expect(errors).toEqual(only(/cpu.quota is missing.*"p" is 64 cores/));
  });
});

describe("an adoption", () => {
  const adopting = (spec: object, more: object = {}) => world.driver().up([queue("q", spec, { adopt: true, ...more })]);

  test("keeps the values that the program does not name", async () => {
    const resources = { ...gpus(0).resources, gpu: { quota: 12, limit: 12, overQuotaWeight: 1 } };
    await world.apply(outsider("q", { priority: 200, resources }));
    const before = await world.get("queue", "q");
    expect((await adopting({ resources: { gpu: { quota: 2 } } })).errors).toEqual(
      only(/spec.priority is 200 and spec.resources.gpu.limit is 12/),
    );
    const summed = await adopting({ priority: 200, ...gpus(2, 12) }, { summedQuotas: { gpu: true } });
    expect(summed.errors).toEqual(only(/gpu.quota is 12 and would be 2/));
    expect(await world.get("queue", "q")).toEqual(before);

    succeeded(await adopting({ priority: 200, ...gpus(2, 12) }));
    expect((await world.get("queue", "q")).spec).toMatchObject({ priority: 200, ...gpus(2, 12) });
  });

  test("does not lift a limit that is 0 because the object omits it", async () => {
    const { cpu, memory } = gpus(0).resources;
    await world.apply(outsider("q", { resources: { cpu, memory } }));
    expect((await adopting({ resources: { cpu, memory } })).errors).toEqual(only(/gpu.limit is 0 and would be -1/));
    succeeded(await adopting({ resources: { cpu, memory, gpu: { limit: 0, overQuotaWeight: 0 } } }));
  });
});

describe("a preview warns, and goes on,", () => {
  test("when a parent's quota is cut below that of its unchanged children", async () => {
    const stack = world.driver();
    const children = (quota: number) => ["a", "b"].map((name) => queue(name, { parentQueue: "p", ...gpus(quota) }));
    expect(succeeded(await stack.up([queue("p", gpus(16)), ...children(8)])).warnings).toEqual([]);
    const cut = succeeded(await stack.preview([queue("p", gpus(8)), ...children(8)]));
    expect(cut.warnings).toEqual(only(/adds up to 16 among the children of "p" \(a and b\).*quota of 8/));
    expect(succeeded(await stack.preview([queue("p", gpus(8)), ...children(4)])).warnings).toEqual([]);
  });

  test("when children of several owners exceed their parent's quota", async () => {
    await world.apply(outsider("p", gpus(8)), outsider("theirs", { parentQueue: "p", ...gpus(6) }));
    const stack = world.driver();
    expect(succeeded(await stack.preview([queue("c", { parentQueue: "p", ...gpus(2) })])).warnings).toEqual([]);
    const { warnings } = succeeded(await stack.up([queue("c", { parentQueue: "p", ...gpus(3) })]));
    expect(warnings).toEqual(only(/adds up to 9 among the children of "p" \(theirs and c\)/));
  });

  test("of an ancestor that is missing, or whose absent limit blocks every pod", async () => {
    await world.apply(outsider("p", { parentQueue: "gone", resources: { gpu: { quota: 8, limit: 8 } } }));
    const { warnings } = succeeded(await world.driver().preview([queue("c", { parentQueue: "p" })]));
    expect(warnings).toEqual([
      ...only(/"p", whose cpu and memory limit is 0 or absent/),
      ...only(/leads up to "gone"/),
    ]);
  });

  test("of a cut below what is allocated now, although the work began after the last change", async () => {
    const stack = world.driver();
    const child = queue("busy-child", { parentQueue: "busy" });
    succeeded(await stack.up([queue("busy", gpus(8)), child]));
    await world.apply(podGroup("cut", "busy-child", running(6)));
    expect(succeeded(await stack.preview([queue("busy", gpus(6, 6)), child])).warnings).toEqual([]);
    expect(succeeded(await stack.up([queue("busy", gpus(2, 4)), child])).warnings).toEqual([
      ...only(/gpu.limit is cut to 4, below the 6 allocated now/),
      ...only(/gpu.quota is cut to 2, below the 6 allocated now/),
    ]);
    expect(succeeded(await stack.preview([queue("busy", gpus(3, 5)), child])).warnings).toEqual([]);
  });

  test("of a child under a queue that has work of its own, but not under one whose children have", async () => {
    const stack = world.driver();
    const program = [queue("dept"), queue("team", { parentQueue: "dept" })];
    succeeded(await stack.up(program));
    await world.apply(podGroup("own", "team", running(1)));
    expect(succeeded(await stack.preview([...program, queue("new", { parentQueue: "dept" })])).warnings).toEqual([]);
    const { warnings } = succeeded(await stack.preview([...program, queue("new", { parentQueue: "team" })]));
    expect(warnings).toEqual(only(/"team", which has running or pending work of its own/));
  });
});

describe("a delete", () => {
  const named = (name: string, more: object = {}) => [queue("q", {}, { metadata: { name }, ...more })];

  test("or a rename is refused until the queue's pods have ended", async () => {
    const stack = world.driver();
    succeeded(await stack.up(named("working", { mode: "controller" })));
    await world.apply(pod("train", "working"));
    const { uid } = (await world.get("queue", "working")).metadata;
    expect((await stack.preview(named("renamed"))).errors).toEqual(only(/replaced .* by Pod "default\/train"/));
    expect((await stack.up(named("working"), { replace: ["q"] })).errors).toEqual(only(/Pod "default\/train"/));
    expect((await stack.destroy()).errors).toEqual(only(/deleted while it is in use by Pod "default\/train"/));
    expect((await world.get("queue", "working")).metadata.uid).toBe(uid);

    await world.patch("pod", "train", { status: { phase: "Succeeded" } }, { subresource: "status" });
    succeeded(await stack.destroy());
    expect(await world.list("queues")).toEqual([]);
  });

  test("is not held up by the pods of a Job that is being deleted", async () => {
    const stack = world.driver();
    succeeded(await stack.up(named("leaving")));
    const template = { spec: { ...pod("", "").spec, restartPolicy: "Never" } };
    const metadata = { name: "leaving", namespace: "default", finalizers: ["example.com/hold"] };
    await world.apply({ apiVersion: "batch/v1", kind: "Job", metadata, spec: { suspend: true, template } });
    const { uid } = (await world.get("job", "leaving")).metadata;
    const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "leaving", uid }];
    await world.apply(pod("leaving", "leaving", { ownerReferences }));
    expect((await stack.preview(named("renamed"))).errors).toEqual(only(/Pod "default\/leaving"/));
    await world.kubectl(["delete", "job", "leaving", "--wait=false"]);
    succeeded(await stack.destroy());
    expect(await world.list("queues")).toEqual([]);
  });

  test("of a parent that is renamed is refused for the pods below it, and a release is not", async () => {
    const stack = world.driver();
    const child = (parentQueue: string) => queue("below", { parentQueue });
    succeeded(await stack.up([...named("old"), child("old")]));
    await world.apply(pod("below", "below"));
    expect((await stack.preview([...named("new"), child("new")])).errors).toEqual(only(/Pod "default\/below"/));

    await world.apply(outsider("theirs", { parentQueue: "old" }));
    succeeded(await stack.up([...named("new", { onDelete: "release" }), child("new")]));
    const old = await world.get("queue", "old");
    expect([old.metadata.annotations, old.status?.conditions]).toEqual([undefined, undefined]);
    expect((await world.get("queue", "below")).spec.parentQueue).toBe("new");
    succeeded(await world.driver().up(named("old", { adopt: true })));
  });

  test("that is half of a replacement is held up by the children of a stack with the same name", async () => {
    const stack = world.driver();
    succeeded(await stack.up(named("old")));
    succeeded(await stack.twin().up([queue("twins", { parentQueue: "old" })]));
    expect((await stack.preview(named("new"))).errors).toEqual(only(/has children: twins/));
    expect((await stack.up(named("old"), { replace: ["q"] })).errors).toEqual(only(/has children: twins/));
    expect(
      (await stack.preview(named("old", { metadata: { name: "old", labels: { [POOL]: "h100" } } }))).errors,
    ).toEqual(only(/outside this stack: twins/));
  });

  test.each(["direct", "controller"])("fails while there are children, and names them (%s)", async (mode) => {
    const [ours, theirs] = [world.driver(), world.driver()];
    succeeded(await ours.up([queue("p", {}, { mode }), queue("own", { parentQueue: "p" }, { mode })]));
    succeeded(await theirs.up([queue("b", { parentQueue: "p" }, { mode })]));
    await world.apply(outsider("a", { parentQueue: "p" }));
    expect((await ours.destroy()).errors).toEqual(only(/^Queue "p": .*has children: a and b\./));
    expect(await world.get("queue", "p")).toBeDefined();

    succeeded(await theirs.destroy());
    await world.kubectl(["delete", "queue", "a"]);
    succeeded(await ours.destroy());
    expect(await world.list("queues")).toEqual([]);
  });

  test("that is half of a replacement is held up only by the children of others", async () => {
    const stack = world.driver();
    const family = (name: string) => [queue("p", {}, { metadata: { name } }), queue("c", { parentQueue: name })];
    succeeded(await stack.up(family("old")));
    succeeded(await stack.up(family("old"), { replace: ["p"] }));
    expect((await statusOf("old")).childQueues).toEqual(["c"]);
    expect(conditionOf(await world.get("queue", "c"), "Orphan").status).toBe("False");

    expect(succeeded(await stack.up(family("new"))).steps).toEqual({ p: "replace", c: "update" });
    expect((await statusOf("new")).childQueues).toEqual(["c"]);
    await world.apply(outsider("theirs", { parentQueue: "new" }));
    expect((await stack.preview(family("newer"))).errors).toEqual(only(/has children: theirs/));
    expect((await stack.up(family("new"), { replace: ["p"] })).errors).toEqual(only(/has children: theirs/));
  });
});

describe("the status in direct mode", () => {
  test("sums work up the tree, follows a move and a delete, and says who is over quota", async () => {
    const allocated = { "nvidia.com/gpu": "1500m", cpu: "100m", memory: "2Gi" };
    const usage = { allocated, allocatedNonPreemptible: { cpu: "100m" }, requested: { "nvidia.com/gpu": 4 } };
    await world.apply(podGroup("one", "leaf", usage), podGroup("two", "leaf", usage));
    const stack = world.driver();
    const above = [
      queue("root", gpus(4)),
      queue("left", { parentQueue: "root" }),
      queue("right", { parentQueue: "root" }),
    ];
    succeeded(await stack.up([...above, queue("leaf", { parentQueue: "left", ...gpus(2) })]));
    const sums = {
      allocated: { "nvidia.com/gpu": "3", cpu: "200m", memory: "4Gi" },
      allocatedNonPreemptible: { cpu: "200m" },
      requested: { "nvidia.com/gpu": "8" },
    };
    const [root, leaf] = [await world.get("queue", "root"), await world.get("queue", "leaf")];
    expect(root.status).toMatchObject({ childQueues: ["left", "right"], ...sums });
    expect(conditionOf(root, "OverQuota").status).toBe("False");
    expect(conditionOf(leaf, "OverQuota")).toMatchObject({ status: "True", message: "gpu: 3 allocated, quota 2" });
    expect(stack.outputs("leaf").status).toEqual(leaf.status);

    succeeded(await stack.up([...above, queue("leaf", { parentQueue: "right", ...gpus(2) }, { onDelete: "delete" })]));
    expect(Object.keys(await statusOf("left"))).toEqual(["conditions"]);
    expect(await statusOf("right")).toMatchObject({ childQueues: ["leaf"], ...sums });
    expect(await statusOf("root")).toMatchObject(sums);

    succeeded(await stack.up(above));
    expect(Object.keys(await statusOf("root"))).toEqual(["childQueues", "conditions"]);
  });

  test("is not written for an idle leaf, whose output has the conditions all the same", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("idle")]));
    expect(await statusOf("idle")).toBeUndefined();
    expect(succeeded(await stack.refresh()).steps).toEqual({ idle: "same" });
    expect(stack.outputs("idle").status.conditions.map(({ status }) => status)).toEqual(["False", "False"]);
  });

  test("loses no child when several stacks add theirs at once", async () => {
    succeeded(await world.driver().up([queue("shared")]));
    const families = ["a", "b", "c"].map((team) => [1, 2, 3, 4].map((index) => `${team}${index}`));
    const stacks = families.map(() => world.driver());
    const programs = families.map((names) => names.map((name) => queue(name, { parentQueue: "shared" })));
    (await Promise.all(stacks.map((stack, index) => stack.up(programs[index], { parallel: true })))).forEach(succeeded);
    expect((await statusOf("shared")).childQueues).toEqual(families.flat());

    (await Promise.all(stacks.slice(1).map((stack) => stack.destroy({ parallel: true })))).forEach(succeeded);
    expect((await statusOf("shared")).childQueues).toEqual(families[0]);
  });

  test("is never written to a parent that is someone else's or in controller mode", async () => {
    await world.apply(outsider("theirs"));
    const handedOver = queue("handed-over", {}, { mode: "controller" });
    const children = [queue("a", { parentQueue: "theirs" }), queue("b", { parentQueue: "handed-over" })];
    succeeded(await world.driver().up([handedOver, ...children]));
    expect([await statusOf("theirs"), await statusOf("handed-over")]).toEqual([undefined, undefined]);
  });

  test("is repaired after a refresh has found that a child or a parent went", async () => {
    const [parents, children] = [world.driver(), world.driver()];
    succeeded(await parents.up([queue("p")]));
    succeeded(await children.up([queue("a", { parentQueue: "p" }), queue("b", { parentQueue: "p" })]));
    expect(succeeded(await parents.refresh()).steps).toEqual({ p: "same" });
    await world.kubectl(["delete", "queue", "b"]);
    expect(succeeded(await parents.refresh()).steps).toEqual({ p: "update" });
    succeeded(await parents.up([queue("p")]));
    expect((await statusOf("p")).childQueues).toEqual(["a"]);

    await world.kubectl(["delete", "queue", "p"]);
    expect(succeeded(await children.refresh()).steps).toEqual({ a: "update", b: "delete" });
    expect((await children.preview([queue("a", { parentQueue: "p" })])).errors).toEqual(only(/no such queue/));
  });

  test("refuses to rename a parent while a child keeps the old name, whichever is checked first", async () => {
    const stack = world.driver();
    const [child, renamed] = [queue("c", { parentQueue: "p" }), queue("p", {}, { metadata: { name: "renamed" } })];
    succeeded(await stack.up([queue("p"), child]));
    expect((await stack.preview([renamed, child])).errors).toEqual(
      only(/"p", which this program renames to "renamed"/),
    );
    expect((await stack.preview([child, renamed])).errors).toEqual(only(/still the spec.parentQueue of c/));
    succeeded(await stack.up([queue("p"), child], { replace: ["p"] }));

    succeeded(await stack.up([renamed, queue("c", { parentQueue: "renamed" })]));
    expect((await statusOf("renamed")).childQueues).toEqual(["c"]);
    expect(conditionOf(await world.get("queue", "c"), "Orphan").status).toBe("False");
  });

  test("marks a child an orphan if its parent is renamed without it, as under --target", async () => {
    const stack = world.driver();
    succeeded(await stack.up([queue("p"), queue("c", { parentQueue: "p" })]));
    stack.state.delete("c");
    const { warnings } = succeeded(await stack.up([queue("p", {}, { metadata: { name: "renamed" } })]));
    expect(warnings).toEqual(only(/keeps the old name will be an orphan/));
    expect(conditionOf(await world.get("queue", "c"), "Orphan")).toMatchObject({
      status: "True",
      reason: "ParentNotFound",
    });
  });

  test("is kept without the right to list PodGroups", async () => {
    succeeded(await world.driver().up([queue("p")]));
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    proxy.fault = ({ url }) => (url.includes("/podgroups") ? 403 : undefined);
    try {
      const child = queue("c", { parentQueue: "p" }, { cluster: { kubeconfig: proxy.kubeconfig } });
      const { warnings } = succeeded(await world.driver().up([child]));
      expect(warnings).toContainEqual(expect.stringMatching(/Not checked: the pods that run now/));
      expect((await statusOf("p")).childQueues).toEqual(["c"]);
    } finally {
      await proxy.stop();
    }
  });

  test("of a parent is made up for by the next run, when the write that its children share has failed", async () => {
    succeeded(await world.driver().up([queue("p")]));
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const cluster = { kubeconfig: proxy.kubeconfig };
    const children = Array.from({ length: 30 }, (_, index) => queue(`c${index}`, { parentQueue: "p" }, { cluster }));
    const stack = world.driver();
    try {
      for (const program of [children, children.slice(0, 10)]) {
        proxy.fault = ({ url }) => (url.includes("/queues/p/status") ? 403 : undefined);
        expect((await stack.up(program, { parallel: true })).errors).not.toEqual([]);
        proxy.fault = () => undefined;
        succeeded(await stack.up(program, { parallel: true }));
        expect((await statusOf("p")).childQueues).toHaveLength(program.length);
      }
    } finally {
      await proxy.stop();
    }
  });

  test("takes one list, and few requests a queue, also under one parent", async () => {
    const requests = async () => {
      const lines = (await world.kubectl(["get", "--raw", "/metrics"])).split("\n");
      const ours = lines.filter(
        (line) => /^apiserver_request_total.*resource="queues"/.test(line) && !/WATCH/.test(line),
      );
      const count = (some: string[]) => some.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
      return { all: count(ours), lists: count(ours.filter((line) => line.includes('verb="LIST"'))) };
    };
    const stack = world.driver();
    succeeded(await stack.up([queue("p")]));
    const before = await requests();
    const children = Array.from({ length: 60 }, (_, index) => queue(`c${index}`, { parentQueue: "p" }));
    succeeded(await stack.up([queue("p"), ...children], { parallel: true }));
    const after = await requests();
    expect(after.lists - before.lists).toBeLessThan(10);
    expect(after.all - before.all).toBeLessThan(4 * children.length);
    expect((await statusOf("p")).childQueues).toHaveLength(children.length);
  });
});
