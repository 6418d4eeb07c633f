import { renameSync } from "node:fs";
import { join } from "node:path";
import { Deadline } from "../../../provider/common/wait";
import { Redactor } from "../../../provider/framework/redactor";
import { apt } from "../../../provider/resources/machine-pool/install/apt";
import { HostPackages } from "../../../provider/resources/machine-pool/install/packages";
import { gatherFacts } from "../../../provider/resources/machine-pool/preflight/facts";
import { completeProxyVariables } from "../../../provider/resources/machine-pool/proxy";
import { RemoteHost } from "../../../provider/resources/machine-pool/remote-host";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { APT, build, releaseFolder, startMirror } from "./mirror";
import { failure, Lab } from "./support";

const PAUSE = "images.test/pause:3.10.1";

const OWN_CONFIG = `# Kept as it is.
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${PAUSE}"
  cni = { bin_dir = "/opt/cni/bin" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { SystemdCgroup = true }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"`;

/** Empty packages that depend on each other, and clash with Debian's containerd, as Docker's do. */
const INSTALL_DOCKER = `
cd "$(mktemp -d)"
pack() {
  mkdir -p -m 755 $1/DEBIAN
  printf 'Package: %s\\nVersion: 9\\nArchitecture: all\\nMaintainer: none\\nDescription: test\\n%s\\n' "$@" >$1/DEBIAN/control
  dpkg-deb -b $1 $1.deb
}
pack containerd.io 'Conflicts: containerd, runc'
pack docker-ce 'Depends: containerd.io'
dpkg -i containerd.io.deb docker-ce.deb`;

/** Two repositories that one key has signed. It has expired since, and only the later publishes its renewal. */
const RETIRED = `${APT}
mkdir -p -m 755 kubeadm/DEBIAN
printf 'Package: kubeadm\\nVersion: 1.30.0-1.1\\nArchitecture: all\\nMaintainer: none\\nDescription: test\\n' >kubeadm/DEBIAN/control
past='gpg --batch --faked-system-time 20200101T000000!'
$past --passphrase '' --quick-generate-key retired ed25519 sign 1y
mkdir -p v1.30/deb v1.31/deb
cd v1.30/deb
dpkg-deb -b ../../kubeadm kubeadm.deb
packages ./kubeadm.deb >Packages
release Packages | $past -u retired --clearsign >InRelease
gpg --armor --export retired >Release.key
gpg --batch --quick-set-expire "$(gpg --with-colons -k retired | grep -m 1 ^fpr | cut -d : -f 10)" never
gpg --armor --export retired >../../v1.31/deb/renewed.key`;

/** The kernel has no SELinux, so two scripts stand in for its tools. */
const HARDEN = `
echo 'net.ipv4.ip_forward = 0' >/etc/sysctl.d/99-sysctl.conf
mkdir -p /etc/selinux
echo SELINUX=enforcing >/etc/selinux/config
cd /usr/local/sbin
echo '[ -e /run/permissive ] && echo Permissive || echo Enforcing' >getenforce
echo '[ "$1" = 0 ] && touch /run/permissive' >setenforce
chmod +x getenforce setenforce`;

const cri = (version: string) => ({ type: "containerd", version });

describeWithHosts("hosts with no Kubernetes software", () => {
  const world = useSandbox({ hosts: Array(3).fill({ software: "none" }) });
  const lab = new Lab(world);
  const versions = async () => (await lab.list("nodes")).map((node) => node.status.nodeInfo.kubeletVersion.slice(0, 7));
  let mirror, stack;
  const declare = (version, more: any = {}) =>
    lab.declare(stack, [1, 2], {
      install: { ...mirror.install, pauseImage: PAUSE },
      ...more,
      spec: { version, cri: cri("1.7"), ...more.spec },
    });

  beforeAll(async () => {
    mirror = await startMirror(world, ["1.33.4", "1.34.3"]);
    for (const n of [1, 2]) await lab.sh(n, `echo "deb [trusted=yes] ${mirror.debian} ./" >/etc/apt/sources.list`);
    await lab.sh(2, "mkdir -p /etc/containerd; cat >/etc/containerd/config.toml", OWN_CONFIG);
    stack = world.stack();
    await lab.recordKubeadmVersion("1.33.4");
  });

  test("find a retired version through a proxy once its key is renewed, however busy apt is", async () => {
    const folder = await build(world, "mirror/retired/core:/stable:", RETIRED);
    const setup = { env: { HTTP_PROXY: mirror.url } };
    // No program may fetch a key over plain HTTP, so this runs the installer's scripts itself.
    const args: any = { spec: { version: "1.30.0" }, install: { mirror: "http://mirror.test/retired" }, setup };
    const run = ({ script, env }) =>
      lab.host(3).exec(["env", ...Object.entries(env).map((pair) => pair.join("=")), "sh", "-ec", script]);
    const remote = new RemoteHost(lab.ip(3), { run } as any, {
      deadline: new Deadline(300_000, ""),
      redactor: new Redactor(),
      env: completeProxyVariables(args, { subnets: [], dnsDomain: "cluster.local", kubelet: {} }),
      progress: () => undefined,
    });
    const packages = new HostPackages(args, remote, await gatherFacts(remote), apt);

    await expect(packages.select({ kubeadm: "1.30.0" })).rejects.toThrow(/signing key has expired[^]*EXPKEYSIG/);
    expect(await lab.sh(3, "ls /etc/apt/sources.list.d")).toBe("");

    renameSync(join(folder, "v1.31/deb/renewed.key"), join(folder, "v1.31/deb/Release.key"));
    await lab.sh(3, `systemd-run -q apt-get update -o 'APT::Update::Pre-Invoke::=touch /run/busy; sleep 5'`);
    await eventually(async () => expect(await lab.has(3, "/run/busy")).toBe(true));
    expect((await packages.select({ kubeadm: "1.30.0" })).packages).toEqual({ kubeadm: "kubeadm=1.30.0-1.1" });
  });

  test("keep their Docker, where the install would remove it", async () => {
    await lab.sh(1, INSTALL_DOCKER);

    const text = await failure(declare("1.33.4").tryUp());

    expect(text).toContain("The preflight failed on 1 of 2 hosts");
    expect(text).toMatch(/Installing containerd=1\.7\.24.* would remove docker-ce\./);
    expect(await lab.sh(1, "dpkg-query -W -f '${db:Status-Abbrev}' docker-ce containerd.io")).toBe("ii ii");
    await lab.sh(1, "dpkg --remove docker-ce");
  });

  test("become Ready from apt, keep their own containerd configuration and run a pod", async () => {
    await lab.sh(1, HARDEN);

    expect(await failure(declare("1.33.4").tryUp())).toMatch(/\.11 +SELinux +SELinux is enforcing/);
    await declare("1.33.4", { setup: { selinux: "permissive" } }).up();

    expect(await lab.sh(1, "getenforce; cat /etc/selinux/config")).toBe("Permissive\nSELINUX=permissive");
    const atBoot = "/lib/systemd/systemd-sysctl --prefix=/net/ipv4/ip_forward; cat /proc/sys/net/ipv4/ip_forward";
    expect(await lab.sh(1, atBoot)).toBe("1");
    expect([await lab.inService(), await versions()]).toEqual([
      ["host-1", "host-2"],
      ["v1.33.4", "v1.33.4"],
    ]);
    expect(await lab.sh(1, "apt-mark showhold")).toBe("containerd\nkubeadm\nkubelet");
    expect(await lab.sh(2, "cat /etc/containerd/config.toml")).toBe(OWN_CONFIG);
    await lab.apply({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "web" },
      spec: {
        replicas: 3,
        selector: { matchLabels: { app: "web" } },
        template: { metadata: { labels: { app: "web" } }, spec: lab.podSpec() },
      },
    });
    await lab.kubectl(["rollout", "status", "deployment/web", "--timeout=5m"]);
    expect(new Set((await lab.list("pods")).map((pod) => pod.spec.nodeName)).size).toBe(2);
  });

  test("are not drained for a version that no repository has", async () => {
    const pods = async () => (await lab.list("pods")).map(({ metadata }) => metadata.uid);
    const before = await pods();
    await lab.recordKubeadmVersion("1.34.3");

    const text = await failure(declare("1.34.2").tryUp());

    expect(text).toContain("Could not get the new software for 2 of 2 hosts");
    expect(text).toContain("No repository has kubeadm 1.34.2. Set spec.version to one of 1.34.3.");
    expect([await lab.inService(), await pods()]).toEqual([["host-1", "host-2"], before]);
  });

  const budget = (minAvailable) =>
    lab.apply({
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "keep-web" },
      spec: { minAvailable, selector: { matchLabels: { app: "web" } } },
    });

  test("a budget that blocks is named with its pod, and the rollout stops with the Node in service", async () => {
    await budget(3);

    const text = await failure(declare("1.34.3", { rollout: { drainTimeout: "3s" } }).tryUp());

    expect(text).toMatch(/the pod default\/web-\S+ is held by the PodDisruptionBudget "keep-web"/);
    expect(text).toContain("stopped before 1 more");
    expect([await lab.inService(), await versions()]).toEqual([
      ["host-1", "host-2"],
      ["v1.33.4", "v1.33.4"],
    ]);
  });

  test("go from 1.33.4 to 1.34.3 with the workload never below its budget", async () => {
    await budget(2);
    const template = "jsonpath={.status.availableReplicas}{'\\n'}";
    const watch = world.sandbox.spawn("kubectl", ["get", "deployment/web", "--watch", "-o", template], {
      stdio: "pipe",
    });
    let seen = "";
    watch.stdout!.on("data", (chunk) => (seen += chunk));
    await eventually(async () => expect(seen).toBe("3\n"));

    const runtimes = () => Promise.all([1, 2].map((n) => lab.sh(n, "pidof containerd")));
    const before = await runtimes();

    const { text } = await declare("1.34.3").up();

    watch.kill();
    expect(await runtimes()).toEqual(before);
    expect(text).toContain(`Drains and restarts hosts "${lab.ip(1)}" (host-1) and "${lab.ip(2)}" (host-2).`);
    expect([await lab.inService(), await versions()]).toEqual([
      ["host-1", "host-2"],
      ["v1.34.3", "v1.34.3"],
    ]);
    expect(Math.min(...seen.replace(/\n$/, "").split("\n").map(Number))).toBe(2);
  });

  test("become Ready from a local folder, as a user with sudo, and upgrade from another", async () => {
    await lab.sh(
      3,
      "useradd -m ops; cp -r /root/.ssh ~ops; chown -R ops ~ops; usermod -p '*' ops; echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops",
    );
    const credentials = { "sandbox-ssh": { username: "ops", privateKey: world.sandbox.lab!.privateKey } };
    const offline = world.stack();
    const from = async (version) => {
      const install = { folder: await releaseFolder(world, version), pauseImage: PAUSE };
      await lab.recordKubeadmVersion(version);
      await lab.declare(offline, [3], { spec: { version }, install, credentials }, "offline").up();
      return (await versions())[2];
    };

    expect(await from("1.33.4")).toBe("v1.33.4");
    expect(await lab.sh(3, "ctr -n k8s.io images ls -q")).toContain("images.test/extra:1");
    expect(await from("1.34.3")).toBe("v1.34.3");
    expect(await lab.runPod({ name: "offline" }, { nodeName: "host-3" })).toBe("hello");
  });
});
