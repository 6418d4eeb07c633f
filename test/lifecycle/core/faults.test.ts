// A seeded sample of the faults. `npm run test:long` kills every operation after every write.
import fc from "fast-check";
import { baremetalMachine } from "../../support/kills/baremetal-machine";
import { namespaceSecurity } from "../../support/kills/namespace-security";
import { queue } from "../../support/kills/queue";
import { tpuNode, tpuVirtualMachine } from "../../support/kills/tpu";
import { SEED, testOneKill } from "../../support/kills/trial";
import { type Fault, FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 2 });

for (const scenario of [queue, namespaceSecurity, tpuNode, baremetalMachine]) testOneKill(world, scenario);

test("resources are created, updated and deleted exactly, through 429s, 500s, resets, lost replies and a restart", async () => {
  const scenarios = [queue, namespaceSecurity, tpuVirtualMachine, baremetalMachine];
  const program = (version: 1 | 2) =>
    scenarios.map((scenario) => `{ ${scenario.program("proxied", version)} }`).join("\n");
  const audit = (version?: 1 | 2) =>
    Promise.all(scenarios.map((scenario) => scenario.audit(world, "proxied", version)));

  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  const oneInFour = fc.constantFrom<Fault>(429, 500, "reset", "lose-reply", "lose-reply", ...Array(15).fill(undefined));
  const faults = fc.sample(oneInFour, { seed: SEED, numRuns: 997, unbiased: true });
  proxy.fault = () => faults[proxy.requests.length % faults.length];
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
