// Each host runs a pod with no controller, so a drain would be refused, and would show.
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { recover, runKilled } from "../../support/kills/trial";
import type { Stack } from "../../support/stack";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

type Layout = Record<string, number[]>;

describeWithHosts("hosts that change pools", () => {
  const world = useSandbox({ hosts: 2 });
  const lab = new Lab(world);
  let stack: Stack;
  let privateKey: string;
  let identities: unknown;

  /** The pool `a` logs in by the sandbox's Secret, and every other with a key of its own. */
  function programOf(layout: Layout, { args = {}, options = {}, address = (ip) => JSON.stringify(ip) }: any = {}) {
    const declare = ([name, hosts]: [string, number[]]) => {
      const marks = { labels: { [name]: "yes" }, taints: [{ key: name, effect: "NoSchedule" }] };
      const own = name !== "a" && { credentialRef: { name: "own" } };
      const entries = hosts.map((n) => lab.entry(n, { ...marks, ...own }));
      const more = { ...(own && { credentials: { own: { privateKey } } }), ...args[name] };
      const text = JSON.stringify(lab.args(entries, more)).replace(/"(10\.[\d.]+)"/g, (_, ip) => address(ip, name));
      return `const ${name} = new fleet.MachinePool("${name}", ${text}, ${options[name] ?? "{}"}); exports.${name} = ${name}.nodes;`;
    };
    return Object.entries(layout).map(declare).join("\n");
  }
  const declare = (layout: Layout, more?: object) => stack.write(programOf(layout, more));
  const target = (name: string) => ["--target", `**MachinePool::${name}`];

  async function review() {
    const { stdout } = await stack.preview("--json", "--show-sames");
    const result = await world.cli(["review", "--json"], { input: stdout });
    return JSON.parse(result.stdout);
  }

  const readIdentities = async () => [
    (await lab.list("nodes")).map(({ metadata }) => metadata.uid),
    (await lab.list("pods")).map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].state]),
  ];
  const poolOfHost = async (n: number) => (await lab.nodes())[`host-${n}`].metadata.labels["compute-fleet/pool"];

  async function expectLayout(layout: Layout) {
    const nodes = await lab.nodes();
    const ofPools = (keys: string[]) => keys.filter((key) => key.length === 1);
    for (const [name, hosts] of Object.entries(layout)) {
      for (const n of hosts) {
        const { metadata, spec } = nodes[`host-${n}`];
        expect({
          pool: metadata.labels["compute-fleet/pool"],
          labels: ofPools(Object.keys(metadata.labels)),
          taints: ofPools(spec.taints.map(({ key }) => key)),
          claim: await lab.sh(n, "cat /var/lib/compute-fleet/claim"),
        }).toEqual({ pool: name, labels: [name], taints: [name], claim: expect.stringContaining(`::${name} (stack`) });
      }
    }
    expect(nodes["host-2"].spec).toMatchObject({
      unschedulable: true,
      taints: expect.arrayContaining([{ key: "bad-gpu", effect: "NoSchedule" }]),
    });
    expect(await readIdentities()).toEqual(identities);
  }

  async function expectSettled(layout: Layout) {
    await expectLayout(layout);
    const machines = (await world.list(KIND)).map(({ metadata, status }) => [metadata.name, status.machines]);
    const wanted = Object.entries(layout).map(([name, hosts]) => [name, hosts.map((n) => `host-${n}`)]);
    expect(Object.fromEntries(machines)).toEqual(Object.fromEntries(wanted));
  }

  beforeAll(async () => {
    privateKey = `${await lab.sh(1, "ssh-keygen -q -t ed25519 -N '' -f /root/own; cat /root/own")}\n`;
    const publicKey = await lab.sh(1, "cat /root/own.pub");
    for (const n of [1, 2]) await lab.sh(n, "cat >>/root/.ssh/authorized_keys", `\n${publicKey}\n`);
    stack = world.stack();
    await declare({ a: [1, 2] }).up();
    await Promise.all([1, 2].map((n) => lab.runPod({ name: `train-${n}` }, { nodeName: `host-${n}` })));
    await lab.kubectl(["cordon", "host-2"]);
    await lab.kubectl(["taint", "node", "host-2", "bad-gpu:NoSchedule"]);
    identities = await readIdentities();
  }, 15 * 60_000);

  test("a pool is split, once the new one's login works", async () => {
    const wrong = { args: { b: { credentials: { own: { password: "wrong" } } } } };
    expect(await failure(declare({ a: [1], b: [2] }, wrong).tryUp())).toContain("so no host was changed");
    await expectLayout({ a: [1, 2] });

    await declare({ a: [1], b: [2] }).up();
    await expectSettled({ a: [1], b: [2] });
    expect(await stack.outputs()).toEqual({ a: ["host-1"], b: ["host-2"] });
    await stack.preview("--refresh", "--expect-no-changes");
  });

  test("two pools swap their hosts and swap them back, whichever waits for the other", async () => {
    const address = (ip: string) => `pulumi.output(new Promise((resolve) => setTimeout(resolve, 300, "${ip}")))`;
    const { text } = await declare({ a: [2], b: [1] }, { address, options: { b: "{ dependsOn: [a] }" } }).preview();
    const [first, second] = [1, 2].map((n) => `"${lab.ip(n)}"`);
    expect(text).toContain(`Moves hosts ${first} (to the pool "b") and ${second} (from the pool "b").`);
    expect(text).toContain(`Moves hosts ${second} (to the pool "a") and ${first} (from the pool "a").`);
    expect(text).not.toMatch(/drain|reset|join/i);
    await stack.up();
    await expectSettled({ a: [2], b: [1] });

    await declare({ b: [2], a: [1] }, { options: { a: "{ dependsOn: [b] }" } }).up();
    await expectSettled({ a: [1], b: [2] });
    // CLI 3.125 fails a `--target` of a resource on which one that is left out depends in the state.
    await declare({ a: [1], b: [2] }).up();
  });

  test("what cannot move in place is refused before anything happens", async () => {
    const older = { args: { c: { spec: { version: "1.33.4" } } } };
    expect(await failure(declare({ a: [1], b: [], c: [2] }, older).tryPreview())).toContain("cannot go down a minor");
    const master = { args: { c: { spec: { role: "master" } } } };
    expect(await failure(declare({ a: [1], b: [], c: [2] }, master).tryUp())).toContain("since its role changes");
    const second = world.stack(programOf({ c: [2] }));
    expect(await failure(second.tryUp())).toContain("is a host of the pool default/b, which belongs to the stack");
    await expectSettled({ a: [1], b: [2] });
  });

  test("with --target, a host stays in its pool until the other is deployed", async () => {
    await declare({ a: [1, 2], b: [] }).up(...target("b"));
    await expectLayout({ a: [1], b: [2] });
    await stack.up(...target("a"));
    await expectSettled({ a: [1, 2], b: [] });
  });

  test("a host that is skipped moves with no login, and gets its claim when it catches up", async () => {
    const skipped = { args: { b: { skipHosts: [lab.ip(2)] } } };
    expect(await lab.loginsDuring([2], () => declare({ a: [1], b: [2] }, skipped).up())).toEqual([0]);
    expect(await poolOfHost(2)).toBe("b");
    await declare({ a: [1], b: [2] }).up();
    await expectSettled({ a: [1], b: [2] });
    await declare({ a: [1, 2], b: [] }).up();
  });

  test("a move that only the new pool has seen is undone without a reset", async () => {
    await declare({ a: [1], b: [], c: [2] }).up(...target("c"));
    await expectLayout({ a: [1], c: [2] });

    declare({ a: [1, 2], b: [] });
    expect(await review()).toMatchObject({ losses: [], refusals: [{ message: expect.stringContaining("--refresh") }] });
    expect(await failure(stack.tryUp())).toContain("has not taken back");
    await stack.up("--refresh");
    await expectSettled({ a: [1, 2], b: [] });
  });

  test("an address that is unknown in the preview and slow in the deployment is waited for", async () => {
    const machine = `const vm = new pulumi.dynamic.Resource({
      create: async ({ wanted }) => (await new Promise((resolve) => setTimeout(resolve, 20000)), { id: "vm", outs: { ip: wanted } }),
    }, "vm", { wanted: "${lab.ip(2)}", ip: undefined });\n`;
    const address = (ip: string, name: string) => (name === "b" ? "vm.ip" : JSON.stringify(ip));
    stack.write(machine + programOf({ a: [1], b: [2] }, { address }));

    const { text } = await stack.preview();
    expect(text).toContain(`May drain and reset host "${lab.ip(2)}"`);
    expect(text).toContain("is moved, not reset");
    await stack.up();
    await expectSettled({ a: [1], b: [2] });
  });

  test("pools are merged, and review finds no loss in the delete", async () => {
    // The delete is told nothing of a pool that is not targeted, so its usual guards are all that holds.
    expect(await failure(declare({ a: [1, 2] }).tryUp(...target("b")))).toContain('in use by Pod "default/train-2"');

    const { losses, evictions, refusals, changes } = await review();
    expect({ losses, evictions, refusals }).toEqual({ losses: [], evictions: [], refusals: [] });
    expect(JSON.stringify(changes)).toContain("to another pool");
    await stack.up();
    await expectSettled({ a: [1, 2] });
  });

  test(
    "a kill after any write loses nothing, whether the move is then finished or undone",
    async () => {
      const layouts: Layout[] = [
        { a: [1, 2], b: [] },
        { a: [1], b: [2] },
      ];
      await declare(layouts[0]).up();
      const writes: string[] = [];
      for (let nth = Number(process.env.KILL_FROM ?? 1), at = 0; ; nth += Number(process.env.KILL_STEP ?? 1)) {
        const write = await runKilled(world, declare(layouts[1 - at]), "up", nth);
        if (!write) break;
        writes.push(write);
        const { metadata } = await world.get(KIND, await poolOfHost(2));
        const { hosts, leaving } = JSON.parse(metadata.annotations["compute-fleet/hosts"]);
        expect(Object.keys({ ...hosts, ...leaving })).toContain(lab.ip(2));

        if (writes.length % 2 === 0) at = 1 - at;
        await recover(declare(layouts[at]));
        await expectSettled(layouts[at]);
      }
      process.stdout.write(`Killed after: ${writes.join(", ")}\n`);
      expect(writes).toContainEqual(expect.stringMatching(/SSH/));
    },
    60 * 60_000,
  );

  test("a host rolls if the new pool's software differs", async () => {
    const args = { c: { setup: { kubeletArgs: { "max-pods": "50" } } } };
    expect(await failure(declare({ a: [1], c: [2] }, { args }).tryPreview())).toContain('Pod "default/train-2"');
    await lab.kubectl(["delete", "pods", "--all", "--grace-period=1"]);
    identities = await readIdentities();

    expect((await stack.up()).text).toContain(`Drains and restarts host "${lab.ip(2)}"`);
    await expectSettled({ a: [1], c: [2] });
    await eventually(async () => expect((await lab.nodes())["host-2"].status.capacity.pods).toBe("50"));
  });

  test("a host that cannot move in place is reset and joined, if the second pool waits for the first", async () => {
    // A kubelet that registers again names the pool that it has moved to.
    await lab.kubectl(["delete", "node", "host-2"]);
    await lab.sh(2, "systemctl restart kubelet");
    expect(await eventually(() => poolOfHost(2))).toBe("c");
    const { uid } = (await lab.nodes())["host-2"].metadata;
    const more = { args: { c: { rollout: { maxRemove: 1 } } }, options: { a: "{ dependsOn: [c] }" } };
    const { text } = await declare({ c: [], a: [1, 2] }, more).up();

    expect(text).toContain(`Drains and resets host "${lab.ip(2)}"`);
    expect(text).toContain(`Joins host "${lab.ip(2)}"`);
    expect([await poolOfHost(2), (await lab.nodes())["host-2"].metadata.uid === uid]).toEqual(["a", false]);
  });

  test("a destroy resets a host that was left for a pool which never took it", async () => {
    await declare({ c: [2], a: [1] }).up(...target("a"));
    await stack.destroy();
    expect([await lab.nodes(), await lab.isJoined(1), await lab.isJoined(2)]).toEqual([{}, false, false]);
  });
});
