import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { parse } from "../../../provider/framework/schema/parse";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { planAccess, planAccessRemoval } from "../../../provider/resources/namespace-security/access/plan";
import { schema } from "../../../provider/resources/namespace-security/schema";

const parsed = (spec: object) => parse(schema, { metadata: { name: "t" }, spec });
const request = (spec: object, before?: object): any => ({
  args: throwOnUnknown(parsed(spec).value),
  prior: before && { args: parsed(before).value },
  privateState: { hasAccessObjects: before && true },
  store: "none",
});
const viewers = { members: { groups: ["a"], role: "view" } };

// prettier-ignore
test.each<[string, object, object | undefined, string[]]>([
  ["nothing", {}, undefined, []],
  ["members who are nobody", { members: { groups: [] } }, undefined, []],
  ["an empty list of peers", { isolateNetwork: {} }, undefined, ['Creates NetworkPolicy "t/compute-fleet-isolation" (keeps out other tenants).']],
  ["another spelling", { isolateNetwork: { allowFrom: [] } }, { isolateNetwork: true }, []],
  ["a member twice", { members: { groups: ["a", "a"], role: "view" } }, viewers, []],
  ["the last member's leaving", {}, viewers, ['Deletes RoleBinding "t/compute-fleet-members" (role "view" and group "a").']],
  ["unknown members", { members: UNKNOWN }, { ...viewers, isolateNetwork: true }, ['Deletes NetworkPolicy "t/compute-fleet-isolation" (other tenants can connect again).']],
])("with no cluster to ask, the plan of %s follows from the state", (_, spec, before, lines) => {
  expect(describeEffects(effectsOf(planAccess(request(spec, before), undefined)))).toEqual(lines);
});

test.each([
  [true, ["ClusterRole", "ClusterRoleBinding"]],
  [false, ["NetworkPolicy", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]],
])("with createNamespace: %s, a delete names what would outlast it, and loses nothing", (createNamespace, kinds) => {
  const spec = { ...viewers, createNamespace, isolateNetwork: true, queues: { default: "q" } };
  const effects = effectsOf({ steps: planAccessRemoval(request(spec)) });
  expect(effects.map(({ verb, target, loss }) => [verb, target.kind, loss])).toEqual(
    kinds.map((kind) => ["delete", kind, undefined]),
  );
});

test.each<[object, RegExp]>([
  [{ isolateNetwork: ["speech"] }, /^spec.isolateNetwork is \["speech"\], but it must be true, false or/],
  [{ isolateNetwork: { allowFrom: ["Speech"] } }, /"Speech".*not a namespace name/],
  [{ isolateNetwork: { allowCidrs: ["192.0.2.1"] } }, /^spec.isolateNetwork.*"192.0.2.1".*address range/],
  [{ isolateNetwork: { allow: ["speech"] } }, /^spec.isolateNetwork.*allowFrom/],
  [{ members: { group: ["a"] } }, /Did you mean "groups"/],
  [{ members: { groups: "a" } }, /^spec.members.groups is "a", but it must be a list/],
  [{ members: { groups: ["a"], role: "../edit" } }, /^spec.members.role is "..\/edit", which is not/],
])("%j is refused", (spec, message) => {
  expect(parsed(spec).problems.map(({ message }) => message)).toEqual([expect.stringMatching(message)]);
});
