import { eventually, useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 1 });
const kubectlGet = async (...args: string[]) => JSON.parse(await world.kubectl(["get", ...args, "-o", "json"]));

beforeAll(() => eventually(async () => expect(await world.reader!.list("ns")).toBeDefined()));

test("the tests' reader gives what kubectl prints, for built-in and custom kinds", async () => {
  expect(await world.reader!.get("sa", "default", {})).toStrictEqual({
    object: await kubectlGet("sa", "default", "--show-managed-fields"),
  });
  const kinds = "namespace,machineinventories";
  const identity = ({ apiVersion, kind, metadata }: any) => [apiVersion, kind, metadata.uid, metadata.managedFields];
  expect((await world.reader!.list(kinds))!.map(identity)).toEqual((await kubectlGet(kinds, "-A")).items.map(identity));
});

test("it takes a missing object for an answer, and a missing kind for none", async () => {
  expect(await world.reader!.get("secrets", "missing", {})).toStrictEqual({ object: undefined });
  expect(await world.reader!.get("missing", "missing", {})).toBeUndefined();
  await expect(world.list("namespaces,missing")).rejects.toThrow("doesn't have a resource type");
});
