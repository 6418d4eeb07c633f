import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

describeWithHosts("who a host belongs to", () => {
  const world = useSandbox({ hosts: 1 });
  const lab = new Lab(world);

  test("of two stacks that race for it one wins, and the other's destroy leaves it alone", async () => {
    await lab.sh(1, "sed -i /SystemdCgroup/d /etc/containerd/config.toml; systemctl restart containerd");
    const stacks = ["a", "b"].map((name) => lab.declare(world.stack(), [1], {}, name));

    const results = await Promise.all(stacks.map((stack) => stack.tryUp()));

    expect(results.filter(({ code }) => code === 0)).toHaveLength(1);
    const loser = results.findIndex(({ code }) => code !== 0);
    expect(results[loser].text).toMatch(/claimed by urn:pulumi|a host of the pool/);
    expect(results[1 - loser].text).toContain("so the kubelet uses cgroupfs too");
    await stacks[loser].destroy();
    expect([await lab.inService(), await lab.isJoined(1)]).toEqual([["host-1"], true]);
    expect(await lab.runPod({ name: "stays" })).toBe("hello");
  });

  test("a Node that no pool made is taken only with adopt, and then as it is", async () => {
    await lab.kubectl(["delete", KIND, "--all"]);
    await lab.kubectl(["label", "node", "host-1", "compute-fleet/pool-", "compute-fleet/pool-namespace-"]);
    await lab.kubectl(["annotate", "node", "host-1", "compute-fleet/software-", "compute-fleet/applied-"]);
    await lab.sh(1, "rm -r /var/lib/compute-fleet");
    const stack = world.stack();

    expect(await failure(lab.declare(stack, [1]).tryUp())).toContain("Set adopt to true");
    await lab.declare(stack, [1], { adopt: true }).up();

    expect((await lab.nodes())["host-1"].metadata.labels["compute-fleet/pool"]).toBe("gpu");
    expect((await lab.list("pods")).map(({ status }) => status.phase)).toEqual(["Running"]);
    await lab.declare(stack, [1], { onDelete: "delete" }).up();
    await stack.destroy();
    expect([await lab.nodes(), await lab.isJoined(1)]).toEqual([{}, false]);
  });

  test("the step of a killed deployment is waited for before the host is judged", async () => {
    // It holds the kubelet's port, which the preflight refuses, until some seconds after the next login.
    const logins = await lab.sshd(1);
    const step = "flock /run/compute-fleet.lock busybox nc -ll -p 10250 -e true";
    await lab.sh(1, `systemd-run -q -u leftover ${step}`);
    const running = lab.declare(world.stack(), [1]).tryUp();
    await eventually(async () => expect(await lab.sshd(1)).toBeGreaterThan(logins));
    await lab.sh(1, "sleep 3; systemctl stop leftover");

    expect(await running).toMatchObject({ code: 0 });
    expect(await lab.inService()).toEqual(["host-1"]);
  });
});
