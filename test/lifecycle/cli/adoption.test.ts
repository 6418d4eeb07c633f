import { succeeded } from "../../support/driver";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 2 });
const cluster = { installCrds: true };
const KINDS = "queues,tpunodes,tpuvirtualmachines,bmm,mip,upmachinepool";

const project = { projectRef: { external: "my-project" } };
const FLEET = [
  { className: "Queue", name: "research", args: { cluster, spec: { resources: { gpu: { limit: 16 } } } } },
  { className: "Queue", name: "vision", args: { cluster, spec: { parentQueue: "research" } } },
  {
    className: "NamespaceSecurity",
    name: "team",
    args: { cluster, spec: { podSecurity: "baseline", exemptServiceAccounts: ["rdma"] } },
  },
  {
    className: "TPUNode",
    name: "old",
    args: {
      cluster,
      spec: { ...project, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
    },
  },
  {
    className: "TPUVirtualMachine",
    name: "new",
    args: {
      cluster,
      spec: { ...project, location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base" },
    },
  },
  {
    className: "MachineInventoryPool",
    name: "rack",
    args: {
      cluster,
      maxUnavailable: 2,
      spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }, { name: "inventory-2" }] },
    },
  },
  {
    className: "BaremetalMachine",
    name: "worker",
    args: { cluster, version: "v1.34.3", spec: { machineInventoryPoolRef: { name: "rack" } } },
  },
  {
    className: "MachinePool",
    name: "gpu",
    args: {
      cluster,
      mode: "controller",
      wait: false,
      spec: {
        version: "1.34.3",
        cri: { type: "containerd", version: "1.6.20" },
        pool: [{ ip: "192.0.2.11", credentialRef: { name: "ssh" } }],
      },
    },
  },
];

beforeAll(async () => {
  succeeded(await world.driver().up(FLEET));
  await world.patch(
    "upmachinepool",
    "gpu",
    { status: { phase: "Running", machines: ["gpu-1"] } },
    { subresource: "status" },
  );
});

describe("status", () => {
  test("shows each part of the fleet with its stack, and exits with 0 while all is well", async () => {
    const { code, stdout } = await world.cli(["status"]);
    expect(stdout).toMatch(/MachinePool +default\/gpu +Running +fleet\/s1 +node 1.34.3, 1 of 1 host joined/);
    expect(stdout).toMatch(
      /MachineInventory +default\/inventory-1 +Allocated +fleet\/s1 +in rack, held by BaremetalMachine "worker"/,
    );
    expect(stdout).toMatch(/TPUNode +default\/old +Ready +fleet\/s1 +v3-8 in us-central1-b/);
    expect(stdout).toMatch(/Queue +vision +Active +fleet\/s1 .*under research/);
    expect(stdout).toContain("UID blocks: 1 of 100000 used");
    expect([code, stdout]).toEqual([0, expect.not.stringContaining("\x1b")]);
  });

  test("puts what is unhealthy first and exits with 1, unless --stack leaves it out", async () => {
    await world.apply({
      apiVersion: "scheduling.run.ai/v2",
      kind: "Queue",
      metadata: { name: "stray" },
      spec: { parentQueue: "gone" },
    });
    const { code, stdout } = await world.cli(["status"]);
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/^Unhealthy\n Queue +stray +Orphan +no stack +its parent gone does not exist/),
    ]);

    const own = await world.cli(["status", "--stack", "s1", "--json"]);
    expect([own.code, JSON.parse(own.stdout)]).toMatchObject([
      0,
      { unhealthy: [], queues: [{ name: "research" }, { name: "vision" }] },
    ]);
    await world.kubectl(["delete", "queues", "stray"]);
  });
});

describe("convert --from-cluster", () => {
  /** All that a deployment could have changed, but for the owner and its stack. */
  async function snapshot() {
    const objects = [
      ...(await world.list(KINDS)),
      await world.get("namespaces", "team"),
      ...(await world.list("nodes")),
    ];
    const unowned = ({ "compute-fleet/owner": owner, "compute-fleet/stack": stack, ...others }: any = {}) => others;
    return {
      objects: objects.map(({ metadata: { uid, labels, annotations }, spec }) => ({
        uid,
        labels,
        annotations: unowned(annotations),
        spec,
      })),
      plans: (await world.list("secrets")).map(({ data }) => data?.plan),
      tpus: (await world.sandbox.tpu.nodes()).map(({ name, createTime }: any) => [name, createTime]),
    };
  }

  test("its program compiles, and adopts everything with no replacement and no change in meaning", async () => {
    // As objects that were made by other means would be.
    await world.kubectl(["annotate", KINDS, "--all", "compute-fleet/owner-"]);
    await world.kubectl(["annotate", "namespace", "team", "compute-fleet/owner-"]);
    const before = await snapshot();

    const { code, stdout, stderr } = await world.cli(["convert", "--from-cluster"]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("Resources: 8. Errors: 0.")]);
    expect(stdout.match(/protect: true/g)).toHaveLength(6);
    const stack = world.example("cluster");
    stack.writeFile("index.ts", stdout);

    await stack.up();
    expect(await snapshot()).toEqual(before);
    const owners = (await world.list(KINDS)).map(({ metadata }) => metadata.annotations["compute-fleet/owner"]);
    expect(owners).toEqual(Array(7).fill(expect.stringContaining(`urn:pulumi:${stack.name}::cluster::`)));
  });

  test("with --namespaces, an ordinary namespace gets a block, keeps its level and still admits its pods", async () => {
    const level = "pod-security.kubernetes.io/enforce";
    const spec = { containers: [{ name: "main", image: "none", securityContext: { runAsUser: 1000 } }] };
    const pod = (name: string) => ({ apiVersion: "v1", kind: "Pod", metadata: { name, namespace: "web" }, spec });
    await world.apply(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "web", labels: { [level]: "baseline" } } },
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: "web" } },
      pod("before"),
    );
    const { code, stdout } = await world.cli(["convert", "--from-cluster", "--namespaces"]);
    const statement = stdout.split("\n\n").find((text) => text.includes('"web"'));
    expect([code, statement]).toEqual([0, expect.stringContaining('enforce: "warn"')]);

    await world.stack(`const cluster = { installCrds: true };\n${statement}`).up();
    expect((await world.get("namespaces", "web")).metadata).toMatchObject({
      labels: { [level]: "baseline", "compute-fleet/enforce": "warn" },
      annotations: { "openshift.io/sa.scc.uid-range": expect.stringMatching(/\/10000$/) },
    });
    await world.apply(pod("after"));
  });
});

test.each([
  [["convert", "no-such-file.yaml"], 2, "no-such-file.yaml"],
  [["convert", "--from-cluster", "a.yaml"], 2, "not both"],
  [["status", "--jsno"], 2, "--json"],
  [["status", "--context", "elsewhere"], 1, 'no context "elsewhere"'],
])("%j exits with %d and says why", async (args, code, message) => {
  expect(await world.cli(args)).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(message) });
});

test("an unrendered Helm template is an error with file, line and cause", async () => {
  const input = "apiVersion: scheduling.run.ai/v2\nkind: Queue\nmetadata:\n  name: {{ .Release.Name }}\n";
  expect(await world.cli(["convert", "-"], { input })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/:4: error: .*helm template/i),
  });
});

test.each(["sandbox", "queues", "allocate", "repair", "status", "tpus", "convert", "crds"])(
  "%s has help with examples",
  async (name) => {
    const { code, stdout } = await world.cli([name, "--help"]);
    expect([code, stdout]).toEqual([0, expect.stringContaining(`compute-fleet ${name}`)]);
    expect(stdout).toContain("Examples:");
    if (name !== "sandbox" && name !== "crds") expect(stdout).toMatch(/--kubeconfig[^]*--context/);
  },
);
