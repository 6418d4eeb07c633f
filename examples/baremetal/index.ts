import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

// To upgrade one host after the other:
//   pulumi config set version v1.34.4 && pulumi config set allowWipe true && pulumi up
const config = new pulumi.Config();
const cluster = { installCrds: true };

const rack = new fleet.MachineInventoryPool("rack-b", {
  cluster,
  maxUnavailable: 1,
  spec: {
    clusterName: "prod",
    machineInventories: [1, 2, 3].map((slot) => ({ name: `inventory-${slot}`, hostname: `rack-b-${slot}` })),
  },
});

const workers = ["worker-0", "worker-1"].map(
  (name) =>
    new fleet.BaremetalMachine(name, {
      cluster,
      version: config.get("version") ?? "v1.34.3",
      allowWipe: config.getBoolean("allowWipe"),
      spec: { machineInventoryPoolRef: { name: rack.metadata.name } },
    }),
);

export const providerIDs = workers.map((worker) => worker.spec.providerID);
export const addresses = workers.map((worker) => worker.status.addresses);
