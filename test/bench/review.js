// One round of `compute-fleet review` over plans of 1,000 changed resources, beside the previews that made them.
const { writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { inSandbox, stackOf, timed, timedCommand } = require("./harness");

const TEAMS = Number(process.env.BENCH_TEAMS ?? 500);

/** A queue and a namespace for each team. */
const program = (quota) => `for (let n = 0; n < ${TEAMS}; n++) {
  const metadata = { labels: { quota: "${quota}" } };
  make("Queue", "team-" + n, { spec: { resources: { gpu: { quota: ${quota} } } } });
  make("NamespaceSecurity", "team-" + n, { metadata });
}`;

async function addNode(sandbox) {
  const amounts = { "nvidia.com/gpu": String(4 * TEAMS), cpu: "64", memory: "512Gi" };
  const node = { apiVersion: "v1", kind: "Node", metadata: { name: "gpu" }, status: { allocatable: amounts } };
  await timed(sandbox, ["kubectl", "create", "-f", "-"], { input: JSON.stringify(node) });
}

const review = () =>
  inSandbox({}, async (sandbox) => {
    const stack = await stackOf(sandbox, "ours", program(1), { checkpoints: false });
    await stack.up("--parallel", "32");
    await addNode(sandbox);

    async function measure(name, ...command) {
      const preview = await stack.pulumi(...command, "--json");
      const file = join(sandbox.directory, "preview.json");
      writeFileSync(file, preview.stdout);
      const { seconds, megabytes, stdout } = await timedCommand(
        sandbox,
        "review",
        file,
        "--markdown",
        "--allow",
        "losses",
      );
      if (!stdout.includes(`**${2 * TEAMS} changes`)) throw new Error(stdout.slice(0, 2000));
      return {
        [`${name}: the preview (s)`]: preview.seconds,
        [`${name}: review (s)`]: seconds,
        [`${name}: review (MB)`]: megabytes,
        [`${name}: Markdown (characters)`]: stdout.length,
      };
    }
    stack.write(program(2));
    const updates = await measure(`${2 * TEAMS} updates`, "preview", "--show-sames");
    return { ...updates, ...(await measure(`${2 * TEAMS} deletes`, "destroy", "--preview-only")) };
  });

module.exports = { review };
