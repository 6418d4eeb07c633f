import { UNKNOWN } from "../../../provider/framework/unknown";
import { validate } from "../../../provider/framework/validate";
import { types } from "../../../provider/resources/tpu";
import { isKnownType, sizeOf } from "../../../provider/resources/tpu/accelerators";
import { runtimeOf } from "../../../provider/resources/tpu/node/runtime";

const projectRef = { external: "p" };
const SPECS = [
  { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
  { projectRef, location: "us-central1-b", acceleratorType: "v4-8", runtimeVersion: "base" },
];
const errorsOf = (kind: number, spec: object, rest: object = {}) =>
  validate(
    types[kind],
    JSON.parse(JSON.stringify({ spec: { ...SPECS[kind], ...spec }, ...rest })),
    "t",
  ).diagnostics.map(({ message }) => message);
const labels = (given: object) => ({ metadata: { labels: given } });
const config = (type: string, topology: string) => ({ acceleratorType: null, acceleratorConfig: { type, topology } });

const sshKey = (publicKey: string, user = "ops") => ({ sshKeys: [{ user, publicKey }] });

type Row = [spec: object, message: RegExp | undefined, rest?: object];

const BOTH: Row[] = [
  [{ cidrBlock: "10.2.0.0/30" }, /^spec.cidrBlock is "10.2.0.0\/30", but a TPU takes exactly a \/29/],
  [{ cidrBlock: "10.2.0.12/29" }, /multiple of 8. Write "10.2.0.8\/29"/],
  [{ cidrBlock: "10.2.0.0" }, /not an IPv4 range/],
  [{ cidrBlock: "10.2.0.256/29" }, /not an IPv4 range/],
  [{ cidrBlock: "10.2.0.248/29" }, undefined],
  [{ cidrBlock: "10.128.0.0/20" }, undefined],
  [{ cidrBlock: "10.128.0.8/20" }, /exactly a \/29/],
  [{ cidrBlock: UNKNOWN }, undefined],
  [{ description: "é".repeat(513) }, /has 513 characters. Shorten it to 512/],
  [{ description: "🚀".repeat(512) }, undefined],
  [{ resourceID: "a/b" }, /^spec.resourceID is "a\/b", which is not a node id/],
  [{ resourceID: "6tpuv3_A" }, undefined],
  [{}, /^metadata.name is "a.b", which is not a node id/, { metadata: { name: "a.b" } }],
  [{ resourceID: "ab" }, undefined, { metadata: { name: "a.b" } }],
  [{}, /"version": "1.2", which is not a Google Cloud label/, labels({ version: "1.2" })],
  [{}, /"Team": "", which is not a Google Cloud label/, labels({ Team: UNKNOWN })],
  [{}, undefined, labels({ "app.kubernetes.io/version": "1.2", team: UNKNOWN })],
  [{}, /that key is set for you/, labels({ "compute-fleet-id": "x" })],
  [{}, /63 labels/, labels(Object.fromEntries(Array.from({ length: 63 }, (_, index) => [`l${index}`, "x"])))],
  [
    {},
    /would not keep the node/,
    { metadata: { annotations: { "cnrm.cloud.google.com/deletion-policy": "Abandon" } } },
  ],
  [{ projectRef: {} }, /^spec.projectRef is missing.*gcp:project/],
  [{ projectRef: { external: "My Project" } }, /not a project id/],
  [{ projectRef: { external: "example.com:legacy" } }, undefined],
  [{ projectRef: { external: UNKNOWN, name: "p" } }, /external together with name/],
  [{ projectRef: { namespace: "a" } }, /neither external nor name/],
  [{ projectRef: UNKNOWN }, undefined],
  [{ projectRef: { name: "p" } }, /cannot be looked up/, { mode: "direct", cluster: { renderYamlToDirectory: "out" } }],
];

const NODE: Row[] = [
  [{ zone: "us-central1" }, /^spec.zone is "us-central1", which is a region.*"us-central1-b"/],
  [{ zone: "Iowa" }, /not a zone/],
  [{ cidrBlock: "10.2.0.0/29", useServiceNetworking: true }, /^spec.cidrBlock .* spec.useServiceNetworking/],
  [{ cidrBlock: "10.2.0.0/29", useServiceNetworking: false }, undefined],
  [{ network: "projects/p/networks/vpc" }, /must be a name, or/],
];

const VM: Row[] = [
  [{ location: "europe-west4" }, /is a region/],
  [{}, /^fallbackZones\[0\] .* is a region/, { fallbackZones: ["us-east1"] }],
  [{ acceleratorType: null }, /^spec.acceleratorType is missing/],
  [config("V4", "2x4"), /has 3 dimensions/],
  [config("V6E", "2x2x1"), /has 2 dimensions/],
  [config("V5LITE_POD", "3x3"), /no such slice/],
  [config("V5P", "2x4x8"), /multiple of 4/],
  [config("V5P", "4x4x12"), undefined],
  [config("V5P", "4x4x8_twisted"), undefined],
  [config("V5P", "4x4x4_twisted"), /only 4x4x8_twisted, .* are offered twisted/],
  [
    {
      acceleratorType: "v4-16",
      dataDisks: [{ sourceDisk: "projects/p/zones/us-central1-b/disks/d", mode: "READ_WRITE" }],
    },
    /^spec.dataDisks\[0\].mode is "READ_WRITE", .* this slice has 2/,
  ],
  ...["projects/host", "folders/1", "organizations/2"].map((owner): Row => [
    {},
    undefined,
    { queued: { reservationName: `${owner}/locations/us-central1-b/reservations/-` } },
  ]),
  [{}, undefined, sshKey("ssh-ed25519 AAAAC3Nz+/= my laptop\r\n")],
  [{}, undefined, sshKey(UNKNOWN)],
  [
    {},
    /^sshKeys\[0\].publicKey is not one public key(?!.*PRIVATE)/,
    sshKey("-----BEGIN OPENSSH PRIVATE KEY-----\nb3Bl"),
  ],
  [{}, /is not one public key/, sshKey("ssh-rsa AAAA a\nroot:ssh-rsa BBBB b")],
  [{}, /is not a user name/, sshKey("ssh-rsa AAAA", "a:b")],
  [config("V4", UNKNOWN), undefined],
  [config("V9", "2x2"), /Name any other in spec.acceleratorType/],
  [{ acceleratorConfig: { type: "V4", topology: "2x2x2" } }, /^spec.acceleratorType is "v4-8", but .* is a v4-16/],
  [{ acceleratorConfig: { type: "V4", topology: "2x2x1" } }, undefined],
  [{ networkConfig: { queueCount: 1 }, networkConfigs: [{ queueCount: 1 }] }, /are both set/],
  [{ networkConfigs: [{ networkRef: { external: "a", name: "b" } }] }, /^spec.networkConfigs\[0\].networkRef has/],
  [{ schedulingConfig: { reserved: true, spot: true } }, /never preempted/],
  [{ schedulingConfig: { preemptible: true, spot: true } }, undefined],
  [{ schedulingConfig: { reserved: true } }, /queued.spot/, { queued: { spot: true } }],
  [
    { dataDisks: [{ sourceDisk: "projects/p/zones/us-central1-b/disks/d" }] },
    /is in us-central1-b, but fallbackZones has "us-central1-c"/,
    { fallbackZones: ["us-central1-c"] },
  ],
  [
    { networkConfig: { subnetworkRef: { external: "projects/p/regions/us-central1/subnetworks/s" } } },
    undefined,
    { fallbackZones: ["us-central1-c"] },
  ],
  [{}, /^queued.validUntil is "2 days"/, { queued: { validUntil: "2 days" } }],
  [{}, undefined, { queued: { validUntil: "2099-01-31T18:00:00+01:00" } }],
];

describe.each([
  ["TPUNode", 0, [...BOTH, ...NODE]],
  ["TPUVirtualMachine", 1, [...BOTH, ...VM]],
])("%s", (_, kind, rows) => {
  test.each(rows.map((row) => [JSON.stringify([row[0], row[2]]).slice(0, 100), row] as const))(
    "%s",
    (_, [spec, message, rest]) => {
      expect(errorsOf(kind, spec, rest)).toEqual(message ? [expect.stringMatching(message)] : []);
    },
  );
});

test.each([
  ["v2-8", 4, 1],
  ["v3-32", 16, 4],
  ["v4-128", 64, 16],
  ["v5p-384", 192, 48],
  ["v5litepod-1", 1, 1],
  ["v5litepod-8", 8, 1],
  ["v6e-256", 256, 64],
  ["tpu7x-16", 8, 2],
])("%s has %i chips on %i workers", (acceleratorType, chips, workers) => {
  expect(sizeOf({ acceleratorType })).toEqual({ chips, workers });
});

test("a twisted topology has the chips of the plain one, and tpu7x the sizes of v5p", () => {
  expect(sizeOf({ acceleratorConfig: { type: "V5P", topology: "4x4x8_twisted" } })?.chips).toBe(128);
  expect([8, 64, 96, 384].map((size) => isKnownType(`tpu7x-${size}`))).toEqual([true, true, false, true]);
});

test.each([
  ["2.13.0", "v3-8", "tpu-vm-tf-2.13.0"],
  ["2.13", "v3-32", "tpu-vm-tf-2.13.0-pod"],
  ["2.16.1", "v3-8", "tpu-vm-tf-2.16.1-pjrt"],
  ["2.15.0", "v5litepod-16", "tpu-vm-tf-2.15.0-pod-pjrt"],
  ["2.10.0", "v4-32", "tpu-vm-tf-2.10.0-pod-v4"],
  ["2.11.0", "v4-8", "tpu-vm-tf-2.11.0"],
  ["2.16.1-se", "v3-8", "tpu-vm-tf-2.16.1-se"],
  ["tpu-vm-base", "v3-32", "tpu-vm-base"],
])("TensorFlow %s on a %s is %s", (tensorflowVersion, acceleratorType, runtime) => {
  expect(runtimeOf({ tensorflowVersion, acceleratorType, zone: "z" })).toBe(runtime);
});
