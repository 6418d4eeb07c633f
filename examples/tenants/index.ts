import * as fleet from "pulumi-compute-fleet";

const cluster = { installCrds: true };

// Restored from another cluster: its volumes belong to this block, so it must get the same one again.
const archive = new fleet.NamespaceSecurity("archive", {
  cluster,
  spec: { uidRange: "1000680000/10000", mcs: "s0:c26,c15" },
});

// Gets the lowest free block. A pod with any other ID is denied, but may also be in the group of an NFS export.
// Of the other tenants, only `training` can connect to it.
const research = new fleet.NamespaceSecurity("research", {
  cluster,
  metadata: { labels: { team: "research" } },
  spec: { members: { groups: ["research"] }, isolateNetwork: { allowFrom: ["training"] }, sharedGroups: [5555] },
});

// Only the RDMA plugin's service account may run as root and mount the host's devices.
const training = new fleet.NamespaceSecurity("training", {
  cluster,
  spec: { podSecurity: "privileged", exemptServiceAccounts: ["rdma-plugin"] },
});

// Exists already, and outlives this stack. Its pods are warned, not denied.
const shared = new fleet.NamespaceSecurity("default", { cluster, spec: { createNamespace: false, enforce: "warn" } });

export const blocks = {
  archive: archive.uidRange,
  research: research.uidRange,
  training: training.uidRange,
  default: shared.uidRange,
};

// Try it: pulumi stack output pod | kubectl apply --dry-run=server -f -
export const pod = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "notebook", namespace: research.metadata.name },
  spec: {
    securityContext: research.podSecurityContext,
    containers: [{ name: "notebook", image: "busybox", securityContext: research.containerSecurityContext }],
  },
};
