import fc from "fast-check";
import { parseQuantity, sumResourceLists } from "../../../provider/clients/kubernetes/quantity";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { validate } from "../../../provider/framework/validate";
import { queueType } from "../../../provider/resources/queue";
import { formatAmount, readAmount, RESOURCES, toArgument } from "../../../provider/resources/queue/amounts";
import { TestProgram } from "./support";

function check(spec: object, { name = "q", others = [] as any[], more = {} } = {}) {
  const program = new TestProgram();
  for (const other of others) program.declare(other);
  const { args, diagnostics } = validate(queueType, { spec, ...more }, name, program.seenBy(name));
  const said = (severity: string) => diagnostics.filter((one) => one.severity === severity).map((one) => one.message);
  return { spec: args.spec as any, refusals: said("error"), warnings: said("warning") };
}

const quotaOf = (resource: string, quota: unknown) => ({ resources: { [resource]: { quota } } });

describe("an amount", () => {
  test.each([
    ["gpu", "8", 8],
    ["gpu", "500m", 0.5],
    ["gpu", "2 GPUs", 2],
    ["cpu", "500m", 500],
    ["cpu", "8 cores", 8000],
    ["cpu", " 1.1 Core ", 1100],
    ["cpu", "0", 0],
    ["cpu", "unlimited", -1],
    ["memory", "64Gi", 68_719.476736],
    ["memory", "64 GiB", 68_719.476736],
    ["memory", "1.5TB", 1_500_000],
    ["memory", "512M", 512],
    ["memory", "-1", -1],
  ])("of %s written %j is %d", (resource, text, amount) => {
    const { spec, refusals } = check(quotaOf(resource, text));
    expect([refusals, spec.resources[resource].quota]).toEqual([[], amount]);
  });

  test.each([
    ["cpu", "8", 'which has no unit. Write "8 cores" for cores, or "8m" for millicores.'],
    ["memory", "8", 'which has no unit. Write "8Gi" for gibibytes, or "8MB" for megabytes.'],
    ["memory", "500m", "which is not an amount."],
    ["memory", "8 cores", "which is not an amount."],
    ["cpu", "8Gi", "which is not an amount."],
    ["cpu", "1,5 cores", "which is not an amount."],
    ["cpu", "-1m", "which is negative."],
    ["gpu", -2, "which is negative."],
    ["gpu", -0.5, "which is negative."],
    ["gpu", true, "but it must be a finite number"],
  ])("of %s written %j is refused", (resource, value, problem) => {
    expect(check(quotaOf(resource, value)).refusals).toEqual([
      expect.stringContaining(`spec.resources.${resource}.quota is ${JSON.stringify(value)}, ${problem}`),
    ]);
  });

  test.each([
    ["cpu", 8, /read as 8 millicores.*"8 cores"/],
    ["cpu", 128, /read as 128 millicores/],
    ["memory", 64, /read as 64 MB.*"64Gi"/],
    ["memory", 68_719_476_736, /If you mean bytes/],
  ])("of %s that is the number %d is refused as a likely mistake", (resource, value, message) => {
    expect(check(quotaOf(resource, value)).refusals).toEqual([expect.stringMatching(message)]);
    expect(check({ resources: { [resource]: { limit: value } } }).refusals).toEqual([expect.stringMatching(message)]);
  });

  test.each([
    ["cpu", "8m"],
    ["cpu", 500],
    ["cpu", 8000],
    ["cpu", -1],
    ["memory", "64MB"],
    ["memory", 4096],
  ])("of %s written %j is not", (resource, value) => expect(check(quotaOf(resource, value)).refusals).toEqual([]));

  test("that is known to be in a Queue's units can be made an argument of the same value", () => {
    const amounts = fc.oneof(
      fc.nat(1e12),
      fc.nat(2e9).map((bytes) => bytes / 1e6),
    );
    const kept = fc.property(fc.constantFrom(...RESOURCES), amounts, (resource, amount) => {
      const { spec, refusals } = check(quotaOf(resource, toArgument(resource, amount)));
      expect([refusals, spec.resources[resource].quota]).toEqual([[], amount]);
    });
    fc.assert(kept, { seed: 1 });
  });

  test("as it is shown can be read again", () => {
    const shown = fc.property(fc.constantFrom(...RESOURCES), fc.nat(1e9), (resource, amount) => {
      const again = readAmount(resource, formatAmount(resource, amount)) as number;
      expect(Math.abs(again - amount)).toBeLessThanOrEqual(amount / 1000);
    });
    fc.assert(shown, { seed: 1 });
  });
});

test.each([
  [
    { resources: { gpu: { quota: 8, limit: 4 } } },
    "spec.resources.gpu.limit is 4, below its quota of 8. Raise the limit, or use -1 for no limit.",
  ],
  [{ resources: { cpu: { quota: "unlimited", limit: "4 cores" } } }, "limit is 4 cores, below its quota of unlimited."],
  [{ resources: { gpu: { overQuotaWeight: -1 } } }, "overQuotaWeight is -1, which is negative."],
  [{ preemptMinRuntime: "1d" }, 'Write "24h".'],
  [{ reclaimMinRuntime: "-5m" }, "which is negative."],
  [{ parentQueue: "q" }, "cannot be its own parent"],
  [{ priority: 1.5 }, "spec.priority is 1.5"],
])("%j is refused", (spec, message) => {
  expect(check(spec).refusals).toEqual([expect.stringContaining(message)]);
});

test("a name has to fit a label", () => {
  expect(check({}, { name: "a".repeat(63) }).refusals).toEqual([]);
  expect(check({}, { name: "a".repeat(64) }).refusals).toEqual([expect.stringContaining("has 64 characters")]);
});

test("a GPU quota beside a quota of 0, and a limit of no CPU, are warned of", () => {
  const resources = { gpu: { quota: 8 }, cpu: { quota: 8000 }, memory: { quota: -1 } };
  expect(check({ resources }).warnings).toEqual([]);
  expect(check({ resources: { ...resources, memory: { quota: 0 } } }).warnings).toEqual([
    expect.stringMatching(/no memory quota.*non-preemptible/),
  ]);
  expect(check({ resources: { cpu: { limit: 0 }, gpu: { limit: 0 } } }).warnings).toEqual([
    expect.stringMatching(/cpu.limit is 0/),
  ]);
});

test.each([
  [{ quota: 0.3 }, [/quota is 0.3\. .*non-preemptible jobs.* Write 0.301,/]],
  [{ quota: 1, limit: "1070m" }, [/limit is 1.07\. .*refuse jobs.* Write 1.071,/]],
  [{ quota: 0.301, limit: 2 }, []],
  [{ quota: -1 }, []],
])("whether the GPUs %j leave a margin for the scheduler's sums of fractions", (gpu, expected) => {
  expect(check({ resources: { gpu } }).warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

describe("a CPU or memory quota that is left out", () => {
  const quotas = ({ spec }: any) => [spec.resources.cpu.quota, spec.resources.memory.quota];
  const under = (resources: object) => ({ others: [{ metadata: { name: "p" }, spec: { resources } }] });

  test.each([
    [{}, [0, 0]],
    [{ gpu: { limit: 8 } }, [0, 0]],
    [{ gpu: { quota: 8 } }, [-1, -1]],
    [{ gpu: { quota: "unlimited" }, cpu: { limit: "8 cores" }, memory: { quota: null } }, [8000, -1]],
    [{ gpu: { quota: 8 }, cpu: { quota: 0 } }, [0, -1]],
    [{ gpu: { quota: UNKNOWN }, memory: { quota: 2000 } }, [UNKNOWN, 2000]],
  ])("of %j is %j", (resources, expected) => {
    const checked = check({ resources });
    expect([checked.refusals, quotas(checked)]).toEqual([[], expected]);
  });

  test("is asked for where it would exceed the parent's", () => {
    const child = (cpu = {}) => ({ parentQueue: "p", resources: { gpu: { quota: 4 }, cpu } });
    const parent = under({ gpu: { quota: 8 }, cpu: { quota: "64 cores" } });
    expect(check(child(), parent).refusals).toEqual([
      expect.stringMatching(/cpu.quota is missing.*unlimited, but that of the parent "p" is 64 cores/),
    ]);
    expect(check(child({ limit: "32 cores" }), parent).refusals).toEqual([]);
    expect(check(child({ quota: 0 }), parent).refusals).toEqual([]);
    expect(check(child(), under({ gpu: { quota: 8 } })).refusals).toEqual([]);
  });

  test("stays 0 in a pasted manifest, as the scheduler read it", () => {
    const open = { limit: -1, overQuotaWeight: 1 };
    const pasted = check(
      { resources: { gpu: { ...open, quota: 8 }, cpu: open, memory: open } },
      { more: { kind: "Queue" } },
    );
    expect([pasted.refusals, quotas(pasted)]).toEqual([[], [0, 0]]);
  });
});

test.each([{ apiVersion: "scheduling.run.ai/v2" }, { kind: "Queue" }])(
  "with %j, an absent limit or weight is refused with both readings",
  (more) => {
    const resources = { cpu: { limit: -1, overQuotaWeight: 1 }, memory: { limit: UNKNOWN } };
    expect(check({ resources }, { more }).refusals).toEqual([
      expect.stringMatching(
        /lacks gpu.limit, gpu.overQuotaWeight and memory.overQuotaWeight.*reads each as 0.*limit -1/,
      ),
    ]);
  },
);

test("an unknown value skips only the checks that need it", () => {
  const resources = { gpu: { quota: UNKNOWN, limit: 1 }, cpu: { quota: 2000, limit: 1000 }, memory: UNKNOWN };
  expect(check({ parentQueue: UNKNOWN, resources })).toMatchObject({
    refusals: [expect.stringContaining("cpu.limit")],
    warnings: [],
  });
});

test.each([
  [0.3, [0.1], 0.2, false],
  [0.3, [0.1], 0.21, true],
  [-1, [500], 500, false],
  [-1, [-1], -1, false],
  [8, [], -1, true],
  [0, [], 1, true],
  [8, [4, UNKNOWN], 5, true],
  [8, [5, 5], 5, false],
])(
  "under a quota of %d, beside %j, whether a quota of %d is the one that oversubscribes is %s",
  (parent, siblings, own, warned) => {
    const others = [
      {
        metadata: { name: "p" },
        spec: { resources: { gpu: { quota: parent }, cpu: { quota: -1 }, memory: { quota: -1 } } },
      },
      { metadata: { name: "cousin" }, spec: { parentQueue: "aunt", ...quotaOf("gpu", 99) } },
      ...siblings.map((quota, index) => ({
        metadata: { name: `e${index}` },
        spec: { parentQueue: "p", ...quotaOf("gpu", quota) },
      })),
    ];
    const { warnings, refusals } = check({ parentQueue: "p", ...quotaOf("gpu", own) }, { others });
    expect([refusals, warnings.some((warning) => warning.includes("exceeds the parent's quota"))]).toEqual([
      [],
      warned,
    ]);
  },
);

test.each([
  [{ parentQueue: "q" }, "spec.parentQueue"],
  [{ resources: { gpu: { quota: 8, limit: 4 } } }, "spec.resources.gpu.limit"],
  [{ resources: { memory: { limit: 0 } } }, "spec.resources.memory.limit"],
  [quotaOf("cpu", 8), "spec.resources.cpu.quota"],
])("the diagnostic of %j has the path %s", (spec, path) => {
  expect(validate(queueType, { spec }, "q").diagnostics.map((one) => one.path.join("."))).toEqual([path]);
});

describe("Kubernetes quantities", () => {
  test.each([
    ["100m", 0.1],
    ["1.5Gi", 1_610_612_736],
    ["12e3", 12_000],
    ["2E", 2e18],
    [3, 3],
    ["0.1n", 1e-9],
    ["1gi", undefined],
    ["", undefined],
  ])("%j is %s", (text, value) => expect(parseQuantity(text)).toBe(value));

  test("add up exactly, over the names of all lists", () => {
    const lists = [
      { cpu: "100m", memory: "512Mi", a: "1Ki" },
      undefined,
      { cpu: "0.2", memory: "1.5Gi", a: 1, b: "4000" },
    ];
    expect(sumResourceLists(lists)).toEqual({ cpu: "300m", memory: "2Gi", a: "1025", b: "4k" });
  });
});
