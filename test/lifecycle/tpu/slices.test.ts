import { readTpuRows } from "../../../provider/resources/tpu/status-rows";
import { reviewers } from "../../../provider/resources/tpu/review";
import { listSlices } from "../../../provider/resources/tpu/slices";
import { UNKNOWN } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { BRIEF, BY_HAND, containing, tpuFixture, WIPE, ZONE } from "./fixture";

const world = useSandbox();

function vm(always?: object) {
  const t = tpuFixture(world, "TPUVirtualMachine", always);
  /** Each node as its id's suffix, its type and its state. */
  const held = async () =>
    (await t.nodes()).map((node) => `${node.name.replace(t.nodeName, "id")} ${node.acceleratorType} ${node.state}`);
  /** Runs `up`, and then forgets it as the engine does after a kill. */
  async function upForgotten(spec?: object, rest?: object) {
    const saved = structuredClone(t.driver.state.get(t.name)!);
    await t.tryUp(t.args(spec, rest));
    t.driver.state.set(t.name, saved);
  }
  return { ...t, held, upForgotten };
}

const FIRST = { replacement: "createFirst" };
const LARGER = { acceleratorType: "v5litepod-32" };
const OLD = "id v5litepod-16 READY";
const NEW = "id-alt v5litepod-32 READY";
const slicesOf = (count: number, id = "id") => Array.from({ length: count }, (_, n) => `${id}-${n} v5litepod-16 READY`);

describe("a Multislice group", () => {
  test("is made, changed, resized and deleted as one", async () => {
    const t = vm({ slices: 3 });
    expect((await t.preview()).messages).toEqual(containing("3 slices of 16 chips"));
    await t.up();
    expect(await t.held()).toEqual(slicesOf(3));
    const nodes = await t.nodes();
    expect(listSlices(t.outputs().record.memory)).toMatchObject(
      nodes.map(({ name, networkEndpoints }, index) => ({
        name,
        endpoints: networkEndpoints.map(({ ipAddress }) => ({ ipAddress })),
        env: {
          MEGASCALE_COORDINATOR_ADDRESS: `${nodes[0].networkEndpoints[0].ipAddress}:8081`,
          MEGASCALE_NUM_SLICES: "3",
          MEGASCALE_SLICE_ID: String(index),
        },
      })),
    );
    expect((await t.refresh()).step).toBe("same");

    const object = await t.object();
    const rows = await readTpuRows({ list: async ({ kind }: any) => (kind === object.kind ? [object] : []) } as any);
    expect(rows).toMatchObject([{ state: "Ready", detail: `3 slices of v5litepod-16 in ${ZONE}` }]);
    expect(reviewers[1].countTpuChips!(t.args() as any)).toBe(48);

    await t.up({ tags: ["a"] });
    await t.tpu.editNode(`${t.nodeName}-2`, { tags: [] });
    expect((await t.refresh()).warnings).toEqual(containing("tags of .* changed outside"));
    await t.up({ tags: ["a"] });
    expect((await t.nodes()).map(({ tags }) => tags)).toEqual([["a"], ["a"], ["a"]]);

    expect(await t.failure({}, { slices: 2 })).toMatch(/wipes .*3 slices of 16 chips.*allowWipe/);
    await t.up({}, { slices: 2, ...WIPE });
    expect(await t.held()).toEqual(slicesOf(2));
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("is not hidden by someone else's node that has its id", async () => {
    const t = vm({ slices: 2 });
    await t.up();
    await t.createByHand(...BY_HAND.TPUVirtualMachine);
    expect(await t.refresh()).toMatchObject({
      step: "same",
      outputs: { status: { conditions: [{ status: "True" }] } },
    });
    expect(await t.failure({}, { slices: 3 })).toContain("allowWipe");
    await t.destroy();
    expect([await t.held(), await t.requests()]).toEqual([[OLD], []]);
  });

  test.each([0, 1])("reports the loss of slice %i, and gives up the rest only with allowWipe", async (lost) => {
    const t = vm({ slices: 2 });
    await t.up();
    await t.tpu.preempt(`${t.nodeName}-${lost}`);
    const { warnings, outputs } = await t.refresh();
    expect(warnings).toEqual(containing(`slice ${lost} does not exist`));
    expect(outputs.status.conditions).toMatchObject([{ status: "False", reason: "SliceLost" }]);
    expect(await t.failure()).toContain("allowWipe");
    expect(await t.nodes()).toHaveLength(1);
    await t.up({}, lost ? WIPE : { ...WIPE, ...FIRST });
    expect(await t.held()).toEqual(slicesOf(2, lost ? "id" : "id-alt"));

    for (const { name } of await t.nodes()) await t.tpu.preempt(name);
    await t.refresh();
    await t.up();
    expect(await t.held()).toEqual(slicesOf(2));
    await t.tpu.removeNode(`${t.nodeName}-${lost}`);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("is released and adopted whole, and with its own size only", async () => {
    const t = vm({ slices: 2 });
    await t.up({}, { onDelete: "release" });
    await t.destroy();
    expect((await t.nodes()).map(({ labels }) => labels)).toEqual([{}, {}]);

    const other = world.driver().resource("TPUVirtualMachine", "adopter");
    const adopt = (resourceID: string, slices: number) => other.tryUp(t.args({ resourceID }, { adopt: true, slices }));
    expect((await adopt(t.name, 3)).errors).toEqual(containing("it has 2 slices and not 3"));
    expect((await adopt(`${t.name}-0`, 1)).errors).toEqual(containing("holds other nodes too"));
    expect((await adopt(t.name, 2)).errors).toEqual([]);
    expect(await t.writes()).not.toContain("DeleteQueuedResource");
    await other.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("does not replace a node while a stranger holds a slice's name", async () => {
    const t = vm(WIPE);
    await t.up();
    await t.createByHand("v2", BY_HAND.TPUVirtualMachine[1], `${t.name}-1`);
    expect(await t.failure({}, { slices: 2 })).toContain(`${t.nodeName}-1, which exists`);
    expect(await t.nodes()).toHaveLength(2);
  });
});

test.each([
  [{}, { slices: 0 }, "slices"],
  [{}, { slices: 257 }, "256"],
  [{ acceleratorType: "v3-8" }, { slices: 2 }, "v4 or later"],
  [{ cidrBlock: "10.2.0.0/29" }, { slices: 2 }, "one node alone"],
  [{ resourceID: "a".repeat(58) }, { slices: 2, ...FIRST }, "Shorten it by 1"],
  [{}, { slices: 2, mode: "controller" }, "slices cannot be written in the object"],
  [{}, { ...FIRST, mode: "controller" }, "replacement cannot be written in the object"],
  [{}, { ...FIRST, wait: false }, "has to wait"],
  [{}, { ...FIRST, mode: "direct", cluster: { renderYamlToDirectory: "unused" } }, "needs a cluster"],
])("%j with %j is refused", async (spec, rest, message) => {
  expect((await vm().preview(spec, rest)).errors).toEqual(containing(message));
});

describe("createFirst", () => {
  test("is an update that needs allowWipe, makes before it deletes, and alternates between two ids", async () => {
    const t = vm(FIRST);
    await t.up();
    expect(await t.failure(LARGER)).toMatch(/replaces it, which wipes .*16 chips.*allowWipe/);
    expect((await t.preview({ acceleratorType: UNKNOWN })).messages).toEqual(containing("May wipe"));
    expect((await t.preview({ metadata: { a: UNKNOWN } })).messages).not.toEqual(containing("wipe"));
    const { step, messages } = await t.up(LARGER, WIPE);
    expect(step).toBe("update");
    expect(messages).toEqual(containing(`Creates TPU "${t.name}-alt" \\(32 chips`));
    expect(await t.writes()).toEqual(["CreateNode", "CreateNode", "DeleteNode"]);
    expect(await t.held()).toEqual([NEW]);
    expect(t.outputs().record.memory.endpoints).toHaveLength(8);
    expect((await t.refresh()).step).toBe("same");

    await t.up({ ...LARGER, description: "in place" }, { replacement: undefined });
    expect(await t.held()).toEqual([NEW]);
    await t.up({}, { slices: 2, ...WIPE });
    expect(await t.held()).toEqual(slicesOf(2));
    await t.up({}, { slices: 3, ...WIPE });
    expect(await t.held()).toEqual(slicesOf(3, "id-alt"));
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("loses nothing to a stockout, and tries the fallback zones", async () => {
    const t = vm({ ...FIRST, ...WIPE });
    await t.up();
    const { endpoints } = t.outputs().record.memory;
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.failure(LARGER);
    expect(await t.held()).toEqual([OLD]);
    expect(t.outputs().record.memory).toMatchObject({ node: t.nodeName, endpoints });
    await t.up(LARGER, { fallbackZones: ["us-west4-a"] });
    expect(await t.nodes()).toMatchObject([{ name: expect.stringMatching(/us-west4-a.*-alt$/) }]);
  });

  test("refuses what would delete first, or take another's node", async () => {
    const t = vm({ ...FIRST, ...WIPE });
    await t.up();
    expect(await t.failure({}, { metadata: { name: "renamed" } })).toContain("delete the TPU first");
    const forced = [{ className: "TPUVirtualMachine", name: t.name, args: t.args() }];
    expect((await t.driver.up(forced, { replace: [t.name] })).errors).toEqual(containing("delete the TPU first"));
    await t.createByHand("v2", BY_HAND.TPUVirtualMachine[1], `${t.name}-alt`);
    expect(await t.failure(LARGER, { adopt: true })).toContain("is not this resource's");
    expect(await t.writes()).toEqual(["CreateNode", "CreateNode"]);
  });

  describe.each(["failed", "was killed", "was killed and refreshed"])("that %s", (how) => {
    /** Leaves both nodes READY, by refusing the delete of the old one. */
    async function interrupted() {
      const t = vm();
      await t.up();
      await t.tpu.addFault({ kind: "drop", project: t.project, method: "DeleteNode", code: 7, times: 100 });
      await (how === "failed" ? t.failure : t.upForgotten)(LARGER, { ...FIRST, ...WIPE });
      await t.tpu.clearFaults(t.project);
      expect(await t.held()).toEqual([OLD, NEW]);
      if (how.endsWith("refreshed")) expect((await t.refresh()).warnings).toEqual(containing("-alt may be costing"));
      return t;
    }

    test("is finished with the node that it made", async () => {
      const t = await interrupted();
      await t.up({ ...LARGER, tags: ["a"] }, { ...FIRST, ...WIPE });
      expect(await t.nodes()).toMatchObject([{ ...LARGER, tags: ["a"] }]);
      expect((await t.writes()).filter((write) => write === "CreateNode")).toHaveLength(2);
      expect((await t.refresh()).step).toBe("same");
    });

    test("is undone by the old program, which keeps the old node", async () => {
      const t = await interrupted();
      // The engine calls nothing for a program that equals its state.
      expect((await t.up(how === "was killed" ? { description: "a" } : {})).step).toBe("update");
      expect(await t.held()).toEqual([OLD]);
      expect((await t.refresh()).step).toBe("same");
    });

    test.each([
      ["createFirst", "id-alt"],
      ["deleteFirst", "id"],
    ])("gives way to a further change under %s", async (replacement, id) => {
      const t = await interrupted();
      expect(await t.failure({ acceleratorType: "v5litepod-8" }, { replacement })).toContain("allowWipe");
      await t.up({ acceleratorType: "v5litepod-8" }, { replacement, ...WIPE });
      expect(await t.held()).toEqual([`${id} v5litepod-8 READY`]);
    });

    test("stays in direct mode, and is destroyed with both nodes", async () => {
      const t = await interrupted();
      expect((await t.preview({}, { mode: "controller" })).errors).toEqual(containing("replacement is unfinished"));
      await t.destroy();
      expect(await t.everything()).toEqual([]);
    });
  });

  test("that was killed after its last write is neither repeated nor taken for the old node", async () => {
    const t = vm({ ...FIRST, ...WIPE });
    await t.up();
    await t.upForgotten(LARGER);
    await t.upForgotten(LARGER);
    expect(await t.writes()).toEqual(["CreateNode", "CreateNode", "DeleteNode"]);
    await t.refresh();
    await t.up();
    expect(await t.held()).toEqual([OLD]);
  });

  test("keeps its place in the queue past a time-out, and takes the node when it has come", async () => {
    const t = vm({ ...FIRST, ...WIPE, queued: { validUntil: "36h" } });
    await t.up();
    await t.tpu.setZone(t.project, ZONE, "stockout");
    expect(await t.failure(LARGER, BRIEF)).toContain("WAITING_FOR_RESOURCES");
    expect(await t.held()).toEqual([OLD]);
    await t.tpu.setZone(t.project, ZONE, "available");
    await eventually(async () => expect(await t.held()).toEqual([OLD, NEW]));
    await t.up(LARGER);
    expect(await t.writes()).toEqual(["CreateQueuedResource", "CreateQueuedResource", "DeleteQueuedResource"]);
    expect(await t.held()).toEqual([NEW]);
  });
});
