import { etcdVoters, sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { KIND, Lab } from "../../lifecycle/machine-pool/support";
import { testEveryKill } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("masters", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const mastersOf = (version = 0) => [1, 2].slice(0, version);

  testEveryKill(world, {
    name: "A control plane",
    outsideWrite: /SSH/,
    deleteIsFinal: true,
    // The create founds a cluster, and the update adds a second master.
    program(id, version) {
      const args = lab.args(mastersOf(version), {
        spec: { role: "master", clusterName: id },
        controlPlane: { endpoint: lab.ip(1), allowDestroy: true },
        kubeadm: sandboxKubeadm(lab),
      });
      return `new fleet.MachinePool("${id}", ${JSON.stringify(args)});`;
    },

    async audit(_, id, version) {
      for (const n of [1, 2]) {
        const traces = ["/etc/kubernetes/kubelet.conf", "/var/lib/etcd/member", "/var/lib/compute-fleet/claim"];
        const isMaster = mastersOf(version).includes(n);
        expect(await Promise.all(traces.map((path) => lab.has(n, path)))).toEqual(traces.map(() => isMaster));
      }
      const [pool, secret] = [await world.get(KIND, id), await world.get("secret", `${id}-kubeconfig`)];
      if (!version) return expect([pool, secret]).toEqual([undefined, undefined]);

      const names = mastersOf(version).map((n) => `host-${n}`);
      useKubeconfig(lab, atob(secret.data.value));
      expect([pool.status.phase, await lab.inService(), await etcdVoters(lab, 1)]).toEqual(["Running", names, names]);
      // Neither a bootstrap token nor the uploaded certificates.
      expect(await lab.list("secrets", "-n", "kube-system")).toEqual([]);
    },
  });
});
