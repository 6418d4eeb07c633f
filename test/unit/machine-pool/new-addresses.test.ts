import { findUnplanned } from "../../../provider/framework/effects";
import {
  findForeignTaints,
  JOINING,
  listForeignTaints,
  withForeignTaints,
} from "../../../provider/resources/machine-pool/foreign-taints";
import { holdJoiningHost } from "../../../provider/resources/machine-pool/steps/foreign-taints";
import { localVolume, nodesOf, plan, pod, workloads } from "./plans";
import { argsOf, byName, deployed, host, ip, master, membershipOf, nodeOf } from "./support";

describe("a host that may have a new address", () => {
  const before = argsOf([1, 2, 3]);
  const nodes = nodesOf(before);
  const inUse = { workloads: workloads({ ...localVolume, pods: [pod("train", "host-2")] }) };
  const preview = (args, cluster?) => plan(deployed(before), args, { nodes, cluster, observed: { stage: "preview" } });

  /** `found` has the former number of each host that SSH has recognised. */
  function deployment(args, found: Record<number, number>, cluster?) {
    const membership = membershipOf(before);
    for (const [to, from] of Object.entries(found)) {
      membership.hosts[ip(Number(to))] = { ...membership.hosts[ip(from)], formerNodeIp: ip(from) };
      delete membership.hosts[ip(from)];
    }
    return plan(deployed(before), args, { nodes, cluster, observed: { stage: "deployment", membership } });
  }

  test("is left open by the preview, which warns of what a removal would lose", () => {
    expect(preview(argsOf([1, 12, 3]), inUse)).toMatchObject({
      lines: expect.arrayContaining([
        'May join and restart host "192.0.2.12".',
        'May drain and reset host "192.0.2.2" (host-2).',
      ]),
      notes: [
        expect.stringContaining("whether 192.0.2.12 is 192.0.2.2 at a new address"),
        expect.stringContaining('Pod "ml/train"'),
        expect.stringContaining('PersistentVolume "disk"'),
      ],
      refused: "",
    });
  });

  test("only has its kubelet restarted once it is recognised", () => {
    expect(deployment(argsOf([1, 12, 3]), { 12: 2 })).toMatchObject({
      steps: ["writeObject", "readdress"],
      lines: ['Restarts host "192.0.2.12" (only the kubelet of host-2, which was at 192.0.2.2).'],
      refused: "",
    });
  });

  test("meets every guard once it turns out to be another", () => {
    const { refused } = deployment(argsOf([1, 12, 3]), {}, inUse);
    expect(refused).toMatch(/nothing makes again[^]*holds data/);
    expect(deployment(argsOf([11, 12, 13]), {}).refused).toContain("set rollout.maxRemove to 3");
  });

  test.each([
    [[11, 12, 13], ""],
    [[11, 12], ""],
    [[11], "set rollout.maxRemove to 3"],
  ])("counts for maxRemove in a preview of %j only as far as it is certain", (pool, refusal) => {
    const { refused, notes } = preview(argsOf(pool));
    expect(refused).toMatch(refusal || /^$/);
    expect(notes.some((note) => note.includes("until rollout.maxRemove is 3"))).toBe(!refusal);
  });

  test.each([
    ["a new version", argsOf([1, 12, 3], { spec: { version: "1.34.4" } })],
    ["a NoExecute taint", argsOf([1, host(12, { taints: [{ key: "a", effect: "NoExecute" }] }), 3])],
  ])("is drained for %s, as the preview said that it may be", (_, args) => {
    const { effects } = deployment(args, { 12: 2 });
    expect(effects).toContainEqual(
      expect.objectContaining({ verb: "drain", target: expect.objectContaining({ name: ip(12) }) }),
    );
    expect(findUnplanned(effects, preview(args).effects)).toEqual([]);
  });

  test("joins anew where forgetHosts and resetHosts say so", () => {
    expect(preview(argsOf([1, 12, 3], { forgetHosts: [ip(2)], resetHosts: [ip(12)] })).lines).toEqual([
      'Forgets host "192.0.2.2" (host-2).',
      'May reset host "192.0.2.12".',
      'Joins host "192.0.2.12".',
    ]);
  });

  test("cannot be a master, and the preview gives the way", () => {
    expect(plan(deployed(argsOf([1, 2, 3], master())), argsOf([1, 12, 3], master()))).toMatchObject({
      lines: ['Joins host "192.0.2.12".', 'Drains and resets host "192.0.2.2" (host-2).'],
      notes: [expect.stringContaining("Add its old address to forgetHosts")],
    });
  });
});

describe("others' cordons and taints", () => {
  const own = { key: "gpu", effect: "NoSchedule" };
  const bad = { key: "bad-gpu", value: "3", effect: "NoExecute" };
  const cordon = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
  const unreachable = { key: "node.kubernetes.io/unreachable", effect: "NoExecute" };
  const args = argsOf([host(1, { taints: [own] })]);
  const [joined] = nodesOf(args);
  const withSpec = (node, spec) => ({ ...node, spec });
  const ourCordon = { ...joined.metadata.annotations, "compute-fleet/cordoned": "true" };

  test.each<[string, any, any[]]>([
    ["the pool's and Kubernetes' own", withSpec(joined, { taints: [own, unreachable] }), []],
    ["a taint", withSpec(joined, { taints: [own, { ...bad, timeAdded: "2030-01-01T00:00:00Z" }] }), [bad]],
    ["a cordon", withSpec(joined, { unschedulable: true, taints: [cordon] }), [cordon]],
    [
      "the pool's cordon",
      { metadata: { annotations: ourCordon }, spec: { unschedulable: true, taints: [cordon] } },
      [],
    ],
    ["a join that was cut short", nodeOf(1, { taints: [own, JOINING, bad] }), [bad]],
  ])("are found beside %s", (_, node, expected) => expect(findForeignTaints(node, [args])).toEqual(expected));

  test("take the place of the taint that held the Node, in one write", () => {
    const node = withForeignTaints(nodeOf(1, { taints: [own, JOINING] }), [cordon, bad, bad]);
    expect(node!.spec).toEqual({ unschedulable: true, taints: [bad, own] });
    expect(findForeignTaints(node!, [args])).toEqual([cordon, bad]);
    expect(withForeignTaints(joined, [])).toBeUndefined();
  });

  test("evict nothing from a Node that has registered by itself", () => {
    expect(withForeignTaints(nodeOf(1), [bad])!.spec!.taints).toEqual([{ ...bad, effect: "NoSchedule" }]);
  });

  test("hold a worker and a master from their first moment", () => {
    const joining: any = { host: host(1), node: "host-1", flags: {} };
    expect(holdJoiningHost(args, joining).host.taints).toEqual([JOINING]);
    expect(holdJoiningHost(argsOf([1], master()), joining).flags).toEqual({
      "register-with-taints": "node-role.kubernetes.io/control-plane:NoSchedule,compute-fleet/joining:NoSchedule",
    });
  });

  test("stay in the state while the Node is gone or new, and the preview names them", () => {
    const earlier = { [ip(1)]: [cordon, bad] };
    const listed = (...nodes) => listForeignTaints(args, membershipOf(args), byName(...nodes), earlier);
    expect([listed(), listed(nodeOf(1)), listed(joined)]).toEqual([earlier, earlier, undefined]);
    expect(plan(deployed(args, { foreignTaints: earlier }), args, { nodes: [] }).notes).toEqual([
      '192.0.2.1 keeps the cordon and the taint "bad-gpu=3:NoExecute" that someone gave its Node.',
    ]);
  });
});
