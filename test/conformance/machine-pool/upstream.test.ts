import { poolStatusOf } from "../../../provider/resources/machine-pool/status";
import { cri, KIND } from "../../lifecycle/machine-pool/support";
import { describeConformance, upstreamPath } from "../../support/conformance";
import { useSandbox } from "../../support/world";
import { byName, membershipOf, nodeOf } from "../../unit/machine-pool/support";

describeConformance("pools under Alauda's own CRD", () => {
  const world = useSandbox();
  beforeAll(() =>
    world.installCrds(upstreamPath("machines", "alauda", `infrastructure.cluster.x-k8s.io_${KIND}.yaml`)),
  );

  const host = {
    ip: "192.0.2.1",
    ipv6: "2001:db8::1",
    publicIp: "198.51.100.1",
    credentialRef: { name: "ssh" },
    networkDevice: "eth0",
    labels: { rack: "a" },
    annotations: { note: "b" },
    taints: [{ key: "gpu", value: "a100", effect: "NoExecute", timeAdded: "2030-01-31T12:00:00Z" }],
  };
  const spec = { clusterName: "ml", role: "worker", version: "v1.33.7-2", cri, pool: [host] };

  test("the whole spec is accepted with a status in every phase, and the default mode is controller", async () => {
    const { outputs } = await world.driver().resource("MachinePool", "full").up({ spec, wait: false });
    const stored = await world.get(KIND, "full");
    expect([outputs.mode, stored.spec]).toEqual([
      "controller",
      { ...spec, role: "node", pool: [{ ...host, port: 22 }] },
    ]);

    const membership = {
      ...membershipOf(outputs),
      cluster: { id: "1", server: "https://api.test", secret: "ml-kubeconfig" },
    };
    const node = nodeOf(1);
    node.status.conditions[0].status = "False";
    for (const phase of ["Initializing", "Upgrading", "Running", "Failed", "Terminating"] as const) {
      await world.expectAccepted({ ...stored, status: poolStatusOf(outputs, membership, byName(node), phase) });
    }
  });

  test("direct mode writes a status that it accepts", async () => {
    await world
      .driver()
      .resource("MachinePool", "empty")
      .up({ mode: "direct", spec: { version: "1.34.3", cri } });
    const stored = await world.get(KIND, "empty");
    expect(stored.status.phase).toBe("Running");
    await world.expectAccepted(stored);
  });
});
