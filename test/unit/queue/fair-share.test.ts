import fc from "fast-check";
import { fairShare } from "../../../provider/resources/queue/fair-share";

const SEEDED = { seed: 20_260_807, numRuns: 200 };
const busy = { gpu: "unlimited", cpu: "unlimited", memory: "unlimited" };
const gpuShares = (args: any) =>
  Object.fromEntries(Object.entries(fairShare(args)).map(([name, { gpu }]) => [name, gpu]));

test("quotas come first, then weights, and the last unit goes to the largest fraction", () => {
  const queue = (name: string, overQuotaWeight: number) => ({
    name,
    spec: { resources: { gpu: { quota: 2, overQuotaWeight } } },
    demand: { gpu: 10 },
  });
  expect(gpuShares({ capacity: { gpu: 11 }, queues: [queue("a", 1), queue("b", 4)] })).toEqual({ a: 3, b: 8 });
});

test("a tie goes to the older queue, and then to the smaller name", () => {
  const queues = (created: number) => [
    { name: "b", spec: {}, demand: busy, created },
    { name: "a", spec: {}, demand: busy },
  ];
  expect(gpuShares({ capacity: { gpu: 3 }, queues: queues(-1) })).toEqual({ a: 1, b: 2 });
  expect(gpuShares({ capacity: { gpu: 3 }, queues: queues(0) })).toEqual({ a: 2, b: 1 });
});

test("past usage counts with k, which is 1 unless given and never negative", () => {
  const queues = [0.5, 0].map((gpu, index) => ({ name: `q${index}`, spec: {}, demand: busy, usage: { gpu } }));
  expect(gpuShares({ capacity: { gpu: 12 }, queues })).toEqual({ q0: 4, q1: 8 });
  expect(gpuShares({ capacity: { gpu: 12 }, queues, k: -3 })).toEqual({ q0: 6, q1: 6 });
});

test("text carries units, memory is rounded to bytes, and an absent demand is none", () => {
  const queues = [...["a", "b", "c"].map((name) => ({ name, spec: {}, demand: busy })), { name: "idle", spec: {} }];
  expect(fairShare({ capacity: { cpu: "1 core", memory: "1MB" }, queues })).toEqual({
    a: { gpu: 0, cpu: 334, memory: 0.333334 },
    b: { gpu: 0, cpu: 333, memory: 0.333333 },
    c: { gpu: 0, cpu: 333, memory: 0.333333 },
    idle: { gpu: 0, cpu: 0, memory: 0 },
  });
});

test("orphans, cycles and all below them get nothing, whatever they are named", () => {
  const parents = { constructor: undefined, lost: "gone", below: "lost", hen: "egg", egg: "hen", self: "self" };
  const queues = Object.entries(parents).map(([name, parentQueue]) => ({ name, spec: { parentQueue }, demand: busy }));
  expect(gpuShares({ capacity: { gpu: 8 }, queues })).toEqual({
    constructor: 8,
    lost: 0,
    below: 0,
    hen: 0,
    egg: 0,
    self: 0,
  });
});

test("a chain 20,000 deep does not overflow the stack", () => {
  const queues = Array.from({ length: 20_000 }, (_, index) => ({
    name: `q${index}`,
    spec: { parentQueue: index > 0 ? `q${index - 1}` : undefined },
    demand: { gpu: index === 19_999 ? 5 : 0 },
  }));
  expect(fairShare({ capacity: { gpu: 8 }, queues: queues.reverse() }).q19999.gpu).toBe(5);
});

test.each([
  [{ capacity: { gpus: 8 } }, 'capacity is {"gpus":8}, but it must be an object with gpu, cpu or memory.'],
  [{ capacity: undefined }, "capacity is absent,"],
  [{ capacity: { gpu: -1 } }, "capacity.gpu is -1,"],
  [{ capacity: { cpu: "8" } }, 'capacity.cpu is "8", which has no unit.'],
  [{ k: NaN }, "k is NaN"],
  [{ queues: { a: {} } }, "queues is "],
  [{ queues: [{ name: "a" }, { name: "a" }] }, 'two queues are named "a"'],
  [{ queues: [{ name: "a", demand: 4 }] }, 'queue "a": demand is 4,'],
  [{ queues: [{ name: "a", usage: 0.5 }] }, 'queue "a": usage is 0.5,'],
  [{ queues: [{ name: "a", demand: { gpu: NaN } }] }, 'queue "a": demand.gpu is NaN'],
])("refuses %j", (args: any, message) => {
  expect(() => fairShare({ capacity: {}, queues: [], ...args })).toThrow(message);
});

describe("for any siblings", () => {
  const sibling = fc.record({
    quota: fc.nat(8),
    room: fc.option(fc.nat(16)),
    overQuotaWeight: fc.nat(4),
    priority: fc.constantFrom(50, 100, 200),
    demand: fc.nat(40),
  });
  const world = fc
    .record({ total: fc.nat(100), siblings: fc.array(sibling, { maxLength: 8 }) })
    .map(({ total, siblings }) => ({
      total,
      queues: siblings.map(({ quota, room, overQuotaWeight, priority, demand }, index) => ({
        name: `q${index}`,
        spec: { priority, resources: { gpu: { quota, limit: room === null ? -1 : quota + room, overQuotaWeight } } },
        demand: { gpu: demand },
        wanted: room === null ? demand : Math.min(demand, quota + room),
        due: Math.min(quota, demand),
      })),
    }));
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
  const holds = (check: (total: number, queues: any[], shares: any) => void) =>
    fc.assert(
      fc.property(world, ({ total, queues }) => check(total, queues, gpuShares({ capacity: { gpu: total }, queues }))),
      SEEDED,
    );

  test("each gets its quota if it asks for it, and at most one more than it can use", () =>
    holds((_, queues, shares) => {
      for (const { name, due, wanted, spec } of queues) {
        const most = spec.resources.gpu.overQuotaWeight === 0 ? due : wanted + 1;
        expect(shares[name] >= due && shares[name] <= most && Number.isInteger(shares[name])).toBe(true);
      }
    }));

  test("no more is given than there is, unless the quotas alone are more", () =>
    holds((total, queues, shares) => {
      expect(sum(Object.values(shares))).toBeLessThanOrEqual(Math.max(total, sum(queues.map(({ due }) => due))));
    }));

  test("all are satisfied when there is enough", () =>
    holds((total, queues, shares) => {
      if (sum(queues.map(({ wanted }) => wanted)) > total) return;
      const weighted = queues.filter(({ spec }) => spec.resources.gpu.overQuotaWeight > 0);
      expect(weighted.filter(({ name, wanted }) => shares[name] < wanted)).toEqual([]);
    }));

  test("their order does not matter, and neither does an idle queue", () =>
    holds((total, queues, shares) => {
      const others = [{ name: "idle", spec: { resources: { gpu: { quota: 50 } } } }, ...queues.toReversed()];
      expect(gpuShares({ capacity: { gpu: total }, queues: others })).toEqual({ ...shares, idle: 0 });
    }));

  test("under a parent they divide its share as they would a cluster of that size", () =>
    holds((total, queues) => {
      const children = queues.map((queue) => ({ ...queue, spec: { ...queue.spec, parentQueue: "top" } }));
      const { top, ...shares } = gpuShares({
        capacity: { gpu: total },
        queues: [...children, { name: "top", spec: {} }],
      });
      expect(top).toBe(Math.min(total, sum(queues.map(({ demand }) => demand.gpu))));
      expect(shares).toEqual(gpuShares({ capacity: { gpu: top }, queues }));
    }));
});
