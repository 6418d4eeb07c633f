import * as pulumi from "@pulumi/pulumi";
import { NamespaceSecurity } from "../../../sdk/namespace-security";

// Users test their programs under mocks, where no hook runs and so no default and no status is filled in.
beforeAll(() =>
  pulumi.runtime.setMocks({ newResource: ({ inputs }) => ({ id: "id", state: inputs }), call: () => ({}) }),
);

const valueOf = (output: pulumi.Output<unknown>) => new Promise((resolve) => output.apply(resolve));

test("under mocks the outputs are what is pinned, or undefined", async () => {
  expect(await valueOf(new NamespaceSecurity("bare").podSecurityContext)).toBeUndefined();
  const pinned = new NamespaceSecurity("pinned", { spec: { uidRange: "1000680000/10000" } });
  expect(await valueOf(pinned.mcs)).toBe("s0:c26,c15");
});
