import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { succeeded } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { ABANDON, BY_HAND, type ClassName, containing, tpuFixture, WIPE, ZONE } from "./fixture";

const world = useSandbox();
const node = (always?: object) => tpuFixture(world, "TPUNode", always);
const vm = (always?: object) => tpuFixture(world, "TPUVirtualMachine", always);
type Fixture = ReturnType<typeof vm>;

const SECURE_BOOT = { shieldedInstanceConfig: { enableSecureBoot: true } };
const RELEASE = { onDelete: "release" };
const folder = () => ({ renderYamlToDirectory: mkdtempSync(join(world.sandbox.directory, "rendered-")) });
const forceReplacement = (t: Fixture, spec?: object, rest?: object) =>
  t.driver.up([{ className: "TPUVirtualMachine", name: t.name, args: t.args(spec, rest) }], { replace: [t.name] });

describe("allowWipe", () => {
  test("is needed to replace a node that runs, is stopped or may come back", async () => {
    const t = vm();
    await t.up();
    for (const state of ["STOPPED", "REPAIRING", "READY"]) {
      await t.tpu.editNode(t.nodeName, { state });
      expect((await t.preview(SECURE_BOOT)).errors).toEqual(
        containing(`wipes the TPU \\(${state}, .*Set allowWipe to true`),
      );
    }
    expect(await t.failure(SECURE_BOOT, { onDelete: "delete" })).toContain("allowWipe");
    expect(await t.writes()).toEqual(["CreateNode"]);
    await t.up(SECURE_BOOT, WIPE);
    expect(await t.nodes()).toMatchObject([SECURE_BOOT]);
  });

  test("is not needed for a preempted node, for up --replace or for a destroy", async () => {
    const t = vm();
    await t.up();
    await t.tpu.preempt(t.nodeName);
    await t.up(SECURE_BOOT);
    succeeded(await forceReplacement(t));
    await t.destroy();
    expect(await t.writes()).toEqual(Array(3).fill(["CreateNode", "DeleteNode"]).flat());
  });

  test("is needed from the moment that a waiting request gets its node, with no refresh", async () => {
    const t = vm({ queued: {}, wait: false });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up();
    await eventually(async () =>
      expect(await t.requests()).toMatchObject([{ state: { state: "WAITING_FOR_RESOURCES" } }]),
    );
    expect((await t.up(SECURE_BOOT)).step).toBe("replace");
    await t.tpu.setZone(t.project, ZONE, "available");
    await t.reaches("READY");
    expect(await t.failure()).toContain("allowWipe");
  });

  test("is needed beside an alias too", async () => {
    const t = vm();
    await t.up();
    const args = t.args(SECURE_BOOT, { metadata: { name: t.name } });
    const renamed = [{ className: "TPUVirtualMachine", name: `${t.name}-renamed`, alias: t.name, args }];
    expect((await t.driver.up(renamed)).errors).toEqual(containing("Set allowWipe to true"));
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("is asked for in the preview of a stack with no cluster", async () => {
    const t = node({ cluster: folder(), mode: "direct" });
    await t.up();
    for (const edit of [{ acceleratorType: "v3-32" }, { tensorflowVersion: "2.14.0" }])
      expect((await t.preview(edit)).errors).toEqual(containing("Set allowWipe to true"));
  });
});

describe("a replacement that cannot be made leaves the old node", () => {
  test.each([
    ["a namespace", {}, { metadata: { namespace: "reserch" } }, /"reserch", which does not exist/],
    ["a type", { acceleratorType: "v5litepod-61" }, {}, /"v5litepod-61", which Google does not list.*Did you mean/],
    ["a runtime", { runtimeVersion: "v2-alpha-tpuv5-lit" }, {}, /Did you mean "v2-alpha-tpuv5-lite"/],
    ["a Project", { projectRef: { name: "nowhere" } }, {}, /has no such Project/],
    ["a project", { projectRef: { external: "closed" } }, {}, /API is disabled in the project closed/],
    ["an expiry", {}, { queued: { validUntil: "2001-01-01T00:00:00Z" } }, /which has passed/],
    ["credentials", SECURE_BOOT, { gcp: { accessToken: "ya29.token", credentials: "key.json" } }, /are both set/],
  ])("for %s", async (_, spec, rest, message) => {
    const t = vm(WIPE);
    await t.tpu.setProject("closed", "api-disabled");
    await t.up();
    expect(await t.failure(spec, rest)).toMatch(message);
    expect([await t.writes(), (await t.object()).status.externalRef]).toEqual([["CreateNode"], t.nodeName]);
  });

  test("for a TensorFlow version, with no cluster", async () => {
    const t = node({ cluster: folder(), mode: "direct", ...WIPE });
    await t.up();
    expect(await t.failure({ acceleratorType: "v3-32", tensorflowVersion: "2.41.0" })).toContain("does not list");
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("under up --replace, for a runtime that has been withdrawn", async () => {
    const t = vm();
    await t.up();
    await t.tpu.setOffer(t.project, "v2-alpha-tpuv5-lite", "withdrawn");
    expect((await forceReplacement(t)).errors).toEqual(containing("does not list"));
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("but a private runtime and a catalog that may not be read hold nothing up", async () => {
    const t = vm(WIPE);
    await t.tpu.setOffer(t.project, "ours", "private");
    expect((await t.up({ runtimeVersion: "ours" })).warnings).toEqual(containing("unless it is private"));
    await t.up({ runtimeVersion: "ours", ...SECURE_BOOT }, { allowUnlisted: true });
    await t.tpu.addFault({ project: t.project, kind: "drop", method: "GetRuntimeVersion", code: 7, times: 9 });
    expect((await t.up()).warnings).toEqual(containing("Not checked: the accelerator type and the runtime"));
    expect(await t.nodes()).toMatchObject([{ runtimeVersion: "v2-alpha-tpuv5-lite" }]);
  });
});

describe.each(["TPUNode", "TPUVirtualMachine"] as ClassName[])("a %s", (className) => {
  const fixture = (always?: object) => tpuFixture(world, className, always);

  beforeAll(() => world.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "twin" } }));

  test.each([
    ["the same object", {}, /another stack with the same name/],
    ["another namespace", { metadata: { namespace: "twin" } }, /another stack with the same name/],
    ["adopt: true", { metadata: { namespace: "twin" }, adopt: true }, /another stack with the same name/],
  ])("is safe from a twin stack with %s", async (_, rest, message) => {
    const t = fixture();
    await t.up();
    const before = await t.object();
    const twin = t.driver.twin().resource(className, t.name);
    expect((await twin.preview(t.args({}, rest))).errors).toEqual(containing(message));
    expect((await twin.tryUp(t.args({}, rest))).errors).toEqual(containing(message));
    await twin.destroy();
    expect([await t.writes(), await t.object()]).toEqual([["CreateNode"], before]);
  });

  test("is safe from a twin stack with no cluster, whichever folder that has", async () => {
    const cluster = folder();
    const t = fixture({ cluster, mode: "direct" });
    await t.up();
    const read = () =>
      readdirSync(cluster.renderYamlToDirectory).map((name) =>
        readFileSync(join(cluster.renderYamlToDirectory, name), "utf8"),
      );
    const before = read();
    const twin = t.driver.twin().resource(className, t.name);
    for (const rest of [{}, { cluster: folder() }, { adopt: true }]) {
      expect((await twin.tryUp(t.args({}, rest))).errors).toEqual(containing("is that of another resource"));
      await twin.destroy();
    }
    const elsewhere = folder();
    await twin.up(t.args({}, { cluster: elsewhere, mode: "controller" }));
    expect((await twin.tryUp(t.args({}, { cluster: elsewhere }))).errors).toEqual(containing("another resource"));
    await twin.destroy();
    expect([await t.writes(), read()]).toEqual([["CreateNode"], before]);
  });

  test("passes to a twin stack that names its owner, and the first then leaves it", async () => {
    const t = fixture();
    await t.up();
    const twin = t.driver.twin().resource(className, t.name);
    await twin.up(t.args({}, { adopt: t.urn() }));
    await t.destroy();
    expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
    await twin.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("that is released goes on running, and can be adopted", async () => {
    const t = fixture();
    await t.up({}, RELEASE);
    const [{ createTime }] = await t.nodes();
    expect((await t.destroy()).warnings).toEqual(containing("is released and may go on costing money"));
    expect((await t.object()).metadata.annotations["compute-fleet/owner"]).toBeUndefined();
    expect("compute-fleet-id" in (await t.nodes())[0].labels).toBe(className === "TPUNode");

    expect(await t.failure()).toContain("Set adopt: true");
    await t.up({}, { adopt: true });
    expect(await t.nodes()).toMatchObject([{ state: "READY", createTime }]);
    expect((await t.refresh()).step).toBe("same");
    await t.destroy();
    expect([await t.everything(), await t.object()]).toEqual([[], undefined]);
  });

  test("that is released or abandoned in a replacement needs no allowWipe, but another node id", async () => {
    const t = fixture();
    await t.up();
    const metadata = { name: `${t.name}-next` };
    expect(await t.failure({ acceleratorType: "v4-8", resourceID: t.name }, { metadata, ...RELEASE })).toContain(
      "could not make another of its name",
    );
    await t.up({ acceleratorType: "v4-8" }, { metadata: { ...metadata, ...ABANDON }, ...RELEASE });
    await t.up({ resourceID: "third" }, { metadata });
    expect(await t.nodes()).toMatchObject(Array(3).fill({ state: "READY" }));
  });
});

describe("with no cluster", () => {
  test("the preview asks Google", async () => {
    const t = vm({ cluster: folder(), mode: "direct" });
    await t.createByHand(...BY_HAND.TPUVirtualMachine);
    expect((await t.preview()).errors).toEqual(containing("Set adopt: true"));
    await t.up({}, { adopt: true });
    await t.tpu.preempt(t.nodeName);
    expect((await t.preview(SECURE_BOOT)).errors).toEqual([]);
  });

  test("up --replace works after a stack rename", async () => {
    const t = vm({ cluster: folder(), mode: "direct" });
    await t.up();
    t.driver.stackName += "-renamed";
    await t.up();
    succeeded(await forceReplacement(t));
    expect(await t.writes()).toEqual(["CreateNode", "DeleteNode", "CreateNode"]);
  });
});

describe("adoption", () => {
  test.each([{}, { queued: {} }])(
    "from a stack that cannot be told keeps its destroy off the node: %j",
    async (rest) => {
      const t = vm(rest);
      await t.up();
      const adopter = world.driver().resource("TPUVirtualMachine", `${t.name}-elsewhere`);
      await adopter.up(t.args({ resourceID: t.name }, { cluster: folder(), mode: "direct", adopt: t.urn() }));
      await t.destroy();
      expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
      expect((await adopter.refresh()).step).toBe("same");
      await adopter.destroy();
      expect(await t.everything()).toEqual([]);
    },
  );

  test("of a released object finds the node in its fallback zone", async () => {
    const t = vm();
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up({}, { fallbackZones: ["us-east1-c"], ...RELEASE });
    await t.destroy();
    await t.up({}, { adopt: true });
    expect(await t.nodes()).toMatchObject([{ name: expect.stringContaining("us-east1-c") }]);
  });

  test("keeps what the program does not name, also after a kill, until it does", async () => {
    const t = vm({ adopt: true });
    const theirs = { description: "theirs", tags: ["ssh"], networkConfig: { enableExternalIps: true } };
    await t.createByHand("v2", { ...BY_HAND.TPUVirtualMachine[1], ...theirs });
    await t.up();
    t.driver.state.clear();
    await t.up();
    await t.up({ metadata: { a: "b" } });
    expect((await t.refresh()).step).toBe("same");
    expect(await t.nodes()).toMatchObject([theirs]);

    await t.up({ networkConfig: { enableExternalIPs: false } });
    expect(await t.nodes()).toMatchObject([{ ...theirs, networkConfig: { enableExternalIps: false } }]);
    await t.up({ tags: [] });
    expect(await t.nodes()).toMatchObject([{ description: "theirs", tags: [] }]);
  });

  test("takes a node as it shows itself: an odd id, a wide range and a subnetwork alone", async () => {
    const t = vm({ adopt: true });
    const networkConfig = { network: "vpc", subnetwork: "sub" };
    const node = { ...BY_HAND.TPUVirtualMachine[1], networkConfig };
    const { id, cidrBlock } = await t.createByHand("v2", node, "6tpu_v3");
    await t.up({ resourceID: "6tpu_v3", cidrBlock, networkConfig: { subnetworkRef: { external: "sub" } } });
    expect(await t.nodes()).toMatchObject([{ id, labels: { "compute-fleet-id": expect.any(String) } }]);
  });

  test("never reimages", async () => {
    const t = node({ adopt: true, cluster: folder(), mode: "direct", ...WIPE });
    await t.createByHand(...BY_HAND.TPUNode);
    expect(await t.failure({ tensorflowVersion: "2.14.0" })).toMatch(
      /Adopting it would wipe the TPU .* a reimage from "2.13.0" to "2.14.0"/,
    );
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("with no cluster goes on after a kill, and a twin cannot repeat it", async () => {
    const t = vm({ adopt: true, cluster: folder(), mode: "direct" });
    await t.createByHand(...BY_HAND.TPUVirtualMachine);
    await t.up();
    const twin = t.driver.twin().resource("TPUVirtualMachine", t.name);
    expect((await twin.tryUp(t.args())).errors).toEqual(containing("is that of another resource"));
    t.driver.state.clear();
    await t.up();
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });
});

describe("secrets", () => {
  const LINE = "export TOKEN=marker-4f1c9b";
  const spec = { metadata: { "startup-script": `#!/bin/sh\n${LINE}\n`, plain: "shown" } };
  const script = ["spec", "metadata", "startup-script"];
  const readable = async (t: Fixture) => JSON.stringify([await t.object(), t.outputs().status, t.outputs().record]);

  test.each([
    ["a script and the project", [script, ["spec", "projectRef", "external"]]],
    ["the whole spec", [["spec"]]],
  ])("%s: only Google gets them, and a killed run is still picked up", async (_, secretPaths) => {
    const t = vm({ hints: { secretPaths } });
    await t.up(spec);
    expect(await t.nodes()).toMatchObject([spec]);
    expect(await readable(t)).not.toMatch(new RegExp(`marker|${t.project}`));
    expect((await t.refresh()).step).toBe("same");
    expect((await t.up(spec)).step).toBe("same");

    t.driver.state.clear();
    await t.up(spec);
    await t.destroy();
    expect(await t.writes()).toEqual(["CreateNode", "DeleteNode"]);
  });

  test("that release 0.1 wrote into the object go with the next up", async () => {
    const t = vm();
    await t.up(spec);
    const { inputs, outputs } = t.driver.state.get(t.name)!;
    inputs.secretPaths = outputs.secretPaths = [script];
    const secret = { hints: { secretPaths: [script] } };
    expect(await t.up(spec, secret)).toMatchObject({ step: "update", messages: containing("Rotate that secret") });
    expect((await t.object()).spec.metadata).toEqual({ "startup-script": "[secret]", plain: "shown" });
    expect([(await t.up(spec, secret)).step, await t.writes()]).toEqual(["same", ["CreateNode"]]);
  });

  test("that Google quotes reach neither the object nor the state", async () => {
    const t = vm({ hints: { secretPaths: [script] } });
    await t.tpu.addFault({ project: t.project, kind: "drop", method: "CreateNode", code: 3, message: `Bad: ${LINE}` });
    expect(await t.failure(spec)).toContain("Bad: [secret]");
    expect(await readable(t)).not.toContain("marker");

    await t.up(spec);
    const symptoms = [{ createTime: { seconds: 1 }, symptomType: "OUT_OF_MEMORY", details: LINE, workerId: "0" }];
    await t.tpu.editNode(t.nodeName, { state: "TERMINATED", healthDescription: LINE, symptoms });
    succeeded(await t.refresh());
    expect(t.outputs().status.observedState.healthDescription).toBe("[secret]");
    expect(await readable(t)).not.toContain("marker");
  });

  test("are refused in a rendered file, and so is a placeholder that was copied", async () => {
    const rendered = vm({ cluster: folder(), mode: "direct", hints: { secretPaths: [script] } });
    expect((await rendered.preview(spec)).errors).toEqual(containing("is a secret"));
    expect((await vm().preview({ metadata: { a: "[secret]" } })).errors).toEqual(containing("stands for a secret"));
  });
});

test("what a controller would not honour is refused", async () => {
  expect((await vm({ cluster: folder(), queued: { spot: true } }).preview()).errors).toEqual(
    containing("queued cannot"),
  );
  expect((await node({ cluster: folder(), api: "v2" }).preview()).errors).toEqual(containing("speaks only v1"));
});
