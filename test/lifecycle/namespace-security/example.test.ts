import { eventually, useSandbox } from "../../support/world";
import { block, pod, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);

test("examples/tenants deploys, isolates its tenants and is destroyed with no option", async () => {
  const stack = world.example("tenants");
  await stack.up();

  const { blocks, pod: notebook } = await stack.outputs();
  expect(blocks.archive).toBe(block(68));
  expect([blocks.research, blocks.training, blocks.default].sort()).toEqual([block(0), block(1), block(2)]);
  expect(await see.values("archive")).toEqual({
    uidRange: block(68),
    supplementalGroups: block(68),
    mcs: "s0:c26,c15",
  });
  expect(await see.taken()).toEqual([0, 1, 2, 68]);
  expect(await see.claims()).toEqual({});

  expect(notebook.spec.securityContext.runAsUser).toBe(parseInt(blocks.research));
  expect(await see.admit(notebook)).toMatchObject({ code: 0, stderr: "" });
  notebook.spec.securityContext.runAsUser = parseInt(blocks.training);
  expect((await see.admit(notebook)).stderr).toContain(`must set runAsUser to an ID of the block ${blocks.research}`);

  await stack.refresh();
  expect(await stack.plan()).toEqual({});

  await stack.destroy();
  expect(await world.get("namespace", "research")).toBeUndefined();
  expect((await see.values("default")).uidRange).toBe(blocks.default);
  expect(await see.taken()).toEqual([0, 1, 2, 68]);
});

test("a rendered namespace has its pinned values, and is enforced once its folder is applied", async () => {
  const stack = world.stack(`
    const tenant = new fleet.NamespaceSecurity("rendered", {
      cluster: { renderYamlToDirectory: "out" },
      spec: { uidRange: "1000680000-1000689999" },
    });
    exports.values = [tenant.uidRange, tenant.supplementalGroups, tenant.mcs, tenant.podSecurityContext.fsGroup];`);
  await stack.up();

  expect((await stack.outputs()).values).toEqual([block(68), block(68), "s0:c26,c15", 1000680000]);
  expect(await world.get("namespace", "rendered")).toBeUndefined();

  await world.kubectl(["delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--all"]);
  await world.kubectl(["apply", "--validate=strict", "-f", `${stack.directory}/out`]);
  expect((await see.values("rendered")).mcs).toBe("s0:c26,c15");
  await eventually(async () =>
    expect((await see.admit(pod("rendered", 5, "s0:c26,c15"))).stderr).toContain("must set runAsUser"),
  );
  // Whatever applies the next file has a field manager of its own.
  await world.patch("namespace", "rendered", { metadata: { labels: { "compute-fleet/enforce": "warn" } } });
});
