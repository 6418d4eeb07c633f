import { findFlagEdits } from "../../../provider/resources/machine-pool/kubelet-flags";
import { argsOf, ip } from "./support";

const joined = `--container-runtime-endpoint=unix:///run/c.sock --node-ip=${ip(1)} --node-labels=a=b,c=d --max-pods=64`;
const extraArgs = { joinConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: "v", value: "2" }] } } };

test.each([
  ["as joined", joined, {}, "", [], []],
  ["another value", joined.replace("=64", "=10"), {}, "", ["max-pods"], []],
  ["a second value, which wins", `${joined} --max-pods=10`, {}, "", ["max-pods"], []],
  ["a flag that is gone", joined.replace(/--node-ip=\S+/, ""), {}, "", ["node-ip"], []],
  ["added flags", `${joined} --v=4 --fail-swap-on`, {}, "", [], ["v", "fail-swap-on"]],
  ["a flag of the kubeadm configuration", `${joined} --v=2`, { kubeadm: extraArgs }, "", [], []],
  ["an adopted host's own flags", "--v=4 --max-pods=64", {}, '{"adopted":true}', [], []],
  ["the program's flag on an adopted host", "--v=4", {}, '{"adopted":true}', ["max-pods"], []],
])("%s", (_, flags, more, record, changed, added) => {
  const args = argsOf([1], { setup: { kubeletArgs: { "max-pods": "64" } }, ...more });
  expect(findFlagEdits(args, args.spec.pool[0], `KUBELET_KUBEADM_ARGS="${flags}"\n${record}`)).toEqual({
    changed,
    added,
  });
});
