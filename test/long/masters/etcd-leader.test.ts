import { etcdVoters, sandboxKubeadm, startBalancer } from "../../lifecycle/machine-pool/control-plane";
import { Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

describeWithHosts("masters", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);

  const SNAPSHOT = "/var/backups/compute-fleet/etcd-before-1.34.3.db";
  const podsWithProxy = (n) => lab.sh(n, "grep -il _proxy /etc/kubernetes/manifests/* || true");
  let stack, controlPlane;

  function declare(host, password = "first") {
    const args = lab.args([host], {
      metadata: { namespace: "default" },
      spec: { role: "master", clusterName: "moving" },
      controlPlane,
      rollout: { maxRemove: 1 },
      kubeadm: sandboxKubeadm(lab),
      setup: { env: { HTTPS_PROXY: `http://user:${password}@127.0.0.1:3128`, NO_PROXY: "*" } },
    });
    return stack.write(`new fleet.MachinePool("moving", ${JSON.stringify(args)});`);
  }

  beforeAll(() => {
    controlPlane = { endpoint: startBalancer(lab, [1, 2]) };
    stack = world.stack();
  });

  test("a proxy reaches containerd, and no static pod", async () => {
    await declare(1).up();

    expect(await lab.sh(1, "tr '\\0' '\\n' </proc/$(pidof containerd)/environ")).toContain("user:first");
    expect(await podsWithProxy(1)).toBe("");
  });

  test("one that leaves hands over etcd's leadership and its snapshots, and keeps nothing", async () => {
    const sum = await lab.sh(
      1,
      `mkdir -p /etc/kubernetes/tmp/backup /var/backups/compute-fleet; head -c 3000000 /dev/urandom | tee ${SNAPSHOT} | sha256sum`,
    );

    await declare(2).up();

    expect(await etcdVoters(lab, 2)).toEqual(["host-2"]);
    const elections = await lab.sh(2, "grep -ho 'received MsgTimeoutNow\\|became leader' /var/log/pods/*/etcd/*.log");
    expect(elections.split("\n")).toEqual(["received MsgTimeoutNow", "became leader"]);
    expect(await lab.sh(2, `sha256sum <${SNAPSHOT}; stat -c %a ${SNAPSHOT}`)).toBe(`${sum}\n600`);
    expect([await lab.leftovers(1), await podsWithProxy(2)]).toEqual(["", ""]);
  });

  test("a new password takes the proxy out of a static pod that has it", async () => {
    const variable = "    env:\\n    - name: HTTPS_PROXY\\n      value: http://user:first@127.0.0.1:3128\\n";
    const exempt = '    - name: NO_PROXY\\n      value: "*"\\n';
    const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml";
    await lab.sh(2, `text=$(sed 's|^    image:|${variable}${exempt}&|' ${manifest}); echo "$text" >${manifest}`);
    expect(await podsWithProxy(2)).toBe(manifest);
    // kubeadm waits for the mirror pod to change, which it never does if it has yet to show the edit.
    const mirrorPod =
      "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get pod kube-scheduler-host-2 -o yaml";
    await eventually(async () => expect(await lab.sh(2, mirrorPod)).toContain("HTTPS_PROXY"), 120_000);

    await declare(2, "second").up();

    expect(await podsWithProxy(2)).toBe("");
  });
});
