import fc from "fast-check";
import { auditLedger } from "../../../provider/resources/namespace-security/commands/audit";
import { parseNamespaceIds } from "../../../provider/resources/namespace-security/ids/namespace-ids";
import { parseSettings } from "../../../provider/resources/namespace-security/ids/settings";
import { type Block, overlap, parseBlock } from "../../../provider/resources/namespace-security/ids/uids";
import {
  AllocationTable,
  RESERVATION_SECONDS,
} from "../../../provider/resources/namespace-security/ledger/allocation-table";
import { decodeLedger } from "../../../provider/resources/namespace-security/ledger/format";

const settingsFor = (uidRange: string) => parseSettings({ uidRange, mcsRange: "s0:/2", mcsLabelsPerProject: 1 });
const settings = settingsFor("100-179/10");
const any = (name: string, pins = {}) => ({ name, pins, kept: {} });

function cluster() {
  const [ledger, snapshot] = [decodeLedger(undefined, settings), new Map()];
  const table = (now = 0) => new AllocationTable(ledger, snapshot, now).pruneReservations();
  const create = (name: string, pins = {}) => table().record(name, table().reserve(any(name, pins), "run")!);
  const remove = (name: string, more = {}) =>
    table().retire({ name, values: snapshot.get(name).values, neverMade: false, ...more });
  const examine = (options = {}) => auditLedger(ledger, snapshot, settings, { now: 0, ...options });
  return { ledger, snapshot, table, create, remove, examine, taken: () => [...ledger.taken].sort() };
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
        const { snapshot, create, remove, examine } = cluster();
        const everHeld: Block[] = [];
        for (const [name, pinned] of steps) {
          let made;
          try {
            if (snapshot.has(name)) remove(name);
            else made = create(name, pinned);
          } catch (error: any) {
            expect(error.message).toMatch(/overlaps|is the label|are taken/);
          }
          if (made && !("uidRange" in pinned))
            expect(everHeld.filter((held) => overlap(held, parseBlock(made.uidRange)!))).toEqual([]);
          if (made) everHeld.push(...parseNamespaceIds(name, made).blocks);
          expect(examine().findings.filter(({ kind }) => kind !== "out-of-range")).toEqual([]);
        }
      },
    ),
    { seed: 1, numRuns: 25 },
  );
});

test("a reservation is spared until it lapses, and is a leak from then on", () => {
  const { table, examine } = cluster();
  table().reserve(any("slow"), "run");
  expect(examine({ now: RESERVATION_SECONDS - 1 })).toMatchObject({ findings: [], held: [{ reason: "claim" }] });
  expect(examine({ now: RESERVATION_SECONDS }).findings).toMatchObject([{ kind: "leak", value: "100/10" }]);
});

test("a reservation that another run relies on too cannot be withdrawn by either", () => {
  const { table, taken } = cluster();
  expect(table().reserve(any("both"), "one")).toEqual(table().reserve(any("both"), "two"));
  for (const run of ["one", "two"]) table().withdraw("both", run);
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

test("a retired block is not given to a name with the same fingerprint, as it was in release 0.1", () => {
  const { create, remove } = cluster();
  const { uidRange } = create("research");
  remove("research");
  expect([uidRange, create("team-234").uidRange]).toEqual(["100/10", "110/10"]);
});

test("a pin of a retired block that comes to nothing does not free it", () => {
  const { table, create, remove, taken } = cluster();
  create("gone");
  remove("gone");
  table().reserve(any("withdrawn", { uidRange: "100/10" }), "run");
  table().withdraw("withdrawn", "run");
  table().reserve(any("lapsed", { uidRange: "100/10" }), "run");
  table(RESERVATION_SECONDS);
  expect(taken()).toEqual([0]);
});

test("a reservation that was fulfilled but never settled ends with its namespace, and its block stays", () => {
  const { ledger, snapshot, table, remove, taken } = cluster();
  snapshot.set("made", parseNamespaceIds("made", table().reserve(any("made"), "killed")!));
  remove("made");
  table(RESERVATION_SECONDS);
  expect([taken(), ledger.reservations.size]).toEqual([[0], 0]);
});

test("a replacement finds its block again, also after a failed create and days later", () => {
  const { table, create, remove } = cluster();
  const values = create("team");
  remove("team", { stack: "a", successor: { stack: "a" } });
  table().reserve({ ...any("team"), stack: "a" }, "failed");
  table().withdraw("team", "failed");
  expect(table(3 * 24 * 3600).reserve({ ...any("team"), stack: "a" }, "later")).toEqual(values);
});

test("another stack neither takes up a reservation unasked nor cancels it", () => {
  const { ledger, table } = cluster();
  const values = table().reserve({ ...any("team"), stack: "a" }, "killed")!;
  expect(() => table().reserve({ ...any("team"), stack: "b" }, "run")).toThrow(/another stack.*adopt: true/);
  table().retire({ name: "team", values, stack: "b", neverMade: true });
  expect(ledger.reservations.get("team")).toMatchObject({ stack: "a" });
  expect(table().reserve({ ...any("team"), stack: "b", adopt: true }, "run")).toEqual(values);
});

test("every block that a misaligned pin touched stays taken, also when the range is cut anew", () => {
  const { ledger, snapshot, create, remove } = cluster();
  create("askew", { uidRange: "105/10" });
  remove("askew");
  expect([...auditLedger(ledger, snapshot, settingsFor("100-179/5")).rebuilt.taken]).toEqual([0, 1, 2, 3]);
  expect(create("next").uidRange).toBe("120/10");
});
