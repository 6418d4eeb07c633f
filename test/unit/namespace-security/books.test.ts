import fc from "fast-check";
import { audit } from "../../../provider/resources/namespace-security/commands/audit";
import { holder } from "../../../provider/resources/namespace-security/ids/holder";
import { parseSettings } from "../../../provider/resources/namespace-security/ids/settings";
import { type Block, overlap, parseBlock } from "../../../provider/resources/namespace-security/ids/uids";
import { Books, CLAIM_SECONDS } from "../../../provider/resources/namespace-security/ledger/books";
import { decodeLedger } from "../../../provider/resources/namespace-security/ledger/format";

const settingsFor = (uidRange: string) => parseSettings({ uidRange, mcsRange: "s0:/2", mcsLabelsPerProject: 1 });
const settings = settingsFor("100-179/10");
const any = (name: string, pins = {}) => ({ name, pins, kept: {} });

function cluster() {
  const [ledger, census] = [decodeLedger(undefined, settings), new Map()];
  const books = (now = 0) => new Books(ledger, census, now).tidy();
  const create = (name: string, pins = {}) => books().record(name, books().claim(any(name, pins), "run")!);
  const remove = (name: string, more = {}) =>
    books().retire({ name, values: census.get(name).values, neverMade: false, ...more });
  const examine = (options = {}) => audit(ledger, census, settings, { now: 0, ...options });
  return { ledger, census, books, create, remove, examine, taken: () => [...ledger.taken].sort() };
}

test("whatever is created, pinned and deleted, no ID or label is shared, and only a pin gets an ID again", () => {
  const name = fc.constantFrom(..."abcdefghij");
  const uidRange = fc
    .tuple(fc.integer({ min: 16, max: 38 }), fc.constantFrom(5, 10, 20))
    .map(([at, size]) => `${at * 5}/${size}`);
  const pins = fc.record(
    { uidRange, supplementalGroups: uidRange, mcs: fc.constantFrom("s0:c1,c0", "s0:c2,c1") },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(
      fc.array(fc.tuple(name, fc.oneof(fc.constant({}), pins)), { minLength: 20, maxLength: 40 }),
      (steps) => {
        const { census, create, remove, examine } = cluster();
        const everHeld: Block[] = [];
        for (const [name, pinned] of steps) {
          let made;
          try {
            if (census.has(name)) remove(name);
            else made = create(name, pinned);
          } catch (error: any) {
            expect(error.message).toMatch(/overlaps|is the label|are taken/);
          }
          if (made && !("uidRange" in pinned))
            expect(everHeld.filter((held) => overlap(held, parseBlock(made.uidRange)!))).toEqual([]);
          if (made) everHeld.push(...holder(name, made).blocks);
          expect(examine().findings.filter(({ kind }) => kind !== "out-of-range")).toEqual([]);
        }
      },
    ),
    { seed: 1, numRuns: 25 },
  );
});

test("a claim is spared until it lapses, and is a leak from then on", () => {
  const { books, examine } = cluster();
  books().claim(any("slow"), "run");
  expect(examine({ now: CLAIM_SECONDS - 1 })).toMatchObject({ findings: [], held: [{ reason: "claim" }] });
  expect(examine({ now: CLAIM_SECONDS }).findings).toMatchObject([{ kind: "leak", value: "100/10" }]);
});

test("a claim that another run relies on too cannot be withdrawn by either", () => {
  const { books, taken } = cluster();
  expect(books().claim(any("both"), "one")).toEqual(books().claim(any("both"), "two"));
  for (const run of ["one", "two"]) books().withdraw("both", run);
  expect(taken()).toEqual([0]);
});

test("the block of a deleted namespace goes to no newcomer, of whatever name, and is freed only on request", () => {
  const { create, remove, examine } = cluster();
  create("gone");
  remove("gone");
  expect(create("gone").uidRange).toBe("110/10");
  expect(examine()).toMatchObject({ findings: [], held: [{ reason: "retired", value: "100/10" }] });
  expect([...examine({ freeRetired: true }).rebuilt.taken]).toEqual([1]);
  expect(create("heir", { uidRange: "100/10" }).uidRange).toBe("100/10");
});

test("a pin of a retired block that comes to nothing does not free it", () => {
  const { books, create, remove, taken } = cluster();
  create("gone");
  remove("gone");
  books().claim(any("withdrawn", { uidRange: "100/10" }), "run");
  books().withdraw("withdrawn", "run");
  books().claim(any("lapsed", { uidRange: "100/10" }), "run");
  books(CLAIM_SECONDS);
  expect(taken()).toEqual([0]);
});

test("a claim that was fulfilled but never settled ends with its namespace, and its block stays", () => {
  const { ledger, census, books, remove, taken } = cluster();
  census.set("made", holder("made", books().claim(any("made"), "killed")!));
  remove("made");
  books(CLAIM_SECONDS);
  expect([taken(), ledger.claims.size]).toEqual([[0], 0]);
});

test("a replacement finds its block again, also after a failed create and days later", () => {
  const { books, create, remove } = cluster();
  const values = create("team");
  remove("team", { stack: "a", successor: { stack: "a" } });
  books().claim({ ...any("team"), stack: "a" }, "failed");
  books().withdraw("team", "failed");
  expect(books(3 * 24 * 3600).claim({ ...any("team"), stack: "a" }, "later")).toEqual(values);
});

test("another stack neither takes up a claim unasked nor cancels it", () => {
  const { ledger, books } = cluster();
  const values = books().claim({ ...any("team"), stack: "a" }, "killed")!;
  expect(() => books().claim({ ...any("team"), stack: "b" }, "run")).toThrow(/another stack.*adopt: true/);
  books().retire({ name: "team", values, stack: "b", neverMade: true });
  expect(ledger.claims.get("team")).toMatchObject({ stack: "a" });
  expect(books().claim({ ...any("team"), stack: "b", adopt: true }, "run")).toEqual(values);
});

test("every block that a misaligned pin touched stays taken, also when the range is cut anew", () => {
  const { ledger, census, create, remove } = cluster();
  create("askew", { uidRange: "105/10" });
  remove("askew");
  expect([...audit(ledger, census, settingsFor("100-179/5")).rebuilt.taken]).toEqual([0, 1, 2, 3]);
  expect(create("next").uidRange).toBe("120/10");
});
