import { conditionsOf, Rack } from "../../lifecycle/baremetal-machine/rack";
import { describeConformance, upstreamPath } from "../../support/conformance";
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { useSandbox } from "../../support/world";

const crd = (name: string) => upstreamPath("machines", "alauda", `${name}.yaml`);

describeConformance("under Alauda's CRDs", () => {
  const world = useSandbox({ inventories: 0 });
  beforeAll(() =>
    world.installCrds(
      crd("infrastructure.cluster.x-k8s.io_baremetalmachines"),
      crd("infrastructure.cluster.x-k8s.io_machineinventorypools"),
      crd("elemental.cattle.io_machineinventories"),
    ),
  );

  test("the default is controller mode, which refuses a version and emits the plain objects", async () => {
    const rack = await Rack.pooled(world, 0);
    const machine = rack.stack();
    expect((await machine.preview(rack.args())).errors.join()).toContain("version is set, but in controller mode");
    expect((await machine.up(rack.args({ version: undefined }))).outputs.mode).toBe("controller");
    expect((await machine.object()).spec).toEqual(rack.args().spec);
    expect((await world.get("mip", rack.name)).spec).toEqual({ clusterName: "prod", machineInventories: [] });
  });

  test("every object and status of direct mode is accepted strictly, in every phase", async () => {
    const rack = await Rack.of(world, 2);
    await world.sandbox.elemental.fail(rack.hosts[0]!, "install");
    const volume = {
      name: "data",
      source: { deviceID: "disk-1" },
      filesystem: { policy: "Adopt", type: "xfs" },
      mount: { path: "/data" },
    };
    await world.patch("machineinventory", rack.hosts[1]!, { spec: { storage: { volumes: [volume] } } });
    const applied = {
      name: "data",
      deviceID: "disk-1",
      filesystemPolicy: "Adopt",
      filesystemType: "xfs",
      filesystemUUID: "u",
      mountPath: "/data",
      required: true,
      effectiveRequired: true,
    };
    const condition = {
      type: "StoragePrepared",
      status: "True",
      reason: "Prepared",
      message: "",
      lastTransitionTime: "2026-01-01T00:00:00Z",
    };
    const storage = { phase: "Prepared", conditions: [condition], appliedVolumes: [applied] };
    await world.patch("machineinventory", rack.hosts[1]!, { status: { storage } }, { subresource: "status" });

    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const phases = new Set<string>();
    const machine = rack.stack();
    // With this on every write, a field that the CRD would prune is an error.
    const strictly = (request: any) =>
      request.url.includes("fieldManager") && (request.url += "&fieldValidation=Strict");
    (proxy as any).server.prependListener("request", strictly);
    proxy.answered = async ({ url, isWrite }) => {
      if (isWrite && /baremetalmachines.*status/.test(url)) phases.add((await machine.object()).status.phase);
    };
    const direct = { mode: "direct", cluster: { kubeconfig: proxy.kubeconfig } };
    try {
      succeeded(
        await rack.poolStack.up([
          rack.pool({ ...direct, members: [rack.hosts[0], { name: rack.hosts[1], hostname: "h" }] }),
        ]),
      );
      expect((await machine.tryUp(rack.args(direct))).errors.join()).toContain("plan failed");
      await machine.up(rack.args(direct));
      expect(conditionsOf(await machine.object()).StorageReady).toBe("True AllVolumesReady");
      expect((await rack.report(1)).userData).toContain("UUID=u");
      await machine.destroy();
    } finally {
      await proxy.stop();
    }
    expect([...phases].sort()).toEqual(["Allocated", "Failed", "Pending", "Preparing", "Reprovisioning", "Running"]);
    expect(await rack.counts()).toEqual({ total: 2, available: 1, unavailable: 1 });
  });
});
