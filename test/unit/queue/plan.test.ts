import { ApiError } from "../../../provider/clients/kubernetes/errors";
import { Cache } from "../../../provider/framework/cache";
import { runChecks } from "../../../provider/framework/diagnostics";
import { commonGuards } from "../../../provider/framework/guards";
import { effectsOf } from "../../../provider/framework/hooks";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { auditHierarchy } from "../../../provider/resources/queue/audit";
import { planDelete, planRelease } from "../../../provider/resources/queue/delete";
import { hooks } from "../../../provider/resources/queue/hooks";
import { groupForeignChildren, observeDeploy } from "../../../provider/resources/queue/observe";
import { planDeploy } from "../../../provider/resources/queue/plan";
import { QueueIndex } from "../../../provider/resources/queue/queue-index";
import { hasDirectStatus, QueueSnapshot } from "../../../provider/resources/queue/snapshot";
import { TestProgram, urnOf } from "./support";

const POOL = "kai.scheduler/node-pool";
const POD = { kind: "Pod", name: "team/train" };
const ORPHANED = { verb: "orphan", target: POD, loss: true };

const open = { quota: -1, limit: -1, overQuotaWeight: 1 };
const gpus = (quota: unknown, limit = -1) => ({
  resources: { gpu: { ...open, quota, limit }, cpu: open, memory: open },
});
const queue = (name: string, spec: object = {}, metadata: object = {}): any => ({
  metadata: { name, ...metadata },
  spec: { ...gpus(-1), ...spec },
});
const under = (parentQueue: string, spec: object = {}) => ({ parentQueue, ...spec });
const inPool = (pool: string) => ({ labels: { [POOL]: pool } });
const ownedBy = (stack: string) => ({
  annotations: {
    "compute-fleet/owner": urnOf("any", stack),
    "compute-fleet/stack": stack,
    "compute-fleet/mode": "direct",
  },
});
const amounts = (gpu: number) => ({ gpu, cpu: 0, memory: 0 });

const CONDITIONS = { conditions: [{ type: "OverQuota", status: "True" }] };
const writtenBy = (manager: string) => ({
  ...queue("q", {}, { managedFields: [{ manager, subresource: "status" }] }),
  status: CONDITIONS,
});
const cutWhile = (allocated: number, nonPreemptible: number) => ({
  args: queue("q", gpus(1)),
  live: [queue("q", gpus(8))],
  observed: {
    usage: {
      allocated: { "nvidia.com/gpu": allocated },
      allocatedNonPreemptible: { "nvidia.com/gpu": nonPreemptible },
    },
  },
});

const REQUEST = {
  urn: urnOf("q"),
  stackId: "dev",
  runningStackId: "dev",
  mode: "direct",
  store: "cluster",
  privateState: {},
};
const show = ({ severity, path, message }: any) => `${severity} at ${path.join(".")}: ${message}`;
const matching = (patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const judge = (plan: any, trigger: string, args: any) =>
  runChecks([...commonGuards, ...(hooks.guards as any)], { effects: effectsOf(plan), trigger, args }).map(show);

interface Case {
  args?: any;
  /** The cluster's queues. One named "q" is the resource's own object. */
  live?: any[];
  declared?: any[];
  request?: object;
  observed?: object;
}

function deploy({ args: given = queue("q"), live = [], declared = [], ...more }: Case) {
  const program = new TestProgram();
  const others = declared.map((other) => throwOnUnknown(program.declare(other).args));
  const args = throwOnUnknown(program.declare(given).args);
  const snapshot = new QueueSnapshot(live);
  const request: any = {
    ...REQUEST,
    args,
    given,
    object: snapshot.get("q"),
    program: program.seenBy("q"),
    ...more.request,
  };
  const plan = planDeploy(request, {
    clusterId: "cluster",
    snapshot,
    merged: new QueueIndex([...live, ...others, args]),
    foreignChildren: groupForeignChildren(snapshot, request),
    forbidden: [],
    ...more.observed,
  });
  return { ...plan, request, refusals: judge(plan, "edit", args) };
}

describe("a create or an update", () => {
  const [write, status] = [{ action: "writeObject", effects: [] }, { action: "updateStatus" }];
  const moved = { args: queue("q", under("new")), live: [queue("new"), queue("q", under("old"))] };

  test.each<[string, Case, object[]]>([
    ["a new queue", {}, [write, status]],
    ["controller mode", { ...moved, request: { mode: "controller" } }, [write]],
    [
      "a handover",
      { live: [{ ...queue("q", {}, ownedBy("dev")), status: CONDITIONS }], request: { mode: "controller" } },
      [write, { action: "removeConditions" }],
    ],
    [
      "a handover that was cut short",
      { live: [writtenBy("pulumi-compute-fleet")], request: { mode: "controller" } },
      [write, { action: "removeConditions" }],
    ],
    ["a queue with another's conditions", { live: [writtenBy("other")], request: { mode: "controller" } }, [write]],
    ["a file", { request: { store: "directory" } }, [write]],
    [
      "a move",
      moved,
      [
        { action: "recordFormerParent", parent: "old" },
        write,
        status,
        { action: "updateFormerParents", parents: ["old"] },
      ],
    ],
    [
      "a move after one that failed",
      { ...moved, request: { privateState: { formerParent: "older" } } },
      [write, status, { action: "updateFormerParents", parents: ["older", "old"] }],
    ],
    ["an unknown parent", { ...moved, args: queue("q", under(UNKNOWN)) }, [write, status]],
  ])("has the steps of %s", (_, input, steps) => expect(deploy(input).steps).toEqual(steps));

  test("is planned with nothing observed", () => {
    expect(planDeploy(deploy({}).request, undefined)).toEqual({ steps: [write, status], diagnostics: [] });
  });

  const renamed = { replaces: { args: queue("old") } };
  test.each<[string, Case, RegExp[]]>([
    ["a declared parent", { args: queue("q", under("p")), declared: [queue("p")] }, []],
    [
      "a misspelt parent",
      { args: queue("q", under("reserch")), live: [queue("research")] },
      [/^error at spec.parentQueue: .*Did you mean "research"/],
    ],
    [
      "a parent that is being deleted",
      { args: queue("q", under("p")), live: [queue("p", {}, { deletionTimestamp: "now" })] },
      [/^error at spec.parentQueue: .*no such queue/],
    ],
    ["a parent that may be an unknown name", { args: queue("q", under("p")), declared: [queue(UNKNOWN)] }, []],
    [
      "a cycle",
      { args: queue("q", under("x")), live: [queue("x", under("q"))] },
      [/^error at spec.parentQueue: .*q → x → q/],
    ],
    [
      "a new queue under an orphan",
      { args: queue("q", under("p")), live: [queue("p", under("gone"))] },
      [/^warning at spec.parentQueue: .*leads up to "gone"/],
    ],
    [
      "a move under an orphan",
      { args: queue("q", under("p")), live: [queue("q"), queue("p", under("gone"))] },
      [/^error at spec.parentQueue: .*leads up to "gone"/],
    ],
    [
      "a parent in another node pool",
      { args: queue("q", under("p")), live: [queue("p", {}, inPool("a100"))] },
      [/^error at metadata.labels.kai.scheduler\/node-pool: .*"a100"/],
    ],
    [
      "a node pool that someone else has set on both",
      { args: queue("q", under("p")), live: [queue("p", {}, inPool("a100")), queue("q", under("p"), inPool("a100"))] },
      [],
    ],
    [
      "a node pool that leaves another stack's child behind",
      { args: queue("q", {}, inPool("h100")), live: [queue("q"), queue("c", under("q"), ownedBy("prod"))] },
      [/^error at metadata.labels.*outside this stack: c\./],
    ],
    [
      "a rename that a declared child does not follow",
      { declared: [queue("c", under("old"))], request: renamed },
      [/^error at metadata.name: .*still the spec.parentQueue of c/],
    ],
    [
      "a rename above the stack's own child",
      { live: [queue("c", under("old"), ownedBy("dev"))], request: renamed },
      [/^warning at metadata.name: .*keeps the old name/],
    ],
    [
      "a rename above another stack's child",
      { live: [queue("c", under("old"), ownedBy("prod"))], request: renamed },
      [/^error at metadata.name: .*outside this stack/],
    ],
    [
      "siblings of several owners above their parent's quota",
      { args: queue("q", under("p", gpus(3))), live: [queue("p", gpus(8)), queue("s", under("p", gpus(6)))] },
      [/^warning at spec.resources.gpu.quota: .*adds up to 9 .*\(s and q\)/],
    ],
    [
      "a sibling that the program moves away",
      {
        args: queue("q", under("p", gpus(3))),
        live: [queue("p", gpus(8)), queue("s", under("p", gpus(6)))],
        declared: [queue("s", gpus(6))],
      },
      [],
    ],
    [
      "its own former quota",
      { args: queue("q", under("p", gpus(8))), live: [queue("p", gpus(8)), queue("q", under("p", gpus(6)))] },
      [],
    ],
    [
      "a quota below that of another's child",
      { args: queue("q", gpus(4)), live: [queue("c", under("q", gpus(6)))] },
      [/^warning at spec.resources.gpu.quota: .*adds up to 6 .*quota of 4/],
    ],
    [
      "a cut below what is allocated, beside an unknown quota",
      {
        args: queue("q", gpus(UNKNOWN, 4)),
        live: [queue("q", gpus(2))],
        observed: { usage: { allocated: { "nvidia.com/gpu": "6" } } },
      },
      [/^warning at spec.resources.gpu.limit: .*cut to 4, below the 6/],
    ],
    [
      "a cut that preemptible jobs pay for",
      cutWhile(3, 1),
      [/allocated now\. Other queues may reclaim the difference/],
    ],
    [
      "a cut below non-preemptible jobs",
      cutWhile(3, 3),
      [/hold 3 .* never reclaimed.* 2 less than they are guaranteed\.$/],
    ],
    ["a cut below both kinds", cutWhile(5, 3), [/hold 3 .* 2 less .* preemptible jobs may all be evicted\.$/]],
    [
      "the first child of a queue whose job waits for GPU memory",
      {
        args: queue("q", under("p")),
        live: [queue("p")],
        observed: { parentUsage: { allocated: amounts(1), requested: amounts(1), gpuMemoryMiB: 20_000 } },
      },
      [/^error at spec.parentQueue: .*pending jobs of its own/],
    ],
    [
      "the first child of a queue with pending jobs",
      {
        args: queue("q", under("p")),
        live: [queue("p")],
        observed: { parentUsage: { allocated: amounts(1), requested: amounts(4) } },
      },
      [/^error at spec.parentQueue: .*pending jobs of its own/],
    ],
    [
      "the second child of such a queue",
      {
        args: queue("q", under("p")),
        live: [queue("p"), queue("s", under("p"))],
        observed: { parentUsage: { allocated: amounts(1), requested: amounts(4) } },
      },
      [/^warning at spec.parentQueue: .*running or pending work/],
    ],
  ])("has the diagnostics of %s", (_, input, expected) => {
    expect(deploy(input).diagnostics?.map(show)).toEqual(matching(expected));
  });

  test("gives the siblings above one parent's quota one topic, in one cluster", () => {
    const topicOf = (name: string, clusterId: string) =>
      deploy({ args: queue(name, under("p", gpus(9))), live: [queue("p", gpus(8))], observed: { clusterId } })
        .diagnostics?.[0].topic;
    expect(topicOf("a", "east")).toBe(topicOf("b", "east"));
    expect(topicOf("a", "east")).not.toBe(topicOf("a", "west"));
  });

  test.each([
    [undefined, [/^error at metadata.labels.*changes from absent while the queue is in use by Pod "team\/train"/]],
    ["delete", []],
  ])("orphans the pods of a queue that changes its node pool, with onDelete %s", (onDelete, expected) => {
    const args = { ...queue("q", {}, inPool("h100")), onDelete };
    const plan = deploy({ args, live: [queue("q")], observed: { pods: [POD] } });
    expect(effectsOf(plan)).toMatchObject([ORPHANED]);
    expect(plan.refusals).toEqual(matching(expected));
  });

  test("of the node pool is deployed without the right to list pods only under onDelete", async () => {
    const list = async ({ kind }: any) => {
      if (kind === "Pod") throw new ApiError("No.", 403);
      return [];
    };
    const observe = (stage: string, onDelete?: string) => {
      const { request } = deploy({ args: { ...queue("q", {}, inPool("h100")), onDelete }, live: [queue("q")] });
      return observeDeploy({ request, stage, kube: { list, clusterId: async () => "c" }, cache: new Cache() } as any);
    };
    await expect(observe("deployment")).rejects.toThrow("whether it is in use cannot be told. No.");
    await expect(observe("deployment", "delete")).resolves.toMatchObject({ forbidden: ["No."] });
    await expect(observe("preview")).resolves.toMatchObject({ forbidden: ["No."] });
  });

  test("says what it was not allowed to list", () => {
    expect(deploy({ observed: { forbidden: ["No."] } }).notChecked).toEqual(["the pods that run now. No."]);
  });
});

describe("a delete", () => {
  const args = queue("q", under("p"));
  const request = (more: object = {}): any => ({
    ...REQUEST,
    args,
    object: queue("q", under("p"), ownedBy("dev")),
    ...more,
  });
  const idle = { children: [], pods: [] };
  const remove = { action: "deleteObject", effects: [] };

  test.each([
    [{}, [remove, { action: "updateStatuses", parents: ["p"] }]],
    [
      { object: queue("q", under("edited")), privateState: { formerParent: "old" } },
      [remove, { action: "updateStatuses", parents: ["edited", "p", "old"] }],
    ],
    [{ mode: "controller" }, [remove]],
    [{ store: "none", object: undefined }, [remove]],
  ])("with %j has its steps", (more, steps) => expect(planDelete(request(more), idle).steps).toEqual(steps));

  test.each([
    ["delete", undefined, /^error at onDelete: .*deleted while it is in use by Pod "team\/train"/],
    ["replacement", undefined, /^error at onDelete: .*replaced while it is in use by Pod "team\/train"/],
    ["delete", "delete", /^info at onDelete: It is deleted although/],
  ])("orphans its pods (%s, onDelete %s)", (trigger, onDelete, expected) => {
    const plan = planDelete(request(), { ...idle, pods: [POD] });
    expect(effectsOf(plan)).toEqual([ORPHANED]);
    expect(judge(plan, trigger, { ...args, onDelete })).toEqual(matching([expected]));
  });

  test.each([
    ["dev", false, [/^error .*has children: c\./]],
    ["dev", true, []],
    ["prod", true, [/^error .*has children: c\./]],
  ])("with a child of the stack %s (replacement: %s)", (stack, isReplacement, expected) => {
    const observed = { ...idle, children: [queue("c", under("q"), ownedBy(stack))] };
    const plan = planDelete(request({ successor: isReplacement ? args : undefined }), observed);
    expect(judge(plan, isReplacement ? "replacement" : "delete", args)).toEqual(matching(expected));
  });

  test.each([undefined, "delete"])("with a child and pods is refused once, with onDelete %s", (onDelete) => {
    const plan = planDelete(request(), { children: [queue("c", under("q"))], pods: [POD] });
    expect(effectsOf(plan)).toEqual([{ verb: "orphan", target: { kind: "Queue", name: "c" } }]);
    expect(judge(plan, "delete", { ...args, onDelete })).toEqual(matching([/^error .*has children: c\./]));
  });

  test("says what it was not allowed to list", () => {
    expect(planDelete(request(), { ...idle, forbidden: "No." }).notChecked).toEqual(["No."]);
  });

  test.each([
    [{ object: writtenBy("pulumi-compute-fleet") }, ["removeConditions", "disownObject"]],
    [{ object: writtenBy("other") }, ["disownObject"]],
    [{ object: writtenBy("pulumi-compute-fleet"), store: "directory" }, ["disownObject"]],
  ])("that is a release, with %j", (more, actions) => {
    expect(planRelease(request(more)).steps.map(({ action }) => action)).toEqual(actions);
  });
});

test.each([
  [undefined, false],
  ['["kai@earlier"]', false],
  ['["kai@now"]', true],
])("with the accepted writes %s, whether a status that an operator wrote is ours is %s", (accepted, expected) => {
  const annotations = { ...ownedBy("dev").annotations, "compute-fleet/accepted-writes": accepted };
  const managedFields = [{ manager: "kai", subresource: "status", time: "now" }];
  expect(hasDirectStatus(queue("q", {}, { annotations, managedFields }))).toBe(expected);
});

test("the audit of a hierarchy gives each diagnostic its path", () => {
  const queues = [
    queue("orphan", under("gone")),
    queue("hen", under("egg")),
    queue("egg", under("hen")),
    queue("p", gpus(1)),
    queue("c", under("p", gpus(2)), inPool("a100")),
  ];
  expect(auditHierarchy(queues, { closed: true }).map(({ queue, path }) => [queue, path])).toEqual([
    ["orphan", ["spec", "parentQueue"]],
    ["hen", ["spec", "parentQueue"]],
    ["p", ["spec", "resources", "gpu", "quota"]],
    ["c", ["metadata", "labels", POOL]],
  ]);
});

test.each([
  ["the program", 1000],
  ["the program", 10],
  ["the cluster", 1000],
  ["the cluster", 10],
])("under a parent in %s with a quota of %d, no child reads all of its siblings", async (place, quota) => {
  const SIZE = 200;
  let reads = 0;
  const counting = (args: any) => new Proxy(args, { get: (target, key) => (reads++, target[key]) });
  const [program, cache, parent] = [new TestProgram(), new Cache(), queue("p", gpus(quota))];
  if (place === "the program") program.declare(parent);
  const list = async ({ kind }: any) => (kind === "Queue" && place === "the cluster" ? [parent] : []);
  const kube = { list, clusterId: async () => "cluster" };

  const warnings: string[] = [];
  for (let index = 0; index < SIZE; index++) {
    const given = queue(`c${index}`, under("p", gpus(1)));
    const { args, diagnostics } = program.declare(given, counting);
    const request: any = { ...REQUEST, args, given, program: program.seenBy(`c${index}`) };
    const plan = planDeploy(request, await observeDeploy({ request, kube, cache } as any));
    warnings.push(...[...diagnostics, ...(plan.diagnostics ?? [])].map(show));
  }
  expect(reads / SIZE).toBeLessThan(50);
  const first = /adds up to 11 among the children of "p" \(c0, c1, c2, c3, c4 and 6 more\)/;
  expect(warnings.slice(0, 1)).toEqual(matching(quota < SIZE ? [first] : []));
});
