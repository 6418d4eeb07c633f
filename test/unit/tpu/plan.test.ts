// Requests and observations in; steps, effects and refusals out. Nothing is contacted.
import { runChecks } from "../../../provider/framework/diagnostics";
import { describeEffects } from "../../../provider/framework/effects";
import { commonGuards } from "../../../provider/framework/guards";
import { effectsOf } from "../../../provider/framework/hooks";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { planDelete, planRelease } from "../../../provider/resources/tpu/delete";
import { resolveOffline } from "../../../provider/resources/tpu/desired-node";
import { tpuNodeKind } from "../../../provider/resources/tpu/node/kind";
import { filterByIdentity } from "../../../provider/resources/tpu/observed-node";
import { planDeploy } from "../../../provider/resources/tpu/plan";
import { updateNode } from "../../../provider/resources/tpu/steps/update-node";
import { tpuVirtualMachineKind } from "../../../provider/resources/tpu/virtual-machine/kind";

const NAME = "projects/p/locations/us-central1-b/nodes/t";
const LABEL = "compute-fleet-id";
const common = { metadata: { name: "t", namespace: "ml" }, wait: true };
const projectRef = { external: "p" };
const V1 = {
  kind: tpuNodeKind as any,
  args: {
    ...common,
    api: "v1",
    spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
  },
  node: { name: NAME, api: "v1", acceleratorType: "v3-8", runtimeVersion: "2.13.0" },
};
const VM = {
  kind: tpuVirtualMachineKind as any,
  args: {
    ...common,
    spec: { projectRef, location: "us-central1-b", acceleratorType: "v6e-16", runtimeVersion: "base" },
  },
  node: { name: NAME, api: "v2", acceleratorType: "v6e-16", runtimeVersion: "base" },
};
type Tpu = typeof V1 | typeof VM;

const RECORDED = { creationId: "ours", node: NAME, createdAt: "at-1-0" };
const READY = { conditions: [{ type: "Ready", status: "True" }] };
const ABANDON = {
  metadata: { ...common.metadata, annotations: { "cnrm.cloud.google.com/deletion-policy": "abandon" } },
};
const NEW_VERSION = { tensorflowVersion: "2.14.0" };

const nodeOf = (tpu: Tpu, state: string, rest: object = {}) => ({
  node: { ...tpu.node, state, labels: { [LABEL]: "ours" }, ...rest },
});
const queuedOf = (state: string) => ({
  queued: { name: NAME.replace("nodes", "queuedResources"), state, settings: VM.node, labels: { [LABEL]: "ours" } },
});
const argsOf = (tpu: Tpu, { spec, ...rest }: any = {}) => ({
  ...tpu.args,
  ...rest,
  spec: { ...tpu.args.spec, ...spec },
});

function summarize(plan: any, trigger: any, args: any) {
  const effects = effectsOf(plan);
  const diagnostics = [...(plan.diagnostics ?? []), ...runChecks(commonGuards, { effects, trigger, args })];
  return {
    steps: plan.steps.map(({ action }: any) => action).join(" "),
    effects: effects.map(({ verb, loss, possible }) => `${verb}${loss ? "!" : ""}${possible ? "?" : ""}`).join(" "),
    refused: diagnostics.flatMap(({ severity, path }) => (severity === "error" ? path.join(".") : [])).join(" "),
    said: [...describeEffects(effects), ...diagnostics.map(({ message }) => message)].join("\n"),
    identity: plan.steps.find(({ action }: any) => action === "recordIdentity")?.privateState,
  };
}

/** `google: null` is a plan for which Google was not asked. `isNew` is a create, and anything else an update. */
function deploy(tpu: Tpu, { edit, found, google, shared, isNew, request }: any) {
  const args = throwOnUnknown(argsOf(tpu, edit));
  const recorded = isNew ? {} : RECORDED;
  const prior = isNew ? undefined : { args: tpu.args, mode: request?.mode ?? "direct", privateState: recorded };
  const observed: any = { now: Date.parse("2030-01-01"), shared, notChecked: [] };
  if (google !== null) {
    observed.google = {
      desired: tpu.kind.toDesiredNode(args, resolveOffline(args)),
      found: found && { name: NAME, creationId: "ours", foreign: false, ...found },
      ...{ recorded, newId: "new", emulated: false, cidrConflicts: [], ...google },
    };
  }
  const full = {
    urn: "urn",
    args,
    prior,
    mode: "direct",
    store: "cluster",
    secretPaths: [],
    privateState: recorded,
    ...request,
  };
  const plan = planDeploy(tpu.kind, full, observed);
  return summarize(plan, full.adopting || plan.adopts ? "adoption" : "edit", args);
}

const around = (steps: string) => `recordIdentity writeObject ${steps} writeStatus`.replace("  ", " ");
const SETTLE = "awaitNode deleteLostNode createNode";
const foreign = (tpu: Tpu, labels: object = {}, rest: object = {}) => ({
  ...nodeOf(tpu, "READY", { labels }),
  foreign: true,
  creationId: "theirs",
  ...rest,
});
const controller = (status?: object) => ({ mode: "controller", status, object: { metadata: {}, spec: V1.args.spec } });
const claimedBy = { object: { metadata: { annotations: { "compute-fleet/owner": "other" } } } };

// "!" marks a loss, and "?" an effect that is only possible.
test.each<[string, Tpu, object, string, string, string?]>([
  ["a create writes its object first", VM, { isNew: true }, around("createNode"), "create"],
  [
    "beside Config Connector the node comes first",
    V1,
    { isNew: true, shared: true },
    "recordIdentity createNode writeObject writeStatus",
    "create",
  ],
  ["with no cluster", VM, { isNew: true, request: { store: "directory" } }, around("createNode"), "create"],
  ["a node that matches", VM, { found: nodeOf(VM, "READY") }, around(""), ""],
  ["a stopped node is kept", VM, { found: nodeOf(VM, "STOPPED") }, around(""), ""],
  [
    "an edit in place",
    VM,
    { found: nodeOf(VM, "READY"), edit: { spec: { tags: ["a"] } } },
    around("updateNode"),
    "update",
  ],
  [
    "an edit of a stopped node",
    VM,
    { found: nodeOf(VM, "STOPPED"), edit: { spec: { tags: ["a"] } } },
    around("updateNode"),
    "update",
  ],
  [
    "an edit of one under repair",
    VM,
    { found: nodeOf(VM, "REPAIRING"), edit: { spec: { tags: ["a"] } } },
    around("updateNode"),
    "update",
    "spec",
  ],
  [
    "a reimage of a stopped node",
    V1,
    { found: nodeOf(V1, "STOPPED"), edit: { spec: NEW_VERSION, allowWipe: true } },
    around("updateNode"),
    "wipe!",
    "spec",
  ],
  ["a preempted node", VM, { found: nodeOf(VM, "PREEMPTED") }, around("deleteLostNode createNode"), "delete create"],
  ["a node on its way out", VM, { found: nodeOf(VM, "DELETING") }, around(SETTLE), "delete? create"],
  ["a killed run's node", VM, { found: nodeOf(VM, "CREATING") }, around(`${SETTLE} updateNode`), "delete? create?"],
  ["a request that is not waited for", VM, { found: queuedOf("ACCEPTED"), edit: { wait: false } }, around(""), ""],
  [
    "an edit of that request",
    VM,
    { found: queuedOf("ACCEPTED"), edit: { wait: false, spec: { tags: ["a"] } } },
    around("updateNode"),
    "update",
    "spec",
  ],
  [
    "a reimage",
    V1,
    { found: nodeOf(V1, "READY"), edit: { spec: NEW_VERSION } },
    around("updateNode"),
    "wipe!",
    "spec.tensorflowVersion",
  ],
  [
    "a reimage with allowWipe",
    V1,
    { found: nodeOf(V1, "READY"), edit: { spec: NEW_VERSION, allowWipe: true } },
    around("updateNode"),
    "wipe!",
  ],
  [
    "a reimage of a node that was not waited for",
    V1,
    { found: nodeOf(V1, "CREATING"), edit: { spec: NEW_VERSION } },
    around(`${SETTLE} updateNode`),
    "delete? create? wipe!",
    "spec.tensorflowVersion",
  ],
  [
    "a new version for a create that is resumed",
    V1,
    { isNew: true, found: nodeOf(V1, "CREATING"), edit: { spec: NEW_VERSION } },
    around(`${SETTLE} updateNode`),
    "delete? create? wipe",
  ],
  [
    "a new version for a lost node",
    V1,
    { found: nodeOf(V1, "PREEMPTED"), edit: { spec: NEW_VERSION } },
    around("deleteLostNode createNode"),
    "delete create",
  ],
  [
    "a new version under up --replace",
    V1,
    { isNew: true, found: nodeOf(V1, "READY"), edit: { spec: NEW_VERSION }, google: { mayBeForcedReplacement: true } },
    around("updateNode"),
    "wipe?",
  ],
  [
    "a reimage that only the state shows",
    V1,
    { google: null, edit: { spec: NEW_VERSION }, request: { status: READY } },
    "writeObject",
    "wipe!?",
    "spec.tensorflowVersion",
  ],
  [
    "a reimage beside an unknown label",
    V1,
    {
      found: nodeOf(V1, "READY"),
      edit: { spec: NEW_VERSION, metadata: { name: "t", labels: { a: UNKNOWN } } },
      request: { status: READY },
    },
    "writeObject",
    "wipe!?",
    "spec.tensorflowVersion",
  ],
  [
    "a controller's create",
    V1,
    { isNew: true, google: null, request: { mode: "controller" } },
    "writeObject awaitController",
    "create?",
  ],
  [
    "a controller's reimage",
    V1,
    { google: null, edit: { spec: NEW_VERSION }, request: controller(READY) },
    "writeObject awaitController",
    "wipe!",
    "spec.tensorflowVersion",
  ],
  [
    "the same before it reports a node",
    V1,
    { google: null, edit: { spec: NEW_VERSION }, request: controller() },
    "writeObject awaitController",
    "wipe?",
  ],
  [
    "adopting an object of another version",
    V1,
    {
      isNew: true,
      google: null,
      edit: { spec: NEW_VERSION, allowWipe: true },
      request: { ...controller(), adopting: true },
    },
    "writeObject awaitController",
    "wipe",
    "spec.tensorflowVersion",
  ],
  [
    "a rendered file",
    V1,
    { isNew: true, google: null, request: { mode: "controller", store: "directory" } },
    "writeObject",
    "",
  ],
  ["a stranger's node", VM, { isNew: true, found: foreign(VM) }, "", "", "metadata.name"],
  ["adopting it", VM, { isNew: true, found: foreign(VM), edit: { adopt: true } }, around("updateNode"), "adopt update"],
  [
    "adopting it with another version",
    V1,
    { isNew: true, found: foreign(V1), edit: { adopt: true, allowWipe: true, spec: NEW_VERSION } },
    around("updateNode"),
    "adopt wipe!",
    "spec.tensorflowVersion",
  ],
  [
    "taking it from an object",
    VM,
    { isNew: true, found: foreign(VM, { [LABEL]: "theirs" }, { claimedBy }), edit: { adopt: "other" } },
    `detachFormerOwner ${around("")}`,
    "adopt",
  ],
  [
    "a killed run's node of another type",
    VM,
    { isNew: true, found: nodeOf(VM, "READY", { acceleratorType: "v6e-8" }) },
    around(""),
    "",
    "spec",
  ],
  [
    "a CIDR block that is taken",
    VM,
    { isNew: true, google: { cidrConflicts: ["other"] } },
    around("createNode"),
    "create",
    "spec.cidrBlock",
  ],
  [
    "an expiry that has passed",
    VM,
    { isNew: true, edit: { queued: { validUntil: "2029-01-01T00:00:00Z" } } },
    around("createNode"),
    "create",
    "queued.validUntil",
  ],
])("deploy: %s", (_, tpu, given, steps, effects, refused = "") => {
  expect(deploy(tpu, given)).toMatchObject({ steps, effects, refused });
});

test("adopt takes a node from the stack that it names, and from no other", () => {
  const annotations = { "compute-fleet/owner": "urn:pulumi:prod::platform::TPUVirtualMachine::slice" };
  const found = foreign(VM, { [LABEL]: "theirs" }, { claimedBy: { object: { metadata: { annotations } } } });
  const adopting = (adopt: string) => deploy(VM, { isNew: true, found, edit: { adopt } });
  expect(adopting("platform/prod")).toMatchObject({ effects: "adopt", refused: "" });
  expect(adopting("platform/dev").refused).not.toBe("");
});

test("a node that is taken from an owner in another cluster gets a new label, which that owner's delete respects", () => {
  const found = foreign(VM, { [LABEL]: "theirs" });
  const { identity, effects } = deploy(VM, { isNew: true, found, edit: { adopt: "other" } });
  expect([identity.creationId, effects]).toEqual(["new", "adopt update"]);
  const relabelled: any = nodeOf(VM, "READY", { labels: { [LABEL]: "new" } });
  expect([found, relabelled].map((node) => filterByIdentity(node, identity).node)).not.toContain(undefined);
  expect(filterByIdentity(relabelled, { creationId: "theirs", createdAt: identity.createdAt }).node).toBeUndefined();
});

test.each([false, true])("a reimage is judged again before it is sent (resumed create: %s)", async (resumesCreate) => {
  const args = argsOf(V1, { spec: NEW_VERSION });
  const ready: any = nodeOf(V1, "READY");
  const api = { version: "v1", getNode: async () => ready.node, reimageNode: jest.fn() };
  const assertPlanned = jest.fn(() => {
    throw new Error("Refused.");
  });
  const waitFor = (_: string, probe: () => unknown) => probe();
  const context = { request: { args }, privateState: { ...RECORDED }, assertPlanned, waitFor };
  const desired = V1.kind.toDesiredNode(args, resolveOffline(args));
  await expect(updateNode({ api, context, kind: V1.kind } as any, desired, ready, { resumesCreate })).rejects.toThrow(
    "Refused.",
  );
  expect(assertPlanned.mock.calls).toMatchObject([[[{ verb: "wipe", target: { name: "t" }, loss: !resumesCreate }]]]);
  expect(api.reimageNode).not.toHaveBeenCalled();
});

function remove(tpu: Tpu, { edit, successor, trigger, observed, request }: any) {
  const [args, next] = [argsOf(tpu, edit), successor && argsOf(tpu, successor)];
  const full = {
    urn: "urn",
    args,
    successor: next,
    mode: "direct",
    store: "cluster",
    privateState: RECORDED,
    ...request,
  };
  const plan = (next ?? args).onDelete === "release" ? planRelease : planDelete;
  return summarize(plan(tpu.kind, full, observed), trigger ?? (next ? "replacement" : "delete"), next ?? args);
}

const own = (state: string, tpu: Tpu = VM) => ({ own: nodeOf(tpu, state) });
const BIGGER = { spec: { acceleratorType: "v6e-256" } };
const BOTH = "deleteNode deleteObject";
const RELEASE = { onDelete: "release" };

test.each<[string, Tpu, object, string, string, string?]>([
  ["a running node", VM, { observed: own("READY") }, BOTH, "wipe!"],
  [
    "beside Config Connector the object goes first",
    V1,
    { observed: own("READY", V1), request: { privateState: { ...RECORDED, shared: true } } },
    "deleteObject deleteNode",
    "wipe!",
  ],
  ["with its cluster gone", VM, { observed: own("READY"), request: { store: "none" } }, BOTH, "wipe!"],
  ["nothing", VM, { observed: { own: {} } }, "deleteObject", ""],
  ["replacing a running node", VM, { observed: own("READY"), successor: BIGGER }, BOTH, "wipe!", "allowWipe"],
  ["replacing a stopped one", VM, { observed: own("STOPPED"), successor: BIGGER }, BOTH, "wipe!", "allowWipe"],
  [
    "replacing with allowWipe",
    VM,
    { observed: own("READY"), successor: { ...BIGGER, allowWipe: true } },
    BOTH,
    "wipe!",
  ],
  ["up --replace", VM, { observed: own("READY"), successor: {}, trigger: "forcedReplacement" }, BOTH, "wipe!"],
  ["replacing a preempted node", VM, { observed: own("PREEMPTED"), successor: BIGGER }, BOTH, "delete"],
  ["replacing a waiting request", VM, { observed: { own: queuedOf("ACCEPTED") }, successor: BIGGER }, BOTH, "delete"],
  [
    "replacing what only the state shows",
    VM,
    { successor: BIGGER, request: { status: READY } },
    BOTH,
    "wipe!?",
    "allowWipe",
  ],
  [
    "replacing a controller's node",
    V1,
    { observed: {}, successor: BIGGER, request: controller(READY) },
    "deleteObject",
    "wipe!",
    "allowWipe",
  ],
  ["a rendered file", V1, { observed: {}, request: { mode: "controller", store: "directory" } }, "deleteObject", ""],
  ["an abandoned node", VM, { observed: own("READY"), edit: ABANDON }, "removeLabel deleteObject", "release"],
  ["an abandoned v1 node", V1, { observed: own("READY", V1), edit: ABANDON }, "deleteObject", "release"],
  [
    "an abandoned request that is dead",
    VM,
    { observed: { own: queuedOf("FAILED") }, edit: ABANDON },
    "deleteDeadQueuedResource deleteObject",
    "delete",
  ],
  [
    "an abandoned node in its successor's way",
    VM,
    { observed: own("READY"), edit: ABANDON, successor: BIGGER },
    "removeLabel deleteObject",
    "release",
    "metadata.name",
  ],
  [
    "a released node",
    VM,
    { observed: own("READY"), edit: RELEASE, request: { object: { metadata: {} } } },
    "removeLabel writeObject disownObject",
    "release",
  ],
  [
    "a released node that cannot be read",
    VM,
    { observed: { failure: "No." }, edit: RELEASE },
    "disownObject",
    "release",
  ],
])("delete: %s", (_, tpu, given, steps, effects, refused = "") => {
  expect(remove(tpu, given)).toMatchObject({ steps, effects, refused });
});

test("the effects name the TPU with its state, size and zone", () => {
  expect(deploy(VM, { isNew: true }).said).toBe('Creates TPU "t" (16 chips in us-central1-b).');
  const { said } = remove(VM, { observed: own("READY"), successor: BIGGER });
  expect(said).toContain('This change replaces it, which wipes TPU "t" (READY, 16 chips in us-central1-b)');
  expect(said).toContain("Google may have no capacity for the new one (");
});

describe("an update with several nodes", () => {
  const ready = nodeOf(VM, "READY");
  const group = (...slices: any[]) => ({ ...ready, ...queuedOf("ACTIVE"), slices });
  const old = { name: NAME, ...ready };
  const replacement = (rest?: object) => ({ old, createsFirst: true, id: "t-alt", ...rest });
  const successor = (state: string, isWanted: boolean) => ({ name: `${NAME}-alt`, ...nodeOf(VM, state), isWanted });
  const edit = { replacement: "createFirst", allowWipe: true, spec: { acceleratorType: "v6e-32" } };
  const writer = { sourceDisk: "projects/p/zones/us-central1-b/disks/d", mode: "READ_WRITE" };

  test.each<[string, object, string, string, string?]>([
    ["a whole group", { found: group(ready.node, ready.node) }, "", ""],
    ["a lost slice", { found: group(ready.node, undefined) }, "deleteLostNode createNode", "wipe! create", "allowWipe"],
    [
      "createFirst",
      { edit, google: { replacement: replacement() } },
      "createSuccessor deleteOldNode promoteSuccessor",
      "create wipe!",
    ],
    [
      "without its switch",
      { edit: { ...edit, allowWipe: false }, google: { replacement: replacement() } },
      "createSuccessor deleteOldNode promoteSuccessor",
      "create wipe!",
      "allowWipe",
    ],
    [
      "an old node that is lost",
      {
        edit,
        google: { replacement: replacement({ old: { ...old, ...nodeOf(VM, "PREEMPTED") }, createsFirst: false }) },
      },
      "deleteOldNode createSuccessor promoteSuccessor",
      "delete create",
    ],
    [
      "a successor that is being made",
      { edit, google: { replacement: replacement(), successor: successor("CREATING", true) } },
      "createSuccessor deleteOldNode promoteSuccessor updateNode",
      "delete? create? wipe!",
    ],
    [
      "a successor that is no longer wanted",
      { found: ready, google: { successor: successor("READY", false) } },
      "deleteSuccessor",
      "delete",
    ],
    [
      "a disk that both would write",
      {
        edit: { ...edit, spec: { dataDisks: [writer] } },
        google: { replacement: replacement({ old: { ...old, ...nodeOf(VM, "READY", { dataDisks: [writer] }) } }) },
      },
      "createSuccessor deleteOldNode promoteSuccessor",
      "create wipe!",
      "spec.dataDisks.0",
    ],
    [
      "a secret id",
      { edit, google: { replacement: replacement() }, request: { secretPaths: [["spec", "resourceID"]] } },
      "createSuccessor deleteOldNode promoteSuccessor",
      "create wipe!",
      "replacement",
    ],
    [
      "Google is not asked",
      { edit: { ...edit, allowWipe: false }, google: null, request: { status: READY } },
      "",
      "wipe!?",
      "allowWipe",
    ],
  ])("%s", (_, given, steps, effects, refused = "") => {
    const plan = deploy(VM, given);
    const onNodes = plan.steps
      .replace(/recordIdentity|write\w+/g, "")
      .trim()
      .replace(/ +/g, " ");
    expect([onNodes, plan.effects, plan.refused]).toEqual([steps, effects, refused]);
  });
});

describe("what a new node is warned of, or refused for", () => {
  const sshKeys = [{ user: "ops", publicKey: "ssh-rsa AAAA" }];
  const osLogin = (value: string) => ({ spec: { metadata: { "enable-oslogin": value } } });
  const onV2 = (acceleratorType: string, tensorflowVersion: string) => ({
    api: undefined,
    spec: { acceleratorType, tensorflowVersion },
  });
  type Row = [tpu: Tpu, edit: object, said?: RegExp, refused?: string];

  test.each(
    (
      [
        [VM, { spec: { acceleratorType: "tpu7x-8" } }, /does not support on the Cloud TPU API.*tpu7-ubuntu2404"\.$/],
        [VM, { ...osLogin("TRUE"), sshKeys }, /^sshKeys has no effect/],
        [VM, { ...osLogin("true"), sshKeys }, /^sshKeys has no effect/],
        [VM, { ...osLogin("FALSE"), sshKeys }],
        [VM, osLogin("TRUE")],
        [VM, { spec: { resourceID: "6tpu_v3" } }, /^spec.resourceID is "6tpu_v3", which Google may refuse/],
        [VM, { spec: { resourceID: "tpu-6" } }],
        ...["v5litepod-8", "v5p-8", "v6e-8"].flatMap((type): Row[] => [
          [V1, onV2(type, "2.14.1"), /"2.14.1", which does not run on a v.*Use 2.15.0/, "spec.tensorflowVersion"],
          [V1, onV2(type, "2.15.0")],
        ]),
        [V1, onV2("v6e-8", "2.9"), /does not run on a v6e-8/, "spec.tensorflowVersion"],
        [V1, onV2("v6e-8", "v2-alpha-tpuv6e")],
        [V1, onV2("v4-8", "2.14.1")],
      ] as Row[]
    ).map((row) => [JSON.stringify(row[1]), row] as const),
  )("%s", (_, [tpu, edit, said, refused = ""]) => {
    const plan = deploy(tpu, { isNew: true, edit });
    expect(plan.said.split("\n").slice(1)).toEqual(said ? [expect.stringMatching(said)] : []);
    expect(plan.refused).toBe(refused);
  });

  test("a node that exists is not warned of its id", () => {
    const plan = deploy(VM, { found: nodeOf(VM, "READY"), edit: { spec: { resourceID: "6tpu_v3" } } });
    expect(plan.said).not.toContain("may refuse");
  });
});
