// One round of `compute-fleet repair` over 10,000 namespaces, beside kubectl listing them.
const pLimit = require("p-limit");
const { defaultMcsAllocation } = require("pulumi-compute-fleet");
const { connect } = require("../../dist/provider/clients/kubernetes/connect");
const { NAMESPACE } = require("../../dist/provider/clients/kubernetes/objects");
const { inSandbox, timed, timedCommand } = require("./harness");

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

const repair = () =>
  inSandbox({}, async (sandbox) => {
    const figures = async (name, ...flags) => {
      const { seconds, megabytes } = await timedCommand(sandbox, "repair", ...flags);
      return { [`${name} (s)`]: seconds, [`${name} (MB)`]: megabytes };
    };
    const crd = await timedCommand(sandbox, "crds", "RangeAllocation");
    await timed(sandbox, ["kubectl", "create", "-f", "-"], { input: crd.stdout });
    await populate(sandbox, 10_000);
    await timed(sandbox, ["kubectl", "wait", "--for", "condition=Established", "crd", "--all"]);
    return {
      "kubectl get namespaces (s)": (await timed(sandbox, ["kubectl", "get", "namespaces", "-o", "name"])).seconds,
      ...(await figures("repair --apply, from no ledger", "--apply")),
      ...(await figures("repair")),
    };
  });

module.exports = { repair };
