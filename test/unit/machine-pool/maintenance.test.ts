import { findNodeChanges } from "../../../cli/review-report/capacity";
import { reviewers } from "../../../provider/resources/machine-pool/cli";
import { checkEtcdRemoval, checkEtcdRestart } from "../../../provider/resources/machine-pool/control-plane/quorum";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { withMaintenance } from "../../../provider/resources/machine-pool/node-metadata";
import { poolStatusOf } from "../../../provider/resources/machine-pool/status";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { nodesOf, plan, pod, workloads } from "./plans";
import { argsOf, byName, checked, deployed, initialized, ip, master, membershipOf, newCluster } from "./support";

const listing = (...hosts: number[]) => ({ maintenance: Object.fromEntries(hosts.map((n) => [ip(n), "RMA"])) });

function cordoned(node, byUs = true) {
  const annotations = { ...node.metadata.annotations, ...(byUs && { "compute-fleet/cordoned": "true" }) };
  return { ...node, metadata: { ...node.metadata, annotations }, spec: { ...node.spec, unschedulable: true } };
}
const drained = (node, byUs = true): any => withMaintenance(cordoned(node, byUs), "RMA");
const off = (node) => ({ ...node, status: { ...node.status, conditions: [{ type: "Ready", status: "Unknown" }] } });

describe("the argument", () => {
  test.each([
    [{ "host-2": "RMA" }, "not an IP address"],
    [{ [ip(9)]: "RMA" }, "the address of no host in spec.pool"],
    [{ [ip(2)]: " " }, "one line of 1 to 200 characters"],
    [{ [ip(2)]: "a\nb" }, "one line of 1 to 200 characters"],
    [{ [ip(2)]: "x".repeat(201) }, "one line of 1 to 200 characters"],
    [[ip(2)], "maintenance"],
  ])("refuses %j", (maintenance, message) => {
    expect(checked([1, 2], { maintenance }).diagnostics[0].message).toContain(message);
  });

  test("takes any spelling of an IPv6 address", () => {
    const pool = [{ ipv6: "2001:db8::2", credentialRef: { name: "ssh" } }];
    expect(checked(pool, { maintenance: { "2001:DB8:0::2": "RMA" } }).diagnostics).toEqual([]);
  });
});

describe("a worker", () => {
  const before = argsOf([1, 2]);
  const [first, second] = nodesOf(before);
  const begins = ['Cordons and drains host "192.0.2.2" (host-2).'];
  const updates = 'Updates Node "host-2" (192.0.2.2).';
  const upgrade = { spec: { version: "1.34.4" } };

  test.each<[string, any, any, string[], string[]]>([
    ["is listed", listing(2), second, ["maintain"], begins],
    ["is listed when it is off", listing(2), off(second), ["maintain"], begins],
    ["has a drain that was cut short", listing(2), cordoned(second), ["maintain"], begins],
    ["was uncordoned by hand", listing(2), withMaintenance(second, "RMA"), ["maintain"], begins],
    ["stays listed", listing(2), off(drained(second)), [], []],
    ["gets another reason", { maintenance: { [ip(2)]: "fan" } }, drained(second), ["maintain"], [updates]],
    [
      "misses an upgrade",
      { ...listing(2), ...upgrade },
      drained(second),
      ["upgrade"],
      ['Drains and restarts host "192.0.2.1" (host-1).'],
    ],
    ["is taken off", {}, drained(second), ["resume", "relabel"], ['Uncordons host "192.0.2.2" (host-2).', updates]],
    ["is taken off under another's cordon", {}, drained(second, false), ["resume"], [updates]],
    ["is taken off, but skipped", { skipHosts: [ip(2)] }, drained(second), [], []],
  ])("that %s", (_, more, node, steps, lines) => {
    expect(plan(deployed(before), argsOf([1, 2], more), { nodes: [first, node] })).toMatchObject({
      steps: ["writeObject", ...steps],
      lines,
      refused: "",
    });
  });

  test("catches up first", () => {
    expect(plan(deployed(before), argsOf([1, 2], upgrade), { nodes: [first, drained(second)] }).lines).toEqual([
      'Uncordons, drains and restarts host "192.0.2.2" (host-2).',
      'Drains and restarts host "192.0.2.1" (host-1).',
    ]);
  });

  test("is planned from the state where the Nodes cannot be asked, also with an unknown reason", () => {
    const prior = deployed(before);
    expect(plan(prior, { ...before, maintenance: { [ip(2)]: UNKNOWN } }).lines).toEqual(begins);
    prior.privateState.ledger.hosts[ip(2)].inMaintenance = true;
    expect(plan(prior, argsOf([1, 2], listing(2))).lines).toEqual([]);
    expect(plan(prior, before).lines).toEqual(['Uncordons host "192.0.2.2" (host-2).']);
  });

  test("that never joined waits", () => {
    expect(plan(deployed(before), argsOf([1, 2, 3], listing(3)), { nodes: [first, second] })).toMatchObject({
      lines: [],
      notes: ["Leaves 192.0.2.3 alone, for maintenance."],
    });
  });

  test("keeps a pod that nothing makes again, unless allowPodLoss is set", () => {
    const seen = { nodes: [first, second], cluster: { workloads: workloads({ pods: [pod("train", "host-2")] }) } };
    expect(plan(deployed(before), argsOf([1, 2], listing(2)), seen).refused).toMatch(
      /^maintenance has 192.0.2.2, which would evict pods that nothing makes again: Pod "ml\/train"/,
    );
    expect(plan(deployed(before), argsOf([1, 2], { ...listing(2), allowPodLoss: true }), seen)).toMatchObject({
      lines: [...begins, 'Evicts Pod "ml/train" (on host-2, no controller).'],
      refused: "",
    });
  });

  test.each<[string, any, any, string]>([
    ["an operator", {}, { mode: "controller" }, "the operator sees only spec"],
    ["a secret reason", {}, { secretPaths: [["maintenance", ip(2)]] }, "maintenance holds a secret"],
    ["a version that it could not reach in one step", { spec: { version: "1.36.0" } }, {}, "skips a minor version"],
  ])("is refused with %s", (_, more, request, message) => {
    expect(plan(deployed(argsOf([2])), argsOf([2], { ...listing(2), ...more }), request).refused).toContain(message);
  });

  test("stops a delete, unless it is forgotten", () => {
    const refusals = (more) => {
      const args = argsOf([1, 2], { ...listing(2), ...more });
      return hooks.delete!.plan({ ...deployed(args), store: "cluster" }, undefined).diagnostics;
    };
    expect(refusals({})).toMatchObject([{ message: expect.stringContaining("maintenance has 192.0.2.2, which a") }]);
    expect(refusals({ forgetHosts: [ip(2)] })).toEqual([]);
  });

  test("leaves its pool Ready although it is off and behind, and the status has the reason", () => {
    const args = argsOf([2], { ...listing(2), ...upgrade });
    const { conditions } = poolStatusOf(args, membershipOf(argsOf([2])), byName(off(drained(second))), "Running");
    expect(conditions!.filter(({ status }) => status !== "True")).toEqual([]);
    expect(conditions!.at(-1)).toMatchObject({ type: "Maintenance", message: "In maintenance: 192.0.2.2 (RMA)." });
  });

  test("leaves the capacity of a review, and comes back to it", () => {
    const nodes = [drained(first), second];
    const args = argsOf([1, 2], listing(2));
    const row = {
      op: "update",
      reviewer: reviewers[0],
      desired: { args },
      plan: plan(deployed(before), args, { nodes }),
    };
    const { cordons, leaving } = findNodeChanges({ rows: [row] } as any, nodes);
    expect([[...cordons].map(([node, isCordoned]) => [node.metadata.name, isCordoned]), leaving.size]).toEqual([
      [
        ["host-1", false],
        ["host-2", true],
      ],
      0,
    ]);
  });
});

describe("a master", () => {
  const flags = { setup: { kubeletArgs: { v: "2" } } };
  const same = (node) => node;
  const refusalOf = (states: ((node: any) => any)[], more, others: any[] = []) => {
    const pool = states.map((_, index) => index + 1);
    const before = argsOf(pool, master());
    const nodes = [...nodesOf(before).map((node, index) => states[index](node)), ...others];
    return plan(deployed(before), argsOf(pool, master(more)), { nodes }).refused;
  };

  test.each<[string, any[], any, string | RegExp]>([
    ["one of three", [same, same, same], listing(1), /^$/],
    ["the one of three that is down", [off, same, same], listing(1), /^$/],
    ["two of five", [drained, same, same, same, same], listing(1, 2), /^$/],
    ["one in the place of another", [drained, same, same], listing(2), /^$/],
    ["the only one", [same], listing(1), "With 0 of 1 members, etcd would lose its quorum. Add masters first."],
    ["two of three", [same, same, same], listing(1, 2), "With 1 of 3 members"],
    ["a second of three", [drained, same, same], listing(1, 2), "With 1 of 3 members"],
    ["one of three beside one that is down", [off, same, same], listing(2), "etcd is not healthy on 192.0.2.1"],
    ["a restart beside one of three", [drained, same, same], { ...listing(1), ...flags }, "restarts the other masters"],
    ["a restart beside one of five", [drained, same, same, same, same], { ...listing(1), ...flags }, /^$/],
    [
      "a new version beside one of five",
      [drained, same, same, same, same],
      { ...listing(1), spec: { version: "1.34.4" } },
      "only while every master is on",
    ],
  ])("%s", (_, states, more, expected) => expect(refusalOf(states, more)).toMatch(expected));

  test("counts the masters of other pools", () => {
    const [a, b] = nodesOf(argsOf([7, 8, 9], master({ metadata: { name: "other" } }))).slice(1);
    expect(refusalOf([same], listing(1), [a, b])).toBe("");
    expect(refusalOf([same], listing(1), [drained(a), b])).toContain("maintenance has 192.0.2.1 and host-8");
    expect(refusalOf([same], flags, [drained(a), b])).toContain("restarts the other masters");
  });

  test("gets the kubelet configuration that it has missed before it is uncordoned", () => {
    const args = (more = {}) => argsOf([1, 2, 3], newCluster({}, more));
    const [first, ...others] = nodesOf(args());
    const edited = args({ kubeadm: { kubeletConfiguration: { maxPods: 64 } } });
    const { steps } = plan(initialized(args()), edited, { nodes: [drained(first), ...others] });
    expect(steps.slice(steps.indexOf("resume"))).toEqual(["resume", "reconfigure", "relabel"]);
  });

  test("is refused before its cluster exists, and warned of where it is the endpoint", () => {
    const args = (more = {}) => argsOf([1, 2, 3], newCluster({ endpoint: ip(1) }, more));
    expect(plan(undefined, args(listing(1))).refused).toContain("a cluster is created only once");
    expect(plan(initialized(args()), args(listing(1)), { nodes: nodesOf(args()) })).toMatchObject({
      refused: "",
      notes: [expect.stringContaining("nothing reaches the cluster while that host is off")],
    });
  });

  /** `m` is in maintenance and on, `M` in maintenance and off, and `x` is down. */
  const members = (text: string) =>
    [...text].map((state, index) => ({
      id: String(index),
      name: `host-${index + 1}`,
      address: ip(index + 1),
      healthy: "m.".includes(state),
      inMaintenance: "mM".includes(state),
    }));

  test.each([
    [".", true],
    ["...", true],
    ["m..", false],
    ["M....", true],
    ["Mm...", false],
    ["Mx...", false],
  ])("etcd can spare a restart among %s: %s", (text, expected) => {
    expect(checkEtcdRestart(members(text)) === undefined).toBe(expected);
  });

  test.each([
    ["m...", 2, true],
    ["m..", 2, false],
    ["mx...", 2, true],
  ])("among %s, member %d may leave: %s", (text, n, expected) => {
    expect(checkEtcdRemoval(members(text), [ip(n)]) === undefined).toBe(expected);
  });
});
