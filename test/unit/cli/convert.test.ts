import fc from "fast-check";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { runInNewContext } from "node:vm";
import { convert } from "../../../cli/conversion/convert";
import { printProgram } from "../../../cli/conversion/program";
import { readManifests } from "../../../cli/manifests";

const FLEET = readFileSync(join(__dirname, "../../fixtures/fleet.yaml"), "utf8");

async function converted(input: string | Buffer | object[], options: any = {}) {
  const text = Array.isArray(input) ? JSON.stringify(input, undefined, 1) : input;
  const { entries, problems } = await readManifests(["-"], Readable.from([Buffer.from(text as string)]));
  expect(problems).toEqual([]);
  const originals = entries.map(({ object, lineOf, textOf }) => ({
    object,
    textOf,
    placeOf: (path: any) => `line ${lineOf(path)}`,
  }));
  const { drafts, remarks } = convert(originals, options);
  const program = printProgram(drafts, { installCrds: true }, options.adopt);
  return { program, remarks: remarks.map(({ severity, place, message }) => `${place}: ${severity}: ${message}`) };
}

/** The constructor calls that a program makes. */
function run(program: string) {
  const calls: any[] = [];
  const constructorOf = (className: string) =>
    function (name: string, args: any, options: any) {
      calls.push({ className, name, args, options });
      return { metadata: { name: `<${args.metadata?.name ?? name}>` } };
    };
  runInNewContext(program.replace(/^import .*/, ""), {
    fleet: new Proxy({}, { get: (_, name: string) => constructorOf(name) }),
  });
  return JSON.parse(JSON.stringify(calls));
}

const OPEN = { quota: 0, limit: -1, overQuotaWeight: 1 };
const queue = (name: string, spec: object = {}, metadata: object = {}) => ({
  apiVersion: "scheduling.run.ai/v2",
  kind: "Queue",
  metadata: { name, ...metadata },
  spec: { resources: { gpu: OPEN, cpu: OPEN, memory: OPEN }, ...spec },
});
const infrastructure = (kind: string, name: string, spec: object, metadata: object = {}) => ({
  apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
  kind,
  metadata: { name, namespace: "a", ...metadata },
  spec,
});

test("prints a tidy program that means what the manifests meant", async () => {
  const { program, remarks } = await converted(FLEET);
  expect(program).toBe(`import * as fleet from "pulumi-compute-fleet";

const cluster = { installCrds: true };

const researchQueue = new fleet.Queue("research", {
  cluster,
  spec: {
    resources: {
      gpu: { quota: 8, limit: 16, overQuotaWeight: 1 },
      cpu: { quota: 64000, limit: -1, overQuotaWeight: 1 },
      memory: { quota: 512000, limit: -1, overQuotaWeight: 0 },
    },
  },
});

new fleet.Queue("vision", {
  cluster,
  spec: {
    parentQueue: researchQueue.metadata.name,
    resources: {
      gpu: { quota: 4, limit: 8, overQuotaWeight: 1 },
      cpu: { quota: 8000, limit: -1, overQuotaWeight: 1 },
      memory: { quota: 64000, limit: -1, overQuotaWeight: 1 },
    },
  },
});

new fleet.TPUNode("trainer", {
  cluster,
  metadata: { namespace: "default" },
  spec: {
    projectRef: { external: "my-project" },
    zone: "us-central1-b",
    acceleratorType: "v3-8",
    tensorflowVersion: "2.10",
  },
});

new fleet.NamespaceSecurity("team-a", {
  cluster,
  metadata: { labels: { tier: "1" } },
  spec: { uidRange: "1000680000/10000", supplementalGroups: "1000680000/10000", mcs: "s0:c26,c15", enforce: "off" },
});
`);
  expect(remarks).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^line 25: warning: Queue "research": spec.resources lacks memory.overQuotaWeight/),
      expect.stringMatching(/^line 53: skipped: Secret "gpu-ssh"/),
    ]),
  );
  expect(remarks.join()).not.toMatch(/error|planted/);
});

test.each([
  ["CRLF", FLEET.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\ufeff${FLEET}`],
  ["UTF-16 from PowerShell", Buffer.from(`\ufeff${FLEET.replaceAll("\n", "\r\n")}`, "utf16le")],
])("a file with %s gives the same result as the clean one", async (_, variant) => {
  expect(await converted(variant)).toEqual(await converted(FLEET));
});

test("an absent limit becomes upstream's 0, and what a preview would refuse has its line", async () => {
  const { program, remarks } = await converted(`apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: { name: vision }
spec:
  priorty: 1
  resources:
    gpu:
      quota: 8
sepc: {}
`);
  expect(run(program)[0].args.spec.resources.gpu).toEqual({ quota: 8, limit: 0, overQuotaWeight: 0 });
  expect(remarks.filter((remark) => remark.includes("error"))).toEqual([
    expect.stringContaining('line 9: error: Queue "vision": sepc is not a field'),
    expect.stringContaining('line 5: error: Queue "vision": spec.priorty is not a known field'),
    expect.stringContaining('line 7: error: Queue "vision": spec.resources.gpu.limit is 0, below its quota of 8'),
  ]);
});

test.each([
  ["a cycle", [queue("a", { parentQueue: "b" }), queue("b", { parentQueue: "a" })], "cycle"],
  [
    "a host in two pools",
    ["a", "b"].map((name) =>
      infrastructure("MachineInventoryPool", name, { clusterName: "c", machineInventories: [{ name: "host" }] }),
    ),
    "host",
  ],
  ["a repeated object", [queue("a"), queue("a")], "It is also defined at line"],
  [
    "another API version",
    [{ ...queue("a"), apiVersion: "scheduling.run.ai/v1" }],
    "only scheduling.run.ai/v2 is known",
  ],
  ["no name", [{ ...queue("a"), metadata: { generateName: "a-" } }], "metadata.name is missing"],
  ["a spec that is text", [{ ...queue("a"), spec: "none" }], "must be an object"],
])("%s is an error, and the program still runs", async (_, objects, message) => {
  const { program, remarks } = await converted(objects);
  expect(remarks).toContainEqual(expect.stringMatching(new RegExp(`error: .*${message}`)));
  expect(() => run(program)).not.toThrow();
});

test("a machine depends on the pool in its own namespace, and names stay distinct", async () => {
  const pool = (namespace: string) =>
    infrastructure("MachineInventoryPool", "1-rack", { clusterName: namespace }, { namespace });
  const spec = { machineInventoryPoolRef: { name: "1-rack" }, providerID: "baremetal:///inventory-1" };
  const { program } = await converted(
    [infrastructure("BaremetalMachine", "m", spec, { namespace: "b" }), pool("a"), pool("b")],
    { adopt: true },
  );
  expect(run(program)).toMatchObject([
    { name: "1-rack", args: { metadata: { namespace: "b" }, adopt: true }, options: { protect: true } },
    { name: "m", args: { spec: { machineInventoryPoolRef: { name: "<1-rack>" } } }, options: { protect: true } },
    { name: "a-1-rack", args: { metadata: { name: "1-rack", namespace: "a" } } },
  ]);
  expect(program).not.toContain("providerID");
});

test("a pool keeps the empty list of taints that lets a master run workloads", async () => {
  const host = { ip: "192.0.2.1", port: 22, credentialRef: { name: "ssh" }, taints: [], labels: {} };
  const spec = { role: "master", version: "1.34.3", cri: { type: "containerd", version: "1.7.27-4" }, pool: [host] };
  const [call] = run((await converted([infrastructure("UserProvisionedMachinePool", "p", spec)])).program);
  expect([call.className, call.args.spec.pool]).toEqual(["MachinePool", [{ ...host, labels: undefined }]]);
});

test("names and values stay text", async () => {
  const hostile = fc.oneof(
    fc.string({ unit: "binary", minLength: 1 }),
    fc.constantFrom('"); process.exit(); ("', "${a}`", "*/", "__proto__", "class", "\u202e"),
  );
  const property = fc.asyncProperty(hostile, hostile, hostile, async (name, key, value) => {
    const annotations = Object.fromEntries([[key, value]]);
    const objects = [
      queue(name, { displayName: value }, { annotations }),
      queue(`${name}-child`, { parentQueue: name }),
    ];
    const originals = objects.map((object) => ({ object, placeOf: () => "", textOf: () => undefined }));
    const [parent, child] = run(printProgram(convert(originals, {}).drafts, {}, false));
    expect([parent.name, parent.args.spec.displayName, Object.entries(parent.args.metadata.annotations)]).toEqual([
      name,
      value,
      [[key, value]],
    ]);
    expect(child.args.spec.parentQueue).toBe(`<${name}>`);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
