import fc from "fast-check";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { runInNewContext } from "node:vm";
import { convert } from "../../../cli/conversion/convert";
import { printProgram } from "../../../cli/conversion/program";
import { readManifests } from "../../../cli/manifests";
import { leafPaths, withValueAt } from "../../../provider/common/json";
import { settingsOf } from "../../../provider/resources/machine-pool/software";

const FLEET = readFileSync(join(__dirname, "../../fixtures/fleet.yaml"), "utf8");

async function converted(input: string | Buffer | object[], options: any = {}) {
  const text = Array.isArray(input) ? JSON.stringify(input, undefined, 1) : input;
  const { entries, problems } = await readManifests(["-"], Readable.from([Buffer.from(text as string)]));
  expect(problems).toEqual([]);
  const sources = entries.map(({ object, lineOf, textOf }) => ({
    object,
    textOf,
    placeOf: (path: any) => `line ${lineOf(path)}`,
  }));
  const { drafts, messages } = await convert(sources, options);
  const program = printProgram(drafts, { installCrds: true }, options.adopt);
  return { program, remarks: messages.map(({ severity, place, message }) => `${place}: ${severity}: ${message}`) };
}

/** The constructor calls that a program makes. */
function run(program: string) {
  const calls: any[] = [];
  const constructorOf = (className: string) =>
    function (name: string, args: any, options: any) {
      calls.push({ className, name, args, options });
      return { metadata: { name: `<${args.metadata?.name ?? name}>` } };
    };
  runInNewContext(program.replace(/^import .*/gm, ""), {
    pulumi: {
      Config: class {
        requireSecret = (key: string) => `<secret ${key}>`;
      },
    },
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

const errorsOf = async (input: any, options?: any) =>
  (await converted(input, options)).remarks.filter((remark) => remark.includes(": error: "));
const argsOf = async (input: any) => run((await converted(input)).program)[0].args;
const tenant = (labels: unknown, annotations: object = {}, more: object = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: {
    name: "team",
    labels,
    annotations: { "openshift.io/sa.scc.uid-range": "1000680000/10000", ...annotations },
  },
  ...more,
});
const tpu = (name: string, metadata: object, annotations?: object) => ({
  apiVersion: "tpu.cnrm.cloud.google.com/v1alpha1",
  kind: "TPUVirtualMachine",
  metadata: { name, namespace: "a", annotations },
  spec: {
    projectRef: { external: "my-project" },
    location: "us-central2-b",
    acceleratorType: "v4-8",
    runtimeVersion: "tpu-ubuntu2204-base",
    metadata,
  },
});
const HOST = { ip: "192.0.2.1", port: 22, credentialRef: { name: "ssh" } };
const poolWith = (setup: any) => {
  const hosts = { [HOST.ip]: { node: "n1", software: { settings: settingsOf(HOST, setup).settings } } };
  const spec = { version: "1.34.3", cri: { type: "containerd", version: "1.7.27" }, pool: [HOST] };
  const annotations = { "compute-fleet/hosts": JSON.stringify({ claim: "urn", hosts }) };
  return infrastructure("UserProvisionedMachinePool", "p", spec, { annotations });
};
const machineWith = (claim: string) => [
  infrastructure(
    "BaremetalMachine",
    "m",
    { machineInventoryPoolRef: { name: "rack" } },
    { annotations: { "compute-fleet/mode": "direct" } },
  ),
  {
    apiVersion: "elemental.cattle.io/v1beta1",
    kind: "MachineInventory",
    metadata: {
      name: "host",
      namespace: "a",
      annotations: { "baremetal.alauda.io/owner-baremetalmachine": "m", "compute-fleet/claim": claim },
    },
  },
];

test("a queue keeps its absent quotas at 0, and an unlikely number gets its unit", async () => {
  const open = { limit: -1, overQuotaWeight: 1 };
  const resources = { gpu: { ...open, quota: 8 }, cpu: { ...open, quota: 64, limit: 128 }, memory: open };
  const { program, remarks } = await converted([queue("q", { resources })]);
  expect(run(program)[0].args.spec.resources).toMatchObject({
    cpu: { quota: "64m", limit: "128m" },
    memory: { quota: 0 },
  });
  expect(remarks).toContainEqual(
    expect.stringMatching(/warning: .*cpu.quota is 64, which the scheduler reads as "64m"/),
  );
  expect(remarks.join()).not.toContain("error");
});

test("a quota with no value, as a template leaves it, is not made 0 in silence", async () => {
  const { remarks } = await converted([queue("q", { resources: { gpu: { ...OPEN, quota: null } } })]);
  expect(remarks).toContainEqual(expect.stringMatching(/warning: .*gpu.quota has no value, so it counts as left out/));
});

test("a namespace whose labels OpenShift keeps in step keeps its Pod Security levels", async () => {
  const levels = { "pod-security.kubernetes.io/enforce": "baseline", "pod-security.kubernetes.io/audit": "restricted" };
  const synced = { "security.openshift.io/MinimallySufficientPodSecurityStandard": "baseline" };
  const { metadata, spec } = await argsOf([tenant(levels, synced)]);
  expect([spec.podSecurity, metadata]).toEqual([
    "baseline",
    { labels: { "pod-security.kubernetes.io/audit": "restricted" } },
  ]);
});

test.each<[string, (namespace: any) => object]>([
  ["a Project", (namespace) => ({ ...namespace, apiVersion: "project.openshift.io/v1", kind: "Project" })],
  ["a Project of OpenShift 3", (namespace) => ({ ...namespace, kind: "Project" })],
  [
    "a ProjectList",
    ({ metadata }) => ({ apiVersion: "project.openshift.io/v1", kind: "ProjectList", items: [{ metadata }] }),
  ],
])("%s is read as its Namespace", async (_, disguise) => {
  const namespace = tenant({ tier: "a" }, {}, { spec: { finalizers: ["kubernetes"] } });
  expect(await argsOf([disguise(namespace)])).toEqual(await argsOf([namespace]));
});

test("--namespaces takes an ordinary namespace, which is only warned about and keeps its enforced level", async () => {
  const labels = { "pod-security.kubernetes.io/enforce": "baseline" };
  const namespaces = ["web", "default", "kube-system"].map((name) => tenant({}, {}, { metadata: { name, labels } }));
  expect((await converted(namespaces)).remarks[0]).toMatch(/skipped: .*Add --namespaces/);
  const { program, remarks } = await converted(namespaces, { namespaces: true, adopt: true });
  expect(run(program)).toEqual([
    {
      className: "NamespaceSecurity",
      name: "web",
      args: { cluster: { installCrds: true }, metadata: { labels }, spec: { enforce: "warn" }, adopt: true },
      options: { protect: true },
    },
  ]);
  expect(remarks.join()).not.toContain("error");
});

test("a tenant whose NetworkPolicy and RoleBinding are not in the file is told what it lacks", async () => {
  const { remarks } = await converted([tenant({ "compute-fleet/tenant": "isolated" })]);
  expect(remarks.join()).toMatch(/warning: .*has no allowFrom.*warning: .*has no members/);
});

test.each(["{quota: 0,5, limit: 16}", "{quota: 1,000}", "{quota:8}"])(
  "the braces %s are an error at their line",
  async (gpu) => {
    const text = `apiVersion: scheduling.run.ai/v2\nkind: Queue\nmetadata: {name: q}\nspec:\n  resources:\n    gpu: ${gpu}\n`;
    expect(await readManifests(["-"], Readable.from([Buffer.from(text)]))).toMatchObject({
      entries: [],
      problems: [{ line: 6, message: expect.stringContaining("a key with no value") }],
    });
  },
);

test.each([
  ["an unknown field that is null", [queue("q", { priorty: null })], "spec.priorty is not a known field"],
  ["an unknown field that is empty", [queue("q", { parent: "" })], "spec.parent is not a known field"],
  ["a label that is null", [queue("q", {}, { labels: { tier: null } })], "metadata.labels.tier has no value"],
  ["labels that are a list", [tenant(["a=b"])], "metadata.labels is .* must be an object"],
  ["labels under a Namespace's spec", [tenant({}, {}, { spec: { labels: {} } })], "spec.labels is not a field"],
  ["a kind in lower case", [{ ...queue("q"), kind: "queue" }], "kind: Queue"],
  ["a kind in the plural", [{ ...queue("q"), kind: "Queues" }], "kind: Queue"],
  ["a misspelt group", [{ ...queue("q"), apiVersion: "scheduling.runai/v2" }], "apiVersion: scheduling.run.ai/v2"],
  ["a group that is left out", [{ ...queue("q"), apiVersion: "v2" }], "apiVersion: scheduling.run.ai/v2"],
  ["a group in capitals", [{ ...queue("q"), apiVersion: "SCHEDULING.RUN.AI/v2" }], "apiVersion: scheduling.run.ai/v2"],
  ["a damaged claim", machineWith("{not json"), 'MachineInventory "a/host" cannot be read'],
  ["a claim that says nothing of the host", machineWith('{"hostname":"h"}'), "does not say what its host runs"],
  [
    "a claim whose recipe is empty",
    machineWith('{"hostname":"h","recipe":{}}'),
    'MachineInventory "a/host" cannot be read',
  ],
  [
    "a pool with kubelet flags",
    [poolWith({ kubeletArgs: { "max-pods": "50" } })],
    "setup.env of 192.0.2.1. Copy setup",
  ],
  ["a pool with an environment", [poolWith({ env: { HTTPS_PROXY: "proxy" } })], "Copy setup"],
  [
    "an abandon annotation that may be direct mode's own",
    [tpu("t", {}, { "compute-fleet/mode": "direct", "cnrm.cloud.google.com/deletion-policy": "abandon" })],
    "keeps a deleted TPU running",
  ],
  [
    "a damaged UID ledger",
    [
      tenant({}),
      {
        apiVersion: "security.internal.openshift.io/v1",
        kind: "RangeAllocation",
        metadata: { name: "scc-uid" },
        range: "x",
      },
    ],
    '"scc-uid" is damaged',
  ],
])("%s is an error, and no silent change of meaning", async (_, objects, message) => {
  expect(await errorsOf(objects, { adopt: true })).toContainEqual(expect.stringMatching(new RegExp(message)));
});

test("a pool with no setup, and a machine with a sound claim, are no error", async () => {
  const machine = machineWith(JSON.stringify({ hostname: "h", recipe: { image: "os:1", version: "v1.34.3" } }));
  expect(await errorsOf([poolWith(undefined), ...machine], { adopt: true })).toEqual([]);
  expect((await argsOf(machine)).version).toBe("v1.34.3");
});

test("a secret's placeholder becomes a secret of the stack's config, under a key of its own", async () => {
  const objects = [
    tpu("t", { "startup-script": "[secret]", "startup.script": "plain" }),
    queue("t", { displayName: "[secret]" }),
  ];
  const { program, remarks } = await converted(objects);
  expect(run(program).map(({ args }: any) => args.spec)).toMatchObject([
    { metadata: { "startup-script": "<secret t-metadata-startup-script>", "startup.script": "plain" } },
    { displayName: "<secret t-displayName>" },
  ]);
  expect(remarks.filter((remark) => remark.includes("error"))).toEqual([
    expect.stringContaining("pulumi config set --secret t-metadata-startup-script"),
    expect.stringContaining("pulumi config set --secret t-displayName"),
  ]);
});

test("so does an image that a host's claim keeps secret", async () => {
  const claim = JSON.stringify({ hostname: "h", recipe: { image: "[secret] sha256:0a1b" } });
  expect((await argsOf(machineWith(claim))).image).toBe("<secret m-image>");
});

test("a pool whose record of its hosts is damaged is an error that names it", async () => {
  const pool = withValueAt(poolWith(undefined), ["metadata", "annotations", "compute-fleet/hosts"], "{");
  expect((await converted([pool])).remarks).toContainEqual(
    expect.stringMatching(/error: UserProvisionedMachinePool "p": The annotation compute-fleet\/hosts cannot be read/),
  );
});

test.each<[object, object, object]>([
  [
    { "compute-fleet/default-queue": "a", "compute-fleet/inject-defaults": "true" },
    { "compute-fleet/allowed-queues": "b,c", "compute-fleet/policy-revision": "2" },
    { queues: { default: "a", allowed: ["b", "c"] } },
  ],
  [{}, { "compute-fleet/policy-revision": "2" }, { injectDefaults: false }],
  [{}, {}, {}],
])("a tenant with the labels %j and the annotations %j keeps its rules", async (labels, annotations, rules) => {
  const { program } = await converted([tenant({ "compute-fleet/enforce": "deny", ...labels }, annotations)]);
  const { queues, injectDefaults } = run(program)[0].args.spec;
  expect({ queues, injectDefaults }).toEqual(rules);
});

test("no value of the wrong type anywhere in an object makes it throw", async () => {
  const ledger = {
    apiVersion: "security.internal.openshift.io/v1",
    kind: "RangeAllocation",
    metadata: { name: "scc-uid" },
  };
  const groups = [
    [queue("q", { parentQueue: "p" }, { labels: { a: "b" } })],
    [
      tenant({ "compute-fleet/enforce": "deny" }, { "compute-fleet/exempt-service-accounts": "a" }),
      { ...ledger, range: "1000000000-1999999999/10000", data: "" },
    ],
    [tpu("t", { a: "b" }, { "compute-fleet/owner": "urn:pulumi:a::b::c::d" })],
    [poolWith(undefined)],
    machineWith('{"hostname":"h"}'),
  ];
  for (const objects of groups) {
    const paths = leafPaths(objects, []).flatMap((leaf) => leaf.map((_, depth) => leaf.slice(0, depth + 1)));
    const inner = paths.filter(
      (path) => path.length > 2 || !["apiVersion", "kind", undefined].includes(path[1] as string),
    );
    for (const path of new Map(inner.map((path) => [path.join(), path])).values()) {
      for (const junk of [null, 7, "x", [1], { a: 1 }]) {
        const sources = withValueAt(objects, path, junk).map((object: any) => ({
          object,
          placeOf: () => "",
          textOf: () => undefined,
        }));
        const printed = await convert(sources, { adopt: true })
          .then(({ drafts }) => printProgram(drafts, {}, true))
          .catch((error) => error.stack);
        expect([path, junk, printed]).toEqual([path, junk, expect.stringMatching(/^import/)]);
      }
    }
  }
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
    const sources = objects.map((object) => ({ object, placeOf: () => "", textOf: () => undefined }));
    const [parent, child] = run(printProgram((await convert(sources, {})).drafts, {}, false));
    expect([parent.name, parent.args.spec.displayName, Object.entries(parent.args.metadata.annotations)]).toEqual([
      name,
      value,
      [[key, value]],
    ]);
    expect(child.args.spec.parentQueue).toBe(`<${name}>`);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a label that is not valid has its own line", async () => {
  const pool = withValueAt(poolWith(undefined), ["metadata", "labels"], { team: "a", "a b": "c" });
  const lines = JSON.stringify([pool], undefined, 1).split("\n");
  const line = lines.findIndex((text) => text.includes('"a b"')) + 1;
  expect(await errorsOf([pool])).toEqual([expect.stringMatching(`^line ${line}: .*has the key "a b"`)]);
});
