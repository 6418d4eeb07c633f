// Kills in the middle of the long steps. The other trials kill between commands, on hosts that need no software.
import { releaseFolder, startMirror } from "../../lifecycle/machine-pool/mirror";
import { Lab } from "../../lifecycle/machine-pool/support";
import { recover, upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

jest.setTimeout(20 * 60_000);

/** While /run/hold names the version of the kubelet that dpkg has just unpacked, dpkg does not go on to configure it. */
const HOLD_DPKG = `
cat >/usr/local/bin/hold <<'END'
[ "$DPKG_HOOK_ACTION" = unpack ] || exit 0
while kubelet --version 2>/dev/null | grep -qsFf /run/hold; do touch /run/held; sleep 1; done
rm -f /run/held
END
echo 'post-invoke=sh /usr/local/bin/hold' >/etc/dpkg/dpkg.cfg.d/hold`;

const INCOMING = "/var/lib/compute-fleet/incoming";

describeWithHosts("a killed deployment is finished by the next", () => {
  const world = useSandbox({ hosts: Array(3).fill({ software: "none" }) });
  const lab = new Lab(world);
  let mirror, stack;
  // The hosts have only the pause image of 1.34.
  const declare = (version) =>
    lab.declare(stack, [1, 2], {
      spec: { version },
      install: { ...mirror.install, pauseImage: "images.test/pause:3.10.1" },
    });
  const held = (n) => lab.sh(n, "until [ -e /run/held ]; do sleep 0.2; done");
  const versions = async () => (await lab.list("nodes")).map((node) => node.status.nodeInfo.kubeletVersion.slice(0, 7));

  beforeAll(async () => {
    mirror = await startMirror(world, ["1.33.4", "1.34.3"]);
    stack = world.stack();
    for (const n of [1, 2]) {
      await lab.sh(n, `echo "deb [trusted=yes] ${mirror.debian} ./" >/etc/apt/sources.list\n${HOLD_DPKG}`);
    }
  });

  test("in an install, whether the step runs on or the host loses power too", async () => {
    await lab.recordKubeadmVersion("1.33.4");
    for (const n of [1, 2]) await lab.sh(n, "echo v1.33.4 >/run/hold");
    await upKilledAt(world, declare("1.33.4"), () => Promise.all([1, 2].map(held)));
    await lab.sh(1, "rm /run/hold");
    await lab.host(2).powerOff();
    await lab.host(2).powerOn();
    expect(await lab.sh(2, "dpkg-query -W -f '${Status}' kubelet")).toBe("install ok unpacked");

    await recover(stack);

    expect([await lab.inService(), await lab.tokens()]).toEqual([["host-1", "host-2"], []]);
    for (const n of [1, 2]) {
      expect(await lab.sh(n, "dpkg --audit; apt-mark showhold")).toBe("containerd\nkubeadm\nkubelet");
      expect(await lab.runPod({ name: `installed-${n}` }, { nodeName: `host-${n}` })).toBe("hello");
    }
    await lab.kubectl(["delete", "pods", "--all"]);
  });

  test("in an upgrade, with a Node drained and its new kubelet unpacked", async () => {
    await lab.recordKubeadmVersion("1.34.3");
    await lab.sh(1, "echo v1.34.3 >/run/hold");
    await upKilledAt(world, declare("1.34.3"), () => held(1));
    expect([await lab.inService(), await versions()]).toEqual([["host-2"], ["v1.33.4", "v1.33.4"]]);
    await lab.sh(1, "rm /run/hold");

    await recover(stack);

    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
    expect(await versions()).toEqual(["v1.34.3", "v1.34.3"]);
    expect(await lab.runPod({ name: "upgraded" }, { nodeName: "host-1" })).toBe("hello");
    await stack.preview("--refresh", "--expect-no-changes");
  });

  test("in an upload, with part of a file on the host", async () => {
    const install = { folder: await releaseFolder(world, "1.34.3") };
    const offline = lab.declare(world.stack(), [3], { install }, "offline");
    const stall = `until find ${INCOMING} -type f -size +1M | grep -q .; do sleep 0.01; done 2>/dev/null
      kill -STOP $(pidof sftp-server)`;
    await upKilledAt(world, offline, () => lab.sh(3, stall));
    await lab.sh(3, "kill -CONT $(pidof sftp-server) || true");
    // Each file is named after the checksum that it should have.
    const damaged = `cd ${INCOMING}; for sum in *; do sha256sum <$sum | grep -q $sum || echo $sum; done`;
    expect(await lab.sh(3, damaged)).not.toBe("");

    await recover(offline);

    expect([await lab.has(3, INCOMING), await lab.tokens()]).toEqual([false, []]);
    expect(await lab.runPod({ name: "uploaded" }, { nodeName: "host-3" })).toBe("hello");
  });
});
