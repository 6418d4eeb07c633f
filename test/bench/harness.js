const { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } = require("node:fs");
const { join, resolve } = require("node:path");
const { startSandbox } = require("pulumi-compute-fleet/sandbox");

/** Defines `make(className, name, args, options)`, for our resources or for the floor's, whose hooks do nothing. */
const MAKERS = {
  ours: `const fleet = require("pulumi-compute-fleet");
    const make = (className, name, args, options) => new fleet[className](name, { cluster: { installCrds: true }, ...args }, options);`,
  floor: `const { dynamic, ProviderResource } = require("@pulumi/pulumi");
    new ProviderResource("pulumi", "compute-fleet-stack", {});
    const provider = {
      check: async (_, inputs) => ({ inputs }),
      diff: async (_, olds, news) => ({ changes: !require("util").isDeepStrictEqual(olds.spec, news.spec) }),
      create: async (inputs) => ({ id: "none", outs: inputs }),
      read: async (id, props) => ({ id, props }),
      delete: async () => undefined,
    };
    const make = (className, name, args, options) =>
      new dynamic.Resource(provider, name, { cluster: { installCrds: true }, ...args }, options, "compute-fleet", className);`,
};

async function inSandbox(options, work) {
  const sandbox = await startSandbox(options);
  try {
    return await work(sandbox);
  } finally {
    await sandbox.stop();
  }
}

async function timed(sandbox, [command, ...args], options = {}) {
  const start = performance.now();
  const { code, stdout, stderr } = await sandbox.run(command, args, { timeoutMs: 30 * 60_000, ...options });
  if (code !== 0) throw new Error(`${command} ${args.join(" ")}:\n${stdout.slice(-4000)}${stderr}`);
  return { seconds: (performance.now() - start) / 1000, stdout, stderr };
}

const CLI = resolve(__dirname, "../../dist/cli/main.js");
const REPORT_MEMORY = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

/** Runs `compute-fleet`, and also gives its peak memory. */
async function timedCommand(sandbox, ...args) {
  const result = await timed(sandbox, [process.execPath, "--import", REPORT_MEMORY, CLI, ...args]);
  return { ...result, megabytes: result.stderr / 1024 };
}

let stacks = 0;

/** A new stack of one side. Its `pulumi` gives the time and what the probe saw. */
async function stackOf(sandbox, side, program, { checkpoints = true } = {}) {
  const cwd = mkdtempSync(join(sandbox.directory, "bench-"));
  const write = (text) => writeFileSync(join(cwd, "index.js"), `${MAKERS[side]}\n${text}`);
  symlinkSync(resolve(__dirname, "../../node_modules"), join(cwd, "node_modules"));
  writeFileSync(join(cwd, "Pulumi.yaml"), "name: bench\nruntime: { name: nodejs, options: { typescript: false } }\n");
  writeFileSync(join(cwd, "package.json"), "{}");
  write(program);

  const PROBE_FILE = join(cwd, "probe.json");
  const env = { PROBE_FILE, NODE_OPTIONS: `--require ${join(__dirname, "probe.js")}` };
  if (!checkpoints) Object.assign(env, { PULUMI_EXPERIMENTAL: "true", PULUMI_SKIP_CHECKPOINTS: "true" });
  async function pulumi(...args) {
    rmSync(PROBE_FILE, { force: true });
    const result = await timed(sandbox, ["pulumi", "--non-interactive", ...args], { cwd, env });
    return { ...result, ...(existsSync(PROBE_FILE) && JSON.parse(readFileSync(PROBE_FILE, "utf8"))) };
  }
  await pulumi("stack", "init", `bench-${++stacks}`);
  return { write, pulumi, up: (...flags) => pulumi("up", "--yes", "--skip-preview", ...flags) };
}

const pair = (name, { floor, ours }, read) => ({
  [`${name}, floor`]: read(floor),
  [`${name}, ours`]: read(ours),
  [`${name}, ratio`]: read(ours) / read(floor),
});

module.exports = { inSandbox, pair, stackOf, timed, timedCommand };
