import * as fleet from "pulumi-compute-fleet";

const cluster = { installCrds: true };

/** A guarantee of some GPUs, with the CPU and memory that go with them. */
function gpus(quota: number, limit: number | "unlimited" = "unlimited") {
  return { gpu: { quota, limit }, cpu: { quota: `${8 * quota} cores` }, memory: { quota: `${64 * quota}Gi` } };
}

// The preview prints each queue's guarantee, and its share of these 64 GPUs when every queue is busy.
const teams = new fleet.QueueTree("teams", {
  cluster,
  capacity: { gpu: 64 },
  queues: {
    research: {
      resources: gpus(32),
      reclaimMinRuntime: "10m",
      children: {
        vision: { resources: gpus(16) },
        speech: { resources: gpus(8, 12) },
      },
    },
    serving: { displayName: "Production inference", priority: 200, resources: gpus(16, 24) },
  },
});

// A single queue. This one has no guarantee, and lives on what the others leave idle.
new fleet.Queue("interns", {
  cluster,
  spec: { parentQueue: "research", resources: { gpu: { limit: 4, overQuotaWeight: 0.5 } } },
});

// With these, a pod runs in the vision queue.
export const { podLabels, schedulerName } = teams.queues.vision;
