// Each kind of server that people have, from its stock state to a running pod. All join one cluster.
import { publishDebs, startMirror } from "../../lifecycle/machine-pool/mirror";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { publishDocker, startRpmMirror, versionOf } from "./repositories";

jest.setTimeout(20 * 60_000);

const [DEBIAN_13, CONTAINERD_2, DOCKER, DNF] = [1, 2, 3, 4];
/** Each containerd has another version of the configuration's format. */
const WITH_DROP_IN = (["1.7", "2.2", "2.3"] as const).map((containerd, index) => ({ n: 5 + index, containerd }));

/**
 * In the manner of `nvidia-ctk runtime configure`: a drop-in, in the version that `containerd config dump` prints, and
 * an import of it. Its runtime is runc, and notes that it made a container.
 */
const ADD_NVIDIA_RUNTIME = `
printf '#!/bin/sh\\ncase "$*" in *--bundle*) touch /run/nvidia-used ;; esac\\nexec runc "$@"\\n' >/usr/bin/nvidia-container-runtime
chmod 755 /usr/bin/nvidia-container-runtime
version=$(containerd config dump | sed -n 's/^version = //p')
if [ $version = 2 ]; then plugin=io.containerd.grpc.v1.cri; else plugin=io.containerd.cri.v1.runtime; fi
mkdir -p /etc/containerd/conf.d
cat >/etc/containerd/conf.d/99-nvidia.toml <<END
version = $version
[plugins."$plugin".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
[plugins."$plugin".containerd.runtimes.nvidia.options]
  BinaryName = "/usr/bin/nvidia-container-runtime"
  SystemdCgroup = true
END
grep -q '^imports' /etc/containerd/config.toml || sed -i '1i imports = ["/etc/containerd/conf.d/*.toml"]' /etc/containerd/config.toml`;

describeWithHosts("a stock server joins and runs a pod", () => {
  const bare = { software: "none" };
  const world = useSandbox({
    hosts: [
      { ...bare, system: "debian-13", kubeProxy: true },
      { ...bare, kubeProxy: true },
      bare,
      { ...bare, system: "dnf" },
      ...WITH_DROP_IN.map(() => bare),
    ],
  });
  const lab = new Lab(world);
  const stacks = {};
  let mirror, fromDocker;

  /** Each host has a stack and a pool of its own. */
  function declare(n: number, containerd: string, { install = {}, version = "1.34.3", ...more }: any = {}) {
    const args = {
      spec: { version, cri: { type: "containerd", version: containerd } },
      install: { ...mirror.install, ...install },
      ...more,
    };
    return lab.declare((stacks[n] ??= world.stack()), [n], args, `pool-${n}`);
  }
  const useRepository = (n: number, url: string) =>
    lab.sh(n, `echo "deb [trusted=yes] ${url} ./" >/etc/apt/sources.list`);
  const infoOf = async (n: number) => (await world.get("nodes", `host-${n}`)).status.nodeInfo;

  async function expectPodOn(n: number, containerd: string, spec = {}) {
    expect(await lab.inService()).toContain(`host-${n}`);
    expect((await infoOf(n)).containerRuntimeVersion).toContain(`containerd://${containerd}`);
    const metadata = { name: `on-${n}`, labels: { host: String(n) } };
    expect(await lab.runPod(metadata, { nodeName: `host-${n}`, ...spec })).toBe("hello");
  }

  beforeAll(async () => {
    const { containerd, download, packages } = world.sandbox.lab;
    const debs = await Promise.all(WITH_DROP_IN.map((each) => containerd(each.containerd)));
    mirror = await startMirror(world, ["1.34.3"]);
    fromDocker = {
      containerdFrom: "docker",
      dockerMirror: `${mirror.url}/docker`,
      dockerSigningKey: mirror.install.signingKey,
    };
    await publishDocker(lab, [packages.containerd, await containerd("2.3")]);
    await publishDebs(world, "debian-13", Object.values(await download("trixie", ["containerd", "runc"])));
    await publishDebs(world, "every-containerd", [packages.runc, ...debs]);
    await lab.apply({
      apiVersion: "node.k8s.io/v1",
      kind: "RuntimeClass",
      metadata: { name: "nvidia" },
      handler: "nvidia",
    });
  }, 60 * 60_000);

  test("Debian 13, once ufw lets the kubelet be reached", async () => {
    await useRepository(DEBIAN_13, `${mirror.url}/debian-13`);
    await lab.sh(DEBIAN_13, "ufw logging off; ufw allow 22/tcp; ufw default allow routed; ufw --force enable");

    expect(await failure(declare(DEBIAN_13, "1.7").tryUp())).toMatch(/ufw.*10250/);
    await lab.sh(DEBIAN_13, "ufw allow 10250/tcp");
    await stacks[DEBIAN_13].up();

    await expectPodOn(DEBIAN_13, "1.7.");
    expect((await infoOf(DEBIAN_13)).osImage).toContain("Debian GNU/Linux 13");
    expect(await lab.sh(DEBIAN_13, "ufw status")).toContain("Status: active");
  });

  test("with containerd 2 from Docker's repository", async () => {
    await declare(CONTAINERD_2, "2.3", { install: fromDocker }).up();

    await expectPodOn(CONTAINERD_2, "2.3.");
    expect(await lab.sh(CONTAINERD_2, "apt-mark showhold")).toBe("containerd.io\nkubeadm\nkubelet");
  });

  test("and a pod on the one reaches a Service whose pod is on the other", async () => {
    const inPod = (n, script) => lab.kubectl(["exec", `on-${n}`, "--", "sh", "-c", script]);
    await inPod(DEBIAN_13, "hostname >/tmp/index.html; httpd -p 8000 -h /tmp");
    await lab.kubectl(["expose", `pod/on-${DEBIAN_13}`, "--name=web", "--port=80", "--target-port=8000"]);
    const { clusterIP } = (await world.get("services", "web")).spec;

    const page = await eventually(() => inPod(CONTAINERD_2, `timeout 5 wget -q -O - http://${clusterIP}/`));

    expect(page).toBe(`on-${DEBIAN_13}\n`);
  });

  test.each(WITH_DROP_IN)("with containerd $containerd beside a drop-in like NVIDIA's", async ({ n, containerd }) => {
    await useRepository(n, `${mirror.url}/every-containerd`);

    await declare(n, containerd, { setup: { preJoin: ADD_NVIDIA_RUNTIME } }).up();

    await expectPodOn(n, containerd);
    expect(await lab.has(n, "/run/nvidia-used")).toBe(false);
    expect(await lab.runPod({ name: `gpu-${n}` }, { nodeName: `host-${n}`, runtimeClassName: "nvidia" })).toBe("hello");
    expect(await lab.has(n, "/run/nvidia-used")).toBe(true);
    expect(await lab.sh(n, "cat /var/lib/kubelet/kubeadm-flags.env")).not.toContain("cgroupfs");
  });

  test.each([
    { n: DEBIAN_13, configuration: "the pool's configuration", spec: {} },
    { n: WITH_DROP_IN[0].n, configuration: "a drop-in", spec: { runtimeClassName: "nvidia" } },
  ])("and goes from Debian's containerd 1.7 to Docker's 2.3, with $configuration", async ({ n, spec }) => {
    await lab.kubectl(["delete", "pods", `--field-selector=spec.nodeName=host-${n}`]);

    await declare(n, "2.3", { install: fromDocker }).up();

    await expectPodOn(n, "2.3.", spec);
    expect(await lab.sh(n, "apt-mark showhold")).toBe("containerd.io\nkubeadm\nkubelet");
  });

  test("with Docker, whose container runs on", async () => {
    const version = versionOf(world.sandbox.lab.packages.containerd);
    await lab.sh(
      DOCKER,
      `curl -fsS ${mirror.url}/docker/linux/debian/gpg >/etc/apt/keyrings/docker.asc
      echo "deb [signed-by=/etc/apt/keyrings/docker.asc] ${mirror.url}/docker/linux/debian bookworm stable" >/etc/apt/sources.list.d/docker.list
      apt-get update
      apt-get install -y docker-ce 'containerd.io=${version}-*'
      tar -c /usr/bin/busybox | docker import - busybox
      docker run -d --name training busybox /usr/bin/busybox sleep 86400
      echo 'oom_score = 0' >>/etc/containerd/config.toml`,
    );
    const container = () => lab.sh(DOCKER, "docker inspect -f '{{.State.Status}} {{.State.Pid}}' training");
    const before = await container();
    expect(before).toMatch(/^running/);

    expect(await failure(declare(DOCKER, "1.7").tryUp())).toMatch(/containerd .*disabled_plugins/);
    await lab.sh(DOCKER, "sed -i /oom_score/d /etc/containerd/config.toml");
    await stacks[DOCKER].up();

    await expectPodOn(DOCKER, version);
    expect(await container()).toBe(before);
  });

  test("with dnf, once firewalld lets the kubelet be reached, and again after an upgrade", async () => {
    const { url, key } = await startRpmMirror(lab, DNF, mirror.url, ["1.33.4", "1.34.3"]);
    const install = {
      mirror: `${url}/k8s`,
      signingKey: key,
      dockerMirror: `${url}/docker`,
      dockerSigningKey: key,
      // The hosts have only the pause image of 1.34.
      pauseImage: "images.test/pause:3.10.1",
    };

    await lab.recordKubeadmVersion("1.33.4");
    expect(await failure(declare(DNF, "1.7", { install, version: "1.33.4" }).tryUp())).toMatch(/firewalld.*10250/);
    await lab.sh(DNF, "firewall-cmd --add-port 10250/tcp");
    await stacks[DNF].up();
    expect((await infoOf(DNF)).kubeletVersion).toMatch(/^v1\.33\.4/);
    await lab.recordKubeadmVersion("1.34.3");
    await declare(DNF, "1.7", { install }).up();

    await expectPodOn(DNF, "1.7.");
    expect((await infoOf(DNF)).kubeletVersion).toMatch(/^v1\.34\.3/);
    expect(await lab.sh(DNF, "firewall-cmd --state")).toBe("running");
    expect(await lab.sh(DNF, "dnf -q repoquery kubeadm kubelet containerd.io")).toBe("");
  });
});
