import { once } from "node:events";
import { join } from "node:path";
import { Repair } from "../../../provider/resources/namespace-security/commands/repair-loop";
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { ROOT } from "../../support/stack";
import { eventually, useSandbox } from "../../support/world";
import { block, DEFAULT_RANGE, GROUPS, ledger, MCS, namespace, tenant, UIDS, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const version = async () => (await world.get("rangeallocation", "scc-uid"))?.metadata.resourceVersion;

/** Runs a command that loops for as long as `meanwhile` takes, and then stops it. */
async function looping(args: string[], meanwhile: (output: () => string) => Promise<unknown>) {
  const child = world.sandbox.spawn(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args]);
  let output = "";
  for (const stream of [child.stdout!, child.stderr!]) stream.on("data", (chunk) => (output += chunk));
  const closed = once(child, "close");
  await meanwhile(() => output).finally(() => child.kill("SIGTERM"));
  expect(await closed).toEqual([0, null]);
  return output;
}

test("without the CRD, allocate says how to get it", async () => {
  expect(await world.cli(["allocate"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("compute-fleet crds"),
  });
});

describe("with the CRD", () => {
  beforeAll(() => see.installCrd());
  beforeEach(() => see.reset());

  test("allocate gives a block to each namespace that has none, but for kube-*", async () => {
    await world.apply(
      namespace("apps", { [GROUPS]: "7/1" }, { pick: "yes" }),
      namespace("given", { [UIDS]: block(0) }),
      namespace("labelled", { [MCS]: "s0:c26,c5" }),
    );
    const rehearsal = await world.cli(["allocate", "--dry-run"]);
    expect(rehearsal.stdout).toContain(`labelled would get ${block(3)} and s0:c26,c5`);
    expect([await version(), (await see.values("apps")).uidRange]).toEqual([undefined, undefined]);

    const picked = await world.cli(["allocate", "--selector", "pick"]);
    expect(picked.stdout).toBe(`apps got ${block(1)} and s0:c3,c2, in place of its supplemental groups 7/1\n`);
    const rest = await world.cli(["allocate"]);
    expect(picked.stdout + rest.stdout).toBe(rehearsal.stdout.replaceAll("would get", "got"));

    expect(await see.values("labelled")).toEqual({
      uidRange: block(3),
      supplementalGroups: block(3),
      mcs: "s0:c26,c5",
    });
    expect((await see.values("kube-system")).uidRange).toBeUndefined();
    expect([await see.taken(), await see.claims()]).toEqual([[1, 2, 3], {}]);
    expect(await world.cli(["allocate"])).toMatchObject({ code: 0, stdout: "No namespace lacks a block.\n" });
  });

  test("allocate serves whom it can when the range runs out, and refuses other settings", async () => {
    await world.apply(...["few-a", "few-b", "few-c"].map((name) => namespace(name, {}, { few: "yes" })));
    const result = await world.cli(["allocate", "-l", "few", "--uid-range", "100-119/10"]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("namespace few-c: All 2 blocks") });
    expect((await world.cli(["allocate", "--uid-range", "100-199/5"])).stderr).toContain('allocates by "100-119/10"');
    expect((await world.cli(["allocate", "-l", "few", "--uid-range", "100-199/10"])).stdout).toContain(
      "few-c got 120/10",
    );
  });

  test("allocate --watch serves namespaces as they appear", async () => {
    await world.apply(namespace("early", {}, { watched: "yes" }));
    await looping(["allocate", "--watch", "-l", "watched"], async (output) => {
      await eventually(async () => expect(output()).toContain("early got"));
      await world.apply(namespace("later", {}, { watched: "yes" }));
      await eventually(async () => expect((await see.values("later")).uidRange).toBe(block(1)));
    });
  });

  test.each([
    ["repair", "--interval", "10"],
    ["repair", "--uid-range", "1000/10"],
    ["allocate", "--mcs-labels-per-project", "0"],
  ])("%s %s %s is wrong use", async (...args) => {
    expect(await world.cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(args[1]) });
  });

  test("repair reports every kind of fault, and --apply changes the ledger alone, once", async () => {
    await world.apply(
      ledger(DEFAULT_RANGE, "gw=="),
      namespace("dup-a", { [UIDS]: block(0), [MCS]: "s0:c1,c0" }),
      namespace("dup-b", { [UIDS]: "1000000000-1000009999", [MCS]: "s0:c0,c1" }),
      namespace("sound", { [UIDS]: block(1) }),
      namespace("unknown", { [UIDS]: block(3) }),
      namespace("askew", { [UIDS]: "1000035000/10000" }),
      namespace("broken", { [UIDS]: "" }),
    );
    const before = { ledger: await version(), namespaces: await world.list("namespaces") };

    const { code, stdout } = await world.cli(["repair", "--json", "--free-retired"]);
    const report = JSON.parse(stdout);
    expect(code).toBe(1);
    expect(report.findings.map(({ kind, value, namespaces }: any) => [kind, value, ...namespaces])).toEqual([
      ["unrecorded", block(3), "unknown"],
      ["leak", block(7)],
      ["duplicate", block(0), "dup-a", "dup-b"],
      ["overlap", "1000035000/10000", "unknown", "askew"],
      ["label-collision", "s0:c1,c0", "dup-a", "dup-b"],
      ["out-of-range", "1000035000/10000", "askew"],
      ["malformed", "", "broken"],
    ]);
    expect(report.capacity).toEqual({ total: 100_000, used: 4, free: 99_996 });
    expect(await version()).toBe(before.ledger);

    expect(await world.cli(["repair", "--apply", "--free-retired"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("leak (fixed)"),
    });
    expect(await see.taken()).toEqual([0, 1, 3]);
    const repaired = await version();
    await world.cli(["repair", "--apply"]);
    expect(await version()).toBe(repaired);
    expect(await world.list("namespaces")).toEqual(before.namespaces);
  });

  test("a damaged ledger stops a deployment, and repair rebuilds it", async () => {
    succeeded(await world.driver().up([tenant("intact", { enforce: "off" })]));
    await world.patch("rangeallocation", "scc-uid", { data: "not base64!" });
    expect((await world.driver().up([tenant("blocked")])).errors).toEqual([expect.stringContaining("repair --apply")]);

    expect(await world.cli(["repair", "--apply"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("ledger (fixed)"),
    });
    expect(await see.taken()).toEqual([0]);
  });

  test("repair keeps the block of a namespace that was deleted by hand, until it is told to free it", async () => {
    succeeded(await world.driver().up([tenant("with-files", { enforce: "off" })]));
    await world.kubectl(["delete", "namespace", "with-files"]);

    const report = await new Repair({ apply: true }).runOnce();
    expect(report).toMatchObject({ findings: [], held: [{ reason: "retired", value: block(0) }] });
    expect(await see.taken()).toEqual([0]);
    await new Repair({ apply: true, freeRetired: true }).runOnce();
    expect(await see.taken()).toEqual([]);
  });

  test("repair frees nothing that a deployment takes between its read and its write", async () => {
    await world.apply(ledger(DEFAULT_RANGE, "Aw=="));
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    let deployment: Promise<unknown> | undefined;
    proxy.answered = async ({ url }) => {
      if (url.startsWith("/api/v1/namespaces?"))
        await (deployment ??= world.driver().up([tenant("swift", { uidRange: block(1) })]));
    };
    const repair = new Repair({ apply: true, freeRetired: true, cluster: { kubeconfig: proxy.kubeconfig } });
    const report = await repair.runOnce().finally(() => proxy.stop());

    expect(report.findings).toMatchObject([{ kind: "leak", value: block(0) }]);
    expect(await see.taken()).toEqual([1]);
  });

  test("runUntil goes on after a pass that fails, until its signal", async () => {
    const stop = new AbortController();
    const errors: unknown[] = [];
    const onError = (error: unknown) => errors.push(error) === 3 && stop.abort();
    await new Repair({ cluster: { kubeconfig: "/nonexistent" }, interval: "1ms", onError }).runUntil(stop.signal);
    expect(errors).toHaveLength(3);
  });

  test("three stacks of 50 beside a looping repair get 150 blocks and labels, and an exact bitmap", async () => {
    const stacks = ["red", "green", "blue"].map((colour) =>
      world.stack(`for (let i = 0; i < 50; i++) new fleet.NamespaceSecurity("${colour}-" + i);`),
    );
    for (const stack of stacks) stack.env = { PULUMI_EXPERIMENTAL: "true", PULUMI_SKIP_CHECKPOINTS: "true" };
    const output = await looping(["repair", "--apply", "--json", "--interval", "200ms"], () =>
      Promise.all(stacks.map((stack) => stack.up("--parallel", "16"))),
    );

    const made = (await world.list("namespaces")).flatMap(({ metadata }) =>
      metadata.annotations?.[UIDS] ? metadata.annotations : [],
    );
    const indexes = Array.from({ length: 150 }, (_, index) => index);
    expect(made.map((annotations) => annotations[UIDS]).sort()).toEqual(indexes.map(block));
    expect(new Set(made.map((annotations) => annotations[MCS])).size).toBe(150);
    expect([await see.taken(), await see.claims()]).toEqual([indexes, {}]);

    const reports = output
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(reports.length).toBeGreaterThan(1);
    expect(reports.flatMap(({ findings }) => findings)).toEqual([]);
  });
});
