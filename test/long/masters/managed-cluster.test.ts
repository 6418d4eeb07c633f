import { etcdctl, etcdVoters, sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(30 * 60_000);

describeWithHosts("a cluster whose pools are kept in another cluster", () => {
  const world = useSandbox({ hosts: 3, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack;

  const pool = (name, n, role, more = {}) => {
    const { patches } = sandboxKubeadm(lab);
    const args = lab.args([n], {
      metadata: { namespace: "default" },
      spec: { clusterName: "ml", role },
      kubeadm: { patches },
      ...more,
    });
    return `exports.${name} = new fleet.MachinePool("${name}", ${JSON.stringify(args)}).kubeconfig;\n`;
  };
  const founder = (allowDestroy = false) =>
    pool("first", 1, "master", { controlPlane: { endpoint: lab.ip(1), allowDestroy }, kubeadm: sandboxKubeadm(lab) });
  const workers = () => pool("workers", 3, "node");

  test("no cluster is founded on a host with etcd data, not even with resetHosts", async () => {
    await lab.sh(1, "mkdir -p /var/lib/etcd/member");
    stack = world.stack(pool("first", 1, "master", { controlPlane: { endpoint: lab.ip(1) }, resetHosts: [lab.ip(1)] }));

    expect(await failure(stack.tryUp())).toContain("It holds etcd data");
    await lab.sh(1, "rmdir /var/lib/etcd/member");
  });

  test("nor behind an endpoint at which a cluster answers", async () => {
    stack.write(pool("first", 1, "master", { controlPlane: { endpoint: world.sandbox.lab!.address } }));
    expect(await failure(stack.tryUp())).toContain("a server already answers at controlPlane.endpoint");
  });

  test("workers and further masters find it by clusterName, in whatever order they are declared", async () => {
    await stack
      .write(workers() + pool("second", 2, "master", { controlPlane: { allowDestroy: true } }) + founder())
      .pulumi("up", "--yes");

    expect(await lab.nodes()).toEqual({});
    const { status } = await world.get(KIND, "workers");
    expect(status.conditions.at(-1).message).toContain("the Secret ml-kubeconfig");
    useKubeconfig(lab, (await stack.outputs()).first);
    expect([await lab.inService(), await etcdVoters(lab, 1)]).toEqual([
      ["host-1", "host-2", "host-3"],
      ["host-1", "host-2"],
    ]);
  });

  test("a refresh notices that the kubeconfig's Secret is gone, and the next up restores it", async () => {
    await world.kubectl(["delete", "secret", "ml-kubeconfig"]);
    expect(await failure(stack.tryRefresh())).toMatch(/with its kubeconfig is gone.*The resource stays in the state/);

    const { urn } = (await stack.resources()).first;
    await stack.refresh("--target", urn);
    await stack.up("--target", urn);
    expect(atob((await world.get("secret", "ml-kubeconfig")).data.value)).toBe((await stack.outputs()).first);
  });

  test("a master whose removal was cut short after etcd dropped it joins again", async () => {
    await lab.kubectl(["annotate", "node", "host-2", "compute-fleet/software-"]);
    const [, id] = /^(\w+), started, host-2,/m.exec(await etcdctl(lab, 1, "member list"))!;
    await eventually(() => etcdctl(lab, 1, `member remove ${id}`));
    await eventually(() => lab.nodes());

    await stack.up("--refresh");

    expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2"]);
  });

  test("deleting the second master pool shrinks the control plane", async () => {
    await stack.write(workers() + founder(true)).up();
    expect([await lab.inService(), await etcdVoters(lab, 1)]).toEqual([["host-1", "host-3"], ["host-1"]]);
  });

  test("a master pool that knows no other joins with a certificate key", async () => {
    const cluster = { kubeconfig: (await stack.outputs()).first, installCrds: true };
    const credentials = { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } };
    const lone = (certificateKey?) =>
      pool("lone", 2, "master", {
        cluster,
        credentials,
        controlPlane: { allowDestroy: true },
        kubeadm: { patches: sandboxKubeadm(lab).patches, certificateKey },
      });
    const other = world.stack(lone());
    expect(await failure(other.tryUp())).toContain("A new master needs the cluster's keys");

    const configuration = await lab.kubectl([
      "get",
      "-n",
      "kube-system",
      "configmap",
      "kubeadm-config",
      "-o",
      "jsonpath={.data.ClusterConfiguration}",
    ]);
    const printed = await lab.sh(
      1,
      "cat >/run/cluster.yaml; kubeadm init phase upload-certs --upload-certs --config /run/cluster.yaml",
      configuration,
    );
    const key = printed.split("\n").at(-1);
    const processes = lab.sh(
      2,
      "touch /run/watching; while [ -e /run/watching ]; do ps -eww -o args; sleep 0.05; done | sort -u",
    );
    const { text } = await other.write(lone(key)).up("--diff");
    const journal = await lab.sh(2, "rm /run/watching; journalctl -o cat");
    expect(await processes).toContain("kubeadm join");
    expect([text, journal, await processes, await other.export()].join()).not.toContain(key);
    expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2"]);

    await other.destroy();
    expect(await etcdVoters(lab, 1)).toEqual(["host-1"]);
  });

  test("deleting the first master pool ends it", async () => {
    await stack.destroy();
    expect([await world.list(KIND), await world.get("secret", "ml-kubeconfig")]).toEqual([[], undefined]);
    for (const n of [1, 2, 3]) expect(await lab.isJoined(n)).toBe(false);
  });
});
