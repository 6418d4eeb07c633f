import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { failure, KIND, Lab } from "./support";

describeWithHosts("a pool of workers", () => {
  const world = useSandbox({ hosts: 3 });
  const lab = new Lab(world);
  const ALL = [1, 2, 3];

  test("the example joins its hosts, runs a pod on them and resets them", async () => {
    const stack = world.example("machine-pool");
    await stack.up();

    const { nodes, nodeSelector, tolerations } = await stack.outputs();
    expect(nodes).toEqual(["host-1", "host-2", "host-3"]);
    expect(await lab.inService()).toEqual(nodes);
    expect((await lab.nodes())["host-1"].status.capacity.pods).toBe("64");
    expect(await lab.has(1, "/var/cache/models")).toBe(true);
    expect(await lab.sh(1, "apt-mark showhold")).toBe("containerd");
    expect(await lab.sh(1, "tr '\\0' ' ' </proc/$(pidof kubelet)/cmdline")).toContain("--hostname-override=host-1 ");
    expect(await lab.tokens()).toEqual([]);
    expect(await lab.runPod({ name: "trainer" }, { nodeSelector, tolerations })).toBe("hello");
    const { status } = await world.get(KIND, "gpu");
    expect(status).toMatchObject({ phase: "Running", machines: nodes });
    expect(status.conditions.filter((condition) => condition.status !== "True")).toEqual([]);

    await lab.kubectl(["delete", "pod", "trainer", "--grace-period=1", "--wait=false"]);
    await stack.destroy();
    expect([await lab.list("nodes"), await lab.list("pods"), await world.list(KIND)]).toEqual([[], [], []]);
    for (const n of ALL)
      expect([await lab.isJoined(n), await lab.has(n, "/var/lib/compute-fleet")]).toEqual([false, false]);
  });

  test("of two pools whose hosts have one hostname, one gets the Node", async () => {
    await lab.sh(2, "hostname host-1");
    const pools = [1, 2].map((n) => `new fleet.MachinePool("p${n}", ${JSON.stringify(lab.args([n]))});`);
    const stack = world.stack(pools.join("\n"));

    expect(await failure(stack.tryUp())).toMatch(/would be the Node "host-1"|"host-1" is the name of the Node/);
    expect([await lab.isJoined(1), await lab.isJoined(2)].sort()).toEqual([false, true]);
    expect(await lab.list("leases", "-n", "kube-system", "-l", "compute-fleet/lease-for")).toEqual([]);
    await stack.destroy();
    await lab.sh(2, "hostname host-2");
  });

  describe("from day to day", () => {
    let stack;
    const taint = (key, value?) => ({ key, value, effect: "NoSchedule" });
    const first = (more?) => lab.entry(1, more ?? { labels: { rack: "b" }, taints: [taint("gpu", "h100")] });

    test("hosts join, and another order is no change", async () => {
      const marks = {
        labels: { rack: "a", old: "x" },
        annotations: { note: "$(id)" },
        taints: [taint("gpu", "a100"), taint("old")],
      };
      stack = lab.declare(world.stack(), [first(marks), 2]);
      expect((await stack.up()).text).toContain("which holds this pool");
      expect((await lab.nodes())["host-1"]).toMatchObject({
        metadata: { labels: marks.labels, annotations: marks.annotations },
      });

      expect(
        await lab.declare(stack, [2, first(marks)], { spec: { version: "v1.34.3", role: "worker" } }).plan(),
      ).toEqual({});
    });

    test("adding one host and relabelling another connects to the new one alone, once", async () => {
      await lab.kubectl(["label", "node", "host-1", "theirs=kept"]);
      await lab.kubectl(["taint", "node", "host-1", "theirs:NoSchedule"]);
      const { text } = await lab.declare(stack, [3, first(), 2]).preview();
      expect(text).toContain(`Joins host "${lab.ip(3)}".`);
      expect(text).toContain(`Updates Node "host-1" (${lab.ip(1)}).`);

      expect(await lab.loginsDuring(ALL, () => stack.up())).toEqual([0, 0, 1]);

      const { metadata, spec } = (await lab.nodes())["host-1"];
      expect([metadata.labels.rack, metadata.labels.theirs, metadata.labels.old, metadata.annotations.note]).toEqual([
        "b",
        "kept",
        undefined,
        undefined,
      ]);
      expect(spec.taints).toEqual([taint("theirs"), taint("gpu", "h100")]);
      expect(await lab.inService()).toEqual(["host-1", "host-2", "host-3"]);
    });

    test("a refresh notices a deleted Node and an edited label, and the next up repairs both", async () => {
      await lab.kubectl(["label", "--overwrite", "node", "host-1", "rack=z"]);
      await lab.kubectl(["delete", "node", "host-2"]);
      await stack.refresh();

      let text;
      expect(await lab.loginsDuring(ALL, async () => ({ text } = await stack.up()))).toEqual([0, 1, 0]);
      expect(text).toContain(`no complete Node for ${lab.ip(2)}`);
      expect(text).toContain(`Resets and joins host "${lab.ip(2)}".`);
      expect((await lab.nodes())["host-1"].metadata.labels.rack).toBe("b");
      expect(await lab.inService()).toEqual(["host-1", "host-2", "host-3"]);
    });

    test("a list that came back empty is refused, and one host is drained and removed", async () => {
      expect(await failure(lab.declare(stack, []).tryPreview())).toContain("drops 3 of its 3 hosts");
      await lab.runPod({ name: "evicted" }, { nodeName: "host-2" });

      const { text } = await lab.declare(stack, [first(), 3], { allowPodLoss: true }).up();
      expect(text).toContain(`Drains and resets host "${lab.ip(2)}" (host-2).`);
      expect(text).toContain('Evicts Pod "default/evicted" (on host-2, no controller).');
      expect([await lab.inService(), await lab.list("pods"), await lab.isJoined(2)]).toEqual([
        ["host-1", "host-3"],
        [],
        false,
      ]);
    });

    test("a dead host stops a rollout until it is skipped, and can be forgotten", async () => {
      await lab.host(3).powerOff();
      // A hostname that has gained a domain does not cost the host its Node.
      await lab.sh(1, "hostname host-1.example.test");
      const more = { setup: { kubeletArgs: { "max-pods": "50" } }, ssh: { connectTimeout: "10s" } };
      expect(await failure(lab.declare(stack, [first(), 3], more).tryUp())).toMatch(
        /10\.77\.0\.13 +reachability .*skipHosts/,
      );
      const maxPods = async () => (await lab.nodes())["host-1"].status.capacity.pods;
      expect(await maxPods()).toBe("110");

      await lab.declare(stack, [first(), 3], { ...more, skipHosts: [lab.ip(3)] }).up();
      await eventually(async () => expect(await maxPods()).toBe("50"));
      expect(await failure(stack.tryDestroy())).toContain(`skipHosts has ${lab.ip(3)}`);

      await lab.declare(stack, [first()], { forgetHosts: [lab.ip(3)] }).up();
      expect(Object.keys(await lab.nodes())).toEqual(["host-1"]);
      await eventually(async () => expect(await maxPods()).toBe("110"));
      await lab.sh(1, "hostname host-1");
    });

    test("a replacement tries the new pool's logins before it resets a host", async () => {
      await lab.kubectl(["create", "namespace", "apps"]);
      const moved = { metadata: { namespace: "apps" }, rollout: { maxRemove: 1 } };
      const { uid } = (await lab.nodes())["host-1"].metadata;
      expect(await failure(lab.declare(stack, [first()], moved).tryUp())).toContain(
        "There is no Secret apps/sandbox-ssh",
      );
      expect([(await lab.nodes())["host-1"].metadata.uid, await lab.inService()]).toEqual([uid, ["host-1"]]);

      await lab
        .declare(stack, [first()], { rollout: { maxRemove: 1 } })
        .up("--replace", (await stack.resources()).gpu.urn);
      expect([(await lab.nodes())["host-1"].metadata.uid === uid, await lab.inService()]).toEqual([false, ["host-1"]]);
    });

    test("a pool whose delete was killed after its last host had left is filled again by the next up", async () => {
      const ledger = JSON.parse((await world.get(KIND, "gpu")).metadata.annotations["compute-fleet/hosts"]);
      await lab.kubectl([
        "annotate",
        "--overwrite",
        KIND,
        "gpu",
        `compute-fleet/hosts=${JSON.stringify({ ...ledger, hosts: {} })}`,
      ]);
      const asProvider = ["--subresource=status", "--field-manager=pulumi-compute-fleet", "--type=merge"];
      await lab.kubectl(["patch", KIND, "gpu", ...asProvider, "-p", '{"status":{"phase":"Terminating"}}']);

      await stack.up("--refresh");

      expect((await world.get(KIND, "gpu")).status).toMatchObject({ phase: "Running", machines: ["host-1"] });
    });
  });
});
