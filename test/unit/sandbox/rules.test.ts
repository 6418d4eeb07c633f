import { cacheDirectory, sandboxEnvironment } from "../../../sandbox/environment";
import { folderNeedingStack } from "../../../sandbox/first-stack";
import { hierarchiesOf } from "../../../sandbox/hosts/cgroups";
import { planOf } from "../../../sandbox/options";
import { checksumOf } from "../../../sandbox/tools/download";

describe("options", () => {
  test("default to no hosts, no Elemental and Kubernetes 1.34.3", () => {
    expect(planOf({}, {})).toEqual({ hosts: [], kubernetesVersion: "1.34.3", controlPlaneImages: [] });
  });

  test("take the version from the option, then from the environment, with or without a v", () => {
    const env = { COMPUTE_FLEET_KUBERNETES_VERSION: "v1.30.3" };
    expect(planOf({}, env).kubernetesVersion).toBe("1.30.3");
    expect(planOf({ kubernetesVersion: "1.33.4" }, env).kubernetesVersion).toBe("1.33.4");
  });

  test("give hosts the cluster's version and a CNI unless they say otherwise", () => {
    expect(planOf({ hosts: [{}, { software: "none" }, { software: "v1.33.4", cni: false }] }, {}).hosts).toMatchObject([
      {
        system: "debian-12",
        software: "1.34.3",
        containerd: "1.7",
        cni: true,
        kubeProxy: false,
        virtualMachine: false,
      },
      { software: "none", cni: true },
      { software: "1.33.4", cni: false },
    ]);
  });

  test.each([
    [{ hosts: 1.5 }, "hosts is 1.5. Give a whole number from 0 to 200."],
    [{ hosts: 201 }, "hosts is 201."],
    [{ gpuNodes: 4 }, "gpuNodes is 4, but GPU Nodes come only with KAI."],
    [{ kai: true, gpuNodes: 201 }, "gpuNodes is 201."],
    [{ inventories: -1 }, "inventories is -1."],
    [{ kubernetesVersion: "1.34" }, 'kubernetesVersion is "1.34". Give a full Kubernetes version'],
    [{ kubernetesVersion: "../1.34.3" }, 'kubernetesVersion is "../1.34.3".'],
    [{ kubernetesVersion: "1.30.3", hosts: 1 }, /With hosts, kubernetesVersion is "1.30.3".*1.32 or later/],
    [{ hosts: [{}, { software: "latest" }] }, 'hosts[1].software is "latest".'],
    [{ hosts: [{ system: "rhel" as any }] }, 'hosts[0].system is "rhel". Give "debian-12", "debian-13" or "dnf".'],
    [{ hosts: [{ containerd: "2.1" as any }] }, 'hosts[0].containerd is "2.1". Give "1.6", "1.7", "2.2" or "2.3".'],
    [{ hosts: [{ system: "dnf" as const }] }, 'Add software: "none".'],
    [{ hosts: [{ software: "none", containerd: "1.6" as const }] }, 'but its software is "none"'],
    [{ controlPlaneImages: ["1.20.0"] }, 'controlPlaneImages[0] is "1.20.0".'],
  ])("refuse %j", (options, message) => {
    expect(() => planOf(options, {})).toThrow(message);
  });
});

describe("the environment", () => {
  test("holds nothing that leads to the user's cluster, stacks, cloud or keys", () => {
    const personal = [
      ...["HOME", "XDG_CONFIG_HOME", "KUBECONFIG", "KUBERNETES_SERVICE_HOST", "SSH_AUTH_SOCK", "TPU_EMULATOR_HOST"],
      ...["PULUMI_ACCESS_TOKEN", "PULUMI_HOME", "PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE_FILE"],
      ...["GOOGLE_APPLICATION_CREDENTIALS", "google_application_credentials", "CLOUDSDK_CONFIG", "AWS_PROFILE"],
    ];
    const outside = Object.fromEntries(personal.map((name) => [name, "personal"]));
    expect(JSON.stringify(sandboxEnvironment(outside, "/box"))).not.toContain("personal");
  });

  test("keeps the rest, and keeps the sandbox's addresses from a proxy", () => {
    expect(sandboxEnvironment({ PATH: "/bin", LANG: "C", no_proxy: ".corp" }, "/box")).toMatchObject({
      PATH: "/box/bin:/bin",
      LANG: "C",
      NO_PROXY: expect.stringMatching(/^\.corp,.*127\.0\.0\.1.*10\.77\.0\.1/),
    });
  });

  test("leads a sandbox inside a sandbox to the same cache", () => {
    expect(cacheDirectory(sandboxEnvironment({ XDG_CACHE_HOME: "/cache" }, "/box"))).toBe("/cache/compute-fleet");
  });
});

test.each([
  ["pulumi up --yes", "/here"],
  ["pulumi stack output", "/here"],
  ["pulumi -C infra preview", "/here/infra"],
  ["pulumi up --cwd=/there", "/there"],
  ["pulumi up -s dev", undefined],
  ["pulumi up --stack=dev", undefined],
  ["pulumi up --help", undefined],
  ["pulumi --color never stack init dev", undefined],
  ["pulumi version", undefined],
  ["pulumi", undefined],
  ["sh -c pulumi up", undefined],
])("`%s` needs a first stack in %s", (line, folder) => {
  expect(folderNeedingStack(line.split(" "), "/here")).toBe(folder);
});

describe("a published checksum", () => {
  const [a, b] = ["a".repeat(64), "b".repeat(64)];

  test.each([
    ["alone", a, a],
    ["in a list", `${b}  tool.tgz.sig\n${a}  tool.tgz\n`, a],
    ["with CRLF, capitals and the binary mark", `${a.toUpperCase()} *tool.tgz\r\n`, a],
    ["for other files only", `${b}  other-tool.tgz\n`, undefined],
    ["replaced by an error page", "<html>Not here</html>", undefined],
  ])("%s", (_, list, expected) => {
    expect(checksumOf("tool.tgz", list)).toBe(expected);
  });
});

describe("a host's cgroups", () => {
  test("sit under the root on a machine with only version 2", () => {
    const mounts = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
    expect(hierarchiesOf("0::/user.slice/session-1.scope\n", mounts)).toEqual([
      { parent: "/sys/fs/cgroup", type: "cgroup2", options: "rw", folder: "" },
    ]);
  });

  test("sit under our own in each mounted hierarchy of a hybrid machine", () => {
    const membership = "4:rdma:/\n3:cpu,cpuacct:/docker/1/job\n1:name=systemd:/ci\n0::/ci\n";
    const mounts = [
      "1 0 0:1 /docker/1 /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct",
      "2 0 0:2 / /sys/fs/cgroup/systemd rw shared:4 - cgroup cgroup rw,xattr,name=systemd",
      "3 0 0:3 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw",
    ];
    expect(hierarchiesOf(membership, mounts.join("\n"))).toEqual([
      { parent: "/sys/fs/cgroup/cpu,cpuacct/job", type: "cgroup", options: "cpu,cpuacct", folder: "cpu,cpuacct" },
      { parent: "/sys/fs/cgroup/systemd/ci", type: "cgroup", options: "none,name=systemd", folder: "systemd" },
      { parent: "/sys/fs/cgroup/unified/ci", type: "cgroup2", options: "rw", folder: "unified" },
    ]);
  });
});
