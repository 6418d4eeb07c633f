// What only the real engine can show: its ways with unknowns, aliases, replacements, secrets and logs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox();
const OWNER = "compute-fleet/owner";
const CLUSTER = "const cluster = { installCrds: true };";
const uidOf = async (kind: string, name: string) => (await world.get(kind, name)).metadata.uid;

const tpu = (name: string, spec = "", rest = "") => `new fleet.TPUNode("${name}", { cluster, spec: {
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
    expect(readFileSync(loads, "utf8")).not.toMatch(/client-node|ssh2|google-cloud|google-gax/);

    delete stack.env.NODE_OPTIONS;
    expect((await stack.write(program(8)).preview("--diff")).text).toMatch(/quota\s*: 1 => 8/);
    expect(proxy.writes).toEqual([]);
  } finally {
    await proxy.stop();
  }
});

test("all mistakes are shown at once, on the resource's row and with no stack trace", async () => {
  const { code, text } = await world
    .stack(
      `${CLUSTER} new fleet.Queue("vision", { cluster, spec: { priorty: 1, resources: { gpu: { quota: 8, limit: 4 } } } });`,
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

test("a rename fails without an alias; an alias and a stack rename only move the mark", async () => {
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
  const renamed = (await world.get("queues", "kept")).metadata;
  expect([renamed.uid, renamed.generation]).toEqual([metadata.uid, metadata.generation]);
  expect(renamed.annotations[OWNER]).toMatch(/^urn:pulumi:renamed::/);

  await stack.up("--replace", renamed.annotations[OWNER]);
  expect(await uidOf("queues", "kept")).not.toBe(metadata.uid);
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
    new fleet.Queue("private", { cluster, spec: { displayName: pulumi.secret(process.env.NAME), ${more} } });
    ${tpu("configured")}`;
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
  Object.assign(stack.env, { KUBECONFIG: "/nonexistent", NAME: "planted-secret", DURATION: "planted-duration" });

  const results = [await stack.up("--diff")];
  expect(await world.get("tpunodes", "configured", { namespace: "configured" })).toBeDefined();
  await world.patch("queues", "private", { spec: { displayName: "edited", priority: 3 } });
  results.push(await stack.refresh("--diff"));
  // Newer CLIs copy plain config into their own provider's entry, which only `--secret` encrypts.
  const { resources } = JSON.parse(await stack.export()).deployment;
  const states = [JSON.stringify(resources.filter(({ type }) => !type.startsWith("pulumi:providers:")))];
  await stack.pulumi("config", "set-all", "--secret", `kubernetes:kubeconfig=${kubeconfig}`);
  results.push(await stack.write(program("preemptMinRuntime: pulumi.secret(process.env.DURATION)")).tryUp("--diff"));
  results.push(await stack.write(program()).up("--diff"));
  states.push(await stack.export());

  expect(results[2]!.text).toContain("spec.preemptMinRuntime is");
  expect((await world.get("queues", "private")).spec.displayName).toBe("planted-secret");
  for (const text of [...results.map((result) => result.text), ...states]) {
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
