import fc from "fast-check";
import { reviewPreview } from "../../../cli/review-report";
import { ClusterView, Timeline } from "../../../cli/review-report/cluster-view";
import { findBlockingBudgets } from "../../../cli/review-report/evictions";
import { drawMarkdown, toInline } from "../../../cli/review-report/markdown";
import { outlineReview } from "../../../cli/review-report/outline";
import { parsePreview } from "../../../cli/review-report/preview";
import { drawText } from "../../../cli/review-report/text";
import { recordOtherDeletes, scheduleDeletes } from "../../../cli/review-report/timeline";
import { Kube } from "../../../provider/clients/kubernetes/client";
import { POD } from "../../../provider/clients/kubernetes/objects";
import { emptyRowPlan, writeRowPlan } from "../../../provider/framework/row-plan";

const urnOf = (className: string, name: string, parent = "") =>
  `urn:pulumi:prod::fleet::${parent}pulumi-nodejs:dynamic/compute-fleet:${className}::${name}`;
const STACK = "urn:pulumi:prod::fleet::pulumi:pulumi:Stack::fleet-prod";
const cluster = { kubeconfig: "/nowhere/kubeconfig" };

function stateOf(urn: string, args: any, more: any = {}) {
  const inputs = { cluster, owner: urn, metadata: { name: urn.split("::").at(-1) }, ...args };
  const record = { format: 2, clusterId: "c1", stackId: "s1", ...more.record };
  return { custom: true, inputs, ...more.state, outputs: { ...inputs, mode: "direct", record, ...more.outputs } };
}
const step = (op: string, urn: string, before?: any, after?: any, more?: any) => ({
  op,
  urn,
  oldState: before && stateOf(urn, before, more),
  newState: after && stateOf(urn, after),
});
const digest = (steps: any[], more: object = {}) => JSON.stringify({ steps, duration: 1, ...more });
const review = (steps: any[], more?: object) => reviewPreview(digest(steps, more), cluster);
const logged = (urn: string, plan: object) => ({
  urn,
  severity: "info",
  message: `${writeRowPlan({ ...emptyRowPlan(), ...plan })}\n`,
});

const quota = (gpus: unknown) => ({ spec: { resources: { gpu: { quota: gpus, limit: -1, overQuotaWeight: 1 } } } });
const tenant = { spec: { createNamespace: true } };
const lossesOf = ({ losses }: any) => losses.map(({ verb, kind, name }: any) => `${verb} ${kind} ${name}`);

describe("the input", () => {
  test.each([
    ["nothing", " \n", "is empty"],
    ["a preview without --json", "Previewing update (prod):\n", "is not JSON"],
    ["a file that is cut short", digest([step("same", STACK)]).slice(0, -9), "cut short"],
    ["up --json", '{"sequence":0,"preludeEvent":{}}\n{"sequence":1}\n', "stream of events"],
    ["stack export", '{"version":3,"deployment":{}}', "has no steps"],
    ["--save-plan", '{"manifest":{},"config":{},"resourcePlans":{}}', "has no steps"],
    ["null", "null", "has no steps"],
    ["another tool's steps", '{"steps":[{"run":"make"}]}', "steps.0.op is not as Pulumi writes it"],
    ["refresh --preview-only", digest([{ op: "refresh", urn: STACK }]), "preview of a refresh"],
    ["an unknown operation", digest([{ op: "purge", urn: urnOf("Queue", "a") }]), 'operation "purge" for Queue "a"'],
    ["a step with no state", digest([{ op: "delete", urn: urnOf("Queue", "a") }]), 'lacks the state of Queue "a"'],
  ])("%s is refused, with the right command", async (_, text, cause) => {
    const { message } = await reviewPreview(text, cluster).catch((error) => error);
    expect(message).toContain(cause);
    expect(message).toContain("pulumi preview --json --show-sames | npx compute-fleet review");
  });

  test("what a current CLI's refresh found gone is no delete, and the halves of a replacement are one step", () => {
    const [gone, replaced] = [urnOf("Queue", "gone"), urnOf("Queue", "replaced")];
    const ops = ["delete-replaced", "replace", "create-replacement"].map((op) => ({ op, urn: replaced }));
    const refresh = [
      { op: "refresh", urn: STACK },
      { op: "delete", urn: gone },
    ];
    const { steps } = parsePreview(
      digest([...refresh, { op: "same", urn: STACK }, { op: "create", urn: gone }, ...ops]),
    );
    expect(Object.fromEntries(steps.map(({ urn, op }) => [urn, op]))).toEqual({
      [STACK]: "same",
      [gone]: "create",
      [replaced]: "replace",
    });
  });

  test("a preview that was cut off before its summary has failed, and a program's error is a refusal", async () => {
    expect((await review([{ op: "same", urn: STACK }], { duration: undefined })).failed).toBe(true);
    const diagnostics = ["error: TypeError: x is undefined\n    at index.js\n", "error: preview failed\n"].map(
      (message) => ({ urn: STACK, severity: "error", message }),
    );
    expect((await review([], { diagnostics })).refusals).toEqual([
      { message: "TypeError: x is undefined\n    at index.js" },
    ]);
  });
});

describe("with no cluster", () => {
  const [vision, speech] = [urnOf("NamespaceSecurity", "vision"), urnOf("Queue", "speech")];

  test("it reports what the plan alone shows, and counts other providers' resources", async () => {
    const bucket = {
      op: "create",
      urn: "urn:pulumi:prod::fleet::gcp:storage/bucket:Bucket::b",
      newState: { custom: true },
    };
    const component = { op: "create", urn: "urn:pulumi:prod::fleet::acme:index:Team::t", newState: {} };
    const result = await review(
      [step("delete", vision, tenant), step("update", speech, quota(8), quota(4)), bucket, component],
      { diagnostics: [logged(speech, { changes: [{ field: "spec.resources.gpu.quota", before: "8", after: "4" }] })] },
    );
    expect(drawText(outlineReview(result), (_, text) => text).replace(/known\. .*/, "known.")).toBe(
      [
        "3 changes, with 1 loss, as far as could be checked.",
        "",
        "Losses",
        '  NamespaceSecurity "vision": Deletes the Namespace.',
        "",
        "Shares",
        "  QUEUE   GUARANTEE  BEFORE      AFTER",
        "  speech      8 → 4  ██████████  █████·····",
        "  In GPUs.",
        "",
        "Changes",
        "  Other providers: 1 to create.",
        '  Queue "speech": spec.resources.gpu.quota 8 → 4.',
        "",
        "Not checked",
        "  The cluster was not read, so what its deletes would meet, GPUs and fair shares are not known.",
      ].join("\n"),
    );
  });

  test.each([
    ["is borrowed", { spec: { createNamespace: false } }, {}],
    ["is released", { ...tenant, onDelete: "release" }, {}],
    ["is a file", { ...tenant, cluster: { renderYamlToDirectory: "out" } }, {}],
    ["is retained", tenant, { state: { retainOnDelete: true } }],
  ])("a namespace that %s is no loss", async (_, args, more) => {
    const { losses, changes } = await review([step("delete", vision, args, undefined, more)]);
    expect([losses, changes.map(({ op }) => op)]).toEqual([[], ["delete"]]);
  });

  test("a secret never makes a delete look harmless", async () => {
    const masked = {
      outputs: { secrets: "[secret]", status: { encrypted: true }, record: { format: 2, encrypted: true } },
    };
    const tpu = step("delete", urnOf("TPUVirtualMachine", "slice"), { spec: "[secret]" }, undefined, masked);
    const namespace = step("delete", vision, { ...tenant, metadata: { name: "[secret]" } }, undefined, masked);
    const result = await review([tpu, namespace]);
    expect(lossesOf(result)).toEqual(["delete TPUVirtualMachine slice", "delete Namespace [secret]"]);
    expect(result.notChecked.map(({ message }) => message).join()).toContain("masks a secret");
  });

  test("a cluster's end is a loss once its guard is lifted, and a refusal before", async () => {
    const masters = (allowDestroy: boolean) => {
      const spec = { role: "master", clusterName: "prod", pool: [{ ip: "192.0.2.1", credentialRef: { name: "ssh" } }] };
      const args = {
        cluster: undefined,
        spec,
        credentials: "[secret]",
        controlPlane: { endpoint: "api.test", allowDestroy },
      };
      const memory = { kubeconfigExpiry: "2030", ledger: { claim: "", hosts: { "192.0.2.1": { node: "m" } } } };
      return review([
        step("delete", urnOf("MachinePool", "m"), args, undefined, { record: { memory, ownCluster: true } }),
      ]);
    };
    expect(lossesOf(await masters(true))).toEqual(["reset host 192.0.2.1", "delete cluster prod"]);
    expect(await masters(false)).toMatchObject({
      losses: [],
      refusals: [{ message: expect.stringContaining("allowDestroy") }],
    });
  });

  test("an update loses what it wipes or resets, and not what it only evicts or makes again", async () => {
    const urn = urnOf("MachinePool", "gpu");
    const effect = (verb: string, kind: string, name: string, more = {}) => ({ verb, target: { kind, name }, ...more });
    const effects = [
      effect("drain", "host", "a"),
      effect("reset", "host", "a", { possible: true }),
      effect("evict", "Pod", "vision/web", { loss: false }),
      effect("evict", "Pod", "vision/bare", { loss: true }),
      effect("delete", "Secret", "prod-kubeconfig"),
    ];
    const result = await review([step("update", urn, { spec: {} }, { spec: {} })], {
      diagnostics: [logged(urn, { effects })],
    });
    expect(lossesOf(result)).toEqual(["reset host a", "evict Pod vision/bare"]);
    expect(result.evictions).toMatchObject([{ namespace: "vision", pods: [{ name: "bare" }, { name: "web" }] }]);
  });

  test("a delete loses the volumes that a switch gives up, and not the objects that the program would make again", async () => {
    const effects = [
      { verb: "delete", target: { kind: "PersistentVolume", name: "scratch" }, loss: false },
      { verb: "delete", target: { kind: "ClusterRole", name: "reader" } },
    ];
    const diagnostics = [logged(speech, { effects, includesDelete: true })];
    const result = await review([step("replace", speech, quota(1), quota(1))], { diagnostics });
    expect(lossesOf(result)).toEqual(["delete PersistentVolume scratch"]);
  });

  test("an update of which the provider logged nothing is not taken for harmless", async () => {
    const { notChecked } = await review([step("update", speech, quota(8), quota(4))]);
    expect(notChecked).toContainEqual(
      expect.objectContaining({ urn: speech, message: expect.stringContaining("holds no plan") }),
    );
  });

  test("a resource that moves under a parent gets its whole URN as the alias", async () => {
    const moved = urnOf("NamespaceSecurity", "vision", "acme:index:Team$");
    const other = step("create", urnOf("NamespaceSecurity", "other"), undefined, tenant);
    const { losses } = await review([other, step("create", moved, undefined, tenant), step("delete", vision, tenant)]);
    expect(losses[0]?.advice).toBe(
      `If it was renamed or moved to NamespaceSecurity "vision", give that the option aliases: ["${vision}"].`,
    );
  });
});

describe("a Kubernetes object that the plan deletes", () => {
  const object = (kind: string, name: string, owner?: string) => {
    const [ownerKind, ownerName] = owner?.split(" ") ?? [];
    const ownerReferences = owner ? [{ kind: ownerKind, name: ownerName, uid: ownerName }] : [];
    return { kind, metadata: { name, namespace: "ns", uid: name, ownerReferences } };
  };
  const live = [
    object("ReplicaSet", "web-1", "Deployment web"),
    object("Pod", "web-1-a", "ReplicaSet web-1"),
    object("Pod", "trainer-0", "PyTorchJob trainer"),
    object("Pod", "bare"),
  ];
  const kube = Object.assign(new Kube({ server: "https://127.0.0.1:1" } as any), {
    list: async ({ kind }: any) => live.filter((one) => one.kind === kind),
  });
  const deleted = (type: string, outputs: object, more = {}): any => ({
    op: "delete",
    urn: `urn:pulumi:prod::fleet::${type}::it`,
    oldState: { outputs, ...more },
  });
  const queue = (dependencies: string[] = []): any => ({ op: "delete", urn: "queue", oldState: { dependencies } });
  const web = deleted("kubernetes:apps/v1:Deployment", object("Deployment", "web"));
  const parent: any = { op: "delete", urn: "parent", oldState: {} };

  test.each<[string, any[], string[]]>([
    ["takes its pods along", [queue(), web], ["web-1-a"]],
    [
      "of a custom kind does too",
      [queue(), deleted("kubernetes:kubeflow.org/v1:PyTorchJob", object("PyTorchJob", "trainer"))],
      ["trainer-0"],
    ],
    [
      "through a Helm release does too",
      [queue(), deleted("kubernetes:helm.sh/v3:Release", { resourceNames: { "Deployment.apps/apps/v1": ["ns/web"] } })],
      ["web-1-a"],
    ],
    [
      "empties a namespace",
      [queue(), deleted("kubernetes:core/v1:Namespace", { kind: "Namespace", metadata: { name: "ns" } })],
      ["web-1-a", "trainer-0", "bare"],
    ],
    [
      "stays if it is retained",
      [queue(), deleted("kubernetes:core/v1:Pod", object("Pod", "bare"), { retainOnDelete: true })],
      [],
    ],
    ["stays if only a patch of it goes", [queue(), deleted("kubernetes:core/v1:PodPatch", object("Pod", "bare"))], []],
    [
      "is not its namesake in another cluster",
      [
        queue(),
        deleted("kubernetes:core/v1:Pod", { kind: "Pod", metadata: { name: "bare", namespace: "ns", uid: "far" } }),
      ],
      [],
    ],
    ["is still there for a delete of an earlier round", [parent, queue(["parent"]), web], []],
  ])("%s", async (_, steps, gone) => {
    const [rounds, timeline] = [scheduleDeletes(steps), new Timeline()];
    await recordOtherDeletes({ kube, timeline, rows: [] }, steps, rounds);
    const left = (await new ClusterView(kube, timeline, rounds.get("queue")!).list(POD)).map(
      ({ metadata }) => metadata.name,
    );
    expect(["web-1-a", "trainer-0", "bare"].filter((name) => !left.includes(name))).toEqual(gone);
  });
});

describe("a disruption budget", () => {
  const budget = (status: object, spec = {}, name = "b"): any => ({
    metadata: { name },
    spec: { selector: {}, ...spec },
    status,
  });
  const pod = ({ controller = true, ready = "True", phase = "Running" } = {}): any => ({
    metadata: { name: "p", ownerReferences: [{ controller }] },
    status: { phase, conditions: [{ type: "Ready", status: ready }] },
  });
  const [none, one] = [{ disruptionsAllowed: 0 }, { disruptionsAllowed: 1 }];
  const [bare, unready] = [pod({ controller: false }), pod({ ready: "False" })];

  test.each<[string, any[], any[], string[]]>([
    ["that allows none blocks", [budget(none)], [pod()], ["b"]],
    ["that allows one lets pods move one by one", [budget(one)], [pod(), pod()], []],
    ["that allows one lets one bare pod go", [budget(one)], [bare], []],
    ["that allows one blocks the second of two bare pods", [budget(one)], [bare, bare], ["b"]],
    ["does not hold a pending pod", [budget(none)], [pod({ phase: "Pending" })], []],
    ["that is short of healthy pods holds an unready one", [budget({ ...none, desiredHealthy: 1 })], [unready], ["b"]],
    ["with AlwaysAllow does not", [budget(none, { unhealthyPodEvictionPolicy: "AlwaysAllow" })], [unready], []],
    ["of other pods does not", [budget(none, { selector: { matchLabels: { app: "x" } } })], [pod()], []],
    ["blocks a pod that another selects too", [budget(one), budget(one, {}, "c")], [pod()], ["b", "c"]],
  ])("%s", (_, budgets, pods, blocking) => {
    expect(findBlockingBudgets(budgets, pods).map(({ name }) => name)).toEqual(blocking);
  });
});

describe("Markdown", () => {
  test.each([
    ['Queue "vision": spec.priority 1 → 2.', "Queue `vision`: spec.priority 1 → 2."],
    ["ask @everyone about #12 at www.example.com", "ask `@everyone` about `#12` at `www.example.com`"],
    ["<img src=x> :fire: **a** a_b", "`<img` `src=x>` `:fire`: `**a**` `a_b`"],
    ['aliases: [{ name: "a" }].', 'aliases: `[{ name: "a" }]`.'],
    ["1. a`b\n# c", "`1`. `` a`b�# `` c"],
  ])("%j", (text, markdown) => expect(toInline(text)).toBe(markdown));

  test("outside code spans, no text leaves a character that means anything", () => {
    const unit = fc.constantFrom(...'`"[]()<>*_~|#@:&!\\$-+=.1 a\n', "www.", "http://", "``");
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
        const outside = toInline(text).replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, "C");
        expect(outside).not.toMatch(/[`"[\]<>*_~|#@&!\\$=\n]|:\w|(^|[ (])www\.\w|^([-+]|\d+[.)])( |$)/);
      }),
      { seed: 15, numRuns: 5000 },
    );
  });

  test("of 3,000 resources stays within a comment, keeps every section and counts what it leaves out", async () => {
    const names = Array.from({ length: 1500 }, (_, n) => `${"チーム".repeat(10)}-${n}`);
    const steps = names.flatMap((name) => [
      step("delete", urnOf("NamespaceSecurity", name), tenant),
      step("create", urnOf("Queue", name), undefined, quota(4)),
    ]);
    const markdown = drawMarkdown(outlineReview(await review(steps)));
    expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
    expect(markdown.match(/^### .*/gm)).toEqual(["### 🔥 Losses", "### Shares", "### Changes", "### Not checked"]);
    const shown = markdown.match(/Deletes the Namespace/g)!.length;
    expect([shown > 50, markdown]).toEqual([true, expect.stringContaining(`_And ${1500 - shown} more`)]);
  });
});

test("the replacement of a borrowed namespace deletes nothing", async () => {
  const borrowed = { spec: { createNamespace: false } };
  const { changes, losses } = await review([step("replace", urnOf("NamespaceSecurity", "lent"), borrowed, borrowed)]);
  expect([changes[0]!.summary, losses]).toEqual(["Released, and a new one is created.", []]);
});
