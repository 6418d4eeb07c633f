import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { eventually, useSandbox } from "../../support/world";

const world = useSandbox();
const tpu = () => world.sandbox.tpu;
const writes = async (project: string) =>
  (await tpu().calls(project)).filter(({ write }) => write).map(({ method }) => method);

const KEY_MARKER = "private-key-marker-7f3a";

test("a TPUNode is created, reimaged, made again after a preemption, replaced and deleted", async () => {
  const program = (spec: object) => `
    const node = new fleet.TPUNode("trainer", { cluster: { installCrds: true }, api: "v1", allowWipe: true, spec: {
      zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0", ...${JSON.stringify(spec)},
    } });
    exports.status = node.status;`;
  const stack = world.stack(program({}));
  const key = JSON.stringify({ private_key: KEY_MARKER });
  await stack.pulumi("config", "set-all", "--plaintext", "gcp:project=story", "--secret", `gcp:credentials=${key}`);

  const { text } = await stack.up();
  expect(text.split("Diagnostics:")[1].match(/Google has retired/g)).toHaveLength(1);
  const [node] = await tpu().nodes("story");
  expect(node).toMatchObject({ name: "projects/story/locations/us-central1-b/nodes/trainer", state: "READY" });
  const object = await world.get("tpunode", "trainer");
  expect(object.spec.projectRef).toEqual({ external: "story" });
  expect(object.status).toMatchObject({
    conditions: [{ type: "Ready", status: "True", reason: "UpToDate" }],
    networkEndpoints: node.networkEndpoints,
    serviceAccount: node.serviceAccount,
    observedGeneration: 1,
  });
  const state = await stack.export();
  expect(state).toContain(node.networkEndpoints[0].ipAddress);
  expect(text + state + JSON.stringify(object)).not.toContain(KEY_MARKER);

  await stack.write(program({ tensorflowVersion: "2.14.0", network: "default" })).up();
  expect(await tpu().nodes("story")).toMatchObject([{ tensorflowVersion: "2.14.0", createTime: node.createTime }]);

  await tpu().preempt(node.name);
  expect((await stack.up("--refresh")).text).toContain("the node is PREEMPTED");
  expect(await tpu().nodes("story")).toMatchObject([{ state: "READY", tensorflowVersion: "2.14.0" }]);

  expect((await stack.write(program({ acceleratorType: "v3-32" })).up()).text).toContain("1 replaced");
  expect(await tpu().nodes("story")).toMatchObject([{ acceleratorType: "v3-32" }]);

  await stack.destroy();
  expect(await tpu().nodes("story")).toEqual([]);
  expect(await world.get("tpunode", "trainer")).toBeUndefined();
  const remade = ["DeleteNode", "CreateNode"];
  expect(await writes("story")).toEqual(["CreateNode", "ReimageNode", ...remade, ...remade, "DeleteNode"]);
});

test("examples/tpu deploys through a stockout, and a second run changes nothing", async () => {
  const stack = world.example("tpu");
  await tpu().setZone("my-project", "us-west4-a", "stockout");
  await tpu().setProject("my-project", "v2-only");
  const { text } = await stack.up();
  expect(text.split("Diagnostics:")[1].match(/warning: .*/g)).toEqual([
    expect.stringContaining("us-west4-a is out of stock"),
  ]);

  const nodes = await tpu().nodes("my-project");
  const serving = nodes.find(({ name }) => name === "projects/my-project/locations/us-south1-a/nodes/serving");
  expect(nodes.map(({ state }) => state)).toEqual(["READY", "READY", "READY"]);
  expect(await tpu().queuedResources("my-project")).toMatchObject([{ state: { state: "ACTIVE" }, spot: {} }]);
  expect(await stack.outputs()).toEqual({
    trainerAddress: nodes.find(({ name }) => name.endsWith("trainer"))?.networkEndpoints[0].ipAddress,
    zone: "us-south1-a",
    chips: 16,
    workers: 4,
    endpoints: serving?.networkEndpoints.map(({ ipAddress, port, accessConfig }) => ({
      ipAddress,
      port,
      ...accessConfig,
    })),
    sweepChips: 8,
  });

  await stack.up("--refresh", "--expect-no-changes");
  await stack.destroy();
  expect([...(await tpu().nodes("my-project")), ...(await tpu().queuedResources("my-project"))]).toEqual([]);
});

/** Kills a process and all that it started. The engine puts its provider in a process group of its own. */
function killTree(root: number) {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n");
  const parents = table.map((row) => row.trim().split(/\s+/).map(Number));
  const doomed = [root];
  for (const pid of doomed) doomed.push(...parents.filter(([, parent]) => parent === pid).map(([child]) => child));
  spawnSync("kill", ["-KILL", ...doomed.map(String)]);
}

test("a node and a request that a killed run asked for are picked up, updated in place and deleted", async () => {
  const program = (script: string) => `
    const args = { cluster: { installCrds: true }, spec: {
      location: "us-west4-a", acceleratorType: "v6e-4", runtimeVersion: "v2-alpha-tpuv6e",
      metadata: { "startup-script": pulumi.secret("${script}") },
    } };
    exports.zone = new fleet.TPUVirtualMachine("plain", args).zone;
    new fleet.TPUVirtualMachine("queued", { ...args, queued: {} });`;
  const stack = world.stack(program("first-script"));
  await stack.pulumi("config", "set", "--secret", "gcp:project", "killed");
  await tpu().holdOperations("killed");
  await tpu().addFault({ project: "killed", kind: "hang", method: "write", times: 2 });

  const flags = ["--yes", "--skip-preview", "--non-interactive"];
  const cli = world.sandbox.spawn("pulumi", ["up", ...flags], { cwd: stack.directory, stdio: "ignore" });
  await eventually(async () => expect(await writes("killed")).toHaveLength(2));
  killTree(cli.pid!);
  await once(cli, "exit");
  await tpu().releaseOperations("killed");

  await stack.pulumi("cancel", "--yes");
  await stack.refresh("--clear-pending-creates");
  await stack.write(program("second-script")).up();
  const updated = { state: "READY", metadata: { "startup-script": "second-script" } };
  expect(await tpu().nodes("killed")).toMatchObject([updated, updated]);
  expect((await writes("killed")).sort()).toEqual(["CreateNode", "CreateQueuedResource", "UpdateNode", "UpdateNode"]);
  const state = await stack.export();
  expect(state + JSON.stringify(await world.list("tpuvirtualmachines"))).not.toMatch(/(first|second)-script|killed/);
  expect((await stack.pulumi("stack", "output", "zone", "--show-secrets")).text).toContain("us-west4-a");

  await stack.destroy();
  expect([...(await tpu().nodes("killed")), ...(await tpu().queuedResources("killed"))]).toEqual([]);
});

test("without an emulator or credentials, the deployment stops before it dials", async () => {
  // The sandbox has a home of its own, no GOOGLE_ variable and no metadata server to find.
  const stack = world.stack(`
    new fleet.TPUNode("unsigned", { cluster: { installCrds: true }, spec: {
      projectRef: { external: "p" }, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0",
    } });`);
  stack.env = { TPU_EMULATOR_HOST: "", METADATA_SERVER_DETECTION: "none" };
  const { code, text } = await stack.tryUp();
  expect(code).not.toBe(0);
  expect(text).toContain('TPUNode "unsigned": No Google credentials were found. Run `gcloud auth');
  expect(await world.get("tpunode", "unsigned")).toBeUndefined();
});
