import { KEEPALIVED_PACKAGES } from "../../../sandbox/hosts/layers";
import { etcdVoters, sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { publishDebs, startMirror } from "../../lifecycle/machine-pool/mirror";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { recover, upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(20 * 60_000);

const [VIP, THEIRS] = ["10.77.0.250", "10.77.0.251"];
const UNIT = "compute-fleet-keepalived";

/** A pair of the user's own, with the router id that the pool takes too. */
const usersKeepalived = (priority: number) => `
mkdir -p /etc/keepalived
cat >/etc/keepalived/keepalived.conf <<END
vrrp_instance theirs {
  interface eth0
  virtual_router_id 250
  priority ${priority}
  virtual_ipaddress {
    ${THEIRS}
  }
}
END
systemctl start keepalived`;

describeWithHosts("a virtual IP", () => {
  const world = useSandbox({ hosts: 4, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack, masters, theirs;

  function declare(hosts: number[], controlPlane = {}, more = {}) {
    const args = lab.args(hosts, {
      cluster: undefined,
      install: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      kubeadm: sandboxKubeadm(lab),
      spec: { role: "master", clusterName: "ml" },
      controlPlane: { virtualIP: { address: VIP, interface: "eth0" }, allowDestroy: true, ...controlPlane },
      ...more,
    });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }
  async function holders(hosts: number[], address = VIP) {
    const listings = await Promise.all(hosts.map((n) => lab.sh(n, "ip -o address")));
    return hosts.filter((_, index) => listings[index].includes(` ${address}/`));
  }
  const soleHolder = (hosts: number[]) =>
    eventually(async () => {
      const found = await holders(hosts);
      expect(found).toHaveLength(1);
      return found[0];
    });
  const theirProcesses = () => Promise.all([3, 4].map((n) => lab.sh(n, "cat /run/keepalived.pid")));

  beforeAll(async () => {
    stack = world.stack();
    const { url } = await startMirror(world, []);
    const debs = await world.sandbox.lab!.download("bookworm", KEEPALIVED_PACKAGES);
    await publishDebs(world, "keepalived", Object.values(debs));
    await lab.sh(2, `rm /usr/sbin/keepalived; echo 'deb [trusted=yes] ${url}/keepalived ./' >/etc/apt/sources.list`);
    await lab.sh(3, usersKeepalived(90));
    await lab.sh(4, usersKeepalived(100));
    await eventually(async () => expect(await holders([3, 4], THEIRS)).toEqual([4]));
    theirs = await theirProcesses();
  });

  test("an address that answers, an unknown interface and a missing keepalived are refused at once", async () => {
    const virtualIP = { address: THEIRS, interface: "ens5" };
    const text = await failure(declare([1, 2, 3], { virtualIP }, { install: { skip: true } }).tryUp());

    expect(text).toContain(`${THEIRS} already answers, from the machine with the MAC address 02:00:0a:4d:00:0e`);
    expect(text).toContain('It has no interface "ens5". Set controlPlane.virtualIP.interface to eth0');
    expect(text).toMatch(/10.77.0.12 +software +controlPlane.virtualIP needs keepalived. With install.skip/);
    expect(await lab.leftovers(1)).toBe("");
  });

  test("a run that is killed while its first master holds the address resumes", async () => {
    const holds = async () => expect(await holders([1])).toEqual([1]);
    await upKilledAt(world, declare([1, 2, 3]), () => eventually(holds, 300_000));
    declare([3, 2, 1]);
    await recover(stack);

    const { kubeconfig } = await stack.outputs();
    useKubeconfig(lab, kubeconfig);
    expect(kubeconfig).toContain(`server: https://${VIP}:6443`);
    expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2", "host-3"]);
    expect(await lab.sh(2, "dpkg-query -W -f '${Status}' keepalived")).toBe("install ok installed");
    await soleHolder([1, 2, 3]);
  });

  test("the address cannot change while it is the endpoint", async () => {
    const text = await failure(declare([1, 2, 3], { virtualIP: { address: "10.77.0.249" } }).tryPreview());
    expect(text).toContain(`controlPlane.virtualIP.address changes from "${VIP}" to "10.77.0.249"`);
  });

  test("when the holder loses power another master serves, and the first comes back as a peer", async () => {
    const first = await soleHolder([1, 2, 3]);
    await lab.host(first).powerOff();

    await soleHolder([1, 2, 3].filter((n) => n !== first));
    await eventually(() => lab.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "after" } }));

    await lab.host(first).powerOn();
    const ready = () => lab.sh(first, `journalctl -u ${UNIT} -o cat | grep 'Entering BACKUP STATE'`);
    await eventually(ready, 300_000);
    await soleHolder([1, 2, 3]);
    if (first === 3) theirs[0] = await lab.sh(3, "systemctl start keepalived; cat /run/keepalived.pid");
  });

  test("a holder whose API server is not ready gives the address up", async () => {
    const holder = await soleHolder([1, 2, 3]);
    const signal = (name: string) => lab.sh(holder, `kill -${name} $(pidof kube-apiserver)`);
    await signal("STOP");
    await eventually(async () => expect(await soleHolder([1, 2, 3])).not.toBe(holder));
    await signal("CONT");
  });

  test("a refresh finds a keepalived that has stopped, and up starts it", async () => {
    const holder = await soleHolder([1, 2, 3]);
    const idle = [1, 2, 3].find((n) => n !== holder)!;
    await lab.sh(idle, `systemctl disable --now ${UNIT}`);
    await eventually(async () => expect(await lab.inService()).toHaveLength(3), 300_000);

    const { text } = await declare([1, 2, 3]).up("--refresh");

    expect(text).toContain(`Updates virtual IP "${VIP}" (keepalived on ${lab.ip(idle)}).`);
    expect(await lab.sh(idle, `systemctl is-active ${UNIT}; systemctl is-enabled ${UNIT}`)).toBe("active\nenabled");
  });

  test("the holder is replaced, and hands the address over while it is still in etcd", async () => {
    const leaving = await soleHolder([1, 2, 3]);
    masters = [1, 2, 3, 4].filter((n) => n !== leaving);
    const etcd = "/etc/kubernetes/pki/etcd";
    const members = `/opt/sandbox/programs/etcd/etcdctl --cacert ${etcd}/ca.crt --cert ${etcd}/peer.crt --key ${etcd}/peer.key member list`;
    await lab.sh(
      leaving,
      `mkdir /run/systemd/system/${UNIT}.service.d; cd /run/systemd/system/${UNIT}.service.d
      printf '[Service]\\nExecStopPost=-/bin/sh -c "${members} >/root/members"\\n' >watch.conf; systemctl daemon-reload`,
    );

    await declare(masters).up();

    expect(await lab.sh(leaving, "cat /root/members")).toContain(`host-${leaving}`);
    expect(await etcdVoters(lab, 4)).toEqual(masters.map((n) => `host-${n}`));
    expect(await soleHolder([1, 2, 3, 4])).not.toBe(leaving);
    expect(await lab.has(leaving, `/etc/systemd/system/${UNIT}.service`)).toBe(false);
    for (const n of masters) {
      const config = await lab.sh(n, "cat /var/lib/compute-fleet/keepalived/keepalived.conf");
      expect(config.match(/10\.77\.0\.1\d/g)!.sort()).toEqual(masters.map(lab.ip));
    }
    await stack.preview("--refresh", "--expect-no-changes");
  });

  test("a destroy frees the address, and the user's keepalived has noticed nothing", async () => {
    await stack.destroy();

    expect(await holders([1, 2, 3, 4])).toEqual([]);
    expect([await theirProcesses(), await holders([3, 4], THEIRS)]).toEqual([theirs, [4]]);
    expect(await lab.sh(4, "journalctl -u keepalived -o cat")).not.toMatch(/invalid|wrong|expect|mismatch/i);
  });
});

describeWithHosts("a virtual IP on one master", () => {
  const world = useSandbox({ hosts: 1, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const virtualIP = { address: VIP };
  let stack;

  function declare(controlPlane: object) {
    const args = lab.args([1], {
      cluster: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      kubeadm: sandboxKubeadm(lab),
      spec: { role: "master", clusterName: "ml" },
      controlPlane,
    });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }

  test("it takes over the endpoint's address, once whatever had that is off", async () => {
    stack = world.stack();
    await lab.sh(1, `ip address add ${VIP}/32 dev eth0`);
    await declare({ endpoint: VIP }).up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    expect(await failure(declare({ virtualIP }).tryUp())).toContain(`It has ${VIP} on eth0 already`);

    await lab.sh(1, `ip address del ${VIP}/32 dev eth0`);
    await stack.pulumi("up", "--yes");

    expect(Object.keys(await lab.nodes())).toEqual(["host-1"]);
  });

  test("a renewal and a new name outlast the address going away with the only API server", async () => {
    const before = (await stack.outputs()).kubeconfig;

    await declare({ virtualIP, renewBefore: "9000h", certSANs: ["api.test"] }).up();

    expect((await stack.outputs()).kubeconfig).not.toBe(before);
    expect(await lab.kubectl(["--tls-server-name=api.test", "get", "--raw", "/readyz"])).toBe("ok");
  });
});
