import { useSandbox } from "../../support/world";
import { block, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);

test("examples/tenants deploys, isolates its tenants and gives back what it took", async () => {
  const stack = world.example("tenants");
  await stack.up();

  const { blocks, pod } = await stack.outputs();
  expect(blocks.archive).toBe(block(68));
  expect([blocks.research, blocks.training, blocks.default].sort()).toEqual([block(0), block(1), block(2)]);
  expect(await see.values("archive")).toEqual({
    uidRange: block(68),
    supplementalGroups: block(68),
    mcs: "s0:c26,c15",
  });
  expect(await see.taken()).toEqual([0, 1, 2, 68]);
  expect(await see.claims()).toEqual({});

  expect(pod.spec.securityContext.runAsUser).toBe(parseInt(blocks.research));
  expect(await see.admit(pod)).toMatchObject({ code: 0, stderr: "" });
  pod.spec.securityContext.runAsUser = parseInt(blocks.training);
  expect((await see.admit(pod)).stderr).toContain(`must set runAsUser to an ID of the block ${blocks.research}`);

  await stack.refresh();
  expect(await stack.plan()).toEqual({});

  await stack.destroy();
  expect(await world.get("namespace", "research")).toBeUndefined();
  expect((await see.values("default")).uidRange).toBe(blocks.default);
  expect((await see.taken()).map(block)).toEqual([blocks.default]);
});

test("a rendered namespace has its pinned values in the file and in the outputs", async () => {
  const stack = world.stack(`
    const tenant = new fleet.NamespaceSecurity("rendered", {
      cluster: { renderYamlToDirectory: "out" },
      spec: { uidRange: "1000680000-1000689999" },
    });
    exports.values = [tenant.uidRange, tenant.supplementalGroups, tenant.mcs, tenant.podSecurityContext.fsGroup];`);
  await stack.up();

  expect((await stack.outputs()).values).toEqual([block(68), block(68), "s0:c26,c15", 1000680000]);
  const read = await world.kubectl(["create", "--dry-run=server", "-o", "json", "-R", "-f", `${stack.directory}/out`]);
  expect(JSON.parse(read).metadata.annotations["openshift.io/sa.scc.mcs"]).toBe("s0:c26,c15");
  expect(await world.get("namespace", "rendered")).toBeUndefined();
});
