// A plain pod starts only where its IDs are filled in, which needs Kubernetes 1.34.
import { succeeded } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { tenant } from "./tenants";

const world = useSandbox({ kubernetesVersion: "1.34.3" });

test("a member runs and debugs a plain pod, and a queue that takes no work is named", async () => {
  const driver = world.driver();
  const parent = { className: "Queue", name: "branch", args: { cluster: { installCrds: true } } };
  const child = { className: "Queue", name: "leaf", args: { spec: { parentQueue: "branch" } } };
  const spec = { members: { groups: ["dev"] }, queues: { default: "leaf", allowed: ["branch", "typo"] } };
  succeeded(await driver.up([parent, child]));
  const { warnings } = succeeded(await driver.up([parent, child, tenant("dev", spec)]));
  expect(warnings.join()).toMatch(/"branch", which has child queues.*"typo", but there is no such Queue/);

  const member = (command: string) =>
    world.kubectl([...command.split(" "), "-n", "dev", "--as=someone", "--as-group=dev"]);
  await eventually(() => member("run plain --image none"), 20_000);
  await member("debug plain --image none --profile restricted --attach=false");
  const { metadata, spec: stored } = await world.get("pod", "plain", { namespace: "dev" });
  expect([metadata.labels["kai.scheduler/queue"], stored.ephemeralContainers.length]).toEqual(["leaf", 1]);
});
