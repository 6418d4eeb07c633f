import { isError } from "../../../provider/framework/diagnostics";
import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { bindGuards } from "../../../provider/framework/operations/operation";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { diff } from "../../../provider/resources/machine-pool/diff";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { withHostMetadata, withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { settleMoves } from "../../../provider/resources/machine-pool/plan/departures";
import { planMoves } from "../../../provider/resources/machine-pool/plan/moves";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { withRegistration } from "../../../provider/resources/machine-pool/steps/move";
import { argsOf, byName, checked, host, ip, membershipOf, nodeOf } from "./support";

const urnOf = (name: string) => `urn:pulumi:dev::fleet::pulumi-nodejs:dynamic/compute-fleet:MachinePool::${name}`;
const pool = (name: string, hosts: any[], more: any = {}) =>
  checked(hosts, { ...more, metadata: { name, namespace: "default" } }).args;
const noExecute = { key: "gpu", effect: "NoExecute" };

const ledgerOf = (args) => ({ ...membershipOf(args), claim: `claim of ${args.metadata.name}`, cluster: { id: "ml" } });
const nodesOf = (args) =>
  (args.spec.pool ?? []).map((entry) => {
    const node = nodeOf(Number(entry.ip.split(".").at(-1)), { version: args.spec.version });
    return withSoftware(withHostMetadata(node, args, entry)!, wantedSoftware(args, entry));
  });

function objectOf(args, annotations = {}, ledger = ledgerOf(args)) {
  const own = {
    "compute-fleet/owner": urnOf(args.metadata.name),
    "compute-fleet/stack": "ours",
    "compute-fleet/mode": "direct",
    "compute-fleet/hosts": JSON.stringify(ledger),
  };
  return { metadata: { ...args.metadata, annotations: { ...own, ...annotations } }, spec: args.spec };
}

/** `declared` corrects what the constructor would say of each pool, by name. */
function outlineOf(name: string, program: any[], declared = {}) {
  const pools = program.map(({ metadata, spec, forgetHosts = [] }) => ({
    name: metadata.name,
    addresses: (spec.pool ?? []).map((entry) => entry.ip).filter((address) => address !== UNKNOWN),
    forgetHosts,
    isMaster: spec.role === "master",
    clusterName: spec.clusterName,
    clusterKeys: ["0"],
    ...declared[metadata.name],
  }));
  return JSON.stringify({ pools, self: pools.findIndex((other) => other.name === name) });
}

function summarize(plan, guardInput) {
  const effects = effectsOf(plan);
  const diagnostics = [...(plan.diagnostics ?? []), ...bindGuards(hooks as any, guardInput)(effects)];
  const textOf = (wanted: boolean) =>
    diagnostics.flatMap((diagnostic) => (isError(diagnostic) === wanted ? diagnostic.message : [])).join("\n");
  return { lines: describeEffects(effects), notes: textOf(false), refused: textOf(true) };
}

/** The plan of one pool, when the program goes from the pools `before` to those `after`. */
function plan(name: string, before: any[], after: any[], more: any = {}) {
  const named = (args) => args.metadata.name === name;
  const [old, args] = [before.find(named), throwOnUnknown(after.find(named))];
  const { stage = "preview", declared, later = [], ledger = old && ledgerOf(old) } = more;
  const { objects = before.filter((other) => !named(other)).map((other) => objectOf(other)) } = more;
  const nodes = more.nodes === null ? undefined : byName(...(more.nodes ?? before.flatMap(nodesOf)));
  const prior = old && { args: old, mode: "direct", privateState: { ledger } };
  const request: any = {
    ...{ urn: urnOf(name), runningStackId: "ours", args, given: args, prior, mode: "direct", store: "cluster" },
    privateState: prior?.privateState ?? {},
    outline: outlineOf(name, after, declared),
    program: { all: () => [], anywhere: () => [], outlines: () => later },
  };
  const stored = ledger ?? { claim: `claim of ${name}`, hosts: {} };
  const moves = planMoves(request, stored, { stage, nodes, clusterId: nodes && "ml", pools: objects });
  const observed = { stage, moves, membership: moves.membership, otherPools: objects, cluster: nodes && { nodes } };
  const summary = summarize(hooks.deploy.plan(request, observed), { args, prior, trigger: "edit" });
  return { ...summary, membership: moves.membership };
}

const [a, b] = [pool("a", [1, 2]), pool("b", [3])];
const moved = (more?) => [pool("a", [1]), pool("b", [2, 3], more)];
const TO_B = 'Moves host "192.0.2.2" (to the pool "b").';
const FROM_A = 'Moves host "192.0.2.2" (from the pool "a").';
const RELABEL = 'Updates Node "host-2" (192.0.2.2).';
const RESET = 'Drains and resets host "192.0.2.2" (host-2).';

describe.each([
  ["the Nodes", {}],
  ["the records", { nodes: null }],
])("a move, planned from %s", (_, seen) => {
  test("is on both rows, with no drain", () => {
    expect(plan("a", [a, b], moved(), seen)).toMatchObject({ lines: [TO_B], refused: "", notes: "" });
    const { lines, refused } = plan("b", [a, b], moved(), seen);
    expect([lines.filter((line) => line !== RELABEL), refused]).toEqual([[FROM_A], ""]);
  });

  test("rolls the host if the pools' software differs", () => {
    const other = { setup: { kubeletArgs: { "max-pods": "50" } } };
    const { lines } = plan("b", [a], [pool("a", [1]), pool("b", [2], other)], seen);
    expect(lines).toEqual(expect.arrayContaining([FROM_A, 'Drains and restarts host "192.0.2.2" (host-2).']));
  });

  test("drains for a NoExecute taint only if that is new", () => {
    const tainted = host(2, { taints: [noExecute] });
    const after = [pool("a", [1]), pool("b", [tainted])];
    expect(plan("b", [a], after, seen).lines.join()).toContain("Drains host");
    expect(plan("b", [pool("a", [1, tainted])], after, seen).lines.join()).not.toContain("Drains");
  });

  test("to an older minor version is refused", () => {
    const after = [pool("a", [1]), pool("b", [2], { spec: { version: "1.33.4" } })];
    expect(plan("b", [a], after, seen).refused).toMatch(/192.0.2.2 cannot move from the pool "a".*cannot go down/);
  });

  test("comes back to a pool that still remembers it", () => {
    const { membership: ledger } = plan("a", [a, b], moved(), seen);
    expect(plan("a", moved(), [a, b], { ...seen, ledger }).lines[0]).toBe(
      'Moves host "192.0.2.2" (from the pool "b").',
    );
  });
});

describe("the pool that a host leaves", () => {
  test("counts no moved host as removed, even if it gives all away", () => {
    const before = [pool("a", [1, 2, 3, 4])];
    expect(plan("a", before, [pool("a", []), pool("b", [1, 2, 3, 4])]).refused).toBe("");
    expect(plan("a", before, [pool("a", [1]), pool("b", [3, 4])])).toMatchObject({ refused: "" });
    expect(plan("a", before, [pool("a", []), pool("b", [4])]).refused).toContain("drops 3 of its 4 hosts");
  });

  test("swaps", () => {
    expect(plan("a", [a, b], [pool("a", [1, 3]), pool("b", [2])]).lines).toContain(
      'Moves hosts "192.0.2.2" (to the pool "b") and "192.0.2.3" (from the pool "b").',
    );
  });

  test("has nothing to do once the other has taken it, whatever the program says by then", () => {
    const nodes = moved().flatMap(nodesOf);
    for (const after of [moved(), [pool("a", [1]), b]]) {
      const { lines, membership } = plan("a", [a, b], after, { nodes });
      expect([lines, Object.keys(membership.hosts), membership.leaving]).toEqual([[], [ip(1)], undefined]);
    }
  });

  test("removes a host that was never taken and that no pool lists any more, with no change of its own", () => {
    const { membership: ledger } = plan("a", [a, b], moved());
    const [left] = moved();
    const prior: any = { args: left, mode: "direct", privateState: { ledger } };
    expect(diff([], left, prior, outlineOf("a", moved()))).toEqual([]);
    expect(diff([], left, prior)).toEqual([]);
    expect(diff([], left, prior, outlineOf("a", [left, b]))).toMatchObject([{ onChange: "update" }]);
    expect(plan("a", [left, b], [left, b], { ledger, nodes: nodesOf(a) }).lines).toEqual([RESET]);
  });

  test("warns if the other pool believes that it has the host already", () => {
    expect(plan("b", moved(), [a, b], { objects: [objectOf(a)] }).notes).toContain("pulumi up --refresh");
  });

  describe("while another pool's addresses are missing", () => {
    const after = [pool("a", [1]), b];
    const declared = { b: { missing: "pending" } };
    const MAY_RESET = 'May drain and reset host "192.0.2.2" (host-2).';
    test("a preview names the reset, and that it may be a move", () => {
      expect(plan("a", [a, b], after, { declared })).toMatchObject({
        lines: [MAY_RESET],
        notes: expect.stringContaining("is moved, not reset"),
        refused: "",
      });
    });
    test.each([
      ["they never come", after, [], [MAY_RESET], "cannot be told from a removal"],
      ["they come without it", after, [outlineOf("b", after)], [RESET], ""],
      ["they come with it", after, [outlineOf("b", moved())], [TO_B], ""],
      ["resetHosts has it", [pool("a", [1], { resetHosts: [ip(2)] }), b], [], [RESET], ""],
    ])("a deployment, if %s", (_, program, later, lines, refusal) => {
      const planned = plan("a", [a, b], program, { declared, later, stage: "deployment" });
      expect([planned.lines, planned.refused]).toEqual([lines, refusal && expect.stringContaining(refusal)]);
    });
  });

  test("resets a host whose address another network has too", () => {
    const declared = { b: { clusterKeys: ["1"], isRouted: true } };
    expect(plan("a", [a, b], moved(), { declared })).toMatchObject({ lines: [RESET], refused: "" });
  });
});

describe("the pool that takes a host", () => {
  test("may be new, and the other may be gone from the program", () => {
    const { lines, notes, refused, membership } = plan("c", [a], [pool("c", [host(2, { port: 2222 })])]);
    expect({ lines, notes, refused }).toEqual({ lines: [FROM_A, RELABEL], notes: "", refused: "" });
    expect(membership).toMatchObject({
      claim: "claim of c",
      formerClaims: ["claim of a"],
      hosts: { [ip(2)]: { node: "host-2", port: 2222, from: { pool: "default/a" } } },
    });
  });

  test("takes it although another of its addresses is unknown", () => {
    const after = [pool("a", [1]), pool("b", [host(9, { ip: UNKNOWN }), 2])];
    expect(plan("b", [a], after).lines[0]).toBe(FROM_A);
  });

  test("takes one that is skipped", () => {
    expect(plan("b", [a, b], moved({ skipHosts: [ip(2)] }))).toMatchObject({ lines: [FROM_A], refused: "" });
  });

  test("leaves alone a host that it had only noted, once the move is undone", () => {
    const { membership: ledger } = plan("b", [a, b], moved());
    for (const after of [
      [a, b],
      [pool("a", [1]), b],
    ]) {
      const { lines, membership } = plan("b", [a, b], after, { ledger });
      expect([lines, Object.keys(membership.hosts)]).toEqual([[], [ip(3)]]);
    }
  });

  test("accepts the claim of every pool that a host has passed through", () => {
    const { membership: ledger } = plan("b", [a, b], moved());
    const more = { objects: [objectOf(a), objectOf(moved()[1], {}, ledger)], nodes: moved().flatMap(nodesOf) };
    const { membership } = plan("c", [], [pool("a", [1]), b, pool("c", [2])], more);
    expect(membership.formerClaims).toEqual(["claim of b", "claim of a"]);
  });

  const unstamped = { objects: [objectOf(a, { "compute-fleet/stack": undefined })] };
  test("takes it from a pool of release 0.1 that the program declares", () => {
    expect(plan("b", [a, b], moved(), unstamped)).toMatchObject({ lines: [FROM_A, RELABEL], refused: "" });
  });

  test.each([
    ["another stack has", moved(), { objects: [objectOf(a, { "compute-fleet/stack": "theirs" })] }, "is a host of"],
    ["an undeclared pool without a stack id has", [moved()[1]], unstamped, "is a host of"],
    ["the first pool still lists", [a, moved()[1]], {}, "a host of the pool default/a of this program too"],
    ["a third pool lists too", [...moved(), pool("c", [2])], {}, "a host of the pool c of this program too"],
    ["ignoreChanges keeps", moved(), { declared: { a: { ignoresHosts: true } } }, "ignoreChanges"],
    ["may still be listed", moved(), { declared: { a: { missing: "unknown" } }, stage: "deployment" }, "Run it again"],
    [
      "has joined another cluster",
      [moved()[1]],
      { objects: [objectOf(a, {}, { ...ledgerOf(a), cluster: { id: "other" } })], nodes: nodesOf(b) },
      "join different clusters",
    ],
  ])("refuses a host that %s", (_, after, more, refusal) => {
    const { refused } = plan("b", [a, b], after, more);
    expect(refused.split("\n")).toEqual([expect.stringContaining(refusal)]);
  });
});

describe.each([
  ["its role changes", [pool("a", [1]), pool("b", [2], { spec: { role: "master" } })], {}],
  [
    "the pools differ in cluster or spec.clusterName",
    [pool("a", [1], { spec: { clusterName: "x" } }), pool("b", [2], { spec: { clusterName: "y" } })],
    {},
  ],
  ["it has no complete Node", [pool("a", [1]), pool("b", [2])], { nodes: [withSoftware(nodesOf(a)[1], undefined)] }],
])("a move that needs a reset, since %s", (reason, after, more) => {
  test("is refused on both rows, with the ways out", () => {
    for (const name of ["a", "b"]) {
      expect(plan(name, [a], after, more).refused).toBe(
        `192.0.2.2 goes from the pool "a" to "b", which needs a reset, since ${reason}. Remove it in one deployment ` +
          'and add it in the next, or give "b" the option dependsOn with "a".',
      );
    }
  });

  test("is a reset and a join if the second pool waits for the first", () => {
    const leaving = plan("a", [a], after, { ...more, declared: { b: { order: "after" } } });
    expect(leaving).toMatchObject({ refused: "", notes: `192.0.2.2 joins the pool "b" anew, since ${reason}.` });
    expect(leaving.lines).toContain(RESET);
    const joining = plan("b", [a], after, { ...more, declared: { a: { order: "before" } } });
    expect(joining.lines).toEqual(['Joins host "192.0.2.2".']);
    expect(joining.refused).not.toContain("needs a reset");
  });
});

describe("a delete", () => {
  function planDelete({ nodes = nodesOf(a), ledger = ledgerOf(a), others = [], ...more }: any) {
    const args = more.args ?? a;
    const request = {
      args,
      mode: "direct",
      store: "cluster",
      privateState: {},
      program: { all: () => others },
      ...more,
    };
    const observed = { nodes: byName(...nodes), membership: settleMoves(args, ledger, [], byName(...nodes)) };
    return summarize(hooks.delete!.plan(request, observed), { args, trigger: "delete" });
  }
  const RESET_FIRST = 'Drains and resets host "192.0.2.1" (host-1).';

  test("spares the hosts that have moved", () => {
    expect(planDelete({ nodes: moved().flatMap(nodesOf), others: moved().slice(1) })).toMatchObject({
      lines: [RESET_FIRST],
      refused: "",
    });
  });

  test("in a review, spares those that will have, also from its guards", () => {
    const earlierEffects = [{ verb: "move", target: { kind: "host", name: ip(2) } }];
    const args = pool("a", [1, 2], { skipHosts: [ip(2)] });
    expect(planDelete({ args, earlierEffects, others: moved().slice(1) })).toMatchObject({
      lines: ['Moves host "192.0.2.2" (to another pool).', RESET_FIRST],
      refused: "",
    });
  });

  test("resets a host that was never taken", () => {
    const { membership: ledger } = plan("a", [a, b], moved());
    expect(planDelete({ ledger }).lines.join()).toContain("192.0.2.2");
  });

  test("is refused while a pool of the program lists a host that it has not taken", () => {
    expect(planDelete({ others: moved().slice(1) }).refused).toContain("pulumi up --refresh");
  });

  test("is refused in a replacement that gives a host away", () => {
    expect(planDelete({ successor: argsOf([1]), outline: outlineOf("a", moved()) }).refused).toContain(
      "Move hosts in one deployment, and replace the pool in the next",
    );
  });
});

test("the kubelet of a moved host would register in its new pool", () => {
  const file = (flags: string) => `KUBELET_KUBEADM_ARGS="--max-pods=5 ${flags}"\n`;
  const labels = (name: string) =>
    `--node-labels=rack=1,compute-fleet/pool=${name},compute-fleet/pool-namespace=default`;
  const before = file(`${labels("a")} --register-with-taints=a:NoSchedule`);
  expect(withRegistration(before, b, host(2) as any)).toBe(file(labels("b")));
  expect(withRegistration(before, b, host(2, { taints: [noExecute] }) as any)).toBe(
    file(`${labels("b")} --register-with-taints=gpu:NoExecute`),
  );
  expect(withRegistration(file("--node-labels=rack=1"), b, host(2) as any)).toBeUndefined();
});
