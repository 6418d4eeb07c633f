// What the daily job finds on real hosts: `status`, and a refreshed preview that expects no change.
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { failure, Lab } from "../../lifecycle/machine-pool/support";

const FLAGS = "/var/lib/kubelet/kubeadm-flags.env";

describeWithHosts("a pool that goes bad between deployments", () => {
  const world = useSandbox({ hosts: 2 });
  const lab = new Lab(world);
  const setup = { kubeletArgs: { "max-pods": "64" } };
  let stack;
  const checkDrift = () => stack.tryPreview("--refresh", "--expect-no-changes");

  test("an edited kubelet flag is drift, which a refreshed deployment undoes on that host alone", async () => {
    stack = lab.declare(world.stack(), [1, 2], { setup });
    await stack.up();
    expect(await checkDrift()).toMatchObject({ code: 0, text: expect.not.stringContaining("warning") });

    await lab.sh(1, `sed -i s/max-pods=64/max-pods=10/ ${FLAGS}; systemctl restart kubelet`);
    const text = await failure(checkDrift());
    expect(text).toContain(`kubelet flags on ${lab.ip(1)}.`);
    expect(text).not.toContain(lab.ip(2));

    await stack.up("--refresh");
    expect(await lab.sh(1, `cat ${FLAGS}`)).toContain("--max-pods=64");
    expect([await stack.plan(), (await world.cli(["status"])).code]).toEqual([{}, 0]);
  });

  test("an added flag is drift too, and is left for a person to remove", async () => {
    await lab.sh(2, `sed -i 's/"$/ --v=4"/' ${FLAGS}`);
    expect(await failure(checkDrift())).toContain(`The kubelet has --v on ${lab.ip(2)}`);
  });

  test("a forgotten host that is powered on again is reported by status and by a refresh", async () => {
    await lab.host(2).powerOff();
    await lab.declare(stack, [1], { setup, forgetHosts: [lab.ip(2)] }).up();
    await lab.host(2).powerOn();
    await eventually(async () => expect(await lab.nodes()).toHaveProperty("host-2"));

    expect(await world.cli(["status"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Node +host-2 +Stray/),
    });
    expect(await failure(checkDrift())).toContain("kubectl delete node host-2");
  });
});
