// What the constructors hand to the engine. Mocks call no hook, so nothing here is about what a resource does.
import * as pulumi from "@pulumi/pulumi";
import * as fleet from "../../../sdk";

jest.mock("@pulumi/pulumi/runtime/closure/serializeClosure", () => ({
  serializeFunction: async () => ({ text: "stub" }),
}));

const registered: Record<string, any> = {};
/** What the provider would add to the outputs, by logical name. */
const outputs: Record<string, object> = {};
beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name, inputs }) => (
      (registered[name] = inputs),
      { id: name, state: { ...inputs, ...outputs[name] } }
    ),
    call: ({ inputs }) => inputs,
  }),
);

const resolved = <T>(output: pulumi.Output<T>) => new Promise<T>((resolve) => output.apply(resolve));
const isSecret = (value: any) => pulumi.runtime.isRpcSecret(value);

test("a kubeconfig's content is a secret, also as an object or an Output, and its path is not", async () => {
  const kubeconfigs = {
    path: "~/.kube/config",
    text: "apiVersion: v1\n",
    object: { apiVersion: "v1" },
    output: pulumi.output("{}"),
  };
  for (const [name, kubeconfig] of Object.entries<any>(kubeconfigs))
    await resolved(new fleet.Queue(name, { cluster: { kubeconfig } }).urn);
  expect(Object.keys(kubeconfigs).filter((name) => isSecret(registered[name].cluster))).toEqual([
    "text",
    "object",
    "output",
  ]);
});

test.each([
  [{ deleteBeforeReplace: false }, "Remove the option"],
  [{ replaceOnChanges: ["spec"] }, "pulumi up --replace"],
  [{ import: "research" }, "set adopt: true"],
])("the option %j is refused with the way out", (options, message) => {
  expect(() => new fleet.Queue("refused", {}, options)).toThrow(message);
});

test("a Kubernetes provider is refused as an option, and on a parent it rules out the ambient cluster", async () => {
  const provider = new (pulumi.ProviderResource as any)("kubernetes", "k8s", {});
  expect(() => new fleet.Queue("direct", {}, { provider })).toThrow("Pass the connection as cluster");
  expect(() => new fleet.QueueTree("tree", { queues: {} }, { provider })).toThrow("Pass the connection as cluster");

  const parent = new pulumi.ComponentResource("test:index:Group", "group", {}, { providers: [provider] });
  await resolved(new fleet.Queue("explicit", { cluster: { context: "prod" } }, { parent }).urn);
  expect(registered.explicit.hints.ambientRuledOut).toBeUndefined();
  await resolved(new fleet.Queue("ambient", {}, { parent }).urn);
  expect(registered.ambient.hints.ambientRuledOut).toContain("its parent has a Kubernetes provider");
});

test("an explicit provider of dynamic resources is accepted", async () => {
  const provider = new (pulumi.ProviderResource as any)("pulumi-nodejs", "dynamic", {});
  expect(await resolved(new fleet.Queue("provided", {}, { provider }).urn)).toContain("provided");
});

test("a pool past the limit is refused before anything is registered", () => {
  const spec: any = { pool: Array(50_000).fill({ ip: "192.0.2.1" }) };
  expect(() => new fleet.MachinePool("huge", { spec })).toThrow('MachinePool "huge": spec.pool has 50000 hosts');
});

test("the provider is told if a part of cluster other than the kubeconfig is a secret", async () => {
  const clusters = [{ context: pulumi.secret("a") }, { context: "a", kubeconfig: pulumi.secret("b") }];
  await Promise.all(clusters.map((cluster, n) => resolved(new fleet.Queue(`hushed-${n}`, { cluster }).urn)));
  expect([0, 1].map((n) => registered[`hushed-${n}`].hints.secretCluster)).toEqual([true, false]);
});

test("disable-default-providers rules out the ambient cluster", async () => {
  pulumi.runtime.setAllConfig({ "pulumi:disable-default-providers": '["kubernetes"]' });
  await resolved(new fleet.Queue("undefaulted").urn).finally(() => pulumi.runtime.setAllConfig({}));
  expect(registered.undefaulted.hints.ambientRuledOut).toContain("disable-default-providers");
});

test("mocks see no resource but those that the program declares", async () => {
  const before = Object.keys(registered);
  await resolved(new fleet.Queue("alone").urn);
  expect([Object.keys(registered), before]).toEqual([
    [...before, "alone"],
    expect.not.arrayContaining(["compute-fleet-stack"]),
  ]);
});

test("the options that bear on a replacement, and functions among the inputs, are made known to the provider", async () => {
  const source: any = new fleet.Queue("source").spec;
  const args = { spec: { resources: source.resources }, metadata: pulumi.output({ labels: { a: source.get } }) };
  await resolved(new fleet.Queue("copy", args, { retainOnDelete: true, replacementTrigger: 1 }).urn);
  expect(registered.copy).toMatchObject({
    retainOnDelete: true,
    hints: {
      replaceOption: "replacementTrigger",
      functionPaths: [
        ["spec", "resources"],
        ["metadata", "labels", "a"],
      ],
    },
  });
});

test("a queue that waits for the child that names it is reported as a cycle, and does not hang", async () => {
  const child = new fleet.Queue("team", { spec: { parentQueue: "department" } });
  await resolved(new fleet.Queue("department", { spec: { displayName: child.metadata.name } }).urn);
  expect(registered.team.hints.cycle).toEqual({ path: ["spec", "parentQueue"], names: ["team", "department", "team"] });
});

test("waiting for another package's resource, however indirectly, is passed on as a hint", async () => {
  const chart = new pulumi.ComponentResource("test:index:Chart", "chart");
  const queues = { top: { children: { below: { priority: pulumi.output(1) } } } };
  const trees = [new fleet.QueueTree("late", { queues }, { dependsOn: [chart] })];
  trees.push(new fleet.QueueTree("early", { queues: { alone: { priority: pulumi.output(1) } } }));
  const resources = [
    new fleet.Queue("follower", { spec: { parentQueue: "top" } }),
    ...trees.flatMap((tree) => Object.values(tree.queues)),
  ];
  await Promise.all(resources.map(({ urn }) => resolved(urn)));
  const names = ["late-top", "late-below", "follower", "early-alone"];
  expect(names.map((name) => registered[name].hints.dependent)).toEqual([true, true, true, false]);
});

test("a secret beside spec is made known to the provider too", async () => {
  await resolved(
    new fleet.BaremetalMachine("hidden", {
      image: pulumi.secret("private"),
      spec: { machineInventoryPoolRef: { name: "a" } },
    }).urn,
  );
  expect(registered.hidden.hints.secretPaths).toEqual([["image"]]);
});

test("a secret inside what apply returns is made known too, and its neighbours stay plain", async () => {
  const spec = pulumi.output("a").apply((name) => ({ displayName: pulumi.secret("private"), parentQueue: name }));
  await resolved(new fleet.Queue("applied", { spec }).urn);
  expect(pulumi.runtime.unwrapRpcSecret(registered.applied.hints).secretPaths).toEqual([["spec", "displayName"]]);
});

test("a status that is stored encrypted is a secret output, beside a pool's kubeconfig", async () => {
  const secrets = pulumi.secret({ kubeconfig: "admin", status: { machines: ["host-1"] } });
  outputs.sealed = { status: { encrypted: true }, secrets };
  outputs.open = { status: { machines: ["host-2"] }, secrets: pulumi.secret({ kubeconfig: "admin" }) };
  const args = {
    spec: { version: "1.34.3", cri: { type: "containerd", version: "1.6.20" } },
    setup: { preJoin: pulumi.secret("true") },
  };
  const [sealed, open] = ["sealed", "open"].map((name) => new fleet.MachinePool(name, args));
  const values = [sealed!.nodes, sealed!.kubeconfig, open!.nodes];
  expect(await resolved(pulumi.all(values))).toEqual([["host-1"], "admin", ["host-2"]]);
  expect(await Promise.all(values.map((value) => pulumi.isSecret<unknown>(value)))).toEqual([true, true, false]);
});

test("under users' mocks, where nothing has a status, no convenience throws", async () => {
  const cri = { type: "containerd", version: "1.6.20" };
  const resources: any[] = [
    new fleet.MachinePool("pool", { spec: { version: "1.34.3", cri } }),
    new fleet.BaremetalMachine("machine", { spec: { machineInventoryPoolRef: { name: "rack" } } }),
    new fleet.TPUNode("node", {
      spec: { zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
    }),
    new fleet.TPUVirtualMachine("vm", {
      spec: { location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "base" },
    }),
    new fleet.Queue("queue"),
    new fleet.NamespaceSecurity("tenant"),
  ];
  const outputs = resources.flatMap((resource) => Object.values(resource).filter(pulumi.Output.isInstance));
  await Promise.all(outputs.map((output: any) => output.promise()));
  expect(await resolved(resources[4].podLabels)).toEqual({ "kai.scheduler/queue": "queue" });
});

test("an error inside a constructor names the thrower and the declaration", () => {
  function brokenTransformation(): never {
    throw new Error("broken");
  }
  const declareQueue = () => new fleet.Queue("unsound", {}, { transformations: [brokenTransformation] });
  expect(declareQueue).toThrow(
    expect.objectContaining({ stack: expect.stringMatching(/brokenTransformation[^]*declareQueue/) }),
  );
});

test("every time-out of the option customTimeouts reaches the provider", async () => {
  const customTimeouts = { create: "1m", update: "2m", delete: "3m", read: "4m" };
  await resolved(new fleet.Queue("timed", {}, { customTimeouts }).urn);
  expect(registered.timed.customTimeouts).toEqual(customTimeouts);
});

describe("in a program with two clusters", () => {
  const queueIn = (id: string, kubeconfig: any, name: string, parentQueue?: string) =>
    new fleet.Queue(id, { cluster: { kubeconfig }, metadata: { name }, spec: { parentQueue } });

  test("resources have one cluster key exactly if their kubeconfig is the same value or the same Output", async () => {
    const [east, west] = [pulumi.output("east"), pulumi.output("west")];
    const queues = [east, east, west, "a", "a", "b"].map((kubeconfig, n) => queueIn(`keyed-${n}`, kubeconfig, "keyed"));
    await resolved(pulumi.all(queues.map(({ urn }) => urn)));
    const keys = queues.map((_, n) => registered[`keyed-${n}`].hints.clusterKey);
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 3, 3, 5]);
  });

  test("a child waits for the parent of its own cluster, whose kubeconfig is an Output", async () => {
    const [east, west] = [pulumi.output("east"), pulumi.output("west")];
    const chart = new pulumi.ComponentResource("test:index:Chart", "west-chart");
    queueIn("east-parent", east, "shared");
    new fleet.Queue(
      "west-parent",
      { cluster: { kubeconfig: west }, metadata: { name: "shared" } },
      { dependsOn: chart },
    );
    const children = [queueIn("east-child", east, "child", "shared"), queueIn("west-child", west, "child", "shared")];
    await resolved(pulumi.all(children.map(({ urn }) => urn)));
    expect([registered["east-child"].hints.dependent, registered["west-child"].hints.dependent]).toEqual([false, true]);
  });

  test("x under y in one and y under x in the other is no cycle", async () => {
    const queues = [queueIn("x-east", "east", "x", "y"), queueIn("y-west", "west", "y", "x")];
    await resolved(pulumi.all(queues.map(({ urn }) => urn)));
    expect([registered["x-east"].hints.cycle, registered["y-west"].hints.cycle]).toEqual([undefined, undefined]);
  });
});

test("each resource of a loop can depend on the list of those made before it", async () => {
  const made: pulumi.Resource[] = [];
  for (const n of [1, 2]) {
    made.push(new fleet.NamespaceSecurity(`loop-${n}`, {}, { dependsOn: made }));
    made.push(new fleet.Queue(`loop-${n}`, {}, { dependsOn: made }));
  }
  expect(await resolved(pulumi.all(made.map(({ urn }) => urn)))).toHaveLength(4);
});

test("the package exports only what it promises", () => {
  expect(Object.keys(fleet).sort()).toEqual([
    "BaremetalMachine",
    "MachineInventoryPool",
    "MachinePool",
    "NamespaceSecurity",
    "Queue",
    "QueueTree",
    "Repair",
    "TPUNode",
    "TPUVirtualMachine",
    "Team",
    "defaultMcsAllocation",
    "fairShare",
  ]);
});
