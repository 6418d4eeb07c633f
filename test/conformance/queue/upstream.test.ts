import { withUnits } from "../../../provider/resources/queue/defaults";
import { describeConformance, upstreamPath, vectors } from "../../support/conformance";
import { succeeded } from "../../support/driver";
import { useSandbox } from "../../support/world";

describeConformance("queues under KAI's own CRDs", () => {
  const world = useSandbox();
  const object = ({ name, spec }: any) => ({
    apiVersion: "scheduling.run.ai/v2",
    kind: "Queue",
    metadata: { name },
    spec,
  });

  beforeAll(() =>
    world.installCrds(...["queues", "podgroups"].map((kind) => upstreamPath("kai", `scheduling.run.ai_${kind}.yaml`))),
  );
  afterEach(() => world.kubectl(["delete", "--raw", "/apis/scheduling.run.ai/v2/queues"]));

  test("the whole spec and status are accepted, and the default mode is controller", async () => {
    const usage = { "nvidia.com/gpu": "1500m", cpu: "250m", memory: "3Gi" };
    const group = { metadata: { name: "job", namespace: "default" }, spec: { queue: "child" } };
    await world.apply({ apiVersion: "scheduling.run.ai/v2alpha2", kind: "PodGroup", ...group });
    const resourcesStatus = { allocated: usage, allocatedNonPreemptible: usage, requested: usage };
    await world.patch("podgroup", "job", { status: { resourcesStatus } }, { subresource: "status" });

    const resources = { gpu: { quota: 0.5, limit: 2 }, cpu: { quota: "2 cores" }, memory: { quota: "1Gi" } };
    const spec = { displayName: "Q", priority: 7, preemptMinRuntime: "5m", reclaimMinRuntime: "1h30m", resources };
    const stack = world.driver();
    succeeded(
      await stack.up([
        { className: "Queue", name: "parent", args: { mode: "direct", spec } },
        { className: "Queue", name: "child", args: { mode: "direct", spec: { ...spec, parentQueue: "parent" } } },
        { className: "Queue", name: "plain", args: {} },
      ]),
    );
    expect(stack.outputs("plain").mode).toBe("controller");
    expect((await world.get("queue", "parent")).status).toMatchObject({ childQueues: ["child"], ...resourcesStatus });
    for (const name of ["parent", "child", "plain"]) {
      const stored = await world.get("queue", name);
      expect(stored.spec).toEqual(stack.outputs(name).spec);
      await world.expectAccepted(stored);
    }
  });

  const refused = vectors("queue-webhook").filter((vector) => !vector.expect.allowed);

  test.each(refused)("we never send what the webhook refuses: $id, $note", async (vector) => {
    const { operation, existing, queue } = vector;
    const stack = world.driver();
    const declare = ({ name, spec }: any) => [{ className: "Queue", name, args: withUnits({ spec, adopt: true }) }];
    const declared = declare(queue);
    const own = operation === "update" && existing.find(({ name }: any) => name === queue.name);
    const others = existing.filter((one: any) => one !== own);
    if (others.length > 0) await world.apply(...others.map(object));
    if (own) succeeded(await stack.up(declare(own)));

    if (operation === "delete") {
      succeeded(await stack.up(declared));
      await world.apply(
        ...queue.status.childQueues.map((name: string) => object({ name, spec: { parentQueue: queue.name } })),
      );
      expect((await stack.destroy()).errors).toEqual([expect.stringContaining(queue.status.childQueues[0])]);
      expect(await world.get("queue", queue.name)).toBeDefined();
    } else if (vector.expect.reason === "resources-missing") {
      succeeded(await stack.up(declared));
      expect(Object.keys((await world.get("queue", queue.name)).spec.resources)).toEqual(["cpu", "gpu", "memory"]);
    } else {
      expect((await stack.up(declared)).errors).toEqual([expect.stringContaining("spec.parentQueue")]);
      expect(await world.get("queue", queue.name)).toBeUndefined();
    }
  });
});
