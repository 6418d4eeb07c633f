import type { Kind } from "../kubernetes/objects";

export const RANGE_ALLOCATION: Kind = {
  apiVersion: "security.internal.openshift.io/v1",
  kind: "RangeAllocation",
  plural: "rangeallocations",
  namespaced: false,
};

export const PERSISTENT_VOLUME: Kind = {
  apiVersion: "v1",
  kind: "PersistentVolume",
  plural: "persistentvolumes",
  namespaced: false,
};

export const VOLUME_CLAIM: Kind = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
};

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
