// A rolling reboot, killed at each of the moments that leave a different thing undone.
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(15 * 60_000);

/** Counts a host's boots, which the boot id alone would not. */
const COUNT_BOOTS = `
printf '[Service]\\nType=oneshot\\nExecStart=sh -c "echo >>/root/boots"\\n[Install]\\nWantedBy=multi-user.target\\n' >/etc/systemd/system/count.service
systemctl -q enable count.service
touch /root/boots /root/runs`;

/** Holds the host at a point for as long as the test wants, so that no kill depends on timing. */
const gate = (name: string) => `touch /root/at-${name}; while [ -e /root/hold-${name} ]; do sleep 0.2; done`;

describeWithHosts("a rolling reboot", () => {
  const world = useSandbox({ hosts: 2 });
  const lab = new Lab(world);
  let stack;
  let revision = 0;
  const onBoth = (command: string) => Promise.all([1, 2].map((n) => lab.sh(n, command)));

  function declareNext() {
    const setup = {
      files: [{ path: "/etc/driver", content: `driver ${++revision}` }],
      configure: { script: `echo >>/root/runs; ${gate("script")}`, reboot: true },
      verify: gate("verify"),
    };
    lab.declare(stack, [1, 2], { setup });
  }

  async function killAt(n: number, name: string, first?: (output: () => string) => Promise<unknown>) {
    await lab.sh(n, `rm -f /root/at-${name}; touch /root/hold-${name}`);
    await upKilledAt(world, stack, async (output) => {
      await first?.(output);
      await eventually(() => lab.sh(n, `test -e /root/at-${name}`), 10 * 60_000);
    });
    await lab.sh(n, `rm /root/hold-${name}`);
    await stack.pulumi("cancel", "--yes");
  }

  /** Every revision has cost each host one run of the script and one boot. */
  async function audit() {
    const expected = `driver ${revision} ${revision} ${revision}`;
    expect(await onBoth("echo $(cat /etc/driver) $(wc -l </root/runs) $(wc -l </root/boots)")).toEqual([
      expected,
      expected,
    ]);
    const reported = (await lab.list("nodes")).map(({ status }) => status.nodeInfo.bootID);
    expect(reported).toEqual(await onBoth("cat /proc/sys/kernel/random/boot_id"));
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
  }

  test("of hosts that join is not repeated after a kill between the reboot and kubeadm", async () => {
    await onBoth(COUNT_BOOTS);
    stack = world.stack();
    declareNext();
    await onBoth("touch /root/hold-verify");
    await upKilledAt(world, stack, () => eventually(() => onBoth("test -e /root/at-verify"), 10 * 60_000));
    await onBoth("rm /root/hold-verify");
    await stack.pulumi("cancel", "--yes");
    await stack.refresh("--clear-pending-creates");
    await stack.up();
    await audit();
  });

  test("goes on after kills in a script, in a reboot and in verify, and repeats nothing", async () => {
    declareNext();
    await killAt(1, "script");
    expect(await lab.inService()).toEqual(["host-2"]);

    // The host stays off, until the next run is waiting for it.
    await lab.sh(1, "systemctl mask --runtime sandbox-reboot.service");
    const isOff = () => expect(lab.host(1).exec(["true"])).rejects.toThrow("is off");
    await upKilledAt(world, stack, () => eventually(isOff, 10 * 60_000));
    await stack.pulumi("cancel", "--yes");
    await killAt(2, "verify", async (output) => {
      await eventually(async () => expect(output()).toContain(`Waiting for ${lab.ip(1)} to come back from its reboot`));
      await lab.host(1).powerOn();
    });
    expect(await lab.inService()).toEqual(["host-1"]);

    expect(await lab.loginsDuring([1], () => stack.up())).toEqual([0]);
    await audit();
    expect(await stack.plan()).toEqual({});
  });

  test("is undone where it had begun, if the program goes back after a kill", async () => {
    declareNext();
    await killAt(1, "verify");
    revision -= 2;
    declareNext();
    // The state still has this program, so only the Nodes tell.
    expect(await failure(stack.tryPreview("--refresh", "--expect-no-changes"))).toContain(
      `Drains and configures host "${lab.ip(1)}"`,
    );
    await stack.up("--refresh");
    expect(await onBoth("echo $(cat /etc/driver) $(wc -l </root/boots)")).toEqual(["driver 2 4", "driver 2 2"]);
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
  });
});
