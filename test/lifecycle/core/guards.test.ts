// What the framework keeps from being lost or leaked, whatever the resource.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { error, warning } from "../../../provider/framework/diagnostics";
import { Driver, succeeded, UNKNOWN } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { afterWrite, beforeDelete, beforeRelease, beforeWrite, widget } from "../../support/widget";
import { eventually, useSandbox } from "../../support/world";

const world = useSandbox();
const [OWNER, STACK] = ["compute-fleet/owner", "compute-fleet/stack"];
const cluster = { installCrds: true };
// The time-out cuts short the wait for other deletes of the same stack.
const base = { cluster, spec: { zone: "a" }, customTimeouts: { delete: "1s" } };
const moved = { ...base, spec: { zone: "b" } };

const live = (name: string) => world.get("widgets", name);
const uidOf = async (name: string) => (await live(name))?.metadata.uid;
const folder = (name: string) => join(world.sandbox.directory, name);

const effectOn = (verb: string, kind: string, name: string, more = {}) => ({ verb, target: { kind, name }, ...more });
const planOf = (...effects: object[]) => ({ steps: [{ action: "work", effects }] });

/** A stack of one widget. `users` are the pods that its delete would lose, and `calls` the actions that took it down. */
function setUp(name: string, overrides: any = {}) {
  const [users, calls]: [string[], string[]] = [[], []];
  const remove = {
    ...beforeDelete(() => calls.push("delete")).delete,
    observe: async () => ({ pods: [...users] }),
    plan: (_: unknown, { pods = [], notChecked }: any = {}) => ({
      ...planOf(...pods.map((pod: string) => effectOn("delete", "Pod", pod, { loss: true }))),
      notChecked,
    }),
    ...overrides.delete,
  };
  const type = widget("widgets", { ...beforeRelease(() => calls.push("release")), ...overrides, delete: remove });
  const stack = new Driver(name, [type]);
  const force = (args: object) => stack.up([{ className: "Widget", name, args }], { replace: [name] });
  return { stack, resource: stack.resource("Widget", name), users, calls, force };
}

/** Makes a deployed widget what release 0.1 would have left: format 1, and no stack id. */
async function downgrade(stack: Driver, name: string) {
  Object.assign(stack.outputs(name).record, { format: 1, stackId: undefined });
  await world.patch("widgets", name, { metadata: { annotations: { [STACK]: null } } });
}

let proxy: FaultyProxy;
beforeAll(async () => void (proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!)));
afterAll(() => proxy.stop());
afterEach(() => (proxy.fault = () => undefined));

describe("onDelete", () => {
  test('by default a thing in use stays, and "delete" says what goes with it', async () => {
    const { resource, users, calls } = setUp("busy");
    await resource.up(base);
    users.push(...Array.from({ length: 40 }, (_, n) => `p${n}`));
    expect((await resource.tryDestroy()).errors).toEqual([
      expect.stringMatching(/in use by Pod "p0", .* \d+ more\. Remove them.*onDelete: "delete".*onDelete: "release"/),
    ]);
    expect([calls, await live("busy")]).toEqual([[], expect.anything()]);

    expect((await resource.up({ ...base, onDelete: "delete" })).step).toBe("update");
    expect((await resource.destroy()).messages.join()).toContain('deleted although it is in use by Pod "p0"');
    expect([calls, await live("busy")]).toEqual([["delete"], undefined]);
  });

  test("a delete waits for users that the same destroy is removing", async () => {
    let looks = 0;
    const { resource } = setUp("emptied", { delete: { observe: async () => ({ pods: ++looks < 3 ? ["a"] : [] }) } });
    await resource.up({ cluster, spec: base.spec });
    await resource.destroy();
    expect([looks, await live("emptied")]).toEqual([3, undefined]);
  });

  test("what cannot be listed is not idle in a delete, and not checked in a preview", async () => {
    const observe = ({ kube }: any) =>
      kube.list(widget().kind).catch(({ message }: Error) => ({ notChecked: [message] }));
    const { resource } = setUp("blind", { delete: { observe } });
    const args = { ...base, cluster: { ...cluster, kubeconfig: proxy.kubeconfig } };
    await resource.up(args);
    proxy.fault = ({ url }) => (url.includes("/v1/widgets?") ? 403 : undefined);
    expect(await resource.preview({ ...args, spec: moved.spec })).toMatchObject({
      errors: [],
      warnings: [expect.stringContaining("Not checked whether it is in use")],
    });
    expect((await resource.tryDestroy()).errors[0]).toContain("Whether it is in use cannot be told");
    expect(await live("blind")).toBeDefined();

    await resource.up({ ...args, onDelete: "delete" });
    await resource.destroy();
    expect(await live("blind")).toBeUndefined();
  });

  test("a resource's own refusal is not lifted", async () => {
    const guard = ({ trigger }: any) => (trigger === "delete" ? [error(["allowDestroy"], "Set allowDestroy.")] : []);
    const { resource } = setUp("precious", { guards: [guard] });
    await resource.up({ ...base, onDelete: "delete" });
    expect((await resource.tryDestroy()).errors[0]).toContain("Set allowDestroy.");
    expect(await live("precious")).toBeDefined();
  });

  test('"release" leaves it working and with no owner, and an adoption has to name its labels', async () => {
    const { resource, users, calls } = setUp("freed");
    const args = { ...base, metadata: { labels: { team: "a" } } };
    await resource.up({ ...args, onDelete: "release" });
    const before = await live("freed");
    users.push("p");
    await resource.destroy();
    const after = await live("freed");
    expect([calls, after.metadata.annotations, after.spec]).toEqual([["release"], undefined, before.spec]);

    const adopter = setUp("adopter").stack.resource("Widget", "freed");
    expect((await adopter.preview({ ...base, adopt: true })).errors[0]).toContain('metadata.labels.team is "a"');
    await adopter.up({ ...args, adopt: true });
    expect((await live("freed")).metadata).toMatchObject({
      uid: before.metadata.uid,
      annotations: { [OWNER]: adopter.urn() },
    });
  });

  test('"release" leaves a rendered file, with no owner', async () => {
    const { resource } = setUp("filed");
    await resource.up({ ...base, cluster: { renderYamlToDirectory: folder("filed") }, onDelete: "release" });
    await resource.destroy();
    const text = readFileSync(join(folder("filed"), "widget_default_filed.yaml"), "utf8");
    expect([text.includes("zone: a"), text.includes(OWNER)]).toEqual([true, false]);
  });
});

describe("a plan", () => {
  const resized = { ...base, spec: { zone: "a", size: 2 } };

  /** Resets the hosts that it finds broken. Each look takes the next answer, and the last one stays. */
  function setUpRepair(name: string, possible = false) {
    const [looks, applied]: [string[][], object[]] = [[[]], []];
    const deploy = {
      observe: async () => (looks.length > 1 ? looks.shift() : looks[0]),
      plan: (_: unknown, hosts: string[] = []) =>
        planOf(...hosts.map((host) => effectOn("reset", "host", host, { possible }))),
      apply: (steps: any[], { object }: any) => (applied.push(...steps[0].effects), object.write()),
    };
    return { ...setUp(name, { deploy }), looks, applied };
  }

  test("is printed by the preview, and its steps are the ones that the deployment runs", async () => {
    const { resource, looks, applied } = setUpRepair("mended");
    await resource.up(base);
    looks.splice(0, 1, ["a", "b"]);
    expect([(await resource.preview(resized)).messages, applied]).toEqual([
      ['Widget "mended": spec.size 1 → 2.', 'Widget "mended": Resets hosts "a" and "b".'],
      [],
    ]);
    await resource.up(resized);
    expect(applied).toMatchObject([{ target: { name: "a" } }, { target: { name: "b" } }]);
  });

  test("that would destroy more than its preview named stops before it changes anything", async () => {
    const { resource, looks, applied } = setUpRepair("overreaching");
    await resource.up(base);
    looks.splice(0, 1, ["a"], ["a", "b"]);
    expect((await resource.tryUp(resized)).errors).toEqual([
      expect.stringContaining('It would have to reset host "b", which the preview did not name'),
    ]);
    expect([applied, (await live("overreaching")).spec.size]).toEqual([[], 1]);
    await resource.up(resized);
    expect(applied).toHaveLength(2);
  });

  test("may destroy less than its preview named", async () => {
    const { resource, looks, applied } = setUpRepair("modest", true);
    await resource.up(base);
    looks.splice(0, 1, ["a", "b"], ["b"]);
    expect((await resource.up(resized)).messages).toEqual([
      'Widget "modest": spec.size 1 → 2.',
      'Widget "modest": May reset hosts "a" and "b".',
    ]);
    expect(applied).toMatchObject([{ target: { name: "b" } }]);
  });

  test("holds the work to its effects, and to the guards, for what only the work discovers", async () => {
    let found: object[] = [];
    const deploy = {
      ...beforeWrite((context) => context.assertPlanned(found)).deploy,
      plan: () => planOf(effectOn("wipe", "host", "a", { possible: true })),
    };
    const { resource } = setUp("surprised", { deploy });
    found = [effectOn("wipe", "host", "b", { loss: true })];
    expect((await resource.tryUp({ ...base, allowWipe: true })).errors[0]).toContain("which the preview did not name");
    found = [effectOn("wipe", "host", "a", { loss: true })];
    expect((await resource.tryUp(base)).errors[0]).toContain("Set allowWipe");
    expect(await live("surprised")).toBeUndefined();
    await resource.up({ ...base, allowWipe: true });
  });
});

describe("a replacement", () => {
  const wiping = { delete: { plan: () => planOf(effectOn("wipe", "disk", "data", { loss: true })) } };

  test("under an alias is not taken for a forced one, and so needs allowWipe", async () => {
    const { stack, resource, calls } = setUp("aliased", wiping);
    await resource.up(base);
    const renamed = (args: object) => [
      { className: "Widget", name: "renamed", alias: "aliased", args: { ...args, metadata: { name: "aliased" } } },
    ];
    for (const { errors } of [await stack.preview(renamed(moved)), await stack.up(renamed(moved))])
      expect(errors[0]).toContain("Set allowWipe");
    expect(calls).toEqual([]);
    expect(succeeded(await stack.up(renamed({ ...moved, allowWipe: true }))).steps).toEqual({ renamed: "replace" });
  });

  test("is refused while the old one is in use, forced or not, and goes by the new program's onDelete", async () => {
    const { resource, users, calls, force } = setUp("swapped");
    await resource.up({ ...base, onDelete: "delete" });
    const uid = await uidOf("swapped");
    users.push("p");
    for (const { errors } of [await resource.preview(moved), await force(base)])
      expect(errors[0]).toContain('It cannot be replaced while it is in use by Pod "p"');
    expect([calls, await uidOf("swapped")]).toEqual([[], uid]);

    await resource.up(base);
    await resource.up({ ...moved, onDelete: "delete" });
    expect((await live("swapped")).spec.zone).toBe("b");
  });

  test("that an unknown value may not cause only warns of its guards", async () => {
    const { resource, users } = setUp("perhaps");
    await resource.up(base);
    users.push("p");
    expect(await resource.preview({ ...base, spec: { zone: UNKNOWN } })).toMatchObject({
      errors: [],
      warnings: [expect.stringContaining("If it turns out to be replaced: It cannot be replaced")],
    });
  });

  test("needs allowWipe, for which --replace stands and replacementTrigger does not", async () => {
    const { resource, force } = setUp("wiped", wiping);
    await resource.up(base);
    const uids = [await uidOf("wiped")];
    expect((await resource.preview(moved)).errors[0]).toContain("Set allowWipe");
    expect((await force({ ...base, hints: { replaceOption: "replacementTrigger" } })).errors[0]).toContain(
      "The option replacementTrigger replaces it",
    );
    uids.push(await uidOf("wiped"));
    succeeded(await force(base));
    uids.push(await uidOf("wiped"));
    await resource.up({ ...moved, allowWipe: true });
    uids.push(await uidOf("wiped"));
    expect(uids.map((uid) => uids.indexOf(uid))).toEqual([0, 0, 2, 3]);
  });

  test("is refused under retainOnDelete, also in the run that removes the option", async () => {
    const { resource } = setUp("retained");
    await resource.up({ ...base, retainOnDelete: true });
    for (const args of [{ ...moved, retainOnDelete: true }, moved])
      expect((await resource.preview(args)).errors[0]).toContain("cannot be done with the option retainOnDelete");
    await resource.up(base);
    expect((await resource.up(moved)).step).toBe("replace");
  });

  test("into a namespace that is missing deletes nothing, forced or not", async () => {
    const { resource, calls, force } = setUp("misplaced");
    await resource.up(base);
    const typo = { ...base, metadata: { namespace: "reserch" }, customTimeouts: { create: "500ms" } };
    expect((await resource.preview(typo)).errors[0]).toContain('metadata.namespace is "reserch", which does not exist');
    for (const { errors } of [await force(typo), await resource.tryUp({ ...typo, hints: { dependent: true } })])
      expect(errors[0]).toContain('waiting for the namespace "reserch"');
    expect([calls, await live("misplaced")]).toEqual([[], expect.anything()]);
  });

  test("deletes nothing when the new one cannot be made, or its name is taken", async () => {
    const observe = async ({ request, stage }: any) => ({
      isFull: stage === "beforeDelete" && request.args.spec.zone === "full",
    });
    function* check({ args, replaces }: any, observed: any) {
      if (observed?.isFull) yield error(["spec", "zone"], `It cannot leave ${replaces.args.spec.zone}.`);
      if (args.spec.zone === "bare") yield (replaces ? error : warning)(["spec", "zone"], "There is no image.");
    }
    const plan = (request: any, observed: any) => ({ steps: [], diagnostics: [...check(request, observed)] });
    const { resource, calls, force } = setUp("stuck", { deploy: { observe, plan } });
    await resource.up(base);
    await setUp("occupied").resource.up(base);
    for (const [change, message] of [
      [{ spec: { zone: "full" } }, "It cannot leave a."],
      [{ spec: { zone: "bare" } }, "There is no image."],
      [{ metadata: { name: "occupied" } }, "already exists and belongs to"],
    ] as const) {
      for (const { errors } of [await resource.tryUp({ ...base, ...change }), await force({ ...base, ...change })])
        expect(errors[0]).toContain(message);
    }
    expect([calls, (await live("stuck")).spec.zone]).toEqual([[], "a"]);
  });

  test('under "release" needs another name, and leaves the old one working', async () => {
    const { resource, users, force } = setUp("elder");
    await resource.up(base);
    users.push("p");
    const releasing = { ...moved, onDelete: "release" };
    for (const { errors } of [await resource.preview(releasing), await force(releasing)])
      expect(errors[0]).toContain("needs the name of what would be left working");
    await resource.up({ ...releasing, metadata: { name: "younger" } });
    const [elder, younger] = [await live("elder"), await live("younger")];
    expect([elder.spec.zone, elder.metadata.annotations, younger.spec.zone]).toEqual(["a", undefined, "b"]);
  });

  test.each([
    ["ordinary", {}],
    [
      "irreplaceable",
      {
        diff: (changes: any[]) =>
          changes.map((change) => (change.onChange === "replace" ? { ...change, onChange: "refuse" } : change)),
      },
    ],
  ])("of an %s object by a file never deletes, and takes a release", async (name, overrides) => {
    const { resource, calls, force } = setUp(name, overrides);
    await resource.up(base);
    const uid = await uidOf(name);
    const rendered = { ...base, cluster: { renderYamlToDirectory: folder(name) } };
    for (const { errors } of [await resource.preview({ ...rendered, onDelete: "delete" }), await force(rendered)])
      expect(errors).toEqual([expect.stringContaining('never deletes it. Set onDelete to "release"')]);
    await resource.up({ ...rendered, onDelete: "release" });
    expect([calls, await uidOf(name), readdirSync(folder(name))]).toEqual([
      ["release"],
      uid,
      [`widget_default_${name}.yaml`],
    ]);
  });
});

describe("two stacks with the same URNs", () => {
  const larger = { ...base, spec: { zone: "a", size: 2 } };

  test("the second is refused in the preview, until it takes the object on purpose", async () => {
    const { stack, resource, calls } = setUp("original");
    await resource.up(base);
    const twin = stack.twin().resource("Widget", "original");
    const [message] = (await twin.preview({ ...larger, adopt: true })).errors;
    expect(message).toContain(`of another stack with the same name (its id is ${stack.stackId})`);
    expect(message).toContain(`adopt: "${resource.urn()}"`);

    await twin.up({ ...larger, adopt: resource.urn() });
    expect((await resource.tryUp({ ...base, spec: { zone: "a", size: 3 } })).errors[0]).toContain("another stack");
    expect((await resource.destroy()).warnings[0]).toContain("so it is left alone");
    expect([calls, (await live("original")).spec.size]).toEqual([[], 2]);
  });

  test("cleaning up after a lost race leaves the winner's object", async () => {
    let overtake: (() => Promise<unknown>) | undefined;
    async function race({ privateState }: any) {
      privateState.held = true;
      const rival = overtake;
      overtake = undefined;
      await rival?.();
    }
    const { stack, resource, calls } = setUp("raced", beforeWrite(race));
    const [destroyed, refreshed] = [stack.twin(), stack.twin()].map((twin) => twin.resource("Widget", "raced"));
    overtake = () => ((overtake = () => resource.up(base)), refreshed!.tryUp(larger));
    expect((await destroyed!.tryUp(larger)).errors[0]).toContain("another stack with the same name");
    expect([destroyed!.outputs().record.unfinished, refreshed!.outputs().record.unfinished]).toEqual([true, true]);

    await destroyed!.destroy();
    expect((await refreshed!.refresh()).step).toBe("delete");
    expect([calls, (await live("raced")).spec.size, (await resource.refresh()).step]).toEqual([[], 1, "same"]);
  });

  test("a stack of release 0.1 is protected with no update, and can still be updated and replaced", async () => {
    const { stack, resource, force } = setUp("veteran");
    await resource.up(base);
    await downgrade(stack, "veteran");
    const { resourceVersion } = (await live("veteran")).metadata;
    expect((await resource.up(base)).step).toBe("same");

    const twin = stack.twin().resource("Widget", "veteran");
    expect(await twin.tryUp(larger)).toMatchObject({
      warnings: [expect.stringContaining("the deployment is refused before it changes anything")],
      errors: [expect.stringContaining("another stack with the same name")],
      outputs: undefined,
    });
    expect((await live("veteran")).metadata.resourceVersion).toBe(resourceVersion);

    await resource.up(larger);
    for (const replace of [() => resource.tryUp(moved), () => force(moved)]) {
      await downgrade(stack, "veteran");
      succeeded(await replace());
      expect((await live("veteran")).metadata.annotations[STACK]).toBe(stack.stackId);
    }
  });

  test("a stack that lost its id in a failed destroy keeps its objects, and can lift a guard with no cluster", async () => {
    const { stack, resource, force } = setUp("survivor");
    const args = { ...base, cluster: { ...cluster, kubeconfig: proxy.kubeconfig } };
    await resource.up(args);
    stack.stackId = "minted-anew";
    proxy.fault = () => 401;
    expect((await resource.up({ ...args, onDelete: "delete" })).outputs.onDelete).toBe("delete");

    proxy.fault = () => undefined;
    expect((await resource.refresh()).step).toBe("same");
    await resource.up(args);
    expect((await live("survivor")).metadata).toMatchObject({ generation: 1, annotations: { [STACK]: "minted-anew" } });
    succeeded(await force(args));
  });
});

describe("a secret in the spec", () => {
  const secret = { ...base, spec: { zone: "a", script: "planted" }, hints: { secretPaths: [["spec", "script"]] } };
  const hooks = afterWrite(({ object, request }) => object.writeStatus({ phase: `Ran ${request.args.spec.script}` }));

  test("reaches the hooks, but neither the object nor a plain output, and is no drift", async () => {
    const { resource } = setUp("discreet", hooks);
    const { spec, secrets, ...plain } = (await resource.up(secret)).outputs;
    expect([spec.script, secrets.status]).toEqual(["planted", { phase: "Ran planted" }]);
    expect(JSON.stringify([plain, await live("discreet")])).not.toContain("planted");
    expect((await resource.refresh()).step).toBe("same");

    await resource.up({ ...secret, hints: {} });
    expect((await live("discreet")).spec.script).toBe("planted");
  });

  test("is refused where the object would have to hold it", async () => {
    const { resource } = setUp("exposed");
    for (const [change, path] of [
      [{ mode: "controller" }, "spec.script"],
      [{ cluster: { renderYamlToDirectory: folder("exposed") } }, "spec.script"],
      [
        { spec: { zone: "a", ports: [{ port: 1 }] }, hints: { secretPaths: [["spec", "ports", "0"]] } },
        "spec.ports[0]",
      ],
    ] as const) {
      const { errors, outputs } = await resource.tryUp({ ...secret, ...change });
      expect([errors, outputs]).toEqual([[expect.stringContaining(`${path} is a secret, but`)], undefined]);
    }
  });

  test("that release 0.1 wrote into the object is taken out by the next up", async () => {
    const { stack, resource } = setUp("leaked", hooks);
    await resource.up({ ...secret, hints: {} });
    await downgrade(stack, "leaked");
    const stored = stack.state.get("leaked")!;
    stored.inputs.secretPaths = stored.outputs.secretPaths = secret.hints.secretPaths;

    const { step, outputs } = await resource.up(secret);
    expect([step, JSON.stringify([outputs.status, await live("leaked")])]).toEqual([
      "update",
      expect.not.stringContaining("planted"),
    ]);
    expect((await resource.up(secret)).step).toBe("same");
  });
});

test("a function among the inputs is refused", async () => {
  const { errors } = await setUp("copy").resource.preview({ ...base, hints: { functionPaths: [["spec", "limit"]] } });
  expect(errors).toEqual([expect.stringContaining("spec.limit is a function")]);
});

test("a new resource does not fall back on an ambient cluster that is ruled out, and a deployed one stays in its own", async () => {
  const { resource } = setUp("ambient");
  const ruledOut = { ...base, hints: { ambientRuledOut: "that is ruled out" } };
  expect((await resource.tryUp(ruledOut)).errors[0]).toContain("would use the ambient one, but that is ruled out");
  expect(await live("ambient")).toBeUndefined();
  await resource.up(base);
  expect((await resource.up(ruledOut)).step).toBe("same");
});

test("a deployment fails when a mutating webhook changes what it sent, but not when that only adds to it", async () => {
  const [key, cert] = [folder("webhook.key"), folder("webhook.crt")];
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=webhook";
  const address = ["-addext", "subjectAltName=IP:127.0.0.1"];
  execFileSync("openssl", [...request.split(" "), ...address, "-keyout", key, "-out", cert], { stdio: "ignore" });
  const server = https.createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (incoming, reply) => {
    const { apiVersion, kind, request }: any = await json(incoming);
    const changes = [
      { op: "add", path: "/spec/size", value: Math.min(request.object.spec.size, 4) },
      { op: "add", path: "/metadata/labels/seen", value: "yes" },
    ];
    const response = { uid: request.uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(changes)) };
    reply.setHeader("Content-Type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  try {
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await world.apply({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "MutatingWebhookConfiguration",
      metadata: { name: "cap" },
      webhooks: [
        {
          name: "cap.test.example",
          clientConfig: { url, caBundle: readFileSync(cert, "base64") },
          objectSelector: { matchLabels: { capped: "yes" } },
          rules: [
            {
              apiGroups: ["test.example"],
              apiVersions: ["*"],
              resources: ["widgets"],
              operations: ["CREATE", "UPDATE"],
            },
          ],
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
        },
      ],
    });
    const { resource } = setUp("capped");
    const sized = (size: number) => ({ ...base, metadata: { labels: { capped: "yes" } }, spec: { zone: "a", size } });
    let size = 0;
    await eventually(async () => {
      await resource.up(sized(1 + (size++ % 2)));
      expect((await live("capped")).metadata.labels.seen).toBe("yes");
    }, 20_000);

    for (let attempt = 0; attempt < 2; attempt++)
      expect((await resource.tryUp(sized(8))).errors[0]).toContain("The cluster stored spec.size as 4 and not 8");
    await resource.up(sized(4));
  } finally {
    server.closeAllConnections();
    server.close();
  }
});
