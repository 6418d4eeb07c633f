import * as pulumi from "@pulumi/pulumi";
import { resourceTypes } from "../../../provider/resources";
import * as fleet from "../../../sdk";
import { mocks } from "../../../testing";

const valueOf = (input: unknown) => new Promise<any>((resolve) => pulumi.output(input).apply(resolve));
let errors: string[];
let warnings: string[];
let foreign: string[];

// One object serves every test, as in a user's setup file.
const shared = mocks({
  onError: (message) => errors.push(message),
  onWarning: (message) => warnings.push(message),
  newResource: ({ type, inputs }) => (foreign.push(type), { id: "theirs", state: { ...inputs, address: "192.0.2.7" } }),
  call: () => ({ answer: 42 }),
});
beforeEach(async () => {
  [errors, warnings, foreign] = [[], [], []];
  await pulumi.runtime.setMocks(shared);
});

const cri = { type: "containerd", version: "1.7.24" } as const;
const pool = (more: any = {}) => ({
  ...more,
  spec: { version: "1.34.3", cri, pool: [{ ip: "192.0.2.11", credentialRef: { name: "ssh" } }], ...more.spec },
});
const projectRef = { external: "my-project" };
const slice = {
  projectRef,
  location: "us-west4-a",
  acceleratorType: "v5litepod-16",
  runtimeVersion: "v2-alpha-tpuv5-lite",
};
const rack = () =>
  new fleet.MachineInventoryPool("rack", {
    spec: { clusterName: "prod", machineInventories: [{ name: "a" }, { name: "b" }] },
  });
const machine = (name: string) =>
  new fleet.BaremetalMachine(name, { version: "v1.34.3", spec: { machineInventoryPoolRef: { name: "rack" } } });
const settled = (...resources: pulumi.Resource[]) => valueOf(resources.map(({ urn }) => urn));

test.each<[string, () => pulumi.Resource[], RegExp]>([
  [
    "a limit below its quota",
    () => [new fleet.Queue("q", { spec: { resources: { gpu: { quota: 8, limit: 4 } } } })],
    /^Queue "q": spec.resources.gpu.limit is 4/,
  ],
  [
    "a version that is none",
    () => [new fleet.MachinePool("p", pool({ spec: { version: "banana" } }))],
    /^MachinePool "p": spec.version is "banana"/,
  ],
  [
    "a key that cannot be read",
    () => [new fleet.MachinePool("p", pool({ credentials: { ssh: { privateKey: "hunter2" } } }))],
    /^(?!.*hunter2).*credentials.ssh.privateKey/,
  ],
  [
    "a misspelt field",
    () => [new fleet.NamespaceSecurity("n", { spec: { enforc: "deny" } as any })],
    /enforc.*enforce/,
  ],
  [
    "two resources of one name",
    () => [new fleet.Queue("a"), new fleet.Queue("b", { metadata: { name: "a" } })],
    /of this program has too/,
  ],
  [
    "a cycle",
    () => [new fleet.Queue("a", { spec: { parentQueue: "b" } }), new fleet.Queue("b", { spec: { parentQueue: "a" } })],
    /cycle/,
  ],
  [
    "pins that overlap",
    () => ["a", "b"].map((name) => new fleet.NamespaceSecurity(name, { spec: { uidRange: "1000680000/10000" } })),
    /1000680000/,
  ],
  [
    "a secret in an object",
    () => [new fleet.Queue("q", { spec: { priority: pulumi.secret(7) } })],
    /spec.priority is a secret/,
  ],
  [
    "more machines than hosts",
    () => [rack(), machine("x"), machine("y"), machine("z")],
    /^BaremetalMachine "z": .*no free host/,
  ],
  [
    "a team's bad queue name",
    () => [new fleet.Team("t", { namespace: { queues: { allowed: ["Not a name"] } } }).namespace],
    /^NamespaceSecurity "t": spec.queues.allowed/,
  ],
])("%s is refused", async (_, declare, message) => {
  await settled(...declare());
  expect(errors).toContainEqual(expect.stringMatching(message));
});

test("without onError a refusal fails the resource", async () => {
  const hints = { urn: "urn:pulumi:s::p::pulumi-nodejs:dynamic/compute-fleet:Queue::q" };
  const inputs = { hints, metadata: { name: "q" }, spec: { priority: "high" } };
  const args = { type: "pulumi-nodejs:dynamic/compute-fleet:Queue", name: "q", custom: true, inputs };
  await expect(mocks().newResource(args)).rejects.toThrow('Queue "q": spec.priority is "high"');
});

test("values get their defaults and units, and warnings are passed on", async () => {
  const queue = new fleet.Queue("q", { spec: { resources: { gpu: { quota: 1 }, cpu: { quota: "8 cores" } } } });
  const child = new fleet.Queue("child", {
    spec: { parentQueue: "q", resources: { gpu: { quota: 2 }, cpu: { quota: "1 core" } } },
  });
  expect(await valueOf(queue.spec)).toMatchObject({
    resources: { cpu: { quota: 8000, limit: -1, overQuotaWeight: 1 } },
  });
  expect(await valueOf([child.id, child.mode, child.podLabels])).toEqual([
    "child",
    "direct",
    { "kai.scheduler/queue": "child" },
  ]);
  expect([errors, warnings]).toEqual([[], [expect.stringContaining("exceeds the parent's quota")]]);
});

test("namespaces get the lowest blocks that no pin has, in each cluster", async () => {
  const tenants = [
    new fleet.NamespaceSecurity("a"),
    new fleet.NamespaceSecurity("b"),
    new fleet.NamespaceSecurity("pinned", { spec: { uidRange: "1000010000/10000" } }),
    new fleet.NamespaceSecurity("a-elsewhere", { cluster: { context: "other" }, metadata: { name: "a" } }),
  ];
  expect(await valueOf(tenants.map(({ uidRange }) => uidRange))).toEqual(
    [0, 2, 1, 0].map((index) => `${1e9 + index * 1e4}/10000`),
  );
  expect(await valueOf(tenants[0]!.podSecurityContext)).toMatchObject({
    runAsUser: 1e9,
    seLinuxOptions: { level: "s0:c1,c0" },
  });
});

test("a team has its queue, its IDs and the fields of its namespace", async () => {
  const team = new fleet.Team("vision", {
    members: { groups: ["vision"] },
    queue: { resources: { gpu: { quota: 8 } } },
    namespace: { sharedGroups: [5555], injectDefaults: false },
  });
  expect(await valueOf(team.namespace.spec)).toMatchObject({
    members: { groups: ["vision"], role: "edit" },
    queues: { default: "vision" },
    isolateNetwork: true,
    sharedGroups: [5555],
    injectDefaults: false,
  });
  expect(await valueOf([team.namespace.uidRange, team.queue!.resources.gpu.quota])).toEqual(["1000000000/10000", 8]);
  expect([errors, foreign]).toEqual([[], []]);
});

test("a pool has Nodes, and one that creates a cluster has a secret kubeconfig for the pools in it", async () => {
  const credentials = { ssh: { password: "secret" } };
  const masters = new fleet.MachinePool(
    "masters",
    pool({
      credentials,
      controlPlane: { endpoint: "api.example.com:6443" },
      spec: { role: "master", clusterName: "ml" },
    }),
  );
  const hosts = [{ ip: "192.0.2.12", credentialRef: { name: "ssh" } }];
  const workers = new fleet.MachinePool(
    "gpu",
    pool({ cluster: { kubeconfig: masters.kubeconfig }, spec: { pool: hosts } }),
  );
  expect(await valueOf([workers.nodes, workers.nodeSelector])).toEqual([
    ["host-192-0-2-12"],
    { "compute-fleet/pool": "gpu", "compute-fleet/pool-namespace": "default" },
  ]);
  expect([await pulumi.isSecret(masters.kubeconfig), await pulumi.isSecret(workers.nodes)]).toEqual([true, false]);
  expect([errors, await valueOf(masters.kubeconfig)]).toEqual([[], expect.stringContaining("https://ml.invalid")]);
});

test("machines take their pool's hosts in turn, and a slice has an endpoint for each worker", async () => {
  rack();
  expect(await valueOf([machine("x").spec.providerID, machine("y").spec.providerID])).toEqual([
    "baremetal:///a",
    "baremetal:///b",
  ]);
  const tpu = new fleet.TPUVirtualMachine("slice", {
    spec: { ...slice, metadata: { script: pulumi.secret("token") } },
  });
  const { chips, zone, endpoints } = await valueOf({ chips: tpu.chips, zone: tpu.zone, endpoints: tpu.endpoints });
  expect([chips, zone, new Set(endpoints.map(({ ipAddress }) => ipAddress)).size]).toEqual([16, "us-west4-a", 4]);
  expect([errors, await pulumi.isSecret(tpu.spec)]).toEqual([[], true]);
});

test("a Multislice group's outputs cover every slice", async () => {
  const { chips, workers, nodes } = new fleet.TPUVirtualMachine("group", { spec: slice, slices: pulumi.output(2) });
  const outputs = await valueOf({ chips, workers, nodes });
  expect(outputs).toMatchObject({ chips: 32, workers: 8 });
  expect(outputs.nodes.map(({ name, endpoints, env }) => [name.split("/").at(-1), endpoints.length, env])).toEqual(
    ["0", "1"].map((id) => [
      `group-${id}`,
      4,
      {
        MEGASCALE_COORDINATOR_ADDRESS: "198.18.0.1:8081",
        MEGASCALE_PORT: "8081",
        MEGASCALE_NUM_SLICES: "2",
        MEGASCALE_SLICE_ID: id,
      },
    ]),
  );
});

test("every class has a status that its own schema takes, unless it is only rendered", async () => {
  const node = { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" };
  const resources = {
    MachinePool: new fleet.MachinePool("p", pool()),
    MachineInventoryPool: rack(),
    BaremetalMachine: machine("x"),
    TPUNode: new fleet.TPUNode("n", { spec: node }),
    TPUVirtualMachine: new fleet.TPUVirtualMachine("v", { spec: slice }),
    Queue: new fleet.Queue("q"),
    NamespaceSecurity: new fleet.NamespaceSecurity("n"),
  };
  for (const { className, statusSchema } of resourceTypes) {
    const status = await valueOf(resources[className].status);
    expect([className, statusSchema.safeParse(status).error]).toEqual([className, undefined]);
  }
  const rendered = new fleet.Queue("r", { cluster: { renderYamlToDirectory: "out" } });
  expect([errors, await valueOf(rendered.status), await valueOf(rendered.mode)]).toEqual([[], undefined, "controller"]);
});

test("other packages' resources and functions go to the user's own mocks, whose outputs this package's can use", async () => {
  const server: any = new pulumi.CustomResource("cloud:index:Server", "one", { address: undefined });
  const hosts = [{ ip: server.address, credentialRef: { name: "ssh" } }];
  expect(await valueOf(new fleet.MachinePool("p", pool({ spec: { pool: hosts } })).nodes)).toEqual(["host-192-0-2-7"]);
  expect([foreign, await pulumi.runtime.invoke("cloud:index:ask", {})]).toEqual([
    ["cloud:index:Server"],
    { answer: 42 },
  ]);
});

test("each call of setMocks begins a program that knows nothing of the one before", async () => {
  await settled(new fleet.Queue("a", { spec: { parentQueue: "b" } }), new fleet.NamespaceSecurity("first"));
  await pulumi.runtime.setMocks(shared);
  await settled(new fleet.Queue("b", { spec: { parentQueue: "a" } }));
  expect([errors, await valueOf(new fleet.NamespaceSecurity("second").uidRange)]).toEqual([[], "1000000000/10000"]);
});
