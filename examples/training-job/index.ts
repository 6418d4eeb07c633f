import * as kubernetes from "@pulumi/kubernetes";
import * as fleet from "pulumi-compute-fleet";

const cluster = { installCrds: true };

// Left to an operator here. Remove `mode` and `wait` to have the hosts joined over SSH.
const pool = new fleet.MachinePool("gpu", {
  cluster,
  mode: "controller",
  wait: false,
  spec: {
    version: "1.34.3",
    cri: { type: "containerd", version: "1.7.24" },
    pool: [
      {
        ip: "192.0.2.11",
        credentialRef: { name: "gpu-ssh" },
        labels: { accelerator: "a100" },
        taints: [{ key: "nvidia.com/gpu", effect: "NoSchedule" }],
      },
    ],
  },
});

const team = new fleet.Team("vision", {
  cluster,
  members: { groups: ["vision"] },
  queue: { resources: { gpu: { quota: 8 }, cpu: { quota: "64 cores" }, memory: { quota: "512Gi" } } },
});

// Its pod gets the team's IDs, label and queue as it is admitted.
new kubernetes.batch.v1.Job("train", {
  metadata: { name: "train", namespace: team.namespace.metadata.name },
  spec: {
    template: {
      spec: {
        nodeSelector: pool.nodeSelector,
        tolerations: pool.tolerations,
        restartPolicy: "Never",
        containers: [
          {
            name: "train",
            image: "registry.example.com/vision/train:1.0",
            resources: { limits: { "nvidia.com/gpu": "1", cpu: "4", memory: "32Gi" } },
          },
        ],
      },
    },
  },
});
