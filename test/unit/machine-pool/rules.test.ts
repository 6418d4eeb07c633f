import fc from "fast-check";
import { compare } from "../../../provider/framework/operations/diff";
import { collect } from "../../../provider/framework/definition";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { laggards, skew } from "../../../provider/resources/machine-pool/guards";
import { nodeSelectorOf, tolerationsOf } from "../../../provider/resources/machine-pool/scheduling";
import { argsOf, checked, definition, host, ip, ledgerOf, nodeOf } from "./support";

const taint = { key: "gpu", effect: "NoSchedule" };
const master = (more: any = {}) => ({ ...more, spec: { role: "master", clusterName: "ml", ...more.spec } });
const founder = (controlPlane = {}, more = {}) =>
  master({ controlPlane: { endpoint: "api.test", ...controlPlane }, ...more });
const refusals = (pool, more?) => checked(pool, more).findings.map(({ message }) => message);

describe("arguments", () => {
  test.each<[string, any, any?]>([
    ["spec.pool[1] is 192.0.2.1, and so is spec.pool[0]", [1, host(1, { port: 2222 })]],
    ["spec.pool[1] is 2001:db8::1, and so", [host(1, { ipv6: "2001:db8::1" }), host(2, { ipv6: "2001:DB8:0::1" })]],
    ["spec.pool[1] is nat.test port 22", [host(1, { publicIp: "nat.test" }), host(2, { publicIp: "NAT.test" })]],
    ["spec.pool[0] has no address", [host(1, { ip: "" })]],
    ["not an IPv4 address", [host(1, { ip: "192.0.2.1/24" })]],
    ["which other machines cannot reach", [host(1, { ip: "127.0.0.1" })]],
    ["neither an IP address nor a DNS name", [host(1, { publicIp: "root@nat.test" })]],
    ["not an interface name", [host(1, { networkDevice: "eth0; id" })]],
    ["not a valid label value", [host(1, { labels: { rack: "a b" } })]],
    ["are this package's own", [host(1, { labels: { "compute-fleet/pool": "x" } })]],
    ['"NoSchedule", "PreferNoSchedule" or "NoExecute"', [host(1, { taints: [{ key: "a", effect: "Never" }] })]],
    ['has "gpu:NoSchedule" twice', [host(1, { taints: [taint, { ...taint, value: "x" }] })]],
    ["above the limit of 500", Array.from({ length: 501 }, (_, n) => host(1, { ip: `10.0.${n >> 7}.${n % 128}` }))],
    ["not a full version", [1], { spec: { version: "1.34" } }],
    ['Use "containerd"', [1], { spec: { cri: { type: "docker", version: "1.0.0" } } }],
    ["above the limit of 64 KiB", [1], { setup: { preJoin: "é".repeat(40_000) } }],
    ["Leave out the dashes", [1], { setup: { kubeletArgs: { "--max-pods": "5" } } }],
    ["Leave out spaces, quotes", [1], { setup: { kubeletArgs: { v: '2" --other' } } }],
    ["Set labels on each host", [1], { setup: { kubeletArgs: { "node-labels": "a=b" } } }],
    ["setup.env.A is [secret], which has a line break", [1], { setup: { env: { A: "b\nc" } } }],
    ["not a plain URL", [1], { install: { mirror: "https://a.test/\ndeb x" } }],
    ["Set install.signingKey", [1], { install: { mirror: "http://a.test" } }],
    ["install has both folder and skip", [1], { install: { folder: "a", skip: true } }],
    ["whose line 1 is not", [1], { ssh: { knownHosts: "~/.ssh/known_hosts" } }],
    ["forgetHosts and skipHosts both", [1], { skipHosts: [ip(1)], forgetHosts: [ip(1)] }],
    ["a whole number from 1, or a percentage", [1], { rollout: { maxUnavailable: "many" } }],
    ["exactly two masters", [1, 2], master()],
    ["a control plane needs a host", [], founder()],
    ['spec.role is "node"', [1], { controlPlane: { endpoint: "a.test" } }],
    ["spec.clusterName is missing", [1], founder({}, { spec: { clusterName: null } })],
    ["only direct mode does", [1], founder({}, { mode: "controller" })],
    ["controlPlane.endpoint is missing", [1], master({ controlPlane: { podSubnet: "10.244.0.0/16" } })],
    ["with no scheme", [1], founder({ endpoint: "https://api.test:6443" })],
    ["overlaps the Services'", [1], founder({ podSubnet: "10.0.0.0/8" })],
    ["holds the host 192.0.2.1", [1], founder({ podSubnet: "192.0.0.0/16" })],
    ["runs etcd on its own hosts", [1], founder({}, { kubeadm: { clusterConfiguration: { etcd: { external: {} } } } })],
  ])("are refused: %s", (message, pool, more = undefined) => {
    expect(refusals(pool, more)).toEqual([expect.stringContaining(message)]);
  });

  test("an unknown value skips only what needs it", () => {
    expect(refusals(UNKNOWN, founder({ endpoint: UNKNOWN }, { credentials: UNKNOWN }))).toEqual([]);
    expect(refusals([host(1, { ip: UNKNOWN }), UNKNOWN, 2, 2])).toEqual([expect.stringContaining("spec.pool[3] is")]);
  });

  test("roles and the port get upstream's spelling", () => {
    expect(argsOf([1], { spec: { role: "control-plane" } }).spec).toMatchObject({
      role: "master",
      pool: [{ port: 22 }],
    });
    expect([argsOf([], { spec: { role: "worker" } }), argsOf([])].map(({ spec }) => spec.role)).toEqual([
      "node",
      "node",
    ]);
  });
});

describe("a change", () => {
  const deployed = (args, memory = {}): any => ({
    args,
    mode: "direct",
    memory: { ledger: ledgerOf(args), ...memory },
  });
  const founded = (args, days = 300) =>
    deployed(args, { kubeconfigExpiry: new Date(Date.now() + days * 864e5).toISOString() });
  const effects = (previous, args) =>
    Object.fromEntries(
      compare({ stackIdFor: () => undefined } as any, { ...previous, definition }, {
        definition,
        args,
      } as any).changes.map((c) => [c.path, c.effect]),
    );
  function said(previous, args, others: any[] = []) {
    const findings = [];
    const plan: any = { previous, program: { all: () => others, anywhere: () => others } };
    for (const rule of definition.planRules!) collect(() => rule(throwOnUnknown(args), plan), findings);
    return findings.map(({ severity, message }: any) => `${severity} ${message}`);
  }
  const refused = (previous, args, others?) =>
    said(previous, args, others)
      .filter((line) => line.startsWith("error"))
      .join();

  test("of order or spelling is none", () => {
    const taints = [taint, { key: "a", effect: "NoExecute" }];
    const hosts = [host(1, { taints, ipv6: "2001:db8::1" }), host(2), host(3), host(10)];
    const respelt = [host(1, { taints: taints.toReversed(), ipv6: "2001:DB8:0::1", port: 22 }), ...hosts.slice(1)];
    for (const shuffled of fc.sample(fc.shuffledSubarray(respelt, { minLength: 4 }), { seed: 1, numRuns: 10 })) {
      expect(effects(deployed(argsOf(hosts)), argsOf(shuffled, { spec: { version: "v1.34.3" } }))).toEqual({});
    }
  });

  test("is outlined host by host", () => {
    const previous = deployed(argsOf([1, 2, 3, 4, 5, 6]));
    const pool = [host(1, { labels: { a: "b" } }), host(2, { ipv6: "2001:db8::2" }), 5, host(6, { port: 2 }), 7];
    expect(said(previous, argsOf(pool, { forgetHosts: [ip(4)], skipHosts: [ip(5)] }))).toEqual([
      "note Join: 192.0.2.7",
      "note Remove (drain and reset): 192.0.2.3",
      "note Forget (no drain, no SSH): 192.0.2.4",
      "note Skip: 192.0.2.5",
      "note Relabel: 192.0.2.1",
      "note Upgrade (drain and restart): 192.0.2.2",
    ]);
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
  ])("from %j to %j with maxRemove %s is refused: %s", (before, after, maxRemove, expected) => {
    const message = refused(deployed(argsOf(before)), argsOf(after, { rollout: { maxRemove } }));
    expect(message.includes("rollout.maxRemove")).toBe(expected);
  });

  test.each([
    ["node", "1.35.0", /^$/],
    ["node", "1.34.1", /^$/],
    ["node", "1.36.0", /Upgrade to 1.35 first/],
    ["node", "1.33.4", /cannot go down a minor/],
    ["master", "v1.34.3-acp.1", /^$/],
    ["master", "1.34.1", /a control plane cannot go down/],
  ])("of a %s from 1.34.3 to %s", (role, version, expected) => {
    expect(refused(deployed(argsOf([1], { spec: { role } })), argsOf([1], { spec: { role, version } }))).toMatch(
      expected,
    );
  });

  test("of version can be taken back while no host has it", () => {
    const stuck = { ...deployed(argsOf([1], master())), args: argsOf([1], master({ spec: { version: "1.35.99" } })) };
    expect(refused(stuck, argsOf([1], master()))).toBe("");
  });

  test("keeps workers within three minor versions behind the control plane", () => {
    const against = (server) => skew(argsOf([1]), server, true);
    expect(["v1.34.0", "v1.37.2"].map(against)).toEqual([undefined, undefined]);
    expect(against("v1.33.4")).toContain("Upgrade the control plane first");
    expect(against("v1.38.0")).toContain("Use 1.35 or later");
    const masters = argsOf([9], master({ metadata: { name: "masters" }, spec: { version: "1.33.4" } }));
    expect(refused(undefined, argsOf([1], { spec: { clusterName: "ml" } }), [masters])).toContain(
      "newer than the control plane",
    );
  });

  test("that adds a NoExecute taint says that it evicts", () => {
    const tainted = argsOf([host(1, { taints: [{ key: "bad", effect: "NoExecute" }] })]);
    expect(said(deployed(argsOf([1])), tainted)).toEqual([
      "note Taint (evict the pods that do not tolerate it): 192.0.2.1",
    ]);
  });

  test("that replaces the pool needs maxRemove for every host, and names them", () => {
    const previous = deployed(argsOf([1, 2]));
    const saidOf = (args, forced = false) =>
      definition
        .replaceRules!.flatMap((rule) => [...rule(args, { previous, forced })])
        .map(({ severity, message }) => `${severity} ${message}`);
    const moved = { metadata: { namespace: "apps" } };
    expect(saidOf(argsOf([1, 2], moved))).toEqual([
      expect.stringMatching(
        /^refusal metadata.namespace changes from "default" to "apps".*192.0.2.1 and 192.0.2.2.*maxRemove to 2/,
      ),
    ]);
    expect(saidOf(argsOf([1, 2], { onDelete: "delete" }), true)).toEqual([
      expect.stringMatching(/^refusal Replacing the pool/),
    ]);
    expect(saidOf(argsOf([1], { ...moved, rollout: { maxRemove: 2 }, forgetHosts: [ip(2)] }))).toEqual([
      "note Remove (drain and reset): 192.0.2.1",
      "note Forget (no drain, no SSH): 192.0.2.2",
    ]);
    expect(refused(previous, argsOf([2, 3], { ...moved, onDelete: "release" }))).toContain("keeps 192.0.2.2");
    expect(refused(previous, argsOf([3], { ...moved, onDelete: "release" }))).toBe("");
  });

  test("is planned while the cluster that a pool brought may hold its kubeconfig", () => {
    const args = argsOf([1], founder());
    const pending = (memory) => definition.pendingWork!(deployed(args, memory), args);
    expect([{ selfHosted: true }, { selfHosted: true, secretWithdrawn: true }, {}].map(pending)).toEqual([
      expect.stringContaining("default/ml-kubeconfig"),
      undefined,
      undefined,
    ]);
  });

  test("takes no host of another pool of the program", () => {
    const other = argsOf([1], { metadata: { name: "cpu", namespace: "default" } });
    expect(refused(undefined, argsOf([1]), [other])).toContain("a host of the pool default/cpu");
  });

  test("of guards needs no connection, but a host that is no longer skipped catches up", () => {
    const guards = {
      skipHosts: [ip(1)],
      forgetHosts: [ip(2)],
      credentials: { ssh: { password: "x" } },
      install: { skip: true },
    };
    const [plain, guardedArgs] = [argsOf([1, 2]), argsOf([1, 2], guards)];
    expect(new Set(Object.values(effects(deployed(plain), guardedArgs)))).toEqual(new Set(["state"]));
    expect(effects(deployed(guardedArgs), plain).skipHosts).toBe("update");
  });

  test("of a cluster's foundations is refused once it is founded", () => {
    const [before, after] = [argsOf([1], founder()), argsOf([1], founder({ endpoint: "other.test" }))];
    expect(effects(deployed(before), after)).toEqual({ "controlPlane.endpoint": "update" });
    expect(effects(founded(before), after)).toEqual({ "controlPlane.endpoint": "refuse" });
    expect(effects(founded(before), argsOf([1], founder({ endpoint: "API.test:6443" })))).toEqual({});
    expect([founded(before), deployed(argsOf([1]))].map(definition.irreplaceable!)).toEqual([
      expect.any(String),
      undefined,
    ]);
  });

  test("neither drops the master that is the endpoint, nor adds one at a new version", () => {
    const previous = founded(argsOf([1], founder({ endpoint: ip(1) })));
    expect(refused(previous, argsOf([2], founder({ endpoint: ip(1) })))).toContain("which controlPlane.endpoint names");
    const grown = argsOf([1, 2, 3], founder({ endpoint: ip(1) }, { spec: { version: "1.35.0" } }));
    expect(refused(previous, grown)).toContain("a master joins at the control plane's version, 1.34.3");
    expect(refused({ ...previous, unfinished: true }, grown)).toBe("");
  });

  test("that writes out kubeadm's defaults or reorders certSANs is none", () => {
    const after = founder({ certSANs: ["b", "a"], dnsDomain: "cluster.local", serviceSubnet: "10.96.0.0/12" });
    expect(effects(founded(argsOf([1], founder({ certSANs: ["a", "b"] }))), argsOf([1], after))).toEqual({});
  });

  test("of a control plane leaves no kubelet more than three minor versions behind", () => {
    const nodes = [nodeOf(1, { version: "v1.31.0" }), nodeOf(2, { version: "v1.30.3" })];
    expect(laggards(argsOf([9], master()), nodes)).toContain("ahead of host-2. Upgrade those Nodes to 1.31");
  });

  test("is planned when the kubeconfig has under 90 days left", () => {
    const args = argsOf([1], founder());
    expect([91, 89].map((days) => effects(founded(args, days), args))).toEqual([{}, { kubeconfig: "update" }]);
  });

  test("cannot leave a pool with no cluster to a Secret", () => {
    expect(refused(undefined, argsOf([1], founder({}, { credentials: { other: { password: "x" } } })))).toContain(
      'credentials lacks "ssh"',
    );
  });
});

test("pods get a selector and tolerations for what the whole pool has", () => {
  const { metadata, spec } = argsOf([
    host(1, { labels: { gpu: "a100", rack: "a" }, taints: [taint, { ...taint, key: "team", value: "ml" }] }),
    host(2, { labels: { gpu: "a100", rack: "b" }, taints: [taint] }),
  ]);
  expect(nodeSelectorOf("direct", metadata, spec)).toEqual({
    "compute-fleet/pool": "gpu",
    "compute-fleet/pool-namespace": "default",
  });
  expect(nodeSelectorOf("controller", metadata, spec)).toEqual({ gpu: "a100" });
  expect(tolerationsOf(spec)).toEqual([{ ...taint, operator: "Exists" }]);
  expect(tolerationsOf({ pool: spec.pool.slice(0, 1) })).toEqual([
    { ...taint, operator: "Exists" },
    { ...taint, key: "team", operator: "Equal", value: "ml" },
  ]);
  expect(tolerationsOf({ pool: [...spec.pool, {}] })).toEqual([]);
});
