import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  etcdctl,
  etcdVoters,
  sandboxKubeadm,
  startBalancer,
  useKubeconfig,
} from "../../lifecycle/machine-pool/control-plane";
import { releaseFolder } from "../../lifecycle/machine-pool/mirror";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(40 * 60_000);

describeWithHosts("the life of a control plane", () => {
  const world = useSandbox({ hosts: Array(4).fill({ software: "1.33.4" }), controlPlaneImages: ["1.33.4", "1.34.3"] });
  const lab = new Lab(world);
  const versions = async () => (await lab.list("nodes")).map((node) => node.status.nodeInfo.kubeletVersion.slice(0, 7));
  const precious = () => eventually(() => lab.kubectl(["get", "configmap", "precious", "-o", "jsonpath={.data.a}"]));
  let stack, endpoint, folder;

  function declare(hosts, version = "1.34.3", more: any = {}) {
    const args = lab.args(hosts, {
      cluster: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      install: version === "1.33.4" ? { skip: true } : { folder },
      kubeadm: sandboxKubeadm(lab),
      ...more,
      metadata: { namespace: "fleet" },
      spec: { role: "control-plane", clusterName: "ml", version },
      controlPlane: { endpoint, ...more.controlPlane },
    });
    return stack.write(`require("fs").writeFileSync("program.pid", String(process.pid));
      exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }

  beforeAll(async () => {
    stack = world.stack();
    endpoint = startBalancer(lab, [1, 2, 3, 4]);
    folder = await releaseFolder(world, "1.34.3");
  });

  test("a run that is killed in kubeadm init resumes, in any order of hosts, and founds no second cluster", async () => {
    const running = declare([1, 2, 3], "1.33.4").tryUp();
    await eventually(async () => expect(await lab.has(1, "/etc/kubernetes/admin.conf")).toBe(true), 300_000);
    await world.sandbox.run("sh", [
      "-c",
      KILL_DEPLOYMENT,
      "sh",
      readFileSync(join(stack.directory, "program.pid"), "utf8"),
    ]);
    await failure(running);
    const authority = await lab.sh(1, "cat /etc/kubernetes/pki/ca.crt");

    await stack.pulumi("cancel", "--yes");
    await stack.refresh("--clear-pending-creates");
    await declare([3, 2, 1], "1.33.4").up();

    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    for (const n of [1, 2, 3]) expect(await lab.sh(n, "cat /etc/kubernetes/pki/ca.crt")).toBe(authority);
    expect([await etcdVoters(lab, 2), await lab.tokens()]).toEqual([["host-1", "host-2", "host-3"], []]);
    await lab.kubectl(["create", "configmap", "precious", "--from-literal", "a=kept"]);
  });

  test("the preview refuses to skip a minor version, to go down, and to change the endpoint", async () => {
    expect(await failure(declare([1, 2, 3], "1.35.0").tryPreview())).toContain("Upgrade to 1.34 first");
    expect(await failure(declare([1, 2, 3], "1.33.2").tryPreview())).toContain("a control plane cannot go down");
    const moved = declare([1, 2, 3], "1.33.4", { controlPlane: { endpoint: `${lab.ip(1)}:6443` } });
    expect(await failure(moved.tryPreview())).toContain("would take down a control plane");
  });

  test("it goes from 1.33.4 to 1.34.3, after a snapshot", async () => {
    const { text } = await declare([1, 2, 3]).up();

    expect(await versions()).toEqual(["v1.34.3", "v1.34.3", "v1.34.3"]);
    expect(await lab.inService()).toHaveLength(3);
    for (const n of [1, 2, 3]) {
      expect(await lab.sh(n, "grep image: /etc/kubernetes/manifests/kube-apiserver.yaml")).toContain(":v1.34.3");
    }
    const [, snapshot] = /Saved an etcd snapshot on 10.77.0.11, as (\S+\.db)/.exec(text)!;
    await etcdctl(lab, 1, `snapshot restore ${snapshot} --data-dir /root/restored`);
    await lab.sh(1, "grep -q configmaps/default/precious /root/restored/member/snap/db");
  });

  test("the certificates and the kubeconfig are renewed when they near their expiry", async () => {
    const expiry = (pem) => Date.parse(new X509Certificate(pem).validTo);
    const ofKubeconfig = (text) => expiry(atob(/client-certificate-data: (.*)/.exec(text)![1]));
    const ofServer = async () => expiry(await lab.sh(3, "cat /etc/kubernetes/pki/apiserver.crt"));
    const before = [ofKubeconfig((await stack.outputs()).kubeconfig), await ofServer()];

    await declare([1, 2, 3], "1.34.3", { controlPlane: { renewBefore: "9000h" } }).up();

    const { kubeconfig } = await stack.outputs();
    useKubeconfig(lab, kubeconfig);
    expect(ofKubeconfig(kubeconfig)).toBeGreaterThan(before[0]);
    expect(await ofServer()).toBeGreaterThan(before[1]);
    expect(await lab.list("secrets", "-n", "fleet")).toEqual([]);
  });

  test("with a master powered off, a step that would lose quorum is refused", async () => {
    await lab.host(1).powerOff();
    await precious();

    const text = await failure(declare([1], "1.34.3", { skipHosts: [lab.ip(1)], rollout: { maxRemove: 2 } }).tryUp());

    expect(text).toMatch(/would lose its quorum, since it is not healthy on 10.77.0.11/);
    expect(await etcdVoters(lab, 2)).toEqual(["host-1", "host-2", "host-3"]);
  });

  test("the dead master is replaced, and an object written before is still there", async () => {
    await declare([2, 3, 4], "1.34.3", { forgetHosts: [lab.ip(1)] }).up();

    const names = ["host-2", "host-3", "host-4"];
    expect([await etcdVoters(lab, 4), Object.keys(await lab.nodes()), await precious()]).toEqual([
      names,
      names,
      "kept",
    ]);
  });

  test("it shrinks to one master, whose deleted Node comes back with its data", async () => {
    await declare([4], "1.34.3", { rollout: { maxRemove: 2 } }).up();
    expect([await etcdVoters(lab, 4), await lab.has(2, "/var/lib/etcd/member")]).toEqual([["host-4"], false]);
    expect(await lab.leftovers(2)).toBe("");

    await lab.kubectl(["delete", "node", "host-4"]);
    await stack.up("--refresh");
    expect([await lab.inService(), await precious()]).toEqual([["host-4"], "kept"]);
  });
});

/** Given the program's process, kills the CLI that started it and all of that CLI's children. */
const KILL_DEPLOYMENT = `
parent() { ps -o ppid= -p "$1" | tr -d ' '; }
cli=$(parent "$(parent "$1")")
kill -KILL $cli $(ps -o pid= --ppid $cli) "$1"`;
