import * as pulumi from "@pulumi/pulumi";
import { NamespaceSecurity } from "../../../sdk/namespace-security";

// Users test their programs under mocks, where no hook runs and so no default and no status is filled in.
const registered: { name: string; inputs: any }[] = [];
beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name, inputs }) => {
      registered.push({ name, inputs });
      return { id: "id", state: inputs };
    },
    call: () => ({}),
  }),
);

const valueOf = (output: pulumi.Output<unknown>) => new Promise((resolve) => output.apply(resolve));

test("under mocks the outputs are what is pinned, or undefined", async () => {
  expect(await valueOf(new NamespaceSecurity("bare").podSecurityContext)).toBeUndefined();
  const pinned = new NamespaceSecurity("pinned", { spec: { uidRange: "1000680000/10000" } });
  expect(await valueOf(pinned.mcs)).toBe("s0:c26,c15");
});

test("a namespace without a pin waits for those with one, unless they may wait for it", async () => {
  registered.length = 0;
  const cluster = { context: pulumi.output("prod") };
  const free = new NamespaceSecurity("free", { cluster, deleteVolumes: pulumi.output(true) });
  const all = [
    free,
    new NamespaceSecurity("dependent", { spec: { uidRange: "5000/10" } }, { dependsOn: free }),
    new NamespaceSecurity("derived", { spec: { uidRange: free.urn.apply(() => "6000/10") } }),
    new NamespaceSecurity("labelled", { cluster, spec: { mcs: "s0:c9,c8" } }),
    new NamespaceSecurity("restored", { cluster, spec: { uidRange: "1000000000/10000" } }),
  ];
  await Promise.all(all.map(({ urn }) => valueOf(urn)));
  expect(registered.slice(0, 3).map(({ name }) => name)).toEqual(["restored", "labelled", "free"]);
  expect(registered[0]!.inputs).not.toHaveProperty("deleteVolumes");
  expect(registered[2]!.inputs.deleteVolumes).toBe(true);
});
