import { checkAdoptedHost, checkAdoptedPool, findSoftware } from "../../../provider/resources/machine-pool/adoption";
import { checkDisruptions } from "../../../provider/resources/machine-pool/disruption";
import { claimantOf, readLedger } from "../../../provider/resources/machine-pool/ledger";
import { tolerates } from "../../../provider/clients/kubernetes/nodes/drain";
import { argsOf, host, ledgerOf, nodeOf } from "./support";

const taint = { key: "bad", value: "disk", effect: "NoExecute" };

test.each<[any[], boolean]>([
  [[], false],
  [[{ operator: "Exists" }], true],
  [[{ key: "bad", operator: "Exists", effect: "NoSchedule" }], false],
  [[{ key: "bad", value: "disk" }], true],
  [[{ key: "bad", value: "fan" }], false],
  [[{ key: "bad", operator: "Exists", tolerationSeconds: 60 }], false],
])("a pod with the tolerations %j may stay: %s", (tolerations, expected) => {
  expect(tolerates({ spec: { tolerations } } as any, [taint])).toBe(expected);
});

test("a change is refused for the pods that it evicts for good, and for no others", () => {
  const pod = (name, nodeName, spec = {}, metadata = {}): any => ({
    metadata: { name, namespace: "ml", ...metadata },
    spec: { nodeName, ...spec },
  });
  const job = { kind: "Job", apiVersion: "batch/v1", name: "upgrade-health-check-x", uid: "1", controller: true };
  const pods = [
    pod("drained", "a", { tolerations: [{ operator: "Exists" }] }),
    pod("tolerant", "b", { tolerations: [{ operator: "Exists" }] }),
    pod("tainted", "b"),
    pod("elsewhere", "c"),
    pod("check", "a", {}, { namespace: "kube-system", ownerReferences: [job] }),
  ];
  const jobs: any = [{ metadata: { uid: "1" }, spec: { backoffLimit: 0 } }];
  const check = (switches) =>
    checkDisruptions(
      [{ node: "a" }, { node: "b", taints: [taint] }],
      { pods, jobs, nodeNames: [], nodes: [], volumes: [], claims: [] },
      switches,
    );
  expect(
    check({})
      .join()
      .match(/\w+\/\w+/g),
  ).toEqual(["ml/drained", "ml/tainted"]);
  expect(check({ allowPodLoss: true })).toEqual([]);
});

describe("adoption", () => {
  const setup = { kubeletArgs: { "max-pods": "64" } };
  const live = argsOf([host(1, { labels: { rack: "a" } }), 2], { setup });
  const [first] = live.spec.pool;

  test.each<[RegExp, any[], any]>([
    [/^$/, [first, 2, 3], { setup }],
    [/192.0.2.1 would drain it: it has another setup.*its flags are max-pods/, [first, 2], {}],
    [/it runs Kubernetes 1.34.3, and spec.version is "1.34.4"/, [first, 2], { setup, spec: { version: "1.34.4" } }],
    [/would reset 192.0.2.2/, [first], { setup }],
    [/would drop "rack=a"/, [1, 2, 3], { setup }],
    [/lacks the taint "bad:NoExecute"/, [first, host(2, { taints: [taint] })], { setup }],
  ])("of a pool says %s", (expected, pool, more) => {
    expect(checkAdoptedPool(argsOf(pool, more), live.spec, ledgerOf(live).hosts).join()).toMatch(expected);
  });

  test("of a Node that no pool made takes no setup", () => {
    const node = nodeOf(1);
    node.status.nodeInfo.containerRuntimeVersion = "containerd://1.7.27~ds1";
    const check = (args) => checkAdoptedHost(args, first, findSoftware(first, node), []);
    expect([check(argsOf([1])), check(live)]).toEqual([
      undefined,
      expect.stringContaining("it has no setup.kubeletArgs"),
    ]);
  });
});

test("a host's claim tells stacks of one name apart, and one that was written stays", () => {
  const claimOf = (stackId, memory = {}) =>
    readLedger({ owner: "urn:a", stackId, memory, args: argsOf([]) } as any).claim;
  expect(claimOf("1")).not.toBe(claimOf("2"));
  expect([claimantOf(claimOf("1")), claimOf("1", { ledger: { claim: "urn:a", hosts: {} } })]).toEqual([
    "urn:a",
    "urn:a",
  ]);
});
