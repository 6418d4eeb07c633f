import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

const config = new pulumi.Config();
const cluster = { installCrds: true };

// The sandbox lists its SSH hosts here. With none, the pool is only emitted, as it would be for an operator.
const hosts: fleet.MachinePoolHostArgs[] = JSON.parse(process.env.COMPUTE_FLEET_HOSTS ?? "[]");
const placeholder = { ip: "192.0.2.11", port: 22, credentialRef: { name: "gpu-ssh" } };

new fleet.MachinePool("gpu", {
  cluster,
  ...(hosts.length === 0 && { mode: "controller", wait: false }),
  spec: {
    role: "node",
    version: "1.34.3",
    cri: { type: "containerd", version: "1.7.24" },
    pool: (hosts.length > 0 ? hosts : [placeholder]).map((host) => ({ ...host, labels: { rack: "a" } })),
  },
});

const rack = new fleet.MachineInventoryPool("rack-b", {
  cluster,
  spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] },
});
new fleet.BaremetalMachine("worker-0", {
  cluster,
  version: "v1.34.3",
  spec: { machineInventoryPoolRef: { name: rack.metadata.name } },
});

new fleet.TPUNode("trainer", {
  cluster,
  allowWipe: config.getBoolean("allowWipe"),
  spec: {
    projectRef: { external: "my-project" },
    zone: "us-central1-b",
    acceleratorType: config.get("accelerator") ?? "v3-8",
    tensorflowVersion: "2.13.0",
  },
});

const research = new fleet.Team("research", {
  cluster,
  members: { groups: ["research"] },
  queue: {
    resources: {
      gpu: { quota: 8, limit: config.getNumber("gpuLimit") ?? 16 },
      cpu: { quota: "64 cores" },
      memory: { quota: "512Gi" },
    },
  },
});

export const { uidRange } = research.namespace;
