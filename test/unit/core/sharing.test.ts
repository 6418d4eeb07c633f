// What the resources of one run share, and what becomes of a failure there.
import { Coalescer } from "../../../provider/common/coalesce";
import { withRollback } from "../../../provider/common/rollback";
import { Cache, cacheKey } from "../../../provider/framework/cache";
import { Clusters } from "../../../provider/framework/stores/clusters";

describe("the cache", () => {
  const key = cacheKey<string>("list");

  test("loads a value once, until it is forgotten", async () => {
    const [cache, load] = [new Cache(), jest.fn(async () => "value")];
    expect(await Promise.all([cache.get(key, load), cache.get(cacheKey("list"), load)])).toEqual(["value", "value"]);
    expect(load).toHaveBeenCalledTimes(1);
    cache.forget(key);
    expect(await cache.get(key, () => "newer")).toBe("newer");
  });

  test.each([
    ["rejects", () => Promise.reject(new Error("timed out"))],
    ["throws", () => JSON.parse("timed out")],
  ])("shares a load that %s with those who wait for it, and with nobody later", async (_, fail) => {
    const cache = new Cache();
    const waiting = await Promise.allSettled([cache.get(key, fail), cache.get(key, () => "unused")]);
    expect(waiting.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
    expect(await cache.get(key, () => "value")).toBe("value");
  });

  test("keeps a newer value when a forgotten load fails", async () => {
    const cache = new Cache();
    const failing = cache.get(key, () => Promise.reject(new Error("late")));
    cache.forget(key);
    await Promise.allSettled([cache.get(key, () => "newer"), failing]);
    expect(await cache.get(key, () => "unused")).toBe("newer");
  });

  test("is one for each cluster", async () => {
    const clusters = new Clusters();
    const values = ["a", "b", "a"].map((id, index) => clusters.cacheOf(id).get(key, () => `${id}${index}`));
    expect(await Promise.all(values)).toEqual(["a0", "b1", "a0"]);
  });
});

test("callers share a run that has not started, never one that has, and outlive its failure", async () => {
  const coalescer = new Coalescer<number>();
  let runs = 0;
  const latecomers: Promise<number>[] = [];
  async function work(): Promise<number> {
    if (++runs > 1) return runs;
    latecomers.push(coalescer.coalesce("key", work), coalescer.coalesce("key", work));
    throw new Error("conflict");
  }
  const first = await Promise.allSettled([coalescer.coalesce("key", work), coalescer.coalesce("key", work)]);
  expect([first.map(({ status }) => status), await Promise.all(latecomers)]).toEqual([
    ["rejected", "rejected"],
    [2, 2],
  ]);
});

test("a rollback that fails is a warning, and the first error is thrown", async () => {
  const log = { warn: jest.fn() };
  const fail = (message: string) => () => Promise.reject(new Error(message));
  await expect(withRollback(fail("no drain"), fail("no uncordon"), log)).rejects.toThrow("no drain");
  expect(await withRollback(async () => "done", fail("unused"), log)).toBe("done");
  expect(log.warn.mock.calls).toEqual([[expect.stringContaining("no uncordon")]]);
});
