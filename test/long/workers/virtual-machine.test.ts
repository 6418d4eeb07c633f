// What a host in namespaces cannot show, since it has the machine's kernel: cgroup v2, modules, swap and a reboot.
import { publishDebs, startMirror } from "../../lifecycle/machine-pool/mirror";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(40 * 60_000);

/** As an installer and a hardening guide leave a server. */
const STOCK = `
fallocate -l 64M /swap.img
chmod 600 /swap.img
mkswap /swap.img
echo '/swap.img none swap sw 0 0' >>/etc/fstab
swapon -a
echo 'net.ipv4.ip_forward = 0' >/etc/sysctl.d/99-sysctl.conf`;

describeWithHosts("an emulated machine with Debian 13", () => {
  const world = useSandbox({ hosts: [{ system: "debian-13", software: "none", virtualMachine: true }] });
  const lab = new Lab(world);
  const kernel = () =>
    lab.sh(1, "swapon --noheadings | wc -l; sysctl -n net.ipv4.ip_forward; lsmod | grep -c ^br_netfilter || true");

  test("is refused for its swap, joins with disableSwap, and holds a pod to its limit under cgroup v2", async () => {
    const mirror = await startMirror(world, ["1.34.3"]);
    await publishDebs(
      world,
      "debian-13",
      Object.values(await world.sandbox.lab.download("trixie", ["containerd", "runc"])),
    );
    await lab.sh(1, `${STOCK}\necho "deb [trusted=yes] ${mirror.url}/debian-13 ./" >/etc/apt/sources.list`);
    expect(await kernel()).toBe("1\n0\n0");
    const stack = world.stack();
    const declare = (setup) => lab.declare(stack, [1], { install: mirror.install, setup });

    expect(await failure(declare({}).tryUp())).toContain("disableSwap");
    await declare({ disableSwap: true }).up();

    expect([await lab.inService(), await kernel()]).toEqual([["host-1"], "0\n1\n1"]);
    const containers = [{ ...lab.podSpec().containers[0], resources: { limits: { memory: "64Mi" } } }];
    const limit = await lab.runPod({ name: "limited" }, { containers }, ["cat", "/sys/fs/cgroup/memory.max"]);
    expect(Number(limit)).toBe(64 * 2 ** 20);
  });

  test("is still so after a power cut", async () => {
    await lab.sh(1, "sync");
    await lab.host(1).powerOff();
    await lab.host(1).powerOn();

    expect(await kernel()).toBe("0\n1\n1");
    const boot = await lab.sh(1, "cat /proc/sys/kernel/random/boot_id");
    await eventually(async () => expect((await lab.nodes())["host-1"].status.nodeInfo.bootID).toBe(boot), 300_000);
    expect(await lab.runPod({ name: "rebooted" })).toBe("hello");
  });
});
