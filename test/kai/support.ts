import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { access } from "node:fs/promises";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { kubeconfigOf } from "../support/proxy";
import { eventually, useSandbox, type World } from "../support/world";

export const GPU = "nvidia.com/gpu";
export const QUEUE_LABEL = "kai.scheduler/queue";

/** A sandbox with KAI and 16 GPUs. The in-process driver reaches its network through the socket of a `kubectl proxy`. */
export function useKai() {
  const world = useSandbox({ kai: true });
  const socket = () => join(world.sandbox.directory, "driver");
  const server = createServer((client) => pipeline(client, connect(socket()), client, () => undefined));
  beforeAll(async () => {
    world.sandbox.spawn("kubectl", ["proxy", "--unix-socket", socket()], { stdio: "ignore" }).unref();
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await eventually(() => access(socket()));
    process.env.KUBECONFIG = join(world.sandbox.directory, "driver.kubeconfig");
    writeFileSync(process.env.KUBECONFIG, kubeconfigOf({ server: url }, {}));
  });
  afterAll(() => void server.close());
  return world;
}

export const queue = (name: string, spec: object = {}, more: object = {}) => ({
  className: "Queue",
  name,
  args: { spec, ...more },
});

export const gpus = (quota: number, limit = -1) => ({ resources: { gpu: { quota, limit } } });

/** A pod in `default` that is addressed to KAI. */
export const pod = (name: string, queue: string, limits: object, { metadata = {}, spec = {} }: any = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "default", labels: { [QUEUE_LABEL]: queue }, ...metadata },
  spec: {
    schedulerName: "kai-scheduler",
    containers: [{ name: "main", image: "none", resources: { limits } }],
    ...spec,
  },
});

export const deleteWork = (world: World) => world.kubectl(["delete", "pods,podgroups", "--all"]);

export async function deleteWorkAndQueues(world: World) {
  await deleteWork(world);
  await world.kubectl(["delete", "--raw", "/apis/scheduling.run.ai/v2/queues"]);
}

/** Waits until what `read` gives is `expected`. */
export const expectSoon = (read: () => Promise<unknown>, expected: unknown) =>
  eventually(async () => expect(await read()).toEqual(expected));
