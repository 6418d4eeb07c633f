import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { eventually, useSandbox } from "../../support/world";
import { ABANDON, BRIEF, BY_HAND, type ClassName, containing, tpuFixture, WIPE, ZONE } from "./fixture";
import { googleClients } from "./google";

const world = useSandbox();
const node = (always?: object) => tpuFixture(world, "TPUNode", always);
const vm = (always?: object) => tpuFixture(world, "TPUVirtualMachine", always);

describe.each(["TPUNode", "TPUVirtualMachine"] as ClassName[])("a %s", (className) => {
  const fixture = (always?: object) => tpuFixture(world, className, { ...WIPE, ...always });
  const [api, byHand] = BY_HAND[className];
  const inPlace = className === "TPUNode" ? { tensorflowVersion: "2.14.0" } : { description: "new" };

  test("that is preempted, terminated or deleted shows on refresh and is made again", async () => {
    const t = fixture();
    await t.up();
    for (const state of ["PREEMPTED", "TERMINATED", undefined]) {
      await (state ? t.tpu.editNode(t.nodeName, { state }) : t.tpu.removeNode(t.nodeName));
      const { step, outputs } = await t.refresh();
      expect([step, outputs.status.conditions[0].status]).toEqual(["update", "False"]);
      expect((await t.up()).messages).toEqual(containing(state ?? "does not exist"));
      expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
    }
    expect((await t.refresh()).step).toBe("same");
  });

  test("that is stopped, hidden or under repair is reported and kept", async () => {
    const t = fixture();
    await t.up();
    for (const state of ["STOPPED", "HIDDEN", "REPAIRING"]) {
      await t.tpu.editNode(t.nodeName, { state, healthDescription: "why" });
      expect(await t.refresh()).toMatchObject({ step: "same", warnings: containing(`${state} \\(why\\). It is kept`) });
    }
    await t.up({}, { metadata: { annotations: { a: "b" } } });
    expect((await t.object()).status.conditions).toMatchObject([{ status: "False", reason: "Repairing" }]);
    expect(await t.failure(inPlace)).toContain("cannot be changed now: the node is REPAIRING");
    expect(await t.writes()).toEqual(["CreateNode"]);

    await t.tpu.editNode(t.nodeName, { state: "READY" });
    await t.up(inPlace);
    expect(await t.nodes()).toMatchObject([inPlace]);
  });

  test("survives dropped calls, lost replies and failed polls", async () => {
    const t = fixture();
    const { project } = t;
    await t.tpu.addFault({ project, kind: "drop", method: "GetNode", times: 2 });
    await t.tpu.addFault({ project, kind: "drop", method: "CreateNode" });
    await t.tpu.addFault({ project, kind: "lose-reply", method: "CreateNode" });
    await t.up();
    expect(await t.nodes()).toMatchObject([{ state: "READY" }]);

    await t.tpu.addFault({ project, kind: "drop", method: "GetOperation", times: 3 });
    await t.up(inPlace);
    await t.tpu.addFault({ project, kind: "lose-reply", method: "DeleteNode" });
    await t.destroy();
    expect(await t.everything()).toEqual([]);
    expect((await t.writes()).filter((method) => /Create|Delete/.test(method))).toEqual([
      "CreateNode",
      "CreateNode",
      "DeleteNode",
    ]);
  });

  test("whose create timed out is picked up, also after a refresh and a stack rename", async () => {
    const t = fixture();
    await t.tpu.holdOperations(t.project);
    expect(await t.failure({}, BRIEF)).toMatch(/Timed out after 2s .* Last seen: the node is CREATING/);
    expect((await t.object()).status.conditions).toMatchObject([{ status: "False", reason: "UpdateFailed" }]);
    await t.refresh();
    await t.tpu.releaseOperations(t.project);
    t.driver.stackName += "-renamed";
    await t.up();
    expect(await t.writes()).toEqual(["CreateNode"]);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("whose delete was cut short shows on refresh, and is made again once it has gone", async () => {
    const t = fixture();
    await t.up({}, { customTimeouts: { delete: "1s" } });
    await t.tpu.holdOperations(t.project);
    expect((await t.tryDestroy()).errors).toEqual(containing("the node is DELETING"));
    expect((await t.refresh()).step).toBe("update");
    await Promise.all([t.up(), t.tpu.releaseOperations(t.project)]);
    expect(await t.writes()).toEqual(["CreateNode", "DeleteNode", "CreateNode"]);
  });

  test("is still tracked when someone deletes its object", async () => {
    const t = fixture();
    await t.up();
    await world.kubectl(["delete", className, t.name]);
    expect((await t.refresh()).step).toBe("update");
    expect((await t.preview({ acceleratorType: "v4-8" })).errors).toEqual([]);
    await t.up();
    expect(await t.object()).toBeDefined();
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("does not take a node of its name unasked, and never replaces one to adopt it", async () => {
    const t = fixture();
    const theirs = await t.createByHand(api, byHand);
    expect((await t.preview()).errors).toEqual(
      containing("already exists and this resource did not make it. Set adopt"),
    );
    expect(await t.failure({ acceleratorType: "v4-8" }, { adopt: true })).toMatch(
      /never replaces .* type is "v.*" and not "v4-8"/,
    );
    await t.tpu.editNode(t.nodeName, { state: "PREEMPTED" });
    expect(await t.failure({}, { adopt: true })).toMatch(/never replaces .* PREEMPTED/);
    await t.tpu.editNode(t.nodeName, { state: "READY" });

    await t.up({}, { adopt: true });
    expect((await t.refresh()).step).toBe("same");
    await t.up(inPlace);
    expect(await t.nodes()).toMatchObject([{ createTime: theirs.createTime, ...inPlace }]);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("is not deleted for a replacement whose name a stranger has", async () => {
    const t = fixture();
    await t.up();
    await t.createByHand(api, byHand, "taken");
    expect(await t.failure({ resourceID: "taken" })).toContain("nodes/taken already exists");
    expect(await t.writes()).toEqual(["CreateNode", "CreateNode"]);
  });

  test("passes its CIDR to a replacement, unless it is abandoned and keeps it", async () => {
    const t = fixture();
    const cidrBlock = "10.2.0.0/29";
    await t.up({ cidrBlock });
    expect((await t.preview({ cidrBlock, resourceID: "next" })).errors).toEqual([]);
    await t.up({ cidrBlock }, { metadata: ABANDON });
    const { errors } = await t.preview({ cidrBlock, resourceID: "next" }, { metadata: ABANDON });
    expect(errors).toEqual(containing(`which ${t.nodeName} holds`));
    const renamed = { metadata: { ...ABANDON, name: `${t.name}-renamed` }, adopt: true };
    expect((await t.preview({ cidrBlock, resourceID: t.name }, renamed)).errors).toEqual([]);
  });

  test("refuses a stranger's node in the deployment when the preview could not ask", async () => {
    const t = fixture();
    await t.createByHand(api, byHand);
    await t.tpu.addFault({ project: t.project, kind: "drop", method: "GetNode", code: 7, message: "No" });
    const { errors, warnings, outputs } = await t.tryUp(t.args());
    expect([errors, warnings]).toEqual([
      containing("Set adopt: true"),
      containing("Not checked: Google Cloud could not be asked"),
    ]);
    expect([outputs, await t.object()]).toEqual([undefined, undefined]);
  });

  test("leaves alone a stranger's node that has taken its name", async () => {
    const t = fixture();
    await t.up();
    await t.tpu.removeNode(t.nodeName);
    await t.createByHand(api, byHand);
    await t.destroy();
    expect(await t.nodes()).toHaveLength(1);
  });

  test("takes another resource's node only by that owner's URN", async () => {
    const t = fixture();
    await t.up();
    const rival = world.driver().resource(className, `${t.name}-rival`);
    const args = (adopt: unknown) => t.args({ resourceID: t.name }, { adopt });
    expect((await rival.preview(args(true))).errors).toEqual([expect.stringContaining(`set adopt: "${t.urn()}"`)]);
    await rival.up(args(t.urn()));
    await t.destroy();
    expect(await t.nodes()).toHaveLength(1);
    await rival.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("that is abandoned stays, and is no longer ours", async () => {
    const t = fixture({ metadata: ABANDON });
    await t.up();
    expect((await t.preview({ acceleratorType: "v4-8" })).errors).toEqual(
      containing("could not make another of its name"),
    );
    expect((await t.destroy()).warnings).toEqual(containing("is abandoned"));
    expect([await t.object(), await t.writes()]).toEqual([
      undefined,
      ["CreateNode", ...(api === "v2" ? ["UpdateNode"] : [])],
    ]);
    // API v1 cannot take the label off, so nothing shows that the node is free.
    expect((await t.preview()).errors).toEqual(containing(api === "v2" ? "Set adopt: true" : "last owner's URN"));
    await t.up({}, { adopt: api === "v2" || t.urn(), metadata: {} });
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("is made without a cluster, and found again with neither state nor file", async () => {
    const directory = mkdtempSync(join(world.sandbox.directory, "rendered-"));
    const t = fixture({ cluster: { renderYamlToDirectory: directory }, mode: "direct" });
    await t.up();
    expect(readFileSync(join(directory, readdirSync(directory)[0]), "utf8")).toContain(`kind: ${className}`);
    t.driver.state.clear();
    rmSync(directory, { recursive: true });
    expect((await t.up()).outputs.status.conditions).toMatchObject([{ status: "True" }]);

    t.driver.stackName += "-renamed";
    await t.up();
    await t.up(inPlace);
    expect(await t.nodes()).toMatchObject([inPlace]);
    await t.destroy();
    expect([await t.everything(), readdirSync(directory), await t.object()]).toEqual([[], [], undefined]);
  });
});

test("someone's waiting request is adopted without waiting, and its node is ours once it exists", async () => {
  const t = vm({ adopt: true, wait: false, queued: {} });
  await t.tpu.setZone(t.project, ZONE, "stockout");
  const google = googleClients(world.sandbox.env.TPU_EMULATOR_HOST!);
  const nodeSpec = [{ parent: t.parent, nodeId: t.name, node: BY_HAND.TPUVirtualMachine[1] }];
  const request = { parent: t.parent, queuedResourceId: t.name, queuedResource: { tpu: { nodeSpec } } };
  await google.v2.createQueuedResource(request);
  await google.close();
  await t.up();

  await t.tpu.setZone(t.project, ZONE, "available");
  await t.reaches("READY");
  await t.refresh();
  await t.up();
  await t.destroy();
  expect(await t.everything()).toEqual([]);
});

test("a request is deleted although someone's request of another id has made a node of its name", async () => {
  const t = vm({ wait: false, queued: {} });
  await t.tpu.setZone(t.project, ZONE, "stockout");
  await t.up();
  await t.tpu.setZone(t.project, ZONE, "available");
  await t.reaches("READY");
  const google = googleClients(world.sandbox.env.TPU_EMULATOR_HOST!);
  await (await google.v2.deleteNode({ name: t.nodeName }))[0].promise();
  const nodeSpec = [{ parent: t.parent, nodeId: t.name, node: BY_HAND.TPUVirtualMachine[1] }];
  await google.v2.createQueuedResource({
    parent: t.parent,
    queuedResourceId: "theirs",
    queuedResource: { tpu: { nodeSpec } },
  });
  await google.close();
  await t.reaches("READY");

  await t.destroy();
  expect((await t.everything()).map(({ name }) => name)).toEqual([t.nodeName, `${t.parent}/queuedResources/theirs`]);
});

describe("failures", () => {
  test.each([
    ["stockout", /us-central1-b is out of stock.*another zone.*no more capacity.*\[EID: 0x/],
    ["quota", /too little TPU quota.*console.cloud.google.com.*\[EID: 0x/],
    ["read-only", /lacks a permission.*roles\/tpu.admin.*tpu.nodes.create.*\[EID: 0x/],
    ["api-disabled", /API is disabled.*gcloud services enable tpu.googleapis.com --project project-/],
  ] as const)("%s has a message of its own, and leaves nothing", async (condition, message) => {
    const t = node();
    if (condition === "stockout" || condition === "quota") await t.tpu.setZone(t.project, ZONE, condition);
    else await t.tpu.setProject(t.project, condition);
    expect(await t.failure()).toMatch(message);
    await t.destroy();
    expect([await t.everything(), await t.object()]).toEqual([[], undefined]);
  });

  // The pauses shrink with the time-out, so many refusals take little time.
  const SHORT = { customTimeouts: { create: "20s", delete: "20s" } };

  test.each([
    [8, "Maximum number of requests per minute exceeded"],
    [10, "unable to queue the operation"],
    [14, "The service is unavailable"],
  ])("code %i is sent again for as long as there is time", async (code, message) => {
    const t = vm(SHORT);
    await t.up();
    await t.tpu.addFault({ project: t.project, kind: "drop", method: "DeleteNode", code, message, times: 8 });
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("a rate limit is waited out, or named when the time is up", async () => {
    const t = vm();
    await t.tpu.limitRate(t.project, 60_000);
    expect(await t.failure({}, BRIEF)).toMatch(/Timed out .* limit of requests per minute/);
    await t.tpu.limitRate(t.project, 500);
    await t.up();
    expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
  });

  test("a lack of reserved capacity is a stockout where no reservation was asked for", async () => {
    const t = vm();
    await t.tpu.setZone(t.project, ZONE, "small-reservation");
    expect(await t.failure()).toMatch(/out of stock.*Insufficient reserved capacity/);
  });

  test("a READY node ends the wait for an operation that never finishes", async () => {
    const t = vm(SHORT);
    await t.tpu.leaveCreatesOpen(t.project);
    expect((await t.up()).outputs.status.conditions).toMatchObject([{ status: "True" }]);
  });

  test("a node that stays CREATING is deleted, although the first tries are refused", async () => {
    const t = vm({ wait: false, ...SHORT });
    await t.up();
    await t.reaches("READY");
    await t.tpu.editNode(t.nodeName, { state: "CREATING" });
    await t.tpu.addFault({ project: t.project, kind: "drop", method: "DeleteNode", code: 3, times: 2 });
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("a node that cannot be read is not taken for gone, but can be abandoned", async () => {
    const t = node();
    await t.up();
    await t.tpu.setProject(t.project, "forbidden");
    expect((await t.tryRefresh()).errors).toEqual(containing("lacks a permission"));
    expect((await t.tryDestroy()).errors).toEqual(containing("lacks a permission"));
    expect([t.outputs(), await t.object()]).not.toContain(undefined);

    await world.patch("tpunode", t.name, { metadata: ABANDON });
    expect((await t.destroy()).warnings).toEqual(containing("abandoned unseen"));
    expect(await t.nodes()).toHaveLength(1);
  });

  test("a node made in Google Cloud is not looked for in an emulator", async () => {
    const t = node();
    await t.up();
    t.outputs().record.memory.emulated = false;
    expect((await t.tryDestroy()).errors).toEqual(containing("was made in Google Cloud. Unset it"));
  });

  test("the emulator needs no credentials, so broken ones are not read", async () => {
    const t = node({ gcp: { credentials: "/nonexistent/key.json" } });
    expect((await t.up()).outputs.status.conditions).toMatchObject([{ status: "True" }]);
  });

  test("an earlier run's node is not passed off as something else", async () => {
    const t = node();
    await t.up();
    t.driver.state.clear();
    expect(await t.failure({}, { api: "v2" })).toContain('its API is "v1" and not "v2"');
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("a cluster that is gone for good does not leave the node running", async () => {
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const kubeconfig = join(world.sandbox.directory, "gone.kubeconfig");
    writeFileSync(kubeconfig, proxy.kubeconfig);
    const t = vm({ cluster: { kubeconfig, installCrds: true, deleteUnreachable: true } });
    process.env.KUBECONFIG = kubeconfig;
    try {
      await t.up();
      proxy.fault = () => 404;
      succeeded(await t.refresh());
      await t.destroy();
    } finally {
      process.env.KUBECONFIG = world.sandbox.env.KUBECONFIG;
      await proxy.stop();
    }
    expect(await t.everything()).toEqual([]);
  });

  test("without waiting, a node that was not made shows on up and on refresh, and no preview asks", async () => {
    const t = vm({ wait: false });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.tpu.holdOperations(t.project);
    expect(await t.up()).toMatchObject({
      outputs: { status: { conditions: [{ status: "False", reason: "Updating" }] } },
      warnings: containing("not known yet whether Google has room"),
    });
    expect(await t.up()).toMatchObject({ step: "same", warnings: [] });
    await t.tpu.releaseOperations(t.project);
    await eventually(async () => expect(await t.nodes()).toEqual([]));

    const calls = await t.tpu.calls(t.project);
    expect(await t.preview()).toMatchObject({ step: "same", warnings: [] });
    expect(await t.tpu.calls(t.project)).toEqual(calls);
    expect(await t.up()).toMatchObject({
      step: "same",
      warnings: containing("create failed.*out of stock.*up --refresh"),
    });
    await t.tpu.setProject(t.project, "forbidden");
    expect(await t.up()).toMatchObject({ step: "same", warnings: containing("could not be asked how it ended") });
    await t.tpu.setProject(t.project, "available");
    expect(await t.refresh()).toMatchObject({ step: "update", warnings: containing("create failed.*out of stock") });

    await t.tpu.setZone(t.project, ZONE, "available");
    expect((await t.up()).warnings).toEqual(containing("create failed.*out of stock"));
    await t.reaches("READY");
    await t.refresh();
    await t.up();
    expect((await t.object()).status.conditions).toMatchObject([{ status: "True" }]);
  });
});
