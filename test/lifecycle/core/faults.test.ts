// A seeded sample of the faults. `npm run test:long` kills every operation after every write.
import { baremetalMachine } from "../../support/kills/baremetal-machine";
import { namespaceSecurity } from "../../support/kills/namespace-security";
import { deployThroughFaults } from "../../support/kills/proxied";
import { queue } from "../../support/kills/queue";
import { tpuNode, tpuVirtualMachine } from "../../support/kills/tpu";
import { runKilled, testOneKill } from "../../support/kills/trial";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 2 });

for (const scenario of [queue, namespaceSecurity, tpuNode, baremetalMachine]) testOneKill(world, scenario);

test("what a killed create made is missed by destroy, found by its mark and picked up by the next up", async () => {
  const stack = world.stack(`new fleet.Queue("strayed", { cluster: { installCrds: true } });`);
  await world.stack(`new fleet.Queue("installer", { cluster: { installCrds: true } });`).up();
  await stack.init();
  expect(await runKilled(world, stack, "up", 1)).toContain("/queues/strayed");

  await stack.pulumi("cancel", "--yes");
  await stack.destroy();
  const { uid } = (await world.get("queues", "strayed")).metadata;
  expect((await world.cli(["status", "--stack", stack.name])).stdout).toContain("strayed");

  await stack.refresh("--clear-pending-creates");
  await stack.up();
  expect((await stack.resources()).strayed.outputs.record.uid).toBe(uid);
});

test("resources are created, updated and deleted exactly, through 429s, 500s, resets, lost replies and a restart", () =>
  deployThroughFaults(world, [queue, namespaceSecurity, tpuVirtualMachine, baremetalMachine]));
