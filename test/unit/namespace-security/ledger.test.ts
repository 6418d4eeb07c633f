import fc from "fast-check";
import { OPENSHIFT_DEFAULTS, parseSettings } from "../../../provider/resources/namespace-security/ids/settings";
import * as format from "../../../provider/resources/namespace-security/ledger/format";

const settings = parseSettings(OPENSHIFT_DEFAULTS);
const stored = (ledger: format.UidLedger): any => format.encodeLedger(ledger);
const reservation = {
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
      "compute-fleet/claims": `{"b":${JSON.stringify(reservation)}}`,
      "compute-fleet/owners": "yp(8)Pi",
    },
  },
  range: "1000000000-1999999999/10000",
  data: "AgM=",
};

// The same format without owners, and with two more members in a reservation, which release 0.1 carries along.
const FORMAT_1_WITH_STACKS: any = {
  metadata: {
    name: "scc-uid",
    annotations: {
      "compute-fleet/allocator": '{"format":1,"mcsRange":"s0:/2","mcsLabelsPerProject":5,"epoch":3}',
      "compute-fleet/claims":
        '{"b":{"uidRange":"1000090000/10000","supplementalGroups":"1000090000/10000","mcs":"s0:c10,c0","until":1767225600,"by":"run","stack":"id","reused":true}}',
    },
  },
  range: "1000000000-1999999999/10000",
  data: "AgM=",
};

test.each([
  ["as release 0.1 writes it", FORMAT_1, reservation],
  ["with stacks", FORMAT_1_WITH_STACKS, { ...reservation, stack: "id", reused: true }],
])("format 1 %s is read, and written back whole", (_, object, itsClaim) => {
  const ledger = { settings, taken: new Set([0, 1, 9]), reservations: new Map([["b", itsClaim]]), epoch: 3 };
  expect(format.decodeLedger(object, settings)).toEqual(ledger);
  expect(format.encodeLedger(ledger, object)).toEqual(object);
});

test("any set of blocks survives the round trip", () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.nat(20), fc.nat(99_999))), (indexes) => {
      const ledger = { settings, taken: new Set(indexes), reservations: new Map(), epoch: 0 };
      expect(format.decodeLedger(stored(ledger), settings)).toEqual(ledger);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("all the reservations that are allowed fit in one object, beside the owners of release 0.1", () => {
  const ledger = { settings, taken: new Set([99_999]), reservations: new Map(), epoch: 0 };
  while (format.hasRoomForReservations(ledger))
    ledger.reservations.set(String(ledger.reservations.size).padEnd(63, "x"), reservation);
  expect(Object.entries(stored(ledger).metadata.annotations).flat().join("").length).toBeLessThan(256 * 1024 - 210_000);
});

test("OpenShift's own object is read, with leading zeros or no data", () => {
  const read = (data: unknown) => [
    ...format.decodeLedger({ metadata: {}, range: "10-20/2", data } as any, settings).taken.keys(),
  ];
  expect([read("AAAF"), read(null), read("")]).toEqual([[0, 2], [], []]);
});

test.each([
  ["compute-fleet/claims", '{"a":1}', "is damaged"],
  ["compute-fleet/allocator", "[]", "is damaged"],
  ["compute-fleet/allocator", '{"format":2}', "Upgrade pulumi-compute-fleet"],
])("%s of %s is refused", (key, value, message) => {
  const object = { ...FORMAT_1, metadata: { annotations: { ...FORMAT_1.metadata.annotations, [key]: value } } };
  expect(() => format.decodeLedger(object, settings)).toThrow(message);
});
