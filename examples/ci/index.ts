import * as fleet from "pulumi-compute-fleet";

// It names no kubeconfig, so each job's KUBECONFIG decides whose credentials are used.
const cluster = { installCrds: true };

for (const [team, gpus] of Object.entries({ vision: 8, speech: 4 })) {
  new fleet.NamespaceSecurity(team, { cluster });
  new fleet.Queue(team, {
    cluster,
    spec: {
      resources: { gpu: { quota: gpus }, cpu: { quota: `${8 * gpus} cores` }, memory: { quota: `${64 * gpus}Gi` } },
    },
  });
}
