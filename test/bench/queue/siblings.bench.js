// Checks and plans the children of one parent, one after another as the engine asks, against a cluster in memory:
// `npm run build && node test/bench/queue/siblings.bench.js [CHILDREN]`. It fails if the time of a child grows with their number.
const { Cache } = require("../../../dist/provider/framework/cache");
const { Registrations } = require("../../../dist/provider/framework/operations/program");
const { validate } = require("../../../dist/provider/framework/validate");
const { queueType: type } = require("../../../dist/provider/resources/queue");
const { hooks } = require("../../../dist/provider/resources/queue/hooks");

const SIZE = Number(process.argv[2] ?? 8000);
const MAX_GROWTH = 2;

const CASES = {
  "no quota": { quota: -1, isDeclared: true },
  "finite quota": { quota: 1e6, isDeclared: true },
  "finite quota, parent of another stack": { quota: 1e6, isDeclared: false },
  "quota exceeded, parent of another stack": { quota: 8, isDeclared: false },
};

const open = { quota: -1, limit: -1, overQuotaWeight: 1 };
const queue = (name, quota, parentQueue) => ({
  metadata: { name },
  spec: { parentQueue, resources: { gpu: { ...open, quota }, cpu: open, memory: open } },
});

/** Microseconds of processor time for each child. */
async function measure({ quota, isDeclared }, size) {
  const [registrations, cache, parent] = [new Registrations(), new Cache(), queue("parent", quota)];
  const kube = { clusterId: async () => "bench", list: async ({ kind }) => (kind === "Queue" ? [parent] : []) };
  const checkAndPlan = async (given) => {
    const urn = `urn:pulumi:bench::fleet::Queue::${given.metadata.name}`;
    const program = registrations.programOf({ desired: { type, urn, args: given }, hints: {} });
    const { args, diagnostics } = validate(type, given, given.metadata.name, program);
    registrations.add({ desired: { type, urn, args }, given, hints: {} });
    const request = { urn, args, given, program, mode: "direct", store: "cluster", privateState: {} };
    const plan = hooks.deploy.plan(request, await hooks.deploy.observe({ request, kube, cache }));
    const refusal = [...diagnostics, ...plan.diagnostics].find(({ severity }) => severity === "error");
    if (refusal) throw new Error(`A queue was refused: ${refusal.message}`);
  };

  if (isDeclared) await checkAndPlan(parent);
  const start = process.cpuUsage();
  for (let index = 0; index < size; index++) await checkAndPlan(queue(`q${index}`, 1, "parent"));
  const { user, system } = process.cpuUsage(start);
  return Math.round((user + system) / size);
}

async function main() {
  const fewer = Math.ceil(SIZE / 4);
  await measure(CASES["finite quota"], fewer);
  const rows = [];
  for (const [name, parent] of Object.entries(CASES)) {
    const [small, large] = [await measure(parent, fewer), await measure(parent, SIZE)];
    if (large > MAX_GROWTH * small) process.exitCode = 1;
    rows.push({ parent: name, [`µs each of ${fewer}`]: small, [`µs each of ${SIZE}`]: large });
  }
  console.table(rows);
}

void main();
