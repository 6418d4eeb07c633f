import { witness } from "../../lifecycle/namespace-security/tenants";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox();

/** Deploys that many more namespaces, and counts what it takes. */
async function costOf(count: number) {
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  const stack = world.stack(`const cluster = { installCrds: true };
    for (let i = 0; i < ${count}; i++) new fleet.NamespaceSecurity("of-${count}-" + i, { cluster });`);
  stack.writeFile("kubeconfig", proxy.kubeconfig);
  stack.env = {
    KUBECONFIG: `${stack.directory}/kubeconfig`,
    PULUMI_EXPERIMENTAL: "true",
    PULUMI_SKIP_CHECKPOINTS: "true",
  };
  await stack.up("--parallel", "32").finally(() => proxy.stop());

  const ledgerWrites = proxy.writes.filter(({ url }) => url.includes("/rangeallocations")).length;
  const cost = { count, ledgerWrites, requestsEach: proxy.requests.length / count };
  process.stdout.write(`${JSON.stringify(cost)}\n`);
  return cost;
}

test("1,000 namespaces take at most 250 ledger writes, and no more requests each than 100", async () => {
  const [few, many] = [await costOf(100), await costOf(1000)];
  expect(many.ledgerWrites).toBeLessThanOrEqual(250);
  expect(many.requestsEach).toBeLessThanOrEqual(few.requestsEach);
  expect(await witness(world).taken()).toHaveLength(1100);
});
