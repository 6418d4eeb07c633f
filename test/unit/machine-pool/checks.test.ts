import { UNKNOWN } from "../../../provider/framework/unknown";
import { nodeSelectorOf, tolerationsOf } from "../../../provider/resources/machine-pool/scheduling";
import { argsOf, checked, host, ip, master, newCluster } from "./support";

const taint = { key: "gpu", effect: "NoSchedule" };
const refusals = (pool, more?) => checked(pool, more).diagnostics.map(({ message }) => message);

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
    ["Set install.dockerSigningKey", [1], { install: { dockerMirror: "http://a.test" } }],
    ["is no armored OpenPGP key", [1], { install: { signingKey: "/etc/keys/Release.key" } }],
    ["install has both containerdFrom and folder", [1], { install: { containerdFrom: "docker", folder: "a" } }],
    ['Write a minor one, as in "2.1"', [1], { spec: { cri: { type: "containerd", version: "2" } } }],
    ["install has both folder and skip", [1], { install: { folder: "a", skip: true } }],
    ["whose line 1 is not", [1], { ssh: { knownHosts: "~/.ssh/known_hosts" } }],
    ["forgetHosts and skipHosts both", [1], { skipHosts: [ip(1)], forgetHosts: [ip(1)] }],
    ["a whole number from 1, or a percentage", [1], { rollout: { maxUnavailable: "many" } }],
    ["exactly two masters", [1, 2], master()],
    ["a control plane needs a host", [], newCluster()],
    ['spec.role is "node"', [1], { controlPlane: { endpoint: "a.test" } }],
    ["spec.clusterName is missing", [1], newCluster({}, { spec: { clusterName: null } })],
    ["only direct mode does", [1], newCluster({}, { mode: "controller" })],
    ["controlPlane.endpoint is missing", [1], master({ controlPlane: { podSubnet: "10.244.0.0/16" } })],
    ["with no scheme", [1], newCluster({ endpoint: "https://api.test:6443" })],
    ["overlaps the Services'", [1], newCluster({ podSubnet: "10.0.0.0/8" })],
    ["holds the host 192.0.2.1", [1], newCluster({ podSubnet: "192.0.0.0/16" })],
    [
      "runs etcd on its own hosts",
      [1],
      newCluster({}, { kubeadm: { clusterConfiguration: { etcd: { external: {} } } } }),
    ],
  ])("are refused: %s", (message, pool, more = undefined) => {
    expect(refusals(pool, more)).toEqual([expect.stringContaining(message)]);
    expect(checked(pool, more).diagnostics[0].path).not.toEqual([]);
  });

  test("an unknown value skips only what needs it", () => {
    expect(refusals(UNKNOWN, newCluster({ endpoint: UNKNOWN }, { credentials: UNKNOWN }))).toEqual([]);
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
