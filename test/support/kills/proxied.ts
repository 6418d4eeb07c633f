import fc from "fast-check";
import { type Fault, FaultyProxy } from "../proxy";
import type { World } from "../world";
import { type Scenario, SEED } from "./trial";

/** Creates, updates and deletes the scenarios through a proxy that spoils a quarter of all requests, and audits each step. */
export async function deployThroughFaults(world: World, scenarios: Scenario[]) {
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
}
