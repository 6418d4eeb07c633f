// The steps of a virtual IP on hosts with no cluster. The check passes as it does while `kubeadm init` runs.
import { Deadline, waitFor } from "../../../provider/common/wait";
import { Redactor } from "../../../provider/framework/redactor";
import { RemoteHost } from "../../../provider/resources/machine-pool/remote-host";
import { syncVirtualIP } from "../../../provider/resources/machine-pool/virtual-ip/steps";
import { Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

const UNIT = "compute-fleet-keepalived";
const VIP = "fd77::100";

describeWithHosts("keepalived", () => {
  const world = useSandbox({ hosts: 3, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const privateState = {};

  function sync(hosts: number[], virtualIP: object | undefined) {
    const deadline = new Deadline(300_000);
    const open = async (address: string) => {
      const host = world.sandbox.hosts.find(({ ip }) => ip === address)!;
      const run = ({ script, env }) =>
        host.exec(["env", ...Object.entries(env).map((pair) => pair.join("=")), "sh", "-ec", script]);
      return new RemoteHost(address, { run } as any, { deadline, redactor: new Redactor(), progress: () => undefined });
    };
    const pool = hosts.map((n) => ({ ip: lab.ip(n), ipv6: `fd77::${n}` }));
    return syncVirtualIP({
      args: { spec: { version: "1.34.3", pool }, controlPlane: { endpoint: "api.test", virtualIP } },
      membership: { claim: "ours", hosts: Object.fromEntries(hosts.map((n) => [lab.ip(n), {}])) },
      context: { privateState, deadline, waitFor },
      ssh: { open },
    } as any);
  }
  /** Such as `host-1 eth0`, for each place that has the address. */
  async function places(address = VIP) {
    const find = (n) => lab.sh(n, `ip -o address show to ${address} | awk '{ print "host-${n}", $2 }'`);
    return (await Promise.all([1, 2, 3].map(find))).filter(Boolean);
  }
  const states = async (n) =>
    (await lab.sh(n, `journalctl --sync; journalctl -u ${UNIT} -o cat`)).match(/(?<=Entering )\w+/g);

  beforeAll(async () => {
    for (const n of [1, 2, 3]) {
      await lab.sh(
        n,
        `ip address add fd77::${n}/64 dev eth0 nodad
        install -d /var/lib/compute-fleet; cd /var/lib/compute-fleet
        printf ours >claim; touch joined founding /run/compute-fleet.yaml`,
      );
    }
  });

  test("an IPv6 address stays on its holder, without a gap, as peers come", async () => {
    await sync([3], { address: VIP });
    const before = await states(3);

    await sync([1, 2, 3], { address: VIP });
    // Longer than a master waits for an advert.
    await lab.sh(1, "sleep 8");

    expect(await places()).toEqual(["host-3 eth0"]);
    expect([await states(3), (await states(1))!.includes("MASTER")]).toEqual([before, false]);
  });

  test("a keepalived that crashes leaves no address behind", async () => {
    await lab.sh(3, `systemctl kill -s KILL ${UNIT}`);
    await eventually(async () => expect(await places()).toEqual([expect.stringMatching(/^host-[12] /)]));
  });

  test("an address that the endpoint's name leads to is not given up", async () => {
    for (const n of [1, 2, 3]) await lab.sh(n, `echo '${VIP} api.test' >>/etc/hosts`);
    await expect(sync([1, 2, 3], undefined)).rejects.toThrow(`gives up ${VIP}, but the endpoint api.test leads there`);
    for (const n of [1, 2, 3]) await lab.sh(n, "sed -i /api.test/d /etc/hosts");
  });

  test("it moves to an address on another interface, but not to one that is taken", async () => {
    await expect(sync([1, 2, 3], { address: world.sandbox.lab!.address })).rejects.toThrow("already answers");
    expect(await places()).toHaveLength(1);
    for (const n of [1, 2, 3]) {
      await lab.sh(
        n,
        `ip link add eth1 type veth peer name end1; ip link set end1 up; ip link set eth1 up
        ip address add 10.78.0.${n}/24 dev eth1`,
      );
    }

    await sync([1, 2, 3], { address: "10.78.0.100", interface: "eth1" });

    await eventually(async () => expect(await places("10.78.0.100")).toEqual([expect.stringMatching(/ eth1$/)]));
    expect(await places()).toEqual([]);
  });
});
