// One stack of every class under the real CLI. Each test previews an edit, and reviews it under the previewer's role.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { FaultyProxy } from "../../support/proxy";
import { kubeconfigWithRole } from "../../support/roles";
import type { Stack } from "../../support/stack";
import { eventually, useSandbox } from "../../support/world";
import { cri } from "../machine-pool/support";
import { pod, podGroup, podGroupCrd, running } from "../queue/support";

const world = useSandbox({ inventories: 2 });
const SECRET = "hunter2-hunter2";

const PROGRAM = `
const edit = JSON.parse(process.env.EDIT ?? "{}");
const cluster = { installCrds: true };
const make = (className, name, args, options) => edit.without?.includes(name) ? undefined :
  new fleet[className](edit.rename?.[name] ?? name, { cluster, ...args, ...edit.args?.[name] }, options);
const gpus = (quota, parentQueue) => ({ spec: { parentQueue, resources: { gpu: { quota } } } });

make("Queue", "research", gpus(8));
make("Queue", "vision", gpus(8, edit.without?.includes("research") ? undefined : "research"));
make("Queue", "speech", gpus(edit.speech ?? 8));
const tenant = make("NamespaceSecurity", "vision-ns", { metadata: { name: "vision" } });
exports.podSecurityContext = tenant?.podSecurityContext;
exports.containerSecurityContext = tenant?.containerSecurityContext;
make("NamespaceSecurity", "archive", {}, { retainOnDelete: true });
make("MachinePool", "gpu", { mode: "controller", wait: false, spec: { version: "1.30.0", cri: ${JSON.stringify(cri)},
  pool: [{ ip: "192.0.2.1", credentialRef: { name: "ssh" } }] } });
make("TPUVirtualMachine", "slice", { spec: { projectRef: { external: "my-project" }, location: "us-west4-a",
  acceleratorType: edit.tpu ?? "v5litepod-16", runtimeVersion: "v2-alpha-tpuv5-lite" } });
make("MachineInventoryPool", "rack", { spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
make("BaremetalMachine", "worker", { version: "v1.34.3", allowWipe: true, spec: { machineInventoryPoolRef: { name: "rack" } },
  bootstrap: { userData: "#cloud-config\\nruncmd:\\n  - kubeadm join api.test:6443 --token abcdef.0123456789abcdef\\n  - echo " + (edit.secret ?? "${SECRET}") } });
`;

let stack: Stack;
let proxy: FaultyProxy;
let previewer: string;
const forbidden: string[] = [];

async function addNode(name: string, address: string) {
  await world.apply({ apiVersion: "v1", kind: "Node", metadata: { name } });
  const amounts = { "nvidia.com/gpu": "8", cpu: "64", memory: "512Gi" };
  const status = { addresses: [{ type: "InternalIP", address }], capacity: amounts, allocatable: amounts };
  await world.patch("node", name, { status }, { subresource: "status" });
}

async function addTrainer(name: string, nodeName: string, count: number) {
  const { metadata, spec, ...rest } = pod(name, "vision", { namespace: "vision" });
  const resources = { limits: { "nvidia.com/gpu": String(count) } };
  const { podSecurityContext: securityContext, containerSecurityContext } = await stack.outputs();
  const containers = [{ name: "main", image: "none", resources, securityContext: containerSecurityContext }];
  const placed = { ...spec, nodeName, terminationGracePeriodSeconds: 0, securityContext, containers };
  await eventually(() => world.apply({ ...rest, metadata, spec: placed }), 20_000);
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await world.patch("pod", name, { status }, { namespace: "vision", subresource: "status" });
}

beforeAll(async () => {
  stack = world.stack(PROGRAM);
  await stack.up();
  await world.apply(podGroupCrd);
  await addNode("gpu-1", "192.0.2.1");
  await addNode("gpu-2", "192.0.2.2");
  await addTrainer("train-0", "gpu-1", 8);
  await eventually(() => world.apply(podGroup("speech-job", "speech", running(7))));

  previewer = join(world.sandbox.directory, "previewer");
  writeFileSync(previewer, await kubeconfigWithRole(world, "previewer"));
  proxy = await FaultyProxy.start(previewer);
  proxy.answered = ({ url }, status) => void (status === 403 && forbidden.push(url));
  writeFileSync(previewer, proxy.kubeconfig);
}, 300_000);
afterAll(() => proxy?.stop());
afterEach(() => {
  expect(proxy.requests.splice(0).filter(({ method }) => method !== "GET")).toEqual([]);
  expect(forbidden.splice(0).filter((url) => !/\/(secrets|configmaps)\?/.test(url))).toEqual([]);
});

async function planOf(edit: object, ...command: string[]) {
  stack.env.EDIT = JSON.stringify(edit);
  const { stdout } = await stack.tryPulumi(...(command.length > 0 ? command : ["preview", "--show-sames"]), "--json");
  return stdout;
}

const run = (input: string, flags: string[] = [], KUBECONFIG = previewer) =>
  world.cli(["review", ...flags], { input, env: { KUBECONFIG } });

async function review(input: string, KUBECONFIG = previewer) {
  const { code, stdout, stderr } = await run(input, ["--json"], KUBECONFIG);
  if (!stdout) throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}

const namesOf = (losses: any[]) => losses.map(({ verb, kind, name }) => `${verb} ${kind} ${name}`).sort();

test("a team with a volume leaves the program: the review refuses what up would, before anything is deleted", async () => {
  const claim = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "checkpoints", namespace: "vision" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  await world.apply(claim);
  const plan = await planOf({ without: ["vision", "vision-ns"] });
  const { code, failed, refusals, losses } = await review(plan);

  expect({ code, failed, losses }).toEqual({ code: 1, failed: false, losses: [] });
  // Neither depends on the other, so the engine may have them in either order.
  expect(refusals.toSorted((a, b) => a.resource.localeCompare(b.resource))).toMatchObject([
    {
      urn: expect.stringMatching(/::vision-ns$/),
      resource: 'NamespaceSecurity "vision-ns"',
      message: expect.stringMatching(/cannot be deleted while .*PersistentVolumeClaim "checkpoints"/),
    },
    { resource: 'Queue "vision"', message: expect.stringContaining('in use by Pod "vision/train-0"') },
  ]);

  const forced = JSON.parse(plan);
  const { outputs } = forced.steps.find(({ urn }: any) => urn.endsWith("::vision-ns")).oldState;
  Object.assign(outputs, { onDelete: "delete", deleteVolumes: true });
  const lifted = await review(JSON.stringify(forced));
  await world.kubectl(["delete", "--wait=false", "-f", "-"], JSON.stringify(claim));
  expect(namesOf(lifted.losses)).toEqual([
    "delete Namespace vision",
    "delete PersistentVolumeClaim checkpoints",
    "delete Pod train-0",
  ]);
  expect(lifted.evictions).toMatchObject([{ namespace: "vision", gpus: 8 }]);
  // The queue depends on its parent, which stays, so it is deleted beside the namespace, whose pod no longer holds it.
  expect(lifted.refusals).toEqual([]);
});

test("a changed secret userData is a wipe, and the secret shows nowhere", async () => {
  const plan = await planOf({ secret: "another-long-secret" });
  const { code, losses, changes, capacity } = await review(plan);

  expect([code, namesOf(losses)]).toEqual([1, ["wipe host inventory-1"]]);
  expect(changes).toEqual([expect.objectContaining({ summary: expect.stringContaining("bootstrap.userData") })]);
  expect(capacity).toContainEqual({ of: "hosts", before: 2, after: 2 });
  const allowed = await run(plan, ["--allow", "losses"]);
  expect([allowed.code, allowed.stdout]).toEqual([0, expect.stringContaining('Wipes the host "inventory-1"')]);
  expect(JSON.stringify([losses, changes, allowed])).not.toMatch(/hunter2|another-long/);
});

test("a quota shrinks and a parent goes: shares move, and the child that moves out holds nothing up", async () => {
  const plan = await planOf({ without: ["research"], speech: 2 });
  const { code, refusals, shares, overcommit, notChecked } = await review(plan);

  expect({ code, refusals, overcommit, notChecked }).toEqual({ code: 0, refusals: [], overcommit: [], notChecked: [] });
  // Of 16 GPUs, 10 are guaranteed, and equal weights halve the rest.
  expect(shares).toEqual([
    { queue: "research", guarantee: { before: 8, after: null }, share: { before: 8, after: null }, allocated: 0 },
    { queue: "speech", guarantee: { before: 8, after: 2 }, share: { before: 8, after: 5 }, allocated: 7, above: 2 },
    { queue: "vision", guarantee: { before: 8, after: 8 }, share: { before: 8, after: 11 }, allocated: 0 },
  ]);
  expect((await run(plan, ["--fail-on", "shares"])).code).toBe(1);
});

test("an update of the state alone leaves a quota that was edited by hand, so no share moves", async () => {
  const setQuota = (quota: number) => world.patch("queues", "speech", { spec: { resources: { gpu: { quota } } } });
  await setQuota(3);
  const { changes, shares } = await review(await planOf({ args: { speech: { onDelete: "delete" } } }));
  await setQuota(8);
  expect([changes.map(({ op }: any) => op), shares]).toEqual([["update"], []]);
});

describe("a pool is deleted and a TPU grows", () => {
  let plan: string;
  beforeAll(async () => {
    stack.env.EDIT = JSON.stringify({ args: { gpu: { allowPodLoss: true } } });
    await stack.up();
    const budget = { minAvailable: 1, selector: { matchLabels: { "kai.scheduler/queue": "vision" } } };
    const metadata = { name: "trainers", namespace: "vision" };
    await world.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: budget });
    plan = await planOf({ without: ["gpu", "archive"], tpu: "v5litepod-32", args: { slice: { allowWipe: true } } });
  }, 120_000);

  test("every section has its part, and a namespace that is retained is no loss", async () => {
    const { refusals, losses, evictions, shares, overcommit, capacity } = await review(plan);

    expect(refusals).toEqual([]);
    expect(namesOf(losses)).toEqual(["evict Pod vision/train-0", "reset host 192.0.2.1", "wipe TPU slice"]);
    expect(evictions).toEqual([
      {
        namespace: "vision",
        gpus: 8,
        pods: [{ name: "train-0", urn: expect.stringMatching(/::gpu$/), node: "gpu-1", gpus: 8 }],
        budgets: [{ name: "trainers", disruptionsAllowed: 0, pods: ["train-0"] }],
      },
    ]);
    expect(overcommit).toMatchObject([{ guaranteed: 16, gpus: { before: 16, after: 8 } }]);
    expect(shares).toEqual([]);
    expect(capacity).toEqual([
      { of: "hosts", before: 2, after: 1 },
      { of: "gpus", before: 16, after: 8 },
      { of: "tpuChips", before: 16, after: 32 },
    ]);
    expect((await run(plan, ["--allow", "losses", "--fail-on", "evictions,overcommit"])).stderr).toContain(
      "fails on evictions and overcommit",
    );
  });

  test("a kubeconfig that is masked gives way to the ambient one, which leads to the same cluster", async () => {
    const masked = plan.replace(/"installCrds": true/g, '$&, "kubeconfig": "[secret]"');
    expect(masked).not.toBe(plan);
    expect(await review(masked)).toEqual(await review(plan));
  });

  test("a cluster that is not the one in the state is asked for nothing but its identity", async () => {
    const { uid } = (await world.get("namespace", "kube-system")).metadata;
    const { losses, evictions, capacity, notChecked } = await review(plan.replaceAll(uid, "another-cluster"));

    expect([...new Set(proxy.requests.map(({ url }) => url))]).toEqual(["/api/v1/namespaces/kube-system"]);
    expect([namesOf(losses), evictions]).toEqual([["reset host 192.0.2.1", "wipe TPU slice"], []]);
    expect(capacity.map(({ of }: any) => of)).toEqual(["hosts", "tpuChips"]);
    expect(notChecked).toContainEqual({ message: expect.stringContaining("is a different cluster") });
  });
});

test("a failed preview gives its refusals, and says that its plan is incomplete", async () => {
  const plan = await planOf({ tpu: "v5litepod-32" });
  const { code, failed, refusals, losses, notChecked } = await review(plan);

  expect({ code, failed, losses }).toEqual({ code: 1, failed: true, losses: [] });
  expect(refusals).toMatchObject([
    { resource: 'TPUVirtualMachine "slice"', message: expect.stringContaining("allowWipe") },
  ]);
  expect(notChecked[0].message).toContain("incomplete");
  expect((await run(plan, ["--allow", "refusals,losses"])).code).toBe(1);
});

test("--replace asks the provider for no diff, so the review plans that delete", async () => {
  const { urn } = (await stack.resources()).slice;
  const edit = { args: { gpu: { allowPodLoss: true } } };
  const { refusals, losses } = await review(await planOf(edit, "preview", "--replace", urn));
  expect([refusals, namesOf(losses)]).toEqual([[], ["wipe TPU slice"]]);
});

test("a renamed resource gets the advice to use an alias, and one that adopts its own object loses nothing", async () => {
  await world.kubectl(["delete", "pod,pdb", "--all", "--namespace", "vision"]);
  const rename = { "vision-ns": "eyes" };
  const renamed = await review(await planOf({ rename, args: { "vision-ns": { metadata: { name: "eyes" } } } }));
  expect(renamed.losses).toMatchObject([
    { kind: "Namespace", name: "vision", advice: expect.stringContaining('aliases: [{ name: "vision-ns" }]') },
  ]);

  const adopt = (await stack.resources())["vision-ns"].urn;
  const adopted = await review(await planOf({ rename, args: { "vision-ns": { adopt } } }));
  expect([adopted.code, adopted.losses]).toEqual([0, []]);
});

test("a destroy deletes in the engine's order, so a pool's machines and a parent's children hold nothing up", async () => {
  await world.kubectl(["delete", "podgroups", "--all"]);
  // A machine gives its host back also when its object is gone.
  await world.kubectl(["delete", "bmm", "worker"]);
  const plan = await planOf({}, "destroy", "--preview-only");
  await world.kubectl(["create", "secret", "generic", "token", "--namespace", "vision"]);
  const [asPreviewer, asAdministrator] = [await review(plan), await review(plan, world.sandbox.env.KUBECONFIG)];
  await world.kubectl(["delete", "secret", "token", "--namespace", "vision"]);
  const { code, refusals, losses, notChecked } = asPreviewer;

  expect(asAdministrator.refusals).toMatchObject([{ message: expect.stringContaining('in use by Secret "token"') }]);
  expect(notChecked).toMatchObject([{ message: expect.stringContaining("no Secrets") }]);
  expect([code, refusals]).toEqual([1, []]);
  const allowed = await run(plan, ["--allow", "losses"]);
  expect([allowed.code, allowed.stdout]).toEqual([
    0,
    expect.stringMatching(/^.*as far as could be checked.*may refuse/s),
  ]);
  expect(namesOf(losses)).toEqual([
    "delete Namespace vision",
    "reset host 192.0.2.1",
    "wipe TPU slice",
    "wipe host inventory-1",
  ]);
  await stack.destroy();
  expect((await world.list("namespaces")).map(({ metadata }) => metadata.name)).toEqual(
    expect.not.arrayContaining(["vision"]),
  );
  expect(await world.get("namespace", "archive")).toBeDefined();
});
