import { readTpuReport } from "../../../cli/tpus-report";
import { kubeconfigWithRole } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";
import { ABANDON, BRIEF, type ClassName, tpuFixture, WIPE, ZONE } from "../tpu/fixture";

const world = useSandbox();
const HOUR_MS = 3_600_000;
const PLAIN = { acceleratorType: "v5litepod-4", runtimeVersion: "v2-alpha-tpuv5-lite" };
let kubeconfig: string;

beforeAll(async () => void (kubeconfig = await kubeconfigWithRole(world, "previewer")));

function fixture(always: object = {}, className: ClassName = "TPUVirtualMachine") {
  const t = tpuFixture(world, className, always);
  const rows = async (hours = 0) => (await readTpuReport(t.project, { kubeconfig }, Date.now() + hours * HOUR_MS)).tpus;
  return {
    ...t,
    rows,
    /** As they would be some hours from now. */
    findings: async (hours = 0) =>
      (await rows(hours)).map(({ id, finding }) => `${id.replace(t.name, "*")} ${finding}`),
    cli: (...args: string[]) => world.cli(["tpus", "--project", t.project, "--kubeconfig", kubeconfig, ...args]),
  };
}

test("it lists every page and zone, changes nothing, and names a zone that it cannot see", async () => {
  const t = fixture({ queued: {} });
  await t.up({ location: "us-west4-a" });
  for (const id of ["a", "b", "c", "d"]) await t.createByHand("v2", PLAIN, id);
  await t.createByHand("v2", { ...PLAIN, labels: { "compute-fleet-id": "of-another-cluster" } }, "e");
  const writes = await t.writes();

  const { code, stdout } = await t.cli();
  expect([code, stdout.match(/ owner unknown/g)?.length, stdout.includes("gcloud")]).toEqual([0, 5, false]);
  expect(stdout).toMatch(/request +us-west4-a +tpu-\d+ +ACTIVE +0m +16 +TPUVirtualMachine default\/tpu-\d+ \(\S+\)/);

  await t.tpu.setZone(t.project, ZONE, "unreachable");
  const partial = await t.cli("--json");
  expect([partial.code, JSON.parse(partial.stdout)]).toMatchObject([
    1,
    { unreachable: [ZONE], tpus: [{ kind: "node", finding: "owned" }, { kind: "request" }] },
  ]);
  expect(await t.writes()).toEqual(writes);
});

test("a TPU that has lost its object is flagged, unless the cluster cannot be read", async () => {
  const t = fixture();
  await t.up();
  await world.kubectl(["delete", "tpuvirtualmachine", t.name]);
  expect(await t.cli()).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(
      `gcloud compute tpus tpu-vm delete ${t.name} --project ${t.project} --zone ${ZONE}\n`,
    ),
  });
  expect(await readTpuReport(t.project, { kubeconfig: "/nonexistent" })).toMatchObject({
    tpus: [{ finding: "unknown", deleteCommand: undefined }],
    notChecked: [expect.any(String)],
  });
  await t.refresh();
  await t.up();
  expect([await t.findings(9), await t.writes()]).toEqual([["* owned"], ["CreateNode"]]);
});

test("slices are deleted through their request, by one command", async () => {
  const t = fixture({ queued: {}, slices: 2 });
  await t.up();
  expect((await t.rows(9)).map(({ finding, chips }) => `${finding} ${chips}`)).toEqual([
    "owned 32",
    "owned 16",
    "owned 16",
  ]);
  await world.kubectl(["delete", "tpuvirtualmachine", t.name]);
  expect((await t.cli()).stdout.match(/gcloud.*/g)).toEqual([
    `gcloud compute tpus queued-resources delete ${t.name} --project ${t.project} --zone ${ZONE} --force`,
  ]);
});

test("a running create is flagged only once its own time-out has passed, and never after it has finished", async () => {
  const t = fixture({ customTimeouts: { create: "3h" } });
  await t.tpu.holdOperations(t.project);
  const running = t.up();
  await t.reaches("CREATING");
  // The object is as a kill would leave it.
  expect([await t.findings(2), await t.findings(4)]).toEqual([["* creating"], ["* unfinished"]]);
  await t.tpu.releaseOperations(t.project);
  await running;
  expect(await t.findings(4)).toEqual(["* owned"]);
});

test("a create that failed is flagged, until another run goes on with it", async () => {
  const t = fixture();
  await t.tpu.holdOperations(t.project);
  await t.failure({}, BRIEF);
  expect(await t.findings(1)).toEqual(["* unfinished"]);
  const running = t.up({}, { customTimeouts: { update: "3h" } });
  await eventually(async () => expect(await t.findings(1)).toEqual(["* creating"]));
  await t.tpu.releaseOperations(t.project);
  await running;
  expect(await t.findings(9)).toEqual(["* owned"]);
});

test("a request that was not waited for, and a node whose update failed, are owned", async () => {
  const waiting = fixture({ queued: {}, wait: false });
  await waiting.tpu.setZone(waiting.project, ZONE, "stockout");
  await waiting.up();
  const updated = fixture();
  await updated.up();
  await updated.tpu.holdOperations(updated.project);
  await updated.failure({ description: "new" }, BRIEF);
  expect([await waiting.findings(9), await updated.findings(9)]).toEqual([["* owned"], ["* owned"]]);
});

test("of an unfinished replacement, only the new slice is flagged", async () => {
  const t = fixture({ replacement: "createFirst", ...WIPE });
  await t.up();
  await t.tpu.holdOperations(t.project);
  const running = t.up({ acceleratorType: "v5litepod-32" });
  await eventually(async () => expect(await t.findings()).toEqual(["* owned", "*-alt creating"]));
  expect(await t.findings(9)).toEqual(["* owned", "*-alt unfinished"]);
  await t.tpu.releaseOperations(t.project);
  await running;
  expect(await t.findings(9)).toEqual(["*-alt owned"]);
});

test.each([
  ["a node and the request that still has its label", "TPUVirtualMachine", { queued: {} }, ["* unknown", "* unknown"]],
  ["a v1 node, whose label stays", "TPUNode", { api: "v1" }, ["* unknown"]],
] as const)("what was abandoned on purpose is not flagged: %s", async (_, className, rest, findings) => {
  const t = fixture({ metadata: ABANDON, ...rest }, className);
  await t.up();
  await t.destroy();
  expect(await t.findings(9)).toEqual(findings);
});

test("the project of a deployed TPU does not follow the shell, but follows the stack config", async () => {
  const stack = world.stack(`
    new fleet.TPUVirtualMachine("ambient", { cluster: { installCrds: true }, spec: { location: "${ZONE}", ...${JSON.stringify(PLAIN)} } });`);
  await stack.pulumi("config", "set", "--secret", "gcp:accessToken", "ya29.MARKER");
  stack.env = { GOOGLE_CLOUD_PROJECT: "first" };
  await stack.up();
  expect(await world.sandbox.tpu.nodes("first")).toHaveLength(1);
  expect(await stack.export()).toMatch(/^(?![^]*MARKER)[^]*accessToken/);

  stack.env = { GOOGLE_PROJECT: "second" };
  expect(JSON.stringify(await stack.pulumi("preview", "--expect-no-changes"))).toMatch(/stays.*first.*second/);
  stack.env = {};
  await stack.pulumi("preview", "--expect-no-changes");
  await stack.pulumi("config", "set", "gcp:project", "second");
  expect((await stack.tryUp()).text).toContain("allowWipe");
}, 180_000);

test("the script that checks a project passes against the emulator, and leaves nothing", async () => {
  const { directory } = world.example("tpu-check");
  const { code, stdout, stderr } = await world.sandbox.run("sh", ["check.sh", "checked"], { cwd: directory });
  expect([code, stdout + stderr]).toEqual([0, expect.stringMatching(/Passed, and fleet-check-\d+ is gone/)]);
  const writes = (await world.sandbox.tpu.calls("checked")).filter(({ write }) => write).map(({ method }) => method);
  expect([writes, await world.sandbox.tpu.nodes("checked")]).toEqual([["CreateNode", "UpdateNode", "DeleteNode"], []]);
}, 180_000);
