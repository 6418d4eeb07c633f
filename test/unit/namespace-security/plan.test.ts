import { runChecks } from "../../../provider/framework/diagnostics";
import { commonGuards, type Trigger } from "../../../provider/framework/guards";
import { effectsOf, type Plan } from "../../../provider/framework/hooks";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { hooks } from "../../../provider/resources/namespace-security/hooks";
import { annotationsFor } from "../../../provider/resources/namespace-security/ids/allocation";
import { parseNamespaceIds } from "../../../provider/resources/namespace-security/ids/namespace-ids";
import { schema } from "../../../provider/resources/namespace-security/schema";

const LEVEL = "pod-security.kubernetes.io/enforce";
const VALUES = { uidRange: "1000000000/10000", supplementalGroups: "1000000000/10000", mcs: "s0:c1,c0" };
const ENFORCED = { "compute-fleet/enforce": "deny", "compute-fleet/inject-defaults": "true", [LEVEL]: "restricted" };
const borrowing = { createNamespace: false };

const args = (spec = {}, more = {}): any => schema.parse({ metadata: { name: "team" }, spec, ...more });
const rendered = (directory: string) =>
  args({ uidRange: VALUES.uidRange }, { cluster: { renderYamlToDirectory: directory } });
const object = (kind: string, name: string, body = {}) => ({ kind, metadata: { name, uid: name }, ...body });
const namespace = (labels = {}, annotations = {}) => ({ metadata: { name: "team", uid: "uid", labels, annotations } });
const allocated = (labels = {}) =>
  namespace(labels, { ...annotationsFor(VALUES), "compute-fleet/policy-revision": "2" });
const web = object("Deployment", "web", { spec: { template: { spec: { containers: [{}], hostNetwork: true } } } });

/** The request's members for a resource that was deployed with `spec`. */
function deployed(spec = {}, more = {}) {
  const state = { status: VALUES, privateState: { allocation: VALUES, policyRevision: 2, ...more } };
  return { ...state, prior: { ...state, args: args(spec), mode: "direct", unfinished: false } };
}

const programOf = (...others: any[]) => ({
  summarize(_: string, summary: any) {
    const value = summary.create();
    for (const other of others) summary.add(value, other);
    return value;
  },
});

const requestOf = (members: object): any => ({
  args: args(),
  mode: "direct",
  store: "cluster",
  privateState: {},
  program: programOf(),
  ...members,
});

function summarize(plan: Plan, trigger: Trigger, switches: any) {
  const effects = effectsOf(plan);
  const guarded = runChecks<any>([...commonGuards, ...hooks.guards!], { effects, trigger, args: switches });
  const diagnostics = [...(plan.diagnostics ?? []), ...guarded];
  return {
    steps: plan.steps.map(({ action }) => action).join(" "),
    effects: effects.map(({ verb, target, loss }) => `${verb} ${target.kind} ${target.name}${loss ? " (loss)" : ""}`),
    diagnostics: diagnostics.map(({ severity, path }) => `${severity} ${path.join(".")}`),
  };
}

describe("a create or an update", () => {
  const plan = (members: object, observed = {}) =>
    hooks.deploy.plan(requestOf(members), { stage: "preview", mutatingVersion: "v1", ...observed });
  const outcome = (members: any, observed = {}) =>
    summarize(plan(members, observed), members.adopting ? "adoption" : "edit", requestOf(members).args);
  const off = args({ enforce: "off" });

  test("of a borrowed namespace that has been deleted is refused in the preview", () => {
    expect(outcome({ ...deployed(borrowing), args: args(borrowing) }).diagnostics).toEqual(["error metadata.name"]);
    const dependent = { args: args(borrowing), dependent: true };
    expect(outcome({ ...deployed(), ...dependent }).diagnostics).toEqual(["error metadata.name"]);
    expect(outcome({ ...deployed(borrowing), ...dependent }).diagnostics).toEqual([]);
  });

  test.each<[string, object, string]>([
    ["a new namespace", {}, "installPolicies createNamespace removeForeignRules waitForPolicies"],
    ["one with no enforcement", { args: off }, "createNamespace"],
    [
      "one with exemptions and no wait",
      { args: args({ exemptServiceAccounts: ["rdma"] }, { wait: false }) },
      "installPolicies createNamespace removeForeignRules",
    ],
    ["one that was deleted by hand", { ...deployed({ enforce: "off" }), args: off }, "createNamespace"],
    [
      "a borrowed one",
      { args: args(borrowing), object: namespace(), adopting: true },
      "installPolicies annotateNamespace writeNamespace removeForeignRules waitForPolicies",
    ],
    [
      "the end of enforcement",
      { ...deployed(), args: off, object: allocated(ENFORCED) },
      "annotateNamespace writeNamespace waitForPolicies",
    ],
    [
      "a level that goes back to its manager",
      { ...deployed({}, { overwrittenLabels: { [LEVEL]: "baseline" } }), args: off, object: allocated(ENFORCED) },
      "annotateNamespace restoreLabels writeNamespace restoreLabels writeNamespace waitForPolicies",
    ],
    ["OpenShift", { mode: "controller" }, "writeNamespace waitForOpenShift"],
    ["OpenShift with no wait", { mode: "controller", args: args({}, { wait: false }) }, "writeNamespace"],
    ["a file", { store: "directory", mode: "controller", args: rendered("a") }, "writeNamespace syncPolicyFiles"],
    [
      "a file that moves",
      {
        store: "directory",
        mode: "controller",
        args: rendered("b"),
        prior: { args: rendered("a"), mode: "controller", privateState: {} },
      },
      "writeNamespace syncPolicyFiles syncPolicyFiles",
    ],
  ])("the steps of %s", (_, members, steps) => {
    expect(outcome(members)).toEqual({ steps, effects: [], diagnostics: [] });
  });

  test("another manager's label is recorded with the write that overwrites it", () => {
    const { steps } = plan(
      {
        args: args(borrowing, { metadata: { name: "team", labels: { a: "ours" } } }),
        object: namespace({ a: "theirs" }),
      },
      { overwrittenLabels: { [LEVEL]: "baseline" } },
    );
    const overwrittenLabels = { a: "theirs", [LEVEL]: "baseline" };
    expect(steps).toContainEqual(expect.objectContaining({ action: "writeNamespace", overwrittenLabels }));
  });

  test("the values of a create that never made its namespace are not asked for again", () => {
    const recordedAfter = (status?: object) =>
      (plan({ args: off, prior: { ...deployed().prior, status } }).steps[0] as any).ids.recorded;
    expect([recordedAfter(VALUES), recordedAfter(undefined)]).toEqual([VALUES, undefined]);
  });

  const lost = ["update Namespace team", "deny Deployment web (loss)"];
  const warned = { ...deployed({ enforce: "warn" }), object: allocated({ "compute-fleet/enforce": "warn" }) };
  test.each<[string, object, string[], string[]]>([
    ["going from warn to deny", warned, lost, ["error spec.enforce"]],
    [
      "a level alone",
      { ...warned, args: args({ enforce: "off", podSecurity: "baseline" }) },
      lost,
      ["error spec.podSecurity"],
    ],
    [
      "borrowing",
      { args: args(borrowing), object: namespace(), adopting: true },
      lost,
      ["error spec.enforce", "warning spec.enforce"],
    ],
    [
      "an unknown wait",
      { ...warned, args: throwOnUnknown({ ...args(), wait: UNKNOWN }) },
      lost,
      ["error spec.enforce"],
    ],
    [
      "putting back what was switched off by hand",
      { ...deployed(), object: allocated() },
      ["update Namespace team", "deny Deployment web"],
      [],
    ],
    ["staying at warn", { ...warned, args: args({ enforce: "warn" }) }, [], []],
    ["staying at deny", { ...deployed(), object: allocated(ENFORCED) }, [], []],
  ])("what is denied by %s", (_, members, effects, diagnostics) => {
    expect(outcome(members, { workloads: [web] })).toMatchObject({ effects, diagnostics });
  });

  const plain = (metadata = {}, spec = {}) =>
    object("Deployment", "web", { spec: { template: { metadata, spec: { containers: [{}], ...spec } } } });
  const inQueue = (name: string) => ({ labels: { "kai.scheduler/queue": name } });
  const gpu = { containers: [{ resources: { limits: { "nvidia.com/gpu": "1" } } }] };
  const enforced = { ...deployed(), object: allocated(ENFORCED) };
  const queued = { ...enforced, args: args({ queues: { default: "vision" } }) };
  const moved = {
    ...deployed({ queues: { default: "old" } }),
    object: allocated({ ...ENFORCED, "compute-fleet/default-queue": "old" }),
    args: queued.args,
  };
  const injectedPod = { kind: "Pod", metadata: { name: "web", ...inQueue("old") }, spec: { containers: [{}] } };
  test.each<[string, object, any, string, string[]]>([
    ["IDs filled in unasked", warned, plain(), "update Deployment web (loss)", ["error spec.injectDefaults"]],
    [
      "IDs filled in on request",
      { ...warned, args: args({ injectDefaults: true }) },
      plain(),
      "update Deployment web",
      [],
    ],
    [
      "the end of injection",
      { ...enforced, args: args({ injectDefaults: false }) },
      plain(),
      "deny Deployment web (loss)",
      ["error spec.enforce"],
    ],
    ["a first queue", queued, plain({}, gpu), "update Deployment web", []],
    ["another default queue", moved, injectedPod, "update Pod web", []],
    [
      "a template in another queue",
      queued,
      plain(inQueue("speech")),
      "deny Deployment web (loss)",
      ["error spec.queues"],
    ],
    [
      "an owner in another queue",
      queued,
      { ...plain(), metadata: { name: "web", uid: "web", ...inQueue("speech") } },
      "deny Deployment web (loss)",
      ["error spec.queues"],
    ],
    [
      "a GPU of another scheduler",
      queued,
      plain({}, { ...gpu, schedulerName: "volcano" }),
      "deny Deployment web (loss)",
      ["error spec.queues"],
    ],
  ])("what becomes of a workload with %s", (_, members, workload, effect, diagnostics) => {
    expect(outcome(members, { workloads: [workload], hasKai: true })).toMatchObject({
      effects: ["update Namespace team", effect],
      diagnostics,
    });
  });

  test.each<[object, object, string[], string[]]>([
    [{ enforce: "warn" }, enforced, ["update Deployment web (loss)"], ["error spec.injectDefaults"]],
    [{ enforce: "off" }, enforced, ["update Deployment web (loss)"], ["error spec.injectDefaults"]],
    [{ enforce: "off", injectDefaults: false }, enforced, ["update Deployment web"], []],
    [{ enforce: "warn", injectDefaults: true }, enforced, [], []],
    [{}, moved, ["update Deployment web"], []],
  ])("what a workload no longer gets filled in under %j", (spec, members, effects, diagnostics) => {
    const observed = { workloads: [plain()], hasKai: true };
    expect(outcome({ ...members, args: args(spec) }, observed)).toMatchObject({ effects, diagnostics });
  });

  test("a cluster that cannot be asked yet may get every policy, which the first namespace says", () => {
    const effectsIn = (program: object) =>
      effectsOf(hooks.deploy.plan(requestOf({ store: "none", program }), undefined));
    const target = { kind: "ValidatingAdmissionPolicy", name: "compute-fleet-tenant-pods" };
    expect(effectsIn(programOf())).toContainEqual({ verb: "create", target, possible: true });
    expect(effectsIn(programOf(args({}, { metadata: { name: "earlier" } })))).toEqual([]);
  });

  const twin = { namespaces: new Map([["twin", parseNamespaceIds("twin", VALUES)]]) };
  const pinned = args({ uidRange: VALUES.uidRange });
  const other = (spec: object) => ({ program: programOf(args(spec, { metadata: { name: "other" } })) });
  const absent = { args: args(borrowing) };
  test.each<[string, object, object, string[]]>([
    ["a borrowed namespace that is missing", absent, {}, ["warning metadata.name"]],
    ["… that a dependency may make", { ...absent, dependent: true }, {}, []],
    ["… in a replacement", { ...absent, replaces: deployed().prior }, {}, ["error metadata.name"]],
    ["… in the deployment", { ...absent, dependent: true }, { stage: "deployment" }, ["error metadata.name"]],
    ["a cluster that fills nothing in", {}, { onlyValidates: true }, ["warning spec.injectDefaults"]],
    ["… as the program says", { args: args({ injectDefaults: false }) }, { onlyValidates: true }, []],
    ["a queue that is missing", queued, { queues: new Map([["vision", undefined]]) }, ["warning spec.queues.default"]],
    ["… that a dependency may make", { ...queued, dependent: true }, { queues: new Map([["vision", undefined]]) }, []],
    [
      "a queue that has children",
      queued,
      { queues: new Map([["vision", { status: { childQueues: ["a"] } }]]) },
      ["warning spec.queues.default"],
    ],
    [
      "a PodGroup in another queue",
      queued,
      { podGroups: [object("PodGroup", "a", { spec: { queue: "b" } })] },
      ["warning spec.queues"],
    ],
    ["an old cluster", {}, { versionWithoutPolicies: "v1.29.0" }, ["error spec.enforce"]],
    [
      "another pin, which the state and the namespace both contradict",
      { ...deployed(), args: args({ uidRange: "5/5" }), object: allocated(ENFORCED) },
      {},
      ["error spec.uidRange"],
    ],
    [
      "another pin for a file that becomes an object",
      {
        args: args({ uidRange: "1000010000/10000" }),
        replaces: { args: rendered("a"), mode: "direct", privateState: {} },
      },
      {},
      ["error spec.uidRange"],
    ],
    [
      "owning what was borrowed",
      { ...deployed(borrowing), object: allocated(ENFORCED) },
      {},
      ["error spec.createNamespace"],
    ],
    ["a sibling's pin", { args: pinned, ...other({ mcs: VALUES.mcs }) }, {}, ["error spec.uidRange"]],
    [
      "a sibling's allocator",
      other({ allocator: { mcsLabelsPerProject: 1 } }),
      {},
      ["error spec.allocator.mcsLabelsPerProject"],
    ],
    [
      "a race for a block",
      {},
      { forecast: { errors: [], race: { pinned: "a", unpinned: "team" } } },
      ["warning spec.uidRange"],
    ],
    ["a block that is shared", { object: allocated() }, twin, ["warning metadata.name"]],
    ["a pin that is taken on OpenShift", { mode: "controller", args: pinned }, twin, ["error spec.uidRange"]],
    ["a pin that is free on OpenShift", { mode: "controller", args: pinned }, {}, ["warning spec.uidRange"]],
    [
      "a lower level",
      { args: args({ podSecurity: "baseline" }), object: namespace({ [LEVEL]: "restricted" }) },
      {},
      ["warning spec.podSecurity"],
    ],
  ])("the diagnostics of %s", (_, members, observed, diagnostics) => {
    expect(outcome(members, observed).diagnostics).toEqual(diagnostics);
  });

  test.each([
    [args(), false],
    [args(borrowing), true],
    [{ ...args(borrowing), metadata: { name: "team", labels: UNKNOWN } }, true],
  ])("only createNamespace decides whether it borrows, with nothing observed", (given, borrowsObject) => {
    const request = requestOf({ args: throwOnUnknown(given), store: "none" });
    expect(hooks.deploy.plan(request, undefined)).toMatchObject({ borrowsObject, diagnostics: [] });
  });
});

describe("a delete", () => {
  const requestWith = (members: object) => requestOf({ ...deployed(), object: allocated(ENFORCED), ...members });
  function outcome(members: object, contents: object[] = []) {
    const request = requestWith(members);
    const trigger = !request.successor ? "delete" : request.forced ? "forcedReplacement" : "replacement";
    return summarize(hooks.delete!.plan(request, { contents }), trigger, request.successor ?? request.args);
  }
  const overwritten = deployed({}, { overwrittenLabels: { [LEVEL]: "baseline" } });
  const file = { store: "directory", mode: "controller", args: rendered("a") };

  test.each<[string, object, string]>([
    ["its own namespace", {}, "deleteNamespace retireBlock"],
    ["one that is gone", { object: undefined }, "retireBlock"],
    ["one on OpenShift", { mode: "controller" }, "deleteNamespace"],
    ["a borrowed one", { args: args(borrowing) }, "disownNamespace"],
    [
      "one with labels to put back",
      { args: args(borrowing), ...overwritten },
      "restoreLabels disownNamespace restoreLabels",
    ],
    ["a file", file, "deleteNamespace syncPolicyFiles"],
    ["a cluster that is given up", { store: "none", object: undefined }, ""],
  ])("the steps of %s", (_, members, steps) => {
    expect(outcome(members)).toEqual({ steps, effects: [], diagnostics: [] });
  });

  const [claim, tpu] = [object("PersistentVolumeClaim", "data"), object("TPUNode", "trainer")];
  const claimLost = ["delete PersistentVolumeClaim data (loss)"];
  test.each<[string, object, object[], string[], string[]]>([
    ["a workload", {}, [web], ["delete Deployment web (loss)"], ["error onDelete"]],
    ["a TPU", {}, [tpu], ["delete TPUNode trainer (loss)"], ["error onDelete"]],
    ["a claim", {}, [claim], claimLost, ["error onDelete"]],
    [
      "a claim that is given up",
      { args: args({}, { deleteVolumes: true }) },
      [claim],
      ["delete PersistentVolumeClaim data"],
      [],
    ],
    ["onDelete", { args: args({}, { onDelete: "delete" }) }, [claim], claimLost, ["info onDelete"]],
    [
      "a replacement whose program no longer gives claims up",
      { args: args({}, { deleteVolumes: true }), successor: args(), forced: true },
      [claim],
      claimLost,
      ["error onDelete"],
    ],
    [
      "a replacement that would only borrow",
      { successor: args(borrowing), forced: true },
      [],
      [],
      ["error spec.createNamespace"],
    ],
    ["a file that becomes an object", { ...file, successor: args() }, [], [], ["error cluster.renderYamlToDirectory"]],
  ])("the effects with %s", (_, members, contents, effects, diagnostics) => {
    expect(outcome(members, contents)).toMatchObject({ effects, diagnostics });
  });

  test.each<[string, object, object]>([
    ["a namespace", {}, { neverMade: false, successor: undefined, stack: "recorded" }],
    ["a create that failed early", { object: undefined, status: undefined }, { neverMade: true }],
    ["a create that failed late", { status: undefined }, { neverMade: false }],
    ["a replacement", { successor: args(), forced: true }, { successor: { stack: "running" } }],
  ])("the retirement after %s", (_, members, retirement) => {
    const request = requestWith({ stackId: "recorded", runningStackId: "running", ...members });
    expect(hooks.delete!.plan(request, { contents: [] }).steps.at(-1)).toMatchObject({ retirement });
  });

  test.each<[string, object, string, string[]?]>([
    ["a namespace", {}, "endEnforcement disownNamespace", ["update Namespace team"]],
    ["one on OpenShift", { mode: "controller" }, "disownNamespace"],
    ["a file", file, "disownNamespace"],
  ])("the release of %s", (_, members, steps, effects = []) => {
    const request = requestWith(members);
    expect(summarize(hooks.release!.plan(request, {}), "delete", request.args)).toEqual({
      steps,
      effects,
      diagnostics: [],
    });
  });
});
