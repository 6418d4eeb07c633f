import { succeeded, UNKNOWN } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";
import { AS_WRITTEN, block, GROUPS, MCS, namespace, tenant, UIDS, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const small = (end: number) => ({ allocator: { uidRange: `5000-${end}/100` } });
const refusals = async (...program: any[]) => (await world.driver().preview(program)).errors.join("\n");

let proxy: FaultyProxy;
const proxied = () => ({ cluster: { kubeconfig: proxy.kubeconfig } });
const isNamespaceWrite = ({ isWrite, url }: any) => isWrite && url.startsWith("/api/v1/namespaces/");

beforeAll(() => see.installCrd());
beforeEach(async () => {
  await see.reset();
  proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
});
afterEach(() => proxy.stop());

test("a namespace is born with the lowest free block, and a second up writes nothing", async () => {
  const stack = world.driver();
  const program = [tenant("first", {}, proxied()), tenant("second", {}, proxied())];
  succeeded(await stack.up(program));

  const values = { uidRange: block(1), supplementalGroups: block(1), mcs: "s0:c3,c2" };
  expect(await see.values("second")).toEqual(values);
  expect(stack.outputs("second")).toMatchObject({ mode: "direct", status: values });
  expect(proxy.requests.filter(isNamespaceWrite)).toHaveLength(2);
  expect([await see.taken(), await see.claims()]).toEqual([[0, 1], {}]);

  proxy.requests.length = 0;
  expect((await stack.up(program)).steps).toEqual({ first: "same", second: "same" });
  expect(proxy.requests).toEqual([]);
});

test("blocks, groups and labels that the bitmap does not know are never handed out", async () => {
  await world.apply(
    namespace("unrecorded", { [UIDS]: block(0) }),
    namespace("misaligned", { [UIDS]: "1000015000/10000" }),
    namespace("label-only", { [MCS]: "s0:c0,c6" }),
    namespace("groups-only", { [GROUPS]: "7/1,1000040000-1000040005" }),
    namespace("listed", { [UIDS]: "10/1,1000050000/10" }),
  );
  succeeded(await world.driver().up([tenant("careful")]));
  expect((await see.values("careful")).uidRange).toBe(block(6));
});

test("parallel creates share ledger writes", async () => {
  const names = Array.from({ length: 32 }, (_, index) => `shared-${index}`);
  const program = names.map((name) => tenant(name, {}, proxied()));
  succeeded(await world.driver().up(program, { parallel: true }));

  expect(await see.taken()).toEqual(names.map((_, index) => index));
  expect(await see.claims()).toEqual({});
  expect(proxy.writes.filter(({ url }) => url.includes("rangeallocations")).length).toBeLessThan(names.length);
});

describe("pins", () => {
  test("one that runs into another namespace is refused in the preview, which names it", async () => {
    succeeded(await world.driver().up([tenant("owner")]));

    expect(await refusals(tenant("late", { uidRange: "1000009999/10" }))).toContain(
      `spec.uidRange is "1000009999/10", which overlaps the block ${block(0)} of namespace "owner"`,
    );
    expect(await refusals(tenant("late", { mcs: "s0:c0,c1" }))).toContain('is the label of namespace "owner"');
    expect(await refusals(tenant("late", { supplementalGroups: "5/1,1000000001/1" }))).toContain('"owner"');
    expect(await refusals(tenant("one", { uidRange: block(9) }), tenant("two", { uidRange: block(9) }))).toMatch(
      /^NamespaceSecurity "two": .* of namespace "one"/,
    );
  });

  test("the preview warns when a new namespace without one may take the pinned block first", async () => {
    const warningsFor = async (index: number) =>
      (
        await world
          .driver()
          .preview([tenant("eager", AS_WRITTEN), tenant("restored-late", { ...AS_WRITTEN, uidRange: block(index) })])
      ).warnings;
    expect(await warningsFor(0)).toEqual([expect.stringContaining('Deploy "restored-late" first')]);
    expect(await warningsFor(1)).toEqual([]);
  });

  test("two stacks that pin overlapping blocks at once do not both get them", async () => {
    const outcomes = await Promise.all([
      world.driver().up([tenant("left", { uidRange: "2000/100" })]),
      world.driver().up([tenant("right", { uidRange: "2050/100" })]),
    ]);
    expect(outcomes.flatMap(({ errors }) => errors)).toEqual([expect.stringContaining("overlaps the block")]);
  });

  test("they are written as OpenShift spells them, and a block outside the range gets a spare label", async () => {
    const program = [
      tenant("restored", { uidRange: "1000680000-1000689999", supplementalGroups: "1000680000/10000,500-509" }),
      tenant("outside", { uidRange: "1000/10000" }),
      tenant("labelled", { mcs: "s0:c5,c900" }),
    ];
    succeeded(await world.driver().up(program));

    expect(await see.values("restored")).toEqual({
      uidRange: block(68),
      supplementalGroups: `${block(68)},500/10`,
      mcs: "s0:c26,c15",
    });
    expect((await see.values("outside")).mcs).toBe("s0:c1023,c1022");
    expect(await see.values("labelled")).toMatchObject({ uidRange: block(0), mcs: "s0:c900,c5" });
    expect(await see.taken()).toEqual([0, 68]);
  });

  test("what a namespace has can be pinned and unpinned without a change, but not changed", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("steady")]));
    const step = async (spec: object) => succeeded(await stack.preview([tenant("steady", spec)])).steps.steady;

    expect(await step({ uidRange: "1000000000-1000009999", mcs: "s0:c0,c1" })).toBe("same");
    expect(await step({ enforce: "deny", podSecurity: "restricted", allocator: { mcsRange: "s0/2,1024" } })).toBe(
      "same",
    );
    expect(await step({ uidRange: UNKNOWN })).toBe("update");
    expect((await stack.preview([tenant("steady", { uidRange: block(4) })])).errors).toEqual([
      expect.stringContaining(`spec.uidRange is "${block(4)}", but the namespace has "${block(0)}"`),
    ]);
    expect((await stack.preview([tenant("steady", {}, { metadata: { name: "moved" } })])).errors).toEqual([
      expect.stringContaining('would delete namespace "steady"'),
    ]);
  });
});

describe("settings", () => {
  test("exhaustion shows in the preview, and raising the end of the range cures it", async () => {
    const three = (end: number) => ["full-a", "full-b", "full-c"].map((name) => tenant(name, small(end)));
    expect(await refusals(...three(5199))).toMatch(
      /"full-c": All 2 blocks of the UID range "5000-5199\/100".*raising its end/,
    );

    const stack = world.driver();
    succeeded(await stack.up(three(5199).slice(0, 2)));
    expect(succeeded(await stack.up(three(5399))).steps).toMatchObject({ "full-a": "update", "full-c": "create" });
    expect((await see.values("full-a")).uidRange).toBe("5000/100");
    expect((await see.values("full-c")).uidRange).toBe("5200/100");
    expect((await world.get("rangeallocation", "scc-uid")).range).toBe("5000-5399/100");
  });

  test("those that disagree with the cluster's are refused, but do not block a namespace that has its block", async () => {
    const old = world.driver();
    succeeded(await old.up([tenant("veteran", small(5199))]));
    succeeded(await world.driver().up([tenant("widener", small(5999))]));

    expect(await refusals(tenant("new", small(5199)))).toContain('but the cluster allocates by "5000-5999/100"');
    const other = { allocator: { uidRange: "5000-5999/100", mcsRange: "s1:/2", mcsLabelsPerProject: 1 } };
    expect(await refusals(tenant("new", other))).toMatch(/mcsRange is "s1:\/2"[^]*mcsLabelsPerProject is 1/);
    succeeded(await old.up([tenant("veteran", small(5199), { metadata: { labels: { a: "b" } } })]));
    expect((await world.get("rangeallocation", "scc-uid")).range).toBe("5000-5999/100");
  });
});

describe("faults", () => {
  test("a create that is refused gives its block back", async () => {
    proxy.fault = (request) => (isNamespaceWrite(request) ? 403 : undefined);
    const stack = world.driver();
    expect((await stack.up([tenant("refused", {}, proxied())])).errors).toHaveLength(1);
    expect([await see.taken(), await see.claims(), stack.state.size]).toEqual([[], {}, 0]);
  });

  test("lost replies take no second block", async () => {
    const lost = new Set<string>();
    proxy.fault = ({ isWrite, method, url }) => {
      if (!isWrite || lost.has(method + url)) return undefined;
      lost.add(method + url);
      return "lose-reply";
    };
    succeeded(await world.driver().up([tenant("echo", {}, proxied())]));
    expect([await see.taken(), await see.claims()]).toEqual([[0], {}]);
  });

  test("the block of a create that was cut off is spared by repair and picked up by the next up", async () => {
    proxy.fault = () => (proxy.requests.some(isNamespaceWrite) ? 403 : undefined);
    const stack = world.driver();
    await stack.up([tenant("killed", {}, proxied())]);
    stack.state.clear();

    expect((await world.cli(["repair", "--apply"])).stdout).toContain(
      `${block(0)} has just been claimed for namespace "killed"`,
    );
    succeeded(await world.driver().up([tenant("bystander")]));
    expect((await stack.twin().preview([tenant("killed")])).errors).toEqual([expect.stringContaining("another stack")]);
    succeeded(await stack.up([tenant("killed")]));
    expect((await see.values("killed")).uidRange).toBe(block(0));
    expect([await see.taken(), await see.claims()]).toEqual([[0, 1], {}]);
  });

  test("a namespace that was deleted by hand gets its block back, and nobody else does", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("phoenix"), tenant("dodo")]));
    await world.kubectl(["delete", "namespace", "phoenix", "dodo"]);
    expect((await stack.refresh()).steps).toEqual({ phoenix: "update", dodo: "update" });

    succeeded(await stack.up([tenant("phoenix")]));
    succeeded(await world.driver().up([tenant("dodo")]));
    expect((await see.values("phoenix")).uidRange).toBe(block(0));
    expect((await see.values("dodo")).uidRange).toBe(block(2));
  });
});

test("a pin that goes first keeps its block from a sibling, and one that comes later gets a warning", async () => {
  const [pinned, free] = [tenant("pin-first", { ...AS_WRITTEN, uidRange: block(0) }), tenant("pin-none", AS_WRITTEN)];
  expect(succeeded(await world.driver().preview([free, pinned])).warnings).toEqual([
    expect.stringContaining('may get there before "pin-first"'),
  ]);
  expect(succeeded(await world.driver().preview([pinned, free])).warnings).toEqual([]);
});
