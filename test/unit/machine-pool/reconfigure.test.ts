import { formatPath } from "../../../provider/common/json";
import { findChanges } from "../../../provider/framework/schema/changes";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { findSettingsChange } from "../../../provider/resources/machine-pool/control-plane/edits";
import { compareHostFile, HOST_FILES } from "../../../provider/resources/machine-pool/control-plane/host-files";
import { listDeclaredSettings, nameOf } from "../../../provider/resources/machine-pool/control-plane/settings";
import { clusterConfigurationOf } from "../../../provider/resources/machine-pool/kubeadm";
import { nodesOf as deployedNodes, plan as planPool, workloads } from "./plans";
import { argsOf, checked, deployed, initialized, ip, master, newCluster, nodeOf, type } from "./support";

const flags = (given: object) => Object.entries(given).map(([name, value]) => ({ name, value }));
const apiServer = (given: object) => ({ clusterConfiguration: { apiServer: { extraArgs: flags(given) } } });
const kubelet = (kubeletConfiguration: object) => ({ kubeletConfiguration });
const masters = (kubeadm?: object, { controlPlane = {}, hosts = [1, 2, 3], ...more }: any = {}) =>
  argsOf(hosts, newCluster(controlPlane, { kubeadm, ...more }));
const at = (version: string) => ({ spec: { version, cri: { type: "containerd", version: "2.3" } } });

/** What a cluster holds that was created from `args`. */
const storedFrom = (args, more = {}): any => ({
  cluster: clusterConfigurationOf(args),
  kubelet: { ...args.kubeadm?.kubeletConfiguration },
  applied: listDeclaredSettings(args),
  revisions: {},
  changed: [],
  isRecorded: true,
  ...more,
});

function nodesOf(args, revisions: Record<number, object> = {}) {
  return deployedNodes(args).map((node) => {
    const recorded = revisions[node.metadata.name.replace("host-", "")];
    if (recorded) node.metadata.annotations["compute-fleet/revisions"] = JSON.stringify(recorded);
    return node;
  });
}

function plan(
  before,
  declared,
  { stored = storedFrom(before), nodes = nodesOf(before), pods = [], ...more }: any = {},
) {
  const prior = before.controlPlane ? initialized(before) : deployed(before);
  const cluster = { stored, configuration: stored?.cluster, workloads: workloads({ pods }) };
  const { steps, lines, notes, refused } = planPool(prior, declared, { ...(stored && { nodes, cluster }), ...more });
  return {
    steps: steps.filter((step) => !["writeObject", "publishKubeconfig"].includes(step)),
    lines: lines.map((line) => line.replaceAll("192.0.2.", "")),
    warned: notes.join("\n"),
    refused,
  };
}

describe("the diff of a running cluster", () => {
  const refusals = (before, after) =>
    type.diff!(findChanges(type.schema, before, after), throwOnUnknown(after), initialized(before))
      .filter(({ onChange }) => onChange === "refuse")
      .map(({ path }) => formatPath(path.slice(1)));

  test.each([
    [apiServer({ v: "2" }), []],
    [{ clusterConfiguration: { scheduler: { extraEnvs: flags({ A: "b" }) }, apiServer: UNKNOWN } }, []],
    [{ clusterConfiguration: UNKNOWN, kubeletConfiguration: UNKNOWN }, []],
    [kubelet({ maxPods: 50, cgroupDriver: "systemd" }), []],
    [kubelet({ maxPods: 50, staticPodPath: "/a" }), ["kubeletConfiguration.staticPodPath"]],
    [apiServer({ v: "2", "etcd-prefix": "/a" }), ["clusterConfiguration.apiServer.extraArgs.etcd-prefix"]],
    [{ clusterConfiguration: { apiServer: { extraArg: [1] } } }, ["clusterConfiguration.apiServer.extraArg"]],
    [{ clusterConfiguration: { networking: { podSubnet: "10.1.0.0/16" } } }, ["clusterConfiguration.networking"]],
    [{ kubeProxyConfiguration: { mode: "nftables" } }, ["kubeProxyConfiguration.mode"]],
  ])("to %j refuses %j", (kubeadm, fields) => {
    expect(refusals(masters(), masters(kubeadm))).toEqual(fields);
  });

  test.each([
    [{ extraArgs: [{ name: "v", value: 2 }] }, "whose value is no string"],
    [{ extraArgs: [{ name: "--v", value: "2" }] }, "whose name is not a flag's alone"],
    [{ extraArgs: ["--v=2"] }, "which has no name"],
    [{ extraVolumes: { name: "a" } }, "must be a list"],
  ])("refuses %j", (given, message) => {
    const { diagnostics } = checked([1], newCluster({}, { kubeadm: { clusterConfiguration: { apiServer: given } } }));
    expect(diagnostics).toMatchObject([{ message: expect.stringContaining(message) }]);
  });
});

describe("the merge", () => {
  const GATE = [
    "feature-gates=MutatingAdmissionPolicy=true",
    "runtime-config=admissionregistration.k8s.io/v1beta1=true",
  ];
  const flagsOf = ({ wanted }) =>
    (wanted.cluster.apiServer?.extraArgs ?? []).map(({ name, value }) => `${name}=${value}`);
  const old = (given) => masters(apiServer(given), at("1.33.4"));

  test.each([
    ["keeps an added flag", { a: "1" }, { a: "1", b: "2" }, { a: "3" }, ["a=3", "b=2"], []],
    ["keeps an edited value", { a: "1" }, { a: "2" }, { a: "1", b: "3" }, ["a=2", "b=3"], ["a"]],
    ["keeps a removal", { a: "1" }, {}, { a: "1" }, [], ["a"]],
    ["replaces an edited value that changes", { a: "1" }, { a: "2" }, { a: "3" }, ["a=3"], ["a"]],
    ["takes an edit that moves into the program", {}, { a: "2" }, { a: "2" }, ["a=2"], []],
    ["drops what the program drops", { a: "1" }, { a: "1", b: "2" }, {}, ["b=2"], []],
  ])("%s", (_, applied, live, declared, wanted, conflicts) => {
    const stored = storedFrom(old(applied), { cluster: clusterConfigurationOf(old(live)) });
    const change = findSettingsChange(old(declared), stored);
    expect([flagsOf(change), change.conflicts.map(({ path }) => path[2])]).toEqual([wanted, conflicts]);
  });

  test("writes flags in the form that the cluster has", () => {
    const asMap = (v) => masters({ clusterConfiguration: { apiServer: { extraArgs: { v } } } }, at("1.30.3"));
    const change = (stored) => findSettingsChange(asMap("2"), stored).wanted.cluster.apiServer;
    expect(change(storedFrom(asMap("1")))).toEqual({ extraArgs: { v: "2" } });
    expect(change(storedFrom(old({ v: "1" })))).toEqual({ extraArgs: flags({ v: "2" }) });
  });

  test("finds nothing to do in a new cluster, however kubeadm has spelt it", () => {
    const args = masters(kubelet({ readOnlyPort: 0, syncFrequency: "1m" }));
    const stored = storedFrom(args, { applied: undefined, kubelet: { syncFrequency: "1m0s", maxPods: 110 } });
    expect(findSettingsChange(args, stored)).toMatchObject({ edits: [], conflicts: [], revisions: {} });
  });

  test("leaves no empty map behind in the kubelet's configuration", () => {
    const stored = storedFrom(masters(kubelet({ evictionHard: { "nodefs.available": "1%" }, maxPods: 5 })));
    const { edits, wanted } = findSettingsChange(masters(kubelet({ maxPods: 5 })), stored);
    expect([edits.map(nameOf), wanted.kubelet]).toEqual([['kubelet.evictionHard["nodefs.available"]'], { maxPods: 5 }]);
  });

  test.each([
    ["1.34.3", "1.34.3", { "feature-gates": "A=true" }, [GATE[0], "feature-gates=A=true", GATE[1]]],
    ["1.34.3", "1.34.3", { "feature-gates": "MutatingAdmissionPolicy=false" }, [GATE[0].replace("true", "false")]],
    ["1.35.0", "1.36.0", {}, GATE],
    ["1.36.0", "1.36.1", {}, GATE],
    ["1.36.0", "1.37.0", { "feature-gates": "A=true" }, ["feature-gates=A=true"]],
    ["1.37.0", "1.38.0", {}, []],
  ])("from %s to %s with %j leaves the flags %j", (from, to, given, wanted) => {
    const stored = storedFrom(masters());
    stored.cluster.kubernetesVersion = `v${from}`;
    expect(flagsOf(findSettingsChange(masters(apiServer(given), at(to)), stored))).toEqual(wanted);
  });
});

describe("a host's file", () => {
  const compare = (part, present, rendered, known = {}) =>
    compareHostFile(
      HOST_FILES[part],
      { present: JSON.stringify(present), rendered: JSON.stringify(rendered, null, 1) },
      { changed: [], stored: [], ...known },
    );
  const pod = (command, env?, volumes?) => ({ spec: { containers: [{ command: ["run", ...command], env }], volumes } });

  test("that says the same is left alone", () => {
    expect(compare("apiServer", pod(["--a=1"]), pod(["--a=1"]))).toBeUndefined();
  });

  test("tells its own settings from those of the program and the cluster", () => {
    const present = pod(["--a=1", "--b=1", "--c=1", "--d"], flags({ HTTPS_PROXY: "x" }), [{ name: "keys" }]);
    const known = { changed: ["apiServer.extraArgs.c"], stored: ["apiServer.extraArgs.b"] };
    expect(compare("apiServer", present, pod(["--a=1", "--b=2", "--e=1"]), known)).toEqual({
      lost: ["apiServer.extraArgs.d", "apiServer.extraVolumes.keys"],
      replaced: ["apiServer.extraEnvs.HTTPS_PROXY", "apiServer.extraArgs.b"],
      resources: [],
    });
  });

  test("shows a need for a drain, whoever has caused it", () => {
    expect(compare("kubelet", {}, { maxPods: 5, containerLogMaxFiles: 9 })?.resources).toEqual(["kubelet.maxPods"]);
  });
});

describe("the plan", () => {
  const changed = masters(apiServer({ v: "2" }));
  const { revisions } = findSettingsChange(changed, storedFrom(masters()));
  const UPDATE = 'Updates ConfigMap "kube-system/kubeadm-config".';

  test("names each master and what happens there, with or without the cluster", () => {
    const after = masters(
      {
        clusterConfiguration: { scheduler: { extraArgs: flags({ v: "2" }) } },
        ...kubelet({ containerLogMaxFiles: 9 }),
      },
      { controlPlane: { certSANs: ["a.test"] }, skipHosts: [ip(3)] },
    );
    const lines = [
      'Updates API server certificates "1" and "2".',
      'Restarts schedulers "1" and "2".',
      'Restarts kubelets "1" and "2".',
    ];
    expect(plan(masters(), after, { stored: null }).lines).toEqual(lines);
    expect(plan(masters(), after).lines.slice(0, 3)).toEqual(lines);
  });

  test("restarts nothing in a cluster of release 0.1, and records its settings", () => {
    const stored = storedFrom(changed, { isRecorded: false });
    expect(plan(changed, changed, { stored })).toMatchObject({ steps: ["reconfigure"], lines: [] });
    expect(plan(changed, changed).steps).toEqual([]);
  });

  test("says what may happen while a value is unknown", () => {
    const after = masters(undefined, { controlPlane: { certSANs: [UNKNOWN] } });
    expect(plan(masters(), after).lines).toEqual(['May update 3 API server certificates: "1", "2" and "3".']);
  });

  test("goes on where a rollout stopped, or takes it back", () => {
    const nodes = nodesOf(masters(), { 1: revisions, 2: { apiServer: "half-done" } });
    expect(plan(masters(), changed, { nodes }).lines).toEqual([
      'May restart API server "2".',
      'Restarts API server "3".',
      UPDATE,
    ]);
    expect(plan(masters(), masters(), { nodes }).lines).toEqual([
      'May restart API server "2".',
      'Restarts API server "1".',
    ]);
  });

  test("comes before a join or an upgrade, unless no master could try it", () => {
    const after = (more) => masters(apiServer({ v: "2" }), more);
    expect(plan(masters(), after({ hosts: [1, 2, 3, 4] })).steps).toEqual(["reconfigure", "join"]);
    expect(plan(masters(), after(at("1.35.0"))).steps).toEqual(["reconfigure", "upgrade"]);
    const moved = plan(masters(undefined, { hosts: [1] }), after({ hosts: [2], rollout: { maxRemove: 1 } }));
    expect([moved.steps, moved.lines[1]]).toEqual([["join", "reconfigure", "remove"], 'May restart API server "2".']);
    expect(plan(masters(), after({ skipHosts: [1, 2, 3].map(ip) })).refused).toContain("none could try that");
  });

  test("waits for the files that a flag may name, and looks again at a master that is upgraded meanwhile", () => {
    const setup = { files: [{ path: "/etc/kubernetes/audit/policy.yaml", content: "{}" }] };
    expect(plan(masters(), masters(apiServer({ v: "2" }), { setup })).steps).toEqual(["configure", "reconfigure"]);
    const nodes = nodesOf(masters(), { 1: revisions });
    const { steps, lines } = plan(masters(), masters(apiServer({ v: "2" }), { setup, ...at("1.35.0") }), { nodes });
    expect([steps, lines.slice(-3)]).toEqual([
      ["upgrade", "reconfigure"],
      ['Restarts API servers "2" and "3".', 'May restart API server "1".', UPDATE],
    ]);
  });

  test("drops the gate for MutatingAdmissionPolicy before an upgrade that would be refused with it", () => {
    const stored = storedFrom(masters());
    stored.cluster.kubernetesVersion = "v1.37.0";
    expect(plan(masters(undefined, at("1.37.0")), masters(undefined, at("1.38.0")), { stored })).toMatchObject({
      steps: ["reconfigure", "upgrade"],
      refused: "",
    });
  });

  test("drains for a change of what fits on a Node, and refuses to lose a pod by that", () => {
    const pods = [{ metadata: { name: "notebook", namespace: "ml" }, spec: { nodeName: "host-1" } }];
    const one = (kubeadm?) => masters(kubeadm, { hosts: [1] });
    const { lines, refused } = plan(one(), one(kubelet({ maxPods: 5 })), { pods });
    expect(lines).toContain('Drains host "1" (host-1).');
    expect(refused).toContain('would evict pods that nothing makes again: Pod "ml/notebook"');
    expect(plan(one(), one(kubelet({ containerLogMaxFiles: 9 })), { pods }).refused).toBe("");
  });

  test("names the pools that are left behind, which catch up with what concerns them", () => {
    const workers = argsOf([7], { metadata: { name: "workers", namespace: "default" } });
    const nodes = [...nodesOf(masters()), ...nodesOf(workers), nodeOf(8)];
    expect(plan(masters(), changed, { nodes }).warned).toBe("");
    expect(plan(masters(), masters(kubelet({ maxPods: 5 })), { nodes }).warned).toMatch(
      /default\/workers get the new[^]*No pool has host-8/,
    );
    const stored = storedFrom(changed, { revisions: { apiServer: "a", kubelet: "b" } });
    expect(plan(workers, workers, { stored }).lines).toEqual(['Restarts kubelet "7".']);
    const joined = argsOf([9], master());
    expect(plan(joined, joined, { stored }).lines).toEqual(['Restarts API server "9".', 'Restarts kubelet "9".']);
  });

  test("refuses to adopt a cluster with other settings", () => {
    expect(plan(masters(), changed, { adopting: true }).refused).toContain("would change apiServer.extraArgs.v");
  });
});

describe("certificates", () => {
  const inDays = (days) => new Date(Date.now() + days * 864e5).toISOString();
  const pending = (args, expiries: (number | undefined)[], kubeconfigDays = 300) => {
    const prior = args.controlPlane?.endpoint ? initialized(args, kubeconfigDays) : deployed(args);
    for (const [index, days] of expiries.entries())
      prior.privateState.ledger.hosts[ip(index + 1)].certificateExpiry = days && inDays(days);
    return type.diff!([], args, prior).map(({ reason }) => reason);
  };

  test("are due on each master by its own date, in any master pool", () => {
    const due = [expect.stringMatching(/^Renews the certificates on 192.0.2.2, /)];
    expect(pending(masters(), [300, 10, 300])).toEqual(due);
    expect(pending(argsOf([1, 2, 3], master()), [300, 10, 300])).toEqual(due);
    expect(pending(argsOf([1, 2, 3], master({ controlPlane: { renewBefore: "24h" } })), [300, 10, 300])).toEqual([]);
    expect(pending(masters(undefined, { skipHosts: [ip(2)] }), [300, 10, 300])).toEqual([]);
  });

  test("that an upgrade has renewed leave only the kubeconfig due", () => {
    expect(pending(masters(), [300, 300, 300], 10)).toEqual([expect.stringMatching(/^Renews the kubeconfig/)]);
  });

  test("that were never read are read once", () => {
    expect(pending(argsOf([1], master()), [undefined])).toEqual([expect.stringMatching(/^Reads when/)]);
  });
});
