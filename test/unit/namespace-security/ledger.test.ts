import fc from "fast-check";
import { OPENSHIFT_DEFAULTS, parseSettings } from "../../../provider/namespace-security/ids/settings";
import * as format from "../../../provider/namespace-security/ledger/format";

const settings = parseSettings(OPENSHIFT_DEFAULTS);
const stored = (ledger: format.Ledger): any => format.encodeLedger(ledger);
const claim = {
  uidRange: "1000090000/10000",
  supplementalGroups: "1000090000/10000",
  mcs: "s0:c10,c0",
  until: 1767225600,
  by: "run",
};

// Clusters hold this for good. Never edit it to make a test pass.
const FORMAT_1: any = {
  metadata: {
    name: "scc-uid",
    annotations: {
      "compute-fleet/allocator": '{"format":1,"mcsRange":"s0:/2","mcsLabelsPerProject":5,"epoch":3}',
      "compute-fleet/claims": `{"b":${JSON.stringify(claim)}}`,
      "compute-fleet/owners": "yp(8)Pi",
    },
  },
  range: "1000000000-1999999999/10000",
  data: "AgM=",
};

test("format 1 is read and written as it always was", () => {
  const owners = [format.fingerprint("a"), format.UNKNOWN_OWNER, format.fingerprint("b")];
  const taken = new Map([0, 1, 9].map((index, position) => [index, owners[position]!]));
  const ledger = { settings, taken, claims: new Map([["b", claim]]), epoch: 3 };
  expect(format.decodeLedger(FORMAT_1, settings)).toEqual(ledger);
  expect(stored(ledger)).toEqual(FORMAT_1);
});

test("any set of blocks and owners survives the round trip", () => {
  const owner = fc.oneof(fc.constant(format.UNKNOWN_OWNER), fc.string().map(format.fingerprint));
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.oneof(fc.nat(20), fc.nat(99_999)), owner)), (entries) => {
      const ledger = { settings, taken: new Map(entries), claims: new Map(), epoch: 0 };
      expect(format.decodeLedger(stored(ledger), settings)).toEqual(ledger);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("100,000 owned blocks and all the claims that are allowed fit in one object", () => {
  const taken = new Map(Array.from({ length: 100_000 }, (_, index) => [index, "ab"]));
  const ledger = { settings, taken, claims: new Map(), epoch: 0 };
  while (format.hasRoomForClaims(ledger)) ledger.claims.set(String(ledger.claims.size).padEnd(63, "x"), claim);

  const object = stored(ledger);
  expect(Object.entries(object.metadata.annotations).flat().join("").length).toBeLessThan(256 * 1024);
  expect(format.decodeLedger(object, settings).taken.get(99_999)).toBe("ab");
});

test("OpenShift's own object is read, with leading zeros or no data", () => {
  const read = (data: unknown) => [
    ...format.decodeLedger({ metadata: {}, range: "10-20/2", data } as any, settings).taken.keys(),
  ];
  expect([read("AAAF"), read(null), read("")]).toEqual([[0, 2], [], []]);
});

test.each([
  ["compute-fleet/claims", '{"a":1}', "is damaged"],
  ["compute-fleet/owners", "ab(", "is damaged"],
  ["compute-fleet/allocator", "[]", "is damaged"],
  ["compute-fleet/allocator", '{"format":2}', "Upgrade pulumi-compute-fleet"],
])("%s of %s is refused", (key, value, message) => {
  const object = { ...FORMAT_1, metadata: { annotations: { ...FORMAT_1.metadata.annotations, [key]: value } } };
  expect(() => format.decodeLedger(object, settings)).toThrow(message);
});
