import {
  CRON_JOB,
  DAEMON_SET,
  DEPLOYMENT,
  JOB,
  type Kind,
  POD,
  REPLICA_SET,
  STATEFUL_SET,
} from "../../clients/kubernetes/objects";

const namespaced = (apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): Kind => ({
  apiVersion,
  kind,
  plural,
  namespaced: true,
});

export const RANGE_ALLOCATION: Kind = {
  apiVersion: "security.internal.openshift.io/v1",
  kind: "RangeAllocation",
  plural: "rangeallocations",
  namespaced: false,
};

/** Pods, and the built-in kinds that make them. */
export const WORKLOADS = [
  DEPLOYMENT,
  STATEFUL_SET,
  DAEMON_SET,
  REPLICA_SET,
  CRON_JOB,
  JOB,
  namespaced("v1", "ReplicationController"),
  POD,
];

/** The namespaced objects that stand for hosts and TPUs. Deleting their namespace would pass over their own guards. */
export const FLEET_KINDS: Kind[] = [
  ...["TPUNode", "TPUVirtualMachine"].map((kind) => namespaced("tpu.cnrm.cloud.google.com/v1alpha1", kind)),
  ...["UserProvisionedMachinePool", "BaremetalMachine", "MachineInventoryPool"].map((kind) =>
    namespaced("infrastructure.cluster.x-k8s.io/v1beta1", kind),
  ),
  namespaced("elemental.cattle.io/v1beta1", "MachineInventory", "machineinventories"),
];

export const POLICY: Kind = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingAdmissionPolicy",
  plural: "validatingadmissionpolicies",
  namespaced: false,
};

export const POLICY_BINDING: Kind = {
  ...POLICY,
  kind: "ValidatingAdmissionPolicyBinding",
  plural: "validatingadmissionpolicybindings",
};

/** The policy and its binding. `version` is `v1` from Kubernetes 1.36, and `v1beta1` before. */
export function mutatingKinds(version: string): { policy: Kind; binding: Kind } {
  const common = { apiVersion: `admissionregistration.k8s.io/${version}`, namespaced: false };
  return {
    policy: { ...common, kind: "MutatingAdmissionPolicy", plural: "mutatingadmissionpolicies" },
    binding: { ...common, kind: "MutatingAdmissionPolicyBinding", plural: "mutatingadmissionpolicybindings" },
  };
}
