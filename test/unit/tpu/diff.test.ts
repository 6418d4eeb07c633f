import { withValueAt } from "../../../provider/common/json";
import { compare } from "../../../provider/framework/operations/diff";
import { fieldsOf } from "../../../provider/framework/schema/fields";
import { Session } from "../../../provider/framework/operations/session";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { validate } from "../../../provider/framework/validate";
import { types } from "../../../provider/resources/tpu";

const [tpuNode, tpuVirtualMachine] = types;
const metadata = { name: "t", namespace: "ml" };
const projectRef = { external: "p" };
const NODE = {
  metadata,
  spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
};
const VM = {
  metadata,
  spec: { projectRef, location: "us-central1-b", acceleratorType: "v4-8", runtimeVersion: "base" },
};
const SCOPE = "https://www.googleapis.com/auth/";
const NETWORK_URL = "https://www.googleapis.com/compute/v1/projects/p/global/networks/";
const DISK = "projects/p/zones/us-central1-b/disks/d";
const KEY = { user: "ops", publicKey: "ssh-rsa AAAA" };

type Edits = Record<string, unknown>;
type Row = [after: Edits, expected: "same" | "state" | "update" | "replace", before?: Edits];

function plan(type: any, base: object, [after, , before = {}]: Row, privateState = {}) {
  const resource = (edits: Edits) => {
    const input = Object.entries(edits).reduce((all, [path, value]) => withValueAt(all, path.split("."), value), base);
    const { args, diagnostics } = validate(type, JSON.parse(JSON.stringify(input)), "t");
    expect(diagnostics).toEqual([]);
    return { type, urn: "urn", args };
  };
  const prior: any = { ...resource(before), mode: "direct", privateState, secrets: {}, unfinished: false };
  const { changes, needsWork } = compare(new Session(types, () => undefined), prior, resource({ ...before, ...after }));
  if (changes.some(({ onChange }) => onChange === "replace")) return "replace";
  return needsWork ? "update" : changes.length > 0 ? "state" : "same";
}

const BOTH: Row[] = [
  [{ "spec.projectRef": { external: "other" } }, "replace"],
  [{ "spec.projectRef": { external: "projects/p" } }, "same"],
  [{ "spec.projectRef": { name: "other" } }, "replace"],
  [{ "spec.projectRef": { name: "p" } }, "update"],
  [{ "spec.projectRef.namespace": "ml" }, "same", { "spec.projectRef": { name: "p" } }],
  [{ "spec.projectRef.namespace": "other" }, "replace", { "spec.projectRef": { name: "p" } }],
  [{ "spec.resourceID": "other" }, "replace"],
  [{ "spec.resourceID": "t" }, "same"],
  [{ "spec.acceleratorType": "v4-32" }, "replace"],
  [{ "spec.acceleratorType": UNKNOWN }, "replace"],
  [{ "spec.cidrBlock": "10.2.0.0/29" }, "replace"],
  [{ "spec.cidrBlock": "10.2.0.8/29" }, "replace", { "spec.cidrBlock": "10.2.0.0/29" }],
  [{ "spec.cidrBlock": undefined }, "same", { "spec.cidrBlock": "10.2.0.0/29" }],
  [{ "spec.description": "" }, "same"],
  [{ "spec.schedulingConfig": { preemptible: true } }, "replace"],
  [{ "spec.schedulingConfig": { preemptible: false } }, "same"],
  [{ "spec.schedulingConfig": {} }, "same"],
  [{ "metadata.labels": { team: "a" } }, "update"],
  [{ "metadata.annotations": { a: "b" } }, "update"],
  [{ gcp: { credentials: "key.json" } }, "state"],
];

const NODE_ROWS: Row[] = [
  ...BOTH,
  [{ "spec.zone": "us-central1-c" }, "replace"],
  [{ "spec.network": "vpc" }, "replace"],
  [{ "spec.network": undefined }, "replace", { "spec.network": "vpc" }],
  [{ "spec.network": "default" }, "same"],
  [{ "spec.network": `${NETWORK_URL}default` }, "same"],
  [{ "spec.network": "projects/p/global/networks/vpc" }, "same", { "spec.network": "vpc" }],
  [{ "spec.network": "projects/host/global/networks/default" }, "replace"],
  [{ "spec.useServiceNetworking": false }, "same"],
];

const V1_ROWS: Row[] = [
  ...NODE_ROWS,
  [{ "spec.tensorflowVersion": "2.14.0" }, "update"],
  [{ "spec.tensorflowVersion": UNKNOWN, "spec.network": "default" }, "update"],
  [{ "spec.description": "new" }, "replace"],
  [{ "spec.useServiceNetworking": true }, "replace"],
  [{ api: "v1" }, "same"],
  [{ api: "v2" }, "replace"],
];

const V2_ROWS: Row[] = [
  ...NODE_ROWS,
  [{ "spec.tensorflowVersion": "2.14.0" }, "replace"],
  [{ "spec.tensorflowVersion": UNKNOWN }, "replace"],
  [{ "spec.tensorflowVersion": "tpu-vm-tf-2.13.0" }, "same"],
  [{ "spec.description": "new" }, "update"],
  [{ "spec.useServiceNetworking": true }, "same"],
];

const config = (type: string, topology: string) => ({
  "spec.acceleratorType": undefined,
  "spec.acceleratorConfig": { type, topology },
});

const VM_ROWS: Row[] = [
  ...BOTH,
  [{ "spec.projectRef.kind": "Project" }, "same"],
  [{ "spec.location": "us-central1-c" }, "replace"],
  [{ "spec.runtimeVersion": "other" }, "replace"],
  [config("V4", "2x2x1"), "same"],
  [config("V4", "2x2x2"), "replace"],
  [config("V5P", "2x2x1"), "replace"],
  [config("V4", "4x4x16"), "replace", config("V4", "4x8x8")],
  [{ "spec.description": "new" }, "update"],
  [{ "spec.tags": ["a"] }, "update"],
  [{ "spec.tags": undefined }, "update", { "spec.tags": ["a"] }],
  [{ "spec.tags": ["b", "a"] }, "same", { "spec.tags": ["a", "b"] }],
  [{ "spec.metadata": { a: "1" } }, "update"],
  [{ "spec.metadata": { a: UNKNOWN } }, "update"],
  [{ "spec.metadata": undefined }, "update", { "spec.metadata": { a: "1" } }],
  [{ "spec.networkConfig.enableExternalIPs": true }, "update"],
  [{ "spec.networkConfig": undefined }, "update", { "spec.networkConfig.enableExternalIPs": true }],
  [{ "spec.networkConfig": { enableExternalIPs: true, networkRef: { external: "default" } } }, "update"],
  [{ "spec.networkConfig": { enableExternalIPs: false, canIPForward: false, queueCount: 0 } }, "same"],
  [{ "spec.networkConfig.canIPForward": true }, "replace"],
  [{ "spec.networkConfig.queueCount": 8 }, "replace"],
  [{ "spec.networkConfig.networkRef": { external: "vpc" } }, "replace"],
  [{ "spec.networkConfig.networkRef": { name: "vpc" } }, "replace"],
  [{ "spec.networkConfig.networkRef": { external: `${NETWORK_URL}default` } }, "same"],
  [{ "spec.networkConfig.subnetworkRef": { external: "sub" } }, "replace"],
  [{ "spec.networkConfig.subnetworkRef": { external: "projects/p/regions/us-central1/subnetworks/default" } }, "same"],
  [{ "spec.networkConfigs": [{ queueCount: 1 }, { queueCount: 2 }] }, "replace"],
  [
    { "spec.networkConfigs": [{ enableExternalIPs: true }] },
    "replace",
    { "spec.networkConfigs": [{ canIPForward: false }] },
  ],
  [{ "spec.dataDisks": [{ sourceDisk: DISK }] }, "update"],
  [{ "spec.dataDisks": undefined }, "update", { "spec.dataDisks": [{ sourceDisk: DISK }] }],
  [{ "spec.dataDisks": UNKNOWN }, "update"],
  [
    { "spec.dataDisks": [{ sourceDisk: DISK }, { sourceDisk: `${DISK}2` }] },
    "same",
    { "spec.dataDisks": [{ sourceDisk: `${DISK}2` }, { sourceDisk: DISK }] },
  ],
  [{ sshKeys: [KEY] }, "update"],
  [{ sshKeys: undefined }, "update", { sshKeys: [KEY] }],
  [{ sshKeys: [KEY], "spec.metadata": undefined }, "same", { "spec.metadata": { "ssh-keys": "ops:ssh-rsa AAAA\n" } }],
  [{ "spec.tags": [] }, "same"],
  [{ "spec.schedulingConfig": { spot: true } }, "same", { queued: {}, "spec.schedulingConfig": { preemptible: true } }],
  [
    { queued: { reservationName: "projects/p/locations/us-central1-b/reservations/-" } },
    "same",
    { queued: {}, "spec.schedulingConfig": { reserved: true } },
  ],
  [
    { "spec.networkConfig.networkRef": undefined },
    "same",
    { "spec.networkConfig": { networkRef: { external: "vpc" }, subnetworkRef: { external: "sub" } } },
  ],
  [config("V4", "4x4x8_twisted"), "replace", config("V4", "4x4x8")],
  [
    { "spec.dataDisks": [{ sourceDisk: DISK, mode: "READ_WRITE" }] },
    "same",
    { "spec.dataDisks": [{ sourceDisk: DISK }] },
  ],
  [
    { "spec.dataDisks": [{ sourceDisk: DISK, mode: "READ_ONLY" }] },
    "update",
    { "spec.dataDisks": [{ sourceDisk: DISK }] },
  ],
  [{ "spec.schedulingConfig.spot": true }, "replace"],
  [{ "spec.schedulingConfig.reserved": true }, "replace"],
  [{ "spec.serviceAccount.serviceAccountRef": { external: "a@p.iam.gserviceaccount.com" } }, "replace"],
  [
    { "spec.serviceAccount": undefined },
    "replace",
    { "spec.serviceAccount.serviceAccountRef": { external: "a@p.com" } },
  ],
  [{ "spec.serviceAccount.scope": [`${SCOPE}a`] }, "replace"],
  [{ "spec.serviceAccount.scope": [`${SCOPE}pubsub`] }, "replace"],
  [{ "spec.serviceAccount.scope": ["b", `${SCOPE}pubsub`, "a"] }, "same", { "spec.serviceAccount.scope": ["a", "b"] }],
  [{ "spec.shieldedInstanceConfig.enableSecureBoot": true }, "replace"],
  [{ "spec.shieldedInstanceConfig.enableSecureBoot": false }, "same"],
  [{ fallbackZones: ["us-east1-c"] }, "state"],
  [{ queued: {} }, "replace"],
  [{ queued: { spot: true } }, "replace", { queued: {} }],
  [{ queued: { validUntil: "2h" } }, "state", { queued: {} }],
  [{ queued: {}, "spec.schedulingConfig.spot": true }, "same", { queued: { spot: true } }],
];

describe.each([
  ["TPUNode on v1", tpuNode, { ...NODE, api: "v1" }, V1_ROWS],
  ["TPUNode on v2", tpuNode, { ...NODE, api: "v2" }, V2_ROWS],
  ["TPUNode with no api", tpuNode, NODE, V2_ROWS],
  ["TPUVirtualMachine", tpuVirtualMachine, VM, VM_ROWS],
])("%s", (_, type, base, rows) => {
  test.each(rows.map((row) => [row[0], row[1], row] as const))("%j: %s", (_, expected, row) => {
    expect(plan(type, base, row)).toBe(expected);
  });

  test("the table has every field of the spec", () => {
    const covered = new Set(rows.flatMap(([after]) => Object.keys(after).map((path) => path.split(".")[1])));
    const fields = Object.keys(fieldsOf(fieldsOf(type.schema)!.spec)!);
    expect(fields.filter((field) => !covered.has(field))).toEqual([]);
  });
});

test("writing down what the service chose, or the zone that was got, keeps the node", () => {
  const privateState = {
    node: "projects/p/locations/us-east1-c/nodes/t",
    traits: { "CIDR block": "10.2.0.0/29", network: "projects/123/global/networks/default" },
  };
  const outcome = (after: Edits) => plan(tpuVirtualMachine, VM, [after, "same"], privateState);
  expect(outcome({ "spec.cidrBlock": "10.2.0.0/29" })).toBe("same");
  expect(outcome({ "spec.networkConfig.networkRef.external": "projects/123/global/networks/default" })).toBe("same");
  expect(outcome({ "spec.networkConfig.networkRef.external": "projects/123/global/networks/other" })).toBe("replace");
  expect(outcome({ "spec.location": "us-east1-c" })).toBe("update");
});

test("a changed startup script is said not to run", () => {
  const withScript = (script: string) =>
    validate(tpuVirtualMachine!, withValueAt(VM, ["spec", "metadata"], { "startup-script": script }), "t").args;
  const prior: any = { type: tpuVirtualMachine, urn: "urn", args: withScript("a"), privateState: {}, secrets: {} };
  expect(
    compare(new Session(types, () => undefined), prior, { ...prior, args: withScript("b") }).changes,
  ).toMatchObject([{ onChange: "update", reason: expect.stringContaining("runs only as the node starts") }]);
});

const DEPLOYED = { node: "projects/p/locations/us-central1-b/nodes/t" };

test.each<[string, Row, object]>([
  ["the default that 0.1 filled in", [{ api: undefined }, "same", { api: "v1" }], DEPLOYED],
  ["that node, once the default has left the state", [{ "spec.tensorflowVersion": "2.14.0" }, "update"], DEPLOYED],
  ["naming its API", [{ api: "v1" }, "same"], DEPLOYED],
  ["asking for the other", [{ api: "v2" }, "replace"], DEPLOYED],
  ["a v2 that only 0.1's arguments hold", [{ api: undefined }, "update", { api: "v2" }], DEPLOYED],
  ["a v2 that is recorded", [{ api: undefined }, "same", { api: "v2" }], { ...DEPLOYED, api: "v2" }],
  ["naming the new default", [{ api: "v2" }, "same"], { ...DEPLOYED, api: "v2" }],
  ["a number for the project's id", [{ "spec.projectRef.external": "123" }, "update"], DEPLOYED],
  ["and back", [{ "spec.projectRef.external": "p" }, "update", { "spec.projectRef.external": "123" }], DEPLOYED],
  ["on to another", [{ "spec.projectRef.external": "q" }, "replace", { "spec.projectRef.external": "123" }], DEPLOYED],
])("a deployed TPUNode: %s", (_, row, privateState) => {
  expect(plan(tpuNode, NODE, row, privateState)).toBe(row[1]);
});
