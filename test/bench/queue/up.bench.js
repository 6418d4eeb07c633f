// `pulumi up` of queues under one parent, beside as many dynamic resources that do nothing:
// `npm run build && node test/bench/queue/up.bench.js [COUNT…]`.
const { mkdtempSync, symlinkSync, writeFileSync } = require("node:fs");
const { join, resolve } = require("node:path");
const { startSandbox } = require("pulumi-compute-fleet/sandbox");

const PROGRAMS = {
  floor: `
    const { dynamic } = require("@pulumi/pulumi");
    const provider = {
      check: async (_, inputs) => ({ inputs }),
      diff: async () => ({ changes: false }),
      create: async (inputs) => ({ id: "none", outs: inputs }),
      delete: async () => undefined,
    };
    const make = (name, spec) => new dynamic.Resource(provider, name, { spec });`,
  queues: `
    const { Queue } = require("pulumi-compute-fleet");
    const make = (name, spec) => new Queue(name, { cluster: { installCrds: true }, spec });`,
};

async function measure(sandbox, kind, count) {
  const cwd = mkdtempSync(join(sandbox.directory, "bench-"));
  const env = { PULUMI_EXPERIMENTAL: "true", PULUMI_SKIP_CHECKPOINTS: "true" };
  const run = async (command, ...args) => {
    const { code, stdout, stderr } = await sandbox.run(command, args, { cwd, env, timeoutMs: 30 * 60_000 });
    if (code !== 0) throw new Error(stdout + stderr);
    return stdout;
  };
  const requests = async () => {
    const lines = (await run("kubectl", "get", "--raw", "/metrics")).split("\n");
    const counters = lines.filter((line) => /^apiserver_request_total.*group="scheduling.run.ai"/.test(line));
    return counters.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  };

  symlinkSync(resolve(__dirname, "../../../node_modules"), join(cwd, "node_modules"));
  writeFileSync(join(cwd, "Pulumi.yaml"), "name: bench\nruntime: { name: nodejs, options: { typescript: false } }\n");
  writeFileSync(
    join(cwd, "index.js"),
    `${PROGRAMS[kind]}
    make("top-${count}", {});
    for (let index = 1; index < ${count}; index++) make("q-${count}-" + index, { parentQueue: "top-${count}" });`,
  );
  await run("pulumi", "stack", "init", `${kind}-${count}`);
  const [before, start] = [await requests(), performance.now()];
  await run("pulumi", "up", "--yes", "--skip-preview", "--non-interactive");
  return { seconds: (performance.now() - start) / 1000, requests: (await requests()) - before };
}

async function main(counts) {
  const sandbox = await startSandbox();
  try {
    const rows = [];
    for (const count of counts) {
      const [floor, queues] = [await measure(sandbox, "floor", count), await measure(sandbox, "queues", count)];
      const figures = {
        count,
        "floor (s)": floor.seconds,
        "queues (s)": queues.seconds,
        ratio: queues.seconds / floor.seconds,
        "requests a queue": queues.requests / count,
      };
      rows.push(Object.fromEntries(Object.entries(figures).map(([key, value]) => [key, Number(value.toFixed(2))])));
    }
    console.table(rows);
  } finally {
    await sandbox.stop();
  }
}

void main(process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100, 1000]);
