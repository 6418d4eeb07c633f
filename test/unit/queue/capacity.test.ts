import { amountsOf } from "../../../provider/resources/queue/amounts";
import { sumCapacity } from "../../../provider/resources/queue/capacity";

const node = (name: string, conditions: Record<string, string> = {}, labels: object = {}): any => ({
  metadata: { name, labels },
  status: {
    allocatable: { "nvidia.com/gpu": "8" },
    conditions: Object.entries(conditions).map(([type, status]) => ({ type, status })),
  },
});

test.each([
  [{}, 16],
  [{ Ready: "True", DiskPressure: "False", KernelDeadlock: "True" }, 16],
  [{ Ready: "Unknown" }, 8],
  [{ Ready: "True", DiskPressure: "True" }, 8],
  [{ MemoryPressure: "Unknown" }, 8],
  [{ PIDPressure: "True" }, 8],
  [{ NetworkUnavailable: "True" }, 8],
])("beside a healthy Node, one with the conditions %j makes %d GPUs", (conditions, gpus) => {
  expect(sumCapacity([node("a"), node("b", conditions)], [], [])?.amounts.gpu).toBe(gpus);
});

test.each([
  [{ "nvidia.com/mig-1g.10gb": "7" }, 7],
  [{ "nvidia.com/mig-3g.20gb": 2, "nvidia.com/gpu": "500m" }, 6.5],
  [{ "amd.com/gpu": 1, "gpu.nvidia.com": 2 }, 3],
  [{ "run.ai/gpu.memory": "20k", "nvidia.com/mig-1g.10gb.me": 1, pods: 110 }, 0],
])("%j is %d GPUs", (list, gpus) => expect(amountsOf(list).gpu).toBe(gpus));

test("claimable GPUs are added, and other schedulers' pods are taken off, but for KAI's placeholders", () => {
  const slice = (nodeName: string, driver: string): any => ({ spec: { nodeName, driver, devices: [{}, {}] } });
  const pod = (app: string): any => ({
    metadata: { labels: { app } },
    spec: { nodeName: "a", containers: [{ resources: { requests: { "nvidia.com/gpu": 3 } } }] },
  });
  const slices = [slice("a", "gpu.nvidia.com"), slice("a", "net.example.com"), slice("gone", "gpu.nvidia.com")];
  expect(sumCapacity([node("a")], [pod("train"), pod("kai-resource-reservation")], slices)?.amounts.gpu).toBe(7);
});

test.each([
  [["81920", "40960"], 40_900],
  [[String(16 * 2 ** 30)], 16_300],
  [["", "many"], undefined],
])("of GPUs labelled %j the smallest has %s MiB", (sizes, expected) => {
  const nodes = sizes.map((size) => node(size, {}, { "nvidia.com/gpu.memory": size }));
  expect(sumCapacity(nodes, [], [])?.gpuMemoryMiB).toBe(expected);
});
