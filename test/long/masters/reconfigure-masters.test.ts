import { X509Certificate } from "node:crypto";
import { useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, useSandbox } from "../../support/world";
import { flags, mastersArgs, processOf, shortenCertificate, storedText } from "./reconfigure";

jest.setTimeout(20 * 60_000);

describeWithHosts("a control plane of two pools", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack;

  function declare(ttl: string, second?: object) {
    const first = mastersArgs(lab, [1], { cluster: { apiServer: { extraArgs: flags({ "event-ttl": ttl }) } } });
    const { credentials, spec, kubeadm } = first;
    const joining = lab.args([2], {
      credentials,
      kubeadm: { patches: kubeadm.patches },
      spec: { role: spec.role, clusterName: spec.clusterName },
      ...second,
    });
    return stack.write(`const { kubeconfig } = new fleet.MachinePool("masters", ${JSON.stringify(first)});
      if (${Boolean(second)}) new fleet.MachinePool("second", { ...${JSON.stringify(joining)}, cluster: { kubeconfig } });
      exports.kubeconfig = kubeconfig;`);
  }
  const apiServers = () => Promise.all([1, 2].map((n) => processOf(lab, n, "kube-apiserver")));
  const daysLeft = async (n) => {
    const { validTo } = new X509Certificate(await lab.sh(n, "cat /etc/kubernetes/pki/apiserver-kubelet-client.crt"));
    return Math.round((Date.parse(validTo) - Date.now()) / 864e5);
  };

  beforeAll(async () => {
    stack = world.stack();
    await declare("2h").up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
  });

  test("a master joins with the changed flags, and is not behind", async () => {
    await declare("3h", {}).up();
    expect(await apiServers()).toEqual(Array(2).fill(expect.stringContaining("--event-ttl=3h")));
    await stack.refresh();
    expect(await stack.plan()).toEqual({});
  });

  test("a skipped master catches up with its flags and certificates, and the other is not restarted", async () => {
    await shortenCertificate(lab, 2);
    await stack.refresh();
    await declare("4h", { skipHosts: [lab.ip(2)] }).up();
    const [first, second] = await apiServers();
    expect([second, await daysLeft(2)]).toEqual([expect.stringContaining("--event-ttl=3h"), 10]);
    const { stdout } = await world.cli(["status", "--json", ...lab.via]);
    expect(JSON.parse(stdout).unhealthy).toContainEqual(expect.objectContaining({ name: "host-2", state: "Expiring" }));

    await declare("4h", {}).up();

    expect([await apiServers(), await daysLeft(2)]).toEqual([[first, expect.stringContaining("--event-ttl=4h")], 365]);
    expect([await stack.plan(), (await world.cli(["status", ...lab.via])).code]).toEqual([{}, 0]);
  });

  test("a value that the API server refuses reaches neither kubeadm-config nor the other master", async () => {
    const [, second] = await apiServers();
    expect(await failure(declare("soon", {}).tryUp())).toContain('invalid argument "soon" for "--event-ttl"');
    expect(await apiServers()).toEqual([expect.stringContaining("--event-ttl=4h"), second]);
    expect(await storedText(lab)).not.toContain("soon");
  });
});
