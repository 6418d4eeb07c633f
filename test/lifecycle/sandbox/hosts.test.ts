import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Sandbox, SandboxHost, startSandbox } from "pulumi-compute-fleet/sandbox";
import { describeWithHosts } from "../../support/world";
import { output, until } from "./support";

describeWithHosts("sandbox hosts", () => {
  let sandbox: Sandbox;
  let prepared: SandboxHost;
  let bare: SandboxHost;
  beforeAll(async () => {
    sandbox = await startSandbox({
      hosts: [{}, { software: "none" }],
      kubernetesVersion: "1.34.3",
      controlPlaneImages: ["1.34.3"],
    });
    [prepared, bare] = sandbox.hosts;
  });
  afterAll(() => sandbox?.stop());

  const kubectl = (line: string) => output(sandbox.run("kubectl", line.split(" ")));
  const sh = (host: SandboxHost, script: string, input?: string | Buffer) =>
    output(host.exec(["sh", "-ec", script], { input }));

  test("are listed as a pool whose Secret opens them over SSH", async () => {
    const pool = JSON.parse(sandbox.env.COMPUTE_FLEET_HOSTS!);
    expect(pool).toEqual(sandbox.hosts.map(({ ip }) => ({ ip, port: 22, credentialRef: { name: "sandbox-ssh" } })));
    const { data } = JSON.parse(await kubectl("get secret sandbox-ssh -o json"));
    await sh(bare, "umask 077; cat > /key", atob(data.privateKey));
    const ssh = `ssh -i /key -o StrictHostKeyChecking=no ${atob(data.username)}@${pool[0].ip}`;
    expect(await sh(bare, `${ssh} 'hostname; systemctl is-system-running'`)).toBe("host-1\nrunning");
  });

  test("live in a network with no route out, in a cluster with no Node or token yet", async () => {
    const routes = await output(sandbox.run("sh", ["-c", "tail -n +2 /proc/net/route | cut -f 1,2"]));
    // The hosts' subnet, and that of each one's Pods.
    expect(routes.split("\n")).toEqual(["br0\t00004D0A", "br0\t0001F40A", "br0\t0002F40A"]);
    expect(await kubectl("get nodes,secrets -n kube-system -o name")).toBe("");
  });

  test("a prepared one joins with no ignored check and runs Pods, also from a control-plane image", async () => {
    await sh(prepared, "cat > /kubeconfig", readFileSync(sandbox.env.KUBECONFIG!));
    await sh(prepared, "$(kubeadm token create --kubeconfig /kubeconfig --print-join-command)");
    await kubectl("wait --for=create node/host-1 --timeout=5m");

    // Only a critical Pod's containers get a negative OOM score, which the wrapper around runc has to drop.
    const critical = '--overrides={"spec":{"priorityClassName":"system-node-critical"}}';
    await kubectl(`run etcd --image=images.test/etcd:${sandbox.lab.etcdImageTag} ${critical}`);
    await kubectl(`run work --image=${sandbox.lab.workloadImage}`);
    await kubectl("wait --for=condition=Ready node/host-1 pod/work pod/etcd --timeout=5m");
    expect(await kubectl("exec work -- hostname")).toBe("work");
    expect(await kubectl("exec etcd -- etcdctl version")).toContain("version: 3.5.");
    expect(await kubectl("get node host-1 -o wide")).toContain("containerd://1.7.24");
  });

  test("a bare one installs containerd from a server on the bridge, and then has the images", async () => {
    expect(await bare.exec(["which", "containerd", "runc", "kubeadm", "kubelet"])).toMatchObject({
      code: 1,
      stdout: "",
    });
    const { address, packages, workloadImage } = sandbox.lab;
    const server = join(sandbox.directory, "server.js");
    const serve = `(request, response) => response.end(require("fs").readFileSync(${JSON.stringify(packages)}[request.url.slice(1)]))`;
    writeFileSync(server, `require("http").createServer(${serve}).listen(8080, "${address}");`);
    sandbox.spawn("node", [server]);

    for (const name of Object.keys(packages)) {
      await sh(
        bare,
        `curl --fail --retry 30 --retry-delay 1 --retry-connrefused -o /tmp/${name}.deb ${address}:8080/${name}`,
      );
    }
    await sh(bare, "apt-get update; apt-get install --yes /tmp/*.deb");
    expect(await sh(bare, "ctr -n k8s.io images list -q")).toContain(workloadImage);
  });

  test("have the CNI plugins in one folder, and one tag of pause", async () => {
    for (const host of [prepared, bare]) {
      expect(await sh(host, "find /opt /usr -name host-local")).toBe("/opt/cni/bin/host-local");
      expect(await sh(host, "ctr -n k8s.io images list -q | sed -n 's/.*pause://p' | sort -u")).toBe("3.10.1");
    }
  });

  test("a power cut ends the processes and keeps the disk", async () => {
    const reachable = async () => (await bare.exec(["busybox", "ping", "-c1", "-W1", prepared.ip])).code === 0;
    await sh(prepared, "touch /on-disk /run/in-memory");
    await prepared.powerOff();
    expect(await reachable()).toBe(false);
    await expect(prepared.exec(["true"])).rejects.toThrow("host-1 is off");

    await prepared.powerOn();
    await until("an answer to ping", reachable);
    expect(await sh(prepared, "ls /on-disk; ! ls /run/in-memory; systemctl is-active kubelet")).toBe(
      "/on-disk\nactive",
    );
  });
});
