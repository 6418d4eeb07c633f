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

const queue = new fleet.Queue("vision", {
  cluster,
  spec: { resources: { gpu: { quota: 8 }, cpu: { quota: "64 cores" }, memory: { quota: "512Gi" } } },
});

const tenant = new fleet.NamespaceSecurity("vision", { cluster });

new kubernetes.batch.v1.Job("train", {
  metadata: { name: "train", namespace: tenant.metadata.name },
  spec: {
    template: {
      metadata: { labels: queue.podLabels },
      spec: {
        schedulerName: queue.schedulerName,
        nodeSelector: pool.nodeSelector,
        tolerations: pool.tolerations,
        securityContext: tenant.podSecurityContext,
        restartPolicy: "Never",
        containers: [
          {
            name: "train",
            image: "registry.example.com/vision/train:1.0",
            securityContext: tenant.containerSecurityContext,
            resources: { limits: { "nvidia.com/gpu": "1", cpu: "4", memory: "32Gi" } },
          },
        ],
      },
    },
  },
});
