import fc from "fast-check";
import { audit } from "../../../provider/namespace-security/commands/audit";
import { holder } from "../../../provider/namespace-security/ids/holder";
import { parseSettings } from "../../../provider/namespace-security/ids/settings";
import { Books, CLAIM_SECONDS } from "../../../provider/namespace-security/ledger/books";
import { decodeLedger, fingerprint } from "../../../provider/namespace-security/ledger/format";

const settingsFor = (uidRange: string) => parseSettings({ uidRange, mcsRange: "s0:/2", mcsLabelsPerProject: 1 });
const settings = settingsFor("100-179/10");
const any = (name: string, pins = {}) => ({ name, pins, kept: {} });
const leftBy = (namespace: string) => ({ name: "pv", namespace, createdAt: "2026", released: true, expiring: false });

function cluster() {
  const [ledger, census] = [decodeLedger(undefined, settings), { namespaces: new Map(), volumes: [] as any[] }];
  const books = (now = 0) => new Books(ledger, census, now).tidy();
  const create = (name: string, pins = {}) => books().record(name, books().claim(any(name, pins), "run")!);
  const remove = (name: string) =>
    books().release({ name, values: census.namespaces.get(name).values, neverMade: false });
  return { ledger, census, books, create, remove, taken: () => [...ledger.taken.keys()].sort() };
}

test("whatever is created, pinned and deleted, no ID or label is shared and the ledger stays exact", () => {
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
        const { ledger, census, create, remove } = cluster();
        for (const [name, pinned] of steps) {
          try {
            if (census.namespaces.has(name)) remove(name);
            else create(name, pinned);
          } catch (error: any) {
            expect(error.message).toMatch(/overlaps|is the label|are taken/);
          }
          expect(audit(ledger, census, settings, 0).findings.filter(({ kind }) => kind !== "out-of-range")).toEqual([]);
        }
      },
    ),
    { seed: 1, numRuns: 25 },
  );
});

test("a claim is spared until it lapses, and is a leak from then on", () => {
  const { ledger, census, books } = cluster();
  books().claim(any("slow"), "run");
  expect(audit(ledger, census, settings, CLAIM_SECONDS - 1)).toMatchObject({
    findings: [],
    held: [{ reason: "claim" }],
  });
  expect(audit(ledger, census, settings, CLAIM_SECONDS).findings).toMatchObject([{ kind: "leak", value: "100/10" }]);
});

test("a claim that another run relies on too cannot be withdrawn by either", () => {
  const { books, taken } = cluster();
  expect(books().claim(any("both"), "one")).toEqual(books().claim(any("both"), "two"));
  for (const run of ["one", "two"]) books().withdraw("both", run);
  expect(taken()).toEqual([0]);
});

test("a claim that was fulfilled but never settled does not outlive its namespace", () => {
  const { census, books, remove, taken } = cluster();
  census.namespaces.set("made", holder("made", books().claim(any("made"), "killed")!));
  remove("made");
  expect(taken()).toEqual([]);
});

test("deleting one of two namespaces with the same block keeps it for the other", () => {
  const { census, create, remove, taken } = cluster();
  census.namespaces.set("copy", holder("copy", create("original")));
  remove("original");
  expect(taken()).toEqual([0]);
  remove("copy");
  expect(taken()).toEqual([]);
});

test("a volume keeps every block that a misaligned pin touched, also when the range is cut anew", () => {
  const { ledger, census, create, remove } = cluster();
  create("askew", { uidRange: "105/10" });
  census.volumes.push(leftBy("askew"));
  remove("askew");
  expect(create("next").uidRange).toBe("120/10");
  expect([...audit(ledger, census, settingsFor("100-179/5")).rebuilt.taken.keys()]).toEqual([0, 1, 2, 3]);
});

test("a name with the same fingerprint does not inherit a block that owns another's files", () => {
  const lookalike = Array.from({ length: 20_000 }, (_, n) => `n${n}`).find(
    (name) => fingerprint(name) === fingerprint("gone"),
  )!;
  const { census, create, remove } = cluster();
  create("gone");
  census.volumes.push(leftBy("gone"));
  remove("gone");
  expect(create(lookalike).uidRange).toBe("110/10");
  expect(create("gone").uidRange).toBe("100/10");
});
