// Each class under the previewer's role and its own deployer's role alone. A refusal that the provider passes over counts too.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Declared, succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { kubeconfigWithRole, type Role } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 1 });
const proxies = new Map<Role, FaultyProxy>();
const forbidden: string[] = [];

afterEach(() => expect(forbidden.splice(0)).toEqual([]));
afterAll(() => Promise.all([...proxies.values()].map((proxy) => proxy.stop())));

/** Runs `command` with the role as the ambient cluster's user. */
async function as<T>(role: Role, command: () => Promise<T>) {
  const path = join(world.sandbox.directory, role);
  if (!proxies.has(role)) {
    writeFileSync(path, await kubeconfigWithRole(world, role));
    const proxy = await FaultyProxy.start(path);
    proxy.answered = ({ method, url }, status) => {
      // A policy's denial of a dry run has the same status.
      if (status === 403 && !url.includes("dryRun")) forbidden.push(`${role}: ${method} ${url}`);
    };
    proxies.set(role, proxy);
    writeFileSync(path, proxy.kubeconfig);
  }
  process.env.KUBECONFIG = path;
  return command();
}

const declared = (className: string, name: string, args: object): Declared => ({
  className,
  name,
  args: { cluster: { installCrds: true }, ...args },
});

function stackUnder(role: Role) {
  const driver = world.driver();
  const preview = (program: Declared[]) => as("previewer", () => driver.preview(program));
  return {
    preview,
    destroy: () => as(role, () => driver.destroy()),
    async deploy(program: Declared[]) {
      succeeded(await preview(program));
      succeeded(await as(role, () => driver.up(program)));
      succeeded(await as(role, () => driver.refresh()));
    },
  };
}

/** A Job that never retries, and its pod. No controller runs that would make one. */
async function runJob(name: string, { namespace = "default", labels = {}, nodeName = undefined as any } = {}) {
  const spec = { nodeName, restartPolicy: "Never", containers: [{ name: "main", image: "none" }] };
  const metadata = { name, namespace };
  await world.apply({ apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 0, template: { spec } } });
  const { uid } = (await world.get("job", name, { namespace })).metadata;
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name, uid, controller: true }];
  await eventually(() =>
    world.apply({ apiVersion: "v1", kind: "Pod", metadata: { ...metadata, labels, ownerReferences }, spec }),
  );
}

/** Without this, a refused delete first waits for the workloads of its own stack to go. */
const hasty = { customTimeouts: { delete: "3s" } };

test("queues", async () => {
  const stack = stackUnder("queue-deployer");
  const program = (more = {}) => [
    declared("Queue", "research", {}),
    declared("Queue", "vision", { spec: { parentQueue: "research" }, ...more }),
  ];
  await stack.deploy(program(hasty));
  await runJob("queued", { labels: { "kai.scheduler/queue": "vision" } });

  const renamed = await stack.preview(program({ metadata: { name: "sight" } }));
  expect(renamed.errors.join()).toContain('in use by Pod "default/queued"');
  expect((await stack.destroy()).errors.join()).toContain('in use by Pod "default/queued"');

  await stack.deploy(program({ spec: { parentQueue: "research", priority: 2 }, onDelete: "delete" }));
  succeeded(await stack.destroy());
  expect(await world.list("queues")).toEqual([]);
});

test("tenants", async () => {
  const stack = stackUnder("tenant-deployer");
  const program = (more = {}) => [
    declared("NamespaceSecurity", "kept", { onDelete: "release" }),
    declared("NamespaceSecurity", "team", { spec: { enforce: "warn" }, ...more }),
  ];
  await stack.deploy(program(hasty));
  await runJob("train", { namespace: "team" });
  await world.kubectl(["create", "secret", "generic", "key", "-n", "team"]);

  const stricter = await stack.preview(program({ spec: { enforce: "deny" } }));
  expect([...stricter.errors, ...stricter.warnings].join()).toContain('Job "train"');
  expect((await stack.destroy()).errors.join()).toContain('Secret "key"');

  await stack.deploy(program({ onDelete: "delete" }));
  succeeded(await stack.destroy());
  expect([await world.get("ns", "team"), (await world.get("ns", "kept")).status.phase]).toEqual([undefined, "Active"]);
});

test("tenants with members and an isolated network", async () => {
  const queues = world.driver();
  const shared = [declared("Queue", "shared", {})];
  succeeded(await as("queue-deployer", () => queues.up(shared)));
  const stack = stackUnder("tenant-deployer");
  const spec = (role: string) => ({
    members: { groups: ["a"], role },
    queues: { default: "shared" },
    isolateNetwork: true,
  });
  for (const role of ["edit", "admin"]) {
    await stack.deploy([declared("NamespaceSecurity", "staffed", { spec: spec(role) })]);
    expect((await world.get("rolebinding", "compute-fleet-members", { namespace: "staffed" })).roleRef.name).toBe(role);
  }
  succeeded(await stack.destroy());
  succeeded(await as("queue-deployer", () => queues.destroy()));
  expect(await world.get("clusterrole", "compute-fleet-queue-reader-staffed")).toBeUndefined();
});

test("TPUs", async () => {
  const stack = stackUnder("tpu-deployer");
  const projectRef = { external: "my-project" };
  const machine = { projectRef, location: "us-central2-b", runtimeVersion: "tpu-ubuntu2204-base" };
  const program = (acceleratorType: string) => [
    declared("TPUNode", "old", {
      spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.12.0" },
      onDelete: "release",
    }),
    declared("TPUVirtualMachine", "new", { spec: { ...machine, acceleratorType }, allowWipe: true }),
  ];
  await stack.deploy(program("v4-8"));
  await stack.deploy(program("v4-16"));

  succeeded(await stack.destroy());
  expect([await world.list("tpuvirtualmachines"), (await world.sandbox.tpu.nodes()).length]).toEqual([[], 1]);
});

test("machines", async () => {
  const stack = stackUnder("machine-deployer");
  const host = "inventory-1";
  const program = (more = {}) => [
    declared("MachineInventoryPool", "rack", { spec: { clusterName: "prod", machineInventories: [{ name: host }] } }),
    declared("BaremetalMachine", "worker", {
      version: "v1.34.3",
      allowWipe: true,
      spec: { machineInventoryPoolRef: { name: "rack" } },
      ...more,
    }),
  ];
  await stack.deploy(program(hasty));
  await runJob("pinned", { nodeName: host });
  const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
  await world.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "data" },
    spec: { ...storage, volumeName: "disk", resources: { requests: { storage: "1Gi" } } },
  });
  const onHost = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [host] }] };
  await world.apply({
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: "disk" },
    spec: {
      ...storage,
      capacity: { storage: "1Gi" },
      local: { path: "/data" },
      nodeAffinity: { required: { nodeSelectorTerms: [onHost] } },
      claimRef: { name: "data", namespace: "default", uid: (await world.get("pvc", "data")).metadata.uid },
    },
  });
  await world.patch("pv", "disk", { status: { phase: "Bound" } }, { subresource: "status" });

  const inUse = /Pod "default\/pinned".* PersistentVolume "disk"/;
  expect((await stack.preview(program({ metadata: { name: "other" } }))).errors.join()).toMatch(inUse);
  expect((await stack.destroy()).errors.join()).toMatch(inUse);

  await stack.deploy(program({ version: "v1.34.4", allowPodLoss: true, onDelete: "delete" }));
  succeeded(await stack.destroy());
  expect(await world.list("nodes,bmm,mip")).toEqual([]);
});

test("only the roles for tenants and machines reach a Secret, and only the first creates a pod", async () => {
  const abilities = async (role: Role) => {
    await kubeconfigWithRole(world, role);
    const account = ["--as", `system:serviceaccount:default:${role}`, "-n", "kube-system"];
    const allowed: string[] = [];
    for (const request of ["get secrets", "list secrets", "create pods"]) {
      const { code } = await world.sandbox.run("kubectl", ["auth", "can-i", ...request.split(" "), ...account]);
      if (code === 0) allowed.push(request);
    }
    return allowed;
  };
  for (const role of ["previewer", "queue-deployer", "tpu-deployer"] as const)
    expect(await abilities(role)).toEqual([]);
  expect(await abilities("tenant-deployer")).toEqual(["list secrets", "create pods"]);
  expect(await abilities("machine-deployer")).toEqual(["get secrets", "list secrets"]);
});
