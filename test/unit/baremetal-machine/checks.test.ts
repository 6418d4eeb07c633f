import { machineType as machine } from "../../../provider/resources/baremetal-machine/machine";
import { inventoryPoolType as pool } from "../../../provider/resources/baremetal-machine/pool";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { validate } from "../../../provider/framework/validate";

const problems = async (type: any, args: object) =>
  (await validate(type, { ...args }, "name")).diagnostics.map(({ message }) => message);
const saying = (messages: string[]) => messages.map((message) => expect.stringContaining(message));

describe("a machine", () => {
  const spec = { machineInventoryPoolRef: { name: "rack" } };
  const ownerReferences = [{ apiVersion: "cluster.x-k8s.io/v1beta1", kind: "Machine", name: "m", uid: "1" }];

  test.each<[object, string[]]>([
    [{ version: "v1.35.6-acp.1" }, []],
    [{ image: `a "b" $(c)` }, []],
    [{ mode: "direct", version: UNKNOWN, bootstrap: UNKNOWN }, []],
    [{ mode: "controller", metadata: { ownerReferences }, forgetHost: false, version: UNKNOWN }, []],
    [{ version: "1.34" }, ['version is "1.34", which is not a Kubernetes version']],
    [{ image: "a\nb" }, ["which is not an image reference"]],
    [{ image: "a", version: "v1.34.3" }, ["image and version are both set"]],
    [{ mode: "direct" }, ["version is missing"]],
    [
      { mode: "direct", image: "a", metadata: { ownerReferences } },
      ["metadata.ownerReferences is set, but in direct mode"],
    ],
    [
      { mode: "controller", version: "v1.34.3", bootstrap: { secretName: "s" } },
      ["version and bootstrap are set, but in controller mode"],
    ],
    [{ cluster: { renderYamlToDirectory: "out" }, image: "a" }, ["image is set, but in controller mode"]],
    [{ spec: { ...spec, providerID: "baremetal:///h" } }, ["it is written once a host is claimed"]],
    [{ bootstrap: { userData: "#cloud-config", secretName: "s" } }, ["both userData and secretName"]],
    [
      { bootstrap: { userData: "I2Nsb3VkLWNvbmZpZwo=" } },
      ['bootstrap.userData does not begin with the line "#cloud-config"'],
    ],
    [{ bootstrap: { userData: `#cloud-config\n#${"é".repeat(140_000)}` } }, ["above the limit of 256 KiB"]],
  ])("is checked: case %#", async (args, messages) => {
    expect(await problems(machine, { spec, ...args })).toEqual(saying(messages));
  });
});

describe("a pool", () => {
  test.each<[unknown, string[]]>([
    [[], []],
    [[{ name: UNKNOWN }, { name: UNKNOWN }, UNKNOWN], []],
    [
      [{ name: "a" }, UNKNOWN, { name: "a" }],
      ['spec.machineInventories[2].name is "a", as in spec.machineInventories[0]'],
    ],
    [[{ name: "a" }, { name: "b", hostname: "a" }], ["so both would be one Node"]],
    [[{ name: "a".repeat(64) }], ["too long for a Node"]],
    [[{ name: "a", hostname: "GPU_1" }], ['spec.machineInventories[0].hostname is "GPU_1"']],
  ])("of %j gives %j", async (machineInventories, messages) => {
    expect(await problems(pool, { spec: { clusterName: "prod", machineInventories } })).toEqual(saying(messages));
  });

  test("must let at least one host be upgraded", async () => {
    expect(await problems(pool, { spec: { clusterName: "prod" }, maxUnavailable: 0 })).toEqual(
      saying(["maxUnavailable is 0, which would never"]),
    );
  });
});
