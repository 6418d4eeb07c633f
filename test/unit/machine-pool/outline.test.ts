// What each pool's constructor says of the others.
import * as pulumi from "@pulumi/pulumi";
import { setTimeout as sleep } from "node:timers/promises";
import { explainReset, readOutline } from "../../../provider/resources/machine-pool/outline";
import * as fleet from "../../../sdk";
import { host, ip } from "./support";

jest.mock("@pulumi/pulumi/runtime/closure/serializeClosure", () => ({
  serializeFunction: async () => ({ text: "stub" }),
}));

let hints: Record<string, any>;
beforeEach(() => {
  hints = {};
  const newResource = ({ name, inputs }) => ((hints[name] = inputs.hints), { id: name, state: inputs });
  return pulumi.runtime.setMocks({ newResource, call: ({ inputs }) => inputs }, "fleet", "dev", true);
});

const declare = (name: string, pool: any, more: any = {}, options = {}) =>
  new fleet.MachinePool(name, { ...more, spec: { version: "1.34.3", pool, ...more.spec } }, options);

async function seenBy(name: string, ...pools: pulumi.Resource[]) {
  await Promise.all(pools.map(({ urn }) => new Promise((resolve) => urn.apply(resolve))));
  return readOutline(hints[name].outline)!;
}

const addressOfMachine = (ip?: string, options = {}) =>
  new (pulumi.CustomResource as any)("test:index:Machine", "vm", { ip }, options).ip;

test("a pool sees the addresses of one that is declared later and waits for it, in whatever form they come", async () => {
  const a = declare("a", [host(1)]);
  const hosts = [
    host(2),
    host(0, { ip: pulumi.secret(ip(3)) }),
    Promise.resolve(sleep(50)).then(() => host(0, { ip: addressOfMachine(ip(4)) })),
    { ipv6: "2001:DB8:0::5" },
  ];
  const b = declare(
    "b",
    pulumi.output(1).apply(() => hosts),
    {},
    { dependsOn: [a] },
  );

  const [other] = (await seenBy("a", a, b)).others;
  expect(other.addresses.sort()).toEqual([ip(2), ip(3), ip(4), "2001:db8::5"]);
  expect([other.missing, other.order, (await seenBy("b")).others[0].order]).toEqual([undefined, "after", "before"]);
});

test("an unknown address hides no other", async () => {
  const pools = [declare("a", []), declare("b", [host(0, { ip: addressOfMachine() }), host(2)])];
  expect((await seenBy("a", ...pools)).others).toMatchObject([{ addresses: [ip(2)], missing: "unknown" }]);
});

test("a pool does not wait for addresses that come from itself", async () => {
  const a = declare("a", [host(1)]);
  const b = declare(
    "b",
    a.spec.apply(() => [host(2)]),
  );
  expect((await seenBy("a", a, b)).others).toMatchObject([{ missing: "pending", order: "after" }]);
  expect(readOutline(hints.a.outline, () => [hints.b.outline])!.others).toMatchObject([{ addresses: [ip(2)] }]);
});

test("nor for ever for those that wait for it by way of another resource", async () => {
  const a = declare("a", [host(1)]);
  const b = declare("b", [host(0, { ip: addressOfMachine(ip(2), { dependsOn: [a] }) })]);
  expect((await seenBy("a", a, b)).others).toMatchObject([{ addresses: [], missing: "pending" }]);
}, 60_000);

test("workers wait for the masters of their cluster, and both know it", async () => {
  const spec = { clusterName: "ml" };
  const masters = declare("masters", [host(1)], { spec: { ...spec, role: "master" }, controlPlane: { endpoint: "x" } });
  const { others } = await seenBy("masters", masters, declare("workers", [host(2)], { spec }));
  expect(others).toMatchObject([{ order: "after" }]);
});

test.each([
  ["two Outputs of one kubeconfig", () => ({ cluster: { kubeconfig: pulumi.secret("text") } }), undefined],
  [
    "another kubeconfig",
    () => ({ cluster: { kubeconfig: "other" } }),
    "the pools differ in cluster or spec.clusterName",
  ],
  ["a mode that is an Output", () => ({ mode: pulumi.output("controller") }), "an operator runs one of the pools"],
  ["another role", () => ({ spec: { role: "control-plane" } }), "its role changes"],
])("with %s", async (_, more, reason) => {
  const pools = [declare("a", [], { cluster: { kubeconfig: pulumi.secret("text") } }), declare("b", [host(1)], more())];
  const { own, others } = await seenBy("a", ...pools);
  expect(explainReset(own, others[0], ip(1))).toBe(reason);
  expect(hints.a.outline).not.toContain("text");
});

test("a pool that is declared late knows that the other has not seen it", async () => {
  await seenBy("a", declare("a", [], {}, { ignoreChanges: ["spec.pool"] }));
  const { others } = await seenBy("b", declare("b", [host(1)]));
  expect(others).toMatchObject([{ isUnaware: true, ignoresHosts: true }]);
});
