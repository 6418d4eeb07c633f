import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { drawReport, isUsageError, reportQueues } from "../../../cli/queue-report";
import { checkQueues } from "../../../cli/queue-report/report";
import { toScenarioQueue } from "../../../cli/queue-report/scenario";
import { bar, painterFor } from "../../../cli/terminal";

const folder = mkdtempSync(join(tmpdir(), "queues-"));
afterAll(() => rmSync(folder, { recursive: true }));

const open = () => ({ quota: -1, limit: -1, overQuotaWeight: 1 });
const queue = (name: string, quota: number, parentQueue?: string, more: object = {}) => ({
  apiVersion: "scheduling.run.ai/v2",
  kind: "Queue",
  metadata: { name },
  spec: { parentQueue, resources: { gpu: { ...open(), quota }, cpu: open(), memory: open() } },
  ...more,
});
const teams = [
  queue("research", 24),
  queue("vision", 8, "research"),
  queue("nlp.cpu", 8, "research"),
  queue("serving", 8),
];

async function run(objects: object[], options: object = {}) {
  const file = join(folder, "queues.yaml");
  writeFileSync(file, objects.map((object) => stringify(object)).join("---\n"));
  const { report, resources } = await reportQueues({ file: [file], capacity: ["gpu=40"], ...options });
  const text = drawReport(report, resources, painterFor({}, {})).replaceAll(`${folder}/`, "");
  const shares = report.queues.map(({ name, share, after }) => [
    name,
    [share.gpu, ...(after ? [after.share.gpu] : [])],
  ]);
  return { report, text, shares: Object.fromEntries(shares) };
}

test("a change is drawn as before and after, with bars", async () => {
  const { text } = await run(teams, { set: ["vision.gpu.quota=16"] });
  expect(text.split("\n").slice(0, 6)).toMatchInlineSnapshot(`
   [
     "GPUs: 40 to divide",
     "QUEUE        QUOTA              LIMIT  ALLOCATED              DEMAND    SHARE",
     "research        24  ██████····   none          0  ··········       -       28  ███████···",
     "├─ vision   8 → 16  ████······   none          0  ··········     all  14 → 18  ████▌·····  +4",
     "└─ nlp.cpu       8  ██········   none          0  ··········     all  14 → 10  ██▌·······  -4",
     "serving          8  ██········   none          0  ··········     all       12  ███·······",
   ]
  `);
});

test("a request for GPU memory is noted where no Node tells a GPU's size", async () => {
  const { report } = await run([
    queue("shared", 1, undefined, { status: { requested: { "run.ai/gpu.memory": "20k" } } }),
  ]);
  expect(report.notes).toEqual([
    expect.stringMatching(/demand of "shared" leaves out pending requests for GPU memory/),
  ]);
});

test("guarantees above the capacity are a warning, also where --set puts them there", async () => {
  const warning = { severity: "warning", message: expect.stringMatching(/gpu quotas add up to \d+ .*capacity of/) };
  expect((await run(teams)).report.findings).toEqual([]);
  expect((await run(teams, { capacity: ["gpu=16"] })).report.findings).toEqual([warning]);
  expect((await run(teams, { set: ["serving.gpu.quota=17"] })).report.findings).toEqual([warning]);
});

test("a demand is compared with none, but holds on both sides of a change", async () => {
  expect((await run(teams, { demand: ["vision=32"] })).shares).toMatchObject({ vision: [0, 32], serving: [0, 0] });
  expect((await run(teams, { demand: ["vision=4"], assume: "busy" })).shares["nlp.cpu"]).toEqual([14, 24]);
  const { shares } = await run(teams, { demand: ["vision=32,nlp.cpu=32"], set: ["vision.gpu.overQuotaWeight=3"] });
  expect(shares).toMatchObject({ vision: [20, 26], "nlp.cpu": [20, 14] });
});

test("a move, a priority and other resources can be tried", async () => {
  expect((await run(teams, { set: ["serving.priority=200"] })).shares.serving).toEqual([12, 16]);
  expect((await run(teams, { set: ["serving.parentQueue=research"] })).shares.research).toEqual([28, 40]);
  const { text } = await run(teams, { capacity: ["memory=1Ti"], demand: ["nlp.cpu.memory=64Gi"] });
  expect(text).toMatch(/^Memory: 1Ti to divide[^]*nlp.cpu .* 0 → 64Gi/);
});

test("the work in a dump's statuses is the demand, and is not counted twice", async () => {
  const status = { allocated: { "nvidia.com/gpu": "6" }, requested: { "nvidia.com/gpu": "10" } };
  const { report, shares } = await run([
    queue("research", 8, undefined, { status }),
    queue("vision", 8, "research", { status }),
  ]);
  expect([report.assume, report.queues[0].allocated.gpu, shares]).toEqual([
    "current",
    6,
    { research: [10], vision: [10] },
  ]);
});

test("values that YAML leaves empty count as absent", async () => {
  const blank = { metadata: { name: "a", labels: null }, spec: { priority: null, resources: { gpu: null } } };
  const status = { allocated: null, requested: { "nvidia.com/gpu": 1 } };
  expect((await run([queue("a", 0, undefined, { ...blank, status })])).shares).toEqual({ a: [0] });
});

test("in a manifest an absent limit is 0, and the finding says so with its line", async () => {
  const { text, shares } = await run([queue("a", 0), { ...queue("b", 0), spec: { resources: { gpu: { quota: 8 } } } }]);
  expect(shares).toEqual({ a: [40], b: [0] });
  expect(text).toMatch(/error: queues.yaml:26: Queue "b": .*limit is 0, below its quota of 8.*absent limit as 0/);
});

test("a number that looks like cores is read as the scheduler reads it, with a warning", async () => {
  const small = queue("a", 0);
  small.spec.resources.cpu.quota = 64;
  expect((await run([small])).report.findings).toMatchObject([
    { severity: "warning", message: expect.stringContaining('cpu.quota is 64, which the scheduler reads as "64m"') },
  ]);
});

test("amounts with units and unquoted names are read as convert reads them, and what is skipped is named", async () => {
  const sized = queue("a", 0, undefined, { metadata: { name: 7 } });
  Object.assign(sized.spec.resources, { memory: { ...open(), quota: "160Gi" }, cpu: { ...open(), quota: "64m" } });
  const { report } = await run([sized, { apiVersion: "v1", kind: "ConfigMap" }]);
  expect(report.queues).toMatchObject([
    { name: "7", resources: { memory: { quota: 171798.69184 }, cpu: { quota: 64 } } },
  ]);
  expect(report.findings).toMatchObject(
    ["write 64.", "write 171798.69184."].map((end) => ({ severity: "warning", message: expect.stringContaining(end) })),
  );
  expect(report.notes).toContain("Skipped 1 other object: ConfigMap of v1.");
});

test("work whose queue is missing is an error, with what it holds", async () => {
  const group = (name: string, resourcesStatus: object) => ({
    apiVersion: "scheduling.run.ai/v2alpha2",
    kind: "PodGroup",
    metadata: { name, namespace: "team" },
    spec: { queue: "gone" },
    status: { resourcesStatus },
  });
  const { text } = await run([...teams, group("ended", {}), group("train", { allocated: { "nvidia.com/gpu": "16" } })]);
  expect(text).toMatch(/error: Queue "gone": there is no such queue, .* of PodGroup "team\/train"\. .*its gpu 16/);
});

test("orphans and cycles are drawn apart and reported, and names cannot reach the terminal's controls", async () => {
  const { text } = await run([
    queue("lost\x1b[2J", 0, "reserch"),
    queue("hen", 0, "egg"),
    queue("egg", 0, "hen"),
    ...teams,
  ]);
  expect(text.match(/\(never scheduled\)/g)).toHaveLength(3);
  expect(text).toMatch(/Did you mean "research"\?[^]*cycle: hen → egg → hen/);
  expect(text).not.toContain("\x1b");
});

test.each([
  [[{ ...queue("a", 0), spec: { resources: { memory: { quota: "1 gig" } } } }], /:8: .*which is not an amount/],
  [[{ ...queue("a", 0), sepc: {} }], /:19: sepc is not a field/],
  [[queue("a", 0, undefined, { spec: { priorty: null } })], /:6: spec.priorty is not a known field/],
  [[queue("a", 0), { ...queue("b", 0), apiVersion: "scheduling.runai/v2" }], /Write apiVersion: scheduling.run.ai.v2/],
  [[queue("a", 0), queue("a", 1)], /:23: the queue "a" is in queues.yaml:1 too/],
  [[queue("a", 0), { ...queue("b", 0), kind: "queue" }], /and kind: Queue/],
  [[{ apiVersion: "scheduling.volcano.sh/v1beta1", kind: "Queue" }], /There is no Queue in/],
])("manifests that leave nothing true to draw give only their errors: %#", async (objects, error) => {
  const { report, text } = await run(objects);
  expect([report.queues, text]).toEqual([[], expect.stringMatching(error)]);
});

test("each node pool is divided by itself", async () => {
  const pooled = queue("big", 0, undefined, {
    metadata: { name: "big", labels: { "kai.scheduler/node-pool": "h100" } },
  });
  expect((await run([queue("a", 0), pooled])).shares).toEqual({ a: [40] });
  expect((await run([queue("a", 0), pooled], { nodePool: "h100" })).shares).toEqual({ big: [40] });
});

test("without a capacity or a cluster the tree is drawn with no shares", async () => {
  const { text } = await run(teams, { capacity: undefined });
  expect(text).toMatch(/no capacity is known[^]*├─ vision[^]*could not be asked/);
});

test.each([
  [{ capacity: ["64"] }, "is not of the form gpu=64"],
  [{ capacity: ["tpu=4"] }, "tpu is not a resource"],
  [{ capacity: ["cpu=8"] }, 'Write "8 cores" for cores'],
  [{ demand: ["vison=3"] }, 'Did you mean "vision"?'],
  [{ demand: ["vision=-3"] }, "which is negative"],
  [{ set: ["vision.quota=3"] }, "is not a field that can be set"],
  [{ set: ["vision.priority=high"] }, "must be a whole number"],
  [{ nodePool: "h100" }, '--node-pool is "h100"'],
])("%j is wrong use", async (options, message) => {
  const error = await run(teams, options).catch((thrown) => thrown);
  expect([isUsageError(error), error.message]).toEqual([true, expect.stringContaining(message)]);
});

test("colour is for terminals, and a bar keeps its width", () => {
  const red = (isTTY: boolean, env: NodeJS.ProcessEnv) => painterFor({ isTTY }, env)("red", "x");
  expect([red(true, {}), red(false, { FORCE_COLOR: "1" })]).toEqual(Array(2).fill("\x1b[31mx\x1b[39m"));
  expect([red(false, {}), red(true, { NO_COLOR: "1" }), red(true, { TERM: "dumb" })]).toEqual(["x", "x", "x"]);
  expect([bar(0, 8, 4), bar(0.01, 8, 4), bar(5, 8, 4), bar(99, 8, 4)]).toEqual(["····", "▏···", "██▌·", "████"]);
});

test("a mistake has the line of its own field, also where the key holds dots", async () => {
  const labels = { team: "a", "kai.scheduler/node-pool": "a100" };
  const { report } = await run([queue("b", 1, "a", { metadata: { name: "b", labels } }), queue("a", 1)]);
  expect(report.findings).toMatchObject([{ queue: "b", line: 7, message: expect.stringContaining("as an orphan") }]);
});

test("an unknown field is a mistake in a file, and not in a cluster", async () => {
  const newer = queue("a", 1);
  Object.assign(newer.spec.resources.gpu, { burst: 2 });
  expect((await run([newer])).text).toContain("spec.resources.gpu.burst is not a known field");
  expect(checkQueues([toScenarioQueue(newer)])).toEqual([]);
});
