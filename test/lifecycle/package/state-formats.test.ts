// Each fixture is the output of `pulumi stack export --show-secrets` for `program(1)`, in a stack named "format".
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { install, projectWithRelease1 } from "../../support/release-1";
import { ROOT } from "../../support/stack";
import { describeWithHosts, useSandbox } from "../../support/world";

/** Each format, and a project whose package leaves the cluster and the hosts as that format's writer did. */
const FORMATS = [
  { format: 1, writer: projectWithRelease1 },
  { format: 2, writer: async () => ROOT },
];

/** Every class, as first deployed and with an update to each. */
const program = (step: 1 | 2) => `
  const make = (type, name, args) => new fleet[type](name, { cluster: { installCrds: true }, ...args });
  const [host] = JSON.parse(process.env.COMPUTE_FLEET_HOSTS);
  const projectRef = { external: "my-project" };
  make("MachinePool", "gpu", { spec: { version: "1.34.3", cri: { type: "containerd", version: "1.6.20" }, pool: [{ ...host, labels: { step: "${step}" } }] } });
  make("MachineInventoryPool", "rack", { maxUnavailable: ${step}, spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
  make("BaremetalMachine", "worker", { version: "v1.34.${step + 2}", allowWipe: true, spec: { machineInventoryPoolRef: { name: "rack" } } });
  make("TPUNode", "old", { allowWipe: ${step === 1 ? undefined : true}, spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.1${step + 1}.0" } });
  make("TPUVirtualMachine", "new", { spec: { projectRef, location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base", description: "${step}" } });
  make("Queue", "research", {});
  make("Queue", "vision", { spec: { parentQueue: "research", priority: ${step} } });
  make("NamespaceSecurity", "team", { spec: { enforce: "${step === 1 ? "warn" : "deny"}" } });`;

/** The values of a record that differ from one sandbox to the next. */
function identitiesOf({ uid, clusterId, stackId, memory = {} }: any): (string | undefined)[] {
  const host: any = Object.values(memory.ledger?.hosts ?? {})[0];
  const authority = memory.ledger?.cluster?.authorities?.[0];
  return [uid, clusterId, stackId, authority, memory.creationId, memory.createdAt, host?.hostKey, host?.machineId];
}

const oursIn = (state: any): any[] => state.deployment.resources.filter(({ outputs }: any) => outputs?.record);

/** The fixture, which describes another sandbox, with the identities of this one. */
function transplant(fixture: any, deployed: any) {
  let text = JSON.stringify(fixture);
  for (const { urn, outputs } of oursIn(fixture)) {
    const current = identitiesOf(oursIn(deployed).find((resource) => resource.urn === urn).outputs.record);
    identitiesOf(outputs.record).forEach((old, index) => old && (text = text.replaceAll(old, current[index]!)));
  }
  const state = JSON.parse(text);
  state.deployment.secrets_providers = deployed.deployment.secrets_providers;
  return state;
}

for (const { format, writer } of FORMATS) {
  describeWithHosts(`a state of format ${format}`, () => {
    const world = useSandbox({ hosts: [{ containerd: "1.6" }], inventories: 1 });

    test("is refreshed, updated and destroyed, in every class", async () => {
      const fixture = JSON.parse(readFileSync(join(ROOT, `test/fixtures/state-format-${format}.json`), "utf8"));
      expect(new Set(oursIn(fixture).map(({ type }) => type)).size).toBe(7);
      expect(new Set(oursIn(fixture).map(({ outputs }) => outputs.record.format))).toEqual(new Set([format]));

      // Both fixtures are from when a TPUNode with no api was of v1.
      const first = program(1).replace(`"old", {`, `"old", { api: "v1",`);
      const stack = Object.assign(world.stack(first), { name: "format" });
      await install(stack, await writer()).up();
      const deployed = JSON.parse((await stack.pulumi("stack", "export", "--show-secrets")).stdout);
      stack.writeFile("state.json", JSON.stringify(transplant(fixture, deployed)));
      await stack.pulumi("stack", "import", "--file", "state.json");

      await install(stack.write(program(1)), ROOT).refresh();
      expect(Object.values(await stack.plan()).filter((step) => step !== "update")).toEqual([]);
      await stack.write(program(2)).up();
      expect((await world.get("queues", "vision")).spec.priority).toBe(2);
      expect((await world.get("nodes", "host-1")).metadata.labels.step).toBe("2");
      // A new format needs a fixture.
      const written = Object.values(await stack.resources()).map(({ outputs }) => outputs.record.format);
      expect(Math.max(...written)).toBe(FORMATS.length);

      await stack.destroy();
      expect(await world.list("nodes,queues,tpunodes,tpuvirtualmachines,bmm,mip,upmachinepool")).toEqual([]);
      expect([await world.get("namespaces", "team"), await world.sandbox.tpu.nodes()]).toEqual([undefined, []]);
    });
  });
}
