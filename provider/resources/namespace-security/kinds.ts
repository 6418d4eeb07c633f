import type { Kind } from "../../clients/kubernetes/objects";

const namespaced = (apiVersion: string, kind: string): Kind => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
});

export const RANGE_ALLOCATION: Kind = {
  apiVersion: "security.internal.openshift.io/v1",
  kind: "RangeAllocation",
  plural: "rangeallocations",
  namespaced: false,
};

export const VOLUME_CLAIM = namespaced("v1", "PersistentVolumeClaim");

/** Pods, and the built-in kinds that make them. */
export const WORKLOADS: Kind[] = [
  ...["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"].map((kind) => namespaced("apps/v1", kind)),
  ...["CronJob", "Job"].map((kind) => namespaced("batch/v1", kind)),
  ...["ReplicationController", "Pod"].map((kind) => namespaced("v1", kind)),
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
