// The CRDs are not the package's, and the tests play the controller.
import { UNKNOWN } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { ABANDON, BRIEF, connectorCrd, containing, tpuFixture, WIPE } from "./fixture";

const world = useSandbox();
const node = (always?: object) => tpuFixture(world, "TPUNode", always);
type Fixture = ReturnType<typeof node>;

const POLICY = "cnrm.cloud.google.com/deletion-policy";
const INTERVAL = "cnrm.cloud.google.com/reconcile-interval-in-seconds";

async function report(t: Fixture, observedGeneration: number, status: string, reason: string, message = "") {
  const conditions = [{ type: "Ready", status, reason, message }];
  await eventually(() =>
    world.patch("tpunode", t.name, { status: { observedGeneration, conditions } }, { subresource: "status" }),
  );
}

const referent = (group: string, kind: string, name: string, body: object) => ({
  apiVersion: `${group}.cnrm.cloud.google.com/v1beta1`,
  kind,
  metadata: { name },
  ...body,
});

beforeAll(async () => {
  await world.apply(
    connectorCrd("tpu", "TPUNode", "v1alpha1"),
    connectorCrd("tpu", "TPUVirtualMachine", "v1alpha1"),
    connectorCrd("resourcemanager", "Project", "v1beta1"),
    connectorCrd("compute", "ComputeNetwork", "v1beta1"),
    connectorCrd("iam", "IAMServiceAccount", "v1beta1"),
  );
  await eventually(() => world.kubectl(["wait", "--for", "condition=Established", "crd", "--all"]));
});

describe("controller mode", () => {
  test("waits for Ready at the current generation, shows a failure's reason, and never contacts Google", async () => {
    const t = node({ metadata: ABANDON, ...WIPE });
    const [{ outputs }] = await Promise.all([t.up(), report(t, 1, "True", "UpToDate")]);
    expect(outputs).toMatchObject({ mode: "controller", status: { observedGeneration: 1 } });
    expect((await t.object()).metadata.annotations[POLICY]).toBe("abandon");

    const spec = { tensorflowVersion: "2.14.0" };
    expect(await t.failure(spec, BRIEF)).toContain("Last seen: the status is about generation 1, not 2");
    await report(t, 2, "False", "UpdateFailed", "no such version");
    expect(await t.failure(spec)).toContain("Config Connector reports UpdateFailed: no such version");
    await report(t, 2, "True", "UpToDate");
    await t.up(spec);
    await t.refresh();
    await t.destroy();
    expect(await t.tpu.calls(t.project)).toEqual([]);
  });

  test("runs through the real engine, and hands over to direct mode without a second node", async () => {
    const t = node({ api: undefined });
    const program = (rest: object) => `new fleet.TPUNode("${t.name}", ${JSON.stringify(t.args({}, rest))});`;
    const stack = world.stack(program({}));
    await t.createByHand("v1", { acceleratorType: "v3-8", tensorflowVersion: "2.13.0" });
    await Promise.all([stack.up(), report(t, 1, "True", "UpToDate")]);
    expect((await t.object()).metadata.annotations["compute-fleet/mode"]).toBe("controller");

    await stack.write(program({ mode: "direct" })).up();
    await stack.destroy();
    expect(await t.writes()).toEqual(["CreateNode", "DeleteNode"]);
  });

  test("needs allowWipe to replace or reimage a node that the controller reports", async () => {
    const t = node({ wait: false });
    await t.up();
    const edits = [{ acceleratorType: "v3-32" }, { tensorflowVersion: "2.14.0" }];
    for (const edit of edits) expect((await t.preview(edit)).errors).toEqual([]);
    await report(t, 1, "True", "UpToDate");
    for (const edit of edits) expect(await t.failure(edit)).toContain("Set allowWipe to true");
    expect((await t.object()).metadata.generation).toBe(1);
    expect(await t.tpu.calls(t.project)).toEqual([]);
  });

  test("refuses api v2, which Config Connector would ignore", async () => {
    expect((await node({ api: "v2" }).preview()).errors).toEqual([
      expect.stringMatching(/only v1. Set mode: "direct"/),
    ]);
  });

  test("is not the default for a TPUVirtualMachine, whoever installed its CRD", async () => {
    const t = tpuFixture(world, "TPUVirtualMachine");
    expect((await t.up()).outputs.mode).toBe("direct");
    expect((await t.object()).metadata.annotations[POLICY]).toBeUndefined();
  });
});

describe("direct mode beside Config Connector", () => {
  test("the node comes first, with the controller's labels, and goes last", async () => {
    const t = node({ mode: "direct", metadata: { labels: { team: "a" } } });
    await t.tpu.holdOperations(t.project);
    const up = t.up();
    await t.reaches("CREATING");
    expect(await t.object()).toBeUndefined();
    await t.tpu.releaseOperations(t.project);
    await up;

    const { metadata, status } = await t.object();
    expect(metadata.annotations).toMatchObject({ [POLICY]: "abandon", [INTERVAL]: "0" });
    expect((await t.nodes())[0].labels).toEqual({ ...metadata.labels, "managed-by-cnrm": "true" });
    expect(status.conditions).toMatchObject([{ status: "True" }]);

    await report(t, 1, "True", "UpToDate", "from the controller");
    await t.up({ tensorflowVersion: "2.14.0" }, WIPE);
    await t.tpu.holdOperations(t.project);
    const destroy = t.destroy();
    await t.reaches("DELETING");
    expect(await t.object()).toBeUndefined();
    await t.tpu.releaseOperations(t.project);
    await destroy;
    expect(await t.everything()).toEqual([]);
  });

  test("a node with no object yet is found with the state, and without it", async () => {
    const t = node({ mode: "direct" });
    await t.tpu.holdOperations(t.project);
    expect(await t.failure({}, BRIEF)).toContain("Timed out");
    expect((await t.refresh()).step).toBe("update");
    await t.tpu.releaseOperations(t.project);
    t.driver.state.clear();
    await t.up();
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("a secret is refused, since the controller would read its placeholder", async () => {
    const t = node({ mode: "direct", hints: { secretPaths: [["spec", "description"]] } });
    expect((await t.tryUp(t.args({ description: "hidden" }))).errors).toEqual(containing("Config Connector reads"));
    expect([await t.object(), await t.writes()]).toEqual([undefined, []]);
  });

  test("a twin stack does not take a node that has no object yet", async () => {
    const t = node({ mode: "direct" });
    await t.tpu.holdOperations(t.project);
    await t.failure({}, BRIEF);
    await t.tpu.releaseOperations(t.project);
    const twin = t.driver.twin().resource("TPUNode", t.name);
    expect((await twin.tryUp(t.args())).errors).toEqual(containing("is that of another resource"));
    await twin.destroy();
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("the program's own abandon still keeps the node", async () => {
    const t = node({ mode: "direct", metadata: ABANDON });
    await t.up();
    await t.destroy();
    expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
  });

  test("a controller's node is taken over and handed back as it is", async () => {
    const t = node({ wait: false });
    await t.up();
    const labels = { "managed-by-cnrm": "true" };
    await t.createByHand("v1", { acceleratorType: "v3-8", tensorflowVersion: "2.13.0", labels });
    expect((await t.up({}, { mode: "direct" })).outputs.status.networkEndpoints).toHaveLength(1);
    expect((await t.object()).metadata.annotations[POLICY]).toBe("abandon");

    await t.up({}, { mode: "controller" });
    const { metadata } = await t.object();
    expect([metadata.labels, metadata.annotations[POLICY], metadata.annotations[INTERVAL]]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    expect(await t.writes()).toEqual(["CreateNode"]);
  });
});

describe("references by name", () => {
  test("are looked up in the cluster", async () => {
    const t = tpuFixture(world, "TPUVirtualMachine");
    const network = "projects/host/global/networks/shared";
    await world.apply(
      referent("resourcemanager", "Project", "ml", { spec: { resourceID: t.project } }),
      referent("compute", "ComputeNetwork", "vpc", {
        status: { selfLink: `https://www.googleapis.com/compute/v1/${network}` },
      }),
      referent("iam", "IAMServiceAccount", "runner", { status: { email: "runner@example.com" } }),
    );
    await t.up({
      projectRef: { name: "ml" },
      networkConfig: { networkRef: { name: "vpc" } },
      serviceAccount: { serviceAccountRef: { name: "runner" } },
    });
    expect(await t.nodes()).toMatchObject([
      { networkConfig: { network }, serviceAccount: { email: "runner@example.com" } },
    ]);
    expect((await t.refresh()).step).toBe("same");

    await world.kubectl(["delete", "project", "ml"]);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("a Project that is missing is named, and one that is unknown is not asked for", async () => {
    const t = node({ mode: "direct" });
    expect((await t.preview({ projectRef: { name: UNKNOWN } })).errors).toEqual([]);
    expect(await t.failure({ projectRef: { name: "nowhere" } })).toContain('"default" has no such Project');
  });

  test("a Project that leads elsewhere makes no second node", async () => {
    const t = tpuFixture(world, "TPUVirtualMachine");
    await t.up();
    await world.apply(referent("resourcemanager", "Project", t.project, { spec: { resourceID: "elsewhere" } }));
    expect(await t.failure({ projectRef: { name: t.project } })).toContain(`already has the node ${t.nodeName}`);
    expect(await t.tpu.nodes("elsewhere")).toEqual([]);
  });
});
