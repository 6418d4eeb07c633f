import { Batcher } from "../../../provider/resources/namespace-security/ledger/batch";

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

/** Tasks that start `gapMs` apart, claim, work and settle. Resolves to the batches. */
async function batchesOf(tasks: number, gapMs: number) {
  const batches: string[][] = [];
  const batcher = new Batcher<string>(async (items) => void (batches.push(items), await sleep(10)));
  const all = Array.from({ length: tasks }, async (_, index) => {
    await sleep(index * gapMs);
    batcher.enter();
    await batcher.submit(`claim ${index}`);
    await sleep(20);
    await batcher.leave(`settle ${index}`);
  });
  await jest.runAllTimersAsync();
  await Promise.all(all);
  return batches;
}

test("a lone task is not kept waiting", async () => {
  const started = Date.now();
  expect(await batchesOf(1, 0)).toEqual([["claim 0"], ["settle 0"]]);
  expect(Date.now() - started).toBeLessThan(50);
});

test.each([0, 5, 25])("tasks that start %d ms apart share their writes", async (gapMs) => {
  const batches = await batchesOf(200, gapMs);
  expect(new Set(batches.flat()).size).toBe(400);
  expect(batches.length).toBeLessThanOrEqual(50);
});

test("a batch that fails takes only its own items with it", async () => {
  const batcher = new Batcher<string>(async ([item]) => (item === "bad" ? Promise.reject(new Error("no")) : undefined));
  const outcomeOf = async (item: string) => {
    batcher.enter();
    const outcome = Promise.allSettled([batcher.submit(item).finally(() => batcher.leave())]);
    await jest.runAllTimersAsync();
    return (await outcome)[0].status;
  };
  expect([await outcomeOf("bad"), await outcomeOf("good")]).toEqual(["rejected", "fulfilled"]);
});
