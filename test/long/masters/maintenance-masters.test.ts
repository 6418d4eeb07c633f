import {
  etcdctl,
  etcdVoters,
  sandboxKubeadm,
  startBalancer,
  useKubeconfig,
} from "../../lifecycle/machine-pool/control-plane";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

const NEW_ADDRESS = "10.77.0.113";

describeWithHosts("three masters", () => {
  const world = useSandbox({ hosts: 3, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack, endpoint: string;

  function declare(more = {}, third: any = 3) {
    const args = lab.args([1, 2, third], {
      metadata: { namespace: "default" },
      spec: { role: "master", clusterName: "repaired" },
      controlPlane: { endpoint },
      kubeadm: sandboxKubeadm(lab),
      ssh: { connectTimeout: "5s" },
      ...more,
    });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }
  const listing = (...hosts: number[]) => ({ maintenance: Object.fromEntries(hosts.map((n) => [lab.ip(n), "RMA"])) });

  test("join", async () => {
    endpoint = startBalancer(lab, [1, 2, 3], { checksReadiness: true });
    stack = world.stack();
    await declare().up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
  });

  test("none is taken out while another's etcd is down, although its Node is Ready", async () => {
    await lab.sh(2, "mv /etc/kubernetes/manifests/etcd.yaml /root");
    await eventually(() => expect(lab.sh(2, "pidof etcd")).rejects.toThrow());

    expect(await failure(declare(listing(3)).tryUp())).toContain(`etcd is not healthy on ${lab.ip(2)}`);

    expect(await lab.inService()).toContain("host-3");
    await lab.sh(2, "mv /root/etcd.yaml /etc/kubernetes/manifests");
    await eventually(() => etcdctl(lab, 2, "endpoint health"));
    // Its kubelet could not report meanwhile.
    await eventually(async () => expect(await lab.inService()).toHaveLength(3));
  });

  test("one may be off, and then no other is taken out or restarted", async () => {
    await declare(listing(3)).up();
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
    await lab.host(3).powerOff();
    await eventually(() => stack.preview("--refresh", "--expect-no-changes"));

    expect(await failure(declare(listing(2, 3)).tryPreview())).toContain("etcd would lose its quorum");
    const flags = { ...listing(3), setup: { kubeletArgs: { "max-pods": "64" } } };
    expect(await failure(declare(flags).tryPreview())).toContain("restarts the other masters");

    await lab.host(3).powerOn();
    await declare().up();
    await eventually(async () => expect(await lab.inService()).toEqual(["host-1", "host-2", "host-3"]));
  });

  test("one whose Node is deleted by hand gets its taint back", async () => {
    await lab.kubectl(["taint", "node", "host-2", "bad-disk:NoExecute"]);
    await stack.refresh();
    await lab.kubectl(["delete", "node", "host-2"]);

    await declare().up("--refresh");

    const { taints } = (await lab.nodes())["host-2"].spec;
    expect(taints.filter(({ key }) => !/^node\./.test(key))).toMatchObject([
      { key: "bad-disk", effect: "NoExecute" },
      { key: "node-role.kubernetes.io/control-plane" },
    ]);
  });

  test("one at a new address is refused, and joins anew as the message says, with its cordon", async () => {
    await lab.kubectl(["cordon", "host-3"]);
    const gateway = world.sandbox.lab!.address;
    await lab.sh(
      3,
      `ip address del ${lab.ip(3)}/24 dev eth0; ip address add ${NEW_ADDRESS}/24 dev eth0; ip route add default via ${gateway}`,
    );
    const moved = lab.entry(3, { ip: NEW_ADDRESS });

    await eventually(async () =>
      expect(await failure(declare({}, moved).tryUp())).toContain(
        `add ${lab.ip(3)} to forgetHosts and ${NEW_ADDRESS} to resetHosts`,
      ),
    );
    await declare({ forgetHosts: [lab.ip(3)], resetHosts: [NEW_ADDRESS] }, moved).up();

    expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2", "host-3"]);
    expect(await etcdctl(lab, 1, "member list")).toContain(`https://${NEW_ADDRESS}:2380`);
    const { unschedulable, taints } = (await lab.nodes())["host-3"].spec;
    expect([unschedulable, taints.map(({ key }) => key).filter((key) => !/^node\./.test(key))]).toEqual([
      true,
      ["node-role.kubernetes.io/control-plane"],
    ]);
  });
});
