import { sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, useSandbox } from "../../support/world";

jest.setTimeout(20 * 60_000);

describeWithHosts("who a cluster with no management cluster belongs to", () => {
  const world = useSandbox({ hosts: 1, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const program = (more: any = {}) => {
    const args = lab.args([1], {
      cluster: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      kubeadm: sandboxKubeadm(lab),
      spec: { role: "master", clusterName: "ml" },
      ...more,
      controlPlane: { endpoint: lab.ip(1), ...more.controlPlane },
    });
    return `exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`;
  };
  const allowDestroy = { controlPlane: { allowDestroy: true } };
  const owner = async () => (await lab.list(KIND))[0].metadata.annotations["compute-fleet/owner"];
  let first;

  test("a twin of the stack is refused, and its destroy leaves the cluster alone", async () => {
    first = world.stack(program({ onDelete: "release" }));
    await first.up();
    useKubeconfig(lab, (await first.outputs()).kubeconfig);
    expect(await lab.list("secrets")).toEqual([]);

    const twin = (await first.twin()).write(program(allowDestroy));
    expect(await failure(twin.tryUp())).toContain("It is a master of a cluster, and claimed by urn:");
    expect(await failure(twin.write(program({ ...allowDestroy, adopt: true })).tryUp())).toContain("belongs to urn:");
    await twin.destroy();
    expect(await lab.inService()).toEqual(["host-1"]);
  });

  test("once it is released another stack adopts it, and can end it", async () => {
    await first.destroy();
    expect([await owner(), await lab.inService()]).toEqual([undefined, ["host-1"]]);

    const heir = world.stack(program({ ...allowDestroy, adopt: true, setup: { kubeletArgs: { v: "2" } } }));
    expect(await failure(heir.tryUp())).toContain("Adopting it would drain host");
    expect([await owner(), await lab.inService()]).toEqual([undefined, ["host-1"]]);

    await heir.write(program({ ...allowDestroy, adopt: true })).up();
    expect(await owner()).toBe((await heir.resources()).masters.urn);
    await heir.destroy();
    expect([await lab.isJoined(1), await lab.has(1, "/var/lib/etcd/member")]).toEqual([false, false]);
  });
});
