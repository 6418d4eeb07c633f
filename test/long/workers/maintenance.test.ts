// A worker's repair, its new address, and what others have put on its Node when it joins again.
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { recover, runKilled, upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

const FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const NEW_ADDRESS = "10.77.0.112";

describeWithHosts("workers", () => {
  const world = useSandbox({ hosts: 3 });
  const lab = new Lab(world);
  let stack, address: string;
  let settings: any = { ssh: { connectTimeout: "5s" } };

  const declare = (more = {}) => lab.declare(stack, [1, lab.entry(2, { ip: address })], { ...settings, ...more });
  const repair = (reason = "RMA 4411") => declare({ maintenance: { [address]: reason } });
  const node = async () => (await lab.nodes())["host-2"];
  const pods = (app) => lab.list("pods", "-l", `app=${app}`);
  const expectNoDrift = async () =>
    expect((await stack.preview("--refresh", "--expect-no-changes")).text).not.toContain("warning");
  const taints = async () =>
    ((await node()).spec.taints ?? []).map(({ key }) => key).filter((key) => !/^node\./.test(key));

  /** Its pod starts on host-2, and may go anywhere. */
  async function deploy(app: string) {
    await lab.kubectl(["cordon", "host-1"]);
    const template = { metadata: { labels: { app } }, spec: lab.podSpec() };
    const spec = { selector: { matchLabels: { app } }, template };
    await lab.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: app }, spec });
    await lab.kubectl(["rollout", "status", `deployment/${app}`, "--timeout=3m"]);
    await lab.kubectl(["uncordon", "host-1"]);
  }

  test("join", async () => {
    address = lab.ip(2);
    stack = world.stack();
    await declare().up();
  });

  test("a review takes the GPUs of a listed host out of the capacity", async () => {
    const status = { capacity: { "nvidia.com/gpu": "8" }, allocatable: { "nvidia.com/gpu": "8" } };
    await lab.kubectl(["patch", "node", "host-2", "--subresource=status", "-p", JSON.stringify({ status })]);
    const { stdout: input } = await repair().preview("--json", "--show-sames");
    const { capacity } = JSON.parse((await world.cli(["review", "--json"], { input })).stdout);
    expect(capacity).toContainEqual(expect.objectContaining({ of: "gpus", before: 8, after: 0 }));
  });

  test("maintenance drains a host without a login, and status gives the reason", async () => {
    await deploy("web");
    expect((await repair().preview()).text).toMatch(
      /Cordons and drains host "10.77.0.12"[^]*Evicts Pod "default\/web-/,
    );

    expect(await lab.loginsDuring([2], () => repair().up())).toEqual([0]);

    expect(await lab.inService()).toEqual(["host-1"]);
    await eventually(async () => expect(await pods("web")).toMatchObject([{ spec: { nodeName: "host-1" } }]));
    expect(await world.cli(["status"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/host-2 .*Maintenance .*RMA 4411/),
    });
    await lab.kubectl(["delete", "deployment", "web"]);
  });

  test("an uncordon by hand is drift, and a cordon by hand outlasts the maintenance", async () => {
    await lab.kubectl(["uncordon", "host-2"]);
    await repair().up("--refresh");
    expect(await lab.inService()).toEqual(["host-1"]);
    await declare().up();
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);

    await lab.kubectl(["cordon", "host-2"]);
    await repair().up();
    expect((await declare().up()).text).toContain("since someone else has cordoned it");
    expect(await lab.inService()).toEqual(["host-1"]);
    await lab.kubectl(["uncordon", "host-2"]);
  });

  test("a dead host is listed although a budget holds its pod, misses a rollout, and catches up", async () => {
    await deploy("held");
    await lab.kubectl(["create", "pdb", "held", "--selector=app=held", "--min-available=1"]);
    await lab.host(2).powerOff();
    expect((await repair("dead").up()).text).toContain('held by the PodDisruptionBudget "held"');
    await lab.kubectl(["delete", "pdb/held", "deployment/held", "--wait=false"]);

    settings = { ...settings, setup: { kubeletArgs: { "max-pods": "64" } } };
    await repair("dead").up();
    expect(await lab.sh(1, `cat ${FLAGS}`)).toContain("--max-pods=64");
    await expectNoDrift();
    expect((await world.cli(["status"])).code).toBe(0);
    expect(await failure(stack.tryDestroy())).toContain(
      `maintenance has ${address}, which a delete would have to reset`,
    );
    expect(await failure(declare().tryUp())).toContain("reachability");
    expect((await node()).spec.unschedulable).toBe(true);

    await lab.host(2).powerOn();
    await declare().up();
    expect(await lab.sh(2, `cat ${FLAGS}`)).toContain("--max-pods=64");
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
  });

  test("a copy of a host does not take its Node", async () => {
    const copy = async (path: string) =>
      lab.sh(3, `mkdir -p $(dirname ${path}); cat >${path}`, `${await lab.sh(2, `cat ${path}`)}\n`);
    const swap = () => failure(lab.declare(stack, [1, 3], settings).tryUp());
    await copy("/etc/machine-id");
    await copy("/var/lib/compute-fleet/claim");
    expect(await swap()).toContain(`It has the machine id of ${address}, but its host key is`);

    await copy("/etc/ssh/ssh_host_ed25519_key");
    await lab.sh(3, "rm /etc/ssh/ssh_host_ed25519_key.pub; systemctl restart ssh");
    expect(await swap()).toContain(`${address} and ${lab.ip(3)} answer with one machine id`);
    expect(await lab.inService()).toEqual(["host-1", "host-2"]);
    await lab.host(3).powerOff();
  });

  test("a host at a new address keeps its Node and a pod that nothing would make again, through kills", async () => {
    await lab.runPod({ name: "train", labels: { app: "train" } }, { nodeName: "host-2" });
    const { uid } = (await node()).metadata;
    const gateway = world.sandbox.lab!.address;
    await lab.sh(
      2,
      `ip address del ${address}/24 dev eth0; ip address add ${NEW_ADDRESS}/24 dev eth0; ip route add default via ${gateway}`,
    );
    address = NEW_ADDRESS;

    expect((await declare().preview()).text).toContain("Only the deployment can tell");
    let kills = 0;
    while (kills < 20 && (await runKilled(world, stack, "up", kills + 1))) {
      kills++;
      await stack.pulumi("cancel", "--yes");
      await stack.refresh("--clear-pending-creates");
    }
    expect([kills > 1, kills < 20]).toEqual([true, true]);

    expect(await node()).toMatchObject({
      metadata: { uid },
      status: { addresses: expect.arrayContaining([{ type: "InternalIP", address }]) },
    });
    expect((await lab.kubectl(["exec", "train", "--", "echo", "hello"])).trim()).toBe("hello");
    expect(await pods("train")).toMatchObject([{ status: { containerStatuses: [{ restartCount: 0 }] } }]);
    await expectNoDrift();
    await lab.kubectl(["delete", "pod", "train"]);
  });

  test("a cordon and a taint outlast a replacement whose state is lost halfway, and no pod slips in", async () => {
    await lab.kubectl(["cordon", "host-2"]);
    await lab.kubectl(["taint", "node", "host-2", "bad-gpu=3:NoExecute"]);
    // It would run on a Node that is not Ready yet, too.
    const tolerations = [{ key: "node.kubernetes.io/not-ready", operator: "Exists" }];
    const spec = lab.podSpec({ nodeSelector: { "kubernetes.io/hostname": "host-2" }, tolerations });
    await lab.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "eager", labels: { app: "eager" } }, spec });

    const { urn } = (await stack.resources()).gpu;
    const failing = declare({ rollout: { maxRemove: 2 }, setup: { ...settings.setup, preJoin: "exit 1" } });
    expect(await failure(failing.tryUp("--replace", urn))).toContain("Could not join 2 of 2");
    expect(await lab.nodes()).toEqual({});
    await stack.pulumi("state", "delete", "--yes", urn);
    expect((await declare().up()).text).toContain('host-2 keeps the cordon and the taint "bad-gpu=3:NoExecute"');

    expect([await lab.inService(), await taints()]).toEqual([["host-1"], ["bad-gpu"]]);
    expect((await pods("eager"))[0].spec.nodeName).toBeUndefined();
    expect(await lab.list("leases", "-n", "kube-system", "-l", "compute-fleet/kept-taints")).toEqual([]);
  });

  test("they outlast a Node that is deleted by hand and a killed join, but for one that was lifted", async () => {
    await lab.kubectl(["uncordon", "host-2"]);
    await stack.refresh();
    await lab.kubectl(["delete", "node", "host-2"]);
    await stack.refresh();
    const hasBegunToJoin = () => lab.sh(2, "until [ -e /run/compute-fleet.yaml ]; do sleep 0.05; done");
    await upKilledAt(world, stack, hasBegunToJoin);
    await eventually(async () => expect(await lab.inService()).toContain("host-2"));
    expect(await taints()).toEqual(["compute-fleet/joining"]);

    await recover(stack);

    expect([await lab.inService(), await taints()]).toEqual([["host-1", "host-2"], ["bad-gpu"]]);
    expect((await pods("eager"))[0].spec.nodeName).toBeUndefined();
    await lab.kubectl(["taint", "node", "host-2", "bad-gpu-"]);
    await eventually(async () => expect((await pods("eager"))[0].spec.nodeName).toBe("host-2"));
    await lab.kubectl(["delete", "pod", "eager"]);
  });

  test("a host that comes back from its repair as another machine is named, and joins anew with its taint", async () => {
    await repair().up();
    await lab.kubectl(["taint", "node", "host-2", "burn-in:NoSchedule"]);
    await lab.sh(2, `kubeadm reset --force; rm -r /var/lib/compute-fleet; echo ${"7".repeat(32)} >/etc/machine-id`);
    await lab.kubectl(["wait", "--for=condition=Ready=Unknown", "--timeout=3m", "node/host-2"]);
    expect(await failure(declare().tryUp())).toContain("delete the Node host-2 and refresh");

    await lab.kubectl(["delete", "node", "host-2"]);
    await declare().up("--refresh");

    expect([await lab.inService(), await taints()]).toEqual([["host-1", "host-2"], ["burn-in"]]);
    await expectNoDrift();
  });
});
