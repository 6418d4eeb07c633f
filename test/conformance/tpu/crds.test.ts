import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { generateCrd } from "../../../provider/framework/schema/crd";
import { types } from "../../../provider/resources/tpu";
import { tpuFixture, ZONE } from "../../lifecycle/tpu/fixture";
import { describeConformance, upstreamPath } from "../../support/conformance";
import { useSandbox } from "../../support/world";

/** Every field of a CRD's spec and status, with its type. */
function fieldsIn({ spec }: any) {
  const walk = (schema: any, path: string): string[] => [
    `${path}: ${schema.type}`,
    ...Object.entries(schema.properties ?? {}).flatMap(([name, member]) => walk(member, `${path}.${name}`)),
    ...(schema.items ? walk(schema.items, `${path}[]`) : []),
  ];
  const { properties } = spec.versions[0].schema.openAPIV3Schema;
  return [...walk(properties.spec, "spec"), ...walk(properties.status, "status")].sort();
}

describeConformance("Config Connector's TPU CRDs", () => {
  const world = useSandbox();
  const files = () =>
    readdirSync(upstreamPath("config-connector"))
      .filter((name) => name.endsWith(".yaml"))
      .map((name) => upstreamPath("config-connector", name));
  beforeAll(() => world.installCrds(...files()));

  test.each(types)("$className has the same fields", ({ crd }) => {
    const upstream = files().map((path) => parse(readFileSync(path, "utf8")));
    expect(fieldsIn(generateCrd(crd))).toEqual(
      fieldsIn(upstream.find(({ spec }) => spec.names.kind === crd.kind.kind)),
    );
  });

  test.each(["v1", "v2"])("take a TPUNode made through %s, and its status", async (api) => {
    const t = tpuFixture(world, "TPUNode", { mode: "direct", api });
    const spec = {
      resourceID: "id",
      description: "d",
      network: "vpc",
      cidrBlock: "10.2.0.0/29",
      useServiceNetworking: false,
    };
    const { outputs } = await t.up({ ...spec, schedulingConfig: { preemptible: true } });
    expect(outputs.status.networkEndpoints).toHaveLength(1);
    await world.expectAccepted({ ...(await t.object()), spec: outputs.spec, status: outputs.status });
  });

  test("take a TPUVirtualMachine, and its status in good health and bad", async () => {
    const t = tpuFixture(world, "TPUVirtualMachine", { queued: {} });
    const { outputs } = await t.up({
      projectRef: { external: t.project, kind: "Project" },
      acceleratorConfig: { type: "V5LITE_POD", topology: "4x4" },
      tags: ["a"],
      metadata: { a: "b" },
      dataDisks: [{ sourceDisk: `projects/${t.project}/zones/${ZONE}/disks/d`, mode: "READ_ONLY" }],
      networkConfig: {
        networkRef: { external: "a" },
        subnetworkRef: { external: "b" },
        enableExternalIPs: true,
        queueCount: 2,
      },
      serviceAccount: { serviceAccountRef: { external: "a@example.com" }, scope: ["a"] },
      shieldedInstanceConfig: { enableSecureBoot: true },
    });
    await world.expectAccepted({ ...(await t.object()), spec: outputs.spec, status: outputs.status });

    const symptom = {
      createTime: { seconds: 1_700_000_000 },
      symptomType: "OUT_OF_MEMORY",
      details: "d",
      workerId: "0",
    };
    await t.tpu.editNode(t.nodeName, { state: "REPAIRING", healthDescription: "why", symptoms: [symptom] });
    const { status } = (await t.refresh()).outputs;
    expect(status.observedState.symptoms).toMatchObject([{ createTime: "2023-11-14T22:13:20Z", workerID: "0" }]);
    await world.expectAccepted({ ...(await t.object()), status });
  });
});
