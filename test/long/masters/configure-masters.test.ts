// setup.files and setup.configure on a control plane, with real reboots.
import { etcdVoters, sandboxKubeadm, startBalancer, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, useSandbox } from "../../support/world";

jest.setTimeout(25 * 60_000);

const POLICY = "/etc/kubernetes/audit/policy.json";
const policy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "None" }] };
/** Notes how many of the members of etcd in /root/members are healthy as a host's turn comes. */
const script = `
pki=/etc/kubernetes/pki/etcd
for address in $(cat /root/members 2>/dev/null); do
  curl -fsS -m 20 --cacert $pki/ca.crt --cert $pki/peer.crt --key $pki/peer.key https://$address:2379/health; echo
done | grep -c true >>/root/runs || true`;

describeWithHosts("configuring masters", () => {
  const world = useSandbox({ hosts: 3, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack, endpoint;
  const onEach = (hosts: number[], command: string) => Promise.all(hosts.map((n) => lab.sh(n, command)));
  const bootIds = (hosts: number[]) => onEach(hosts, "cat /proc/sys/kernel/random/boot_id");

  function declare(hosts: number[], revision: string) {
    const kubeadm = sandboxKubeadm(lab);
    const apiServer = {
      extraArgs: [{ name: "audit-policy-file", value: POLICY }],
      extraVolumes: [{ name: "audit", hostPath: POLICY, mountPath: POLICY, pathType: "File", readOnly: true }],
    };
    const args = lab.args(hosts, {
      cluster: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      spec: { role: "master", clusterName: "ml" },
      controlPlane: { endpoint },
      kubeadm: { ...kubeadm, clusterConfiguration: { ...kubeadm.clusterConfiguration, apiServer } },
      rollout: { maxUnavailable: 3 },
      setup: {
        files: [{ path: POLICY, content: JSON.stringify(policy) }],
        configure: { script, revision, reboot: true },
      },
    });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }

  test("the founder has its files before kubeadm needs them, and the only master can reboot", async () => {
    endpoint = startBalancer(lab, [1, 2, 3], { checksReadiness: true });
    stack = world.stack();
    const [found] = await bootIds([1]);
    await declare([1], "1").up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    const [founded] = await bootIds([1]);
    await declare([1], "2").up();
    const [rebooted] = await bootIds([1]);

    expect(new Set([found, founded, rebooted]).size).toBe(3);
    expect((await lab.nodes())["host-1"].status.nodeInfo.bootID).toBe(rebooted);
    expect([await lab.inService(), await lab.sh(1, "wc -l </root/runs")]).toEqual([["host-1"], "2"]);
  });

  test("three masters reboot one by one, each while all of etcd is healthy", async () => {
    const all = [1, 2, 3];
    await declare(all, "2").up();
    await onEach(all, `echo ${all.map(lab.ip).join(" ")} >/root/members; : >/root/runs`);
    const before = await bootIds(all);
    await declare(all, "3").up();

    const after = await bootIds(all);
    expect(after.filter((id) => before.includes(id))).toEqual([]);
    expect(await onEach(all, "cat /root/runs")).toEqual(["3", "3", "3"]);
    // Each has booted before the next ran its script.
    const times = await onEach(all, "stat -c %Y /root/runs /run/sshd.pid");
    const inOrder = times.flatMap((text) => text.split("\n").map(Number));
    expect(inOrder).toEqual(inOrder.toSorted((a, b) => a - b));
    const names = all.map((n) => `host-${n}`);
    expect([await lab.inService(), await etcdVoters(lab, 1), await stack.plan()]).toEqual([names, names, {}]);
  });
});
