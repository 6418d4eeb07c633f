// Time and peak memory of `compute-fleet repair` over many namespaces, beside kubectl listing them:
// `npm run build && node test/bench/namespace-security/repair.bench.js [COUNT]`.
const { resolve } = require("node:path");
const pLimit = require("p-limit");
const { defaultMcsAllocation } = require("pulumi-compute-fleet");
const { startSandbox } = require("pulumi-compute-fleet/sandbox");
const { connect } = require("../../../dist/provider/kubernetes/connect");
const { NAMESPACE } = require("../../../dist/provider/kubernetes/objects");

const CLI = resolve(__dirname, "../../../dist/cli/main.js");
const REPORT_MEMORY = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

async function populate(sandbox, count) {
  const kube = await connect({ kubeconfig: sandbox.env.KUBECONFIG });
  const labelOf = defaultMcsAllocation("1000000000-1999999999/10000", "s0:/2", 5);
  const create = (index) => {
    const block = `${1_000_000_000 + index * 10_000}/10000`;
    const annotations = {
      "openshift.io/sa.scc.uid-range": block,
      "openshift.io/sa.scc.supplemental-groups": block,
      "openshift.io/sa.scc.mcs": labelOf(block),
    };
    return kube.create(NAMESPACE, { metadata: { name: `tenant-${index}`, annotations } });
  };
  const limit = pLimit(16);
  await Promise.all(Array.from({ length: count }, (_, index) => limit(create, index)));
}

async function main(count) {
  const sandbox = await startSandbox();
  const timed = async (command, ...args) => {
    const start = performance.now();
    const { code, stderr } = await sandbox.run(command, args);
    if (code !== 0) throw new Error(`${command} exited with ${code}: ${stderr}`);
    return { seconds: Number(((performance.now() - start) / 1000).toFixed(2)), MB: Math.round(stderr / 1024) || "" };
  };
  const repair = (...flags) => timed(process.execPath, "--import", REPORT_MEMORY, CLI, "repair", ...flags);
  try {
    const crd = await sandbox.run(process.execPath, [CLI, "crds", "RangeAllocation"]);
    await sandbox.run("kubectl", ["create", "-f", "-"], { input: crd.stdout });
    await populate(sandbox, count);
    await timed("kubectl", "wait", "--for", "condition=Established", "crd", "--all");
    console.table({
      "kubectl get namespaces": await timed("kubectl", "get", "namespaces", "-o", "name"),
      "repair --apply, from no ledger": await repair("--apply"),
      repair: await repair(),
    });
  } finally {
    await sandbox.stop();
  }
}

void main(Number(process.argv[2] ?? 10_000));
