import { renderInitFile } from "../../../provider/resources/machine-pool/kubeadm";
import { argsOf } from "./support";

const GATE = "feature-gates=MutatingAdmissionPolicy=true";
const API = "runtime-config=admissionregistration.k8s.io/v1beta1=true";

test.each<[string, string[], string[]]>([
  ["1.33.4", [], []],
  ["1.34.3", [], [GATE, API]],
  ["v1.35.0", ["feature-gates=Other=true"], [GATE, API, "feature-gates=Other=true"]],
  ["1.34.3", ["feature-gates=MutatingAdmissionPolicy=false"], ["feature-gates=MutatingAdmissionPolicy=false"]],
  ["1.34.3", ["emulated-version=1.33"], ["emulated-version=1.33"]],
  ["1.36.0", [], []],
])("the API server of a new cluster on %s, given %j, has the flags %j", (version, given, expected) => {
  const extraArgs = given.map((flag) => flag.split(/=(.*)/)).map(([name, value]) => ({ name, value }));
  const args = argsOf([1], {
    spec: { role: "master", clusterName: "ml", version },
    controlPlane: { endpoint: "192.0.2.1" },
    kubeadm: { clusterConfiguration: { apiServer: { extraArgs } } },
  });
  const [, cluster] = renderInitFile(args, { host: args.spec.pool[0], node: "n", flags: {} }).split("---");
  expect(JSON.parse(cluster).apiServer.extraArgs.map(({ name, value }) => `${name}=${value}`)).toEqual(expected);
});
