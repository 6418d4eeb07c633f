import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubeconfigWithRole } from "../../support/roles";
import { describeWithHosts, useSandbox } from "../../support/world";

/** Every class, as first deployed and with an update to each. */
const program = (step: 1 | 2) => `const cluster = { installCrds: true };
  const [host] = JSON.parse(process.env.COMPUTE_FLEET_HOSTS);
  const projectRef = { external: "my-project" };
  new fleet.MachinePool("gpu", { cluster, spec: { version: "1.34.3", cri: { type: "containerd", version: "1.6.20" }, pool: [{ ...host, labels: { step: "${step}" } }] } });
  new fleet.MachineInventoryPool("rack", { cluster, maxUnavailable: ${step}, spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
  new fleet.BaremetalMachine("worker", { cluster, version: "v1.34.${step + 2}", allowWipe: true, spec: { machineInventoryPoolRef: { name: "rack" } } });
  new fleet.TPUNode("old", { cluster, spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.1${step + 1}.0" } });
  new fleet.TPUVirtualMachine("new", { cluster, spec: { projectRef, location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base", description: "${step}" } });
  new fleet.Queue("research", { cluster });
  new fleet.Queue("vision", { cluster, spec: { parentQueue: "research", priority: ${step} } });
  new fleet.NamespaceSecurity("team", { cluster, spec: { enforce: "${step === 1 ? "warn" : "deny"}" } });`;

describeWithHosts("the shipped roles", () => {
  const world = useSandbox({ hosts: 1, inventories: 1 });

  test("a previewer checks everything and can change nothing, and a deployer can do everything", async () => {
    const stack = world.stack(program(1));
    const as: Record<string, { KUBECONFIG: string }> = {};
    for (const role of ["previewer", "deployer"] as const) {
      as[role] = { KUBECONFIG: join(stack.directory, role) };
      writeFileSync(as[role].KUBECONFIG, await kubeconfigWithRole(world, role));
    }
    const by = (role: string) => Object.assign(stack, { env: as[role] });
    const said: string[] = [];

    said.push((await by("previewer").preview()).text);
    said.push((await by("deployer").up()).text);
    stack.write(program(2));
    said.push((await by("previewer").preview()).text);
    expect((await by("previewer").tryUp("--target", "**::vision")).text).toMatch(/cannot patch resource "queues".*Grant that permission/);
    for (const command of [["status"], ["repair"], ["queues"], ["convert", "--from-cluster"]]) {
      expect(await world.cli(command, { env: as.previewer })).toMatchObject({ code: 0 });
    }
    expect((await world.sandbox.run("kubectl", ["auth", "can-i", "get", "secrets"], { env: as.previewer })).stdout).toBe("no\n");

    said.push((await by("deployer").up("--refresh")).text);
    expect((await world.get("nodes", "host-1")).metadata.labels.step).toBe("2");
    said.push((await by("deployer").destroy()).text);
    expect(await world.list("nodes,queues,tpunodes,tpuvirtualmachines,bmm,mip,upmachinepool")).toEqual([]);
    expect(said.join()).not.toMatch(/not checked|forbidden/i);
  });
});
