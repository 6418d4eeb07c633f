// A seeded sample of the faults. `npm run test:long` kills every operation after every write.
import { baremetalMachine } from "../../support/kills/baremetal-machine";
import { namespaceSecurity } from "../../support/kills/namespace-security";
import { queue } from "../../support/kills/queue";
import { tpuNode, tpuVirtualMachine } from "../../support/kills/tpu";
import { runKilled, SEED, testOneKill } from "../../support/kills/trial";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 2 });

for (const scenario of [queue, namespaceSecurity, tpuNode, baremetalMachine]) testOneKill(world, scenario);

describe("what a killed create made", () => {
  const program = (name: string, more = "") =>
    `new fleet.Queue("${name}", { cluster: { installCrds: true }, ${more} });`;
  beforeAll(() =>
    world
      .driver()
      .resource("Queue", "installer")
      .up({ cluster: { installCrds: true } }),
  );

  async function killCreate(name: string) {
    const stack = world.stack(program(name));
    await stack.init();
    expect(await runKilled(world, stack, "up", 1)).toContain(`/queues/${name}`);
    await stack.pulumi("cancel", "--yes");
    return { stack, metadata: (await world.get("queues", name)).metadata };
  }

  test("is picked up by the next up, and by its preview, with no adopt", async () => {
    const { stack, metadata } = await killCreate("resumed");
    await stack.refresh("--clear-pending-creates");
    await stack.pulumi("up", "--yes");
    expect((await stack.resources()).resumed.outputs.record.uid).toBe(metadata.uid);
  });

  test("is missed by destroy, which also ends the stack's id, and is then found by its mark and adopted", async () => {
    const { stack, metadata } = await killCreate("strayed");
    await stack.destroy();
    expect((await world.cli(["status", "--stack", stack.name])).stdout).toContain("strayed");

    const adopt = `adopt: "${metadata.annotations["compute-fleet/owner"]}"`;
    expect((await stack.tryPreview()).text).toContain(adopt);
    await stack.write(program("strayed", adopt)).up();
    expect((await stack.resources()).strayed.outputs.record.uid).toBe(metadata.uid);
  });
});

test("resources are created, updated and deleted exactly, through 429s, 500s, resets, lost replies and a restart", async () => {
  const scenarios = [queue, namespaceSecurity, tpuVirtualMachine, baremetalMachine];
  const program = (version: 1 | 2) =>
    scenarios.map((scenario) => `{ ${scenario.program("proxied", version)} }`).join("\n");
  const audit = (version?: 1 | 2) =>
    Promise.all(scenarios.map((scenario) => scenario.audit(world, "proxied", version)));

  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  const faults = proxy.spoilAQuarter(SEED);
  try {
    const stack = world.stack(program(1));
    stack.writeFile("kubeconfig", proxy.kubeconfig);
    stack.env.KUBECONFIG = `${stack.directory}/kubeconfig`;
    await stack.up();
    await audit(1);

    let restart: Promise<void> | undefined;
    proxy.answered = ({ isWrite }) => void (isWrite && (restart ??= world.sandbox.restartApiServer()));
    await stack.write(program(2)).up();
    await restart;
    await audit(2);

    await stack.destroy();
    await audit();
    expect(new Set(faults.slice(0, proxy.requests.length)).size).toBe(5);
  } finally {
    await proxy.stop();
  }
});
