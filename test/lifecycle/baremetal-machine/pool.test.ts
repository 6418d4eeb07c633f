import { FaultyProxy } from "../../support/proxy";
import { eventually, useSandbox } from "../../support/world";
import { conditionsOf, decoded, IMAGE, mostDownAtOnce, NEXT_IMAGE, Rack, runPod } from "./rack";

const world = useSandbox({ inventories: 0 });
const upgrade = { version: "v1.34.4", allowWipe: true };
const rollout = async (rack: Rack) => (await world.get("mip", rack.name)).metadata.annotations["compute-fleet/rollout"];

describe("a pool", () => {
  test("counts its members, and a refresh picks up a host that registers later", async () => {
    const rack = await Rack.of(world, 1);
    const late = `${rack.name}-late`;
    const program = [rack.pool({ members: [...rack.hosts, late] })];
    await rack.poolStack.up(program);
    expect(await rack.counts()).toEqual({ total: 2, available: 1, unavailable: 1 });
    expect(conditionsOf(await world.get("mip", rack.name))).toEqual({
      Ready: "False MembersInvalid",
      MembersValid: "False MembersInvalid",
    });
    expect((await rack.poolStack.refresh()).steps[rack.name]).toBe("same");

    await world.sandbox.elemental.addInventory(late);
    rack.hosts.push(late);
    await rack.poolStack.refresh();
    await rack.poolStack.up(program);
    expect(await rack.counts()).toEqual({ total: 2, available: 2 });
    expect(conditionsOf(await world.get("mip", rack.name)).Ready).toBe("True MembersValid");
    expect(await rack.annotations(1)).toEqual({ pool: rack.name });

    await rack.poolStack.up([rack.pool({ members: [] })]);
    expect([await rack.annotations(0), await rack.annotations(1)]).toEqual([{}, {}]);
    expect((await world.get("mip", rack.name)).spec.machineInventories).toEqual([]);
  });

  test("refuses a member of another pool, but lets one move within a program", async () => {
    const [a, b] = [await Rack.pooled(world, 1), await Rack.of(world, 0)];
    const rival = b.pool({ members: a.hosts });
    expect((await b.poolStack.preview([rival])).errors.join()).toContain(`which is a member of the pool "${a.name}"`);
    expect((await a.poolStack.preview([a.pool(), rival])).errors).toHaveLength(1);

    const moved = [a.pool({ members: [] }), rival];
    expect((await a.poolStack.preview(moved)).errors).toEqual([]);
    await a.poolStack.up(moved);
    expect(await a.annotations(0)).toEqual({ pool: b.name });
  });

  test("that races another for a host gets it alone, or fails", async () => {
    const [a, b] = [await Rack.of(world, 1), await Rack.of(world, 0)];
    const outcomes = await Promise.all([a, b].map((rack) => rack.poolStack.up([rack.pool({ members: a.hosts })])));
    const winners = [a, b].filter((_, index) => outcomes[index]!.errors.length === 0);
    expect(winners.map(({ name }) => name)).toEqual([(await a.annotations(0)).pool]);
  });

  test("reports the host that it could not annotate, and only warns that it could not count them either", async () => {
    const rack = await Rack.of(world, 1);
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    proxy.fault = ({ isWrite, url }) => {
      if (isWrite && url.includes("/machineinventories/")) return 418;
      return isWrite && url.includes("/status") ? 422 : undefined;
    };
    const outcome = await rack.poolStack.up([
      rack.pool({ cluster: { kubeconfig: proxy.kubeconfig, installCrds: true } }),
    ]);
    await proxy.stop();
    expect(outcome.errors.join()).toContain("injected 418");
    expect(outcome.warnings.join()).toMatch(/Cleaning up failed too.*injected 422/);
  });

  test("warns of a host that a stranger uses, and lets go of it when it leaves the list or the pool ends", async () => {
    const rack = await Rack.of(world, 2);
    const owner = { apiVersion: "example.test/v1", kind: "MachineInventorySelector", name: "theirs", uid: "1" };
    for (const host of rack.hosts)
      await world.patch("machineinventory", host, { metadata: { ownerReferences: [owner] } });
    expect((await rack.poolStack.up([rack.pool()])).warnings.join()).toContain('MachineInventorySelector "theirs"');
    expect((await rack.poolStack.up([rack.pool({ members: [rack.hosts[1]] })])).errors).toEqual([]);
    expect([await rack.annotations(0), await rack.annotations(1)]).toEqual([{}, { pool: rack.name }]);
    expect((await rack.poolStack.destroy()).errors).toEqual([]);
    expect(await rack.annotations(1)).toEqual({});
    for (const index of [0, 1]) expect(decoded((await rack.planSecret(index)).data.plan)).toBe("{}");
  });

  test("keeps a host that is in use: it is not removed, and the pool is neither renamed nor deleted", async () => {
    const rack = await Rack.pooled(world, 2);
    const machine = rack.stack();
    await machine.up(rack.args());
    const use = `${rack.hosts[0]} is held by BaremetalMachine "${machine.name}"`;

    expect((await rack.poolStack.preview([rack.pool({ members: [rack.hosts[1]] })])).errors.join()).toContain(use);
    const inUse = `in use by BaremetalMachine "${machine.name}" (on ${rack.hosts[0]})`;
    expect((await rack.poolStack.preview([rack.pool({ metadata: { name: "renamed" } })])).errors.join()).toContain(
      inUse,
    );
    const beside = rack.pool({ metadata: { name: "renamed" }, onDelete: "release" });
    expect((await rack.poolStack.preview([beside])).errors.join()).toContain("which is a member of the pool");
    expect((await rack.poolStack.preview([{ ...rack.pool(), name: "renamed" }])).errors.join()).toContain(
      `add the option aliases: [{ name: "${rack.name}" }]`,
    );
    await rack.poolStack.up([rack.pool({ customTimeouts: { delete: "1s" } })]);
    expect((await rack.poolStack.destroy()).errors.join()).toContain(inUse);
    expect(await rack.counts()).toEqual({ total: 2, available: 1, allocated: 1 });

    await machine.destroy();
    expect((await rack.poolStack.destroy()).errors).toEqual([]);
    expect(await rack.annotations(0)).toEqual({ "allocation-state": "Available" });
  });
});

describe("two pools whose hosts have one hostname", () => {
  const sharing = (rack: Rack, hostname: string) => rack.pool({ members: [{ name: rack.hosts[0], hostname }] });

  test("are refused, in one program and across stacks", async () => {
    const [a, b] = [await Rack.of(world, 1), await Rack.of(world, 1)];
    const refusal = `has the hostname "${a.name}", as a host of the pool default/${a.name} has`;
    expect((await a.poolStack.preview([sharing(a, a.name), sharing(b, a.name)])).errors.join()).toContain(refusal);
    await a.poolStack.up([sharing(a, a.name)]);
    expect((await b.poolStack.up([sharing(b, a.name)])).errors.join()).toContain(refusal);
    expect(await world.get("mip", b.name)).toBeUndefined();
  });

  test("share the Leases of a MachinePool's joins, and hold one only while a host has no Node", async () => {
    const rack = await Rack.pooled(world, 1);
    const [machine, name] = [rack.stack(), `compute-fleet.node.${rack.hosts[0]}`];
    const lease = () => world.kubectl(["get", "lease", name, "-n", "kube-system", "--ignore-not-found", "-o", "name"]);
    await world.apply({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name, namespace: "kube-system" },
      spec: { holderIdentity: "the pool default/workers" },
    });
    expect((await machine.tryUp(rack.args())).errors.join()).toContain("claimed by the pool default/workers");
    expect([await rack.installs(0), await rack.counts()]).toEqual([[], { total: 1, available: 1 }]);

    await world.kubectl(["delete", "lease", name, "-n", "kube-system"]);
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    await machine.up(rack.args({ wait: false }));
    expect(await lease()).toContain(name);
    await world.sandbox.elemental.recover(rack.hosts[0]!);
    await machine.refresh();
    await machine.up(rack.args());
    expect(await lease()).toBe("");
  });

  test("install only one of them if they exist already, also before its Node has registered", async () => {
    const [a, b] = [await Rack.pooled(world, 1), await Rack.pooled(world, 1)];
    await world.patch("mip", b.name, { spec: { machineInventories: [{ name: b.hosts[0], hostname: a.hosts[0] }] } });
    await world.sandbox.elemental.silence(a.hosts[0]!);
    await a.stack().up(a.args({ wait: false }));
    expect((await b.stack().tryUp(b.args())).errors.join()).toContain("so both would be one Node");
    expect([await b.installs(0), await b.counts()]).toEqual([[], { total: 1, available: 1 }]);
  });
});

describe("a rollout", () => {
  test.each([undefined, "another-stack"])("leaves alone the turn of a twin whose stack id is %s", async (stackId) => {
    const rack = await Rack.pooled(world, 2);
    const [first, twin] = [rack.stack("first"), rack.stack("twin")];
    await first.up(rack.args());
    const slots = JSON.stringify([{ machine: first.name, owner: twin.urn(), stackId, state: "failed" }]);
    await world.kubectl(["annotate", "mip", rack.name, `compute-fleet/rollout=${slots}`]);
    await twin.up(rack.args());
    await twin.destroy();
    expect(await rollout(rack)).toBe(slots);
  });

  test("does not evict a bare pod that arrived while the machine waited for its turn, and gives the turn back", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    const slots = JSON.stringify([{ machine: "elsewhere", owner: "urn:pulumi:other", state: "working" }]);
    await world.kubectl(["annotate", "mip", rack.name, `compute-fleet/rollout=${slots}`]);
    const waiting = machine.tryUp(rack.args({ ...upgrade, metadata: { labels: { step: "applied" } } }));
    await eventually(async () => expect((await machine.object()).metadata.labels).toEqual({ step: "applied" }));
    await runPod(world, rack.hosts[0]!, { bare: true });
    await world.kubectl(["annotate", "mip", rack.name, "compute-fleet/rollout-"]);

    expect((await waiting).errors.join()).toContain("would evict pods that nothing makes again");
    expect([await rack.installs(0), await rollout(rack)]).toEqual([[IMAGE], undefined]);
  });

  test.each([1, 2])(
    "takes down at most maxUnavailable: %i hosts at once, across stacks and whatever wait says",
    async (maxUnavailable) => {
      const rack = await Rack.pooled(world, 4, { installMs: 300, pool: { maxUnavailable } });
      const stacks = [world.driver(), world.driver()];
      const upAll = (more = {}) =>
        Promise.all(
          stacks.map((stack, s) =>
            stack.up(
              [0, 1].map((m) => rack.machine(`${s}${m}`, more)),
              { parallel: true },
            ),
          ),
        );
      await upAll();
      expect((await upAll({ ...upgrade, wait: false })).flatMap(({ errors }) => errors)).toEqual([]);

      for (const index of rack.hosts.keys()) expect(await rack.installs(index)).toEqual([IMAGE, NEXT_IMAGE]);
      expect(await mostDownAtOnce(rack)).toBeLessThanOrEqual(maxUnavailable);
      expect(await rollout(rack)).toBeUndefined();
    },
  );

  test("lets a second host go down when maxUnavailable is 2", async () => {
    const rack = await Rack.pooled(world, 2, { pool: { maxUnavailable: 2 } });
    const [a, b] = [rack.stack("a"), rack.stack("b")];
    await a.up(rack.args());
    await b.up(rack.args());
    const slots = JSON.stringify([{ machine: "elsewhere", owner: "urn:pulumi:other", state: "working" }]);
    await world.kubectl(["annotate", "mip", rack.name, `compute-fleet/rollout=${slots}`]);
    await a.up(rack.args(upgrade));

    await rack.poolStack.up([rack.pool()]);
    const [error] = (await b.tryUp(rack.args({ ...upgrade, customTimeouts: { update: "1s" } }))).errors;
    expect(error).toContain('maxUnavailable is 1, and "elsewhere" must be Ready first');
    await rack.follow(error!);
    await b.up(rack.args(upgrade));
  });

  test.each(['[{"machine":"a","own', "{}", '[{"machine":"a"}]'])(
    "takes no host down while its annotation is %s, which holds up no create or delete",
    async (damaged) => {
      const rack = await Rack.pooled(world, 2);
      const [a, b] = [rack.stack("a"), rack.stack("b")];
      await world.kubectl(["annotate", "mip", rack.name, `compute-fleet/rollout=${damaged}`]);
      await a.up(rack.args());
      await b.up(rack.args());
      await b.destroy();

      const [error] = (await a.tryUp(rack.args(upgrade))).errors;
      expect(error).toContain("cannot be read. Another machine may be down");
      expect([await rack.installs(0), await rollout(rack)]).toEqual([[IMAGE], damaged]);
      await rack.follow(error!);
      await a.up(rack.args(upgrade));
    },
  );

  test("stops after a failure, in other stacks too, and goes on once the image is corrected", async () => {
    const rack = await Rack.pooled(world, 5);
    const [stack, other] = [world.driver(), rack.stack("other")];
    const program = (more = {}) => ["a", "b", "c"].map((name) => rack.machine(name, more));
    await stack.up(program(), { parallel: true });
    await other.up(rack.args());
    await world.sandbox.elemental.breakImage("typo");
    const broken = { version: undefined, image: "typo", allowWipe: true };

    const { errors } = await stack.up(program(broken), { parallel: true });
    expect(errors.filter((error) => error.includes("cannot pull typo"))).toHaveLength(1);
    expect(errors.filter((error) => error.includes("Not started, because"))).toHaveLength(2);
    const later = await other.tryUp(rack.args({ ...upgrade, customTimeouts: { update: "2s" } }));
    expect(later.errors.join()).toContain("failed to come back");
    expect(await rack.counts()).toEqual({ total: 5, available: 1, allocated: 3, unavailable: 1 });

    const failed = JSON.parse(await rollout(rack))[0].machine;
    const failedFirst = program(upgrade).sort((x, y) => Number(y.name === failed) - Number(x.name === failed));
    expect((await stack.up(failedFirst)).errors).toEqual([]);
    expect(await rack.counts()).toEqual({ total: 5, allocated: 4, unavailable: 1 });
    expect(await rollout(rack)).toBeUndefined();
  });

  test("covers a change of pool: it needs allowWipe, and one machine moves after the other", async () => {
    const [from, to] = [await Rack.pooled(world, 3), await Rack.pooled(world, 3, { installMs: 200 })];
    const stack = world.driver();
    const program = (more = {}) => ["a", "b", "c"].map((name) => from.machine(name, more));
    await stack.up(program(), { parallel: true });
    const { spec } = to.args();

    expect((await stack.preview(program({ spec }))).errors.join()).toMatch(
      /machineInventoryPoolRef.name changes .* wipes host/,
    );
    const outcome = await stack.up(program({ spec, allowWipe: true }), { parallel: true });
    expect([outcome.errors, Object.values(outcome.steps)]).toEqual([[], ["replace", "replace", "replace"]]);

    const events = [];
    for (const index of from.hosts.keys()) {
      events.push({ what: "left", at: (await from.report(index)).runs.at(-1)!.startedAt });
      events.push({ what: "joined", at: (await to.report(index)).joins[0]!.at });
    }
    expect(events.sort((x, y) => x.at - y.at).map(({ what }) => what)).toEqual(
      Array(3).fill(["left", "joined"]).flat(),
    );
    expect([await from.counts(), await rollout(from)]).toEqual([{ total: 3, available: 3 }, undefined]);
  });

  test("replaces a machine in a full pool, on the host that it has just given back", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    const { step, warnings, messages } = await machine.up(
      rack.args({ metadata: { name: `${rack.name}-renamed` }, allowWipe: true }),
    );
    expect([step, warnings]).toEqual(["replace", []]);
    expect(messages.join()).toMatch(/Drains host .*Wipes host "[\w-]+" \(given up/);
    expect(await rack.installs(0)).toEqual([IMAGE, IMAGE]);
    expect(await rollout(rack)).toBeUndefined();
  });
});

test("two stacks race 10 machines each for 16 hosts: 16 distinct hosts, and 4 clear refusals", async () => {
  const rack = await Rack.pooled(world, 16);
  const stacks = ["a", "b"].map((prefix) =>
    world.stack(`
      for (let index = 0; index < 10; index++) {
        new fleet.BaremetalMachine("${rack.name}-${prefix}" + index, ${JSON.stringify(rack.args())});
      }`),
  );
  const results = await Promise.all(stacks.map((stack) => stack.tryUp("--continue-on-error", "--parallel", "16")));

  const machines = (await world.list("bmm")).filter(({ metadata }) => metadata.name.startsWith(`${rack.name}-`));
  const running = machines.filter(({ status }) => status.ready);
  const holders = Object.fromEntries(
    (await world.list("machineinventories"))
      .filter(({ metadata }) => rack.hosts.includes(metadata.name))
      .map(({ metadata }) => [metadata.name, metadata.annotations["baremetal.alauda.io/owner-baremetalmachine"]]),
  );
  expect(running).toHaveLength(16);
  expect(
    Object.fromEntries(running.map(({ metadata, status }) => [status.machineInventoryRef.name, metadata.name])),
  ).toEqual(holders);
  for (const index of rack.hosts.keys()) expect(await rack.installs(index)).toEqual([IMAGE]);
  expect(await rack.counts()).toEqual({ total: 16, allocated: 16 });

  const refused = machines.filter((machine) => !running.includes(machine));
  expect(refused).toHaveLength(4);
  for (const { metadata } of refused) {
    expect(results.map(({ text }) => text).join()).toContain(
      `BaremetalMachine "${metadata.name}": spec.machineInventoryPoolRef.name is "${rack.name}", which has no free host. Of its 16 hosts,`,
    );
  }
});
