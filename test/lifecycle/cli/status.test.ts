// Each way in which a fleet goes bad without a deployment, and its way back.
import type { X509Certificate } from "node:crypto";
import { readFleetStatus } from "../../../cli/fleet-status";
import { connect } from "../../../provider/clients/kubernetes/connect";
import { withHostMetadata, withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { succeeded } from "../../support/driver";
import { kubeconfigWithRole } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";
import { keyPair, startServer } from "../../unit/ssh/server";
import { cri, KIND } from "../machine-pool/support";

const world = useSandbox({ inventories: 1 });
const cluster = { installCrds: true };
const DAY_MS = 864e5;
let kubeconfig: string;

const status = async (stack?: string, now?: number) => readFleetStatus(await connect({ kubeconfig }), stack, now);
const unhealthy = async (stack?: string, now?: number) =>
  (await status(stack, now)).unhealthy.map(({ kind, name, state }) => `${kind} ${name} ${state}`).sort();
const problems = async () => (await status()).unhealthy.map(({ problem }) => problem).join("\n");
const setNodeStatus = (name: string, status: object) =>
  world.patch("node", name, { status }, { subresource: "status" });
const ready = (status: string) => ({ conditions: [{ type: "Ready", status }] });
const createNode = (node: object) =>
  world.kubectl(["create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "Node", ...node }));

beforeAll(async () => void (kubeconfig = await kubeconfigWithRole(world, "previewer")));
afterEach(async () => expect(await status()).toMatchObject({ unhealthy: [], notChecked: [] }));

test("a stack that owns nothing fails the check, since its name may be mistyped", async () => {
  expect(await world.cli(["status", "--stack", "prdo"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("The stack prdo owns nothing here."),
  });
});

test("a tenant whose bindings are deleted or edited is unenforced, until a refreshed deployment", async () => {
  const driver = world.driver();
  const program = [
    { className: "NamespaceSecurity", name: "team", args: { cluster, spec: { isolateNetwork: true } } },
    { className: "NamespaceSecurity", name: "open", args: { cluster, spec: { enforce: "off" } } },
  ];
  succeeded(await driver.up(program));
  expect(await unhealthy()).toEqual([]);

  await world.kubectl(["delete", "networkpolicies", "--all", "--namespace", "team"]);
  expect(await problems()).toContain("other tenants get in");
  const binding = "compute-fleet-tenant-pods-deny";
  await world.patch("validatingadmissionpolicybindings", binding, { spec: { validationActions: ["Audit"] } });
  expect(await problems()).toContain(`${binding} is edited`);
  await world.kubectl(["delete", "validatingadmissionpolicybindings", "--all"]);
  expect(await unhealthy(driver.stackName)).toEqual(["Namespace team Unenforced"]);

  await driver.refresh();
  succeeded(await driver.up(program));
});

test("guarantees are compared with the ready Nodes of each node pool, and pods need their queue", async () => {
  const driver = world.driver();
  const queue = (name: string, quota: number, labels = {}) => ({
    className: "Queue",
    name,
    args: { cluster, metadata: { labels }, spec: { resources: { gpu: { quota } } } },
  });
  const program = [queue("vision", 8), queue("speech", 8)];
  succeeded(await driver.up(program));
  expect(await status()).toMatchObject({ unhealthy: [], notes: [expect.stringContaining("No Node advertises GPUs")] });

  const allocatable = { "nvidia.com/gpu": "8" };
  for (const name of ["gpu-1", "gpu-2"])
    await createNode({ metadata: { name }, status: { allocatable, ...ready("True") } });
  expect(await status()).toMatchObject({ unhealthy: [], notes: [] });
  await setNodeStatus("gpu-2", { allocatable: { "nvidia.com/gpu": "0" } });
  expect(await problems()).toMatch(/gpu quotas add up to 16 .* capacity of 8/);
  await setNodeStatus("gpu-2", { allocatable });
  succeeded(await driver.up([...program, queue("large", 1, { "kai.scheduler/node-pool": "h100" })]));

  const metadata = { name: "lost", labels: { "kai.scheduler/queue": "vison" } };
  const spec = { containers: [{ name: "main", image: "none" }] };
  await eventually(() => world.apply({ apiVersion: "v1", kind: "Pod", metadata, spec }));
  expect(await unhealthy(driver.stackName)).toEqual(["Capacity h100/gpu Overcommitted", "Queue vison Missing"]);
  expect(await problems()).toContain("default/lost");

  await world.kubectl(["delete", "pod/lost", "node/gpu-1", "node/gpu-2"]);
  succeeded(await driver.destroy());
});

test("a bare-metal machine whose Node is cordoned is shown", async () => {
  const driver = world.driver();
  const machineInventories = [{ name: "inventory-1" }];
  const machine = { cluster, version: "v1.34.3", spec: { machineInventoryPoolRef: { name: "rack" } } };
  succeeded(
    await driver.up([
      {
        className: "MachineInventoryPool",
        name: "rack",
        args: { cluster, spec: { clusterName: "prod", machineInventories } },
      },
      { className: "BaremetalMachine", name: "worker", args: machine },
    ]),
  );
  await world.kubectl(["cordon", "inventory-1"]);
  expect(await unhealthy()).toEqual(["BaremetalMachine default/worker Cordoned"]);
  await world.kubectl(["uncordon", "inventory-1"]);
});

test("the API server's certificate is reported in its last month", async () => {
  let served!: X509Certificate;
  const onCertificate = (certificate: any) => (served = certificate);
  await (await connect({ kubeconfig })).request({ method: "GET", path: "/version", onCertificate });
  const end = Date.parse(served.validTo);
  expect(await unhealthy(undefined, end - 31 * DAY_MS)).toEqual([]);
  expect(await unhealthy(undefined, end - DAY_MS / 24)).toContain("Certificate API server Expiring");
});

describe("a pool whose two hosts have joined", () => {
  const [oldKey, newKey, wrongKey] = [keyPair(), keyPair(), keyPair()];
  const servers: Awaited<ReturnType<typeof startServer>>[] = [];
  let pool: ReturnType<ReturnType<typeof world.driver>["resource"]>;
  const ip = (n: number) => `192.0.2.${n}`;
  const entry = (n: number) => ({
    ip: ip(n),
    publicIp: "127.0.0.1",
    port: servers[n - 1]!.port,
    credentialRef: { name: "ssh" },
  });
  const given = ({ key = oldKey.private, spec = {}, ...more }: any = {}) => ({
    cluster,
    credentials: { ssh: { privateKey: key } },
    spec: { version: world.sandbox.kubernetesVersion, cri, pool: [entry(1), entry(2)], ...spec },
    ...more,
  });
  const labels = { "compute-fleet/pool": "gpu", "compute-fleet/pool-namespace": "default" };
  const editMembership = async (edit: (membership: any) => object) => {
    const membership = JSON.parse((await world.get(KIND, "gpu")).metadata.annotations["compute-fleet/hosts"]);
    const annotations = { "compute-fleet/hosts": JSON.stringify(edit(membership)) };
    await world.patch(KIND, "gpu", { metadata: { annotations } });
  };

  /** The membership and the Nodes are made as a join would have left them, and each host is a bare SSH server. */
  beforeAll(async () => {
    for (let n = 0; n < 2; n++)
      servers.push(await startServer({ methods: ["publickey"], userKey: oldKey.public + newKey.public }));
    pool = world.driver().resource("MachinePool", "gpu");
    const { outputs } = await pool.up(given({ spec: { pool: [] } }));
    const hosts = {};
    for (const n of [1, 2]) {
      const [name, software] = [`host-${n}`, wantedSoftware(outputs, entry(n))];
      const status = { nodeInfo: { machineID: name, kubeletVersion: `v${software.version}` }, ...ready("True") };
      await createNode(
        withSoftware(withHostMetadata({ metadata: { name }, status } as any, outputs, entry(n))!, software),
      );
      hosts[ip(n)] = { node: name, machineId: name, software };
    }
    await editMembership((membership) => ({ ...membership, hosts }));
    await pool.up(given());
  });
  afterAll(() => servers.forEach((server) => server.stop()));

  test("shows a Node that is cordoned, off, behind or gone", async () => {
    await world.kubectl(["cordon", "host-1"]);
    await setNodeStatus("host-2", ready("Unknown"));
    expect(await unhealthy()).toEqual(["Node host-1 Cordoned", "Node host-2 NotReady"]);
    await world.kubectl(["uncordon", "host-1"]);
    await setNodeStatus("host-2", ready("True"));

    const { metadata, status } = await world.get("node", "host-2");
    await setNodeStatus("host-2", { nodeInfo: { kubeletVersion: "v1.29.0" } });
    expect(await unhealthy()).toEqual(["Node host-2 Behind"]);
    await world.kubectl(["delete", "node", "host-2"]);
    expect(await unhealthy()).toEqual(["Node host-2 Missing"]);
    await createNode({
      metadata: { name: "host-2", labels: metadata.labels, annotations: metadata.annotations },
      status,
    });
  });

  test("shows the work that skipped hosts have missed", async () => {
    await pool.up(given({ setup: { kubeletArgs: { "max-pods": "50" } }, skipHosts: [ip(1), ip(2)] }));
    expect(await problems()).toBe(`Work is left on ${ip(1)} and ${ip(2)}.`);
    await pool.up(given());
  });

  test("forgets that a Node was not Ready during the last deployment", async () => {
    await setNodeStatus("host-1", ready("False"));
    const { outputs } = await pool.up(given({ metadata: { labels: { round: "2" } } }));
    expect(outputs.status.conditions[0]).toMatchObject({ type: "Ready", status: "False" });
    await setNodeStatus("host-1", ready("True"));
  });

  test("shows a Node with its label that is none of its hosts, and one whose pool is gone", async () => {
    await createNode({ metadata: { name: "forgotten", labels } });
    await createNode({ metadata: { name: "left", labels: { ...labels, "compute-fleet/pool": "destroyed" } } });
    expect(await unhealthy()).toEqual(["Node forgotten Stray", "Node left Stray"]);
    expect(await problems()).toContain("kubectl delete node forgotten");
    await world.kubectl(["delete", "node", "forgotten", "left"]);
  });

  test("shows when the certificates of the cluster that it created are near their end", async () => {
    const expiringIn = (days: number) =>
      editMembership((membership) => ({ ...membership, certificateExpiry: new Date(Date.now() + days * DAY_MS) }));
    await expiringIn(20);
    expect(await problems()).toMatch(/its certificates will expire on \d{4}-/);
    await expiringIn(40);
  });

  test("refuses a key that cannot be read in the preview, and keeps its login if no host takes the new one", async () => {
    await pool.up(given());
    expect((await pool.preview(given({ key: "banana" }))).errors.join()).toContain("credentials.ssh.privateKey");

    const { errors } = await pool.tryUp(given({ key: wrongKey.private }));
    expect(errors.join()).toMatch(/No host takes the changed login "ssh", so it is not saved.*refuses/);
    expect(pool.outputs().credentials.ssh.privateKey).toBe(oldKey.private);
  });

  test("tries a login that moves to a Secret, and no login that stays the same", async () => {
    await world.kubectl(["create", "secret", "generic", "other", `--from-literal=privateKey=${wrongKey.private}`]);
    const moved = [{ ...entry(1), credentialRef: { name: "other" } }, entry(2)];
    const before = servers[1]!.seen.connections;
    expect((await pool.tryUp(given({ spec: { pool: moved } }))).errors.join()).toContain('changed login "other"');
    expect(servers[1]!.seen.connections).toBe(before);
  });

  test("saves a login that one host takes while the other is off", async () => {
    await servers[1]!.stop();
    const { warnings, outputs } = await pool.up(given({ key: newKey.private, ssh: { connectTimeout: "1h" } }));
    expect([warnings, outputs.credentials.ssh.privateKey]).toEqual([[], newKey.private]);
  });
});
