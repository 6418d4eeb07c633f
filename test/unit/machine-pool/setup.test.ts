import { declaredClusterSettings } from "../../../provider/resources/machine-pool/cluster-settings";
import {
  isReplaceable,
  mergeDropIns,
  parseEffectiveConfig,
  renderConfig,
} from "../../../provider/resources/machine-pool/containerd";
import { renderUpgradeFile } from "../../../provider/resources/machine-pool/kubeadm";
import { runningOn } from "../../../provider/resources/machine-pool/members";
import { withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { checkContainerdVersion, checkVersionSkew } from "../../../provider/resources/machine-pool/plan/versions";
import { checkRequirements } from "../../../provider/resources/machine-pool/preflight/checks";
import { parseFacts } from "../../../provider/resources/machine-pool/preflight/facts";
import { findClosedPorts } from "../../../provider/resources/machine-pool/preflight/firewall";
import { checkSetup } from "../../../provider/resources/machine-pool/preflight/setup";
import { completeProxyVariables } from "../../../provider/resources/machine-pool/proxy";
import { sameSoftware, wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { chooseUpgradeSettings } from "../../../provider/resources/machine-pool/steps/containerd";
import { argsOf, ip, newCluster, nodeOf } from "./support";

const cri = (version: string) => ({ type: "containerd", version });

/** The lines that matter of what containerd 1.7.24 prints where a drop-in has replaced its CRI section. */
const DUMP_1 = `disabled_plugins = []
imports = ["/etc/containerd/config.toml", "/etc/containerd/conf.d/99-nvidia.toml"]
version = 2

[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "registry.k8s.io/pause:3.8"
    [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = "/usr/lib/cni"
    [plugins."io.containerd.grpc.v1.cri".containerd]
      default_runtime_name = "nvidia"
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
            SystemdCgroup = false
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.other.options]
            SystemdCgroup = true`;

/** The same of 2.1.9. */
const DUMP_2 = `version = 3
disabled_plugins = ['io.containerd.grpc.v1.cri']
imports = ['/etc/containerd/conf.d/*.toml']
    [plugins.'io.containerd.cri.v1.images'.pinned_images]
      sandbox = 'images.test/pause:3.10.1'
    [plugins.'io.containerd.cri.v1.runtime'.containerd]
      default_runtime_name = 'runc'
          [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
            SystemdCgroup = true
    [plugins.'io.containerd.cri.v1.runtime'.cni]
      bin_dir = ''
      bin_dirs = ['/usr/lib/cni', '/opt/cni/bin']`;

const FIRST_RELEASE = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true`;

describe("containerd's configuration", () => {
  const settings = { pauseImage: "images.test/pause:3.10.1", cniFolders: ["/opt/cni/bin"], systemdCgroup: true };
  const ours = renderConfig("1.7", [], settings);

  test("is read from the dump, for the default runtime", () => {
    expect([DUMP_1, DUMP_2, "containerd: failed to load TOML"].map(parseEffectiveConfig)).toMatchObject([
      {
        criDisabled: false,
        pauseImage: "registry.k8s.io/pause:3.8",
        cniFolders: ["/usr/lib/cni"],
        systemdCgroup: false,
      },
      { ...settings, criDisabled: true, cniFolders: ["/usr/lib/cni", "/opt/cni/bin"] },
      undefined,
    ]);
  });

  test.each([
    ["1.7.24", [], 2, 'bin_dir = "/opt/cni/bin"'],
    ["2.0.6", [], 3, 'bin_dir = "/opt/cni/bin"'],
    ["2.1", [], 3, 'bin_dirs = ["/opt/cni/bin"]'],
    ["2.3", [], 4, 'sandbox = "images.test/pause:3.10.1"'],
    ["2.1", [2], 2, 'sandbox_image = "images.test/pause:3.10.1"'],
    ["2.3.2", [2, 3], 3, "SystemdCgroup = true"],
    ["1.7", [3], 2, 'imports = ["/etc/containerd/conf.d/*.toml"]'],
  ])("for %s beside drop-ins of versions %j has version %d and %s", (containerd, dropIns, version, line) => {
    const lines = renderConfig(containerd, dropIns, settings).split(/\n */);
    expect(lines).toEqual(expect.arrayContaining([`version = ${version}`, line]));
  });

  test.each<[string, boolean, any]>([
    ["is missing", true, {}],
    ["is its package's", true, { file: 'disabled_plugins = ["cri"]', isPackaged: true }],
    ["is ours", true, { file: ours }],
    ["is release 0.1's", true, { file: FIRST_RELEASE }],
    ["is ours, edited", false, { file: ours.replace("3.10.1", "3.9") }],
    ["is release 0.1's, edited", false, { file: `root = "/data"\n${FIRST_RELEASE}` }],
  ])("that %s is replaced: %s", (_, expected, found) => {
    expect(isReplaceable({ file: "", isPackaged: false, ...found }, undefined)).toBe(expected);
  });

  test("gets back what a drop-in has cost it in 1.x, and keeps the drop-in's runtime", () => {
    const merged = mergeDropIns("1.7", DUMP_1, settings)!;
    expect(parseEffectiveConfig(merged)).toMatchObject({ ...settings, systemdCgroup: false, imports: [] });
    expect(isReplaceable({ file: merged, isPackaged: false } as any, undefined)).toBe(true);
    expect(merged).toMatch(/runtimes\.nvidia\][^]*runtimes\.runc\]/);
    expect([mergeDropIns("1.7", merged, settings), mergeDropIns("2.1", DUMP_1, settings)]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test.each<[string, any, boolean]>([
    ["2.1", { file: FIRST_RELEASE }, true],
    ["2.1", { file: "version = 2", isPackaged: true }, true],
    ["2.1", { file: "" }, true],
    ["2.1", { file: "version = 2" }, false],
    ["1.7", { file: "version = 2", isPackaged: true }, false],
  ])(
    "in an upgrade from 1.7.24 to %s, with %j, is written with the settings in effect: %s",
    (version, found, expected) => {
      const software = { versions: { containerd: "1.7.24" }, containerd: { dump: DUMP_1, ...found } };
      const chosen = chooseUpgradeSettings(argsOf([1], { spec: { cri: cri(version) } }), software);
      expect(chosen?.cniFolders).toEqual(expected ? ["/usr/lib/cni"] : undefined);
    },
  );
});

const zone = (name: string, fields: Record<string, string> = {}, rule = "") => {
  const all = { target: "default", interfaces: "", sources: "", services: "cockpit ssh", ports: "", ...fields };
  const lines = Object.entries(all).map(([key, value]) => `  ${key}: ${value}\n`);
  return `${name}\n${lines.join("")}  source-ports: \n  rich rules: \n${rule && `\t${rule}\n`}`;
};
const firewalld = (...zones: string[]) => ["public", ...zones].join("\n");
const ufw = (...rules: string[]) =>
  ["Status: active", "Default: deny (incoming), allow (outgoing), disabled (routed)", "", ...rules].join("\n");

test.each<[number[], any]>([
  [[], { ufw: "Status: inactive" }],
  [[], { ufw: ufw().replace("deny", "allow") }],
  [[2380, 10250], { ufw: ufw("22/tcp (OpenSSH)           ALLOW IN    Anywhere", "10250/udp  ALLOW IN  Anywhere") }],
  [[2380, 10250], { ufw: ufw("10250/tcp  DENY IN  Anywhere", "Anywhere  ALLOW OUT  Anywhere") }],
  [[2380], { ufw: ufw("192.0.2.1 10250 on eth0    ALLOW IN    192.0.2.0/24") }],
  [[], { ufw: ufw("2379:2380,10250/tcp (v6)   ALLOW IN    Anywhere (v6)") }],
  [[], { ufw: ufw("Anywhere                   ALLOW IN    192.0.2.0/24") }],
  [[2380, 10250], { firewalld: firewalld(zone("public"), zone("trusted", { target: "ACCEPT" })) }],
  [
    [2380, 10250],
    { firewalld: firewalld(zone("docker (active)", { target: "ACCEPT", interfaces: "docker0" }), zone("public")) },
  ],
  [[2380], { firewalld: firewalld(zone("public (active)", { interfaces: "eth0", services: "ssh kubelet" })) }],
  [[10250], { firewalld: firewalld(zone("public", { ports: "2379-2380/tcp 10250/udp" })) }],
  [[2380], { firewalld: firewalld(zone("public", {}, 'rule family="ipv4" port port="10250" protocol="tcp" accept')) }],
  [[], { firewalld: firewalld(zone("public", {}, 'rule family="ipv4" source address="192.0.2.0/24" accept')) }],
  [[], { firewalld: firewalld(zone("public", { services: "our-own" })) }],
  [
    [],
    { firewalld: firewalld(zone("public"), zone("trusted (active)", { target: "ACCEPT", sources: "192.0.2.0/24" })) },
  ],
  [[], { firewalld: firewalld(zone("public"), zone("trusted (active)", { target: "ACCEPT", interfaces: "eth0" })) }],
])("a firewall closes %j (%#)", (expected, listings) => {
  const closed = findClosedPorts({ firewalld: "", ufw: "", ...listings }, "eth0", [2380, 10250]);
  expect(closed.flatMap(({ ports }) => ports)).toEqual(expected);
});

describe("the preflight", () => {
  const PLAIN = `\n@uname\nLinux a x86_64\n@systemd\nyes\n@tools\nflock ip timeout\n@addresses\n2: eth0 inet ${ip(1)}/24\n@containerd\n1.7.27`;
  const swap = "@swap\nFilename Type\n/swap.img file";
  const v1 = "@cgroups\ntmpfs";
  const criOff = `@config\nroot = "/data"\n@dump\n${DUMP_1.replace("[]", '["cri"]')}`;
  const broken = "@config\nversion = 2\n@dump\ncontainerd: failed to load TOML";
  const next = { spec: { version: "1.35.0" } };

  test.each<[string[], string, any, any?, any?]>([
    [["swap"], swap, {}],
    [["swap"], swap, {}, "joined"],
    [[], swap, { setup: { disableSwap: true } }],
    [[], swap, { setup: { kubeletArgs: { "fail-swap-on": "false" } } }],
    [[], swap, {}, "fresh", { failSwapOn: false }],
    [[], v1, {}],
    [[], "@cgroups\ncgroup2fs", next],
    [["cgroups"], v1, next],
    [["cgroups"], v1, next, "joined"],
    [[], v1, { ...next, setup: { kubeletArgs: { "fail-cgroupv1": "false" } } }],
    [[], v1, { ...next, kubeadm: { patches: { "kubeletconfiguration.yaml": "failCgroupV1: false" } } }],
    [[], v1, next, "joined", { failCgroupV1: false }],
    [["SELinux"], "@selinux\nEnforcing", {}],
    [[], "@selinux\nPermissive", {}],
    [[], "@selinux\nEnforcing", { setup: { selinux: "enforcing" } }],
    [["firewall"], `@ufw\n${ufw()}`, {}, "reset"],
    [[], `@ufw\n${ufw()}\n@selinux\nEnforcing`, {}, "joined"],
    [["containerd"], criOff, {}],
    [["containerd"], criOff, { spec: { cri: cri("2.1") } }],
    [[], `${criOff}\n@packaged\nyes`, {}],
    [["containerd"], broken, {}],
    [[], broken, { spec: { cri: cri("2.1") } }],
    [["containerd"], "@config\nversion = 3", {}],
    [["containerd"], "@drop-ins\nversion = 3", {}],
    [[], "@config\nversion = 2\n@drop-ins\nversion = 3", {}],
  ])("objects to %j (%#)", (expected, found, more, joinState = "fresh", kubelet = undefined) => {
    const args = argsOf([1], more);
    const input: any = { args, settings: { kubelet } };
    const facts = parseFacts(`${PLAIN}\n${found}`, 0);
    const problems = [checkRequirements, checkSetup].flatMap((check) => [
      ...check(args.spec.pool[0], facts, joinState, input),
    ]);
    expect(problems.map(({ check }) => check)).toEqual(expected);
  });

  test("that has accepted cgroup v1 lets kubeadm's upgrade accept it too", () => {
    const { apply, node } = JSON.parse(renderUpgradeFile(argsOf([1], next), {}, ["SystemVerification"])!);
    expect([apply, node]).toEqual(Array(2).fill({ ignorePreflightErrors: ["SystemVerification"] }));
  });
});

describe("a proxy", () => {
  const variablesOf = (env) => {
    const args = argsOf([1], newCluster({ podSubnet: "10.244.0.0/16" }, { setup: { env } }));
    return completeProxyVariables(args, declaredClusterSettings(args));
  };

  test("is set in both cases, and not used within the cluster", () => {
    const exempt = "a.test,localhost,127.0.0.1,::1,api.test,192.0.2.1,10.244.0.0/16,10.96.0.0/12,.svc,.cluster.local";
    expect(variablesOf({ HTTPS_PROXY: "http://proxy.test", NO_PROXY: "a.test, localhost" })).toEqual({
      HTTPS_PROXY: "http://proxy.test",
      https_proxy: "http://proxy.test",
      NO_PROXY: exempt,
      no_proxy: exempt,
    });
  });

  test("leaves alone a star, and variables without a proxy", () => {
    expect(variablesOf({ http_proxy: "http://proxy.test", no_proxy: "*" }).NO_PROXY).toBe("*");
    expect(variablesOf({ NO_PROXY: "a.test" })).toEqual({ NO_PROXY: "a.test" });
  });
});

describe("versions", () => {
  test.each([
    ["1.34.3", "1.6.20", undefined],
    ["1.35.0", "1.6.39", "error"],
    ["1.35.0", "1.7.24", "warning"],
    ["1.35.0", "1.7", undefined],
    ["1.36.1", "1.7.28", "error"],
    ["1.36.1", "2.1", "warning"],
    ["1.38.0", "v2.3", undefined],
  ])("Kubernetes %s with containerd %s gets %s", (version, containerd, severity) => {
    const [diagnostic] = checkContainerdVersion(argsOf([1], { spec: { version, cri: cri(containerd) } }));
    expect(diagnostic?.severity).toBe(severity);
  });

  test.each<[string, string, string[], boolean, string]>([
    ["1.31.0", "1.34.3", [], false, ""],
    ["1.34.1", "1.34.3", [], true, ""],
    ["1.33.4", "1.34.3", [], true, "Upgrade the pool to 1.34"],
    ["1.32.0", "1.34.3", [], true, "Upgrade the pool to 1.34"],
    ["1.30.3", "1.31.4", [], true, "Upgrade the pool to 1.31"],
    ["1.24.0", "1.26.0", [], false, ""],
    ["1.24.0", "1.27.0", [], false, "more than 2 minor versions behind"],
    ["1.25.0", "1.28.0", [], false, ""],
    ["1.34.3", "1.34.3", ["v1.34.3", "v1.33.4"], false, "newer than the control plane at 1.33.4"],
    ["1.30.3", "1.33.4", ["v1.34.3", "v1.33.4"], false, "Use 1.31 or later"],
  ])("workers at %s under %s, with masters at %j and joining %s: %s", (version, server, masters, joining, expected) => {
    const labels = { "node-role.kubernetes.io/control-plane": "" };
    const nodes = [nodeOf(9, { version: "v1.20.0" }), ...masters.map((version, n) => nodeOf(n, { labels, version }))];
    const found = checkVersionSkew(argsOf([1], { spec: { version } }), server, joining, nodes);
    expect(found.map(({ message }) => message)).toEqual(expected ? [expect.stringContaining(expected)] : []);
  });

  const isCurrent = (node, version) => {
    const args = argsOf([1], { spec: { cri: cri(version) } });
    return sameSoftware(runningOn(node)!, wantedSoftware(args, args.spec.pool[0]));
  };
  const joinedWith = (version, runtime) => {
    const args = argsOf([1], { spec: { cri: cri(version) } });
    const node: any = withSoftware(nodeOf(1), wantedSoftware(args, args.spec.pool[0]));
    node.status.nodeInfo.containerRuntimeVersion = `containerd://${runtime}`;
    return node;
  };

  test.each([
    ["1.7.24", "1.7.24~ds1", "1.7", true],
    ["1.7", "1.7.24~ds1", "v1.7.24", true],
    ["1.7", "Unknown", "1.7", true],
    ["1.7", "1.7.24", "1.7.2", false],
    ["1.6.20", "1.7.24", "1.6.20", false],
    ["2.1", "2.10.0", "2.1", false],
  ])("a Node that joined with %s and reports %s is at %s: %s", (joined, runtime, wanted, expected) => {
    expect(isCurrent(joinedWith(joined, runtime), wanted)).toBe(expected);
  });

  test("a Node that release 0.1 joined is not drained because its host has updated containerd", () => {
    const node = joinedWith("1.6.20", "1.7.24");
    const { version, cri, settings } = JSON.parse(node.metadata.annotations["compute-fleet/software"]);
    node.metadata.annotations["compute-fleet/software"] = JSON.stringify({ version, cri, settings });
    expect(isCurrent(node, "1.6.20")).toBe(true);
  });
});
