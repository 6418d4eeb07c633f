// Try it at no cost, against the emulator:
//   npx compute-fleet sandbox -- sh -c 'pulumi stack init dev && pulumi up'
import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

const cluster = { installCrds: true };
// Left out, the project is the stack's gcp:project.
const projectRef = new pulumi.Config("gcp").get("project") ? undefined : { external: "my-project" };

// A spec written for the retired TPU Node architecture, which becomes a TPU VM of API v2.
const trainer = new fleet.TPUNode("trainer", {
  cluster,
  spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
});

// On demand, in the first of three zones that has room.
const serving = new fleet.TPUVirtualMachine("serving", {
  cluster,
  metadata: { labels: { team: "inference" } },
  spec: {
    projectRef,
    location: "us-west4-a",
    acceleratorType: "v5litepod-16",
    runtimeVersion: "v2-alpha-tpuv5-lite",
    // The script needs a route to PyPI. In a network with Cloud NAT, leave this out.
    networkConfig: { enableExternalIPs: true },
    metadata: { "startup-script": "#!/bin/bash\npip install 'jax[tpu]'\n" },
  },
  fallbackZones: ["us-south1-a", "europe-west4-b"],
});

// Spot capacity through the queue. The request is withdrawn if two hours pass without it.
const sweep = new fleet.TPUVirtualMachine(
  "sweep",
  {
    cluster,
    spec: {
      projectRef,
      location: "us-central2-b",
      acceleratorConfig: { type: "V4", topology: "2x2x2" },
      runtimeVersion: "tpu-ubuntu2204-base",
    },
    queued: { spot: true },
  },
  { customTimeouts: { create: "2h", update: "2h" } },
);

export const trainerAddress = trainer.status.apply((status) => status.networkEndpoints?.[0]?.ipAddress);
export const { zone, chips, workers, endpoints } = serving;
export const sweepChips = sweep.chips;
