// Today's plans differ from those of release 1, and an agent runs any plan that it has not seen.
import { install, projectWithRelease1 } from "../../support/release-1";
import { ROOT } from "../../support/stack";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 2 });
const HOSTS = ["inventory-1", "inventory-2"];

const program = (late: object, labels: object = {}) => `
  const cluster = { installCrds: true };
  const machine = (name, host, more) => {
    const pool = new fleet.MachineInventoryPool(name, { cluster, spec: { clusterName: "prod", machineInventories: [{ name: host }] } });
    const spec = { machineInventoryPoolRef: { name: pool.metadata.name } };
    new fleet.BaremetalMachine(name, { cluster, metadata: { labels: ${JSON.stringify(labels)} }, version: "v1.34.3", spec, ...more });
  };
  machine("joined", "inventory-1");
  machine("late", "inventory-2", ${JSON.stringify(late)});`;

const plans = async () => (await world.list("secrets")).flatMap(({ data }) => data?.plan ?? []);

test("an upgrade leaves the plan of a joined host, and that of one that has yet to run it, as they are", async () => {
  const { elemental } = world.sandbox;
  await elemental.silence("inventory-2");
  const stack = install(world.stack(program({ wait: false })), await projectWithRelease1());
  await stack.up();
  const before = { plans: await plans(), joined: await elemental.inspect("inventory-1") };

  await install(stack, ROOT)
    .write(program({ wait: false }, { step: "2" }))
    .up("--refresh");
  await elemental.recover("inventory-2");
  await stack.write(program({}, { step: "3" })).up("--refresh");

  expect({ plans: await plans(), joined: await elemental.inspect("inventory-1") }).toEqual(before);
  for (const host of HOSTS) {
    const { runs, joins } = await elemental.inspect(host);
    expect([runs.filter((run) => run.installed).length, joins.length]).toEqual([1, 1]);
  }
  expect((await world.list("bmm")).map(({ status }) => status.ready)).toEqual([true, true]);
});
