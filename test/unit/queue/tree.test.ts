import fc from "fast-check";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { auditHierarchy } from "../../../provider/resources/queue/audit";
import {
  checkTree,
  describeOvercommits,
  describeShares,
  flattenTree,
  MAX_TREE_QUEUES,
} from "../../../provider/resources/queue/tree";

const SEEDED = { seed: 20_260_807, numRuns: 200 };

function problemsOf(queues: unknown, capacity?: unknown) {
  const { members, problems } = flattenTree(queues);
  return [...problems, ...checkTree(members, capacity).problems];
}

test("a tree is flattened with parents first, and its top may name a parent outside", () => {
  const queues = {
    a: { parentQueue: "outside", children: { b: { priority: 1, children: { c: null } } } },
    off: undefined,
  };
  expect(flattenTree(queues).members).toEqual([
    { name: "a", spec: { parentQueue: "outside" } },
    { name: "b", spec: { parentQueue: "a", priority: 1 } },
    { name: "c", spec: { parentQueue: "b" } },
  ]);
  expect(problemsOf(queues)).toEqual([]);
});

describe("a parent's quota that is left out", () => {
  const of = (gpu: unknown, cpu?: unknown, memory?: unknown) => ({
    resources: { gpu: { quota: gpu }, cpu: { quota: cpu }, memory: { quota: memory } },
  });

  test.each([
    [
      "is the sum of its children's",
      { children: { a: of(8, "8 cores", "400MB"), b: of(0.5, "64m", "1MB") } },
      [8.5, 8064, 401],
    ],
    ["is unlimited if one of theirs is", { children: { a: of(8), b: of(8, "8 cores") } }, [16, -1, -1]],
    ["takes in every level", { children: { m: { children: { a: of(1, 1000, 0) } }, b: of(2, 1000, 0) } }, [3, 2000, 0]],
    ["ends at its limit", { resources: { gpu: { limit: 12 } }, children: { a: of(8), b: of(8) } }, [12, -1, -1]],
    ["leaves those that are written", { ...of(32), children: { a: of(8, "8 cores") } }, [32, 8000, -1]],
    ["does not void its own GPU quota", { ...of(32), children: { a: of(0) } }, [32, -1, -1]],
  ])("%s", (_, top, expected) => {
    const { queues, problems } = checkTree(flattenTree({ top }).members, undefined);
    const { gpu, cpu, memory } = queues[0].spec.resources;
    expect([problems, [gpu.quota, cpu.quota, memory.quota]]).toEqual([[], expected]);
  });
});

test("a child with only a GPU quota is asked for its part of a finite one", () => {
  const vision = { resources: { gpu: { quota: 8 } } };
  expect(problemsOf({ top: { resources: { cpu: { quota: "64 cores" } }, children: { vision } } })).toEqual([
    expect.stringContaining('Queue "vision": spec.resources.cpu.quota is missing'),
  ]);
});

test("an Output's own method in the place of resources is refused", () => {
  expect(problemsOf({ copy: { resources: () => [] } })).toEqual([expect.stringContaining("resources is a function")]);
});

test("all problems of a tree are told at once", () => {
  const queues = {
    a: { children: { twin: {}, Upper: {}, moved: { parentQueue: "b" } } },
    b: { children: { twin: {} }, resources: { gpu: { quota: UNKNOWN }, cpu: { quota: "8" } } },
    c: { children: ["x"] },
    d: Promise.resolve({}),
    ring: { parentQueue: "link", children: { link: {} } },
  };
  const expected = [
    'Queue "d" must have a name and be a plain object',
    'Queue "moved": parentQueue is set',
    'Queue "twin" appears twice',
    'Queue "c": children must be a plain object',
    'Queue "b": spec.resources.cpu.quota is "8"',
    'Queue "Upper": metadata.name is "Upper"',
    "cycle: ring → link → ring",
    "capacity.gpus is not a resource",
    'capacity.memory is "64", which has no unit',
  ];
  expect(problemsOf(queues, { gpus: 8, memory: "64" })).toEqual(expected.map((text) => expect.stringContaining(text)));
});

test("a tree that holds itself, or too many queues, is refused", () => {
  const loop: any = { a: {} };
  loop.a.children = loop;
  expect(problemsOf(loop)).toEqual([expect.stringContaining("appears twice")]);
  const many = Object.fromEntries(Array.from({ length: MAX_TREE_QUEUES + 1 }, (_, index) => [`q${index}`, {}]));
  expect(problemsOf(many)).toEqual([expect.stringContaining("more than 20000 queues")]);
});

test("a chain 1,000 deep is checked and divided, and its table is cut short", () => {
  const chain = Array.from({ length: 1000 }).reduce((children, _, index) => ({ [`q${index}`]: { children } }), {});
  const { queues, problems } = checkTree(flattenTree(chain).members, undefined);
  const lines = describeShares(queues, { gpu: 8 }).split("\n");
  expect([problems, lines[2], lines.at(-1)]).toEqual([
    [],
    expect.stringMatching(/^q999 +0 +8$/),
    expect.stringContaining("800 more"),
  ]);
});

test("the table has each resource of the capacity, all of which goes to the top of the tree", () => {
  const tree = { a: { parentQueue: "outside", resources: { cpu: { quota: "6 cores" } } }, b: {} };
  const { queues } = checkTree(flattenTree(tree).members, undefined);
  expect(describeShares(queues, { gpu: 4, cpu: "8 cores" }).split("\n")).toEqual([
    "Guarantees, and shares of gpu 4, cpu 8 cores when every queue is busy:",
    "queue  gpu guarantee  gpu share  cpu guarantee  cpu share",
    "a                  0          2        6 cores    7 cores",
    "b                  0          2              0     1 core",
  ]);
});

describe("guarantees above the capacity", () => {
  const gpus = (quota: unknown, more = {}) => ({ resources: { gpu: { quota } }, ...more });
  const warningsOf = (tree: object, capacity: object) =>
    describeOvercommits(checkTree(flattenTree(tree).members, undefined).queues, capacity);

  test("are named with their amounts, the largest first", () => {
    expect(warningsOf({ speech: gpus(8), vision: gpus(16), idle: {} }, { gpu: 16 })).toEqual([
      expect.stringContaining('gpu quotas add up to 24 ("vision" 16 and "speech" 8), which exceeds the capacity of 16'),
    ]);
  });

  test.each([
    ["an exact fit", { a: gpus(0.101), b: gpus(0.202) }, { gpu: 0.303 }, 0],
    [
      "a parent and its children, counted once",
      { top: gpus(16, { children: { a: gpus(8), b: gpus(8) } }) },
      { gpu: 16 },
      0,
    ],
    ["children above their parent", { top: gpus(16, { children: { a: gpus(16), b: gpus(8) } }) }, { gpu: 16 }, 1],
    ["children of an unlimited parent", { top: gpus(-1, { children: { a: gpus(24) } }) }, { gpu: 16 }, 1],
    ["a top whose parent is outside", { a: gpus(24, { parentQueue: "outside" }) }, { gpu: 16 }, 1],
    ["the CPU quota that GPUs imply", { a: gpus(8) }, { gpu: 8, cpu: "1 core" }, 0],
    ["CPUs", { a: { resources: { cpu: { quota: "9 cores" } } } }, { cpu: "8 cores" }, 1],
    ["a resource with no capacity given", { a: gpus(8) }, { cpu: "8 cores" }, 0],
  ])("%s", (_, tree, capacity, count) => expect(warningsOf(tree, capacity)).toHaveLength(count));
});

describe("for any links between queues, the audit", () => {
  const link = fc.record({
    parent: fc.option(fc.nat(11), { freq: 3 }),
    tenths: fc.integer({ min: -1, max: 12 }),
    pool: fc.option(fc.constant("x"), { freq: 2 }),
  });
  const holds = (phrase: string, expected: (links: any[]) => number[]) => {
    const property = fc.property(fc.array(link, { maxLength: 10 }), (links) => {
      const queues = links.map(({ parent, tenths, pool }, index) => ({
        metadata: { name: `q${index}`, labels: pool ? { "kai.scheduler/node-pool": pool } : undefined },
        spec: {
          parentQueue: parent === null ? undefined : `q${parent}`,
          resources: { gpu: { quota: tenths < 0 ? -1 : tenths / 10 } },
        },
      }));
      const found = auditHierarchy(queues, { closed: true }).filter(({ message }) => message.includes(phrase));
      const members = found.flatMap(({ queue, message }) => message.match(/q\d+(?= →)/g) ?? [queue]);
      expect(members.sort()).toEqual(
        expected(links)
          .map((index) => `q${index}`)
          .sort(),
      );
    });
    fc.assert(property, SEEDED);
  };
  const where = (matches: (link: any, index: number, links: any[]) => boolean) => (links: any[]) =>
    links.flatMap((one, index) => (matches(one, index, links) ? [index] : []));

  test("names every orphan", () =>
    holds(
      "no such queue",
      where(({ parent }, _, links) => parent !== null && parent >= links.length),
    ));

  test("names every member of a cycle, once", () =>
    holds(
      "cycle",
      where(({ parent }, index, links) => {
        let next = parent;
        return parent !== index && links.some(() => (next = links[next]?.parent) === index);
      }),
    ));

  test("names every child in another node pool than its parent", () =>
    holds(
      "node pool",
      where(({ parent, pool }, _, links) => parent in links && links[parent].pool !== pool),
    ));

  test("warns of a parent exactly when whole-number arithmetic would", () =>
    holds(
      "exceeds",
      where(({ tenths }, index, links) => {
        const sum = links
          .filter(({ parent }) => parent === index)
          .reduce((total, one) => total + (one.tenths < 0 ? Infinity : one.tenths), 0);
        return tenths >= 0 && sum > tenths;
      }),
    ));
});
