import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

// Your own hosts, each like { "ip": "192.0.2.11", "credentialRef": { "name": "gpu-ssh" } }, or else the sandbox's.
const hosts =
  new pulumi.Config().getObject<fleet.MachinePoolHostArgs[]>("hosts") ??
  (JSON.parse(process.env.COMPUTE_FLEET_HOSTS ?? "[]") as fleet.MachinePoolHostArgs[]);

const gpu = new fleet.MachinePool("gpu", {
  cluster: { installCrds: true },
  spec: {
    version: "1.34.3",
    cri: { type: "containerd", version: "1.7" },
    pool: hosts.map((host) => ({
      ...host,
      labels: { "node-role.kubernetes.io/gpu": "", ...host.labels },
      taints: [{ key: "nvidia.com/gpu", effect: "NoSchedule" }],
    })),
  },
  setup: {
    // The place for a GPU driver. It runs as root, after containerd is installed and before the host joins.
    preJoin: "mkdir -p /var/cache/models",
    kubeletArgs: { "max-pods": "64" },
  },
  rollout: { maxUnavailable: "25%", drainTimeout: "10m" },
});

// A pod with this nodeSelector and these tolerations runs on the pool.
export const { nodes, nodeSelector, tolerations } = gpu;
