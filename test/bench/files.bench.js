// Runs `convert` and `queues -f` over files of one size and of four times that size, with no cluster:
// `npm run build && node test/bench/files.bench.js [OBJECTS] [CASE]`. It fails if the time of an object grows with their number.
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { convert } = require("../../dist/cli/conversion/convert");
const { printProgram } = require("../../dist/cli/conversion/program");
const { readManifests, toSourceObject } = require("../../dist/cli/manifests");
const { drawReport, reportQueues } = require("../../dist/cli/queue-report");

const SIZE = Number(process.argv[2] ?? 4000);
const MAX_GROWTH = 2;

const OPEN = "{quota: 0, limit: -1, overQuotaWeight: 1}";
const SPEC = `{resources: {gpu: ${OPEN}, cpu: ${OPEN}, memory: ${OPEN}}}`;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const object = (type, metadata, spec = "{}") => `{${type}, metadata: {${metadata}}, spec: ${spec}}`;
const queue = (index, spec, more = "") =>
  object("apiVersion: scheduling.run.ai/v2, kind: Queue", `name: q${index}${more}`, spec);
const infrastructure = (kind) => `apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ${kind}`;
const list = (objects) => `apiVersion: v1\nkind: List\nitems:\n${objects.map((text) => `- ${text}\n`).join("")}`;

function project(index, group) {
  const block = `${1_000_000_000 + index * 10_000}/10000`;
  const annotations = `openshift.io/sa.scc.uid-range: ${block}, openshift.io/sa.scc.supplemental-groups: "${block},${group}/1"`;
  return object("apiVersion: project.openshift.io/v1, kind: Project", `name: p${index}, annotations: {${annotations}}`);
}

function machine(index) {
  const metadata = `name: m${index}, namespace: a, annotations: {compute-fleet/mode: direct}`;
  const claim = JSON.stringify({ hostname: `h${index}`, recipe: { image: "os", version: "v1.34.3" } });
  const annotations = `baremetal.alauda.io/owner-baremetalmachine: m${index}, compute-fleet/claim: '${claim}'`;
  return [
    object(infrastructure("BaremetalMachine"), metadata, "{machineInventoryPoolRef: {name: rack}}"),
    object(
      "apiVersion: elemental.cattle.io/v1beta1, kind: MachineInventory",
      `name: h${index}, namespace: a, annotations: {${annotations}}`,
    ),
  ];
}

const QUEUE_FILES = {
  "queues, written out": (count) => list(times(count, (index) => queue(index, SPEC))),
  "queues with one anchor": (count) => list(times(count, (index) => queue(index, index ? "*s" : `&s ${SPEC}`))),
  "queues that merge it": (count) =>
    list(times(count, (index) => queue(index, index ? "{<<: *s, parentQueue: q0}" : `&s ${SPEC}`))),
  "queues as documents": (count) => times(count, (index) => `---\n${queue(index, SPEC)}\n`).join(""),
  "queues with missing parents": (count) => list(times(count, (index) => queue(index, `{parentQueue: gone${index}}`))),
  "labels of one queue": (count) => queue(0, SPEC, `, labels: {${times(count, (index) => `k${index}: ${index}`)}}`),
};

const OTHER_FILES = {
  "projects with a group each": (count) => list(times(count, (index) => project(index, 5000 + index))),
  "projects that share a group": (count) => list(times(count, (index) => project(index, 5555))),
  "inventory pools": (count) =>
    list(
      times(count, (index) =>
        object(
          infrastructure("MachineInventoryPool"),
          `name: rack, namespace: n${index}`,
          `{clusterName: c, machineInventories: [{name: h${index}}]}`,
        ),
      ),
    ),
  "machines and their hosts": (count) => list(times(count, machine).flat()),
};

async function runConvert(file) {
  const { entries, problems } = await readManifests([file]);
  const { drafts, messages } = await convert(entries.map(toSourceObject), { adopt: true });
  const failure = problems[0] ?? messages.find(({ severity }) => severity === "error");
  if (failure || drafts.length === 0) throw new Error(failure?.message ?? "Nothing was converted.");
  printProgram(drafts, {}, true);
}

async function runQueues(file) {
  const { report, resources } = await reportQueues({ file: [file], capacity: ["gpu=64"] });
  if (report.queues.length === 0) throw new Error(report.findings[0].message);
  drawReport(report, resources, (_, text) => text);
}

/** Microseconds of processor time for each object. */
async function measure(run, make, count, file) {
  writeFileSync(file, make(count));
  const start = process.cpuUsage();
  await run(file);
  const { user, system } = process.cpuUsage(start);
  return (user + system) / count;
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), "files-bench-"));
  const cases = [
    ...Object.entries({ ...QUEUE_FILES, ...OTHER_FILES }).map(([name, make]) => [`convert: ${name}`, runConvert, make]),
    ...Object.entries(QUEUE_FILES).map(([name, make]) => [`queues -f: ${name}`, runQueues, make]),
  ];
  try {
    for (const [name, run, make] of cases.filter(([name]) => name.includes(process.argv[3] ?? ""))) {
      const at = (count) => measure(run, make, count, join(folder, "objects.yaml"));
      const [, few, many] = [await at(SIZE / 20), await at(SIZE / 4), await at(SIZE)];
      console.log(`${name}: ${few.toFixed(0)} µs each of ${SIZE / 4}, ${many.toFixed(0)} µs each of ${SIZE}`);
      if (many > few * MAX_GROWTH) process.exitCode = 1;
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

void main();
