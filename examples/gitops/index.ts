import * as fleet from "pulumi-compute-fleet";

// No cluster is contacted. Commit the folder, and let Argo CD or Flux apply it.
const cluster = { renderYamlToDirectory: "rendered", namespace: "ml" };

const research = new fleet.Queue("research", {
  cluster,
  spec: { resources: { gpu: { quota: 8, limit: 16 }, cpu: { quota: "64 cores" }, memory: { quota: "512Gi" } } },
});
new fleet.Queue("vision", { cluster, spec: { parentQueue: research.metadata.name } });

// With no ledger to ask, the UID block is pinned.
new fleet.NamespaceSecurity("ml", { cluster, spec: { uidRange: "1000680000/10000" } });
