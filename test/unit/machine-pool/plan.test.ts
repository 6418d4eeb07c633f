import { findUnplanned } from "../../../provider/framework/effects";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { checkAdoptedCluster } from "../../../provider/resources/machine-pool/plan/adoption";
import { compareWithNodes } from "../../../provider/resources/machine-pool/plan/changes";
import { localVolume, nodesOf, plan, pod, summarize, workloads } from "./plans";
import {
  argsOf,
  byName,
  checked,
  deployed,
  host,
  initialized,
  ip,
  master,
  membershipOf,
  newCluster,
  nodeOf,
} from "./support";

const noExecute = { key: "bad", value: "disk", effect: "NoExecute" };
const credentials = { ssh: { password: "x" } };

describe("the plan of an edit", () => {
  test.each(["the Nodes", "the state"])("names each host's change, from %s", (source) => {
    const before = argsOf([1, 2, 3, 4, 5, 6]);
    const pool = [host(1, { labels: { a: "b" } }), host(2, { ipv6: "2001:db8::2" }), 5, host(6, { port: 2 }), 7];
    const nodes = source === "the Nodes" ? nodesOf(before) : undefined;
    expect(plan(deployed(before), argsOf(pool, { forgetHosts: [ip(4)], skipHosts: [ip(5)] }), { nodes })).toMatchObject(
      {
        steps: ["writeObject", "forget", "relabel", "join", "upgrade", "remove"],
        lines: [
          'Forgets host "192.0.2.4" (host-4).',
          'Updates Node "host-1" (192.0.2.1).',
          'May join and restart host "192.0.2.7".',
          'Drains and restarts host "192.0.2.2" (host-2).',
          'May drain and reset host "192.0.2.3" (host-3).',
        ],
        notes: ["Skips 192.0.2.5.", expect.stringContaining("whether 192.0.2.7 is 192.0.2.3 at a new address")],
        refused: "",
      },
    );
  });

  const before = argsOf([1, 2]);
  const [first, second] = nodesOf(before);
  const relabelled = argsOf([host(1, { labels: { a: "b" } }), 2]);

  test.each<[string, any, any[], string[]]>([
    ["nothing to do", before, [first, second], []],
    [
      "a Node that was deleted by hand, beside an edited label",
      relabelled,
      [first],
      ['Updates Node "host-1" (192.0.2.1).', 'Resets and joins host "192.0.2.2".'],
    ],
    [
      "a join that was cut short",
      before,
      [first, withSoftware(second, undefined)],
      ['May reset and drain host "192.0.2.2".', 'Joins host "192.0.2.2".'],
    ],
    [
      "a host in resetHosts",
      argsOf([1, 2, 3], { resetHosts: [ip(3)] }),
      [first, second],
      ['May reset host "192.0.2.3".', 'Joins host "192.0.2.3".'],
    ],
    [
      "a new NoExecute taint",
      argsOf([host(1, { taints: [noExecute] }), 2]),
      [first, second],
      [
        'Drains host "192.0.2.1" (of the pods that do not tolerate "bad:NoExecute").',
        'Updates Node "host-1" (192.0.2.1).',
      ],
    ],
  ])("shows %s", (_, args, nodes, lines) => {
    expect(plan(deployed(before), args, { nodes })).toMatchObject({ lines, refused: "" });
  });

  test("destroys more than its preview did if a Node has gone since", () => {
    const [previewed, now] = [[first, second], [first]].map((nodes) => plan(deployed(before), relabelled, { nodes }));
    expect(findUnplanned(now.effects, previewed.effects)).toMatchObject([{ verb: "reset", target: { name: ip(2) } }]);
  });

  test("says what it could not check, and goes by the state", () => {
    const { lines, notChecked } = plan(deployed(before), argsOf([1]), { observed: { nodesNotChecked: "No Secret." } });
    expect(lines).toContain('Drains and resets host "192.0.2.2" (host-2).');
    expect(notChecked).toEqual([
      expect.stringMatching(/spec.version.*whether pods or volumes would be lost. No Secret/),
    ]);
  });

  test("still guards a removal when another value is unknown", () => {
    const { args } = checked([1], { spec: { version: UNKNOWN } });
    expect(plan(deployed(argsOf([1, 2, 3])), args).refused).toContain("drops 2 of its 3 hosts");
  });

  test("in controller mode writes the object, with what the operator will do, and ignores setup", () => {
    const args = argsOf([1], { setup: { kubeletArgs: { v: "2" } } });
    expect(plan({ args: before, mode: "controller", privateState: {} }, args, { mode: "controller" })).toMatchObject({
      steps: ["writeObject", "awaitOperator"],
      lines: ['Drains and resets host "192.0.2.2".'],
    });
  });

  test("in controller mode says that it could not list the Nodes of a change", () => {
    const prior = { args: before, mode: "controller", privateState: {} };
    const notCheckedOf = (args) =>
      plan(prior, args, { mode: "controller", observed: { nodesNotChecked: "Forbidden." } }).notChecked;
    const upgraded = argsOf([1, 2], { spec: { version: "1.35.0" } });
    for (const args of [argsOf([1]), upgraded, argsOf([host(1, { taints: [noExecute] }), 2])])
      expect(notCheckedOf(args)).toEqual(["the Nodes, and whether pods or volumes would be lost. Forbidden."]);
    expect(notCheckedOf(relabelled)).toEqual([]);
  });

  test.each(["{", "{}", "5", '{"labels":5}'])("takes a Node's annotation %s for a missing one", (text) => {
    const linesWith = (key) => {
      const annotations = { ...second.metadata.annotations, [`compute-fleet/${key}`]: text };
      const nodes = [first, { ...second, metadata: { ...second.metadata, annotations } }];
      return plan(deployed(before), before, { nodes }).lines;
    };
    expect(linesWith("software")).toEqual(['May reset and drain host "192.0.2.2".', 'Joins host "192.0.2.2".']);
    expect(linesWith("applied")).toEqual(['Updates Node "host-2" (192.0.2.2).']);
  });

  test.each([
    [[1], [], undefined, true],
    [[1], [], 1, false],
    [[1], [2], undefined, false],
    [[1, 2, 3, 4], [1, 2], undefined, false],
    [[1, 2, 3], [1], undefined, true],
    [[1, 2], [3, 4], undefined, true],
    [[1, 2, 3], [], 2, true],
    [[1, 2, 3], [], 3, false],
  ])("from %j to %j with maxRemove %s is refused: %s", (from, to, maxRemove, expected) => {
    const { refused } = plan(deployed(argsOf(from)), argsOf(to, { rollout: { maxRemove } }), {
      observed: { stage: "deployment" },
    });
    expect(refused.includes("rollout.maxRemove")).toBe(expected);
  });

  test("does not count hosts that join again as removed", () => {
    expect(plan(deployed(before), before, { nodes: [] }).refused).toBe("");
  });

  test("is refused for the pods that it evicts for good, and for no others", () => {
    const job = { kind: "Job", apiVersion: "batch/v1", name: "upgrade-health-check-x", uid: "1", controller: true };
    const tolerations = [{ operator: "Exists" }];
    const pods = [
      pod("drained", "host-1", { tolerations }),
      pod("tolerant", "host-2", { tolerations }),
      pod("tainted", "host-2"),
      pod("elsewhere", "host-3"),
      pod("replica", "host-1", {}, { ownerReferences: [{ kind: "ReplicaSet", controller: true }] }),
      pod("check", "host-1", {}, { namespace: "kube-system", ownerReferences: [job] }),
    ];
    const cluster = { workloads: workloads({ pods, jobs: [{ metadata: { uid: "1" }, spec: { backoffLimit: 0 } }] }) };
    const planWith = (more) =>
      plan(deployed(before), argsOf([host(2, { taints: [noExecute] })], more), { nodes: [first, second], cluster });
    expect(planWith({}).refused.match(/\w+\/\w+/g)).toEqual(["ml/tainted", "ml/drained"]);
    expect(planWith({ allowPodLoss: true })).toMatchObject({
      refused: "",
      lines: expect.arrayContaining([expect.stringMatching(/^Evicts 3 Pods: .*"ml\/replica" \(on host-1\)/)]),
    });
  });

  test("does not drop a host that holds a volume, whatever the switches", () => {
    const args = argsOf([1], { allowPodLoss: true, onDelete: "delete" });
    const cluster = { workloads: workloads(localVolume) };
    expect(plan(deployed(before), args, { nodes: [first, second], cluster }).refused).toContain(
      'drops a host that holds data: PersistentVolume "disk" (on host-2',
    );
  });

  test("takes no host of another pool of the program", () => {
    const others = [argsOf([1], { metadata: { name: "cpu", namespace: "default" } })];
    expect(plan(undefined, argsOf([1]), { others }).refused).toContain("a host of the pool default/cpu");
  });
});

describe("a new pool that finds its own hosts, as under up --replace or after a killed create", () => {
  const live = argsOf([1, 2]);
  const cluster = { version: "v1.36.0", workloads: workloads({ ...localVolume, pods: [pod("bare", "host-1")] }) };
  const planAt = (stage, args, more = {}) =>
    plan(undefined, args, {
      object: live,
      nodes: nodesOf(live),
      cluster,
      observed: { stage, membership: membershipOf(live) },
      ...more,
    });

  test.each(["1.33.4", "1.36.0"])("is judged as an edit to %s only in the deployment", (version) => {
    const args = argsOf([1], { spec: { version }, onDelete: "delete" });
    expect(planAt("preview", args)).toMatchObject({
      lines: ['May drain and reset hosts "192.0.2.1" and "192.0.2.2".'],
      notes: [expect.stringContaining("If this is a replacement")],
      refused: "",
    });
    expect(planAt("deployment", args).refused).toMatch(/spec.version is.*ml\/bare.*holds data/s);
  });

  test("announces all that the deployment destroys", () => {
    const args = argsOf([1, 3], { spec: { version: "1.35.0" } });
    const [previewed, now] = ["preview", "deployment"].map((stage) => planAt(stage, args, { cluster: {} }));
    expect(now.steps).toEqual(["writeObject", "join", "upgrade", "remove"]);
    expect(findUnplanned(now.effects, previewed.effects)).toEqual([]);
  });

  test("still has to fit the control plane", () => {
    expect(planAt("preview", argsOf([1, 2], { spec: { version: "1.37.0" } })).refused).toContain(
      "newer than the control plane",
    );
  });
});

describe("a version", () => {
  test("that the control plane has left behind stops only a change that installs it", () => {
    const before = argsOf([1, 2, 3, 4, 5], master());
    const refusedOf = (pool, more?) =>
      plan(deployed(before), argsOf(pool, master(more)), { nodes: nodesOf(before), cluster: { version: "v1.35.0" } })
        .refused;
    expect(refusedOf([host(1, { labels: { a: "b" } }), 2, 3, 4, 5])).toBe("");
    expect(refusedOf([1, 2, 3], { forgetHosts: [ip(4), ip(5)] })).toBe("");
    expect(refusedOf([1, 2, 3, 4, 6], { forgetHosts: [ip(5)] })).toContain(
      "a master joins at the control plane's version",
    );
  });

  test.each([
    ["node", "1.35.0", /^$/],
    ["node", "1.34.1", /^$/],
    ["node", "1.36.0", /Upgrade to 1.35 first/],
    ["node", "1.33.4", /cannot go down a minor/],
    ["master", "v1.34.3-acp.1", /^$/],
    ["master", "1.34.1", /^[^\n]*a control plane cannot go down[^\n]*$/],
  ])("of a %s from 1.34.3 to %s", (role, version, expected) => {
    expect(plan(deployed(argsOf([1], { spec: { role } })), argsOf([1], { spec: { role, version } })).refused).toMatch(
      expected,
    );
  });

  test("may not leave a skipped host two minor versions behind", () => {
    const args = argsOf([1], { spec: { version: "1.36.0" }, skipHosts: [ip(1)] });
    expect(plan(deployed(argsOf([1])), args).refused).toContain("Upgrade to 1.35 first");
  });

  test("can be taken back while no host has it", () => {
    const stuck = { ...deployed(argsOf([1], master())), args: argsOf([1], master({ spec: { version: "1.35.99" } })) };
    expect(plan(stuck, argsOf([1], master())).refused).toBe("");
  });

  test("keeps new workers at the control plane's minor version", () => {
    const against = (version) => plan(undefined, argsOf([1]), { nodes: [], cluster: { version } }).refused;
    expect(["v1.34.0", "v1.34.9"].map(against)).toEqual(["", ""]);
    expect(against("v1.33.4")).toContain("Upgrade the control plane first");
    expect(against("v1.35.2")).toContain("whose kubeadm is too old");
    expect(against("v1.38.0")).toContain("Use 1.35 or later");
    const others = [argsOf([9], master({ metadata: { name: "masters" }, spec: { version: "1.33.4" } }))];
    expect(plan(undefined, argsOf([1], { spec: { clusterName: "ml" } }), { others }).refused).toContain(
      "newer than the control plane",
    );
  });

  test("of a new worker is that of the kubeadm that last upgraded the cluster, whichever API server answers", () => {
    const cluster = { version: "v1.34.3", configuration: { kubernetesVersion: "v1.35.2" } };
    expect(plan(undefined, argsOf([1]), { nodes: [], cluster }).refused).toContain("Upgrade the pool to 1.35");
  });

  test.each([
    ["1.34.3", "1.35.0", "MutatingAdmissionPolicy=true", /^$/],
    ["1.35.0", "1.36.0", "MutatingAdmissionPolicy=true", /^$/],
    ["1.36.0", "1.37.0", "Other=true,MutatingAdmissionPolicy=true", /^$/],
    ["1.37.0", "1.38.0", "MutatingAdmissionPolicy=true", /edit configmap kubeadm-config/],
    ["1.37.0", "1.38.0", "Other=true", /^$/],
  ])("of a control plane from %s to %s, with the gates %s", (from, to, value, refusal) => {
    const at = (version) => argsOf([9], master({ spec: { version, cri: { type: "containerd", version: "2.3" } } }));
    const cluster = { version: from, configuration: { apiServer: { extraArgs: [{ name: "feature-gates", value }] } } };
    const { refused } = plan(deployed(at(from)), at(to), { nodes: nodesOf(at(from)), cluster });
    expect(refused).toMatch(refusal);
  });

  test("of a control plane leaves no kubelet more than three minor versions behind", () => {
    const before = argsOf([9], master({ spec: { version: "1.33.4" } }));
    const nodes = [...nodesOf(before), nodeOf(1, { version: "v1.31.0" }), nodeOf(2, { version: "v1.30.3" })];
    expect(plan(deployed(before), argsOf([9], master()), { nodes }).refused).toContain(
      "ahead of host-2. Upgrade those Nodes to 1.31",
    );
  });
});

describe("a pool that creates its cluster", () => {
  test.each([
    [{ credentials }, "none", ["createCluster", "writeObject", "withdrawKubeconfig", "join"]],
    [{}, "cluster", ["writeObject", "createCluster", "publishKubeconfig", "join"]],
  ])("with %j says so, and writes its object as soon as it can", (more, store, steps) => {
    expect(plan(undefined, argsOf([1], newCluster({}, more)), { store, observed: {} })).toMatchObject({
      steps,
      lines: ['Creates cluster "ml" (on 192.0.2.1).', 'Joins host "192.0.2.1".'],
      refused: "",
    });
  });

  test("renews its certificates before it needs its cluster", () => {
    const args = argsOf([1], newCluster({}, { credentials }));
    const prior = initialized(args, -1);
    Object.assign(prior.privateState, { selfHosted: true, secretWithdrawn: true });
    expect(plan(prior, args, { store: "none", observed: { renewal: { masters: [ip(1)] } } })).toMatchObject({
      steps: ["renewCertificates", "writeObject", "withdrawKubeconfig"],
      lines: ["API server", "controller manager", "scheduler"].map((kind) => `Restarts ${kind} "192.0.2.1".`),
    });
  });

  test("neither drops the master that is the endpoint, nor adds one at a new version", () => {
    const prior = initialized(argsOf([1], newCluster({ endpoint: ip(1) })));
    expect(plan(prior, argsOf([2], newCluster({ endpoint: ip(1) }))).refused).toContain(
      "which controlPlane.endpoint names",
    );
    const grown = argsOf([1, 2, 3], newCluster({ endpoint: ip(1) }, { spec: { version: "1.35.0" } }));
    expect(plan(prior, grown).refused).toContain("a master joins at the control plane's version, 1.34.3");
    expect(plan({ ...prior, unfinished: true }, grown).refused).toBe("");
  });

  test("needs a namespace only once it is known to keep its object in another cluster", () => {
    const refusedWith = (more) => {
      const { args } = checked([1], newCluster({}, more));
      return plan(undefined, args, { given: {}, observed: {} }).refused;
    };
    expect(refusedWith({})).toContain("metadata.namespace is missing");
    expect(refusedWith({ credentials: UNKNOWN })).toBe("");
  });

  test("cannot leave its logins to a Secret in it", () => {
    const args = argsOf([1], newCluster({}, { credentials: { other: { password: "x" } } }));
    expect(plan(undefined, args).refused).toContain('credentials lacks "ssh"');
  });
});

describe("adoption", () => {
  const setup = { kubeletArgs: { "max-pods": "64" } };
  const live = argsOf([host(1, { labels: { rack: "a" } }), 2], { setup });
  const [first] = live.spec.pool;

  test.each<[RegExp, any[], any]>([
    [/^$/, [first, 2, 3], { setup }],
    [/would drain hosts? "192.0.2.1".*it has another setup.*its flags are max-pods/, [first, 2], {}],
    [/it runs Kubernetes 1.34.3, and spec.version is "1.34.4"/, [first, 2], { setup, spec: { version: "1.34.4" } }],
    [/would reset host "192.0.2.2"/, [first], { setup }],
    [/would drop "rack=a"/, [1, 2, 3], { setup }],
    [/lacks the taint "bad:NoExecute"/, [first, host(2, { taints: [noExecute] })], { setup }],
  ])("of a pool says %s, also of one that only SSH leads to", (expected, pool, more) => {
    const [args, membership, nodes] = [argsOf(pool, more), membershipOf(live), nodesOf(live)];
    expect(plan(undefined, args, { adopting: true, object: live, nodes, observed: { membership } }).refused).toMatch(
      expected,
    );

    const changes = compareWithNodes(args, membership.hosts, byName(...nodes));
    const withEndpoint = { ...args, controlPlane: { endpoint: "api.test" } };
    const configuration = { controlPlaneEndpoint: "api.test:6443" };
    const refusals = checkAdoptedCluster(withEndpoint, { spec: live.spec, changes, configuration });
    expect(refusals.map(({ message }) => message).join()).toMatch(expected);
  });

  test("of a cluster needs its endpoint and its subnets", () => {
    const args = argsOf([1], newCluster({ podSubnet: "10.244.0.0/16" }));
    const configuration = { controlPlaneEndpoint: "other.test:6443", networking: { podSubnet: "10.1.0.0/16" } };
    const refusals = checkAdoptedCluster(args, { changes: compareWithNodes(args, {}, byName()), configuration });
    expect(refusals.map(({ path }) => path.join("."))).toEqual(["controlPlane.endpoint", "controlPlane.podSubnet"]);
  });

  test("of a Node that no pool made takes no setup", () => {
    const nodes = [withSoftware(nodesOf(argsOf([1]))[0], undefined)];
    expect(plan(undefined, argsOf([1], { adopt: true }), { nodes })).toMatchObject({
      lines: ['Adopts host "192.0.2.1".'],
      refused: "",
    });
    expect(plan(undefined, argsOf([1], { adopt: true, setup }), { nodes }).refused).toContain(
      "it has no setup.kubeletArgs",
    );
  });
});

describe("the plan of a delete", () => {
  function planDelete(prior, { successor, forced = false, observed, store = "cluster" }: any = {}) {
    const args = successor ?? prior.args;
    const action = args.onDelete === "release" ? hooks.release! : hooks.delete!;
    const seen = { membership: prior.privateState.ledger, nodes: byName(...nodesOf(prior.args)), ...observed };
    const trigger = !successor ? "delete" : forced ? "forcedReplacement" : "replacement";
    const program = { all: () => [] };
    return summarize(action.plan({ ...prior, successor, forced, store, program }, seen), { args, prior, trigger });
  }
  const bare = { workloads: workloads({ pods: [pod("bare", "host-1")] }) };
  const volume = { workloads: workloads(localVolume) };

  test.each<[any, any, RegExp]>([
    [{}, {}, /^$/],
    [{}, bare, /in use by Pod "ml\/bare"/],
    [{ allowPodLoss: true }, bare, /^$/],
    [{ allowPodLoss: true }, volume, /in use by PersistentVolume "disk"/],
    [{ onDelete: "delete" }, volume, /^$/],
    [{ skipHosts: [ip(1)], onDelete: "delete" }, {}, /skipHosts has 192.0.2.1/],
  ])("with %j, case %#", (more, observed, expected) => {
    expect(planDelete(deployed(argsOf([1, 2], more)), { observed })).toMatchObject({
      steps: ["removeHosts", "deleteObject"],
      refused: expect.stringMatching(expected),
    });
  });

  test("resets hosts whose cluster is given up, and leaves them if the pool's own is", () => {
    const prior = deployed(argsOf([1]));
    expect(planDelete(prior, { observed: { nodes: undefined } })).toMatchObject({
      steps: ["resetHosts", "deleteObject"],
      lines: ['Resets host "192.0.2.1".'],
    });
    expect(planDelete(prior, { store: "none" }).steps).toEqual([]);
  });

  test("of masters needs allowDestroy, whatever onDelete says", () => {
    const refusedOf = (prior) => planDelete(prior).refused;
    expect(refusedOf(deployed(argsOf([1], master({ onDelete: "delete" }))))).toContain(
      "takes masters out of a control plane",
    );
    expect(refusedOf(initialized(argsOf([1], newCluster())))).toContain("ends the cluster and all its data");
    expect(planDelete(initialized(argsOf([1], newCluster({ allowDestroy: true }))))).toMatchObject({
      steps: ["resetHosts", "withdrawKubeconfig", "deleteObject"],
      lines: ['Resets host "192.0.2.1".', 'Deletes cluster "ml".'],
      refused: "",
    });
  });

  test("in a replacement needs maxRemove for every host, and names them", () => {
    const prior = deployed(argsOf([1, 2]));
    const moved = { metadata: { namespace: "apps" } };
    const replacedBy = (pool, more, forced?) => planDelete(prior, { successor: argsOf(pool, more), forced });
    expect(replacedBy([1, 2], moved).refused).toMatch(
      /^metadata.namespace changes from "default" to "apps".*192.0.2.1 and 192.0.2.2.*maxRemove to 2.$/,
    );
    expect(replacedBy([1, 2], { onDelete: "delete" }, true).refused).toMatch(/^Replacing the pool/);
    expect(replacedBy([1], { ...moved, rollout: { maxRemove: 2 }, forgetHosts: [ip(2)] })).toMatchObject({
      lines: ['Forgets host "192.0.2.2" (host-2).', 'Drains and resets host "192.0.2.1" (host-1).'],
      refused: "",
    });
    expect(replacedBy([2, 3], { ...moved, onDelete: "release" }).refused).toContain("keeps 192.0.2.2");
    expect(replacedBy([3], { ...moved, onDelete: "release" }).refused).toBe("");
  });
});
