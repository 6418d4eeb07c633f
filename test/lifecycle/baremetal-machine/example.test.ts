import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 3 });

const kubeletVersions = async () =>
  Object.fromEntries(
    (await world.list("nodes")).map((node) => [node.metadata.name, node.status.nodeInfo.kubeletVersion]),
  );

test("the example installs two workers, upgrades them only when allowed to, and gives the hosts back", async () => {
  const stack = world.example("baremetal");
  expect((await stack.up()).text).not.toContain("warning");

  expect(await kubeletVersions()).toEqual({ "rack-b-1": "v1.34.3", "rack-b-2": "v1.34.3" });
  const { providerIDs } = await stack.outputs();
  expect(providerIDs.toSorted()).toEqual(["baremetal:///inventory-1", "baremetal:///inventory-2"]);
  expect(await world.kubectl(["get", "mip,bmm"])).toMatch(/rack-b +prod +3 +1 +2 +0[^]*worker-0 +rack-b +Running/);

  await stack.pulumi("config", "set", "version", "v1.34.4");
  const refused = await stack.tryPreview();
  expect(refused.code).not.toBe(0);
  expect(refused.text).toMatch(/version changes from "v1.34.3" to "v1.34.4", which wipes host "inventory-\d"/);

  await stack.pulumi("config", "set", "allowWipe", "true");
  await stack.up();
  expect(await kubeletVersions()).toEqual({ "rack-b-1": "v1.34.4", "rack-b-2": "v1.34.4" });

  await stack.destroy();
  expect(await world.kubectl(["get", "nodes,mip,bmm", "-o", "name"])).toBe("");
  expect(await world.kubectl(["get", "secrets", "-n", "kube-system", "-o", "name"])).not.toContain("bootstrap-token");
  expect(JSON.stringify(await world.list("machineinventories"))).not.toMatch(/alauda.io\/(owner|pool)/);
});
