// What a Team hands to the engine.
import * as pulumi from "@pulumi/pulumi";
import * as fleet from "../../../sdk";

jest.mock("@pulumi/pulumi/runtime/closure/serializeClosure", () => ({
  serializeFunction: async () => ({ text: "stub" }),
}));

const registered: Record<string, any> = {};
beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ type, name, inputs }) => {
      registered[`${type.split(":").at(-1)} ${name}`] = inputs;
      return { id: name, state: inputs };
    },
    call: ({ inputs }) => inputs,
  }),
);

let count = 0;
async function declare(args: any) {
  const name = `t${++count}`;
  const team = new fleet.Team(name, args);
  await new Promise((resolve) => team.namespace.urn.apply(resolve));
  return { name, queue: registered[`Queue ${name}`], namespace: registered[`NamespaceSecurity ${name}`] };
}

test("it ties a namespace to its queue and isolates it", async () => {
  const [members, cluster] = [{ groups: ["a"] }, { installCrds: true }];
  const { name, queue, namespace } = await declare({ cluster, members, queue: { priority: 7, mode: "controller" } });
  expect(queue).toMatchObject({ cluster, mode: "controller" });
  expect([queue.spec, namespace.mode]).toEqual([{ priority: 7 }, undefined]);
  expect(namespace.spec).toEqual({ members, queues: { default: name }, isolateNetwork: true });
});

test.each<[object, object]>([
  [{ isolateNetwork: false }, { isolateNetwork: false, queues: { default: "q" } }],
  [{ isolateNetwork: undefined }, { isolateNetwork: true, queues: { default: "q" } }],
  [{ queues: { allowed: ["b"] } }, { isolateNetwork: true, queues: { default: "q", allowed: ["b"] } }],
  [{ queues: pulumi.output({ default: "b" }) }, { isolateNetwork: true, queues: { default: "b" } }],
  [
    { queues: null, enforce: "warn", deleteVolumes: true },
    { isolateNetwork: true, enforce: "warn" },
  ],
])("namespace overrides what it supplies (%#)", async (overrides, spec) => {
  const { queue, namespace } = await declare({ queue: pulumi.output("q"), namespace: overrides });
  expect([queue, namespace.spec]).toEqual([undefined, spec]);
});

test("it takes a queue that is declared elsewhere, and another team's URN in adopt", async () => {
  const adopt = "urn:pulumi:prod::infra::compute-fleet:index:Team::old";
  const { namespace } = await declare({ queue: new fleet.Queue("elsewhere"), adopt });
  expect([namespace.spec.queues, namespace.adopt]).toEqual([
    { default: "elsewhere" },
    "urn:pulumi:prod::infra::compute-fleet:index:Team$pulumi-nodejs:dynamic/compute-fleet:NamespaceSecurity::old",
  ]);
});

test.each<[object, string]>([
  [{ member: {} }, "member is not a known argument"],
  [{ namespace: "prod" }, 'namespace is "prod", but it must be a plain object'],
  [{ namespace: pulumi.output({}) }, "namespace is an Output"],
  [{ queue: 8 }, "queue is 8, which is no queue's name"],
  [{ queue: "" }, 'queue is "", which'],
  [{ queue: { spec: {} } }, "queue.spec is not a known field"],
])("it refuses bad arguments (%#)", (args, message) => {
  expect(() => new fleet.Team("bad", args)).toThrow(`Team "bad": ${message}`);
});
