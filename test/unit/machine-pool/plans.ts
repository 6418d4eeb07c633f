// Runs a pool's plan and guards on made-up Nodes.
import { isError } from "../../../provider/framework/diagnostics";
import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { bindGuards } from "../../../provider/framework/operations/operation";
import { throwOnUnknown } from "../../../provider/framework/unknown";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { withHostMetadata, withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { argsOf, byName, membershipOf, nodeOf } from "./support";

/** The Nodes that a deployment of `args` leaves. */
export const nodesOf = (args) =>
  (args.spec.pool ?? []).map((entry) => {
    const n = Number(entry.ip.split(".").at(-1));
    const node = nodeOf(n, { version: args.spec.version });
    node.status.addresses = [{ address: entry.ip }];
    node.status.nodeInfo.containerRuntimeVersion = "containerd://1.7.27~ds1";
    return withSoftware(withHostMetadata(node, args, entry)!, wantedSoftware(args, entry));
  });

export const pod = (name, nodeName, spec = {}, metadata = {}) => ({
  metadata: { name, namespace: "ml", ...metadata },
  spec: { nodeName, ...spec },
});
export const workloads = (more) => ({ pods: [], jobs: [], nodeNames: [], nodes: [], volumes: [], claims: [], ...more });
export const localVolume = {
  nodeNames: ["host-2"],
  claims: [{ metadata: { uid: "1", name: "data", namespace: "ml" } }],
  volumes: [
    {
      metadata: { name: "disk" },
      spec: {
        claimRef: { uid: "1" },
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["host-2"] }] }],
          },
        },
      },
      status: { phase: "Bound" },
    },
  ],
};

export function summarize(plan, guardInput) {
  const effects = effectsOf(plan);
  const diagnostics = [...(plan.diagnostics ?? []), ...bindGuards(hooks as any, guardInput)(effects)];
  return {
    steps: plan.steps.flatMap((step) => step.steps ?? step).map(({ action }) => action),
    effects,
    lines: describeEffects(effects),
    notes: diagnostics.filter((diagnostic) => !isError(diagnostic)).map(({ message }) => message),
    refused: diagnostics
      .filter(isError)
      .map(({ message }) => message)
      .join("\n"),
    notChecked: plan.notChecked,
  };
}

/** With `nodes`, the hosts' cluster was observed. With none, the plan is made from the state. */
export function plan(prior, declared, { nodes, others = [], cluster, observed, ...more }: any = {}) {
  const args = throwOnUnknown(declared);
  const request = {
    urn: "urn:ours",
    args,
    given: args,
    secretPaths: [],
    prior,
    mode: "direct",
    store: "cluster",
    privateState: prior?.privateState ?? {},
    program: { all: () => others, anywhere: () => others },
    ...more,
  };
  const seen = (nodes || observed) && {
    membership: prior?.privateState.ledger ?? membershipOf(argsOf([])),
    otherPools: [],
    cluster: nodes && { nodes: byName(...nodes), ...cluster },
    ...observed,
  };
  return summarize(hooks.deploy.plan(request, seen), { args, prior, trigger: more.adopting ? "adoption" : "edit" });
}
