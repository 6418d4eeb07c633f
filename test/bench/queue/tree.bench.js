// Checks and divides trees of 10,000 queues: `npm run build && node test/bench/queue/tree.bench.js`.
const { checkTree, describeShares, flattenTree } = require("../../../dist/provider/resources/queue/tree");

const SIZE = 10_000;
const RUNS = 5;
const TARGET_MS = 1000;
const capacity = { gpu: 65_536, cpu: "500000 cores", memory: "4000Ti" };

/** The parent's index for each shape of tree, or -1 at the top. */
const SHAPES = {
  "one parent": (index) => (index === 0 ? -1 : 0),
  "ten children each": (index) => Math.floor((index - 1) / 10),
  "chains 1,000 deep": (index) => (index % 1000 === 0 ? -1 : index - 1),
};

function treeOf(parentOf) {
  const top = { children: {} };
  const nodes = [];
  for (let index = 0; index < SIZE; index++) {
    const quota = index % 7;
    const gpu = { quota, limit: index % 3 === 0 ? -1 : quota + (index % 11), overQuotaWeight: 1 + (index % 5) };
    const resources = { gpu, cpu: { quota: `${8 * quota} cores` }, memory: { quota: `${64 * quota}Gi` } };
    nodes.push({ priority: 100 * (index % 3), reclaimMinRuntime: "10m", resources, children: {} });
    (nodes[parentOf(index)] ?? top).children[`q${index}`] = nodes[index];
  }
  return top.children;
}

/** Processor time, which other work on the machine does not inflate as it does the clock. */
function timed(work) {
  const start = process.cpuUsage();
  const result = work();
  const { user, system } = process.cpuUsage(start);
  return [(user + system) / 1000, result];
}

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]);

const rows = Object.entries(SHAPES).map(([shape, parentOf]) => {
  const tree = treeOf(parentOf);
  const runs = Array.from({ length: RUNS }, () => {
    const [check, { queues, problems }] = timed(() => checkTree(flattenTree(tree).members, capacity));
    if (queues.length !== SIZE || problems.length > 0) throw new Error(`The tree was refused: ${problems[0]}`);
    return { check, divide: timed(() => describeShares(queues, capacity))[0] };
  });
  const total = median(runs.map(({ check, divide }) => check + divide));
  if (total >= TARGET_MS) process.exitCode = 1;
  return {
    shape,
    "check (ms)": median(runs.map(({ check }) => check)),
    "divide (ms)": median(runs.map(({ divide }) => divide)),
    "both (ms)": total,
  };
});
console.table(rows);
