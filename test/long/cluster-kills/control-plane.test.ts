import { etcdVoters, sandboxKubeadm, startBalancer, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { KIND, Lab } from "../../lifecycle/machine-pool/support";
import { testEveryKill } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("masters", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let endpoint;
  // A master that has left etcd listens until it is reset, and answers nothing.
  beforeAll(() => void (endpoint = startBalancer(lab, [1, 2], { checksReadiness: true })));

  testEveryKill(world, {
    name: "A control plane",
    outsideWrite: /SSH/,
    deleteIsFinal: true,
    settlingMs: 3000, // For the balancer's check.
    // The create founds a cluster, and the update moves it from the first host to the second.
    program(id, version) {
      const args = lab.args([version], {
        spec: { role: "master", clusterName: id },
        metadata: { namespace: "default" },
        controlPlane: { endpoint, allowDestroy: true },
        rollout: { maxRemove: 1 },
        kubeadm: sandboxKubeadm(lab),
      });
      return `new fleet.MachinePool("${id}", ${JSON.stringify(args)});`;
    },

    async audit(_, id, version) {
      for (const n of [1, 2]) {
        const traces = ["/etc/kubernetes/kubelet.conf", "/var/lib/etcd/member", "/var/lib/compute-fleet/claim"];
        expect(await Promise.all(traces.map((path) => lab.has(n, path)))).toEqual(traces.map(() => n === version));
      }
      const [pool, secret] = [await world.get(KIND, id), await world.get("secret", `${id}-kubeconfig`)];
      if (!version) return expect([pool, secret]).toEqual([undefined, undefined]);

      const names = [`host-${version}`];
      useKubeconfig(lab, atob(secret.data.value));
      expect([
        pool.status.phase,
        await lab.inService(),
        Object.keys(await lab.nodes()),
        await etcdVoters(lab, version),
      ]).toEqual(["Running", names, names, names]);
      // Neither a bootstrap token nor the uploaded certificates.
      expect(await lab.list("secrets", "-n", "kube-system")).toEqual([]);
    },
  });
});
