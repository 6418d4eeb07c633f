import { gzipSync } from "node:zlib";
import { inventoryStateOf } from "../../../provider/resources/baremetal-machine/inventory";
import { networkConfig } from "../../../provider/resources/baremetal-machine/machine/network";
import {
  planChecksumOf,
  readFailureOutput,
  planOutcomeOf,
  redactUserData,
  withPlan,
} from "../../../provider/resources/baremetal-machine/machine/plan-secret";

const base64 = (value: string | Buffer) => Buffer.from(value).toString("base64");
const secretWith = (values: Record<string, string | Buffer>): any => ({
  metadata: {},
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)])),
});

describe("a host's standing", () => {
  const marked = (marks: object) => ({
    metadata: {
      annotations: Object.fromEntries(
        Object.entries(marks).map(([key, value]) => [`baremetal.alauda.io/${key}`, value]),
      ),
    },
  });
  const volumes = { storage: { volumes: [{}] } };
  const addressOn = (name: string) => ({
    observedNetwork: { interfaces: [{ name: "eth1" }, { name, addresses: ["192.0.2.5/24"] }] },
  });
  const needsConfigurator = (name: string) =>
    `has an address on the bond, bridge or VLAN ${name}, which needs a configurator in spec.network`;
  const prepared = { phase: "Prepared", conditions: [{ type: "StoragePrepared", status: "True" }] };

  test.each<[any, string, string?]>([
    [{}, "available"],
    [marked({ "allocation-state": "", "owner-machine": "", pool: "rack" }), "available"],
    [{ spec: volumes, status: { storage: prepared } }, "available"],
    [marked({ "owner-machine": "m" }), "allocated", 'is held by Machine "m"'],
    [marked({ "allocation-state": "Allocated" }), "allocated", "is held by an unnamed owner"],
    [
      { metadata: { ownerReferences: [{ kind: "MachineInventorySelector", name: "s" }] } },
      "allocated",
      'is held by MachineInventorySelector "s"',
    ],
    [marked({ "allocation-state": "Retired" }), "unavailable", "is marked Retired"],
    [marked({ pool: "other" }), "unavailable", 'belongs to the pool "other"'],
    [{ metadata: { deletionTimestamp: "now" } }, "unavailable", "is being deleted"],
    [{ status: { plan: { secretRef: { name: "gone" } } } }, "unavailable", "has no plan Secret"],
    [{ status: { plan: { secretRef: { name: "plan" }, state: "Failed" } } }, "unavailable", "has a failed plan"],
    [
      { status: { conditions: [{ type: "Ready", status: "False", reason: "WaitingForPlan" }] } },
      "unavailable",
      "is not Ready (WaitingForPlan)",
    ],
    [{ spec: addressOn("eth0") }, "available"],
    [{ spec: { ...addressOn("bond0"), network: { configurator: "nmc" } } }, "available"],
    [{ spec: addressOn("bond0") }, "unavailable", needsConfigurator("bond0")],
    [{ spec: addressOn("eth1.20") }, "unavailable", needsConfigurator("eth1.20")],
    [{ spec: volumes }, "unavailable", "has volumes that are not prepared"],
  ])("%j is %s", ({ metadata, spec, status }, state, why = undefined) => {
    const healthy = { plan: { secretRef: { name: "plan" } }, conditions: [{ type: "Ready", status: "True" }] };
    const inventory: any = { metadata: { name: "h", ...metadata }, spec, status: { ...healthy, ...status } };
    const input = { pool: "rack", planSecrets: new Set(["plan"]), nodes: new Set<string>() };
    expect(inventoryStateOf({ name: "h" }, inventory, input)).toEqual({ name: "h", state, why });
  });
});

describe("a plan Secret", () => {
  test("is checksummed over its exact bytes", () => {
    expect(planChecksumOf(secretWith({ plan: "{}" }))).toBe(
      "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a",
    );
    expect(planChecksumOf(secretWith({ plan: "{}\n" }))).not.toBe(planChecksumOf(secretWith({ plan: "{}" })));
  });

  test("has a result only under our own checksum, which an old success does not hide", () => {
    const ours = planChecksumOf(secretWith({ plan: "new" }));
    const outcome = (values: object) => planOutcomeOf(secretWith({ plan: "new", ...values }), ours);
    expect(outcome({ "applied-checksum": "old", "failed-checksum": "older" })).toBe("pending");
    expect(outcome({ "applied-checksum": "old", "failed-checksum": ours })).toBe("failed");
    expect(outcome({ "applied-checksum": ours })).toBe("applied");
    expect(outcome({ "applied-checksum": ours, plan: "someone else's" })).toBe("undelivered");
  });

  test("loses the last result with a new plan, which is tried once", () => {
    const used = secretWith({
      "applied-checksum": "a",
      "applied-output": "o",
      "failed-checksum": "f",
      "failure-count": "9",
      "plan-state": "succeeded",
      other: "kept",
    });
    const blank = {
      "applied-checksum": "",
      "applied-output": "",
      "failed-checksum": "",
      "failed-output": "",
      "failure-count": "0",
    };
    expect(withPlan(used, "clean", "new").data).toEqual(
      secretWith({ ...blank, plan: "new", "max-failures": "1", "plan-state": "pending", other: "kept" }).data,
    );
  });

  test("shows the end of a failure's output, without tokens or control characters", () => {
    const output = { quiet: null, loud: base64(`${"x".repeat(5000)}\x1b[2J\nbad abcdef.0123456789abcdef\n`) };
    const text = readFailureOutput(secretWith({ "failed-output": gzipSync(JSON.stringify(output)) }), String);
    expect(text).toMatch(/^\[loud\] …x{1900,2000}\[2J\nbad \[token\]$/);
    expect(readFailureOutput(secretWith({ "failed-output": "not gzip" }), String)).toBe("(nothing that can be read)");
  });

  test.each([
    ["password: hunter22", "bad password: hunter22", "bad [secret]"],
    ["password: 'hunter22'", "hunter22 is too weak", "[secret] is too weak"],
    ['content: "A=1\\nKEY=hunter22\\n"', "no such key hunter22", "no such key [secret]"],
    ["password: hunter22", "no space left", "no space left"],
  ])("redacts the user data %j in %j", (line, printed, shown) => {
    expect(redactUserData(printed, `#cloud-config\n${line}\n`)).toBe(shown);
  });

  test("redacts a secret that the cut would split", () => {
    const output = { step: base64(`password: hunter22${"x".repeat(1995)}`) };
    const redact = (text: string) => redactUserData(text, "password: hunter22");
    expect(readFailureOutput(secretWith({ "failed-output": gzipSync(JSON.stringify(output)) }), redact)).not.toContain(
      "ter22",
    );
  });
});

test("the network configuration keeps the observed addresses, unless Elemental has one of its own", () => {
  const observedNetwork = {
    interfaces: [
      { name: "lo", addresses: ["127.0.0.1/8", "::1/128"] },
      { name: "eth0", mac: "AA:00:00:00:00:01", mtu: 9000, addresses: ["192.0.2.5/24", "fe80::1/64"] },
    ],
    routes: [
      { destination: "default", gateway: "192.0.2.1", interface: "eth0", metric: 100 },
      { destination: "192.0.2.0/24", interface: "eth0" },
    ],
    dnsServers: ["192.0.2.53"],
  };
  const configOf = (spec: object) => networkConfig({ spec } as any);
  expect(configOf({ observedNetwork, network: { configurator: "none" } })).toEqual({
    version: 2,
    ethernets: {
      eth0: {
        match: { macaddress: "aa:00:00:00:00:01" },
        "set-name": "eth0",
        mtu: 9000,
        addresses: ["192.0.2.5/24"],
        routes: [{ to: "0.0.0.0/0", via: "192.0.2.1", metric: 100 }],
        nameservers: { addresses: ["192.0.2.53"], search: [] },
      },
    },
  });
  expect(configOf({ observedNetwork, network: { configurator: "nmc" } })).toEqual({ config: "disabled" });
  expect(configOf({})).toBeUndefined();
});
