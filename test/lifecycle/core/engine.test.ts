// What only the real engine can show: its ways with unknowns, aliases, replacements, secrets and logs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readRowPlans } from "../../../provider/framework/row-plan";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox();
const OWNER = "compute-fleet/owner";
const STACK = "compute-fleet/stack";
const CLUSTER = "const cluster = { installCrds: true };";
const uidOf = async (kind: string, name: string) => (await world.get(kind, name)).metadata.uid;

const tpu = (name: string, spec = "", rest = "") => `new fleet.TPUNode("${name}", { cluster, api: "v1", spec: {
  projectRef: { external: "my-project" }, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0", ${spec}
}, ${rest} })`;

test("a preview names the changed fields, and an unchanged one loads no client and sends nothing", async () => {
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  try {
    const program = (quota: number) => `${CLUSTER}
      new fleet.Queue("quiet", { cluster, spec: { resources: { gpu: { quota: ${quota} } } } });
      new fleet.NamespaceSecurity("quiet", { cluster });
      ${tpu("quiet")}`;
    const stack = world.stack(program(1));
    stack.writeFile("kubeconfig", proxy.kubeconfig);
    stack.env.KUBECONFIG = join(stack.directory, "kubeconfig");
    await stack.up();

    const loads = join(stack.directory, "loads");
    stack.writeFile(
      "spy.js",
      `const Module = require("module"), load = Module._load, fs = require("fs");
      Module._load = function (name) { fs.appendFileSync(${JSON.stringify(loads)}, name + "\\n"); return load.apply(this, arguments); };`,
    );
    stack.env.NODE_OPTIONS = `--require ${join(stack.directory, "spy.js")}`;
    proxy.requests.length = 0;
    await stack.up("--expect-no-changes");
    expect(proxy.requests).toEqual([]);
    expect(readFileSync(loads, "utf8")).toContain("zod");
    expect(readFileSync(loads, "utf8")).not.toMatch(/\.\/kubeconfig|ssh2|google-cloud|google-gax/);

    delete stack.env.NODE_OPTIONS;
    expect((await stack.write(program(8)).preview("--diff")).text).toMatch(/quota\s*: 1 => 8/);
    const { text } = await stack.preview();
    expect(text).toContain('Queue "quiet": spec.resources.gpu.quota 1 → 8.');
    expect(text).not.toMatch(/compute-fleet-review|In the cluster/);
    const plans = readRowPlans(JSON.parse((await stack.preview("--json")).stdout).diagnostics);
    expect([...plans.values()]).toMatchObject([{ changes: [{ field: "spec.resources.gpu.quota", after: "8" }] }]);
    expect(proxy.writes).toEqual([]);
  } finally {
    await proxy.stop();
  }
});

test("all mistakes are shown at once, on the resource's row and with no stack trace", async () => {
  const { code, text } = await world
    .stack(
      `${CLUSTER} new fleet.Queue("vision", { cluster, spec: { priorty: 1, resources: { gpu: { quota: 8, limit: 4 }, cpu: { quota: 0 } } } });`,
    )
    .tryPreview();
  expect(code).not.toBe(0);
  expect(text).toContain('Queue "vision": spec.priorty is not a known field. Did you mean "priority"?');
  expect(text).toContain('Queue "vision": spec.resources.gpu.limit is 4, below its quota of 8.');
  expect(text).toMatch(/compute-fleet:Queue \(vision\):\n\s+warning: Queue "vision"/);
  expect(text).not.toMatch(/^\s+at /m);
});

test("a Kubernetes provider as an option is refused, with the way out", async () => {
  // A real one would fail first, for want of its plugin.
  const { code, text } = await world
    .stack(`const provider = { __pkg: "kubernetes" }; new fleet.Queue("q", {}, { provider });`)
    .tryPreview();
  expect([code === 0, text]).toEqual([false, expect.stringContaining("Pass the connection as cluster")]);
});

test("with no default providers, an explicit one works; rows name their clusters, and end without their waits", async () => {
  const stack = world.stack(`const provider = new pulumi.ProviderResource("pulumi-nodejs", "dynamic", {});
    const cluster = { installCrds: true, kubeconfig: process.env.KUBECONFIG };
    new fleet.Queue("filed", { cluster: { renderYamlToDirectory: "out" } }, { provider });
    ${tpu("provided").replace(/\)$/, ", { provider })")}`);
  await stack.pulumi("config", "set", "--path", "pulumi:disable-default-providers[0]", "*");
  const { text } = await stack.up();
  expect(text).toMatch(/TPUNode "provided": In the cluster at https:.*\n\s+Creates the TPU/);
  expect(text).toContain("Waiting for");
  expect(text).toMatch(/provided created \(.*\) *\n/);
  await stack.destroy();
});

test("a rename fails without an alias; an alias, a stack rename and a failed destroy only change the owner", async () => {
  const program = (name: string, options = "{}") =>
    `${CLUSTER} new fleet.Queue("${name}", { cluster, metadata: { name: "kept" } }, ${options});`;
  const stack = world.stack(program("before"));
  await stack.up();
  const { metadata } = await world.get("queues", "kept");

  expect((await stack.write(program("after")).tryUp()).text).toContain('aliases: [{ name: "before" }]');
  await stack.write(program("after", '{ aliases: [{ name: "before" }] }')).up();
  expect((await world.get("queues", "kept")).metadata.annotations[OWNER]).toMatch(/::after$/);

  await stack.pulumi("stack", "rename", "renamed");
  await stack.up();
  expect((await world.get("queues", "kept")).metadata.annotations[STACK]).toBe(metadata.annotations[STACK]);

  stack.env.KUBECONFIG = "/nonexistent";
  expect((await stack.tryDestroy()).text).toContain("The resource stays in the state");
  delete stack.env.KUBECONFIG;
  await stack.pulumi("up", "--yes");
  const renamed = (await world.get("queues", "kept")).metadata;
  expect([renamed.uid, renamed.generation]).toEqual([metadata.uid, metadata.generation]);
  expect(renamed.annotations[OWNER]).toMatch(/^urn:pulumi:renamed::/);

  await stack.up("--replace", renamed.annotations[OWNER]);
  expect(await uidOf("queues", "kept")).not.toBe(metadata.uid);
});

test("a twin in another backend is refused and deletes nothing, and a state move takes the object along", async () => {
  const program = `${CLUSTER} new fleet.Queue("owned", { cluster, spec: { priority: Number(process.env.PRIORITY ?? 1) } });`;
  const stack = world.stack(`${program} new fleet.Queue("untargeted", { cluster });`);
  await stack.up("--target", "**::owned");
  expect(await stack.plan()).toEqual({ untargeted: "create" });
  const { metadata } = await world.get("queues", "owned");

  const twin = stack.twin().write(program);
  twin.env.PRIORITY = "2";
  for (const { text } of [await twin.tryPreview(), await twin.tryUp()])
    expect(text).toContain(`another stack with the same name (its id is ${metadata.annotations[STACK]})`);
  await twin.destroy();
  expect((await world.get("queues", "owned")).metadata).toEqual(metadata);

  const destination = world.stack(program);
  await destination.init();
  const move = ["state", "move", "--yes", "--source", stack.name, "--dest", destination.name];
  await destination.pulumi(...move, metadata.annotations[OWNER]);
  await destination.pulumi("up", "--yes");
  const moved = (await world.get("queues", "owned")).metadata;
  expect([moved.uid, moved.generation]).toEqual([metadata.uid, metadata.generation]);
  expect(moved.annotations[OWNER]).toContain(`urn:pulumi:${destination.name}::`);
  expect(moved.annotations[STACK]).not.toBe(metadata.annotations[STACK]);
});

test("inline stacks in one process have an id each, which two copies of the package share", async () => {
  const { directory } = world.stack(`${CLUSTER}
    for (const path of Object.keys(require.cache)) if (path.includes("/dist/sdk/")) delete require.cache[path];
    const copy = require("pulumi-compute-fleet");
    async function deploy(stackName) {
      const program = async () => {
        new fleet.Queue(stackName + "-a", { cluster });
        new copy.Queue(stackName + "-b", { cluster });
      };
      const stack = await pulumi.automation.LocalWorkspace.createStack({ stackName, projectName: "inline", program });
      await stack.up();
      const { resources } = (await stack.exportStack()).deployment;
      return resources.find(({ type }) => type === "pulumi:providers:pulumi").id;
    }
    Promise.all(["left", "right"].map(deploy)).then((ids) => console.log(JSON.stringify(ids)));`);
  const { code, stdout, stderr } = await world.sandbox.run(process.execPath, ["index.js"], { cwd: directory });
  expect([code, stderr]).toEqual([0, ""]);
  const [left, right] = JSON.parse(stdout);
  const queues = await Promise.all(["left-a", "left-b", "right-a", "right-b"].map((name) => world.get("queues", name)));
  expect(queues.map(({ metadata }) => metadata.annotations[STACK])).toEqual([left, left, right, right]);
  expect(left).not.toBe(right);
});

test("an alias keeps an object whose name was the default", async () => {
  const stack = world.stack(`${CLUSTER} new fleet.Queue("original", { cluster });`);
  await stack.up();
  const uid = await uidOf("queues", "original");
  const renamed = `${CLUSTER} new fleet.Queue("later", { cluster }, { aliases: [{ name: "original" }] });`;
  expect((await stack.write(renamed).up()).text).toContain('Its object keeps the name "original"');
  await stack.write(`${CLUSTER} new fleet.Queue("later", { cluster });`).up("--expect-no-changes");
  expect(await uidOf("queues", "original")).toBe(uid);
});

test("replacing one resource leaves a dependent whose values stay the same", async () => {
  const program = (description: string) => `${CLUSTER}
    const parent = new pulumi.ComponentResource("test:index:Group", "group");
    const first = ${tpu("first", `description: "${description}"`, "allowWipe: true")};
    ${tpu("second", "description: first.metadata.name")};
    new fleet.Queue("sibling-a", { cluster, spec: { displayName: first.status.serviceAccount } }, { parent });
    new fleet.Queue("sibling-b", { cluster }, { parent });`;
  const stack = world.stack(program("one"));
  await stack.preview();
  await stack.up();
  const [first, second] = [await uidOf("tpunodes", "first"), await uidOf("tpunodes", "second")];
  expect((await world.get("queues", "sibling-a")).metadata.annotations[OWNER]).toBe(
    (await stack.resources())["sibling-a"].urn,
  );

  expect(await stack.write(program("two")).plan()).toEqual({ first: "replace", "sibling-a": "update" });
  await stack.up();
  expect(await uidOf("tpunodes", "first")).not.toBe(first);
  expect(await uidOf("tpunodes", "second")).toBe(second);
});

test("a destroy that meets a pod of its own stack says to depend on the queue, and then works", async () => {
  const program = (options: string) => `${CLUSTER}
    const parent = new fleet.Queue("outer", { cluster });
    const queue = new fleet.Queue("inner", { cluster, spec: { parentQueue: parent.metadata.name } }, { customTimeouts: { delete: "3s" } });
    const kubectl = (command) => void require("child_process").execSync("kubectl " + command);
    const pods = {
      create: async () => (kubectl("run literal --image none --labels kai.scheduler/queue=inner"), { id: "literal" }),
      delete: async () => kubectl("delete pod literal"),
    };
    new (class extends pulumi.dynamic.Resource {})(pods, "literal", {}, ${options});`;
  const stack = world.stack(program("{}"));
  await stack.up();
  expect((await stack.tryDestroy()).text).toMatch(/in use by Pod "default.literal".*dependsOn/);
  await stack.write(program("{ dependsOn: [queue] }")).up();
  await stack.destroy();
  expect(await world.get("queues", "outer")).toBeUndefined();
});

test("a refresh sees drift and deletion, and the next up repairs them", async () => {
  const stack = world.stack(
    `${CLUSTER} for (const name of ["edited", "deleted"]) new fleet.Queue(name, { cluster, spec: { priority: 1 } });`,
  );
  await stack.up();
  await world.patch("queues", "edited", { spec: { priority: 9 } });
  await world.kubectl(["delete", "queues", "deleted"]);
  await stack.refresh();
  expect((await stack.up("--diff")).text).toMatch(/priority\s*: 9 => 1/);
  for (const name of ["edited", "deleted"]) expect((await world.get("queues", name)).spec.priority).toBe(1);
});

test("the kubernetes stack config is the default, and secrets stay encrypted through drift and failure", async () => {
  const kubeconfig = readFileSync(world.sandbox.env.KUBECONFIG!, "utf8");
  const credential = /(?:token|client-key-data)"?: "?([\w.+/=-]{16,})/.exec(kubeconfig)![1]!;
  const program = (more = "") => `${CLUSTER}
    new fleet.Queue("private", { cluster, spec: { ${more} } });
    const vm = new fleet.TPUVirtualMachine("configured", { cluster, spec: {
      projectRef: { external: pulumi.secret(process.env.PROJECT) }, metadata: { token: pulumi.secret(process.env.TOKEN) },
      location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base",
    } });
    Object.assign(exports, { status: vm.status, zone: vm.zone });`;
  const stack = world.stack(program());
  await world.kubectl(["create", "namespace", "configured"]);
  await stack.pulumi(
    "config",
    "set-all",
    "--plaintext",
    `kubernetes:kubeconfig=${kubeconfig}`,
    "--plaintext",
    "kubernetes:namespace=configured",
  );
  // Newer CLIs print the line of the program that declares a failing resource, so it cannot hold the markers.
  Object.assign(stack.env, { PROJECT: "planted-project", TOKEN: "planted-token", DURATION: "planted-duration" });
  stack.env.KUBECONFIG = "/nonexistent";
  const where = { namespace: "configured" };

  const results = [await stack.up("--diff")];
  const outputs = await stack.outputs();
  expect([outputs.zone, JSON.stringify(outputs.status)]).toEqual([
    "us-central2-b",
    expect.stringContaining("planted-project"),
  ]);

  // Release 0.1 kept the status and the record in plain text, and a refresh is enough to encrypt them.
  const exported = JSON.parse((await stack.pulumi("stack", "export", "--show-secrets")).stdout);
  const vm = exported.deployment.resources.find(({ urn }: any) => urn.endsWith("::configured"));
  const { status, record } = JSON.parse(vm.outputs.secrets.plaintext);
  Object.assign(vm.outputs, { status, record: { ...record, format: 1 }, secrets: undefined });
  stack.writeFile("state.json", JSON.stringify(exported));
  await stack.pulumi("stack", "import", "--file", "state.json");
  await world.patch("tpuvirtualmachines", "configured", { spec: { metadata: { token: "edited" } } }, where);
  const refreshed = await stack.refresh("--diff");
  expect(refreshed.text).not.toContain("planted-token");
  // Newer CLIs copy plain config into their own provider's entry, which only `--secret` encrypts.
  const { resources } = JSON.parse(await stack.export()).deployment;
  const states = [JSON.stringify(resources.filter(({ type }) => !type.startsWith("pulumi:providers:")))];
  await stack.pulumi("config", "set-all", "--secret", `kubernetes:kubeconfig=${kubeconfig}`);
  results.push(await stack.write(program("preemptMinRuntime: pulumi.secret(process.env.DURATION)")).tryUp("--diff"));
  results.push(await stack.write(program()).up("--diff"));
  states.push(await stack.export());

  expect(results[1]!.text).toContain("spec.preemptMinRuntime is");
  const object = await world.get("tpuvirtualmachines", "configured", where);
  expect(object.spec.metadata).toEqual({ token: "[secret]" });
  for (const text of [...results.map((result) => result.text), ...states, JSON.stringify(object)]) {
    expect(text).not.toContain("planted-");
    expect(text).not.toContain(credential);
  }
});

test("a half-finished create is recorded through a refresh, and then resumed", async () => {
  const program = (timeout: string) => `${CLUSTER}
    ${tpu("patient", "", 'mode: "controller"').replace(/\)$/, `, { customTimeouts: { create: "${timeout}" } })`)}`;
  const stack = world.stack(program("1s"));
  expect((await stack.tryUp()).text).toContain("Timed out after 1s");
  await stack.refresh();
  expect(await stack.plan()).toEqual({ patient: "update" });

  const conditions = [{ type: "Ready", status: "True", reason: "UpToDate" }];
  await world.patch(
    "tpunodes",
    "patient",
    { status: { observedGeneration: 1, conditions } },
    { subresource: "status" },
  );
  await stack.up();
  expect(await stack.plan()).toEqual({});
  await stack.destroy();
  expect(await world.get("tpunodes", "patient")).toBeUndefined();
});

test("compute-fleet crds prints CRDs that the cluster takes, and that count as ours", async () => {
  const { stdout } = await world.cli(["crds"]);
  await world.kubectl(["apply", "--server-side", "--force-conflicts", "--validate=strict", "-f", "-"], stdout);
  const crds = await world.list("crds");
  expect(
    crds.map(({ spec }) => `${spec.names.kind}${spec.versions[0].subresources?.status ? "/status" : ""}`).sort(),
  ).toEqual([
    "BaremetalMachine/status",
    "MachineInventoryPool/status",
    "Queue/status",
    "RangeAllocation",
    "TPUNode/status",
    "TPUVirtualMachine/status",
    "UserProvisionedMachinePool/status",
  ]);
  expect((await world.driver().resource("Queue", "printed").up({})).outputs.mode).toBe("direct");
  expect(await world.cli(["crds", "Queu"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"Queu" is not one of the kinds'),
  });
});
