import { etcdVoters, sandboxKubeadm, startBalancer } from "../../lifecycle/machine-pool/control-plane";
import { Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("masters", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);

  test("etcd's leader hands over before it leaves, so that nobody waits for an election", async () => {
    const controlPlane = { endpoint: startBalancer(lab, [1, 2]) };
    const programOn = (host) => {
      const args = lab.args([host], {
        spec: { role: "master", clusterName: "moving" },
        controlPlane,
        rollout: { maxRemove: 1 },
        kubeadm: sandboxKubeadm(lab),
      });
      return `new fleet.MachinePool("moving", ${JSON.stringify(args)});`;
    };
    const stack = world.stack(programOn(1));
    await stack.up();
    await stack.write(programOn(2)).up();

    expect(await etcdVoters(lab, 2)).toEqual(["host-2"]);
    const elections = await lab.sh(2, "grep -ho 'received MsgTimeoutNow\\|became leader' /var/log/pods/*/etcd/*.log");
    expect(elections.split("\n")).toEqual(["received MsgTimeoutNow", "became leader"]);
  }, 600_000);
});
