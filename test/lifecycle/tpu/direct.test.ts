import { projectNumber } from "../../../sandbox/tpu/cloud";
import { eventually, useSandbox } from "../../support/world";
import { ABANDON, BRIEF, BY_HAND, containing, tpuFixture, WIPE, ZONE } from "./fixture";

const world = useSandbox();
const node = (always?: object) => tpuFixture(world, "TPUNode", always);
const vm = (always?: object) => tpuFixture(world, "TPUVirtualMachine", always);

describe("TPUNode", () => {
  test("the whole spec reaches v1, and what the service rewrites is no drift", async () => {
    const t = node({ metadata: { labels: { team: "a", "example.com/cost": "B.1" } } });
    const spec = {
      projectRef: { external: `projects/${t.project}` },
      resourceID: "other-id",
      description: "d",
      network: "vpc",
      useServiceNetworking: true,
      schedulingConfig: { preemptible: true },
    };
    await t.up(spec);
    const [made] = await t.nodes();
    const { metadata, spec: emitted } = await t.object();
    expect(made).toMatchObject({
      name: `${t.parent}/nodes/other-id`,
      apiVersion: "V1",
      description: "d",
      network: expect.stringMatching(/^projects\/\d+\/global\/networks\/vpc$/),
      useServiceNetworking: true,
      schedulingConfig: { preemptible: true },
    });
    const id = metadata.annotations["compute-fleet/creation-id"];
    expect(made.labels).toEqual({ team: "a", "managed-by-cnrm": "true", "compute-fleet-id": id });
    expect(emitted.projectRef).toEqual({ external: t.project });
    expect((await t.refresh()).step).toBe("same");
    expect((await t.up({ ...spec, network: made.network })).step).toBe("same");
  });

  test("a label changes on the object alone, with a warning", async () => {
    const t = node();
    await t.up({}, { metadata: { labels: { team: "a" } } });
    const { step, warnings } = await t.up({}, { metadata: { labels: { team: "b" } } });
    expect([step, warnings]).toEqual(["update", [expect.stringContaining("v1 cannot relabel")]]);
    expect((await t.object()).metadata.labels.team).toBe("b");
    expect(await t.writes()).toEqual(["CreateNode"]);
    expect((await t.refresh()).step).toBe("same");
  });

  test("a reimage is announced, and is not repeated when its reply is lost", async () => {
    const t = node(WIPE);
    await t.up();
    expect((await t.preview({ tensorflowVersion: "2.14.0" })).messages).toEqual(containing("Wipes the TPU"));
    await t.tpu.addFault({ kind: "lose-reply", method: "ReimageNode", project: t.project });
    await t.up({ tensorflowVersion: "2.14.0" });
    expect(await t.writes()).toEqual(["CreateNode", "ReimageNode"]);
    expect((await t.object()).status).toMatchObject({ observedGeneration: 2, conditions: [{ status: "True" }] });
  });

  test("a reimage by someone else is drift, and is undone only with allowWipe", async () => {
    const t = node();
    await t.up();
    await t.tpu.editNode(t.nodeName, { tensorflowVersion: "2.9.0" });
    expect((await t.refresh()).step).toBe("update");
    expect(await t.failure()).toMatch(/a reimage from "2.9.0" to "2.13.0", which wipes .*READY.* allowWipe/);
    await t.up({}, WIPE);
    expect(await t.nodes()).toMatchObject([{ tensorflowVersion: "2.13.0" }]);
  });

  test("with no api it is a TPU VM of the same spec", async () => {
    const t = node({ api: undefined, ...WIPE });
    await t.tpu.setProject(t.project, "v2-only");
    const { warnings } = await t.up({ network: "vpc", cidrBlock: "10.2.0.0/29" });
    const [made] = await t.nodes();
    expect(warnings).toEqual([]);
    expect(made).toMatchObject({
      apiVersion: "V2",
      runtimeVersion: "tpu-vm-tf-2.13.0",
      cidrBlock: "10.2.0.0/29",
      networkConfig: { network: `projects/${t.project}/global/networks/vpc` },
    });
    expect(t.outputs().status).toMatchObject({
      serviceAccount: expect.stringContaining("-compute@"),
      networkEndpoints: [{ ipAddress: "10.2.0.2", port: 8470 }],
    });
    expect((await t.up({ network: "vpc", cidrBlock: "10.2.0.0/29", tensorflowVersion: "2.14.0" })).step).toBe(
      "replace",
    );
    expect(await t.nodes()).toMatchObject([{ runtimeVersion: "tpu-vm-tf-2.14.0" }]);
  });

  test("a node of release 0.1 stays on v1 with no api, until it is replaced", async () => {
    const t = node(WIPE);
    await t.up();
    delete t.outputs().record.memory.api;
    expect((await t.up({}, { api: undefined })).step).toBe("same");
    await t.up({}, { api: undefined, onDelete: "delete" });
    await t.up({ tensorflowVersion: "2.14.0" }, { api: undefined });
    expect((await t.refresh()).step).toBe("same");
    expect(await t.writes()).toEqual(["CreateNode", "ReimageNode"]);

    const { warnings } = await t.up({ tensorflowVersion: "2.16.1", acceleratorType: "v3-32" }, { api: undefined });
    expect(warnings).toEqual(containing("the new one is a TPU VM"));
    expect(await t.nodes()).toMatchObject([{ apiVersion: "V2", runtimeVersion: "tpu-vm-tf-2.16.1-pod-pjrt" }]);
  });

  test("a denial of v1 is final, and advises v2", async () => {
    const t = node();
    await t.tpu.setProject(t.project, "v2-only");
    expect(await t.failure()).toMatch(/Set api: "v2".*has been denied/);
    expect(await t.writes()).toEqual(["CreateNode"]);
    await t.up({}, { api: "v2" });
    expect(await t.nodes()).toMatchObject([{ apiVersion: "V2" }]);
  });

  test("the preview refuses a CIDR that the zone holds, on any page, but not the node's own", async () => {
    const t = node(WIPE);
    const others = [..."abcd"].map((id, index) =>
      t.createByHand("v1", { ...BY_HAND.TPUNode[1], cidrBlock: `10.2.0.${index * 8}/29` }, id),
    );
    await Promise.all(others);
    expect((await t.preview({ cidrBlock: "10.2.0.24/29" })).errors).toEqual(
      containing(`which ${t.parent}/nodes/d holds`),
    );

    await t.up({ cidrBlock: "10.2.0.32/29" });
    expect((await t.up({ cidrBlock: "10.2.0.32/29" }, { metadata: { name: `${t.name}-b` } })).step).toBe("replace");
    expect(await t.nodes()).toHaveLength(5);
  });

  test("the preview refuses a CIDR or a node that the program has twice", async () => {
    const t = node();
    const twice = async (spec: object) => {
      const args = t.args(spec);
      return (await t.driver.preview(["a", "b"].map((name) => ({ className: "TPUNode", name, args })))).errors;
    };
    expect(await twice({ cidrBlock: "10.2.0.0/29" })).toEqual(
      containing(/"b": spec.cidrBlock .* TPUNode "a" of this program/),
    );
    expect(await twice({ resourceID: "one" })).toEqual(
      containing(/"b": spec.resourceID .* TPUNode "a" of this program/),
    );
    expect(await t.writes()).toEqual([]);
  });
});

describe("TPUVirtualMachine", () => {
  test("the whole spec reaches v2, and what the service rewrites is no drift", async () => {
    const t = vm();
    const shared = {
      acceleratorConfig: { type: "V4", topology: "2x2x2" },
      description: "d",
      tags: ["ssh"],
      metadata: { "startup-script": "echo '$HOME'\n" },
      dataDisks: [{ sourceDisk: `projects/${t.project}/zones/${ZONE}/disks/d`, mode: "READ_ONLY" }],
      schedulingConfig: { spot: true },
      shieldedInstanceConfig: { enableSecureBoot: true },
    };
    const spec = {
      ...shared,
      acceleratorType: "v4-16",
      serviceAccount: { serviceAccountRef: { external: "a@example.com" }, scope: ["mine"] },
      networkConfigs: [
        { networkRef: { external: "a" }, subnetworkRef: { external: "b" }, enableExternalIPs: true },
        { networkRef: { external: "c" }, canIPForward: true, queueCount: 8 },
      ],
    };
    expect((await t.up(spec)).outputs.mode).toBe("direct");
    const [made] = await t.nodes();
    expect(made).toMatchObject({
      ...shared,
      serviceAccount: { email: "a@example.com", scope: ["mine", expect.stringContaining("pubsub")] },
      networkConfigs: [
        { subnetwork: expect.stringMatching(/subnetworks\/b$/), enableExternalIps: true },
        { network: expect.stringMatching(/networks\/c$/), canIpForward: true, queueCount: 8 },
      ],
    });
    expect((await t.object()).status).toMatchObject({
      externalRef: t.nodeName,
      observedState: {
        state: "READY",
        networkEndpoints: made.networkEndpoints.map((each) => ({
          accessConfig: { externalIP: each.accessConfig!.externalIp },
        })),
      },
    });
    expect((await t.refresh()).step).toBe("same");

    t.driver.state.clear();
    await t.up(spec);
    expect(await t.writes()).toEqual(["CreateNode"]);
  });

  test("an update in place keeps the metadata and labels that others added", async () => {
    const t = vm();
    await t.up({ metadata: { old: "1", kept: "1" }, tags: ["a"] }, { metadata: { labels: { old: "1" } } });
    const [before] = await t.nodes();
    await t.tpu.editNode(t.nodeName, {
      metadata: { ...before.metadata, "ssh-keys": "theirs" },
      labels: { ...before.labels, billing: "theirs" },
    });
    expect((await t.refresh()).step).toBe("same");

    const spec = { metadata: { kept: "2" }, tags: ["b"], description: "d", networkConfig: { enableExternalIPs: true } };
    await t.up(spec, { metadata: { labels: { team: "a" } } });
    const [after] = await t.nodes();
    expect(after).toMatchObject({
      id: before.id,
      tags: ["b"],
      description: "d",
      networkConfig: { enableExternalIps: true },
    });
    expect(after.metadata).toEqual({ kept: "2", "ssh-keys": "theirs" });
    expect(after.labels).toEqual({
      team: "a",
      billing: "theirs",
      "compute-fleet-id": before.labels["compute-fleet-id"],
    });
    expect(await t.writes()).toEqual(["CreateNode", "UpdateNode"]);
  });

  test("a node stays ours when its labels are wiped, and the drift is repaired", async () => {
    const t = vm();
    await t.up({ tags: ["a"] });
    const [{ labels }] = await t.nodes();
    await t.tpu.editNode(t.nodeName, { labels: {}, tags: [] });
    expect(await t.refresh()).toMatchObject({ step: "update", warnings: containing("labels and tags") });
    await t.up({ tags: ["a"] });
    expect(await t.nodes()).toMatchObject([{ labels, tags: ["a"] }]);
  });

  test("disks and SSH keys change in place, and those that gcloud added stay", async () => {
    const t = vm();
    const disk = (name: string) => ({ sourceDisk: `projects/${t.project}/zones/${ZONE}/disks/${name}` });
    const shared = (...names: string[]) => names.map((name) => ({ ...disk(name), mode: "READ_ONLY" }));
    const keys = (...users: string[]) => ({ sshKeys: users.map((user) => ({ user, publicKey: "ssh-rsa AAAA\n" })) });
    await t.up({ dataDisks: [disk("a"), disk("b")] }, keys("a", "b"));
    const [before] = await t.nodes();
    await t.tpu.editNode(t.nodeName, {
      dataDisks: [...before.dataDisks!, ...shared("theirs")],
      metadata: { "ssh-keys": `${before.metadata!["ssh-keys"]}\ntheirs:ssh-rsa BBBB` },
    });
    expect((await t.refresh()).step).toBe("same");

    // As release 0.1 left it.
    delete t.outputs().record.memory.ownKeys.disks;
    const { messages } = await t.up({ dataDisks: [disk("c"), disk("b")] }, keys("c", "b"));
    expect(messages).toEqual(containing("Updates .*metadata and data_disks"));
    const lines = "theirs:ssh-rsa BBBB\nc:ssh-rsa AAAA\nb:ssh-rsa AAAA";
    expect(await t.nodes()).toMatchObject([{ dataDisks: shared("b", "theirs", "c"), metadata: { "ssh-keys": lines } }]);
    await t.up();
    expect(await t.nodes()).toMatchObject([
      { id: before.id, dataDisks: shared("theirs"), metadata: { "ssh-keys": "theirs:ssh-rsa BBBB" } },
    ]);
  });

  test("the project's number in place of its id keeps the node, and another number is refused", async () => {
    const t = vm(WIPE);
    await t.up();
    const projectRef = { external: projectNumber(t.project) };
    expect(await t.failure({ projectRef: { external: "42" } })).toContain(
      `does not show ${t.nodeName} in that project`,
    );
    await t.up({ projectRef });
    expect((await t.refresh()).step).toBe("same");
    expect(await t.writes()).toEqual(["CreateNode"]);

    await t.up({ projectRef, acceleratorType: "v5litepod-8" });
    await t.up({ acceleratorType: "v5litepod-8" });
    await t.destroy();
    expect(await t.writes()).toEqual(["CreateNode", "DeleteNode", "CreateNode", "DeleteNode"]);
  });

  test("a wide CIDR block is taken only from the node, and is not sent when that is made again", async () => {
    const t = vm();
    const cidrBlock = "10.128.0.0/20";
    expect(await t.failure({ cidrBlock })).toContain("takes exactly a /29");
    await t.up();
    expect(await t.failure({ cidrBlock: "10.2.0.0/28" }, WIPE)).toContain("takes exactly a /29");
    await t.tpu.preempt(t.nodeName);
    await t.up({ cidrBlock, tags: ["a"] });
    expect(await t.nodes()).toMatchObject([{ state: "READY", cidrBlock }]);
  });

  test("an unknown type warns and goes through", async () => {
    const t = vm();
    await t.tpu.setOffer(t.project, "v9x-8", "private");
    expect((await t.up({ acceleratorType: "v9x-8" })).warnings).toEqual(
      containing(/"v9x-8", which this package does not know/),
    );
    expect(await t.nodes()).toMatchObject([{ acceleratorType: "v9x-8", state: "READY" }]);
  });
});

describe("fallbackZones", () => {
  const fallbackZones = ["us-east1-c", "us-west4-a"];

  test.each([true, false])("are tried in order, and the node stays where it is (wait: %s)", async (wait) => {
    const t = vm({ fallbackZones, wait });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up();
    const name = `projects/${t.project}/locations/us-east1-c/nodes/${t.name}`;
    expect((await t.object()).status.externalRef).toBe(name);

    await t.tpu.setZone(t.project, ZONE, "available");
    expect((await t.refresh()).step).toBe("same");
    await t.up({}, { fallbackZones: [], metadata: { annotations: { a: "b" } } });
    expect(await t.nodes()).toMatchObject([{ name }]);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test.each([
    ["quota", 1],
    ["small-reservation", 1],
    ["no-such-tier", 1],
    ["preempting", 1],
    ["internal-error", 2],
  ] as const)("are tried after %s, and nothing is left behind", async (condition, tries) => {
    const t = vm({ fallbackZones });
    await t.tpu.setZone(t.project, ZONE, condition);
    expect((await t.up()).warnings).toEqual(containing("so us-east1-c is tried next"));
    expect(await t.everything()).toMatchObject([{ name: expect.stringContaining("us-east1-c"), state: "READY" }]);
    expect((await t.writes()).filter((method) => method === "CreateNode")).toHaveLength(tries + 1);
  });

  test.each([
    ["regional-quota", {}],
    ["no-addresses", { queued: {} }],
  ] as const)("of the same region are skipped after %s", async (condition, rest) => {
    const t = vm({ fallbackZones: ["us-central1-a", "us-west4-a"], ...rest });
    await t.tpu.setZone(t.project, ZONE, condition);
    await t.up({ networkConfig: { enableExternalIPs: true } });
    expect((await t.everything()).filter(({ name }) => !name.includes("us-west4-a"))).toEqual([]);
    expect(await t.nodes()).toHaveLength(1);
  });

  test("that the project may not use are skipped, unless the node is there", async () => {
    const t = vm({ fallbackZones });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.tpu.setZone(t.project, "us-east1-c", "forbidden");
    expect((await t.up()).warnings).toEqual(containing('fallbackZones has "us-east1-c", which is skipped'));
    await t.tpu.setZone(t.project, ZONE, "available");
    await t.tpu.setZone(t.project, "us-west4-a", "forbidden");
    expect(await t.failure({ tags: ["a"] })).toContain("cannot use TPUs in us-west4-a");
    expect(await t.nodes()).toMatchObject([{ name: expect.stringContaining("us-west4-a") }]);
  });

  test("are all named when none has room", async () => {
    const t = vm({ fallbackZones });
    for (const zone of [ZONE, ...fallbackZones]) await t.tpu.setZone(t.project, zone, "stockout");
    expect(await t.failure()).toContain(`None of ${ZONE}, us-east1-c and us-west4-a has room`);
    expect(await t.everything()).toEqual([]);
  });

  test("a node in a fallback zone is found by a run that knows nothing of it", async () => {
    const t = vm();
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up({}, { fallbackZones });
    await t.tpu.setZone(t.project, ZONE, "available");
    t.driver.state.clear();
    await t.up();
    expect(await t.nodes()).toMatchObject([{ name: expect.stringContaining("us-east1-c") }]);
  });
});

describe("queued", () => {
  const requestReaches = (t: ReturnType<typeof vm>, state: string) =>
    eventually(async () => expect(await t.requests()).toMatchObject([{ state: { state } }]));

  test("reports the request's state, expires with the time-out, and is deleted with its node", async () => {
    const t = vm({ queued: { spot: true }, customTimeouts: { create: "20m" } });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    const up = t.up();
    await requestReaches(t, "WAITING_FOR_RESOURCES");
    const polls = async () =>
      (await t.tpu.calls(t.project)).filter(({ method }) => method === "GetQueuedResource").length;
    const seen = await polls();
    await eventually(async () => expect(await polls()).toBeGreaterThan(seen));
    await t.tpu.setZone(t.project, ZONE, "available");
    expect((await up).messages).toEqual(containing("the queued resource is WAITING_FOR_RESOURCES"));

    const [request] = await t.requests();
    expect(request).toMatchObject({ spot: {}, state: { state: "ACTIVE" } });
    expect(Math.abs(Number(request.queueingPolicy?.validUntilDuration?.seconds) - 1170)).toBeLessThanOrEqual(30);
    expect(t.outputs().status.observedState.queuedResource).toBe(request.name);
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("takes its tier from schedulingConfig, with any reservation of the zone that is tried", async () => {
    const spot = vm({ queued: {} });
    await spot.up({ schedulingConfig: { preemptible: true } });
    expect(await spot.nodes()).toMatchObject([{ schedulingConfig: { spot: true } }]);

    const t = vm({ queued: {}, fallbackZones: ["us-west4-a"] });
    await t.tpu.setZone(t.project, ZONE, "small-reservation");
    await t.up({ schedulingConfig: { reserved: true } });
    const reservationName = `projects/${t.project}/locations/us-west4-a/reservations/-`;
    expect(await t.everything()).toMatchObject([{ schedulingConfig: { reserved: true } }, { reservationName }]);
  });

  test("a time-out withdraws the request", async () => {
    const t = vm({ queued: {}, ...BRIEF });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    expect(await t.failure()).toMatch(/request was withdrawn|request expired/);
    expect(await t.everything()).toEqual([]);
  });

  test("with validUntil it outlasts a time-out, and the next up waits for the same request", async () => {
    const t = vm({ queued: { validUntil: "2099-01-01T00:00:00Z" } });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    expect(await t.failure({}, BRIEF)).toContain("Timed out");
    expect(await t.requests()).toMatchObject([{ queueingPolicy: { validUntilTime: { seconds: "4070908800" } } }]);
    await t.tpu.setZone(t.project, ZONE, "available");
    await t.up();
    expect(await t.writes()).toEqual(["CreateQueuedResource"]);
    expect(await t.nodes()).toMatchObject([{ state: "READY" }]);
  });

  test("a request that fails is explained and deleted", async () => {
    const t = vm();
    await t.tpu.setZone(t.project, ZONE, "small-reservation");
    const reservationName = `${t.parent}/reservations/r`;
    expect(await t.failure({}, { queued: { reservationName } })).toMatch(/reservation .* too little room.*EID/);
    expect(await t.everything()).toEqual([]);
  });

  test("a time that has passed is refused in the preview", async () => {
    const { errors } = await vm().preview({}, { queued: { validUntil: "2001-01-01T00:00:00Z" } });
    expect(errors).toEqual(containing("which has passed"));
  });

  test("a SUSPENDED request shows on refresh, and is deleted and made again", async () => {
    const t = vm({ queued: { spot: true } });
    await t.up();
    await t.tpu.preempt(t.nodeName);
    expect(await t.refresh()).toMatchObject({ step: "update", warnings: containing("SUSPENDED") });
    await t.up();
    expect(await t.everything()).toMatchObject([{ state: "READY" }, { state: { state: "ACTIVE" } }]);
  });

  test("without waiting it has no expiry, cannot be edited, and is destroyed while it waits", async () => {
    const t = vm({ queued: {}, wait: false });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up();
    await requestReaches(t, "WAITING_FOR_RESOURCES");
    expect(await t.requests()).toMatchObject([{ queueingPolicy: null }]);
    const { step, outputs } = await t.refresh();
    expect([step, outputs.status.conditions[0].message]).toEqual([
      "same",
      "The queued resource is WAITING_FOR_RESOURCES",
    ]);
    expect(await t.failure({ tags: ["a"] })).toContain("The tags cannot change while the queued resource is WAITING");
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });

  test("a killed run's request is picked up, unless it asks for something else", async () => {
    const t = vm({ queued: { spot: true }, wait: false });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up();
    t.driver.state.clear();
    expect(await t.failure({}, { queued: {} })).toContain('its scheduling is "spot" and not "on demand"');
    await t.tpu.setZone(t.project, ZONE, "available");
    await t.up({}, { wait: true });
    expect(await t.writes()).toEqual(["CreateQueuedResource"]);
  });

  test("even an abandoned TPU leaves no request that has expired", async () => {
    const t = vm({ queued: { validUntil: "1s" }, wait: false, metadata: ABANDON });
    await t.tpu.setZone(t.project, ZONE, "stockout");
    await t.up();
    await requestReaches(t, "FAILED");
    await t.destroy();
    expect(await t.everything()).toEqual([]);
  });
});
