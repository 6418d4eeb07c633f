import { parseDuration } from "../../../provider/common/duration";
import { parseQuantity } from "../../../provider/clients/kubernetes/quantity";
import { validate } from "../../../provider/framework/validate";
import { queueType } from "../../../provider/resources/queue";
import { fairShare } from "../../../provider/resources/queue/fair-share";
import { QueueSnapshot } from "../../../provider/resources/queue/snapshot";
import { statusOf } from "../../../provider/resources/queue/status";
import { UsageReader } from "../../../provider/resources/queue/usage";
import { describeConformance, vectors } from "../../support/conformance";

describeConformance("KAI's division", () => {
  // The vectors have one unit, to which the scheduler rounds. For memory that is the byte.
  describe.each([
    ["gpu", 1],
    ["cpu", 1],
    ["memory", 1e6],
  ])("of %s", (resource, unit) => {
    test.each(vectors("queue-division"))("$id: $note", ({ total, k, queues, expect: expected }) => {
      const scaled = (amount: number) => (amount === -1 ? -1 : amount / unit);
      const shares: any = fairShare({
        capacity: { [resource]: scaled(total) },
        k,
        queues: queues.map(
          ({ name, parent, priority, created, quota, limit, overQuotaWeight, request, usage }: any) => ({
            name,
            spec: {
              parentQueue: parent,
              priority,
              resources: { [resource]: { quota: scaled(quota), limit: scaled(limit), overQuotaWeight } },
            },
            demand: { [resource]: scaled(request) },
            usage: { [resource]: usage },
            created,
          }),
        ),
      });
      expect(Object.keys(shares).sort()).toEqual(Object.keys(expected.fairShare).sort());
      for (const [name, share] of Object.entries<number>(expected.fairShare)) {
        expect(shares[name][resource] * unit).toBeCloseTo(share, 9);
      }
    });
  });
});

describeConformance("Go's durations", () => {
  test.each(vectors("queue-duration"))("$id: $input", ({ input, expect: { valid, nanoseconds, canonical } }) => {
    expect(parseDuration(input)?.toString()).toBe(nanoseconds);
    if (valid) expect(parseDuration(canonical)).toBe(parseDuration(input));
    const { diagnostics } = validate(queueType, { spec: { preemptMinRuntime: input } }, "q");
    expect(diagnostics).toHaveLength(valid && !nanoseconds.startsWith("-") ? 0 : 1);
  });
});

describeConformance("KAI's queue controller", () => {
  const byValue = (list: object = {}) =>
    Object.entries(list)
      .map(([name, value]) => [name, parseQuantity(value)])
      .sort();

  test.each(vectors("queue-status"))("$id: $note", async ({ queue, otherQueues, podGroups, expect: expected }) => {
    const others = otherQueues.map(({ name, parent, ...status }: any) => ({
      metadata: { name },
      spec: { parentQueue: parent },
      status,
    }));
    const groups = podGroups.map(({ queue, ...resourcesStatus }: any) => ({
      spec: { queue },
      status: { resourcesStatus },
    }));
    const reader = new UsageReader(new QueueSnapshot(others), async () => groups);
    const input = {
      parentExists: true,
      children: reader.snapshot.childrenOf(queue),
      podGroups: await reader.podGroupsOf(queue),
    };
    const status: any = statusOf({ metadata: { name: queue } }, input);
    for (const list of ["allocated", "allocatedNonPreemptible", "requested"]) {
      expect(byValue(status[list])).toEqual(byValue(expected[list]));
    }
  });
});
