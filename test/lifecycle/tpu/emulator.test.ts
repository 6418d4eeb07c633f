import { notYet, Deadline, waitFor } from "../../../provider/common/wait";
import { startTpuEmulator, type TpuEmulator } from "../../../sandbox/tpu";
import { googleClients } from "./google";

let emulator: TpuEmulator;
let google: ReturnType<typeof googleClients>;
let project: string;
let parent: string;
let projects = 0;

beforeAll(async () => {
  emulator = await startTpuEmulator();
  google = googleClients(emulator.address);
});
afterAll(async () => {
  await google.close();
  await emulator.stop();
});
beforeEach(() => {
  project = `project-${++projects}`;
  parent = `projects/${project}/locations/us-central1-b`;
});

const NODE = { acceleratorType: "v3-8", tensorflowVersion: "2.13.0" };
const VM = { acceleratorType: "v5litepod-16", runtimeVersion: "v2-alpha-tpuv5-lite" };
const done = async (call: Promise<any[]>) => (await call)[0].promise();
const createNode = (nodeId: string, more = {}) => google.v1.createNode({ parent, nodeId, node: { ...NODE, ...more } });
const createVm = (nodeId: string, more = {}) => google.v2.createNode({ parent, nodeId, node: { ...VM, ...more } });
const queue = (more = {}) =>
  google.v2.createQueuedResource({
    parent,
    queuedResourceId: "q",
    queuedResource: { tpu: { nodeSpec: [{ parent, nodeId: "a", node: VM }] }, ...more },
  });
const queueReaches = (wanted: string) =>
  waitFor(
    wanted,
    async () => {
      const [{ state }] = await google.v2.getQueuedResource({ name: `${parent}/queuedResources/q` });
      return state?.state === wanted ? state : notYet(String(state?.state));
    },
    { deadline: new Deadline(60_000) },
  );

test("a v1 node goes through its states, with values filled in", async () => {
  const name = `${parent}/nodes/a`;
  await emulator.controls.holdOperations(project);
  const creating = createNode("a");
  await creating;
  expect((await google.v1.getNode({ name }))[0]).toMatchObject({ state: "CREATING", networkEndpoints: [] });
  await expect(createNode("a")).rejects.toMatchObject({ code: 6 });
  await emulator.controls.releaseOperations(project);
  await done(creating);

  await done(google.v1.reimageNode({ name, tensorflowVersion: "2.14.0" }));
  expect((await google.v1.getNode({ name }))[0]).toMatchObject({
    state: "READY",
    tensorflowVersion: "2.14.0",
    network: expect.stringMatching(/^projects\/\d+\/global\/networks\/default$/),
    cidrBlock: expect.stringMatching(/\/29$/),
    networkEndpoints: [{ port: 8470 }],
  });
  await done(google.v1.deleteNode({ name }));
  await expect(google.v1.getNode({ name })).rejects.toMatchObject({ code: 5 });
});

test("a v2 node is rewritten, and an update replaces masked fields whole", async () => {
  const name = `${parent}/nodes/a`;
  await done(createVm("a", { metadata: { a: "1" }, serviceAccount: { scope: ["mine"] } }));
  const update = (...paths: string[]) =>
    google.v2.updateNode({ node: { name, metadata: { b: "2" }, description: "unmasked" }, updateMask: { paths } });
  await done(update("metadata"));
  await expect(update("runtime_version")).rejects.toMatchObject({ code: 3 });

  const [node] = await google.v2.getNode({ name });
  expect(node.metadata).toEqual({ b: "2" });
  expect(node.networkEndpoints).toHaveLength(4);
  expect(node).toMatchObject({
    description: "",
    cidrBlock: "10.128.0.0/20",
    acceleratorConfig: { type: "V5LITE_POD", topology: "4x4" },
    networkConfig: { subnetwork: `projects/${project}/regions/us-central1/subnetworks/default` },
    serviceAccount: { scope: ["mine", "https://www.googleapis.com/auth/pubsub"] },
  });

  await emulator.controls.preempt(name);
  await expect(update("metadata")).rejects.toThrow(/^3 .*while in state PREEMPTED/);
});

test("lists come in pages", async () => {
  await Promise.all([..."abcde"].map((id) => createNode(id)));
  expect((await google.v1.listNodes({ parent }, { autoPaginate: false }))[0]).toHaveLength(3);
  expect((await google.v1.listNodes({ parent }))[0]).toHaveLength(5);
});

test("a stockout and a CIDR clash end the operation, and leave no node", async () => {
  await done(createNode("a", { cidrBlock: "10.2.0.0/29" }));
  const [clash] = await createNode("b", { cidrBlock: "10.2.0.0/29" });
  await expect(clash.promise()).rejects.toThrow(/'CIDR Range'.*conflicts with/);
  await emulator.controls.setZone(project, "us-central1-b", "stockout");
  const [stockout] = await createNode("c");
  await expect(stockout.promise()).rejects.toThrow(/no more capacity.*\[EID: 0x/);
  expect(await emulator.controls.nodes(project)).toHaveLength(1);
});

test("quota, permission and a disabled API fail the call, with details", async () => {
  await emulator.controls.setZone(project, "us-central1-b", "quota");
  await expect(createNode("a")).rejects.toMatchObject({ code: 8, statusDetails: [{ violations: [{}] }] });
  await emulator.controls.setProject(project, "read-only");
  await expect(createNode("a")).rejects.toThrow(/^7 .*'tpu.nodes.create'/);
  await emulator.controls.setProject(project, "api-disabled");
  await expect(createNode("a")).rejects.toMatchObject({ code: 7, reason: "SERVICE_DISABLED" });
});

test("a dropped call does nothing, and a lost reply does everything", async () => {
  await emulator.controls.addFault({ kind: "drop", method: "write", project });
  await emulator.controls.addFault({ kind: "lose-reply", method: "CreateNode", project });
  await expect(createNode("dropped")).rejects.toMatchObject({ code: 14 });
  await expect(createNode("lost")).rejects.toMatchObject({ code: 14 });
  expect(await emulator.controls.nodes(project)).toMatchObject([{ name: `${parent}/nodes/lost` }]);
  expect(await emulator.controls.calls(project)).toHaveLength(2);
});

test("a request waits for capacity, and outlives its node", async () => {
  const name = `${parent}/queuedResources/q`;
  await emulator.controls.setZone(project, "us-central1-b", "stockout");
  await queue({ spot: {} });
  await queueReaches("WAITING_FOR_RESOURCES");
  await emulator.controls.setZone(project, "us-central1-b", "available");
  await queueReaches("ACTIVE");
  await expect(google.v2.deleteQueuedResource({ name })).rejects.toMatchObject({ code: 9 });

  await emulator.controls.preempt(`${parent}/nodes/a`);
  expect(await queueReaches("SUSPENDED")).toMatchObject({ stateInitiator: "SERVICE" });
  await done(google.v2.deleteQueuedResource({ name }));
  expect(await emulator.controls.queuedResources(project)).toEqual([]);
});

test("a request expires", async () => {
  await emulator.controls.setZone(project, "us-central1-b", "stockout");
  await queue({ queueingPolicy: { validUntilDuration: { nanos: 1e8 } } });
  expect((await queueReaches("FAILED")).failedData?.error?.message).toMatch(/expired/);
});
