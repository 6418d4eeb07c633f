import { transformFileSync } from "@swc/core";
import { once } from "node:events";
import { join } from "node:path";
import { machinePool } from "../../support/kills/machine-pool";
import { SEED, testEveryKill } from "../../support/kills/trial";
import { ROOT } from "../../support/stack";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("SSH hosts", () => {
  const world = useSandbox({ hosts: 2 });
  testEveryKill(world, machinePool);

  /** A sandbox with hosts has a network of its own, so the proxy has to run inside it. Returns its kubeconfig. */
  async function startProxy() {
    const options = { module: { type: "commonjs" }, jsc: { target: "es2022" } } as const;
    const script = `${transformFileSync(join(ROOT, "test/support/proxy.ts"), options).code}
      FaultyProxy.start(process.env.KUBECONFIG).then((proxy) => (proxy.spoilAQuarter(${SEED}), console.log(proxy.kubeconfig)));`;
    const proxy = world.sandbox.spawn(process.execPath, ["-e", script], { cwd: ROOT, stdio: "pipe" });
    return String(await once(proxy.stdout!, "data"));
  }

  test("join and leave exactly, through 429s, 500s, resets and lost replies", async () => {
    const stack = world.stack();
    stack.writeFile("kubeconfig", await startProxy());
    stack.env.KUBECONFIG = join(stack.directory, "kubeconfig");
    for (const version of [1, 2] as const) {
      await stack.write(machinePool.program("proxied", version)).up();
      await machinePool.audit(world, "proxied", version);
    }
    await stack.destroy();
    await machinePool.audit(world, "proxied");
  });
});
