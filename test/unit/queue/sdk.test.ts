// What the constructors hand to the engine. Mocks call no hook.
import * as pulumi from "@pulumi/pulumi";
import { fieldsOf, memberOf } from "../../../provider/framework/schema/fields";
import { resourceTypes } from "../../../provider/resources";
import * as fleet from "../../../sdk";

jest.mock("@pulumi/pulumi/runtime/closure/serializeClosure", () => ({
  serializeFunction: async () => ({ text: "stub" }),
}));

const registered: Record<string, any> = {};
beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name, inputs }) => ((registered[name] = inputs), { id: name, state: inputs }),
    call: ({ inputs }) => inputs,
  }),
);

const resolved = <T>(output: pulumi.Output<T>) => new Promise<T>((resolve) => output.apply(resolve));

test("only a Queue has a field that a member of every Output hides", () => {
  const output = pulumi.output(0);
  const members = new Set(["then", "doNotCapture", "deploymentOnlyModule"]);
  for (let level = output; level; level = Object.getPrototypeOf(level))
    for (const name of Object.getOwnPropertyNames(level)) members.add(name);
  const hidden = (schema: any, path: string): string[] => {
    const fields = fieldsOf(schema);
    const element = !fields && memberOf(schema, 0);
    if (element) return hidden(element, `${path}[]`);
    return Object.entries(fields ?? {}).flatMap(([key, field]) => [
      ...(members.has(key) ? [`${path}.${key}`] : []),
      ...hidden(field, `${path}.${key}`),
    ]);
  };
  const found = resourceTypes.flatMap(({ className, schema, statusSchema }) => [
    ...hidden(schema, className),
    ...hidden(statusSchema, `${className}.status`),
  ]);
  expect(found).toEqual(["Queue.spec.resources"]);
});

test("the output resources can be another queue's, and plain JavaScript reaches it through spec", async () => {
  const resources = { gpu: { quota: 8 }, cpu: { quota: 8000, limit: -1 }, memory: { quota: 536.870912 } };
  const first = new fleet.Queue("first", { spec: { resources } });
  await resolved(new fleet.Queue("copy", { spec: { resources: first.resources } }).urn);
  expect(registered.copy.spec.resources).toEqual({ ...resources, memory: { quota: "536.870912MB" } });
  expect(await resolved((first.spec as any).resources.gpu.quota)).toBe(8);
});

test("a tree passes on onDelete and retainOnDelete, and sums quotas that are Outputs", async () => {
  const children = { a: { resources: { gpu: { quota: pulumi.output(8) } } }, b: { resources: { gpu: { quota: 4 } } } };
  const tree = new fleet.QueueTree(
    "org",
    { queues: { top: { resources: { cpu: { quota: -1 } }, children } }, onDelete: "release", adopt: true },
    { retainOnDelete: true },
  );
  await Promise.all(Object.values(tree.queues).map(({ urn }) => resolved(urn)));
  const passed = { onDelete: "release", retainOnDelete: true };
  expect([registered["org-top"], registered["org-a"], registered["org-b"]]).toMatchObject([passed, passed, passed]);
  expect(registered["org-top"]).toMatchObject({
    spec: { resources: { gpu: { quota: 12 } } },
    summedQuotas: { gpu: true, cpu: false, memory: true },
  });
});
