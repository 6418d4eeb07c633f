import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { Kube } from "../../../provider/clients/kubernetes/client";
import { connect } from "../../../provider/clients/kubernetes/connect";
import { FleetError } from "../../../provider/common/errors";
import { notYet } from "../../../provider/common/wait";
import { readRowPlans } from "../../../provider/framework/row-plan";
import { generateCrd } from "../../../provider/framework/schema/crd";
import { field } from "../../../provider/framework/schema/fields";
import { stackNameOf } from "../../../provider/framework/urn";
import { Driver, succeeded, UNKNOWN } from "../../support/driver";
import { FaultyProxy, kubeconfigOf } from "../../support/proxy";
import { kubeconfigWithRole } from "../../support/roles";
import { afterWrite, beforeDelete, beforeWrite, widget } from "../../support/widget";
import { eventually, useSandbox } from "../../support/world";

const world = useSandbox();
const OWNER = "compute-fleet/owner";
const cluster = { installCrds: true };
const base = { cluster, spec: { zone: "a" } };

let stacks = 0;
const stackOf = (overrides?: object, plural?: string) => new Driver(`stack-${++stacks}`, [widget(plural, overrides)]);
const live = (name: string, plural = "widgets") => world.get(plural, name);
const raw = (name: string, spec: object, kind = "Widget") => ({
  apiVersion: "test.example/v1",
  kind,
  metadata: { name },
  spec,
});

/** The widget's CRD as an operator would ship it. */
async function installOperatorsCrd(plural: string) {
  const crd: any = JSON.parse(JSON.stringify(generateCrd(widget(plural).crd)));
  crd.spec.versions[0].schema.openAPIV3Schema.description = "The operator's own.";
  await world.apply(crd);
  await eventually(() => world.kubectl(["get", plural]));
}

let proxy: FaultyProxy;
beforeAll(async () => {
  proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  await stackOf().resource("Widget", "first").up(base);
});
afterAll(() => proxy.stop());
afterEach(() => (proxy.fault = () => undefined));
const proxied = (more = {}) => ({ ...base, cluster: { ...cluster, kubeconfig: proxy.kubeconfig, ...more } });

describe("a resource's life", () => {
  test("create, no change, update, replace, delete", async () => {
    const resource = stackOf().resource("Widget", "life");
    const args = { ...proxied(), metadata: { labels: { team: "a" } } };
    expect((await resource.preview(args)).step).toBe("create");
    expect(await live("life")).toBeUndefined();

    const { outputs } = await resource.up(args);
    const created = await live("life");
    expect(outputs).toMatchObject({ mode: "direct", metadata: { namespace: "default" }, status: { phase: "Ready" } });
    expect(created).toMatchObject({
      spec: { zone: "a", size: 1 },
      metadata: { annotations: { [OWNER]: resource.urn() } },
    });
    expect(created.metadata.managedFields[0]).toMatchObject({ manager: "pulumi-compute-fleet", operation: "Apply" });

    proxy.requests.length = 0;
    expect((await resource.up(args)).step).toBe("same");
    expect(proxy.requests).toEqual([]);

    expect((await resource.up({ ...proxied(), spec: { zone: "a", size: 2 } })).step).toBe("update");
    const updated = await live("life");
    expect([updated.spec.size, updated.metadata.labels, updated.metadata.uid]).toEqual([
      2,
      undefined,
      created.metadata.uid,
    ]);

    expect((await resource.up({ ...proxied(), spec: { zone: "b" } })).step).toBe("replace");
    expect((await live("life")).metadata.uid).not.toBe(created.metadata.uid);
    await resource.destroy();
    expect(await live("life")).toBeUndefined();
  });

  test("a change that would destroy data is refused in the preview", async () => {
    const resource = stackOf().resource("Widget", "data");
    await resource.up({ cluster, spec: { zone: "a", disk: "one" } });
    expect((await resource.preview({ cluster, spec: { zone: "a", disk: "two" } })).errors).toEqual([
      'Widget "data": spec.disk changes from "one" to "two", which needs a replacement, but that would destroy data. Restore the value.',
    ]);
    expect(await resource.preview({ cluster, spec: { zone: "a", disk: UNKNOWN } })).toMatchObject({
      step: "update",
      errors: [],
    });
  });

  test("an unknown immutable value shows as a replacement, and an unknown cluster never does", async () => {
    const resource = stackOf().resource("Widget", "unknowns");
    await resource.up(base);
    expect((await resource.preview({ cluster, spec: { zone: UNKNOWN } })).step).toBe("replace");
    expect((await resource.preview({ cluster, spec: { zone: "a", size: UNKNOWN } })).step).toBe("update");
    expect((await resource.preview({ ...base, cluster: { kubeconfig: UNKNOWN } })).step).toBe("update");
    expect(await resource.preview({ ...base, cluster: UNKNOWN })).toMatchObject({
      step: "update",
      warnings: [expect.stringContaining("Not checked")],
    });
  });

  test("a half-finished create is recorded, and resumed or destroyed after a refresh", async () => {
    let broken = true;
    const undone: unknown[] = [];
    const hooks = {
      ...afterWrite(({ privateState }) => {
        privateState.held ??= "host-1";
        if (broken) throw new FleetError("the host does not answer.");
      }),
      ...beforeDelete(({ privateState }) => undone.push(privateState.held)),
    };
    const [resumed, destroyed] = ["resumed", "destroyed"].map((name) => stackOf(hooks).resource("Widget", name));
    for (const resource of [resumed!, destroyed!]) {
      expect((await resource.tryUp(base)).errors[0]).toContain("the host does not answer.");
      await resource.refresh();
    }
    await destroyed!.destroy();
    expect([undone, await live("destroyed")]).toEqual([["host-1"], undefined]);

    broken = false;
    expect((await resumed!.up(base)).step).toBe("update");
    expect((await resumed!.up(base)).step).toBe("same");
  });

  test("a create whose state was lost is picked up without adopt, unless an immutable value differs", async () => {
    const stack = stackOf();
    const resource = stack.resource("Widget", "lost");
    const { outputs } = await resource.up(base);
    stack.state.clear();
    expect((await resource.tryUp({ cluster, spec: { zone: "b" } })).errors[0]).toContain(
      'spec.zone is "b" here and "a" there',
    );
    expect((await resource.up(base)).outputs.record.uid).toBe(outputs.record.uid);
  });

  test("waits end at the custom time-out and say what they saw", async () => {
    const hooks = afterWrite((context) => context.waitFor("the paint", async () => notYet("it is wet")));
    const outcome = await stackOf(hooks)
      .resource("Widget", "slow")
      .tryUp({ ...base, customTimeouts: { create: "1s" } });
    expect(outcome.errors[0]).toMatch(
      /Timed out after 1s waiting for the paint. Last seen: it is wet. .*customTimeouts.create/,
    );
    expect(outcome.messages).toEqual(["Waiting for the paint: it is wet"]);
  });

  test("a delete names the finalizer that holds the object", async () => {
    const resource = stackOf().resource("Widget", "held");
    await resource.up({ ...base, customTimeouts: { delete: "1s" } });
    await world.patch("widgets", "held", { metadata: { finalizers: ["example.com/guard"] } });
    expect((await resource.tryDestroy()).errors[0]).toContain('it is held by the finalizer "example.com/guard"');
    await world.patch("widgets", "held", { metadata: { finalizers: null } });
    await resource.destroy();
  });

  test("a namespace that cannot end gives its own reason", async () => {
    const resource = world.driver().resource("NamespaceSecurity", "stuck");
    await resource.up({ cluster, spec: { enforce: "off" }, customTimeouts: { delete: "2s" } });
    const namespace = await world.get("ns", "stuck");
    const finalizers = [...namespace.spec.finalizers, "test.example/hold"];
    await world.kubectl(
      ["replace", "--raw", "/api/v1/namespaces/stuck/finalize", "-f", "-"],
      JSON.stringify({ ...namespace, spec: { finalizers } }),
    );
    const message = "Discovery failed for some groups, 1 failing: metrics.k8s.io/v1beta1";
    const conditions = [{ type: "NamespaceDeletionDiscoveryFailure", status: "True", message }];
    await world.patch("ns", "stuck", { status: { conditions } }, { subresource: "status" });
    expect((await resource.tryDestroy()).errors[0]).toContain(message);
  });

  test("state from a newer release is refused", async () => {
    const resource = stackOf().resource("Widget", "newer");
    (await resource.up(base)).outputs.record.format = 99;
    for (const outcome of [await resource.preview(base), await resource.tryRefresh(), await resource.tryDestroy()]) {
      expect(outcome.errors[0]).toContain("Its state has format 99, from a newer pulumi-compute-fleet");
    }
    expect(await live("newer")).toBeDefined();
  });

  test("a value that becomes a secret is saved again, so that the engine encrypts it", async () => {
    const resource = stackOf().resource("Widget", "shy");
    await resource.up({ ...base, wait: true });
    const secret = { ...base, wait: true, hints: { secretPaths: [["wait"]] } };
    expect([(await resource.up(secret)).step, (await resource.up(secret)).step]).toEqual(["update", "same"]);
  });

  test("a failed update keeps no secret that the program has dropped, which the engine would store in plain text", async () => {
    const failUpdate = ({ request, privateState }: any) =>
      request.prior && ((privateState.tried = true), Promise.reject(new Error("no")));
    const resource = stackOf(beforeWrite(failUpdate)).resource("Widget", "dropped");
    await resource.up({
      cluster,
      spec: { zone: "a", script: "planted" },
      hints: { secretPaths: [["spec", "script"]] },
    });
    const { outputs } = await resource.tryUp(base);
    expect([outputs.record.unfinished, JSON.stringify(outputs)]).toEqual([
      true,
      expect.not.stringContaining("planted"),
    ]);
  });

  test("a hook's error does not repeat a secret", async () => {
    const hooks = afterWrite(({ request }) => Promise.reject(new Error(`login ${request.args.password} failed`)));
    const outcome = await stackOf(hooks)
      .resource("Widget", "leaky")
      .tryUp({ ...base, password: "correct horse" });
    expect(outcome.errors).toEqual(['Widget "leaky": login [secret] failed']);
  });

  test("the namespace comes from metadata, the cluster argument or the context, and then stays", async () => {
    await world.kubectl(["create", "namespace", "team"]);
    const server = JSON.parse(proxy.kubeconfig).clusters[0].cluster;
    const resource = stackOf().resource("Widget", "placed");
    await resource.up({ ...base, cluster: { kubeconfig: kubeconfigOf(server, {}, { namespace: "team" }) } });
    expect(await world.get("widgets", "placed", { namespace: "team" })).toBeDefined();
    expect((await resource.up(proxied())).step).toBe("update");
    expect((await resource.up(proxied({ namespace: "team" }))).step).toBe("same");
    expect((await resource.preview(proxied({ namespace: "default" }))).step).toBe("replace");
  });

  test("a missing namespace is warned of, and waited for", async () => {
    const resource = stackOf().resource("Widget", "early");
    const args = { ...base, metadata: { namespace: "late" } };
    expect((await resource.preview(args)).warnings[0]).toContain(
      'metadata.namespace is "late", which does not exist yet.',
    );
    const failed = await resource.tryUp({ ...args, customTimeouts: { create: "500ms" } });
    expect([failed.errors[0], failed.outputs]).toEqual([
      expect.stringContaining('the namespace "late" does not exist'),
      undefined,
    ]);
    await Promise.all([resource.up(args), world.kubectl(["create", "namespace", "late"])]);
  });
});

describe("ownership", () => {
  test("an object without an owner takes adopt, and keeps its identity and every value that is not named", async () => {
    await world.apply(raw("stray", { zone: "a", size: 7, limit: 9 }));
    const { uid } = (await live("stray")).metadata;
    const resource = stackOf().resource("Widget", "stray");
    expect((await resource.preview(base)).errors[0]).toContain("already exists and has no owner. Set adopt: true");
    expect((await resource.preview({ cluster, spec: { zone: "b" }, adopt: true })).errors[0]).toContain(
      "other immutable values",
    );
    expect((await resource.preview({ ...base, adopt: true })).errors[0]).toContain(
      "would drop values that the program does not name: spec.size is 7 and spec.limit is 9.",
    );
    await resource.up({ cluster, spec: { zone: "a", size: 2, limit: 9 }, adopt: true });
    const adopted = await live("stray");
    expect([adopted.spec, adopted.metadata.uid]).toEqual([{ zone: "a", size: 2, limit: 9 }, uid]);
  });

  test("an immutable field that the object leaves at its default does not stand in the way of adopting it", async () => {
    const spec = z.strictObject({
      zone: field(z.string(), "A zone."),
      disk: field(z.string().default("ssd"), "A disk.", { onChange: "replace" }),
    });
    await world.apply(raw("sparse", { zone: "a" }));
    await stackOf({ schema: (widget().schema as any).extend({ spec }) })
      .resource("Widget", "sparse")
      .up({ ...base, adopt: true });
    expect((await live("sparse")).spec.disk).toBe("ssd");
  });

  test("another's object takes that owner's URN, and the former owner then leaves it alone", async () => {
    const [first, second] = [stackOf().resource("Widget", "shared"), stackOf().resource("Widget", "shared")];
    await first.up(base);
    expect((await second.preview({ ...base, adopt: true })).errors[0]).toContain(`set adopt: "${first.urn()}"`);
    await second.up({ ...base, adopt: first.urn() });

    expect((await first.tryUp({ cluster, spec: { zone: "a", size: 3 } })).errors[0]).toContain(
      `belongs to its namesake of the stack ${stackNameOf(second.urn())}`,
    );
    expect((await first.destroy()).warnings[0]).toContain("so it is left alone");
    expect(await live("shared")).toMatchObject({
      spec: { size: 1 },
      metadata: { annotations: { [OWNER]: second.urn() } },
    });
  });

  test("of stacks that race for one name, exactly one wins", async () => {
    const rivals = Array.from({ length: 6 }, () => stackOf().resource("Widget", "prize"));
    const outcomes = await Promise.all(rivals.map((rival) => rival.tryUp(base)));
    const winners = rivals.filter((_, index) => outcomes[index]!.errors.length === 0);
    expect(winners.map((winner) => winner.urn())).toEqual([(await live("prize")).metadata.annotations[OWNER]]);
    expect(outcomes.filter(({ outputs }) => outputs)).toHaveLength(1);
  });

  test("a large program asks for one list instead of each name, and still finds a name that is taken", async () => {
    await world.apply(raw("many-39", { zone: "a" }));
    const program = Array.from({ length: 40 }, (_, index) => ({
      className: "Widget",
      name: `many-${index}`,
      args: proxied(),
    }));
    proxy.requests.length = 0;
    expect((await stackOf().preview(program)).errors).toEqual([
      expect.stringContaining('Widget "many-39": A Widget of that name in the namespace "default" already exists'),
    ]);
    expect(proxy.requests.filter(({ url }) => url.includes("/widgets/"))).toHaveLength(21);
  });

  test("two resources of one program cannot share a name", async () => {
    const twins = ["one", "two"].map((name) => ({
      className: "Widget",
      name,
      args: { ...base, metadata: { name: "twin" } },
    }));
    expect((await stackOf().preview(twins)).errors[0]).toContain('which Widget "one" of this program has too');
  });

  test("a delete spares an object that was made again by someone else", async () => {
    const resource = stackOf().resource("Widget", "reborn");
    await resource.up(base);
    await world.kubectl(["delete", "widgets", "reborn"]);
    await world.apply(raw("reborn", { zone: "z" }));
    await resource.destroy();
    expect((await live("reborn")).spec).toEqual({ zone: "z" });
  });

  test("a stack rename changes only the owner, and runs no hook", async () => {
    const work = jest.fn();
    const stack = stackOf(afterWrite(work));
    const resource = stack.resource("Widget", "moved");
    await resource.up(base);
    stack.stackName = "renamed";
    expect((await resource.up(base)).step).toBe("update");
    expect((await live("moved")).metadata).toMatchObject({ generation: 1, annotations: { [OWNER]: resource.urn() } });
    expect(work).toHaveBeenCalledTimes(1);

    stack.stackName = "renamed-again";
    expect((await resource.up({ cluster, spec: { zone: "b" } })).step).toBe("replace");
  });
});

describe("drift", () => {
  test("edits and additions are seen and repaired; others' labels and filled-in fields stay", async () => {
    const resource = stackOf().resource("Widget", "edited");
    const args = {
      cluster,
      metadata: { labels: { ours: "1" } },
      spec: { zone: "a", grace: "90m", ports: [{ port: 1 }] },
    };
    await resource.up(args);
    await world.patch("widgets", "edited", {
      metadata: { labels: { theirs: "2" } },
      spec: { assignedId: "7", grace: "1h30m0s" },
    });
    expect((await resource.refresh()).step).toBe("same");

    await world.patch("widgets", "edited", {
      metadata: { labels: { ours: null } },
      spec: { size: 5, limit: 6, ports: [{ port: 1, name: "x" }] },
    });
    expect(await resource.refresh()).toMatchObject({ step: "update", outputs: { spec: { size: 5, limit: 6 } } });
    expect((await resource.up(args)).step).toBe("update");
    const repaired = await live("edited");
    expect(repaired.spec).toEqual({ ...args.spec, size: 1, assignedId: "7" });
    expect(repaired.metadata.labels).toEqual({ ours: "1", theirs: "2" });
    expect((await resource.refresh()).step).toBe("same");
  });

  test("an edit to an immutable field is put back, and never replaces or misleads a delete", async () => {
    const zones: string[] = [];
    const resource = stackOf(beforeDelete(({ request }) => zones.push(request.args.spec.zone))).resource(
      "Widget",
      "fixed",
    );
    await resource.up(base);
    await world.patch("widgets", "fixed", { spec: { zone: "elsewhere" } });
    await resource.refresh();
    expect((await resource.preview(base)).step).toBe("update");
    await resource.destroy();
    expect(zones).toEqual(["a"]);
  });

  test("drift that is undone by hand leaves nothing to do", async () => {
    const resource = stackOf().resource("Widget", "undone");
    await resource.up(base);
    for (const size of [4, 1]) {
      await world.patch("widgets", "undone", { spec: { size } });
      await resource.refresh();
    }
    expect((await resource.preview(base)).step).toBe("same");
  });

  test("a deleted object is made again", async () => {
    const resource = stackOf().resource("Widget", "deleted");
    await resource.up(base);
    await world.kubectl(["delete", "widgets", "deleted"]);
    expect((await resource.refresh()).step).toBe("delete");
    expect((await resource.up(base)).step).toBe("create");
    expect(await live("deleted")).toBeDefined();
  });
});

describe("modes", () => {
  const recording = (calls: string[]) => ({
    ...afterWrite(({ request }) => calls.push(`deploy ${request.mode}`)),
    ...beforeDelete(({ request }) => calls.push(`delete ${request.mode}`)),
  });

  test("a missing CRD fails the preview unless installCrds is set, which installs nothing yet", async () => {
    const resource = stackOf({}, "absents").resource("Widget", "w");
    expect((await resource.preview({ spec: base.spec })).errors[0]).toContain(
      "no CRD absents.test.example. Set cluster.installCrds",
    );
    expect((await resource.preview(base)).errors).toEqual([]);
    expect(await world.get("crd", "absents.test.example")).toBeUndefined();
  });

  test("an operator's CRD means controller mode: it is left as it is, and so is the status", async () => {
    await installOperatorsCrd("operateds");
    const { resourceVersion } = (await world.get("crd", "operateds.test.example")).metadata;
    const calls: string[] = [];
    const resource = stackOf(recording(calls), "operateds").resource("Widget", "w");
    expect((await resource.up(base)).outputs.mode).toBe("controller");
    await resource.up({ cluster, spec: { zone: "a", size: 2 }, wait: false });
    expect((await live("w", "operateds")).status).toBeUndefined();
    await resource.destroy();
    expect(calls).toEqual(["deploy controller", "deploy controller", "delete controller"]);
    expect((await world.get("crd", "operateds.test.example")).metadata.resourceVersion).toBe(resourceVersion);
  });

  test("when an operator takes over the CRD, changes stop until the handover, which goes both ways", async () => {
    const calls: string[] = [];
    const resource = stackOf(recording(calls), "takens").resource("Widget", "w");
    const { outputs } = await resource.up(base);
    await installOperatorsCrd("takens");
    expect((await resource.up(base)).step).toBe("same");
    const changed = { cluster, spec: { zone: "a", size: 2 } };
    const replaced = { cluster, spec: { zone: "b" } };
    for (const outcome of [
      await resource.preview(changed),
      await resource.preview(replaced),
      await resource.tryDestroy(),
    ]) {
      expect(outcome.errors[0]).toMatch(/replaced the CRD takens.test.example.*Set mode: "controller" to hand over/);
    }

    expect((await resource.up({ ...changed, mode: "controller" })).step).toBe("update");
    expect(await resource.up(changed)).toMatchObject({ step: "update", outputs: { mode: "controller" } });
    await world.patch("takens", "w", { status: { phase: "Operated" } }, { subresource: "status" });
    await resource.up({ ...changed, mode: "direct" });
    await resource.up({ ...base, mode: "direct" });
    expect(calls).toEqual(["deploy direct", "deploy controller", "deploy direct", "deploy direct"]);
    expect((await live("w", "takens")).metadata).toMatchObject({
      uid: outputs.record.uid,
      annotations: { "compute-fleet/mode": "direct" },
    });
  });

  test("a replacement keeps the recorded mode", async () => {
    const resource = stackOf().resource("Widget", "inherits");
    await resource.up({ ...base, mode: "controller" });
    expect(await resource.up({ cluster, spec: { zone: "b" } })).toMatchObject({
      step: "replace",
      outputs: { mode: "controller" },
    });
  });

  test("when someone else writes the status, the next change stops", async () => {
    const resource = stackOf().resource("Widget", "contested");
    await resource.up(base);
    await world.patch("widgets", "contested", { status: { phase: "Operated" } }, { subresource: "status" });
    const changed = { cluster, spec: { zone: "a", size: 2 } };
    expect((await resource.tryUp(changed)).errors[0]).toContain('"kubectl-patch" has written its status');
    expect((await live("contested")).spec.size).toBe(1);
    expect((await resource.up({ ...base, mode: "direct" })).step).toBe("update");
    expect((await live("contested")).status).toEqual({ phase: "Ready" });
    await resource.destroy();
  });

  test("naming the mode is an update, once, and excuses no operator that comes later", async () => {
    const resource = stackOf().resource("Widget", "spelled");
    await resource.up(base);
    const named = { ...base, mode: "direct" };
    expect([(await resource.up(named)).step, (await resource.up(named)).step]).toEqual(["update", "same"]);
    await world.patch("widgets", "spelled", { status: { phase: "Operated" } }, { subresource: "status" });
    const outcome = await resource.preview({ cluster, spec: { zone: "a", size: 2 }, mode: "direct" });
    expect(outcome.errors[0]).toContain("has written its status");

    await resource.up(base);
    await resource.up(named);
    expect((await live("spelled")).status).toEqual({ phase: "Ready" });
  });

  test("an operator is noticed although an unknown value keeps the resource from observing", async () => {
    const observe = async ({ request }: any) => ({ size: request.args.spec.size });
    const resource = stackOf({ deploy: { observe } }).resource("Widget", "blurred");
    await resource.up(base);
    await world.patch("widgets", "blurred", { status: { phase: "Operated" } }, { subresource: "status" });
    const outcome = await resource.preview({ cluster, spec: { zone: "a", size: UNKNOWN } });
    expect(outcome.errors[0]).toContain("has written its status");
  });
});

describe("a row", () => {
  const sized = (size: number, more = {}) => ({ ...base, spec: { zone: "a", size, ...more } });

  test("of an adoption has each live value beside the declared one", async () => {
    await world.apply(raw("found", { zone: "a", size: 7 }));
    const resource = stackOf().resource("Widget", "found");
    const { messages, diagnostics } = await resource.preview({ ...sized(2, { limit: 9 }), adopt: true });
    expect(messages).toEqual([
      'Widget "found": Takes over the Widget object that exists.',
      'Widget "found": spec.size 7 (in the cluster) → 2.',
      'Widget "found": spec.limit unset (in the cluster) → 9.',
    ]);
    expect(readRowPlans(diagnostics).get(resource.urn())).toMatchObject({
      adopts: true,
      changes: [{ live: true }, {}],
    });
  });

  test("of an update has the edits by hand that it undoes, with or without a refresh", async () => {
    const resource = stackOf().resource("Widget", "tweaked");
    await resource.up(sized(1));
    await world.patch("widgets", "tweaked", { spec: { size: 5 } });
    const undone = 'Widget "tweaked": spec.size 5 (in the cluster) → 1.';
    expect((await resource.preview(sized(1, { limit: 9 }))).messages).toEqual([
      'Widget "tweaked": spec.limit (unset) → 9.',
      undone,
    ]);
    await resource.refresh();
    expect((await resource.preview(sized(1))).messages).toEqual([undone]);
  });

  test("of each of many updates comes from one list", async () => {
    const stack = stackOf();
    const program = (size: number) =>
      Array.from({ length: 30 }, (_, n) => ({
        className: "Widget",
        name: `bulk-${n}`,
        args: { ...proxied(), spec: sized(size).spec },
      }));
    succeeded(await stack.up(program(1), { parallel: true }));
    await world.patch("widgets", "bulk-29", { spec: { size: 5 } });
    proxy.requests.length = 0;
    const { messages } = succeeded(await stack.preview(program(2)));
    expect(messages.slice(-2)).toEqual([
      'Widget "bulk-28": spec.size 1 → 2.',
      'Widget "bulk-29": spec.size 5 (in the cluster) → 2.',
    ]);
    expect(
      proxy.requests.filter(({ method, url }) => method === "GET" && url.includes("/default/widgets")),
    ).toHaveLength(21);
  });

  test("of up --replace says what the delete would do, and what would refuse it", async () => {
    const effects = [{ verb: "evict", target: { kind: "Pod", name: "ml/train" }, loss: true }];
    const stack = stackOf({ delete: { plan: () => ({ steps: [{ effects }] }) } });
    const program = (more = {}) => [{ className: "Widget", name: "forced", args: { ...base, ...more } }];
    succeeded(await stack.up(program()));
    expect(await stack.preview(program(), { replace: ["forced"] })).toMatchObject({
      errors: [],
      warnings: [expect.stringContaining('replaced: It cannot be replaced while it is in use by Pod "ml/train"')],
    });
    expect((await stack.preview(program({ onDelete: "delete" }), { replace: ["forced"] })).messages).toEqual([
      'Widget "forced": If it turns out to be replaced: Evicts Pod "ml/train".',
    ]);
  });

  test("gives the cause of a cluster that is down once, and its plan always does", async () => {
    const stack = stackOf();
    const program = (size: number) =>
      ["a", "b", "c"].map((name) => ({
        className: "Widget",
        name: `down-${name}`,
        args: { ...proxied(), spec: sized(size).spec },
      }));
    succeeded(await stack.up(program(1)));
    const ambient = process.env.KUBECONFIG;
    process.env.KUBECONFIG = "/nonexistent";
    proxy.fault = () => 401;
    try {
      const { warnings, diagnostics } = await stack.preview(program(2));
      expect(warnings).toEqual([
        expect.stringContaining("credentials (401)"),
        'Widget "down-b": Not checked against the cluster. See Widget "down-a" for the cause.',
        'Widget "down-c": Not checked against the cluster. See Widget "down-a" for the cause.',
      ]);
      expect([...readRowPlans(diagnostics).values()].map(({ notChecked }) => notChecked)).toEqual(
        Array(3).fill([expect.stringContaining("credentials (401)")]),
      );
      const { errors } = await stack.destroy({ parallel: true });
      expect(errors).toEqual([
        expect.stringMatching(
          /credentials \(401\).* This used the connection that the state has saved.* plain `pulumi up`/,
        ),
        ...Array(2).fill(expect.stringMatching(/: Its cluster cannot be reached. See Widget "down-." for the cause.$/)),
      ]);
    } finally {
      process.env.KUBECONFIG = ambient;
    }
  });
});

describe("credentials that have changed in the program", () => {
  test("are said not to have been used by a delete that a host refuses", async () => {
    const credentials = field(z.string().optional(), "A login.", { secret: true, onChange: "state" });
    const refuse = beforeDelete(() => Promise.reject(new FleetError("The host refuses. Correct the credentials.")));
    const schema = (widget().schema as any).extend({ credentials });
    const resource = stackOf({ schema, ...refuse }).resource("Widget", "locked");
    await resource.up({ ...base, credentials: "old login" });
    expect((await resource.tryDestroy()).errors[0]).toContain("This used the credentials that the state has saved.");
  });

  test("are used by the delete of a replacement", async () => {
    const resource = stackOf().resource("Widget", "rotated");
    await resource.up(proxied());
    const ambient = process.env.KUBECONFIG;
    process.env.KUBECONFIG = "/nonexistent";
    proxy.fault = () => 401;
    const rotated = { cluster: { kubeconfig: ambient }, spec: { zone: "b" } };
    await resource.up(rotated).finally(() => (process.env.KUBECONFIG = ambient));
    expect((await live("rotated")).spec.zone).toBe("b");
  });
});

describe("what the cluster would refuse", () => {
  const guarded = (more: any = {}) => ({
    ...base,
    ...more,
    metadata: { labels: { guarded: "yes", ...more.labels } },
    labels: undefined,
  });
  const owned = guarded({ labels: { owner: "ml" } });
  const REFUSAL = "a widget needs the label owner";

  beforeAll(async () => {
    const apiVersion = "admissionregistration.k8s.io/v1";
    const metadata = { name: "owners" };
    const rule = {
      apiGroups: ["test.example"],
      apiVersions: ["*"],
      operations: ["CREATE", "UPDATE"],
      resources: ["widgets"],
    };
    const spec = {
      matchConstraints: { resourceRules: [rule], objectSelector: { matchLabels: { guarded: "yes" } } },
      validations: [{ expression: "'owner' in object.metadata.labels", message: REFUSAL, reason: "Forbidden" }],
    };
    const binding = { policyName: "owners", validationActions: ["Deny"] };
    await world.apply(
      { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec },
      { apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding },
    );
    const probe = JSON.stringify({
      ...raw("probe", { zone: "a" }),
      metadata: { name: "probe", labels: { guarded: "yes" } },
    });
    await eventually(() =>
      expect(world.kubectl(["create", "--dry-run=server", "-f", "-"], probe)).rejects.toThrow(REFUSAL),
    );
  });

  test("fails the preview of a create and of an update, which write nothing", async () => {
    const resource = stackOf().resource("Widget", "policed");
    expect((await resource.preview(guarded())).errors).toEqual([expect.stringContaining(REFUSAL)]);
    succeeded(await resource.preview(owned));
    expect(await live("policed")).toBeUndefined();

    await resource.up(owned);
    const { metadata } = await live("policed");
    expect((await resource.preview(guarded())).errors).toEqual([expect.stringContaining(REFUSAL)]);
    succeeded(await resource.preview({ ...owned, spec: { zone: "a", size: 2 } }));
    expect((await live("policed")).metadata).toEqual(metadata);
  });

  test("stops a replacement before its delete, also with no preview", async () => {
    const resource = stackOf().resource("Widget", "spared");
    await resource.up(owned);
    const { uid } = (await live("spared")).metadata;
    expect((await resource.tryUp(guarded({ spec: { zone: "b" } }))).errors).toEqual([expect.stringContaining(REFUSAL)]);
    expect((await live("spared")).metadata.uid).toBe(uid);
  });

  test("is a warning where something that the resource waits for may change it", async () => {
    const outcome = await stackOf()
      .resource("Widget", "early")
      .preview(guarded({ hints: { dependent: true } }));
    expect(outcome).toMatchObject({
      errors: [],
      warnings: [expect.stringMatching(`${REFUSAL}.* unless what it depends on`)],
    });
  });

  test("is asked once of a role that may not write, and not at all if nothing changes", async () => {
    const path = join(world.sandbox.directory, "previewer");
    writeFileSync(path, await kubeconfigWithRole(world, "previewer"));
    const previewer = await FaultyProxy.start(path);
    const stack = world.driver();
    const queues = (priority: number, kubeconfig: string) =>
      ["a", "b", "c"].map((name) => ({
        className: "Queue",
        name,
        args: { cluster: { ...cluster, kubeconfig }, spec: { priority } },
      }));
    const dryRuns = ({ requests }: FaultyProxy) =>
      requests.splice(0).filter(({ url }) => url.includes("dryRun")).length;
    try {
      proxy.requests.length = 0;
      succeeded(await stack.up(queues(1, proxy.kubeconfig)));
      succeeded(await stack.preview(queues(1, proxy.kubeconfig)));
      expect(dryRuns(proxy)).toBe(0);
      succeeded(await stack.preview(queues(2, proxy.kubeconfig)));
      expect(dryRuns(proxy)).toBe(3);
      expect(await stack.preview(queues(2, previewer.kubeconfig))).toMatchObject({ errors: [], warnings: [] });
      expect(dryRuns(previewer)).toBe(1);
    } finally {
      await previewer.stop();
    }
  });

  test("is not waited for where a webhook is down", async () => {
    proxy.requests.length = 0;
    proxy.fault = ({ url }) => (url.includes("dryRun") ? 500 : undefined);
    const program = ["a", "b"].map((name) => ({ className: "Widget", name: `unhooked-${name}`, args: proxied() }));
    const { errors, warnings } = await stackOf().preview(program);
    expect([errors, warnings]).toEqual([
      [],
      Array(2).fill(expect.stringContaining("Not checked whether the cluster would take")),
    ]);
    expect(proxy.requests.filter(({ url }) => url.includes("dryRun"))).toHaveLength(1);
  });
});

describe("a CRD that lacks a field", () => {
  const limited = { ...base, spec: { zone: "a", limit: 4 } };
  const fieldsOf = (crd: any) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;

  /** A CRD of another release, with `colour` in the place of `limit`. */
  async function installOther(plural: string, description?: string) {
    const crd: any = JSON.parse(JSON.stringify(generateCrd(widget(plural).crd)));
    Object.assign(fieldsOf(crd), { limit: undefined, colour: { type: "string" } });
    if (description) crd.spec.versions[0].schema.openAPIV3Schema.description = description;
    await world.apply(crd);
    await eventually(() => world.kubectl(["get", plural]));
    return stackOf({}, plural).resource("Widget", "w");
  }

  test("and is an operator's is refused in the preview, and a write of that field soon gives up", async () => {
    const resource = await installOther("olds", "The operator's own.");
    const refusal = "The cluster's CRD olds.test.example lacks spec.limit. Remove it, or upgrade the operator";
    for (const { errors } of [await resource.preview(limited), await resource.tryUp(limited)])
      expect(errors).toEqual([expect.stringContaining(refusal)]);
    await resource.up(base);

    proxy.requests.length = 0;
    const manifest = { metadata: { name: "x", namespace: "default" }, spec: limited.spec };
    const write = (await connect({ kubeconfig: proxy.kubeconfig })).apply(widget("olds").kind, manifest);
    await expect(write).rejects.toThrow("field not declared in schema");
    expect(proxy.requests.length).toBeLessThan(8);
  });

  test("and is this package's gets it under installCrds, and loses none", async () => {
    const resource = await installOther("earlies");
    expect((await resource.preview({ ...limited, cluster: {} })).errors[0]).toContain(
      "set cluster.installCrds to true",
    );
    succeeded(await resource.preview(limited));
    expect(fieldsOf(await world.get("crd", "earlies.test.example")).limit).toBeUndefined();

    await resource.up(limited);
    expect((await live("w", "earlies")).spec.limit).toBe(4);
    expect(fieldsOf(await world.get("crd", "earlies.test.example"))).toMatchObject({ limit: {}, colour: {} });
  });
});

describe("rendering", () => {
  const rendered = (directory: string, spec = {}) => ({
    cluster: { renderYamlToDirectory: join(world.sandbox.directory, directory), kubeconfig: proxy.kubeconfig },
    spec: { zone: "no", ...spec },
  });
  const path = (directory: string) => join(world.sandbox.directory, directory, "widget_default_file.yaml");

  test("one stable file follows the resource, and no cluster is contacted", async () => {
    proxy.requests.length = 0;
    const resource = stackOf().resource("Widget", "file");
    expect((await resource.up(rendered("out"))).outputs.mode).toBe("controller");
    const text = readFileSync(path("out"), "utf8");
    expect(parse(text, { version: "1.1" })).toMatchObject({
      kind: "Widget",
      metadata: { name: "file" },
      spec: { zone: "no" },
    });

    writeFileSync(path("out"), text.replace("size: 1", "size: 3"));
    expect((await resource.refresh()).step).toBe("update");
    await resource.up(rendered("out"));
    expect(readFileSync(path("out"), "utf8")).toBe(text);
    rmSync(path("out"));
    await resource.refresh();
    await resource.up(rendered("out"));

    expect((await resource.up(rendered("moved"))).step).toBe("update");
    expect([readdirSync(join(path("out"), "..")), readFileSync(path("moved"), "utf8")]).toEqual([[], text]);
    await resource.destroy();
    expect([readdirSync(join(path("moved"), "..")), proxy.requests]).toEqual([[], []]);
  });

  test("another stack's file is not overwritten", async () => {
    await stackOf().resource("Widget", "file").up(rendered("taken"));
    expect(
      (
        await stackOf()
          .resource("Widget", "file")
          .preview(rendered("taken", { size: 2 }))
      ).errors[0],
    ).toContain("belongs to");
    expect(readFileSync(path("taken"), "utf8")).toContain("size: 1");
  });
});

describe("passing faults", () => {
  test.each([429, 500, 503, "reset", "lose-reply"] as const)(
    "a whole life survives %s on each request's first try",
    async (fault) => {
      const failed = new Set<string>();
      proxy.fault = ({ method, url }) => (failed.size < failed.add(method + url).size ? fault : undefined);
      const name = `faulty-${fault}`;
      const resource = stackOf().resource("Widget", name);
      await resource.up(proxied());
      failed.clear();
      await resource.up({ ...proxied(), spec: { zone: "a", size: 2 } });
      expect(await live(name)).toMatchObject({ spec: { size: 2 }, status: { phase: "Ready" } });
      await resource.destroy();
      expect(await live(name)).toBeUndefined();
    },
  );

  test("a write that arrives late, as the first copy of a repeated one can, changes nothing", async () => {
    const report = afterWrite(({ object, request }) => object.writeStatus({ phase: `Size ${request.args.spec.size}` }));
    const disown = { apply: (_: unknown, { object }: any) => object.disown({ removeFields: true }) };
    // Its spec has to be valid with none of our fields.
    await world.apply(raw("overtaken", { zone: "a" }));
    const stack = stackOf({ ...report, delete: disown });
    const resource = stack.resource("Widget", "overtaken");
    const requests = jest.spyOn(Kube.prototype, "request");
    await resource.up({ ...base, adopt: true });
    await world.patch("widgets", "overtaken", { spec: { limit: 9 } });
    await resource.up({ cluster, spec: { zone: "a", size: 2 } });
    stack.stackName = "overtaken";
    await resource.up({ cluster, spec: { zone: "a", size: 2 } });
    await resource.destroy();
    const writes = requests.mock.calls.map(([request]) => request).filter(({ method }) => method !== "GET");
    requests.mockRestore();

    await stackOf(report)
      .resource("Widget", "overtaken")
      .up({ cluster, spec: { zone: "a", size: 3, limit: 9 }, adopt: true });
    const [newer, kube] = [await live("overtaken"), await connect()];
    for (const write of writes) await expect(kube.request(write)).rejects.toMatchObject({ status: 409 });
    expect(writes.filter(({ path }) => path.endsWith("/status"))).toHaveLength(2);
    expect(await live("overtaken")).toEqual(newer);
  });

  test("a status is written although someone has changed the object since it was read", async () => {
    const hooks = afterWrite(async ({ object }) => {
      await world.patch("widgets", "labelled", { metadata: { labels: { theirs: "1" } } });
      await object.writeStatus({ phase: "Ready" });
    });
    await stackOf(hooks).resource("Widget", "labelled").up(base);
    expect(await live("labelled")).toMatchObject({ metadata: { labels: { theirs: "1" } }, status: { phase: "Ready" } });
  });

  test("a refresh ends at customTimeouts.read, also while a request is being retried", async () => {
    const resource = stackOf().resource("Widget", "stalled");
    await resource.up({ ...proxied(), customTimeouts: { read: "1s" } });
    proxy.fault = ({ url }) => (url.endsWith("/widgets/stalled") ? 503 : undefined);
    expect(await resource.tryRefresh()).toMatchObject({
      errors: [expect.stringMatching(/Timed out after 1s.*customTimeouts.read/)],
      outputs: expect.anything(),
    });
  });

  test("a kind that is not served for a moment is not taken for a deleted object", async () => {
    const resource = stackOf().resource("Widget", "unserved");
    await resource.up(proxied());
    let misses = 2;
    proxy.fault = ({ url }) => (url.endsWith("/widgets/unserved") && misses-- > 0 ? 404 : undefined);
    expect([(await resource.refresh()).step, misses]).toEqual(["same", -1]);

    misses = 2;
    proxy.fault = ({ method }) => (method === "DELETE" && misses-- > 0 ? 404 : undefined);
    await resource.destroy();
    expect([await live("unserved"), misses]).toEqual([undefined, -1]);
  });

  test("a hook's list waits for a kind that is not served, and is empty for one that has no CRD or is optional", async () => {
    const lists: string[][] = [];
    const { kind } = widget();
    const kinds = [kind, widget("unknowns").kind, { ...kind, apiVersion: "test.example/v9", optional: true }];
    async function listAll({ kube }: any) {
      let misses = 2;
      proxy.fault = ({ url }) => (url.includes("/v1/widgets?") && misses-- > 0 ? 404 : undefined);
      for (const each of kinds) lists.push((await kube.list(each)).map(({ metadata }: any) => metadata.name));
    }
    const resource = stackOf(beforeDelete(listAll)).resource("Widget", "lister");
    await resource.up(proxied());
    await resource.destroy();
    expect(lists).toEqual([expect.arrayContaining(["first", "lister"]), [], []]);
  });

  test("a deployment outlasts a restart of the API server", async () => {
    let restart: Promise<void> | undefined;
    const hooks = beforeWrite(() => void (restart ??= world.sandbox.restartApiServer()));
    const program = ["a", "b", "c"].map((name) => ({ className: "Widget", name: `restart-${name}`, args: base }));
    succeeded(await stackOf(hooks).up(program));
    await restart;
    expect((await live("restart-c")).status).toEqual({ phase: "Ready" });
  });
});
