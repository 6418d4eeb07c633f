// setup.files, setup.configure and setup.verify on workers, with real reboots.
import { createHash } from "node:crypto";
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(15 * 60_000);

const SECRET = "s3cret 'to$ken' `id` \\n %s\n\n";
const TOKEN = { path: "/etc/fleet test/token", content: SECRET };
const ISSUE = { path: "/etc/issue", content: "ours\n", mode: "644", owner: "nobody" };
const CERTIFICATE = { path: "/etc/containerd/certs.d/images.test/ca.crt", content: "a certificate\n" };
const DROP_IN = {
  path: "/etc/containerd/conf.d/99-gpu.toml",
  content: `version = 2
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.gpu]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.gpu.options]
  SystemdCgroup = true
`,
};
const RENAMED = { ...DROP_IN, content: DROP_IN.content.replaceAll("runtimes.gpu", "runtimes.tpu") };
const script = "test -s '/etc/fleet test/token'\r\necho ran >>/root/runs\r\n";
const verify = "test ! -e /root/broken";

describeWithHosts("configuring workers", () => {
  const world = useSandbox({ hosts: 2 });
  const lab = new Lab(world);
  let stack, issue;
  const onBoth = (command: string) => Promise.all([1, 2].map((n) => lab.sh(n, command)));
  const bootIds = () => onBoth("cat /proc/sys/kernel/random/boot_id");
  const runs = async () => (await onBoth("wc -l </root/runs")).map(Number);
  const reported = async () => (await lab.list("nodes")).map(({ status }) => status.nodeInfo.bootID);
  const declare = (files: object[], configure: object, { setup = {}, ...more }: any = {}) =>
    lab.declare(stack, [1, 2], {
      rollout: { maxUnavailable: 2 },
      install: { skip: true, pauseImage: `${world.sandbox.lab!.imageRepository}/pause:3.10.1` },
      setup: { files, configure: { script, ...configure }, verify, ...setup },
      ...more,
    });

  test("a new host gets the files, runs the script and reboots before it joins", async () => {
    stack = world.stack();
    // So that the pool writes its own.
    await lab.sh(1, "rm /etc/containerd/config.toml");
    [issue] = await onBoth("stat -c '%a %U %Y' /etc/issue; cat /etc/issue");
    const before = await bootIds();
    const unjoined = { script: `${script}test ! -e /etc/kubernetes/kubelet.conf`, reboot: true };
    const { text } = await declare([TOKEN, ISSUE], unjoined).up();

    expect(text).toContain(`Configures, reboots and joins hosts "${lab.ip(1)}" and "${lab.ip(2)}".`);
    expect(text).toContain('Writes files "/etc/fleet test/token"');
    const after = await bootIds();
    expect(after.filter((id) => before.includes(id))).toEqual([]);
    expect([await reported(), await runs(), await lab.inService()]).toEqual([after, [1, 1], ["host-1", "host-2"]]);
    expect((await lab.host(1).exec(["cat", TOKEN.path])).stdout).toBe(SECRET);
    expect(await lab.sh(1, `stat -c '%a %U' '${TOKEN.path}' /etc/issue`)).toBe("600 root\n644 nobody");

    const seen = [text, await stack.export(), JSON.stringify([await lab.nodes(), await world.list(KIND)])].join();
    expect(seen).not.toMatch(new RegExp(`s3cret|${createHash("sha256").update(SECRET).digest("hex").slice(0, 12)}`));
    expect(await lab.sh(1, "grep -rl s3cret /etc /var/lib/compute-fleet /var/log /run /tmp 2>/dev/null || true")).toBe(
      TOKEN.path,
    );
  });

  test("with drain: false nothing is evicted or restarted, and a dropped file is the host's own again", async () => {
    await lab.runPod({ name: "bare" }, { nodeName: "host-1" });
    const before = await bootIds();
    expect(await failure(declare([TOKEN, CERTIFICATE], {}).tryPreview())).toContain(
      'nothing makes again: Pod "default/bare"',
    );

    const { text } = await declare([TOKEN, CERTIFICATE], { drain: false }).up();
    expect(text).toContain('Reverts file "/etc/issue"');
    expect(text).not.toMatch(/(Drains|Evicts|eboots) (host|Pod)|Drains,/);
    expect([await bootIds(), await runs()]).toEqual([before, [2, 2]]);
    expect(await onBoth("stat -c '%a %U %Y' /etc/issue; cat /etc/issue")).toEqual([issue, issue]);
    expect((await world.get("pod", "bare")).status.containerStatuses[0]).toMatchObject({
      ready: true,
      restartCount: 0,
    });
  });

  test("a canary that fails verify stays cordoned and alone, and is not rebooted again", async () => {
    await lab.sh(1, "touch /root/broken");
    const before = await bootIds();
    declare([TOKEN, DROP_IN], { revision: "2", reboot: true }, { allowPodLoss: true });
    const text = await failure(stack.tryUp());
    expect(text).toContain('The step "verify" failed');
    expect(text).toContain("stopped before 1 more");
    const failed = await bootIds();
    expect([failed[0] === before[0], failed[1] === before[1], await runs()]).toEqual([false, true, [3, 2]]);
    expect([await lab.inService(), await lab.list("pods")]).toEqual([["host-2"], []]);

    await lab.sh(1, "rm /root/broken");
    await stack.up();
    const after = await bootIds();
    expect([after[0] === failed[0], after[1] === before[1], await runs()]).toEqual([true, false, [3, 3]]);
    expect([await reported(), await lab.inService()]).toEqual([after, ["host-1", "host-2"]]);
  });

  test("a refresh finds an edited file, which is written again with no drain, script or reboot", async () => {
    const before = await bootIds();
    await lab.sh(2, `chmod 644 '${TOKEN.path}'`);
    const { text } = await stack.up("--refresh");
    expect(text).toContain(`Writes file "${TOKEN.path}" (on ${lab.ip(2)}).`);
    expect([await onBoth(`stat -c %a '${TOKEN.path}'`), await bootIds(), await runs()]).toEqual([
      ["600", "600"],
      before,
      [3, 3],
    ]);
  });

  test("a host that does not come back stops an upgrade with a reboot, which later goes on from there", async () => {
    await lab.sh(1, "systemctl mask --runtime sandbox-reboot.service");
    const [, second] = await bootIds();
    const both = (rebootTimeout: string) =>
      declare(
        [TOKEN, RENAMED],
        { revision: "3", reboot: true },
        { setup: { kubeletArgs: { "max-pods": "64" } }, rollout: { rebootTimeout } },
      );
    const text = await failure(both("20s").tryUp());
    expect(text).toContain("Drains, restarts, configures and reboots hosts");
    expect(text).toContain(`Timed out after 20s waiting for ${lab.ip(1)} to come back from its reboot.`);
    expect(await lab.sh(2, "cat /proc/sys/kernel/random/boot_id")).toBe(second);

    await eventually(() => expect(lab.host(1).exec(["true"])).rejects.toThrow("is off"));
    await lab.host(1).powerOn();
    const [first] = await bootIds();
    await both("5m").up();
    const after = await bootIds();
    expect([after[0] === first, after[1] === second, await runs()]).toEqual([true, false, [4, 4]]);
    expect((await lab.list("nodes")).map(({ status }) => status.capacity.pods)).toEqual(["64", "64"]);
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
    // containerd 1.7 had the first drop-in merged into its main file.
    expect(await lab.sh(1, "containerd config dump | grep -o 'runtimes.[gt]pu]'")).toBe("runtimes.tpu]");
    expect(await stack.tryPreview("--refresh", "--expect-no-changes")).toMatchObject({ code: 0 });
  });

  test("a change that locks the pool out stops at the first host", async () => {
    const locking = { script: "mv /root/.ssh/authorized_keys /root/keys", drain: false };
    const setup = { kubeletArgs: { "max-pods": "64" } };
    expect(await failure(declare([TOKEN, RENAMED], locking, { setup }).tryUp())).toContain("a new login fails");
    expect([await lab.has(2, "/root/keys"), await lab.inService()]).toEqual([false, ["host-2"]]);
    await lab.sh(1, "mv /root/keys /root/.ssh/authorized_keys");
  });

  test("a reset takes the files back, but for one that someone has edited", async () => {
    await lab.sh(2, `echo mine >'${TOKEN.path}'`);
    expect((await stack.destroy()).text).toContain(`${lab.ip(2)} keeps ${TOKEN.path}`);
    expect(await onBoth("ls -A '/etc/fleet test'; ls -A /etc/containerd/conf.d")).toEqual(["", "token"]);
    expect([await lab.leftovers(1), await lab.leftovers(2)]).toEqual(["", ""]);
  });
});
