import { auditLedger } from "../../../provider/resources/namespace-security/commands/audit";
import { hooks } from "../../../provider/resources/namespace-security/hooks";
import { annotationsFor } from "../../../provider/resources/namespace-security/ids/allocation";
import { parseNamespaceIds } from "../../../provider/resources/namespace-security/ids/namespace-ids";
import { OPENSHIFT_DEFAULTS, parseSettings } from "../../../provider/resources/namespace-security/ids/settings";
import { decodeLedger } from "../../../provider/resources/namespace-security/ledger/format";
import { schema } from "../../../provider/resources/namespace-security/schema";

const settings = parseSettings(OPENSHIFT_DEFAULTS);
const block = (index: number) => `${1_000_000_000 + index * 10_000}/10000`;
const values = (index: number, extra = "") => ({
  uidRange: block(index),
  supplementalGroups: block(index) + extra,
  mcs: `s0:c${index + 100},c0`,
});
const snapshotOf = (...all: [object, number[]?][]) =>
  new Map(all.map(([ids, shared], index) => [`n${index}`, parseNamespaceIds(`n${index}`, ids, shared)]));

// prettier-ignore
test.each<[string, [object, number[]?][], string[]]>([
  ["a group that both declare", [[values(0), [5555]], [values(1), [5555]]], []],
  ["… and have in their own annotation", [[values(0, ",5555/1"), [5555]], [values(1, ",5555/1"), [5555]]], []],
  ["a block that both declare whole", [[values(0, ",5-6"), [5, 6]], [values(1, ",5/2"), [5, 6]]], []],
  ["… or in part", [[values(0, ",5/2"), [5]], [values(1, ",5/2"), [5]]], ["duplicate n0,n1"]],
  ["a group that neither declares", [[values(0, ",5555/1")], [values(1, ",5555/1")]], ["duplicate n0,n1"]],
  ["a group that one declares", [[values(0), [5555]], [values(1, ",5555/1")]], ["overlap n0,n1"]],
  ["another tenant's own group", [[values(0), [1_000_010_000]], [values(1)]], ["overlap n0,n1"]],
])("repair on %s", (_, namespaces, expected) => {
  const { findings } = auditLedger(decodeLedger(undefined, settings), snapshotOf(...namespaces), settings);
  const open = findings.filter(({ kind }) => kind !== "unrecorded");
  expect(open.map(({ kind, namespaces }) => `${kind} ${namespaces.join()}`)).toEqual(expected);
});

const args = (spec: object, more = {}) => schema.parse({ metadata: { name: "team" }, spec, ...more });
const live = (ids: object, annotations = {}) => ({
  metadata: { name: "team", uid: "uid", annotations: { ...annotationsFor(ids), ...annotations } },
});
const [ours, theirs] = [values(0, ",5555/1"), values(1, ",5555/1")];
const legacy = { uidRange: "5000/1000", supplementalGroups: "5000/1000" };

// prettier-ignore
test.each<[string, { spec: object; sibling?: object; cluster?: [object, number[]?]; [member: string]: unknown }, string[]]>([
  ["a group of its own", { spec: { sharedGroups: [5555] } }, []],
  ["one in the allocator's range", { spec: { sharedGroups: [1_000_000_001] } }, ["error spec.sharedGroups"]],
  ["one in a namespace's block", { spec: { sharedGroups: [5555] }, cluster: [legacy] }, ["error spec.sharedGroups"]],
  ["… that shares it", { spec: { sharedGroups: [5555] }, cluster: [legacy, [5555]] }, []],
  ["one in a sibling's pin", { spec: { sharedGroups: [5555] }, sibling: legacy }, ["error spec.sharedGroups"]],
  ["one that a namespace has besides its own", { spec: { sharedGroups: [5555] }, cluster: [theirs] }, []],
  ["a pin over a sibling's shared group", { spec: { uidRange: "5000/1000" }, sibling: { sharedGroups: [5555] } }, ["error spec.uidRange"]],
  ["new pins with a common group", { spec: ours, sibling: theirs }, ["error spec.supplementalGroups"]],
  ["… that is declared", { spec: { ...ours, sharedGroups: [5555] }, sibling: theirs }, []],
  ["pins of what the namespace has", { spec: ours, sibling: theirs, object: live(ours) }, []],
  ["an adoption that drops one", { spec: {}, adopting: true, object: live(values(0), { "compute-fleet/shared-groups": "5555/1" }) }, ["error spec.sharedGroups"]],
])("the preview of %s", (_, { spec, sibling, cluster, ...members }, expected) => {
  const summarize = (_: string, summary: any) => {
    const value = summary.create();
    if (sibling) summary.add(value, args(sibling, { metadata: { name: "sibling" } }));
    return value;
  };
  const request: any = { args: args(spec), mode: "direct", store: "cluster", privateState: {}, program: { summarize }, ...members };
  const { diagnostics = [] } = hooks.deploy.plan(request, { stage: "preview", namespaces: cluster && snapshotOf(cluster) });
  expect(diagnostics.map(({ severity, path }) => `${severity} ${path.join(".")}`)).toEqual(expected);
});
