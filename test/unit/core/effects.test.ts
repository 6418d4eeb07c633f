import {
  describeEffects,
  type Effect,
  findUnplanned,
  listTargets,
  type Verb,
} from "../../../provider/framework/effects";

const on = (verb: Verb, name: string, more: Partial<Effect> = {}): Effect => ({
  verb,
  target: { kind: "host", name },
  ...more,
});

test.each<[Effect[], string[]]>([
  [[], []],
  [[on("drain", "a")], ['Drains host "a".']],
  [
    [on("drain", "a"), on("reset", "a"), on("drain", "b")],
    ['Drains and resets host "a".', 'Drains host "b".'],
  ],
  [["a", "b"].flatMap((name) => [on("drain", name), on("reset", name)]), ['Drains and resets hosts "a" and "b".']],
  [["a", "b", "c"].map((name) => on("join", name)), ['Joins 3 hosts: "a", "b" and "c".']],
  [[on("wipe", "a"), on("wipe", "a")], ['Wipes host "a".']],
  [
    [on("reset", "a"), on("reset", "b", { possible: true })],
    ['Resets host "a".', 'May reset host "b".'],
  ],
  [[on("join", "", { target: { kind: "host", name: "a", detail: "10.0.0.1" } })], ['Joins host "a" (10.0.0.1).']],
  [["a", "b"].map((name) => on("deny", "", { target: { kind: "Policy", name } })), ['Denies Policies "a" and "b".']],
  [
    ["a", "b"].map((name) => on("delete", "", { target: { kind: "Ingress", name } })),
    ['Deletes Ingresses "a" and "b".'],
  ],
])("effects %# are described as %j", (effects, lines) => {
  expect(describeEffects(effects)).toEqual(lines);
});

test("a target is not named if it is the resource itself", () => {
  const urn = "urn:pulumi:dev::fleet::pulumi-nodejs:dynamic/compute-fleet:TPUNode::slice";
  const wipe = (kind: string, name: string) => [on("wipe", "", { target: { kind, name, detail: "16 chips" } })];
  expect(
    [wipe("TPU", "slice"), wipe("TPU", "other"), wipe("Secret", "slice")].map((one) => listTargets(one, urn)),
  ).toEqual(["the TPU (16 chips)", 'TPU "other" (16 chips)', 'Secret "slice" (16 chips)']);
  expect(describeEffects(wipe("TPU", "slice"), urn)).toEqual(["Wipes the TPU (16 chips)."]);
});

test("a long list is cut with a count", () => {
  const effects = Array.from({ length: 40 }, (_, index) => on("evict", `h${index}`));
  expect(describeEffects(effects)).toEqual([expect.stringMatching(/^Evicts 40 hosts: "h0", .*"h10" and 29 more\.$/)]);
  expect(listTargets(effects)).toMatch(/^host "h0", .*host "h10" and 29 more$/);
});

test.each<[string, Effect, Effect[], boolean]>([
  ["one that was named", on("reset", "a"), [on("reset", "a")], false],
  ["one that was named as possible", on("reset", "a"), [on("reset", "a", { possible: true })], false],
  [
    "one whose detail has changed",
    on("wipe", "", { target: { kind: "host", name: "a", detail: "x" } }),
    [on("wipe", "a")],
    false,
  ],
  ["one that destroys nothing", on("join", "a"), [], false],
  ["an eviction, since pods come and go", on("evict", "a"), [], false],
  ["another target", on("reset", "b"), [on("reset", "a")], true],
  ["another verb", on("wipe", "a"), [on("drain", "a")], true],
  ["another kind", on("delete", "", { target: { kind: "Node", name: "a" } }), [on("delete", "a")], true],
  ["a drain", on("drain", "a"), [], true],
])("unplanned or not: %s", (_, found, planned, isUnplanned) => {
  expect(findUnplanned([found], planned)).toEqual(isUnplanned ? [found] : []);
});
