import { apt } from "../../../provider/resources/machine-pool/install/apt";
import { dnf } from "../../../provider/resources/machine-pool/install/dnf";
import {
  chooseOffer,
  explainMissingOffer,
  findOtherSoftware,
  parseListing,
} from "../../../provider/resources/machine-pool/install/offers";
import { findPackageManager } from "../../../provider/resources/machine-pool/install/packages";
import { dockerRepository, kubernetesRepository } from "../../../provider/resources/machine-pool/install/repositories";
import { parseFacts } from "../../../provider/resources/machine-pool/preflight/facts";
import { argsOf } from "./support";

const OFFERS = `offer containerd 1.6.20~ds1-1+deb12u3
offer containerd 1.7.28-0ubuntu1~24.04.1
offer containerd.io 1.7.9-1
offer containerd.io 1.7.27-1
offer containerd.io 2.1.5-1~debian.12~bookworm
offer containerd.io 2.10.0-1
offer kubelet 1:1.34.3-150500.1.1
offer kubelet 1.34.30-1.1`;

describe("among the packages on offer", () => {
  test.each<[any, string, string, any, string | undefined]>([
    ["containerd", "1.7", "", {}, "containerd.io=1.7.27-1"],
    ["containerd", "1.7", "installed containerd", {}, "containerd=1.7.28-0ubuntu1~24.04.1"],
    ["containerd", "1.7", "installed containerd", { containerdFrom: "docker" }, "containerd.io=1.7.27-1"],
    ["containerd", "2.1", "installed containerd", {}, "containerd.io=2.1.5-1~debian.12~bookworm"],
    ["containerd", "1.6.20", "", {}, "containerd=1.6.20~ds1-1+deb12u3"],
    ["containerd", "1.6.2", "", {}, undefined],
    ["containerd", "1.6", "", { containerdFrom: "docker" }, undefined],
    ["kubelet", "1.34.3", "", {}, "kubelet=1:1.34.3-150500.1.1"],
  ])("%s %s with %j and install %j is %s", (part, wanted, installed, install, expected) => {
    const offer = chooseOffer(argsOf([1], { install }), part, wanted, parseListing(`${OFFERS}\n${installed}`));
    expect(offer && apt.formatOffer(offer)).toBe(expected);
  });

  test.each([
    [
      "offer containerd 1.6.20~ds1-1",
      'No repository has containerd 2.1. Set spec.cri.version to one of 1.6.20, or install.containerdFrom to "docker".',
    ],
    [
      "error GPG error: InRelease: The following signatures were invalid: EXPKEYSIG 234654DA",
      "signing key has expired",
    ],
    ["error sqv returned an error code (1): The primary key is not live because: Expired on 2026-12-29", "has expired"],
    ["error Signature Packet v3 is not considered secure since 2026-02-01", "Use a later spec.version"],
    ["error Could not get lock /var/lib/apt/lists/lock", "kept apt locked"],
    ["error Failed to fetch http://mirror.test/InRelease", "\n  Failed to fetch http://mirror.test/InRelease"],
  ])("a version that is missing after %j is explained", (listing, expected) => {
    expect(explainMissingOffer(argsOf([1]), "containerd", "2.1", parseListing(listing))).toContain(expected);
  });
});

const DNF_TRANSACTION = `Dependencies resolved.
================================================================================
 Package              Architecture  Version            Repository          Size
================================================================================
Installing:
 containerd.io        x86_64        1.7.24-3.1.el9     docker              43 M
     replacing  runc.x86_64 4:1.1.12-4.el9
     replacing  old-shim.x86_64 1-1
Removing dependent packages:
 a-name-that-is-too-long-for-its-column
                      x86_64        2:1.37.5-1.el9     @System             31 M
Downgrading:
 docker-ce            x86_64        3:27.0.1-1.el9     docker              27 M

Transaction Summary
`;

test.each([
  [apt, "Remv docker-ce [9]\nRemv containerd.io:amd64 [9]\nInst containerd (1.7.24)\n", ["docker-ce"]],
  [apt, "Remv runc [1]\nRemv containerd [1]\nInst containerd.io (2.1.5)\n", []],
  [dnf, DNF_TRANSACTION, ["a-name-that-is-too-long-for-its-column", "docker-ce", "old-shim"]],
  [dnf, "Downgrading:\n kubelet x86_64 1.34.2-1 compute-fleet 1 M\n\n", []],
])("a simulated install names the other software that it would cost (%#)", (manager, simulation, expected) => {
  expect(findOtherSoftware(manager.parseDisplaced(simulation))).toEqual(expected);
});

test.each([
  ["ID=debian\nVERSION_CODENAME=trixie", "apt-get dnf", "linux/debian", "trixie"],
  ["ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble", "apt-get", "linux/ubuntu", "noble"],
  [
    'ID=linuxmint\nID_LIKE="ubuntu debian"\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble',
    "apt-get",
    "linux/ubuntu",
    "noble",
  ],
  ['ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.6"', "dnf", "linux/rhel/9/$basearch/stable", ""],
  ['ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.5"', "apt-get dnf", "linux/rhel/9/$basearch/stable", ""],
])("Docker's repository fits a host with %j", (osRelease, tools, path, codename) => {
  const facts = parseFacts(`\n@os\n${osRelease}\n@tools\n${tools}`, 0);
  expect(dockerRepository(argsOf([1]), findPackageManager(facts)!.format, facts.distribution)).toMatchObject({
    url: `https://download.docker.com/${path}`,
    suite: `${codename} stable`,
  });
});

test("Kubernetes' key is looked for from the pool's minor version upwards", () => {
  const { url, keyUrls } = kubernetesRepository(argsOf([1], { install: { mirror: "https://a.test/k8s/" } }), "rpm");
  expect([url, ...keyUrls.slice(0, 2)]).toEqual([
    "https://a.test/k8s/core:/stable:/v1.34/rpm",
    "https://a.test/k8s/core:/stable:/v1.34/rpm/repodata/repomd.xml.key",
    "https://a.test/k8s/core:/stable:/v1.35/rpm/repodata/repomd.xml.key",
  ]);
});
