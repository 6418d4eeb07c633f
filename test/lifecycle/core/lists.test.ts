import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const world = useSandbox();
const namesUpTo = (count: number) => Array.from({ length: count }, (_, index) => `n${index}`);
let proxy: FaultyProxy, stack;

function declare(count: number) {
  const cluster = { kubeconfig: proxy.kubeconfig, installCrds: true };
  return namesUpTo(count).flatMap((name) => [
    { className: "Queue", name: `queue-${name}`, args: { cluster } },
    { className: "NamespaceSecurity", name, args: { cluster, spec: { enforce: "off", members: { groups: [name] } } } },
  ]);
}

async function refresh() {
  proxy.requests.length = 0;
  const { steps } = await stack.refresh();
  const changed = Object.fromEntries(Object.entries(steps).filter(([, step]) => step !== "same"));
  return { changed, requests: proxy.requests.map(({ url }) => url) };
}

beforeAll(async () => {
  [proxy, stack] = [await FaultyProxy.start(world.sandbox.env.KUBECONFIG!), world.driver()];
  succeeded(await stack.up(declare(22), { parallel: true }));
});
afterAll(() => proxy.stop());

test("a refresh takes no more requests for more resources", async () => {
  const few = await refresh();
  succeeded(await stack.up(declare(30), { parallel: true }));
  const many = await refresh();
  expect([many.changed, many.requests.length]).toEqual([{}, few.requests.length]);
});

test("a refresh finds edits in a list, and calls nothing gone before a GET has said so", async () => {
  await world.patch("queue", "queue-n28", { spec: { priority: 7 } });
  await world.kubectl(["delete", "queue/queue-n29", "rolebinding/compute-fleet-members", "-n", "n29"]);
  const { changed, requests } = await refresh();
  expect(changed).toEqual({ "queue-n28": "update", "queue-n29": "delete", n29: "update" });
  expect(requests.filter((url) => /n2[89]/.test(url)).map((url) => url.split("/").at(-1))).toEqual([
    "queue-n29",
    "compute-fleet-members",
  ]);
});

test("a role that may not list reads each object", async () => {
  proxy.fault = ({ url }) => (/\/(namespaces|rolebindings)\?/.test(url) ? 403 : undefined);
  expect((await refresh()).changed).toEqual({ "queue-n28": "update", n29: "update" });
});
